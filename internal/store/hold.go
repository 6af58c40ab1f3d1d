package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"loam/internal/backend"
	"loam/internal/turn"
)

// recheckPause is how long a lock that only a person can end is taken to be held after it was last seen.
const recheckPause = 2 * time.Second

// sighting is the last look at a lock that can be forced.
type sighting struct {
	mu   turn.Mutex
	when time.Time
	lost error
}

// now is the time without the monotonic clock, which stands still while a machine sleeps.
func now() time.Time { return time.Now().Round(0) }

// checkHeld fails if the session took a lock and may not count on it any more.
func (s *Session) checkHeld(ctx context.Context) error {
	if s.lockID == "" {
		return nil
	}
	switch slot := s.store.slot.(type) {
	case backend.Lapsing:
		return slot.Held(ctx)
	case backend.Forcible:
		return s.checkNotForced(ctx, slot)
	}
	return nil
}

// lookAtLock asks for what the next checkHeld would, so that the request can overlap with others.
func (s *Session) lookAtLock(ctx context.Context) {
	if slot, forcible := s.store.slot.(backend.Forcible); forcible && s.lockID != "" {
		ctx, cancel := context.WithTimeout(ctx, writePatience)
		defer cancel()
		_ = s.checkNotForced(ctx, slot) // which remembers a loss
	}
}

// checkNotForced takes a lock that cannot be read for held, since such a lock does not end by itself.
func (s *Session) checkNotForced(ctx context.Context, slot backend.Forcible) error {
	s.seen.mu.Lock()
	defer s.seen.mu.Unlock()
	if s.seen.lost != nil || now().Sub(s.seen.when).Abs() < recheckPause {
		return s.seen.lost
	}
	ctx, cancel := context.WithTimeout(ctx, answerPatience)
	defer cancel()
	id, err := slot.LockID(ctx)
	s.seen.when = now()
	if errors.Is(err, backend.ErrNotLocked) || err == nil && id != s.lockID {
		s.seen.lost = fmt.Errorf("%w: it was forced away", backend.ErrLockLost)
	}
	return s.seen.lost
}

// holdForLastWrite takes a lock again that was forced away and that nobody holds, so that the work is saved.
// The write itself fails if someone has written in between.
func (s *Session) holdForLastWrite(ctx context.Context) error {
	lost := s.checkHeld(ctx)
	if _, lapsing := s.store.slot.(backend.Lapsing); lost == nil || lapsing {
		return lost
	}
	info := backend.NewLockInfo(s.store.options.Command)
	s.journal.note(lockRecord(info.ID))
	id, err := s.store.slot.Lock(ctx, info)
	if err != nil {
		return lost
	}
	s.took(id, info)
	return nil
}
