package pg

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/jackc/pgx/v5"

	"loam/internal/backend"
)

// hold is a lock that a slot has taken. A failover or a timeout can cut its connection, which ends the lock.
// It is then taken again if it is free and the workspace is as this run left it.
type hold struct {
	id        string
	session   *session
	left      contents  // as this run found or last wrote them
	confirmed time.Time // when the session was last asked, and answered
	lost      error     // why the lock will never be taken again
}

// contents is what shows whether someone else has used a workspace.
type contents struct {
	row     int64 // the row's id, or 0 if there is none
	version backend.Version
	files   map[string]bool // the names of the side files

	// A change whose answer was lost may have been made, or not.
	sentVersion backend.Version // of the last write of the state that was tried
	unsureFiles map[string]bool // those whose last write or removal was not confirmed
}

func noContents() contents { return contents{files: map[string]bool{}, unsureFiles: map[string]bool{}} }

// explain reports whether this run's own changes account for what is found.
func (c contents) explain(found contents) bool {
	sureFiles := func(files map[string]bool) map[string]bool {
		files = maps.Clone(files)
		maps.DeleteFunc(files, func(name string, _ bool) bool { return c.unsureFiles[name] })
		return files
	}
	ownVersion := found.version == c.version || found.version != "" && found.version == c.sentVersion
	return found.row == c.row && ownVersion && maps.Equal(sureFiles(found.files), sureFiles(c.files))
}

func (s *slot) readContents(ctx context.Context, db querier) (contents, error) {
	found := noContents()
	query := "SELECT id, " + rowVersion + " FROM " + s.states + " AS s WHERE name = $1"
	err := db.QueryRow(ctx, query, s.workspace).Scan(&found.row, &found.version)
	if err != nil && !errors.Is(err, pgx.ErrNoRows) {
		return contents{}, err
	}
	names, err := s.listFiles(ctx, db, "")
	if err != nil && !isDenied(err) {
		return contents{}, err
	}
	for _, name := range names {
		found.files[name] = true
	}
	return found, nil
}

// Held implements backend.Lapsing. Callers that arrive together share one question to the lock's connection.
func (s *slot) Held(ctx context.Context) error {
	called := time.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.hold == nil {
		return backend.ErrLockLost
	}
	if s.hold.lost == nil && s.hold.confirmed.After(called) {
		return nil
	}
	return s.confirm(ctx)
}

// confirm makes sure that the lock is held now. The caller holds s.mu.
func (s *slot) confirm(ctx context.Context) error {
	held := s.hold
	if held.lost != nil {
		return held.lost
	}
	asked := time.Now()
	if held.session.alive(ctx) {
		held.confirmed = asked
		return nil
	}
	held.session.close(ctx)

	ctx, cancel := context.WithTimeout(ctx, backend.OutagePatience)
	defer cancel()
	for {
		err := s.takeAgain(ctx)
		if err == nil || errors.Is(err, backend.ErrLockLost) {
			held.lost = err
			return err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w: its connection was cut, and there is no new one: %w", backend.ErrLockLost, err)
		case <-time.After(time.Second):
		}
	}
}

// takeAgain takes the lock on a new connection. Its error wraps backend.ErrLockLost unless another try may succeed.
func (s *slot) takeAgain(ctx context.Context) error {
	s.pool.Reset() // what cut one connection has probably cut the other
	session, err := openSession(ctx, s.pool)
	if err != nil {
		return err
	}
	if err := s.relock(ctx, session); err != nil {
		session.close(ctx)
		return err
	}
	s.hold.session = session
	return nil
}

func (s *slot) relock(ctx context.Context, session *session) error {
	left := s.hold.left
	keys := []int64{left.row}
	if left.row == 0 {
		terraform, tofu := s.creationKeys()
		keys = []int64{terraform, tofu}
	}
	err := lockKeys(ctx, session, keys...)
	if _, locked := errors.AsType[*backend.LockedError](err); locked {
		if session.findsHolding(ctx, s.hold.session, keys[0]) {
			return errors.New("the server has not ended the old one yet")
		}
		return fmt.Errorf("%w: its connection was cut, and another connection has the lock", backend.ErrLockLost)
	}
	if err != nil {
		return err
	}
	found, err := s.readContents(ctx, session.querier(s.pool))
	if err == nil && !left.explain(found) {
		return fmt.Errorf("%w: its connection was cut, and the workspace has changed since", backend.ErrLockLost)
	}
	return err
}

// read runs a query, which needs no lock. It uses the lock's connection while there is one.
func (s *slot) read(ctx context.Context, query func(querier) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.hold == nil {
		return query(s.pool)
	}
	session := s.hold.session
	err := query(session.querier(s.pool))
	if err != nil && session.conn.IsClosed() {
		return query(s.pool)
	}
	return err
}

// write runs a change, which notes in left what it has changed, and must bear being run twice.
// If the slot took the lock, write succeeds only if nobody else had the lock at the time of the change.
func (s *slot) write(ctx context.Context, change func(db querier, left *contents) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	held := s.hold
	if held == nil {
		return change(s.pool, new(noContents()))
	}
	if !held.session.pooled {
		// A change that succeeds on the lock's own connection was made under the lock.
		err := change(held.session.conn, &held.left)
		if err == nil || !held.session.conn.IsClosed() || ctx.Err() != nil {
			return err
		}
	}
	if err := s.confirm(ctx); err != nil {
		return err
	}
	err := change(held.session.querier(s.pool), &held.left)
	if err != nil || !held.session.pooled {
		return err
	}
	return s.confirm(ctx)
}
