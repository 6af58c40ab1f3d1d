package store

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"loam/internal/addr"
	"loam/internal/backend"
	"loam/internal/state"
	"loam/internal/state/journal"
)

// crashed leaves a dead run's journal on the backend, and its lock forced away.
func crashed(t *testing.T, edits ...state.Edit) *machine {
	m := newMachine(t, newRemote())
	m.write(set("old", "1"))
	run := m.begin(edits...)
	m.must(run.sharer.flush(t.Context()))
	m.kill(run)
	m.remote.lock = nil
	return m
}

// sees opens the state as a command that locks, and checks what that command would plan from.
func (m *machine) sees(want string) {
	m.Helper()
	session, err := m.store().Open(m.Context(), Access{})
	m.must(err)
	got := listing(session.State())
	m.must(session.Close(m.Context()))
	if got != want || m.remote.lock != nil {
		m.Fatalf("sees %q, want %q; the lock is %v\n%s", got, want, m.remote.lock, m.told)
	}
}

func (m *machine) asks(cause string) {
	m.Helper()
	_, err := m.store().Open(m.Context(), Access{})
	if !errors.As(err, new(*ConflictError)) || !strings.Contains(err.Error(), cause) {
		m.Fatalf("got %v, want a question about %q", err, cause)
	}
}

// withOldDisk returns a machine that starts from a copy of this one's disk as it is now.
func (m *machine) withOldDisk() *machine {
	twin := newMachine(m.T, m.remote)
	m.must(os.CopyFS(twin.home, os.DirFS(m.home)))
	return twin
}

func TestEveryCopyOfAJournalIsSpent(t *testing.T) {
	m := crashed(t, set("new", "2"))
	first, second := m.withOldDisk(), m.withOldDisk()
	m.recovers(Access{}, "new=2 old=1")
	m.writeAsOtherEngine(set("new", ""))
	m.writeAsOtherEngine(set("theirs", "9"))
	first.recovers(Access{}, "old=1 theirs=9")
	second.recovers(Access{}, "old=1 theirs=9")
}

func TestJournalOfARunThatEndedRevivesNothing(t *testing.T) {
	m := newMachine(t, newRemote())
	m.write(set("old", "1"))
	run := m.begin(set("new", "2"))
	twin := m.withOldDisk()
	m.must(errors.Join(run.Finish(t.Context(), func() {}), run.session.Close(t.Context())))
	m.writeAsOtherEngine(set("new", ""))
	twin.recovers(Access{}, "old=1")
}

func TestMergeAfterAnotherWrite(t *testing.T) {
	theirs := []state.Edit{set("theirs", "9")}
	for name, c := range map[string]struct {
		ours   []state.Edit
		writes [][]state.Edit
		want   string // empty if loam must ask
	}{
		"a delete is not replayed":    {[]state.Edit{set("old", "")}, [][]state.Edit{theirs}, "old=1 theirs=9"},
		"a replacement asks":          {[]state.Edit{set("old", ""), set("old", "2")}, [][]state.Edit{theirs}, ""},
		"unless the old one is gone":  {[]state.Edit{set("old", ""), set("old", "2")}, [][]state.Edit{{set("old", "")}}, "old=2"},
		"an imported object is known": {[]state.Edit{set("new", "2")}, [][]state.Edit{{set("imported", "2")}}, "imported=2 old=1"},
		"unseen versions ask":         {[]state.Edit{set("new", "2")}, [][]state.Edit{theirs, {set("more", "8")}}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			m := crashed(t, c.ours...)
			for _, edits := range c.writes {
				m.writeAsOtherEngine(edits...)
			}
			if c.want == "" {
				m.asks("someone has written the state since")
				return
			}
			m.recovers(Access{}, c.want)
		})
	}
}

func TestJournalOfAnotherStateWaits(t *testing.T) {
	m := crashed(t, set("new", "2"))
	m.remote.data = nil
	m.asks("is gone")
	m.remote.data = (&state.State{Lineage: "another", Serial: 1}).Encode()
	m.asks("another lineage")
	m.recovers(Access{Prefer: PreferJournal}, "new=2")
}

func TestJournalInTheWorkingDirectoryIsStillFound(t *testing.T) {
	m := crashed(t, set("new", "2"))
	clear(m.remote.files)
	old := m.store().places.releaseOneDir(journalDir)
	m.must(os.MkdirAll(filepath.Dir(old), 0o700))
	m.must(os.Rename(m.store().places.folders()[0].Join(journalDir), old))
	m.recovers(Access{}, "new=2 old=1")
	if left, _ := os.ReadDir(m.dir); len(left) > 0 {
		t.Errorf("left among the user's files: %v", left)
	}
}

func TestNarrowCredentials(t *testing.T) {
	t.Run("no delete", func(t *testing.T) {
		m := crashed(t, set("new", "2"))
		m.remote.deny("delete")
		newMachine(t, m.remote).write(set("new", ""))
		newMachine(t, m.remote).sees("old=1")
		m.sees("old=1")
		m.remote.deny("")
		m.recovers(Access{}, "old=1")
	})
	t.Run("only the state can be written", func(t *testing.T) {
		m := crashed(t, set("new", "2"))
		m.remote.deny("put, delete")
		newMachine(t, m.remote).write(set("new", ""))
		writes := m.remote.writes
		newMachine(t, m.remote).sees("old=1")
		if m.remote.writes != writes {
			t.Error("a journal that cannot be retired makes every command write")
		}
	})
	t.Run("nothing beside the state can be read", func(t *testing.T) {
		m := crashed(t, set("new", "2"))
		m.remote.deny("get, put, delete")
		there := newMachine(t, m.remote)
		if _, err := there.store().Read(t.Context()); err != nil || there.told != "" {
			t.Errorf("a read gave %v, and told:\n%s", err, there.told)
		}
		there.write(set("theirs", "9"))
		if strings.Count(there.told, "cannot be used") != 1 {
			t.Errorf("told:\n%s", there.told)
		}
	})
	t.Run("a plan from a recovery that could not be saved", func(t *testing.T) {
		m := crashed(t, set("new", "2"))
		m.remote.deny("write, put, delete")
		planner, err := newMachine(t, m.remote).store().Open(t.Context(), Access{})
		m.must(err)
		planned := planner.Stamp()
		m.must(planner.Close(t.Context()))
		m.remote.deny("")
		applier, err := newMachine(t, m.remote).store().Open(t.Context(), Access{})
		m.must(err)
		if listing(planner.State()) != "new=2 old=1" || !applier.Matches(planned) {
			t.Errorf("the plan saw %q, and is stale: %v", listing(planner.State()), !applier.Matches(planned))
		}
	})
}

func TestHeartbeatWhereThereIsNoLock(t *testing.T) {
	m := newMachine(t, newRemote())
	m.remote.noLock = true
	run := m.begin(set("new", "2"))
	m.must(run.sharer.flush(t.Context()))
	m.kill(run)

	there := newMachine(t, m.remote)
	m.remote.age = heartbeatLimit - time.Second
	session, err := there.store().Open(t.Context(), Access{})
	m.must(err)
	if _, err := session.Begin(t.Context(), session.State(), nil); err == nil || !strings.Contains(err.Error(), backend.Who()) {
		t.Errorf("an apply beside a young journal gave %v", err)
	}
	m.must(session.Close(t.Context()))
	m.remote.age = heartbeatLimit
	there.recovers(Access{}, "new=2")
}

func TestNoChangeStartsOnceTheLockIsForced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newMachine(t, newRemote())
		run := m.begin(set("new", "2"))
		m.must(run.Ready(t.Context()))
		m.must(m.remote.Unlock(t.Context(), run.session.lockID))
		time.Sleep(recheckPause)
		if err := run.Ready(t.Context()); !errors.Is(err, backend.ErrLockLost) {
			t.Errorf("got %v", err)
		}
		m.must(errors.Join(run.Finish(t.Context(), func() {}), run.session.Close(t.Context())))
		m.recovers(Access{}, "new=2")
	})
}

func TestSnapshotsDoNotFloodABucket(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newMachine(t, newRemote())
		m.remote.deny("put")
		run := m.begin()
		for i := range 110 {
			m.must(run.Record(0, set("new", strings.Repeat("1", i+1))))
			time.Sleep(100 * time.Millisecond)
		}
		time.Sleep(time.Minute)
		m.must(errors.Join(run.Finish(t.Context(), func() {}), run.session.Close(t.Context())))
		if m.remote.writes != 3 {
			t.Errorf("%d writes for eleven seconds of work", m.remote.writes)
		}
	})
}

func TestPurge(t *testing.T) {
	for _, denied := range []string{"", "delete"} {
		m := newMachine(t, newRemote())
		m.remote.deny(denied)
		count := func() int {
			source, err := m.store().History()
			m.must(err)
			versions, err := source.Versions(t.Context())
			m.must(err)
			return len(versions)
		}
		m.write(set("a", "1"))
		m.write(set("a", "2"))
		m.writeAsOtherEngine(set("a", "3"))
		session, err := m.store().Open(t.Context(), Access{})
		m.must(err)
		removed, err := session.PurgeHistory(t.Context())
		m.must(errors.Join(err, session.Close(t.Context())))
		current, err := m.store().Version(t.Context(), "3")
		m.must(err)
		if removed != 2 || count() != 1 || listing(current) != "a=3" {
			t.Errorf("denied %q: removed %d, left %d", denied, removed, count())
		}
		m.keep = "0"
		m.write()
		if count() != 0 {
			t.Errorf("denied %q: a command that wrote nothing left %d versions", denied, count())
		}
	}
}

// HOME=/dev/null is how a service account is often given no home.
func TestStateDirectoryThatCannotExist(t *testing.T) {
	crash := crashed(t, set("new", "2"))
	m := newMachine(t, crash.remote)
	m.home = filepath.Join(m.home, "file")
	m.must(os.WriteFile(m.home, nil, 0o600))
	m.recovers(Access{}, "new=2 old=1")
}

func TestFirstApplyWaitsIfItsStoredStateIsDeleted(t *testing.T) {
	m := newMachine(t, newRemote())
	run := m.begin(set("new", "2"))
	m.halt(run)
	_, err := run.snapshot(t.Context(), true)
	m.must(errors.Join(err, run.journal.file.Close()))
	m.remote.data, m.remote.lock = nil, nil
	m.asks("is gone")
}

// cloudObject is set for an object of a real provider, which another engine can make again unchanged.
func cloudObject(name, id string) state.Edit {
	edit := set(name, id)
	edit.Object.Provider.Provider = addr.Provider{Hostname: "example.com", Namespace: "acme", Type: "cloud"}
	return edit
}

func TestDeleteIsReplayedOnlyIfNobodyCanHaveMadeTheObjectAgain(t *testing.T) {
	for name, test := range map[string]struct {
		edits  []state.Edit
		forced bool
		want   string
	}{
		"the lock still stands":  {[]state.Edit{set("a", "")}, false, "b=2"},
		"the lock was forced":    {[]state.Edit{set("a", ""), cloudObject("c", "3")}, true, "a=1 b=2 c=3"},
		"a built-in object":      {[]state.Edit{set("b", "")}, true, "a=1"},
		"replaced":               {[]state.Edit{set("a", ""), cloudObject("a", "3")}, true, "a=3 b=2"},
		"made again by this run": {[]state.Edit{set("a", ""), cloudObject("c", "1")}, true, "b=2 c=1"},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t, newRemote())
			m.write(cloudObject("a", "1"), set("b", "2"))
			m.kill(m.begin(test.edits...))
			if test.forced {
				m.remote.lock = nil
			}
			read, err := m.store().Read(t.Context())
			m.must(err)
			if listing(read) != test.want {
				t.Errorf("read %q, want %q", listing(read), test.want)
			}
			m.recovers(Access{}, test.want)
		})
	}
}

// clockless is a backend whose service has no clock to ask.
type clockless struct{ backend.Slot }

func (c clockless) SideFiles() backend.SideFiles { return c.Slot.(*remote).SideFiles() }

func TestHeartbeatWhereTheServiceHasNoClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slot := clockless{newRemote()}
		open := func(access Access) *Session {
			session, err := New(slot, Options{Dir: t.TempDir(), StateDir: t.TempDir()}).Open(t.Context(), access)
			if err != nil {
				t.Fatal(err)
			}
			return session
		}
		m := newMachine(t, nil)
		unlocked := open(Access{NoLock: true})
		run, err := unlocked.Begin(t.Context(), unlocked.State(), nil)
		m.must(err)
		m.must(run.record(journal.Record{Observed: true}, []state.Edit{set("a", "1")}))
		seenByColleague := func() string {
			session := open(Access{})
			defer func() { m.must(session.Close(t.Context())) }()
			return listing(session.State())
		}

		time.Sleep(3 * heartbeatLimit)
		if seen := seenByColleague(); seen != "" {
			t.Errorf("the work of a live run was recovered: %q", seen)
		}
		m.kill(run)
		time.Sleep(heartbeatLimit)
		if seen := seenByColleague(); seen != "a=1" {
			t.Errorf("the work of a dead run was not recovered: %q", seen)
		}
	})
}
