package consul

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"loam/internal/backend"
	"loam/internal/rest"
)

const (
	// lockFlags is the number by which Consul's clients know a key for a lock.
	lockFlags = 0x2ddccbc058a50c18
	// A session ends if it is not renewed for sessionLife. Nobody can then take its lock for lockDelay.
	sessionLife = 15 * time.Second
	lockDelay   = 5 * time.Second
	// trustPause is how long a lock is taken to be held after it was last seen. It is well within lockDelay.
	trustPause = 2 * time.Second
)

// hold is a lock that a slot has taken.
type hold struct {
	id        string           // as Lock returned it, which is the ID of the first session
	info      backend.LockInfo // its ID is that of the present session
	key       entry            // the lock's key, as that session left it
	stop      func()           // ends the renewals
	confirmed time.Time
	lost      error // why the lock will never be taken again
}

func (s *slot) lockKey() string { return s.folder + ".lock" }

func (s *slot) infoKey() string { return s.folder + ".lockinfo" }

// now is the time without the monotonic clock, which stands still while a machine sleeps.
func now() time.Time { return time.Now().Round(0) }

// Lock returns the ID of the session, which is the lock's ID for Terraform and OpenTofu too.
func (s *slot) Lock(ctx context.Context, info backend.LockInfo) (string, error) {
	if !s.config.Lock {
		return "", backend.ErrNoLocking
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	held := &hold{info: info}
	for deadline := time.Now().Add(lockDelay + time.Second); ; {
		err := s.acquire(ctx, held)
		if err == nil {
			held.id, s.hold = held.info.ID, held
			return held.id, nil
		}
		if !errors.Is(err, errRolledBack) {
			return "", err
		}
		err = s.holder(ctx)
		if !errors.Is(err, backend.ErrNotLocked) {
			return "", err
		}
		// The lock was freed in between, or its session has only just ended.
		if time.Now().After(deadline) {
			return "", &backend.LockedError{Transient: true}
		}
		if err := pause(ctx); err != nil {
			return "", err
		}
	}
}

func pause(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(500 * time.Millisecond):
		return nil
	}
}

// acquire takes the lock with a new session and describes it, in one transaction with the conditions.
func (s *slot) acquire(ctx context.Context, held *hold, conditions ...operation) error {
	asked := now()
	session, err := s.agent.createSession(ctx)
	if err != nil {
		return err
	}
	info := held.info
	info.ID, info.Info, info.Path = session, "consul session: "+session, s.key
	record, err := json.Marshal(info)
	if err != nil {
		return err
	}
	key, err := s.lockWith(ctx, session, append(conditions, operation{Verb: "set", Key: s.infoKey(), Value: record}))
	if err != nil {
		s.agent.endSession(ctx, session)
		return err
	}
	renewing, stop := context.WithCancel(context.WithoutCancel(ctx))
	go s.keepRenewing(renewing, session)
	held.info, held.key, held.stop, held.confirmed = info, key, stop, asked
	return nil
}

// lockWith takes the lock after the other operations, and returns its key.
func (s *slot) lockWith(ctx context.Context, session string, operations []operation) (entry, error) {
	lock := operation{Verb: "lock", Key: s.lockKey(), Flags: lockFlags, Session: session}
	left, failure := s.agent.transact(ctx, append(operations, lock)...)
	if failure == nil {
		return left[len(left)-1], nil
	}
	// An earlier try, whose answer was lost, may have succeeded.
	key, err := s.agent.read(ctx, s.lockKey())
	if err != nil || key.Session != session {
		return entry{}, failure
	}
	return key, nil
}

// keepRenewing keeps a session alive until ctx ends. Whether that has worked is for Held to find out.
func (s *slot) keepRenewing(ctx context.Context, session string) {
	const interval = sessionLife / 3
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(interval):
		}
		limited, cancel := context.WithTimeout(ctx, interval)
		err := s.agent.renewSession(limited, session)
		cancel()
		if rest.StatusOf(err) == http.StatusNotFound {
			return
		}
	}
}

// holder returns a *backend.LockedError for the lock that is held now, or backend.ErrNotLocked.
func (s *slot) holder(ctx context.Context) error {
	key, err := s.agent.read(ctx, s.lockKey())
	if err != nil {
		return err
	}
	if key.Session == "" {
		return backend.ErrNotLocked
	}
	record, _ := s.agent.read(ctx, s.infoKey()) // it only adds to the message
	locked := backend.Locked(record.Value)
	if locked.Holder.ID != key.Session { // the record is an earlier holder's
		locked.Holder = backend.LockInfo{ID: key.Session}
	}
	return locked
}

// underLock makes a change depend on the lock, if the slot has taken it.
func (s *slot) underLock(change operation) []operation {
	if s.hold == nil {
		return []operation{change}
	}
	return []operation{{Verb: "check-session", Key: s.lockKey(), Session: s.hold.info.ID}, change}
}

// Unlock deletes the lock's keys before it ends the session, so that the next holder need not wait for lockDelay.
func (s *slot) Unlock(ctx context.Context, id string) error {
	if !s.config.Lock {
		return backend.ErrNoLocking
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	session, own := id, s.hold != nil && s.hold.id == id
	if own {
		session = s.hold.info.ID
		s.hold.stop()
		s.hold = nil
	}
	_, err := s.agent.transact(ctx,
		operation{Verb: "check-session", Key: s.lockKey(), Session: session},
		operation{Verb: "delete", Key: s.infoKey()},
		operation{Verb: "delete", Key: s.lockKey()},
	)
	if err == nil || own {
		s.agent.endSession(ctx, session)
	}
	if !errors.Is(err, errRolledBack) {
		return err
	}
	err = s.holder(ctx)
	if own && errors.Is(err, backend.ErrNotLocked) { // it has lapsed, or the answer to an earlier try was lost
		return nil
	}
	return err
}

// Held implements backend.Lapsing.
func (s *slot) Held(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.hold == nil {
		return backend.ErrLockLost
	}
	if s.hold.lost == nil && now().Sub(s.hold.confirmed).Abs() < trustPause {
		return nil
	}
	return s.confirm(ctx)
}

// confirm makes sure that the lock is held now. The caller holds s.mu.
func (s *slot) confirm(ctx context.Context) error {
	if s.hold.lost != nil {
		return s.hold.lost
	}
	ctx, cancel := context.WithTimeout(ctx, backend.OutagePatience)
	defer cancel()
	for {
		err := s.checkOrTakeAgain(ctx)
		if errors.Is(err, backend.ErrDenied) {
			err = fmt.Errorf("%w: %w", backend.ErrLockLost, err)
		}
		if err == nil || errors.Is(err, backend.ErrLockLost) {
			s.hold.lost = err
			return err
		}
		if pause(ctx) != nil {
			return fmt.Errorf("%w: Consul cannot confirm it: %w", backend.ErrLockLost, err)
		}
	}
}

// checkOrTakeAgain looks at the lock once. Its error wraps backend.ErrLockLost unless another try may succeed.
// The key of a lock outlasts its session, and shows whether anyone has locked or deleted it since.
func (s *slot) checkOrTakeAgain(ctx context.Context) error {
	held, asked := s.hold, now()
	key, err := s.agent.read(ctx, s.lockKey())
	switch {
	case err != nil:
		return err
	case key.Session == held.info.ID:
		held.confirmed = asked
		return nil
	case key.CreateIndex != held.key.CreateIndex || key.LockIndex != held.key.LockIndex:
		return fmt.Errorf("%w: it was forced away, or its session ended and someone else took it", backend.ErrLockLost)
	}
	head, err := s.agent.read(ctx, s.key)
	if err != nil {
		return err
	}
	if backend.VersionOf(head.Value) != s.seen {
		return fmt.Errorf("%w: its session ended, and the state has changed since", backend.ErrLockLost)
	}
	held.stop()
	return s.acquire(ctx, held, operation{Verb: "check-index", Key: s.lockKey(), Index: key.ModifyIndex})
}
