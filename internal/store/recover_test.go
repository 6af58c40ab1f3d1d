package store

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/addr"
	"loam/internal/backend"
	"loam/internal/backend/local"
	"loam/internal/state"
	"loam/internal/state/journal"
)

// machine is one working directory that uses a remote state.
type machine struct {
	keep string // of the history
	*testing.T
	remote *remote
	dir    string
	home   string
	mu     sync.Mutex
	told   string
}

func newMachine(t *testing.T, r *remote) *machine {
	return &machine{T: t, remote: r, dir: t.TempDir(), home: t.TempDir()}
}

func (m *machine) must(err error) {
	m.Helper()
	if err != nil {
		m.Fatal(err)
	}
}

func (m *machine) store() *Store {
	return New(m.remote, Options{Dir: m.dir, StateDir: m.home, HistoryKeep: m.keep, Command: "apply", Notify: func(diags hcl.Diagnostics) {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.told += diags[0].Summary + ": " + diags[0].Detail + "\n"
	}})
}

func named(name string) addr.Object {
	return addr.Group{Resource: addr.Resource{Type: "x", Name: name}}.Instance(addr.Key{}).Current()
}

// set is the edit that gives an object an ID, or removes it if that is empty.
func set(name, id string) state.Edit {
	if id == "" {
		return state.Edit{Addr: named(name)}
	}
	builtin := addr.ProviderInstance{ProviderConfig: addr.ProviderConfig{Provider: addr.BuiltinProvider()}}
	return state.Edit{Addr: named(name), Object: &state.Object{Provider: builtin, Attributes: fmt.Appendf(nil, `{"id":%q}`, id)}}
}

func listing(s *state.State) string {
	var objects []string
	for _, at := range s.Addresses() {
		objects = append(objects, at.Name+"="+s.Objects[at].ID())
	}
	return strings.Join(objects, " ")
}

// write changes the state as a command that is no apply would.
func (m *machine) write(edits ...state.Edit) {
	m.Helper()
	session, err := m.store().Open(m.Context(), Access{})
	m.must(err)
	next := session.State().Clone()
	next.Apply(edits...)
	m.must(session.Write(m.Context(), next))
	m.must(session.Close(m.Context()))
}

// writeAsOtherEngine changes the state as an engine that knows no journal would, after forcing the lock.
func (m *machine) writeAsOtherEngine(edits ...state.Edit) {
	s, err := state.Decode(m.remote.data)
	m.must(err)
	s.Apply(edits...)
	s.Serial++
	m.remote.data, m.remote.version, m.remote.lock = s.Encode(), m.remote.version+1, nil
}

func (m *machine) begin(edits ...state.Edit) *Recorder {
	m.Helper()
	session, err := m.store().Open(m.Context(), Access{})
	m.must(err)
	run, err := session.Begin(m.Context(), session.State(), nil)
	m.must(err)
	for _, edit := range edits {
		ticket, err := run.Intend(journal.Intent{Addr: edit.Addr, Operation: journal.Update})
		m.must(err)
		m.must(run.Record(ticket, edit))
	}
	return run
}

// halt ends a run's background work, so that the test decides when it uploads.
func (m *machine) halt(run *Recorder) {
	run.storing.end()
	run.sharing.end()
	run.session.historyWork.Wait()
}

// kill ends a run as the death of its process would.
func (m *machine) kill(run *Recorder) {
	m.halt(run)
	m.must(run.journal.file.Close())
}

func (m *machine) recovers(access Access, want string) {
	m.Helper()
	session, err := m.store().Open(m.Context(), access)
	m.must(err)
	m.must(session.Close(m.Context()))
	stored, err := state.Decode(m.remote.data)
	m.must(err)
	if listing(stored) != want {
		m.Fatalf("stored %q, want %q\n%s", listing(stored), want, m.told)
	}
	left, _ := filepath.Glob(filepath.Join(m.home, "*", "*", "*"+journalSuffix))
	left = slices.AppendSeq(left, maps.Keys(m.remote.files))
	if slices.ContainsFunc(left, func(name string) bool { return strings.Contains(name, "journal/") }) {
		m.Fatalf("journals are left: %v", left)
	}
}

func TestDeadRunIsRecoveredAndItsLockTakenOver(t *testing.T) {
	m := newMachine(t, newRemote())
	m.write(set("old", "1"), set("gone", "2"))
	run := m.begin(set("new", "3"), set("gone", ""))
	_, err := run.Intend(journal.Intent{Addr: named("flying"), Operation: journal.Create})
	m.must(err)
	if _, err := m.store().Open(t.Context(), Access{}); !errors.As(err, new(*backend.LockedError)) {
		t.Fatalf("the lock of a live run gave %v", err)
	}
	m.kill(run)

	version := m.remote.version
	view, err := m.store().Read(t.Context())
	m.must(err)
	if listing(view) != "new=3 old=1" || m.remote.version != version {
		t.Fatalf("a read shows %q, and moved the version from %d to %d", listing(view), version, m.remote.version)
	}
	m.recovers(Access{}, "new=3 old=1")
	if !strings.Contains(m.told, "loam import 'x.flying' ID") || strings.Contains(m.told, "x.new") {
		t.Fatalf("told:\n%s", m.told)
	}
}

func TestLockWithNoRecordIsTakenOverOnlyByItsOwnID(t *testing.T) {
	m := newMachine(t, newRemote())
	m.kill(m.begin(set("new", "1")))
	ours := m.remote.lock
	m.remote.unrecorded, m.remote.lock = true, &backend.LockInfo{ID: "another's"}
	if _, err := m.store().Open(t.Context(), Access{}); !errors.As(err, new(*backend.LockedError)) {
		t.Fatalf("another's lock gave %v", err)
	}
	m.remote.lock = ours
	m.recovers(Access{}, "new=1")
}

// A runner that comes back must not bring back what was recovered elsewhere and has since been destroyed.
func TestAnotherMachineRecoversOnce(t *testing.T) {
	here := newMachine(t, newRemote())
	here.write(set("old", "1"))
	run := here.begin(set("new", "2"))
	here.must(run.sharer.flush(t.Context()))
	here.kill(run)
	here.remote.lock = nil

	there := newMachine(t, here.remote)
	there.recovers(Access{}, "new=2 old=1")
	there.write(set("new", ""))
	here.recovers(Access{}, "old=1")
}

func TestMergeWithAnotherWriter(t *testing.T) {
	for name, c := range map[string]struct {
		theirs []state.Edit
		prefer Preference
		want   string
	}{
		"elsewhere":        {[]state.Edit{set("theirs", "9")}, Ask, "new=3 old=2 theirs=9"},
		"the same":         {[]state.Edit{set("old", "2")}, Ask, "new=3 old=2"},
		"conflict":         {[]state.Edit{set("new", "9")}, Ask, ""},
		"the state wins":   {[]state.Edit{set("new", "9")}, PreferState, "new=9 old=2"},
		"the journal wins": {[]state.Edit{set("new", "9")}, PreferJournal, "new=3 old=2"},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t, newRemote())
			m.write(set("old", "1"))
			m.kill(m.begin(set("old", "2"), set("new", "3")))
			m.writeAsOtherEngine(c.theirs...)
			if c.want != "" {
				m.recovers(Access{Prefer: c.prefer}, c.want)
				if strings.Contains(m.told, "forgotten") != (c.prefer != Ask) {
					t.Fatalf("told:\n%s", m.told)
				}
				return
			}
			version := m.remote.version
			_, err := m.store().Open(t.Context(), Access{})
			if !errors.As(err, new(*ConflictError)) || !strings.Contains(err.Error(), `x.new (id "3")`) || m.remote.version != version || m.remote.lock != nil {
				t.Fatalf("got %v, version %d to %d, lock %v", err, version, m.remote.version, m.remote.lock)
			}
		})
	}
}

func TestRunWhoseLockWasForcedKeepsItsWork(t *testing.T) {
	m := newMachine(t, newRemote())
	m.write(set("old", "1"))
	run := m.begin(set("new", "2"))
	m.writeAsOtherEngine(set("theirs", "9"))
	if err := run.Finish(t.Context(), func() {}); !errors.Is(err, backend.ErrConflict) || strings.Contains(err.Error(), "state push") {
		t.Fatalf("got %v", err)
	}
	m.must(run.session.Close(t.Context()))
	data, err := os.ReadFile(filepath.Join(m.dir, erroredName))
	m.must(err)
	if errored, err := state.Decode(data); err != nil || listing(errored) != "new=2 old=1" {
		t.Fatalf("errored.tfstate: %v\n%s", err, data)
	}
	m.recovers(Access{}, "new=2 old=1 theirs=9")
}

// The run is so short that no part of its journal was due to be uploaded.
func TestAnotherMachineFinishesAFailedLastWrite(t *testing.T) {
	for _, noLock := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			here := newMachine(t, newRemote())
			here.remote.noLock = noLock
			here.write(set("old", "1"))
			run := here.begin(set("new", "2"))
			here.failsLastWrite(run, "on any machine")
			newMachine(t, here.remote).recovers(Access{}, "new=2 old=1")
		})
	}
}

func (m *machine) failsLastWrite(run *Recorder, want string) {
	m.Helper()
	m.remote.deny("write state")
	if err := run.Finish(m.Context(), func() {}); err == nil || !strings.Contains(err.Error(), want) {
		m.Fatalf("got %v, want %q", err, want)
	}
	_ = run.session.Close(m.Context()) // its lock may have been forced
	m.remote.deny("")
}

func TestRunThatWasTakenInPromisesNothingOfOtherMachines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		here := newMachine(t, newRemote())
		here.write(set("old", "1"))
		run := here.begin(set("early", "2"))
		time.Sleep(time.Second)
		here.remote.lock = nil
		newMachine(t, here.remote).recovers(Access{}, "early=2 old=1")
		here.must(run.Record(0, set("late", "3")))
		here.failsLastWrite(run, "the next command on this machine")
	})
}

// Someone may work on a rescued state itself, with -state.
func TestRecoveryKeepsAStateWithTheNameOfItsCopy(t *testing.T) {
	m := newMachine(t, nil)
	path := filepath.Join(m.dir, erroredName)
	open := func() *Session {
		slot, err := local.New(local.Config{Path: path}).Slot(t.Context(), backend.DefaultWorkspace)
		m.must(err)
		session, err := New(slot, Options{Dir: m.dir}).Open(t.Context(), Access{NoLock: true, Prefer: PreferJournal})
		m.must(err)
		return session
	}
	run, err := open().Begin(t.Context(), state.New(), nil)
	m.must(err)
	m.must(run.Record(0, set("new", "1")))
	run.Conclude(journal.Outcome{})
	_, err = run.snapshot(t.Context(), false)
	m.must(err)
	m.kill(run)
	m.must(open().Close(t.Context()))
	_, err = os.Stat(path)
	m.must(err)
}

func TestRunThatDiesAfterItsWriteIsInTheHistory(t *testing.T) {
	m := newMachine(t, newRemote())
	m.write(set("old", "1"))
	run := m.begin(set("new", "2"))
	run.Conclude(journal.Outcome{})
	_, err := run.snapshot(t.Context(), false)
	m.must(err)
	m.kill(run)
	m.recovers(Access{}, "new=2 old=1")
	kept, _ := m.store().kept()
	versions, err := kept.Versions(t.Context())
	m.must(err)
	if len(versions) != 2 || versions[0].Serial != 2 || versions[0].Command != "apply" {
		t.Fatalf("the history has %+v", versions)
	}
}

// A run whose lock is forced goes on for a while, and what it does then is in no copy that anyone has recovered.
func TestWorkAfterAnotherMachinesRecoveryIsKept(t *testing.T) {
	here := newMachine(t, newRemote())
	here.write(set("old", "1"))
	run := here.begin(set("early", "2"))
	here.must(run.sharer.flush(t.Context()))
	here.halt(run)
	here.remote.lock = nil

	there := newMachine(t, here.remote)
	there.recovers(Access{}, "early=2 old=1")
	here.must(errors.Join(run.Record(0, set("late", "3")), run.sharer.flush(t.Context()), run.journal.file.Close()))
	there.write(set("early", ""))
	here.recovers(Access{}, "late=3 old=1")
}

// Every later release must recover these parts, and understand the receipt that this one leaves for them.
func TestFirstFormatOnABackendStillOpens(t *testing.T) {
	const run = "6f1c7a52-7d1e-4b69-9a30-0c6e2f41d7b8"
	m := newMachine(t, newRemote())
	sample := func(name string) []byte {
		data, err := os.ReadFile("testdata/bucket-1/" + name)
		m.must(err)
		return data
	}
	for _, name := range []string{"journal/" + run + "/00000000", "journal/" + run + "/00000001", "recovered/" + run} {
		m.remote.files[name] = sample(name)
	}
	own := &leftJournal{Journal: &journal.Journal{Header: journal.Header{Run: run}, Base: &journal.Base{}, Edits: 2}}
	m.must(m.store().receipts.read(t.Context(), own))
	if own.Saved != 1 {
		t.Errorf("the receipt is for %d edits", own.Saved)
	}
	delete(m.remote.files, "recovered/"+run)
	m.remote.data = (&state.State{Lineage: "l"}).Encode()
	view, err := m.store().Read(t.Context())
	m.must(err)
	if len(view.Objects) != 1 || view.Addresses()[0].String() != "terraform_data.done" {
		t.Fatalf("objects: %v", view.Addresses())
	}
	m.recovers(Access{}, listing(view))
	if !strings.Contains(m.told, `loam import 'local_file.slow["a key"]' ID`) {
		t.Errorf("told:\n%s", m.told)
	}
}

func TestPartsBeforeAGapAreRecovered(t *testing.T) {
	here := newMachine(t, newRemote())
	run := here.begin()
	here.halt(run)
	for _, name := range []string{"a", "b", "c"} {
		here.must(errors.Join(run.Record(0, set(name, name)), run.sharer.flush(t.Context())))
	}
	here.must(run.journal.file.Close())
	delete(here.remote.files, run.sharer.copy.partName(run.sharer.uploaded-2))
	here.remote.lock = nil
	newMachine(t, here.remote).recovers(Access{}, "a=a")
}

// The snapshots of a dead run are lost with the state, so its journal is all that knows their objects.
func TestSavedEditsAreMergedIntoAStateThatWentBack(t *testing.T) {
	for name, replace := range map[string]func(base []byte) []byte{
		"restored": func(base []byte) []byte { return append(base, '\n') },
		"damaged":  func([]byte) []byte { return []byte(`{"version": 4, "serial": 2, "resources": [`) },
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t, newRemote())
			m.write(set("old", "1"))
			base, run := m.remote.data, m.begin(set("new", "2"))
			m.halt(run)
			_, err := run.snapshot(t.Context(), true)
			m.must(errors.Join(err, run.journal.file.Close()))
			m.remote.data = replace(base)
			m.recovers(Access{Repair: true}, "new=2 old=1")
		})
	}
}

// However the two sides differ, no object ends under two addresses.
func TestMergeOfAMove(t *testing.T) {
	changed := func(name, id string) state.Edit {
		edit := set(name, id)
		edit.Object.Attributes = fmt.Appendf(nil, `{"id":%q,"changed":%q}`, id, name)
		return edit
	}
	deposed := set("new", "1")
	deposed.Addr.Deposed = "00000001"
	for name, c := range map[string]struct {
		ours, theirs []state.Edit
		prefer       Preference
		want, told   string
	}{
		"they leave it alone":         {nil, []state.Edit{set("theirs", "9")}, Ask, "old=1 theirs=9", ""},
		"we change it, they leave it": {[]state.Edit{changed("new", "1")}, []state.Edit{set("theirs", "9")}, Ask, "old=1 theirs=9", ""},
		"they change it":              {nil, []state.Edit{changed("old", "1")}, Ask, "old=1", ""},
		"they move it elsewhere":      {nil, []state.Edit{set("old", ""), set("third", "1")}, Ask, "third=1", ""},
		"they move it too":            {nil, []state.Edit{set("old", ""), changed("new", "1")}, Ask, "new=1", ""},
		"both change it, they win":    {[]state.Edit{changed("new", "1")}, []state.Edit{changed("old", "1")}, PreferState, "old=1", ""},
		"both change it, we win":      {[]state.Edit{changed("new", "1")}, []state.Edit{changed("old", "1")}, PreferJournal, "new=1", ""},
		"they finish our replacement": {[]state.Edit{set("new", "2"), deposed}, []state.Edit{set("old", ""), set("new", "2")}, Ask, "new=2", ""},
		"we replace it, they win":     {[]state.Edit{set("new", "2"), deposed}, []state.Edit{changed("old", "1")}, PreferState, "old=1", `x.new (id "2")`},
		"we replace it, and we win":   {[]state.Edit{set("new", "2"), deposed}, []state.Edit{changed("old", "1")}, PreferJournal, "new=2 new=1", ""},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t, newRemote())
			m.write(set("old", "1"))
			session, err := m.store().Open(t.Context(), Access{})
			m.must(err)
			prior := session.State().Clone()
			prior.Apply(set("old", ""), set("new", "1"))
			run, err := session.Begin(t.Context(), prior, map[addr.Instance]addr.Instance{named("new").Instance: named("old").Instance})
			m.must(err)
			m.must(run.Record(0, c.ours...))
			m.kill(run)
			m.writeAsOtherEngine(c.theirs...)
			if _, err := m.store().Read(t.Context()); err != nil || strings.Contains(m.told, "is not recovered") != (c.prefer != Ask) {
				t.Fatalf("a read gave %v, and told:\n%s", err, m.told)
			}
			m.recovers(Access{Prefer: c.prefer}, c.want)
			if _, forgotten, _ := strings.Cut(m.told, "under other names:\n"); strings.TrimSpace(strings.Split(forgotten, "\n\n")[0]) != c.told {
				t.Errorf("want only %q forgotten; told:\n%s", c.told, m.told)
			}
		})
	}
}

func TestShareFirstHoldsACallUntilItsIntentIsOnTheBackend(t *testing.T) {
	here := newMachine(t, newRemote())
	s := here.store()
	s.options.ShareFirst = true
	session, err := s.Open(t.Context(), Access{})
	here.must(err)
	run, err := session.Begin(t.Context(), session.State(), nil)
	here.must(err)
	here.halt(run)
	_, err = run.Intend(journal.Intent{Addr: named("flying"), Operation: journal.Create})
	here.must(err)
	here.remote.down = true
	if _, err := run.Intend(journal.Intent{Addr: named("held"), Operation: journal.Create}); !errors.Is(err, errNetwork) {
		t.Errorf("with the backend down, an intent gave %v", err)
	}
	here.must(run.journal.file.Close())
	here.remote.down, here.remote.lock = false, nil
	there := newMachine(t, here.remote)
	there.recovers(Access{}, "")
	if !strings.Contains(there.told, "loam import 'x.flying' ID") {
		t.Errorf("told:\n%s", there.told)
	}
}
