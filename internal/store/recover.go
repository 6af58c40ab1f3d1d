package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"loam/internal/backend"
	"loam/internal/state/journal"
	"loam/internal/store/history"
)

// recover reads the state and takes in the journals of dead runs.
func (s *Session) recover(ctx context.Context, access Access) error {
	found, err := s.load(ctx, access)
	if err != nil {
		return err
	}
	if found.denied != nil {
		s.store.WarnDenied("A journal beside the state cannot be read, so the work of an unfinished run may be missing",
			found.denied)
	}
	s.current, s.retired = s.stored.State, found.retired
	s.startHistory(ctx, found.journals)
	for _, left := range replayOrder(found.journals, s.stored) {
		if err := s.takeIn(ctx, left, access); err != nil {
			return err
		}
	}
	s.opened = s.lazyStamp()
	if access.Prefer != Ask {
		return s.settle(ctx)
	}
	if !access.NoLock {
		// A role that may only plan cannot save a recovery, and need not. A command that writes tries again.
		if err := s.settle(ctx); err != nil {
			s.store.warn("The recovered work is not saved yet", "This command goes on from it all the same: %s.", err)
		}
	}
	for _, left := range s.unsettled {
		s.store.report(left, false)
	}
	return nil
}

// load reads the stored state, and looks for journals. With no lock the journals come first, as in Read.
// Under the lock of a remote state no run can end in between, so the two overlap.
func (s *Session) load(ctx context.Context, access Access) (search, error) {
	var stored backend.Stored
	var failure error
	download := func() { stored, failure = s.store.slot.Get(ctx) }
	overlap := s.lockID != "" && s.store.places.remoteSideFiles() != nil
	var ahead sync.WaitGroup
	if overlap {
		ahead.Go(download)
	}
	found, err := s.store.journals.all(ctx)
	ahead.Wait()
	if err != nil {
		return found, err
	}
	if !overlap {
		download()
	}
	s.stored, err = s.store.accept(ctx, stored, failure, found.journals, access)
	return found, err
}

// takeIn lays one journal over the current state, if its run is dead.
func (s *Session) takeIn(ctx context.Context, left *leftJournal, access Access) error {
	if !s.isDead(ctx, left, access.Prefer) {
		s.noteRival(left)
		return nil
	}
	left.lockStood = slices.Contains(s.tookOver, left.Run)
	view, conflict := s.store.replay(ctx, s.stored, s.current, left, access.Prefer)
	if conflict != nil && s.store.receipts.maySettle(ctx, left) {
		return conflict
	}
	if conflict != nil {
		s.leave(conflict)
		return nil
	}
	left.applied = view != s.current
	if left.applied && !access.NoLock {
		// A disk that is full does not stop a recovery here, since the write of the state may need no new room.
		err := s.store.receipts.markBegun(ctx, left)
		if errors.Is(err, backend.ErrDenied) && access.Prefer == Ask {
			s.leave(fmt.Errorf("the recovery of %s cannot be noted: %w", left.describe(), err))
			return nil
		}
	}
	s.current = view
	s.unsettled = append(s.unsettled, left)
	return nil
}

// leave goes on without a journal that these credentials cannot put to rest. To stop would shut them out for good.
func (s *Session) leave(cause error) {
	s.store.warn("A journal is left for someone who may write beside the state", "This command goes on without it: %s", cause)
}

// settle stores the recovered state, and then retires the journals.
func (s *Session) settle(ctx context.Context) error {
	changed := len(s.unsettled) > 0 && s.current != s.stored.State
	cutShort := s.stored.doubted && vouched(s.unsettled, s.stored.digest())
	if changed || cutShort {
		if err := s.put(ctx, s.successor(s.current), backend.Write{}, nil); err != nil {
			return fmt.Errorf("recover an unfinished run, whose journal is kept: %w", err)
		}
	}
	if len(s.unsettled) > 0 && s.history.foundBy != (history.Author{}) {
		s.beginHistory(ctx) // now, since only the journal tells who stored this version
	}
	for _, left := range s.unsettled {
		s.store.report(left, true)
		s.retire(ctx, left)
	}
	s.unsettled = nil
	s.sweep(ctx)
	return nil
}

// retire removes what a recovered run has left. A failure fails no command, since the receipt keeps it from a
// second replay. The journal on this machine goes last, so that the next command finishes the job.
func (s *Session) retire(ctx context.Context, left *leftJournal) {
	if !s.keepFile {
		s.store.eraseErrored(left)
	}
	err := s.keepInFlightOf(ctx, left)
	if !left.spent() {
		s.store.receipts.leave(ctx, left.Run, left.Edits)
	}
	if err != nil {
		s.store.WarnDenied("Later plans may not name the objects that were in flight", err)
	}
	if err != nil && !errors.Is(err, backend.ErrDenied) {
		return // the journal stays, so the next command tries again
	}
	if left.copy != nil {
		if err := left.copy.retire(ctx, &s.tidying); err != nil {
			s.store.WarnDenied("A recovered journal stays on the backend", err)
		}
	}
	if left.local() {
		if err := s.store.journals.remove(left.file); err != nil {
			s.store.WarnDenied("A recovered journal stays on this machine", err)
		}
	}
}

// sweep deletes the spent journals that narrower credentials had to leave, until one cannot be deleted.
func (s *Session) sweep(ctx context.Context) {
	for len(s.retired) > 0 && !s.swept {
		if err := s.retired[0].delete(ctx, &s.tidying); err != nil {
			break
		}
		s.retired = s.retired[1:]
	}
	s.swept = true
}

// report says what a dead run had done, and names what it left in doubt.
func (s *Store) report(left *leftJournal, saved bool) {
	if left.Base == nil || left.reported || left.overtaken() {
		return
	}
	left.reported = true
	if left.applied {
		fate := "They are in the state now."
		if !saved {
			fate = "They are included here, and the next command that writes the state saves them."
		}
		if left.doubted > 0 {
			fate += fmt.Sprintf(" Its deletes (%d) are left for the next refresh to find, "+
				"since someone may have made those objects again.", left.doubted)
		}
		if left.torn {
			fate += " The journal's last record was cut short and is dropped."
		}
		s.warn("Recovered an unfinished run",
			"The journal of %s holds %d finished operations. %s", left.describe(), left.Finished, fate)
	}
	for _, intent := range left.InFlight {
		s.reportInFlight(intent)
	}
}

func (s *Store) reportInFlight(intent journal.Intent) {
	if intent.Operation == journal.Create {
		s.warn("An object may exist that is not in the state",
			"%s was being created when that run ended. Look for it, and if it is there, "+
				"adopt it with:\n  loam import '%s' ID\n"+
				"Every plan names it until then, or until you run:\n  loam state recover -dismiss='%[2]s'",
			intent.Addr, intent.Addr.Instance)
		return
	}
	s.warn("An object may have changed",
		"%s was being %sd when that run ended. It is still in the state, and a plan will refresh it.",
		intent.Addr, intent.Operation)
}

// Tidy frees the lock and takes in the journals that dead runs on this machine have left. With none, it takes no lock.
func (s *Store) Tidy(ctx context.Context, access Access) error {
	dead, err := s.hasDeadRuns()
	if err != nil || !dead {
		return err
	}
	session, err := s.Open(ctx, access)
	if err != nil {
		return err
	}
	return session.Close(ctx)
}

// hasDeadRuns reports whether some run has left a journal on this machine.
func (s *Store) hasDeadRuns() (bool, error) {
	found, err := s.journals.local()
	return slices.ContainsFunc(found.journals, func(left *leftJournal) bool { return !left.live }), err
}
