package pg

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"loam/internal/backend"
	"loam/internal/turn"
	"loam/internal/version"
)

// slot is one row. Its version is the digest of its content, since a role may lack access to the row's system columns.
type slot struct {
	*Backend
	workspace string

	mu   turn.Mutex // a connection runs one statement at a time
	hold *hold      // nil unless this slot took the lock
}

// A lock needs a row, and Terraform and OpenTofu cannot read a row with no state. So a new workspace gets an empty
// state that is spelled as no engine writes one. Get takes it for none, and Unlock removes it if it is still there.
const placeholderStart = `{"resources":[],"outputs":{},"serial":0,"version":4,`

func placeholder() string {
	return placeholderStart + `"terraform_version":"` + version.Language + `","lineage":"` + uuid.NewString() + `"}`
}

// In these SQL expressions, s is a row of the states.
const (
	isPlaceholder = `starts_with(s.data, '` + placeholderStart + `')`
	// rowVersion equals the version that Get returns.
	rowVersion = `CASE WHEN coalesce(s.data, '') = '' OR ` + isPlaceholder +
		` THEN '' ELSE encode(sha256(convert_to(s.data, 'UTF8')), 'hex') END`
)

func (s *slot) Location() string {
	config := s.pool.Config().ConnConfig
	address := net.JoinHostPort(config.Host, strconv.Itoa(int(config.Port)))
	return fmt.Sprintf("postgres://%s/%s/%s.%s/%s", address, config.Database, s.config.Schema, s.config.Table, s.workspace)
}

func (s *slot) Get(ctx context.Context) (backend.Stored, error) {
	query := "SELECT coalesce(data, '') FROM " + s.states + " WHERE name = $1"
	var text string
	err := s.read(ctx, func(db querier) error { return db.QueryRow(ctx, query, s.workspace).Scan(&text) })
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return backend.Stored{}, nil
	case err != nil:
		return backend.Stored{}, err
	case strings.HasPrefix(text, placeholderStart):
		return backend.Stored{}, nil
	}
	data := []byte(text)
	return backend.Stored{Data: data, Version: backend.VersionOf(data)}, nil
}

// Put also succeeds if the row holds the new state already, as it may after a lost answer.
func (s *slot) Put(ctx context.Context, write backend.Write) (backend.Version, error) {
	statement := "UPDATE " + s.states + " AS s SET data = $2 WHERE name = $1 AND " + rowVersion + " IN ($3, $4)"
	if write.Replaces == "" {
		statement = "INSERT INTO " + s.states + " AS s (name, data) VALUES ($1, $2)" +
			" ON CONFLICT (name) DO UPDATE SET data = $2 WHERE " + rowVersion + " IN ($3, $4)"
	}
	written := backend.VersionOf(write.Data)
	err := s.write(ctx, func(db querier, left *contents) error {
		left.sentVersion = written
		result, err := db.Exec(ctx, statement, s.workspace, string(write.Data), string(write.Replaces), string(written))
		if isDenied(err) {
			return fmt.Errorf("%w: %w", backend.ErrDenied, err)
		}
		if err != nil {
			return err
		}
		if result.RowsAffected() == 0 {
			return backend.ErrConflict
		}
		left.version = written
		return nil
	})
	if err != nil {
		return "", err
	}
	return written, nil
}

func (s *slot) Delete(ctx context.Context) error {
	err := backend.Clear(ctx, s.SideFiles())
	if err != nil {
		return err
	}
	return s.write(ctx, func(db querier, _ *contents) error {
		_, err := db.Exec(ctx, "DELETE FROM "+s.states+" WHERE name = $1", s.workspace)
		return err
	})
}
