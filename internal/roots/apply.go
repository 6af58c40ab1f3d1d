package roots

import (
	"context"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/diag"
	"loam/internal/engine/apply"
	"loam/internal/engine/plan"
	"loam/internal/project"
	"loam/internal/state"
	"loam/internal/state/journal"
)

// Rounds says how an apply goes on after plans that have deferred blocks.
type Rounds struct {
	// Options are those of the first round.
	Options plan.Options
	// Approve is given the plans of each later round, with what planning them has reported.
	// After an error they are incomplete. They are applied unless it returns an error.
	// It must report or return all that it is given.
	Approve func(next Plans, reports Reports) Reports
}

// Apply carries out a plan for each root of the set, in the order of one configuration, and then the later rounds
// unless rounds is nil. It calls starting before each round. If any of the first plans is refused, nothing is changed.
// A failure stops only what depends on it. However it ends, what was done is stored.
func (s *Set) Apply(
	ctx context.Context, plans Plans, starting func(Plans), rounds *Rounds,
) (done map[*Root]project.Applied, reports Reports) {
	done = map[*Root]project.Applied{}
	if len(s.Roots) == 0 {
		return done, nil
	}
	a := applier{s, starting, done}
	defer func() { reports = append(reports, a.finish(ctx)...) }()
	for _, planned := range plans {
		planned.Root.round.plan = planned.Plan
	}
	for {
		more, applied := a.applyRound(ctx, plans)
		reports = append(reports, more...)
		if !applied || rounds == nil || ctx.Err() != nil {
			return done, reports
		}
		reports = append(reports, stopHeldUp(s.Roots)...)
		if !slices.ContainsFunc(s.Roots, (*Root).hasRoundToGo) {
			return done, reports
		}
		plans, more = s.planRound(ctx, rounds.Options)
		more = rounds.Approve(plans, more)
		reports = append(reports, more...)
		if more.HasErrors() {
			return done, reports
		}
	}
}

// applier carries out the rounds of one apply.
type applier struct {
	set      *Set
	starting func(Plans)
	done     map[*Root]project.Applied // what each root has done so far
}

func (a applier) applyRound(ctx context.Context, plans Plans) (reports Reports, applied bool) {
	reports = a.set.Each(func(root *Root) hcl.Diagnostics { return a.prepare(ctx, root) })
	if reports.HasErrors() {
		return reports, false
	}
	reports = append(reports, a.set.Each(func(root *Root) hcl.Diagnostics { return root.recordReads(ctx) })...)
	if reports.HasErrors() {
		return reports, false
	}
	reports = append(reports, a.set.Each(func(root *Root) hcl.Diagnostics {
		if root.round.idle {
			return nil
		}
		return root.Project.Journal.BeginRound(ctx, root.round.applying)
	})...)
	if reports.HasErrors() {
		return reports, false
	}
	all := make([]*apply.Root, len(a.set.Roots))
	for i, part := range a.set.parts(ctx) {
		root := a.set.Roots[i]
		all[i] = root.round.applying
		all[i].Part = part
		all[i].Options.Recorder = readerRecorder{all[i].Options.Recorder, root.allSources()}
		all[i].Ended = func() { a.set.bounds.release(ctx, root) }
	}
	a.starting(plans)
	apply.RunAll(ctx, all, a.set.bounds.mostApplying)
	for i, root := range a.set.Roots {
		if !root.round.idle {
			a.done[root] = project.Applied{Tally: a.done[root].Plus(all[i].Tally)}
			root.round.earlier = append(root.round.earlier, root.round.plan)
			root.round.stopped = !all[i].Whole || all[i].Diagnostics.HasErrors()
		}
		if len(all[i].Diagnostics) > 0 {
			reports = append(reports, Report{root, all[i].Diagnostics})
		}
	}
	return reports, true
}

func (a applier) prepare(ctx context.Context, root *Root) (diags hcl.Diagnostics) {
	var prepared *apply.Root
	if root.round.idle {
		e, _ := root.Project.Engine(ctx) // an earlier round has used it
		prepared = &apply.Root{Engine: e, Options: apply.Options{Recorder: noRecorder{}}}
	} else {
		prepared, diags = root.Project.PrepareRound(ctx, root.round.plan)
		a.set.bounds.release(ctx, root)
	}
	a.set.mu.Lock()
	defer a.set.mu.Unlock()
	root.round.applying = prepared
	return diags
}

// Pause comes before a wait of unknown length, as project.Project's does.
func (s *Set) Pause(ctx context.Context) {
	s.Each(func(root *Root) hcl.Diagnostics {
		root.Project.Pause(ctx)
		return nil
	})
}

// stopHeldUp stops the roots that a failure holds up.
// A failure holds up the roots that need the failed one, and those with deletes that wait for it.
func stopHeldUp(roots []*Root) (reports Reports) {
	for changed := true; changed; {
		changed = false
		for _, root := range roots {
			heldUp := func(other *Root) bool {
				waitsForIt := len(root.round.plan.Postponed) > 0 && pathTo(other, root, map[*Root]bool{}) != nil
				return other.round.stopped && (waitsForIt || slices.Contains(root.Before(), other))
			}
			if root.round.stopped || !slices.ContainsFunc(roots, heldUp) {
				continue
			}
			if root.hasRoundToGo() {
				reports = append(reports, Report{root, diag.Warnf(diag.Nowhere(), "Later rounds were not begun",
					"They need a root that has failed. Apply again to go on.")})
			}
			root.round.stopped, changed = true, true
		}
	}
	return reports
}

func (r *Root) hasRoundToGo() bool { return !r.round.stopped && r.round.plan.Unfinished() }

// finish stores every root's state, and adds its outputs to what it did.
func (a applier) finish(ctx context.Context) Reports {
	var unstored []*Root
	reports := a.set.Each(func(root *Root) hcl.Diagnostics {
		outputs, diags := root.Project.Journal.Finish(ctx)
		a.set.mu.Lock()
		defer a.set.mu.Unlock()
		a.done[root] = project.Applied{Tally: a.done[root].Tally, Outputs: outputs}
		if root.Project.Journal.Unstored() {
			unstored = append(unstored, root)
		}
		return diags
	})
	reports = append(reports, a.warnOfUnstored(unstored)...)
	if reports.HasErrors() || slices.ContainsFunc(a.set.Roots, (*Root).mayLag) {
		return reports
	}
	return append(reports, a.set.Each(func(root *Root) hcl.Diagnostics {
		a.set.forgetReads(ctx, root)
		return nil
	})...)
}

// noRecorder serves a root that has no part in a round, and so nothing to record.
type noRecorder struct{}

func (noRecorder) Ready(context.Context) error                   { return nil }
func (noRecorder) Intend(journal.Intent) (journal.Ticket, error) { return 0, nil }
func (noRecorder) Record(journal.Ticket, ...state.Edit) error    { return nil }
func (noRecorder) Conclude(journal.Outcome)                      {}
