package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/google/uuid"

	"loam/internal/backend"
	"loam/internal/state"
	"loam/internal/state/journal"
	"loam/internal/store/history"
	"loam/internal/version"
)

// Session is a state that one command has opened, under the lock unless it asked for none.
type Session struct {
	store  *Store
	lockID string
	seen   sighting
	// tookOver names the dead runs whose lock stood until this session freed it, and took it at once.
	tookOver []string
	journal  *liveJournal // made with the lock of a remote state, else by Begin

	stored  content
	current *state.State // stored, with the unsettled journals laid over it
	opened  func() Stamp // of what the session found, before it saved any recovery

	unsettled   []*leftJournal // of dead runs; they are settled before any write
	rival       *leftJournal   // of an apply that may be under way
	retired     []*remoteCopy  // spent journals that are still on the backend
	swept       bool
	keepFile    bool // errored.tfstate may be what is being pushed
	history     pendingHistory
	historyWork sync.WaitGroup
	tidying     sync.WaitGroup // deletes that nothing depends on, not even the end of the lock
}

// Open locks the state, reads it, and recovers what dead runs have left.
func (s *Store) Open(ctx context.Context, access Access) (*Session, error) {
	keep, err := history.Keep(s.options.HistoryKeep)
	if err != nil {
		return nil, err
	}
	if slot, limits := s.slot.(backend.HistoryLimiter); limits && s.options.HistoryKeep == "" {
		keep = slot.DefaultVersions()
	}
	session := &Session{store: s, keepFile: access.Overwrite, history: pendingHistory{keep: keep}}
	if err := session.lock(ctx, access); err != nil {
		return nil, errors.Join(err, session.Close(ctx))
	}
	if access.Locked != nil {
		if dead, err := s.hasDeadRuns(); err == nil && !dead {
			access.Locked()
		}
	}
	if err := session.recover(ctx, access); err != nil {
		return nil, errors.Join(err, session.Close(ctx))
	}
	return session, nil
}

// State is the current state. The caller must not change it.
func (s *Session) State() *state.State { return s.current }

// Damaged reports whether State only stands in for a stored state that cannot be read, and gives what is stored.
func (s *Session) Damaged() (stored []byte, damaged bool) {
	return s.stored.damaged, s.stored.torn && s.stored.Text == nil
}

// Stamp identifies one content of a state.
type Stamp struct {
	Lineage string `json:"lineage"`
	Serial  uint64 `json:"serial"`
	Digest  string `json:"digest"`
}

// Stamp identifies what is stored, with the journals that are laid over it.
func (s *Session) Stamp() Stamp { return s.lazyStamp()() }

// lazyStamp returns what gives the present stamp at any later time. Most commands need none, and it hashes the state.
func (s *Session) lazyStamp() func() Stamp {
	lineage, serial, storedDigest := s.stored.State.Lineage, s.stored.State.Serial, s.stored.digest
	var layers []string
	for _, left := range s.unsettled {
		if left.applied {
			layers = append(layers, fmt.Sprintf("%s %d", left.Run, left.Edits))
		}
	}
	return func() Stamp {
		stamp := Stamp{lineage, serial, storedDigest()}
		for _, layer := range layers {
			stamp.Digest = digest([]byte(stamp.Digest + " " + layer))
		}
		return stamp
	}
}

// Matches reports whether a plan that was made from the state with that stamp is still good.
// A plan whose maker could not save a recovery is good once this session has saved the same one.
func (s *Session) Matches(stamp Stamp) bool { return stamp == s.Stamp() || stamp == s.opened() }

// Write stores next's content as the state's next version, unless that is what is stored already.
func (s *Session) Write(ctx context.Context, next *state.State) error {
	s.history.meantToWrite = true
	if err := s.settle(ctx); err != nil {
		return err
	}
	if s.holds(next) {
		return nil
	}
	return s.put(ctx, s.successor(next), backend.Write{}, nil)
}

// Replace stores next with its own lineage and serial.
func (s *Session) Replace(ctx context.Context, next *state.State) error {
	s.history.meantToWrite = true
	if err := s.settle(ctx); err != nil {
		return err
	}
	whole := *next
	whole.Lineage = cmp.Or(whole.Lineage, uuid.NewString())
	return s.put(ctx, &whole, backend.Write{Force: true}, nil)
}

// Delete removes the workspace with all that is kept beside it. Only Close may follow.
func (s *Session) Delete(ctx context.Context, force bool) error {
	remove := s.store.slot.Delete
	if guarded, ok := s.store.slot.(backend.Guarded); ok && force {
		remove = guarded.ForceDelete
	}
	if err := s.settle(ctx); err != nil {
		return err
	}
	s.tidying.Wait()
	if err := remove(ctx); err != nil {
		return err
	}
	s.history = pendingHistory{} // or Close would begin the history anew, with what a recovery has written
	return nil
}

// holds reports whether writing next would change nothing.
func (s *Session) holds(next *state.State) bool {
	if disk, ok := s.store.slot.(backend.OnDisk); ok && disk.Diverted() {
		return false
	}
	return s.stored.State.Lineage != "" && !s.stored.torn && state.SameContent(s.stored.State, next)
}

// successor is next as the version after the stored one.
func (s *Session) successor(next *state.State) *state.State {
	successor := *next
	successor.Lineage = cmp.Or(s.stored.State.Lineage, next.Lineage, uuid.NewString())
	successor.Serial, successor.Writer = s.stored.State.Serial+1, version.Language
	return &successor
}

// put stores st as it is. If announce is given, it gets the bytes before they are sent.
// Nothing that has come this far is given up because the command was interrupted.
func (s *Session) put(ctx context.Context, st *state.State, write backend.Write, announce func(data []byte)) error {
	ctx = context.WithoutCancel(ctx)
	next := history.Content{State: st, Text: st.Encode()}
	data, err := s.store.seal(next.Text)
	if err != nil {
		return fmt.Errorf("encrypt the state: %w", err)
	}
	if s.stored.damaged != nil {
		if err := s.store.keepDamaged(s.stored.damaged); err != nil {
			return err
		}
	}
	if announce != nil {
		var looking sync.WaitGroup
		looking.Go(func() { s.lookAtLock(ctx) })
		announce(data)
		looking.Wait()
	}
	hold := s.holdForLastWrite
	if write.Interim {
		hold = s.checkHeld
	}
	if err := hold(ctx); err != nil {
		return fmt.Errorf("save the state to %s: %w", s.store.Location(), err)
	}
	waitForHistory := s.draftHistory(ctx, next, write.Interim)
	defer waitForHistory()
	vouching := announce == nil && s.journal != nil && !s.journal.unsaved
	if vouching {
		// A write can be two requests. Should it stop between them, the journal vouches for what is there.
		s.journal.note(journal.Record{Snapshot: digest(data)})
	}
	write.Data, write.Replaces = data, s.stored.version
	write.Serial, write.Lineage = st.Serial, st.Lineage
	if _, served := s.store.slot.(backend.KeepsHistory); served {
		write.Command, write.Commit = s.store.options.Command, s.history.commit()
	}
	written, err := s.store.slot.Put(ctx, write)
	if err != nil {
		if vouching && !errors.Is(err, backend.ErrDenied) {
			s.journal.unsaved = true
		}
		return fmt.Errorf("save the state to %s: %w", s.store.Location(), err)
	}
	s.stored = newContent(next, backend.Stored{Data: data, Version: written})
	s.current = st
	return nil
}

// catchUp accepts what is stored now if it is one of the given contents: a write that seemed to fail may have arrived.
func (s *Session) catchUp(ctx context.Context, sent []string) {
	stored, err := s.store.slot.Get(context.WithoutCancel(ctx))
	doubt, torn := errors.AsType[*backend.TornError](err)
	if torn {
		stored, err = doubt.Stored, nil
	}
	if err != nil || !slices.Contains(sent, digest(stored.Data)) {
		return
	}
	c, err := s.store.decode(stored.Data)
	if err == nil {
		s.stored = newContent(c, stored)
		s.stored.torn = torn
	}
}

// Close adds what was written to the history, and frees the lock.
// A journal stays if it holds anything unsaved, or proves whose lock is left.
func (s *Session) Close(ctx context.Context) error {
	s.endHistory(context.WithoutCancel(ctx))
	var err error
	if s.lockID != "" {
		err = s.store.slot.Unlock(context.WithoutCancel(ctx), s.lockID)
		if err != nil {
			err = &UnlockError{s.lockID, err}
		}
		s.lockID = ""
	}
	s.tidying.Wait()
	if s.journal != nil {
		failure := s.journal.close(err != nil)
		if failure != nil {
			s.store.WarnDenied("A spent journal stays on this machine", failure)
		}
		s.journal = nil
	}
	return err
}
