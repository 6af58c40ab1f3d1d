package engine

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"loam/internal/addr"
	"loam/internal/engine/window"
	"loam/internal/lang/eval"
	"loam/internal/lang/funcs"
	"loam/internal/lang/graph"
	"loam/internal/mark"
	"loam/internal/provider/schema"
)

// PassOptions describe one phase.
type PassOptions struct {
	Phase        eval.Phase
	Variables    map[string]cty.Value
	PlanTime     time.Time
	Console      bool // functions are as the console has them
	OpensNothing bool // ephemeral resources stay closed, and are unknown
	// Visit computes managed resources, data sources, imports and triggers.
	Visit func(*eval.Module, *graph.Node) (cty.Value, bool)
	// List computes list blocks. Without it they have no value.
	List func(*eval.Module, *graph.Node) (cty.Value, bool)
	// Changing reports whether this phase changes a block. A provider that depends on one is configured afresh.
	Changing func(addr.Block) bool
	// Settles, if set, lets a plan defer blocks; see eval.Options.
	Settles func(addr.Group) bool
	// Drawn is set in an apply that has several rounds.
	Drawn *eval.Drawn

	isHeadStart bool // such a pass needs no End
}

// Pass is one phase: a walk of the graph, with the providers and ephemeral resources that it opens.
// Its methods report their own diagnostics to the walk, and return whether they succeeded.
type Pass struct {
	*eval.Walk
	*Engine

	Graph *graph.Graph

	ctx     context.Context
	options PassOptions
	origin  *Pass // of a fork
	builtin func() map[string]function.Function

	mu               sync.Mutex
	configured       map[addr.ProviderInstance]*configured
	leases           []*lease
	awaitingProvider map[addr.Group]*eval.Deferral // blocks whose provider failed because its configuration is unknown
}

// Begin starts a phase, which End must follow.
func (e *Engine) Begin(ctx context.Context, options PassOptions) *Pass {
	r := &Pass{Engine: e, Graph: e.Graph, ctx: ctx, options: options, configured: map[addr.ProviderInstance]*configured{}}
	r.builtin = sync.OnceValue(func() map[string]function.Function { return r.table(nil) })
	walk := eval.Options{
		Phase: options.Phase, Variables: options.Variables, Workspace: e.options.Workspace, Cwd: e.options.Cwd,
		Functions: r.functions, Visit: r.visit, Settles: options.Settles, Drawn: options.Drawn,
	}
	if e.options.Overrides != nil && options.Phase != eval.Validating {
		walk.Outputs = e.options.Overrides.Outputs
	}
	if options.Changing != nil {
		e.preventReuse(options.Changing)
	}
	r.Walk = eval.New(ctx, e.Graph, walk)
	return r
}

// End closes what the phase has opened, and returns its diagnostics.
func (r *Pass) End() hcl.Diagnostics {
	if r.Phase() != eval.Validating {
		r.endHeadStart()
	}
	r.endReads()
	r.closeLeases()
	if watch := r.Watch(); watch != nil {
		watch.SetRests(r.Engine.options.Guard.Rests())
		if r.Phase() == eval.Planning {
			r.noteWindows()
		}
	}
	r.Engine.mu.Lock()
	if r.kept == nil {
		r.kept = map[addr.ProviderInstance]*configured{}
	}
	maps.Copy(r.kept, r.configured)
	r.Engine.mu.Unlock()
	return mergeCutShort(r.Diagnostics())
}

func (r *Pass) visit(m *eval.Module, n *graph.Node) (cty.Value, bool) {
	switch {
	case r.Phase() == eval.Validating:
	case n.Kind == graph.ResourceNode && n.Resource.Addr.Mode == addr.List && r.options.List != nil:
		return r.options.List(m, n)
	case n.Kind == graph.ResourceNode && n.Resource.Addr.Mode == addr.Ephemeral && r.options.OpensNothing:
		return cty.DynamicVal.Mark(mark.Ephemeral), true
	case n.Kind == graph.ResourceNode && n.Resource.Addr.Mode == addr.Ephemeral && r.origin != nil:
		return r.origin.ValueAt(m.Addr, n)
	case n.Kind == graph.ProviderNode && r.options.Settles != nil:
		_, ok := r.Expand(m, n) // which defers it if its instances are not known
		return cty.DynamicVal, ok
	case n.Kind == graph.ProviderNode, n.Kind == graph.ResourceNode && n.Resource.Addr.Mode >= addr.Action:
		return cty.DynamicVal, m.Scope(n) != nil // they are evaluated by whoever uses them
	case n.Kind == graph.ResourceNode && n.Resource.Addr.Mode == addr.Ephemeral:
		return r.openEphemeral(m, n)
	}
	return r.options.Visit(m, n)
}

// Each calls work for each index below count, enough at once to keep every slot and window busy.
// It stops at an interrupt, and reports whether every call succeeded.
func (r *Pass) Each(count int, work func(i int) bool) bool {
	done := make([]bool, count)
	workers := r.Parallelism()
	if r.adapts && r.Phase() != eval.Validating {
		workers += window.Widest
	}
	r.Report(InParallel(count, workers, func(i int) { done[i] = r.ctx.Err() == nil && work(i) }))
	return !slices.Contains(done, false)
}

func (r *Pass) table(extra map[string]function.Function) map[string]function.Function {
	return funcs.Table(funcs.Options{
		BaseDir:  r.Engine.options.Dir,
		Planning: r.Phase() != eval.Applying && !r.options.Console,
		PlanTime: r.options.PlanTime,
		Console:  r.options.Console,
		Extra:    extra,
	})
}

// functions adds those of the module's providers, under its own names for them, to the built-in ones.
func (r *Pass) functions(m *graph.Module) map[string]function.Function {
	extra := map[string]function.Function{}
	for name, requirement := range m.Requirements {
		schemas, _ := r.Schemas(r.ctx, requirement.Provider) // Open has loaded them
		if schemas == nil || !requirement.Declared {
			continue
		}
		for called, signature := range schemas.Functions() {
			extra["provider::"+name+"::"+called] = r.providerFunction(requirement.Provider, called, signature)
		}
	}
	if len(extra) == 0 {
		return r.builtin()
	}
	return r.table(extra)
}

func (r *Pass) providerFunction(p addr.Provider, name string, signature *schema.Function) function.Function {
	parameter := func(p schema.Parameter) function.Parameter {
		return function.Parameter{
			Name: p.Name, Type: p.Type, AllowNull: p.AllowNull, AllowUnknown: p.AllowUnknown,
			AllowDynamicType: p.AllowNull || p.AllowUnknown,
		}
	}
	spec := &function.Spec{Type: function.StaticReturnType(signature.Return)}
	for _, p := range signature.Parameters {
		spec.Params = append(spec.Params, parameter(p))
	}
	if signature.Variadic != nil {
		spec.VarParam = new(parameter(*signature.Variadic))
	}
	spec.Impl = func(args []cty.Value, result cty.Type) (cty.Value, error) {
		for i, arg := range args {
			declared := spec.VarParam
			if i < len(spec.Params) {
				declared = &spec.Params[i]
			}
			args[i] = mark.Strip(arg)
			if !declared.AllowUnknown && !arg.IsWhollyKnown() {
				return cty.UnknownVal(result), nil
			}
		}
		process, err := r.pool.Shared(r.ctx, p)
		if err != nil {
			return cty.NilVal, err
		}
		return process.Call(r.ctx, name, args)
	}
	return function.New(spec)
}
