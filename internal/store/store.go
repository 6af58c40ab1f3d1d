// Package store keeps one workspace's state on any backend: it locks, journals, snapshots and recovers.
// It knows nothing of configurations, plans or providers.
//
// A state that cannot be fetched, decrypted or understood is an error, never an empty state.
package store

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"sync"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/backend"
	"loam/internal/diag"
	"loam/internal/fsutil"
	"loam/internal/state"
	"loam/internal/state/journal"
	"loam/internal/state/rawjson"
	"loam/internal/store/envelope"
	"loam/internal/store/history"
)

// Codec encrypts the state and all that is kept beside it. A nil Codec leaves them plain.
type Codec = journal.Codec

// Options are the settings of a Store.
type Options struct {
	Dir      string // the working directory, which gets errored.tfstate
	StateDir string // the user's own, which holds a folder for each remote state
	DataDir  string // .terraform, which stands in for StateDir if that cannot be written
	Disk     fsutil.Disk
	Codec    Codec
	Command  string                // the command that is running, such as "apply" or "state rm"
	Notify   func(hcl.Diagnostics) // is told of recoveries and other warnings, perhaps from another goroutine
	// ErroredLabel, if set, makes that file errored.LABEL.tfstate, for states that share a working directory.
	ErroredLabel string
	// HistoryKeep is the value of history.KeepVariable.
	HistoryKeep string
	// ShareFirst is for a machine whose disk is thrown away: no provider call is made until its intent is on the backend.
	ShareFirst bool
}

// Store is one workspace's state.
type Store struct {
	slot    backend.Slot
	options Options
	denied  sync.Once

	places   places
	receipts receipts
	journals journalFinder
	inFlight InFlightList
}

// New returns the store of a slot. It reads nothing yet.
func New(slot backend.Slot, options Options) *Store {
	s := &Store{slot: slot, options: options}
	s.places = places{slot, options.Disk, options.Dir, options.StateDir, options.DataDir}
	s.receipts = receipts{s.places, options.Codec}
	s.journals = journalFinder{s.places, s.receipts, options.Codec}
	s.inFlight.store = s
	return s
}

// Location names the state for people.
func (s *Store) Location() string { return s.slot.Location() }

// Codec is what encrypts the state and the files beside it, or nil.
func (s *Store) Codec() Codec { return s.options.Codec }

// Read returns the state with all that unfinished runs have recorded. It takes no lock and writes nothing.
func (s *Store) Read(ctx context.Context) (*state.State, error) {
	// The journals come first: a run that ends in between has then stored all that they hold.
	found, unusable := s.journals.all(ctx)
	stored, err := s.fetch(ctx, found.journals, Access{})
	if err != nil {
		return nil, err
	}
	if unusable != nil {
		s.warn("A journal is not recovered", "What is shown is the stored state alone: %s.", unusable)
		return stored.State, nil
	}
	view := stored.State
	for _, left := range replayOrder(found.journals, stored) {
		next, conflict := s.replay(ctx, stored, view, left, Ask)
		if conflict != nil {
			s.warn("A journal is not recovered", "What is shown leaves it out, because %s", conflict)
			continue
		}
		left.applied = next != view
		view = next
		if left.local() && !left.live {
			s.report(left, false)
		}
	}
	return view, nil
}

// WarnDenied says, once in a command, that it goes without some of loam's own files.
func (s *Store) WarnDenied(consequence string, cause error) {
	s.denied.Do(func() {
		s.warn("Some of loam's own files cannot be used",
			"%s. The state itself is not affected. The cause: %s.", consequence, cause)
	})
}

func (s *Store) warn(summary, detail string, args ...any) {
	if s.options.Notify != nil {
		s.options.Notify(diag.Warnf(diag.Nowhere(), summary, detail, args...))
	}
}

// content is one version of what the slot holds.
type content struct {
	history.Content
	version backend.Version
	digest  func() string // of the stored bytes; worked out only if asked for
	torn    bool          // it must be written again even if nothing changes
	doubted bool          // the backend's own checksum does not match it
	damaged []byte        // what the slot really holds, if the state only stands in for it
}

func newContent(c history.Content, stored backend.Stored) content {
	return content{Content: c, version: stored.Version, digest: sync.OnceValue(func() string { return digest(stored.Data) })}
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// fetch reads the stored state.
func (s *Store) fetch(ctx context.Context, journals []*leftJournal, access Access) (content, error) {
	stored, err := s.slot.Get(ctx)
	return s.accept(ctx, stored, err, journals, access)
}

// accept decodes what the slot has answered. A state that fails the backend's checksum is accepted if a journal
// vouches for it, or if it is to be overwritten.
func (s *Store) accept(
	ctx context.Context, stored backend.Stored, err error, journals []*leftJournal, access Access,
) (content, error) {
	doubt, torn := errors.AsType[*backend.TornError](err)
	if torn && (access.Overwrite || vouched(journals, digest(doubt.Stored.Data))) {
		stored, err = doubt.Stored, nil
	}
	if err != nil {
		if torn {
			err = fmt.Errorf("%w%s", err, s.pointBack(ctx))
		}
		return content{}, fmt.Errorf("read the state: %w", err)
	}
	c, err := s.decode(stored.Data)
	found := newContent(c, stored)
	found.doubted = torn
	found.torn = torn || len(stored.Data) > 0 && envelope.Outdated(stored.Data, s.options.Codec)
	if errors.Is(err, state.ErrDamaged) {
		found.damaged, found.torn = stored.Data, true
		if !access.Repair {
			err = fmt.Errorf("%w%s", err, cmp.Or(s.pointBack(ctx), s.pointToBackup()))
		}
	}
	if access.Repair && (found.damaged != nil || len(stored.Data) == 0) {
		found.Content, err = history.Content{State: s.standIn(ctx, found)}, nil
	}
	if err != nil {
		return content{}, fmt.Errorf("the state at %s cannot be read, and is left as it is: %w", s.Location(), err)
	}
	return found, nil
}

func (s *Store) decode(data []byte) (history.Content, error) {
	text, err := s.unseal(data)
	if err != nil {
		return history.Content{}, err
	}
	st, err := state.Decode(text)
	return history.Content{State: st, Text: text}, err
}

func (s *Store) unseal(data []byte) ([]byte, error) {
	if len(data) == 0 || s.options.Codec == nil {
		return data, nil
	}
	text, err := s.options.Codec.Open(data)
	if err == nil {
		return text, nil
	}
	// An encrypted state is JSON too, and if that is cut off no key is to blame.
	r := rawjson.NewReader(data)
	r.Skip()
	if r.End() != nil {
		return nil, fmt.Errorf("%w at %w", state.ErrDamaged, r.Err())
	}
	return nil, err
}

func (s *Store) seal(text []byte) ([]byte, error) {
	if s.options.Codec == nil {
		return text, nil
	}
	return s.options.Codec.Seal(text)
}
