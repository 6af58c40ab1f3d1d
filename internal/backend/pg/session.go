package pg

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"loam/internal/backend"
)

// session is the connection that holds a lock, since an advisory lock lasts as long as the connection that took it.
//
// A pooler such as PgBouncer may give each transaction another server connection. Behind one, the session therefore
// keeps a transaction open, takes its locks for that transaction, and runs nothing else.
type session struct {
	conn    *pgx.Conn
	process uint32 // on the server
	pooled  bool
}

// openSession takes the pool's connection, so that a role which may have only one can hold a lock.
func openSession(ctx context.Context, pool *pgxpool.Pool) (*session, error) {
	borrowed, err := pool.Acquire(ctx)
	if err != nil {
		return nil, err
	}
	s := &session{conn: borrowed.Hijack()}
	err = s.conn.QueryRow(ctx, "SELECT pg_backend_pid()").Scan(&s.process)
	// A pooler makes up the process ID that it tells its client at the start.
	s.pooled = s.process != s.conn.PgConn().PID()
	if err == nil && s.pooled {
		_, err = s.conn.Exec(ctx, "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = 0")
	}
	if err != nil {
		s.close(ctx)
		return nil, err
	}
	return s, nil
}

// locksWithKey selects the advisory locks that are held on the key $1.
const locksWithKey = `pg_locks WHERE locktype = 'advisory' AND granted AND objsubid = 1
	AND classid::bigint << 32 | objid::bigint = $1::bigint`

// tryLock takes an advisory lock, unless another holds it.
func (s *session) tryLock(ctx context.Context, key int64) (taken bool, err error) {
	if !s.pooled {
		err = s.conn.QueryRow(ctx, "SELECT pg_try_advisory_lock($1)", key).Scan(&taken)
		return taken, err
	}
	// Terraform and OpenTofu leave their lock on a server connection that the pooler may have given to us next,
	// and PostgreSQL grants a connection the same lock twice.
	const query = `SELECT CASE WHEN EXISTS (SELECT FROM ` + locksWithKey + ` AND pid = pg_backend_pid()) THEN false
		ELSE pg_try_advisory_xact_lock($1::bigint) END`
	// The simple protocol leaves no snapshot open, which would hold up the database's vacuum.
	err = s.conn.QueryRow(ctx, query, pgx.QueryExecModeSimpleProtocol, key).Scan(&taken)
	return taken, err
}

// describeHolder says what the server knows of the connection that has a lock.
func (s *session) describeHolder(ctx context.Context, key int64) *backend.LockedError {
	const query = `SELECT concat_ws(', ', nullif(application_name, ''), 'role ' || usename, 'from ' || host(client_addr),
			'server process ' || pid), backend_start
		FROM pg_stat_activity WHERE datname = current_database() AND pid IN (SELECT pid FROM ` + locksWithKey + `)`
	locked := &backend.LockedError{Transient: true}
	var since *time.Time // hidden from other roles
	err := s.conn.QueryRow(ctx, query, key).Scan(&locked.Holder.Who, &since)
	if err == nil && since != nil { // the lock stands whether or not its holder is found
		locked.Holder.Created = *since
	}
	return locked
}

// findsHolding reports whether the server still keeps a lock for an earlier session, whose end it has not noticed.
// A pooler gives that session's process to others, so behind one there is no telling.
func (s *session) findsHolding(ctx context.Context, earlier *session, key int64) bool {
	const query = `SELECT EXISTS (SELECT FROM ` + locksWithKey + ` AND pid = $2)`
	var holds bool
	return !earlier.pooled && s.conn.QueryRow(ctx, query, key, earlier.process).Scan(&holds) == nil && holds
}

// answerTimeout is how long a session may take to answer a trivial statement before it counts as cut.
const answerTimeout = 30 * time.Second

// alive reports whether the session, and so its lock, still exists.
// The caller's context cannot cancel the question, because that would close the connection.
func (s *session) alive(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), answerTimeout)
	defer cancel()
	return s.conn.Ping(ctx) == nil
}

// close frees the session's locks. It unlocks first, because the server frees those of a closed connection a moment late.
func (s *session) close(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), answerTimeout)
	defer cancel()
	unlock := "SELECT pg_advisory_unlock_all()"
	if s.pooled {
		unlock = "ROLLBACK"
	}
	// If either step fails, the connection is gone, and its locks go with it.
	_, _ = s.conn.Exec(ctx, unlock)
	_ = s.conn.Close(ctx)
}

// querier returns what runs the statements of the lock's holder.
func (s *session) querier(pool *pgxpool.Pool) querier {
	if s.pooled {
		return pool
	}
	return s.conn
}
