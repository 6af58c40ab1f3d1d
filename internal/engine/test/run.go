package test

import (
	"context"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/engine"
	"loam/internal/engine/change"
	"loam/internal/engine/plan"
	"loam/internal/lang/config"
	"loam/internal/lang/eval"
)

// runner carries out one run block.
type runner struct {
	*RunResult
	file      *fileRunner
	testState *testState

	variables map[string]cty.Value // of the module, as they were given
	module    *config.Module       // with the file's providers in it
	overrides *overrides
}

// report keeps diagnostics, and returns whether they are free of errors.
// An error makes the result at least as bad as status.
func (r *runner) report(status Status, diags hcl.Diagnostics) bool {
	r.Diagnostics = append(r.Diagnostics, diags...)
	if diags.HasErrors() {
		r.Status = max(r.Status, status)
	}
	return !diags.HasErrors()
}

func (r *runner) runBlock(ctx context.Context) {
	diags := r.prepare()
	if r.file.skipping(ctx) { // a run that it has waited for may have failed meanwhile
		return
	}
	r.Status = Pass
	r.report(Error, diags)
	if diags.HasErrors() {
		return
	}
	e, diags := r.open(ctx, r.module, r.overrides)
	r.report(Error, diags)
	if diags.HasErrors() {
		return
	}
	defer e.Close()

	c := r.Config
	options := plan.Options{
		State: r.testState.state, Variables: r.variables, SkipRefresh: c.SkipRefresh, Targets: c.Targets,
		Replace: c.Replace,
	}
	if c.RefreshOnly {
		options.Mode = change.RefreshOnly
	}
	var seen observation
	if !c.Apply {
		options.Inspect = func(walk *eval.Walk) { seen = r.observe(walk) }
	}
	options.NoDefer = !c.Apply // the assertions of a plan would see only its first round
	p, diags := plan.Run(ctx, e, options)
	switch {
	case ctx.Err() != nil:
		r.Status = Skip
	case !c.Apply && p != nil:
		r.Plan, r.Schemas = p, p.Schemas
		r.conclude(seen, diags.Extend(r.undecidedChecks(p.Checks)), p.Checks)
	case !c.Apply:
		r.conclude(seen, diags, nil)
	case diags.HasErrors():
		r.report(Error, slices.Concat(diags, r.expectedTooEarly(diags)))
	default:
		// Conditions that only warn are judged again by the apply, on what it leaves.
		r.report(Error, slices.DeleteFunc(diags, isFailedCondition))
		r.apply(ctx, e, p, options)
	}
}

// prepare evaluates all that the run takes from its file.
func (r *runner) prepare() (diags hcl.Diagnostics) {
	r.variables, diags = r.moduleVariables()
	providers, more := r.providers()
	diags = diags.Extend(more)
	if diags.HasErrors() {
		return diags
	}
	r.module = r.withProviders(providers)
	r.overrides, more = r.newOverrides(providers)
	return diags.Extend(more)
}

func (r *runner) open(
	ctx context.Context, module *config.Module, overrides engine.Overrides,
) (*engine.Engine, hcl.Diagnostics) {
	options := r.file.Engine
	options.Config, options.Overrides = module, overrides
	return engine.Open(ctx, options)
}

// apply carries out a plan, and the rounds that must follow it.
func (r *runner) apply(ctx context.Context, e *engine.Engine, p *change.Plan, options plan.Options) {
	ts := r.testState
	var diags hcl.Diagnostics
	var seen observation
	for r.admit(ctx, p) {
		more := r.execute(ctx, e, p, func(walk *eval.Walk) { seen = r.observe(walk) })
		diags = diags.Extend(more)
		r.State, r.Schemas = ts.state, p.Schemas
		if diags.HasErrors() || !p.Unfinished() {
			r.conclude(seen, diags, r.State.Checks)
			return
		}
		options.State, options.Earlier = ts.state, append(options.Earlier, p)
		p, more = plan.Run(ctx, e, options)
		if more.HasErrors() {
			r.report(Error, slices.Concat(diags, more, r.expectedTooEarly(more)))
			return
		}
		diags = diags.Extend(slices.DeleteFunc(more, isFailedCondition))
	}
}

func isFailedCondition(d *hcl.Diagnostic) bool { return failedCondition(d) != "" }

// admit readies the test's state for a plan, and reports whether it may be applied.
func (r *runner) admit(ctx context.Context, p *change.Plan) bool {
	ts := r.testState
	refusal := ts.admit(p, r.overrides)
	r.report(Error, refusal)
	if refusal.HasErrors() {
		return false
	}
	if ts.ledger == nil && slices.ContainsFunc(p.Resources, func(c *change.Resource) bool { return ts.isReal(c.Addr) }) {
		ledger, diags := r.file.NewLedger(ctx, r.file.Config, r.Config)
		r.report(Error, diags)
		if diags.HasErrors() {
			return false
		}
		ts.ledger = ledger
	}
	if p.Round == 0 {
		ts.applies = append(ts.applies, r)
	}
	return true
}
