package consul

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"

	"loam/internal/arguments"
	"loam/internal/backend"
	"loam/internal/backend/backendtest"
	"loam/internal/settings"
)

func tryOpen(t *testing.T, text string, args ...any) (backend.Backend, error) {
	host := backend.Host{Environment: arguments.Environment{System: settings.ThisSystem()}}
	return Open(t.Context(), backendtest.Config[Config](t, text, args...), host)
}

func slotOf(t *testing.T, text string, args ...any) *slot {
	return backendtest.Must(backendtest.Must(tryOpen(t, text, args...)).Slot(t.Context(), "default")).(*slot)
}

func put(t *testing.T, s *slot, data []byte) {
	t.Helper()
	replaces := backendtest.Must(s.Get(t.Context())).Version
	version := backendtest.Must(s.Put(t.Context(), backend.Write{Data: data, Replaces: replaces}))
	if stored := backendtest.Must(s.Get(t.Context())); !bytes.Equal(stored.Data, data) || stored.Version != version {
		t.Fatalf("wrote %d bytes as %s, and read %d as %s", len(data), version, len(stored.Data), stored.Version)
	}
}

func TestConsul(t *testing.T) {
	backendtest.Isolate(t)
	address := backendtest.StartConsul(t)
	t.Setenv("CONSUL_HTTP_ADDR", "http://"+address)
	t.Setenv("CONSUL_HTTP_TOKEN", backendtest.ConsulToken)
	admin := func(t *testing.T, path, body string) string {
		status, said := backendtest.Ask(http.DefaultClient, http.MethodPut, "http://"+address+"/v1/"+path, backendtest.ConsulToken, body)
		if status != http.StatusOK {
			t.Fatal(said)
		}
		return said
	}
	// lapse ends the session of a slot's lock, as Consul does when it is not renewed.
	lapse := func(t *testing.T, s *slot) {
		admin(t, "session/destroy/"+s.hold.info.ID, "")
		s.hold.confirmed = time.Time{}
	}

	for _, variant := range []string{`path = "%s/app"`, "path = \"%s/a b?/\"\ngzip = true"} {
		t.Run("suite", func(t *testing.T) {
			backendtest.Run(t, func(t *testing.T) func() backend.Backend {
				place := uuid.NewString()
				return func() backend.Backend { return backendtest.Must(tryOpen(t, variant, place)) }
			})
		})
	}

	t.Run("chunks", func(t *testing.T) {
		plain, packed := slotOf(t, `path = "chunks"`), slotOf(t, "path = \"chunks\"\ngzip = true")
		chunks := func() []string { return backendtest.Must(plain.agent.List(t.Context(), "chunks/tfstate.")) }
		put(t, plain, bytes.Repeat([]byte("x"), wholeLimit))
		put(t, plain, backendtest.LargeState(1, 1<<20))
		put(t, packed, backendtest.LargeState(1, 1<<20))
		put(t, packed, backendtest.LargeState(2, 600<<10))
		if len(chunks()) != 2 {
			t.Fatalf("the chunks are %q", chunks())
		}
		admin(t, "kv/"+chunks()[1], "spoilt")
		_, err := plain.Get(t.Context())
		torn, ok := errors.AsType[*backend.TornError](err)
		if !ok {
			t.Fatalf("a damaged chunk gives %v", err)
		}
		backendtest.Must(packed.Put(t.Context(), backend.Write{Data: backendtest.LargeState(2, 600<<10), Replaces: torn.Stored.Version}))
		put(t, plain, []byte(`{"outputs":{"current-hash":1}}`))
		if len(chunks()) != 0 {
			t.Fatalf("%q are left", chunks())
		}
		if err := plain.SideFiles().Put(t.Context(), "history/1", make([]byte, valueLimit+1)); !errors.Is(err, backend.ErrDenied) {
			t.Fatalf("a file with no room gives %v", err)
		}
	})

	t.Run("permissions", func(t *testing.T) {
		rules := `key "narrow" { policy = "write" } key "narrow/.lock" { policy = "write" } ` +
			`key "narrow/.lockinfo" { policy = "write" } session_prefix "" { policy = "write" }`
		admin(t, "acl/policy", fmt.Sprintf(`{"Name":"narrow","Rules":%q}`, rules))
		var token struct{ SecretID string }
		if err := json.Unmarshal([]byte(admin(t, "acl/token", `{"Policies":[{"Name":"narrow"}]}`)), &token); err != nil {
			t.Fatal(err)
		}
		file := filepath.Join(t.TempDir(), "token")
		if err := os.WriteFile(file, []byte("\ufeff"+token.SecretID+"\r\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		t.Setenv("CONSUL_HTTP_TOKEN_FILE", file)
		s, other := slotOf(t, `path = "narrow"`), slotOf(t, `path = "chunks"`)
		backendtest.Must(s.Workspaces(t.Context()))
		id := backendtest.Must(s.Lock(t.Context(), backend.NewLockInfo("apply")))
		put(t, s, backendtest.LargeState(1, 10))
		if err := s.Unlock(t.Context(), id); err != nil {
			t.Fatal(err)
		}
		_, read := other.Get(t.Context())
		_, locked := other.Lock(t.Context(), backend.NewLockInfo("apply"))
		for i, err := range []error{read, locked, s.SideFiles().Put(t.Context(), "history/1", nil)} {
			if !errors.Is(err, backend.ErrDenied) {
				t.Errorf("denial %d is %v", i, err)
			}
		}
	})

	t.Run("a lock is taken again though the answer is lost", func(t *testing.T) {
		var losing atomic.Bool
		proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address})
		proxy.ModifyResponse = func(r *http.Response) error {
			if r.Request.URL.Path == "/v1/txn" && r.StatusCode == http.StatusOK && losing.Swap(false) {
				r.StatusCode = http.StatusBadGateway
			}
			return nil
		}
		server := httptest.NewServer(proxy)
		defer server.Close()
		s := slotOf(t, "path = \"lossy\"\naddress = %q", server.URL)
		id := backendtest.Must(s.Lock(t.Context(), backend.NewLockInfo("apply")))
		lapse(t, s)
		losing.Store(true)
		if err := s.Held(t.Context()); err != nil || losing.Load() {
			t.Errorf("got %v, and an answer was lost: %t", err, !losing.Load())
		}
		put(t, s, backendtest.LargeState(1, 10))
		backendtest.Must(0, s.Unlock(t.Context(), id))
	})

	t.Run("a lock that lapses", func(t *testing.T) {
		slots := map[string]*slot{}
		ids := map[string]string{}
		for _, name := range []string{"untouched", "written", "taken", "forced"} {
			slots[name] = slotOf(t, `path = %q`, name)
			ids[name] = backendtest.Must(slots[name].Lock(t.Context(), backend.NewLockInfo("apply")))
			put(t, slots[name], backendtest.LargeState(1, 10))
		}
		if err := slotOf(t, `path = "forced"`).Unlock(t.Context(), ids["forced"]); err != nil {
			t.Fatal(err)
		}
		for _, s := range slots {
			lapse(t, s)
		}
		put(t, slotOf(t, `path = "written"`), backendtest.LargeState(2, 10))
		rival := slotOf(t, `path = "taken"`)
		rivalID := backendtest.Must(rival.Lock(t.Context(), backend.NewLockInfo("apply")))
		_, err := slots["taken"].Put(t.Context(), backend.Write{Data: backendtest.LargeState(2, 10), Replaces: slots["taken"].seen})
		if !errors.Is(err, backend.ErrLockLost) {
			t.Errorf("a write under someone else's lock gives %v", err)
		}
		if err := rival.Unlock(t.Context(), rivalID); err != nil {
			t.Fatal(err)
		}
		put(t, slots["untouched"], backendtest.LargeState(2, 10))
		for name, s := range slots {
			if err := s.Held(t.Context()); errors.Is(err, backend.ErrLockLost) == (name == "untouched") {
				t.Errorf("the %s lock gives %v", name, err)
			}
		}
		if _, err := slotOf(t, `path = "untouched"`).Lock(t.Context(), backend.NewLockInfo("plan")); err == nil {
			t.Error("the lock was not taken again")
		}
		for name, s := range slots {
			if err := s.Unlock(t.Context(), ids[name]); err != nil {
				t.Errorf("freeing the %s lock gives %v", name, err)
			}
		}
	})
}

func TestOtherServersAreNoEmptyState(t *testing.T) {
	backendtest.Isolate(t)
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	_, err := slotOf(t, "path = \"a\"\naddress = %q", server.URL).Get(t.Context())
	backendtest.Fails(t, err, "404")
}

func TestArguments(t *testing.T) {
	backendtest.Isolate(t)
	for text, want := range map[string]string{
		`path = "/a"`: "path", `path = "a//b"`: "path", `path = "a/../b"`: "path",
		"path = \"a\"\nscheme = \"ftp\"": "scheme", "path = \"a\"\naddress = \"tcp://h\"": "address",
		"path = \"a\"\nca_file = \"absent\"": "ca_file", "path = \"a\"\nkey_file = \"absent\"": "cert_file",
	} {
		_, err := tryOpen(t, "%s", text)
		backendtest.Fails(t, err, want)
	}
	t.Setenv("CONSUL_HTTP_SSL", "true")
	t.Setenv("CONSUL_NAMESPACE", "team")
	s := slotOf(t, "path = \"a\"\naddress = \"me:hush@consul.test:8501\"\ndatacenter = \"east\"\nlock = false")
	if s.agent.origin.Scheme != "https" || s.Location() != "consul://consul.test:8501/a?dc=east&ns=team" {
		t.Errorf("%s is at %s", s.Location(), s.agent.origin)
	}
	if _, err := s.Lock(t.Context(), backend.LockInfo{}); !errors.Is(err, backend.ErrNoLocking) || strings.Contains(s.Location(), "hush") {
		t.Errorf("with no lock, Lock gives %v", err)
	}
}
