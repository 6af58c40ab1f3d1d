// Package plan compares the configuration with the real objects and decides what to change.
// It changes nothing itself: neither an object nor the state.
package plan

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/addr"
	"loam/internal/diag"
	"loam/internal/engine"
	"loam/internal/engine/change"
	"loam/internal/engine/moves"
	"loam/internal/engine/order"
	"loam/internal/lang/eval"
	"loam/internal/state"
)

// Run validates the configuration and plans. With errors, the plan is nil or holds what was planned up to them.
func Run(ctx context.Context, e *engine.Engine, options Options) (*change.Plan, hcl.Diagnostics) {
	options.Mode = cmp.Or(options.Mode, change.Normal)
	if len(options.Invoke) > 0 {
		options.Mode = change.RefreshOnly
		options.callers, options.Targets = options.Targets, nil
	}
	defer e.StopOn(ctx)()
	var diags hcl.Diagnostics
	if len(options.Earlier) == 0 {
		diags = e.Validate(ctx)
	}
	if diags.HasErrors() {
		return nil, diags
	}
	statements, more := moves.Collect(e.Graph.Root.Module)
	diags = diags.Extend(more)
	if diags.HasErrors() {
		return nil, diags
	}
	defer e.Watch().Stage("plan")()
	moved, skipped := statements.Apply(options.State)
	job := &job{engine: e, options: options, statements: statements, moved: moved, found: diags.Extend(skipped)}
	if options.RefreshChanged {
		return refreshWhatChanges(e.Graph, moved.State, func(narrow *narrowRefresh) (*change.Plan, hcl.Diagnostics) {
			return job.plan(ctx, narrow)
		})
	}
	return job.plan(ctx, nil)
}

// job is what stays the same when a plan has to be made more than once.
type job struct {
	engine     *engine.Engine
	options    Options
	statements *moves.Set
	moved      moves.Result
	found      hcl.Diagnostics               // what was reported before the first walk
	held       map[addr.Group]*eval.Deferral // blocks that an earlier walk has found must wait
}

func (j *job) plan(ctx context.Context, narrow *narrowRefresh) (*change.Plan, hcl.Diagnostics) {
	p := Open(ctx, j.engine, j.options, Setup{Moved: j.moved})
	p.narrow, p.deferrals.held = narrow, j.held
	p.Report(slices.Clone(j.found))
	walked := p.CheckVariables() && checkMoves(p)
	if walked {
		p.PlanAll(j.statements)
	}
	p.ahead.Wait()
	if more := p.deferrals.toHold(); len(more) > 0 {
		p.Close()
		maps.Copy(more, j.held)
		j.held = more
		return j.plan(ctx, narrow)
	}
	if !p.Failed() && ctx.Err() == nil {
		actions{p}.planDestroyTriggers()
	}
	p.deferrals.finish()
	reviewable := j.options.Mode == change.Normal && p.selected.all && p.settled == nil
	if j.options.Review != nil && reviewable && !p.Failed() && ctx.Err() == nil {
		j.options.Review(ctx, p)
	}
	finish(p)
	if walked {
		p.Lend(j.options.Inspect)
	}
	diags := p.Close().Extend(engine.Interrupted(ctx, "The plan was not finished. "+whatHasChanged(p.plan)))
	p.plan.Errored = diags.HasErrors()
	p.Watch().SetPath(criticalPath(p.Graph, p.Watch().Costs()))
	return p.plan, diags
}

func whatHasChanged(plan *change.Plan) string {
	if plan.Round > 0 {
		return "What the earlier rounds did is kept."
	}
	return "Nothing has changed."
}

// checkMoves refuses to store a move that the plan does not cover.
func checkMoves(p *Planner) bool {
	ok := true
	for to, from := range p.previous {
		switch {
		case !p.selected.move(from, to) && len(p.options.Invoke) == 0:
			ok = p.Report(diag.Errorf(diag.Nowhere(), "A move is left out",
				"%s has moved to %s, and this plan does not cover both. "+
					"Add -target='%[1]s' -target='%[2]s', or plan without -target and -exclude.", from, to))
		case !p.selected.instance(to):
			ok = p.Report(diag.Errorf(diag.Nowhere(), "A move is pending",
				"%s has moved to %s. Apply that before invoking an action.", from, to))
		}
	}
	return ok
}

// finish puts the plan in order, and adds what follows from the whole of it.
func finish(p *Planner) {
	plan := p.plan
	byAddress := func(a, b *change.Resource) int { return a.Addr.Compare(b.Addr) }
	slices.SortFunc(plan.Resources, byAddress)
	slices.SortFunc(plan.Drift, byAddress)
	slices.SortStableFunc(plan.Invocations, func(a, b *change.Invocation) int {
		if a.Trigger == nil || b.Trigger == nil {
			return 0
		}
		return a.Trigger.Resource.Compare(b.Trigger.Resource)
	})
	refusals := guard(p)
	p.Report(order.Settle(order.Part{Graph: p.Graph, Plan: plan})[0])
	if p.options.Roots == nil { // otherwise the deletes of all roots are counted together
		refusals = refusals.Extend(CheckMaxDestroy(p.options.MaxDestroy, p.options.Earlier, []*change.Plan{plan}))
	}
	plan.Modules = p.Expanded()
	plan.Outdated = outdatedReads(p.options.State, plan.Prior)
	if p.settled == nil {
		plan.Checks = p.Checks(nil)
	} else {
		plan.Checks = p.Checks(p.options.State.Checks)
	}
	if !p.Failed() {
		plan.Relevant = relevant(p)
		p.Report(checkProgress(plan, p.options.Roots != nil))
	}
	plan.Guarded = refusals.HasErrors() && !p.Failed()
	p.Report(refusals)
	warnOfKept(p)
	plan.EarlyProviders = earlyProviders(p)
	// A provider that only objects outside the plan need may be missing; one that the plan needs has been reported.
	plan.Schemas, _ = p.Catalog(p.ctx, p.options.State)
	plan.Secrets = append(plan.Secrets, state.CarryRemoteSecrets(p.options.State, plan.Prior)...)
	if plan.Targeted() && p.settled == nil {
		checkPatterns(p)
		p.Report(diag.Warnf(diag.Nowhere(), "The plan is partial",
			"With -target or -exclude, other changes may be pending. Plan again without them afterwards."))
	}
}
