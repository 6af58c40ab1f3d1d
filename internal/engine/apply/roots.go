package apply

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/diag"
	"loam/internal/engine"
	"loam/internal/engine/change"
	"loam/internal/engine/order"
	"loam/internal/state"
)

// Root is one of the plans that are applied together. Afterwards it holds the result.
type Root struct {
	order.Part
	Engine  *engine.Engine
	Options Options
	// Ended, if set, is called as soon as nothing more will be done in the root. It may be called from any goroutine.
	Ended func()

	Tally       change.Tally
	Diagnostics hcl.Diagnostics
	Whole       bool // all of its plan was carried out

	applier atomic.Pointer[applier]
}

// Outputs gives the root's outputs as the apply has them now, for the roots that read them.
func (r *Root) Outputs() map[string]state.Output {
	a := r.applier.Load()
	if a == nil {
		return r.Plan.Prior.Outputs
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	outputs := maps.Clone(a.outputs)
	for _, output := range r.Plan.Outputs {
		if output.Action == change.Delete && r.Plan.Mode == change.Normal {
			delete(outputs, output.Name)
		}
	}
	return outputs
}

// RunAll applies several plans in the order of one configuration, each with its own parallelism. If mostAtOnce is not
// zero, a root begins only while fewer than that many are under way, or none of those can go on without it.
// Nothing is applied if any plan cannot be.
func RunAll(ctx context.Context, roots []*Root, mostAtOnce int) {
	parts, refused := make([]order.Part, len(roots)), false
	for i, root := range roots {
		parts[i] = root.Part
		root.Diagnostics = check(root.Graph, root.Plan, root.Options)
		refused = refused || root.Diagnostics.HasErrors()
	}
	if refused {
		return
	}
	for _, root := range roots {
		if len(root.Plan.Invocations) > 0 || slices.ContainsFunc(root.Plan.Resources, callsService) {
			root.Engine.AwaitQuota(ctx)
		}
	}
	for _, root := range roots {
		root.applier.Store(newApplier(ctx, root.Engine, root.Plan, root.Options))
		defer root.Engine.StopOn(ctx)()
	}
	newScheduler(roots, order.Build(parts...), mostAtOnce).run()

	failed := false
	for _, root := range roots {
		failed = failed || root.Diagnostics.HasErrors()
	}
	for _, root := range roots {
		if !root.Whole && !root.Diagnostics.HasErrors() {
			root.Diagnostics = root.Diagnostics.Extend(notWhole(failed))
		}
	}
}

// callsService reports whether a change is made by a provider that may have a service.
func callsService(c *change.Resource) bool {
	return c.Action != change.NoOp && c.Action != change.Forget && !c.Provider.Provider.IsBuiltIn()
}

func notWhole(anotherFailed bool) hcl.Diagnostics {
	if anotherFailed {
		return diag.Warnf(diag.Nowhere(), "Some changes were not begun",
			"They depend on what failed in another root. Apply again to go on.")
	}
	return diag.Errorf(diag.Nowhere(), "Interrupted",
		"The operations in flight have ended and are recorded. The rest was not begun; apply again to go on.")
}

// end concludes the root.
func (r *Root) end(whole bool) {
	a := r.applier.Load()
	r.Whole, r.Diagnostics = a.finish(whole)
	r.Tally = a.tally
	if r.Ended != nil {
		r.Ended()
	}
}
