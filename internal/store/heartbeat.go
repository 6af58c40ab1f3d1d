package store

import (
	"context"
	"fmt"
	"time"

	"loam/internal/backend"
)

// A run that holds no lock shows that it is alive by renewing a file beside its journal.
const (
	heartbeatPause = 15 * time.Second
	heartbeatLimit = time.Minute // a run that has been silent for this long is dead
)

// isDead reports whether a journal's run can start nothing more.
func (s *Session) isDead(ctx context.Context, left *leftJournal, prefer Preference) bool {
	if left.local() {
		return !left.live
	}
	if prefer != Ask { // a person has said so
		return true
	}
	if left.copy.isRemnant() {
		return true
	}
	if !left.copy.heartbeat {
		return s.lockID != "" || left.receipt // it has lost the lock, and checks that before each change
	}
	return hasStopped(ctx, s.store.slot, left.copy)
}

// hasStopped reports whether a run's heartbeat says that it has ended, or is too old.
// Its age goes by the service's clock or, where that cannot be read, by the time that the run has written.
func hasStopped(ctx context.Context, slot backend.Slot, c *remoteCopy) bool {
	name := c.prefix() + heartbeatName
	dated, hasClock := slot.(backend.Dated)
	if hasClock {
		if age, err := dated.Age(ctx, name); err == nil && age >= heartbeatLimit {
			return true
		}
	}
	data, err := c.sideFiles.Get(ctx, name)
	if err != nil {
		return false
	}
	written, err := time.Parse(time.RFC3339, string(data))
	return err == nil && (written.IsZero() || !hasClock && now().Sub(written) >= heartbeatLimit)
}

// noteRival remembers an apply that may be under way, unless all its work is in the state.
func (s *Session) noteRival(left *leftJournal) {
	ended := left.Outcome != nil && left.Saved >= left.Edits
	if left.Base == nil || ended {
		return
	}
	s.rival = left
	s.store.warn("Another apply may be under way", "What %s has not saved yet is left out here.", left.describe())
}

// refuseRival stops an apply that would make again what another has made.
func (s *Session) refuseRival() error {
	switch {
	case s.rival == nil:
		return nil
	case s.rival.local():
		return fmt.Errorf("%s is still running on this machine, and the state lacks its work. Wait for it to end",
			s.rival.describe())
	}
	advice := "Wait for it to end"
	if s.rival.copy.heartbeat {
		advice += "; if it is dead, its work is taken in a minute after its last sign of life"
	}
	return fmt.Errorf("%s may still be running, and the state lacks its work. %s. "+
		"If you are sure that it is dead, take in its work now with: loam state recover -prefer=journal",
		s.rival.describe(), advice)
}

// keepBeating has the heartbeat renewed, even while the run records nothing.
func (r *Recorder) keepBeating() {
	for r.sharing.rest(heartbeatPause) {
		r.sharer.pending.raise()
	}
}

// checkNotGivenUp fails if the run has been silent for so long, as on a sleeping laptop, that another has recovered it.
func (r *Recorder) checkNotGivenUp(ctx context.Context) error {
	if !r.sharer.overdue() || r.sharer.checkNotTakenIn(ctx) == nil {
		return nil
	}
	return fmt.Errorf("this run gave no sign of life for over %s, and another has taken in its work", heartbeatLimit)
}
