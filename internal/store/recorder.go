package store

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/google/uuid"

	"loam/internal/addr"
	"loam/internal/state"
	"loam/internal/state/journal"
	"loam/internal/turn"
)

// Room for a result: computed attributes can far outweigh what was planned, and encryption adds a third.
const (
	resultRoom   = 64 << 10
	resultFactor = 4
)

// Recorder records one apply. Until Finish, it alone may use its Session. It is safe for concurrent use.
type Recorder struct {
	ctx     context.Context // which nothing cancels
	session *Session
	journal *liveJournal
	sharer  *sharer // nil if the journal cannot reach the backend

	mu       sync.Mutex
	state    *state.State
	edits    int
	tickets  journal.Ticket
	reserved map[journal.Ticket]int64
	open     map[journal.Ticket]journal.Intent // the calls that have been made, and not answered
	halted   error                             // why nothing new may start
	gap      bool                              // a record could not be encoded, so the journal can answer for no snapshot

	saving   turn.Mutex // held during a snapshot
	sent     []string   // the digests of this run's snapshots
	dirty    signal     // wakes the snapshots
	unsynced signal
	changing signal      // a call is about to be made
	storing  *background // the syncs and the snapshots, which end before the last write
	sharing  *background // the journal's copy and the heartbeat, which go on while that write does
}

// Begin starts the journal of an apply that goes on from prior: the current state as planning moved and refreshed it.
// movedFrom gives the stored address of each instance that has a new one.
func (s *Session) Begin(
	ctx context.Context, prior *state.State, movedFrom map[addr.Instance]addr.Instance,
) (*Recorder, error) {
	s.history.meantToWrite = true
	if err := s.refuseRival(); err != nil {
		return nil, err
	}
	if err := s.checkHeld(ctx); err != nil {
		return nil, err
	}
	if err := s.settle(ctx); err != nil {
		return nil, err
	}
	if s.journal == nil {
		live, err := s.store.startJournal()
		if err != nil {
			return nil, err
		}
		s.journal = live
	}
	sharer, err := s.newSharer()
	if err != nil {
		return nil, err
	}
	r := &Recorder{
		ctx: context.WithoutCancel(ctx), session: s, journal: s.journal, sharer: sharer,
		state: s.current.Clone(), reserved: map[journal.Ticket]int64{}, open: map[journal.Ticket]journal.Intent{},
		dirty: make(signal, 1), unsynced: make(signal, 1), changing: make(signal, 1),
		storing: newBackground(), sharing: newBackground(),
	}
	r.state.Lineage = cmp.Or(r.state.Lineage, uuid.NewString())
	base := &journal.Base{Lineage: r.state.Lineage, Serial: r.state.Serial, Digest: s.stored.digest()}
	if err := r.append(journal.Record{Base: base}); err != nil {
		return nil, err
	}
	if err := r.Continue(prior, movedFrom); err != nil {
		return nil, err
	}
	r.journal.unsaved = true
	r.storing.Go(r.keepSyncing)
	r.storing.Go(func() { r.keepSnapshots(r.ctx) })
	if r.sharer != nil {
		r.sharing.Go(func() { r.keepSharing(r.ctx) })
		r.storing.Go(r.beginHistoryEarly)
	}
	if r.sharer != nil && r.sharer.beating {
		r.sharing.Go(r.keepBeating)
	}
	return r, nil
}

// Ready fails if no change may start, above all because the lock is not known to be held.
func (r *Recorder) Ready(ctx context.Context) error {
	if err := r.session.checkHeld(ctx); err != nil {
		return r.halt(err)
	}
	return r.halt(r.checkNotGivenUp(ctx))
}

// difference lists the edits that turn one state's objects into another's.
func difference(from, to *state.State) []state.Edit {
	var edits []state.Edit
	for at, object := range to.Objects {
		if !object.Equal(from.Objects[at]) {
			edits = append(edits, state.Edit{Addr: at, Object: object})
		}
	}
	for at := range from.Objects {
		if to.Objects[at] == nil {
			edits = append(edits, state.Edit{Addr: at})
		}
	}
	slices.SortFunc(edits, func(a, b state.Edit) int { return a.Addr.Compare(b.Addr) })
	return edits
}

// byOrigin splits edits so that those of one move stay together.
func byOrigin(edits []state.Edit, movedFrom map[addr.Instance]addr.Instance) (groups [][]state.Edit) {
	index := map[addr.Instance]int{}
	for _, edit := range edits {
		origin := edit.Addr.Instance
		for range len(movedFrom) { // one may take the place that another leaves
			from, moved := movedFrom[origin]
			if !moved {
				break
			}
			origin = from
		}
		if _, known := index[origin]; !known {
			index[origin] = len(groups)
			groups = append(groups, nil)
		}
		groups[index[origin]] = append(groups[index[origin]], edit)
	}
	return groups
}

// Intend returns once the intent is on the disk, with room kept for its result. If it fails, the call must not be made.
func (r *Recorder) Intend(intent journal.Intent) (journal.Ticket, error) {
	room := int64(resultRoom + resultFactor*intent.Size)
	if err := r.journal.reserve(room); err != nil {
		return 0, r.halt(err)
	}
	r.mu.Lock()
	r.tickets++
	ticket, err := r.tickets, r.halted
	r.reserved[ticket] = room
	if err == nil {
		err = r.appendLocked(journal.Record{Ticket: ticket, Intent: &intent})
	}
	r.mu.Unlock()
	if err != nil {
		return 0, err
	}
	if err := r.journal.sync(); err != nil {
		return 0, r.halt(err)
	}
	if r.sharer != nil && r.session.store.options.ShareFirst {
		if err := r.sharer.flush(r.ctx); err != nil {
			return 0, r.halt(fmt.Errorf("the journal cannot reach the backend: %w", err))
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.open[ticket] = intent
	r.changing.raise()
	return ticket, nil
}

// Record makes the edits, all or none of which will survive a crash, and answers the intent if there is one.
// They are kept in memory even if it fails.
func (r *Recorder) Record(ticket journal.Ticket, edits ...state.Edit) error {
	return r.record(journal.Record{Ticket: ticket}, edits)
}

func (r *Recorder) record(record journal.Record, edits []state.Edit) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, edit := range edits {
		record.Edits = append(record.Edits, journal.Edit{Edit: edit, Before: r.state.Objects[edit.Addr].Digest()})
		r.state.Apply(edit)
	}
	r.edits += len(edits)
	err := r.appendLocked(record)
	r.journal.release(r.reserved[record.Ticket])
	delete(r.reserved, record.Ticket)
	delete(r.open, record.Ticket)
	if !record.Observed && len(edits) > 0 {
		r.dirty.raise()
	}
	return err
}

// Conclude sets the outputs and check results that the run ends with.
func (r *Recorder) Conclude(outcome journal.Outcome) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.state.Outputs, r.state.Checks = outcome.Outputs, outcome.Checks
	_ = r.appendLocked(journal.Record{Outcome: &outcome}) // Finish stores it all the same
}

func (r *Recorder) append(record journal.Record) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.appendLocked(record)
}

func (r *Recorder) appendLocked(record journal.Record) error {
	if r.gap && (record.Snapshot != "" || record.Saved > 0) {
		return r.halted
	}
	frame, err := journal.Frame(record, r.session.store.options.Codec)
	if err != nil {
		r.gap = true
	} else {
		if r.sharer != nil {
			r.sharer.add(frame)
		}
		err = r.journal.append(frame)
	}
	r.halted = cmp.Or(r.halted, err)
	r.unsynced.raise()
	return err
}

// halt stops anything new from starting, and returns the first reason for that.
func (r *Recorder) halt(reason error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.halted = cmp.Or(r.halted, reason)
	return r.halted
}

// Halted reports whether something has stopped the run from starting anything new.
func (r *Recorder) Halted() bool { return r.halt(nil) != nil }

// keepSyncing brings results to the disk soon, even if no intent follows them.
func (r *Recorder) keepSyncing() {
	for r.storing.await(r.unsynced) && r.storing.rest(syncPause) {
		if err := r.journal.sync(); err != nil {
			_ = r.halt(err)
		}
	}
}

// Abort makes the journal durable, for a process that is about to exit with calls in flight.
func (r *Recorder) Abort() { _ = r.journal.sync() }

// Finish stores the run's last state. It then lets go of the journal, adds a version to the history and calls
// updateRecords, all side by side. If the state cannot be stored, the journal stays for the next command, and
// errored.tfstate holds the whole of it.
func (r *Recorder) Finish(ctx context.Context, updateRecords func()) error {
	r.storing.end()
	ctx = context.WithoutCancel(ctx)
	data, err := r.snapshot(ctx, false)
	if err != nil {
		return r.rescue(ctx, data, err)
	}
	if err := r.keepUnanswered(ctx); err != nil {
		r.session.store.WarnDenied("Later plans may not name the objects that were in flight", err)
	}
	var ending sync.WaitGroup
	defer ending.Wait()
	ending.Go(func() { r.session.endHistory(ctx) })
	ending.Go(func() { r.retireJournal(ctx) })
	updateRecords()
	return nil
}

// retireJournal lets go of a journal of which the stored state holds everything.
func (r *Recorder) retireJournal(ctx context.Context) {
	r.sharing.end()
	store := r.session.store
	if err := r.journal.broken(); err != nil {
		store.WarnDenied("This run kept no journal on this machine", err)
	}
	if r.sharer != nil && r.sharer.late { // a part that arrives after its deletion would pass for a dead run's
		store.receipts.leave(ctx, r.journal.header.Run, r.edits)
	}
	if r.sharer != nil {
		if err := r.sharer.copy.retire(ctx, &r.session.tidying); err != nil {
			store.WarnDenied("A spent journal stays on the backend, and the next command here removes it", err)
			return
		}
	}
	r.journal.unsaved = false
}

// keepUnanswered records the creates whose provider has crashed, or has given no usable answer.
func (r *Recorder) keepUnanswered(ctx context.Context) error {
	if len(r.open) == 0 {
		return nil
	}
	run := InFlight{Run: r.journal.header.Run, Who: r.journal.header.Who, Started: r.journal.header.Started.UTC()}
	return r.session.store.inFlight.keep(ctx, run, slices.Collect(maps.Values(r.open)))
}
