package store

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"loam/internal/state"
	"loam/internal/state/journal"
)

func TestUnansweredRequestCostsNeitherTheStateNorTheLock(t *testing.T) {
	for _, stalled := range []string{"put journal/", "delete journal/", "get history/", "put history/", "get lock"} {
		for _, changing := range []time.Duration{0, time.Second, snapshotPause + time.Second} {
			t.Run(fmt.Sprint(stalled, " ", changing), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					m := newMachine(t, newRemote())
					m.write(set("a", "1"))
					m.remote.stalled = stalled
					run := m.begin(set("a", "2"))
					time.Sleep(changing)
					m.must(run.Record(0, set("b", "3")))
					ended := time.Now()
					m.must(run.Finish(m.Context(), func() {}))
					m.must(run.session.Close(m.Context()))

					stored, err := state.Decode(m.remote.data)
					m.must(err)
					if listing(stored) != "a=2 b=3" || m.remote.lock != nil {
						t.Errorf("the state has %q, and the lock is %v", listing(stored), m.remote.lock)
					}
					// A snapshot that is under way has a wait of its own.
					if waited := m.remote.written.Sub(ended); waited > 2*writePatience {
						t.Errorf("the state was written after %s", waited)
					}
				})
			})
		}
	}
}

func TestUnansweredListingFreesTheLock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newMachine(t, newRemote())
		m.remote.stalled = "list journal/"
		_, err := m.store().Open(t.Context(), Access{})
		if !errors.Is(err, context.DeadlineExceeded) || m.remote.lock != nil {
			t.Errorf("got %v, and the lock is %v", err, m.remote.lock)
		}
	})
}

func TestPartThatArrivesAfterItsRunHasEndedMeansNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		here := newMachine(t, newRemote())
		here.write(set("a", "1"))
		here.remote.stalled = "put journal/"
		run := here.begin(set("a", "2"))
		ticket, err := run.Intend(journal.Intent{Addr: named("b"), Operation: journal.Create})
		here.must(err)
		time.Sleep(time.Second)
		here.must(run.Record(ticket, set("b", "3")))
		here.must(run.Finish(t.Context(), func() {}))
		here.must(run.session.Close(t.Context()))
		for name, data := range here.remote.onTheWay.Range {
			here.remote.files[name.(string)] = data.([]byte)
		}
		here.writeAsOtherEngine(set("a", ""))

		there := newMachine(t, here.remote)
		there.recovers(Access{}, "b=3")
		if there.told != "" {
			t.Errorf("told:\n%s", there.told)
		}
	})
}

func TestShortRunSharesItsJournalWhileItsWriteIsSlow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		here := newMachine(t, newRemote())
		here.write(set("old", "1"))
		here.remote.slowWrite = time.Minute
		run := here.begin(set("new", "2"))
		finished := make(chan error)
		go func() { finished <- run.Finish(t.Context(), func() {}) }()
		time.Sleep(2 * sharePause)
		view, err := newMachine(t, here.remote).store().Read(t.Context())
		here.must(<-finished)
		if err != nil || listing(view) != "new=2 old=1" {
			t.Errorf("another machine saw %q, %v", listing(view), err)
		}
		here.must(run.session.Close(t.Context()))
		here.recovers(Access{}, "new=2 old=1")
	})
}

func TestRemnantOfAJournalIsRemovedWhereThereIsNoLock(t *testing.T) {
	m := newMachine(t, newRemote())
	m.remote.noLock = true
	m.write(set("a", "1"))
	m.remote.files[journalDir+"/ended/00000001"] = []byte(journal.Magic)
	m.recovers(Access{}, "a=1")
	if strings.Contains(m.told, "run") {
		t.Errorf("told:\n%s", m.told)
	}
}
