package roots

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/addr"
	"loam/internal/diag"
	"loam/internal/engine/apply"
	"loam/internal/engine/change"
	"loam/internal/engine/order"
	"loam/internal/engine/plan"
	"loam/internal/state"
)

// round is a root's part in the round that is being planned or applied. The set's mutex guards it.
type round struct {
	plan     *change.Plan // nil until it is planned, and if that has failed
	partial  *change.Plan // what a plan that failed has found, to be shown
	idle     bool         // it has nothing left to do, or may not go on; its plan is empty
	planned  chan struct{}
	tooEarly bool // it has read a root that was not planned yet
	readBy   map[addr.Instance]*Root
	applying *apply.Root

	earlier []*change.Plan // of the rounds before
	stopped bool           // it has failed, or needs one that has
}

// Planned is one root's plan in a round.
type Planned struct {
	Root *Root
	Plan *change.Plan
}

// Plans are the plans of one round, in the order of their roots.
type Plans []Planned

// Of returns a root's plan, or nil.
func (plans Plans) Of(root *Root) *change.Plan {
	if i := slices.IndexFunc(plans, func(p Planned) bool { return p.Root == root }); i >= 0 {
		return plans[i].Plan
	}
	return nil
}

// HasChanges reports whether there is anything to ask approval for.
func (plans Plans) HasChanges() bool {
	return slices.ContainsFunc(plans, func(p Planned) bool { return p.Plan.HasChanges() })
}

// Unfinished reports whether another round must follow.
func (plans Plans) Unfinished() bool {
	return slices.ContainsFunc(plans, func(p Planned) bool { return p.Plan.Unfinished() })
}

// Plan locks and plans the roots of a linked set, each with the planned outputs of those that it reads.
// After an error the plans are those that could be made; a root that needs one that failed has none.
func (s *Set) Plan(ctx context.Context, options plan.Options) (Plans, Reports) {
	var reports Reports
	for _, root := range s.Roots { // so that the questions come in order, and before any lock
		_, diags := root.Project.Variables.All(ctx)
		reports = append(reports, reportOf(root, diag.Errors(diags))...)
	}
	if !reports.HasErrors() {
		reports = s.Lock(ctx)
	}
	if reports.HasErrors() {
		return nil, reports
	}
	s.bounds.measure(ctx, s.Roots)
	plans, more := s.planRound(ctx, options)
	return plans, slices.Concat(reports, more, warnOfLeftOut(ctx, s.LeftOut, plans))
}

func (s *Set) planRound(ctx context.Context, options plan.Options) (Plans, Reports) {
	for _, root := range s.Roots {
		root.beginRound(ctx, options.Mode)
	}
	p := planner{s, options, make(chan struct{}, min(s.bounds.mostPlanning, len(s.Roots)))}
	reports := each(s.Roots, 0, func(root *Root) hcl.Diagnostics {
		defer close(root.round.planned)
		if root.round.idle {
			return nil
		}
		return p.planRoot(ctx, root)
	})
	s.Roots = inOrder(s.Roots)
	if ctx.Err() != nil && !reports.HasErrors() {
		reports = append(reports, Report{Diagnostics: diag.FromErr("The plan is not finished", context.Cause(ctx))})
	}
	if !reports.HasErrors() {
		reports = append(reports, s.settle(ctx)...)
		reports = append(reports, s.CheckMaxDestroy(options.MaxDestroy, s.plans())...)
	}
	return s.plans(), reports
}

// beginRound gives an empty plan to a root that has no part in the round, so that its outputs can be read.
func (r *Root) beginRound(ctx context.Context, mode change.Mode) {
	earlier := r.round.earlier
	finished := len(earlier) > 0 && !earlier[len(earlier)-1].Unfinished()
	r.round = round{
		idle: finished || r.round.stopped, stopped: r.round.stopped, earlier: earlier,
		planned: make(chan struct{}), readBy: map[addr.Instance]*Root{},
	}
	if r.round.idle {
		session, _ := r.Project.Lock(ctx) // it is held
		prior := state.New()
		prior.Outputs = r.Project.Journal.CurrentState(session).Outputs
		r.round.plan = &change.Plan{Mode: mode, Prior: prior, Round: len(earlier)}
	}
}

// planner plans the roots of one round.
type planner struct {
	set     *Set
	options plan.Options
	slots   chan struct{} // one is held by each root whose providers are running
}

// planRoot plans a root after its sources, and again if it turns out to read one that was not planned yet.
func (p planner) planRoot(ctx context.Context, root *Root) hcl.Diagnostics {
	options := p.options
	options.Roots, options.Earlier = neighbours{p.set, root}, root.round.earlier
	if root.Adjust != nil {
		root.Adjust(&options)
	}
	for p.awaitSources(root) {
		planned, diags := p.planInSlot(ctx, root, options)

		p.set.mu.Lock()
		again := root.round.tooEarly
		root.round.tooEarly = false
		switch {
		case again:
		case diags.HasErrors():
			root.round.partial = planned
		default:
			root.round.plan = planned
		}
		p.set.mu.Unlock()
		if !again {
			return diags
		}
	}
	return nil
}

// planInSlot plans a root once there is memory for its providers.
func (p planner) planInSlot(ctx context.Context, root *Root, options plan.Options) (*change.Plan, hcl.Diagnostics) {
	p.slots <- struct{}{}
	free := sync.OnceFunc(func() { <-p.slots })
	defer free()
	if ctx.Err() != nil { // which is reported once for all
		return nil, nil
	}
	defer p.set.bounds.release(ctx, root)
	if p.set.bounds.hasRoomToOverlap() {
		defer free() // so that the next root's providers start while these end
	}
	return root.Project.Plan(ctx, options)
}

// awaitSources waits for the roots that one needs, and reports whether all of them have a plan.
func (p planner) awaitSources(root *Root) bool {
	p.set.mu.Lock()
	sources := root.Before()
	p.set.mu.Unlock()
	for _, source := range sources {
		<-source.round.planned
		if source.round.plan == nil {
			return false
		}
	}
	return true
}

// settle orders the deletes across the roots, and refuses a round in which nothing could settle what is deferred.
func (s *Set) settle(ctx context.Context) (reports Reports) {
	for i, warnings := range order.Settle(s.parts(ctx)...) {
		if len(warnings) > 0 {
			reports = append(reports, Report{s.Roots[i], warnings})
		}
	}
	if slices.ContainsFunc(s.Roots, func(root *Root) bool { return root.round.plan.Acts() }) {
		return reports
	}
	for _, root := range s.Roots {
		if len(root.round.plan.Deferred) > 0 {
			reports = append(reports, Report{root, plan.Stuck(root.round.plan)})
		}
	}
	return reports
}

// CheckMaxDestroy refuses a round that takes all roots and rounds together past the limit, if there is one.
func (s *Set) CheckMaxDestroy(limit *int, plans Plans) Reports {
	var applied, next []*change.Plan
	for _, root := range s.Roots {
		applied = append(applied, root.round.earlier...)
	}
	for _, planned := range plans {
		next = append(next, planned.Plan)
	}
	if diags := plan.CheckMaxDestroy(limit, applied, next); diags.HasErrors() {
		return Reports{{Diagnostics: diags}}
	}
	return nil
}

// parts describes the round for package order.
func (s *Set) parts(ctx context.Context) []order.Part {
	place := map[*Root]int{}
	for i, root := range s.Roots {
		place[root] = i
	}
	placesOf := func(roots []*Root) (places []int) {
		for _, root := range roots {
			places = append(places, place[root])
		}
		return places
	}
	parts := make([]order.Part, len(s.Roots))
	for i, root := range s.Roots {
		e, _ := root.Project.Engine(ctx) // it has been planned or prepared with it
		parts[i] = order.Part{
			Name: root.Name, Graph: e.Graph, Plan: root.round.plan,
			Reads: map[addr.Block][]int{}, After: placesOf(root.DependsOn), ReadersLag: root.readersLag.Load(),
		}
		for block, sources := range root.reads {
			parts[i].Reads[block] = placesOf(sources)
		}
	}
	return parts
}

func (s *Set) plans() (plans Plans) {
	for _, root := range s.Roots {
		if planned := cmp.Or(root.round.plan, root.round.partial); planned != nil && !root.round.idle {
			plans = append(plans, Planned{root, planned})
		}
	}
	return plans
}
