package store

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"loam/internal/state/journal"
)

const roundTrip = 100 * time.Millisecond

func countTrips(work func()) int {
	start := time.Now()
	work()
	return int(time.Since(start) / roundTrip)
}

func TestRecordsAddNoRoundTripToOpeningAState(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newMachine(t, newRemote())
		m.write(set("a", "1"))
		m.remote.trip = roundTrip
		const lockReadUnlock = 3
		trips := countTrips(func() {
			session, err := m.store().Open(m.Context(), Access{})
			m.must(err)
			m.must(session.Close(m.Context()))
		})
		if trips != lockReadUnlock {
			t.Errorf("it took %d round trips", trips)
		}
	})
}

func TestRecordsAddFewRoundTripsToAnApply(t *testing.T) {
	for name, c := range map[string]struct {
		planning, changing time.Duration
		keep               string
		otherEngine        bool
		added              int
	}{
		"that takes no time":           {added: 1},
		"with a slow change":           {changing: 5 * time.Second, added: 2},
		"after a slow plan":            {planning: 5 * time.Second, changing: 5 * time.Second, added: 3},
		"whose history is full":        {planning: 5 * time.Second, changing: 5 * time.Second, keep: "2", added: 3},
		"after another engine's write": {planning: 5 * time.Second, changing: 5 * time.Second, otherEngine: true, added: 3},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				m := newMachine(t, newRemote())
				m.keep = c.keep
				m.write(set("a", "1"))
				m.write(set("a", "2"))
				if c.otherEngine {
					m.writeAsOtherEngine(set("b", "1"))
				}
				m.remote.trip = roundTrip
				trips := countTrips(func() {
					session, err := m.store().Open(m.Context(), Access{})
					m.must(err)
					time.Sleep(c.planning)
					run, err := session.Begin(m.Context(), session.State(), nil)
					m.must(err)
					ticket, err := run.Intend(journal.Intent{Addr: named("a"), Operation: journal.Update})
					m.must(err)
					time.Sleep(c.changing)
					m.must(run.Record(ticket, set("a", "3")))
					m.must(run.Finish(m.Context(), func() { time.Sleep(roundTrip) })) // as the protection record takes
					m.must(session.Close(m.Context()))
				})
				const lockReadWriteUnlock = 4
				if added := trips - int((c.planning+c.changing)/roundTrip) - lockReadWriteUnlock; added != c.added {
					t.Errorf("%d round trips were added, want %d", added, c.added)
				}
				for file := range m.remote.files {
					if strings.HasPrefix(file, journalDir) {
						t.Errorf("%s is left", file)
					}
				}
			})
		})
	}
}

func TestNoVersionMakesRoomForOneThatIsNotStored(t *testing.T) {
	m := newMachine(t, newRemote())
	m.keep = "2"
	m.write(set("a", "1"))
	m.write(set("a", "2"))
	m.remote.deny("put history/0")
	m.write(set("a", "3"))
	source, err := m.store().History()
	m.must(err)
	versions, err := source.Versions(m.Context())
	if err != nil || len(versions) != 2 || versions[0].Name != "2" || versions[1].Name != "1" {
		t.Errorf("got %+v, %v", versions, err)
	}
}
