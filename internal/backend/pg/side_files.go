package pg

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"loam/internal/backend"
)

// sideFiles is a workspace's rows in a table of loam's own, which the first write makes. Until then it is empty.
type sideFiles struct{ *slot }

// SideFiles implements backend.HasSideFiles.
func (s *slot) SideFiles() backend.SideFiles { return sideFiles{s} }

func (s sideFiles) denied(err error) error {
	return fmt.Errorf("%w to the table %s: %w", backend.ErrDenied, s.files, err)
}

func (s sideFiles) explain(err error) error {
	if isDenied(err) || hasCode(err, undefinedTable) {
		return s.denied(err)
	}
	return err
}

func (s sideFiles) List(ctx context.Context, prefix string) (names []string, err error) {
	err = s.read(ctx, func(db querier) error {
		names, err = s.listFiles(ctx, db, prefix)
		return err
	})
	return names, s.explain(err)
}

func (s *slot) listFiles(ctx context.Context, db querier, prefix string) ([]string, error) {
	// A team that is new to loam has no such table, and an error each time would fill the server's log.
	var exists bool
	err := db.QueryRow(ctx, "SELECT to_regclass($1) IS NOT NULL", s.files).Scan(&exists)
	if err != nil || !exists {
		return nil, err
	}
	query := "SELECT name FROM " + s.files + ` WHERE workspace = $1 AND starts_with(name, $2) ORDER BY name COLLATE "C"`
	return queryNames(ctx, db, query, s.workspace, prefix)
}

func (s sideFiles) Get(ctx context.Context, name string) ([]byte, error) {
	query := "SELECT data FROM " + s.files + " WHERE workspace = $1 AND name = $2"
	var data []byte
	err := s.read(ctx, func(db querier) error { return db.QueryRow(ctx, query, s.workspace, name).Scan(&data) })
	if errors.Is(err, pgx.ErrNoRows) || hasCode(err, undefinedTable) {
		return nil, fmt.Errorf("%s in %s: %w", name, s.files, fs.ErrNotExist)
	}
	return data, s.explain(err)
}

func (s sideFiles) Put(ctx context.Context, name string, data []byte) error {
	statement := "INSERT INTO " + s.files + " (workspace, name, data) VALUES ($1, $2, $3)" +
		" ON CONFLICT (workspace, name) DO UPDATE SET data = $3"
	return s.write(ctx, func(db querier, left *contents) error {
		left.unsureFiles[name] = true
		_, err := db.Exec(ctx, statement, s.workspace, name, data)
		if hasCode(err, undefinedTable) && !s.config.SkipTable {
			if err := s.createFiles(ctx, db); err != nil {
				return err
			}
			_, err = db.Exec(ctx, statement, s.workspace, name, data)
		}
		if err != nil {
			return s.explain(err)
		}
		left.files[name] = true
		delete(left.unsureFiles, name)
		return nil
	})
}

// createFiles makes their table. Any refusal counts as a denial: a trigger that forbids new tables has its own code.
func (s sideFiles) createFiles(ctx context.Context, db querier) error {
	const columns = " (workspace text, name text, data bytea, PRIMARY KEY (workspace, name))"
	err := createTable(ctx, db, s.files, "CREATE TABLE IF NOT EXISTS "+s.files+columns)
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.SeverityUnlocalized != "FATAL" {
		return s.denied(err)
	}
	return err
}

func (s sideFiles) Delete(ctx context.Context, name string) error {
	return s.write(ctx, func(db querier, left *contents) error {
		left.unsureFiles[name] = true
		_, err := db.Exec(ctx, "DELETE FROM "+s.files+" WHERE workspace = $1 AND name = $2", s.workspace, name)
		if err != nil && !hasCode(err, undefinedTable) {
			return s.explain(err)
		}
		delete(left.files, name)
		delete(left.unsureFiles, name)
		return nil
	})
}
