package project

import (
	"context"
	"sync/atomic"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/addr"
	"loam/internal/diag"
	"loam/internal/engine/apply"
	"loam/internal/engine/timing"
	"loam/internal/state"
	"loam/internal/store"
)

// Journal records what the rounds of an apply do. At the end it stores the state and updates the records beside it.
// It serves one apply at a time.
type Journal struct {
	lock      func(context.Context) (*store.Session, hcl.Diagnostics)
	records   *Records
	checkout  *checkout
	durations *durationCache
	watch     *timing.Watch

	// These belong to the apply that is running.
	recorder  atomic.Pointer[store.Recorder]
	protector *protector
	imported  []addr.Instance

	unstored bool // the last apply could not store the state
}

// BeginRound starts the journal, or goes on with that of the rounds before, and makes it the root's recorder.
// Finish must follow the last round.
func (j *Journal) BeginRound(ctx context.Context, root *apply.Root) hcl.Diagnostics {
	prior, movedFrom := root.Plan.Prior, root.Plan.MovedFrom()
	j.imported = append(j.imported, importedBy(root.Plan)...)
	if recorder := j.recorder.Load(); recorder != nil {
		root.Options.Recorder = recorder
		j.protector.beginRound(ctx, root.Plan)
		return diag.FromErr(notApplied(root.Plan), recorder.Continue(prior, movedFrom))
	}
	session, _ := j.lock(ctx) // PrepareRound has reported any error
	session.UseCommit(j.checkout.revision(ctx).commit)
	recorder, err := session.Begin(ctx, prior, movedFrom)
	if err != nil {
		return diag.FromErr(notApplied(root.Plan), err)
	}
	j.recorder.Store(recorder)
	j.protector = j.records.newProtector(ctx, session.State())
	j.protector.beginRound(ctx, root.Plan)
	root.Options.Recorder = recorder
	return nil
}

// Finish stores all that the rounds have done, and returns the root outputs. It does nothing if none has begun.
func (j *Journal) Finish(ctx context.Context) (map[string]state.Output, hcl.Diagnostics) {
	recorder := j.recorder.Load()
	if recorder == nil {
		return nil, nil
	}
	defer j.watch.Stage("saving the state")()
	protector, imported := j.protector, j.imported
	j.protector, j.imported = nil, nil
	session, _ := j.lock(ctx)
	var diags hcl.Diagnostics
	err := recorder.Finish(context.WithoutCancel(ctx), func() {
		diags = protector.finish(ctx, session.State())
		diags = diags.Extend(j.records.NoteImported(ctx, imported))
	})
	j.recorder.Store(nil)
	j.unstored = err != nil
	j.durations.save(ctx)
	return session.State().Outputs, diags.Extend(diag.FromErr("Cannot save the state", err))
}

// Halted reports whether the running apply may start nothing more, as when it has lost its lock.
func (j *Journal) Halted() bool {
	recorder := j.recorder.Load()
	return recorder != nil && recorder.Halted()
}

// Unstored reports whether the last Finish has failed to store the state.
func (j *Journal) Unstored() bool { return j.unstored }

// CurrentState is the locked state, with all that the rounds of a running apply have recorded.
func (j *Journal) CurrentState(session *store.Session) *state.State {
	if recorder := j.recorder.Load(); recorder != nil {
		return recorder.State()
	}
	return session.State()
}

// save stores what a running apply has done so far.
func (j *Journal) save(ctx context.Context) {
	if recorder := j.recorder.Load(); recorder != nil {
		recorder.Save(ctx)
	}
}

// abort makes the journal of a running apply durable, for a process that is about to exit.
func (j *Journal) abort() {
	if recorder := j.recorder.Load(); recorder != nil {
		recorder.Abort()
	}
}
