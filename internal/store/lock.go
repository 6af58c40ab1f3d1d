package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"loam/internal/backend"
	"loam/internal/state/journal"
)

// Access says how a command wants the state.
type Access struct {
	NoLock    bool
	Timeout   time.Duration // how long to wait for the lock
	Overwrite bool          // it is the target of a push or migration, so a state that the backend doubts is no obstacle
	Repair    bool          // a damaged state is to be replaced, so the last good version stands in for it
	// Prefer settles a disagreement between a journal and the state. Any choice but Ask also recovers
	// the journals on a backend with no lock whose runs may be alive.
	Prefer Preference
	// Locked, if set, is called once the lock is held or known not to be needed, before the state is read.
	// It is not called if a run on this machine has to be recovered first.
	Locked func()
}

func (s *Session) lock(ctx context.Context, access Access) error {
	if access.NoLock {
		return nil
	}
	info := backend.NewLockInfo(s.store.options.Command)
	if !s.store.places.onDisk() {
		// A remote lock outlives its holder, so the proof of whose it is comes first.
		live, err := s.store.startJournal()
		if err != nil {
			return err
		}
		s.journal = live
		live.note(lockRecord(info.ID))
	}
	id, err := s.acquire(ctx, info, access.Timeout)
	if errors.Is(err, backend.ErrNoLocking) {
		return nil
	}
	if err != nil {
		_, locked := errors.AsType[*backend.LockedError](err)
		refused := locked || errors.Is(err, backend.ErrDenied)
		if s.journal != nil && !refused { // the request may have taken the lock all the same
			s.journal.unsaved = true
		}
		return err
	}
	s.took(id, info)
	return nil
}

func lockRecord(id string) journal.Record { return journal.Record{Lock: id} }

// took notes that the session holds the lock that it asked for, under the ID that the service gave it.
func (s *Session) took(id string, asked backend.LockInfo) {
	s.lockID = id
	s.seen.when, s.seen.lost = now(), nil
	if s.journal != nil && id != asked.ID {
		s.journal.note(lockRecord(id))
	}
}

func (s *Session) acquire(ctx context.Context, info backend.LockInfo, timeout time.Duration) (string, error) {
	deadline, pause := time.Now().Add(timeout), 50*time.Millisecond
	freed := map[string]bool{} // a lock in two parts may be two dead runs'
	for told := false; ; pause = min(2*pause, 2*time.Second) {
		// A request that is cut off could take the lock without our knowing.
		id, err := s.store.slot.Lock(context.WithoutCancel(ctx), info)
		locked, ok := errors.AsType[*backend.LockedError](err)
		if !ok {
			return id, err
		}
		if !freed[locked.Holder.ID] {
			freed[locked.Holder.ID] = s.takeOver(ctx, locked)
			if freed[locked.Holder.ID] {
				continue
			}
		}
		s.tookOver = nil // someone else has had the lock since
		left := time.Until(deadline)
		if left <= 0 {
			return "", err
		}
		if !told {
			told = true
			s.store.warn("Waiting for the state's lock",
				"It is held by %s; giving up after %s.", locked.Holder.Who, timeout)
		}
		select {
		case <-ctx.Done():
			return "", errors.Join(context.Cause(ctx), err)
		case <-time.After(min(pause, left)):
		}
	}
}

// takeOver frees a lock if the journal of a dead run on this machine names it.
// A host name and process ID would prove nothing, since containers share them.
func (s *Session) takeOver(ctx context.Context, locked *backend.LockedError) bool {
	if locked.Transient || locked.Holder.ID == "" {
		return false
	}
	found, err := s.store.journals.local()
	if err != nil {
		return false
	}
	for _, run := range found.journals {
		id := locked.Holder.ID
		if id == backend.Unrecorded { // its taker may have died before describing it, and then only that run's ID frees it
			id = run.Lock
		}
		tookIt := run.Lock != "" && (run.Lock == id || run.Lock == locked.Asked)
		if run.live || !tookIt {
			continue
		}
		err := s.store.slot.Unlock(ctx, id)
		if err == nil {
			s.store.warn("Took over the lock of a dead run",
				"The run that took the lock %s from this machine has ended without freeing it.", id)
			s.tookOver = append(s.tookOver, run.Run)
			return true
		}
	}
	return false
}

// UnlockError says that a command could not free its lock, which may now stand in everyone's way.
type UnlockError struct {
	id  string
	err error
}

func (e *UnlockError) Error() string {
	const gone = "this run's lock was forced away while it ran, or the answer to its release was lost"
	if locked, theirs := errors.AsType[*backend.LockedError](e.err); theirs {
		return fmt.Sprintf("%s. Now %s has the lock, so leave it alone", gone, cmp.Or(locked.Holder.Who, "another run"))
	}
	if errors.Is(e.err, backend.ErrNotLocked) {
		return fmt.Sprintf("%s. Now %s", gone, e.err)
	}
	return fmt.Sprintf("free the lock of the state: %s\n"+
		"The next command on this machine takes it over; elsewhere, run: loam force-unlock %s", e.err, e.id)
}

func (e *UnlockError) Unwrap() error { return e.err }
