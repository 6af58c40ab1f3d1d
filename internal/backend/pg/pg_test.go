package pg

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"loam/internal/backend"
	bt "loam/internal/backend/backendtest"
)

// start runs a PostgreSQL of the test's own, points the PG variables at it, and returns a superuser's connection.
func start(t *testing.T) *pgx.Conn {
	bt.Isolate(t)
	port := bt.Must(url.Parse(bt.StartPostgres(t))).Port()
	for name, value := range map[string]string{"HOST": "127.0.0.1", "PORT": port, "USER": "team", "DATABASE": "postgres", "SSLMODE": "disable"} {
		t.Setenv("PG"+name, value)
	}
	return bt.Must(pgx.Connect(t.Context(), ""))
}

func open(t *testing.T, text string) backend.Backend {
	b := bt.Must(Open(t.Context(), bt.Config[Config](t, "%s", text), backend.Host{}))
	t.Cleanup(func() { b.Close() })
	return b
}

func runSuite(t *testing.T) {
	schemas := 0
	bt.Run(t, func(t *testing.T) func() backend.Backend {
		schemas++
		return func() backend.Backend { return open(t, fmt.Sprintf(`schema_name = "Team \"%d\""`, schemas)) }
	})
}

func TestPostgreSQL(t *testing.T) {
	admin := start(t)
	runSuite(t)
	t.Run("cut connection", func(t *testing.T) { testCutConnection(t, admin) })
	t.Run("lost answer", testLostAnswer)
	t.Run("connection", func(t *testing.T) { testConnection(t, admin) })
	t.Run("narrow roles", func(t *testing.T) { testNarrowRoles(t, admin) })

	t.Run("a new row waits for the creation locks of Terraform and OpenTofu", func(t *testing.T) {
		slot := bt.Must(open(t, "").Slot(t.Context(), "new")).(*slot)
		rows := func() (count int) {
			bt.Must(0, admin.QueryRow(t.Context(), "SELECT count(*) FROM terraform_remote_state.states").Scan(&count))
			return count
		}
		conn := bt.Must(pgx.Connect(t.Context(), ""))
		for _, key := range []int64{-1, -3797183428} { // as Terraform 1.15.5 and OpenTofu 1.11.5 take them
			bt.Must(admin.Exec(t.Context(), "SELECT pg_advisory_lock($1)", key))
			if err := slot.addRow(t.Context(), conn); err != nil || rows() != 0 {
				t.Fatalf("under %d there are %d rows, and %v", key, rows(), err)
			}
			bt.Must(admin.Exec(t.Context(), "SELECT pg_advisory_unlock_all()"))
		}
		id := bt.Must(slot.Lock(t.Context(), backend.NewLockInfo("plan")))
		if during, err := rows(), slot.Unlock(t.Context(), id); during != 1 || err != nil || rows() != 0 {
			t.Fatalf("%d rows under the lock and %d after it, and %v", during, rows(), err)
		}
	})

	t.Run("a reader creates nothing", func(t *testing.T) {
		b := bt.Must(Open(t.Context(), bt.Config[Config](t, `schema_name = "mistyped"`), backend.Host{ReadOnly: true}))
		defer b.Close()
		_, err := bt.Must(b.Slot(t.Context(), "default")).Get(t.Context())
		bt.Fails(t, err, "does not exist")
	})
}

func testNarrowRoles(t *testing.T, admin *pgx.Conn) {
	const states = "GRANT SELECT (id, name, data), INSERT, UPDATE, DELETE ON {role}.states TO {role};"
	const files = "CREATE TABLE {role}.states_loam (workspace text, name text, data bytea, PRIMARY KEY (workspace, name));"
	for role, test := range map[string]struct {
		grants string
		writes bool   // the state
		denied string // on the side files
	}{
		"no_new_tables":  {states, true, "put"},
		"one_connection": {states + files + "GRANT ALL ON {role}.states_loam TO {role}; ALTER ROLE {role} CONNECTION LIMIT 1;", true, ""},
		"only_states":    {states + files, true, "put get list delete"},
		"no_delete":      {states + files + "GRANT SELECT, INSERT, UPDATE ON {role}.states_loam TO {role};", true, "delete"},
		"only_select":    {"GRANT SELECT ON {role}.states TO {role};", false, "put"},
		"read_only": {
			states + files + "GRANT ALL ON {role}.states_loam TO {role}; ALTER ROLE {role} SET default_transaction_read_only = on;",
			false, "put delete",
		},
	} {
		t.Run(role, func(t *testing.T) {
			ctx, owner := t.Context(), openSlot(t, fmt.Sprintf("schema_name = %q", role))
			grants := "CREATE ROLE {role} LOGIN; GRANT USAGE ON SCHEMA {role} TO {role}; GRANT USAGE ON public.global_states_id_seq TO {role};"
			names := strings.NewReplacer("{role}", role)
			bt.Must(admin.Exec(ctx, names.Replace(grants+test.grants)))

			s := openSlot(t, fmt.Sprintf("schema_name = %q\nconn_str = \"user=%[1]s\"", role))
			id := lock(t, s)
			_, err := owner.Lock(ctx, backend.NewLockInfo("plan"))
			bt.Fails(t, err, "is locked")
			if err := put(t, s, "one"); (err == nil) != test.writes || err != nil && !errors.Is(err, backend.ErrDenied) {
				t.Fatalf("a write gives %v", err)
			}
			putErr := s.SideFiles().Put(ctx, "a", []byte("a"))
			_, getErr := s.SideFiles().Get(ctx, "a")
			_, listErr := s.SideFiles().List(ctx, "")
			errs := map[string]error{"put": putErr, "get": getErr, "list": listErr, "delete": s.SideFiles().Delete(ctx, "a")}
			for step, err := range errs {
				allowed := err == nil || errors.Is(err, fs.ErrNotExist)
				if want := strings.Contains(test.denied, step); want != errors.Is(err, backend.ErrDenied) || want == allowed {
					t.Errorf("%s gives %v", step, err)
				}
			}
			if test.writes {
				bt.Must(0, s.Delete(ctx))
			}
			bt.Must(0, s.Unlock(ctx, id))
			if stored := bt.Must(owner.Get(ctx)); stored.Data != nil {
				t.Errorf("the state is %s", stored.Data)
			}
		})
	}
}
