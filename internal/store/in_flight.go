package store

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"loam/internal/addr"
	"loam/internal/backend"
	"loam/internal/state/journal"
	"loam/internal/store/envelope"
	"loam/internal/turn"
)

const (
	inFlightFormat = envelope.Format("loam-in-flight 1")
	inFlightFile   = "in-flight"
)

// InFlight is a create that no answer came to, so its object may exist outside the state.
// A later create at that address makes another object, and settles nothing.
type InFlight struct {
	Address string    `json:"address"`
	Run     string    `json:"run"`
	Who     string    `json:"who"`
	Started time.Time `json:"started"` // when the run did
	// Settled keeps an entry that has been dealt with, so that another copy of the run's journal cannot bring it back.
	Settled bool `json:"settled,omitempty"`
}

func (f InFlight) compare(other InFlight) int {
	return cmp.Or(strings.Compare(f.Address, other.Address), strings.Compare(f.Run, other.Run))
}

// InFlightList is the entries of one state, from all the places that have any. It is read when it is first needed.
type InFlightList struct {
	store *Store

	mu       turn.Mutex
	loaded   bool
	entries  []InFlight
	places   []backend.SideFiles // those that could be read, the best first
	shared   bool                // the first of them is the one that every machine sees
	outdated bool                // it is encrypted otherwise than the state now is
}

// InFlight is the list of the creates that no answer came to.
func (s *Store) InFlight() *InFlightList { return &s.inFlight }

// normalInFlight sorts the entries, and keeps one for each create. Settled wins.
func normalInFlight(entries []InFlight) (normal []InFlight) {
	for _, entry := range slices.SortedStableFunc(slices.Values(entries), InFlight.compare) {
		last := len(normal) - 1
		if last >= 0 && normal[last].compare(entry) == 0 {
			normal[last].Settled = normal[last].Settled || entry.Settled
		} else {
			normal = append(normal, entry)
		}
	}
	return normal
}

// load passes over a place that is denied and, with a warning, one whose file cannot be understood.
// Neither is written to afterwards. The caller holds the list's lock.
func (l *InFlightList) load(ctx context.Context) error {
	if l.loaded {
		return nil
	}
	l.entries, l.places = nil, nil
	for i, place := range l.store.places.forSideFiles() {
		data, err := place.Get(ctx, inFlightFile)
		switch {
		case errors.Is(err, backend.ErrDenied):
			continue
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return fmt.Errorf("read which objects were in flight: %w", err)
		default:
			entries, err := l.decode(data)
			if err != nil {
				l.store.warn("Objects that were in flight may go unnamed", "The file %s beside the state cannot be read: %s. "+
					"Delete it to begin anew.", inFlightFile, err)
				continue
			}
			l.entries = append(l.entries, entries...)
			l.outdated = l.outdated || len(l.places) == 0 && inFlightFormat.Outdated(data, l.store.options.Codec)
		}
		l.places = append(l.places, place)
		l.shared = l.shared || i == 0 && l.store.SharedFiles() != nil
	}
	l.entries, l.loaded = normalInFlight(l.entries), true
	return nil
}

func (l *InFlightList) decode(data []byte) (entries []InFlight, _ error) {
	payload, err := inFlightFormat.Unwrap(data, l.store.options.Codec)
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(payload, &entries)
	return entries, err
}

// edit stores what change makes of a copy of the entries, in the best place that allows it.
func (l *InFlightList) edit(ctx context.Context, change func([]InFlight) []InFlight) error {
	ctx = context.WithoutCancel(ctx)
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.load(ctx); err != nil {
		return err
	}
	entries := normalInFlight(change(slices.Clone(l.entries)))
	if slices.Equal(entries, l.entries) && !l.outdated {
		return nil
	}
	payload, err := json.Marshal(entries)
	if err != nil {
		return err
	}
	data, err := inFlightFormat.Wrap(payload, l.store.options.Codec)
	if err != nil {
		return err
	}
	err = backend.ErrDenied
	for i, place := range l.places {
		err = place.Put(ctx, inFlightFile, data)
		if errors.Is(err, backend.ErrDenied) {
			continue
		}
		if err != nil {
			break
		}
		l.entries, l.outdated = entries, false
		if i > 0 || !l.shared {
			l.store.WarnDenied("Only this machine knows which objects were in flight",
				errors.New("that list cannot be kept beside the state"))
		}
		return nil
	}
	return fmt.Errorf("record which objects were in flight: %w", err)
}

// keep records the creates that a run has left open, and settles those of its others that it has answered since.
func (l *InFlightList) keep(ctx context.Context, run InFlight, intents []journal.Intent) error {
	return l.edit(ctx, func(entries []InFlight) []InFlight {
		open := map[string]bool{}
		for _, intent := range intents {
			if intent.Operation == journal.Create {
				run.Address = intent.Addr.Instance.String()
				open[run.Address] = true
				entries = append(entries, run)
			}
		}
		for i, entry := range entries {
			if entry.Run == run.Run && !open[entry.Address] {
				entries[i].Settled = true
			}
		}
		return entries
	})
}

// keepInFlightOf records the open creates of a dead run whose journal is about to go.
func (s *Session) keepInFlightOf(ctx context.Context, left *leftJournal) error {
	if left.Base == nil {
		return nil
	}
	isCreate := func(intent journal.Intent) bool { return intent.Operation == journal.Create }
	nothingNew := !left.receipt && !slices.ContainsFunc(left.InFlight, isCreate)
	foreign := s.store.places.realLocation(left.Location) != s.store.Identity() && left.Base.Lineage != s.current.Lineage
	if nothingNew || left.overtaken() || foreign {
		return nil
	}
	return s.store.inFlight.keep(ctx, InFlight{Run: left.Run, Who: left.Who, Started: left.Started.UTC()}, left.InFlight)
}

// Unsettled lists the creates that earlier runs have left open.
func (l *InFlightList) Unsettled(ctx context.Context) ([]InFlight, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.load(ctx); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(slices.Clone(l.entries), func(f InFlight) bool { return f.Settled }), nil
}

// IsOutdated reports whether the list has been read, and is encrypted otherwise than the state now is.
func (l *InFlightList) IsOutdated() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.outdated
}

// Settle ends the naming of the open creates that are chosen, and returns their addresses.
func (l *InFlightList) Settle(ctx context.Context, chosen func(addr.Instance) bool) (settled []string, _ error) {
	err := l.edit(ctx, func(entries []InFlight) []InFlight {
		for i, entry := range entries {
			at, err := addr.ParseInstance(entry.Address)
			if err == nil && !entry.Settled && chosen(at) {
				entries[i].Settled = true
				settled = append(settled, entry.Address)
			}
		}
		return entries
	})
	return slices.Compact(settled), err
}

// CopyTo brings the list to the place that the state is migrated to.
func (l *InFlightList) CopyTo(ctx context.Context, to *InFlightList) error {
	l.mu.Lock()
	err := l.load(ctx)
	ours := l.entries
	l.mu.Unlock()
	if err != nil || len(ours) == 0 {
		return err
	}
	return to.edit(ctx, func(theirs []InFlight) []InFlight { return append(theirs, ours...) })
}
