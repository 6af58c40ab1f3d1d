package engine

import (
	"context"
	"slices"
	"sync"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/addr"
	"loam/internal/diag"
	"loam/internal/lang/eval"
	"loam/internal/lang/graph"
	"loam/internal/mark"
)

// ValidateAhead does the work of the next Validate now, and reports whether the configuration is valid.
func (e *Engine) ValidateAhead(ctx context.Context) (valid bool) {
	diags := e.Validate(ctx)
	e.validated = &diags
	return !diags.HasErrors()
}

// Validate checks the configuration for any values of its variables and with no state, code that never runs included.
// It configures no provider.
func (e *Engine) Validate(ctx context.Context) hcl.Diagnostics {
	if found := e.validated; found != nil {
		e.validated = nil
		return *found
	}
	defer e.Watch().Stage("validation")()
	// What the legacy SDK calls required varies with the environment, so a cached schema is not trusted to say
	// that an argument is missing.
	changed := len(e.Graph.Omissions) > 0 && e.reload(ctx, e.required...)
	if changed {
		e.findings = e.build(ctx)
		if e.findings.HasErrors() {
			return diag.Sorted(e.findings)
		}
	}
	if len(e.Graph.Omissions) > 0 {
		return diag.Sorted(slices.Concat(e.findings, e.Graph.Omissions))
	}
	v := &validator{}
	v.Pass = e.Begin(ctx, PassOptions{Phase: eval.Validating, Visit: v.visit})
	v.Run(func(n *graph.Node) bool { return n.Kind != graph.ProviderNode }) // a provider block counts once it is used
	v.checking.Wait()
	interrupted := Interrupted(ctx, "The configuration was not wholly checked.")
	return diag.Sorted(v.End().Extend(e.findings).Extend(interrupted))
}

type validator struct {
	*Pass
	// checking counts the blocks that are being checked. Every resource is unknown here, so nothing waits for them.
	checking sync.WaitGroup
}

func (v *validator) visit(m *eval.Module, n *graph.Node) (cty.Value, bool) {
	expansion, ok := v.Expand(m, n)
	if !ok {
		return cty.NilVal, false
	}
	scope := expansion.Instances[0].In(m.Scope(n))
	switch n.Kind {
	case graph.ProviderNode:
		v.check(func() { v.provider(n.Provider, scope) })
	case graph.ResourceNode:
		v.check(func() {
			at := addr.Group{Module: m.Addr, Resource: n.Resource.Addr}.Instance(addr.Key{})
			v.resource(&Instance{Addr: at, Resource: n.Resource, Module: m, Scope: scope, pass: v.Pass})
		})
		value := cty.DynamicVal
		single := n.Repetition.KeyKind() == addr.NoKey && n.Repetition.Enabled == nil
		if single && n.Resource.Addr.Mode != addr.List { // a list block's schema is that of its arguments
			value = cty.UnknownVal(n.Resource.Schema.Block.Type())
		}
		if n.Resource.Addr.Mode == addr.Ephemeral {
			value = value.Mark(mark.Ephemeral)
		}
		return value, true
	}
	return cty.DynamicVal, true
}

func (v *validator) check(work func()) { v.checking.Go(func() { v.Report(diag.Guard(work)) }) }

func (v *validator) provider(p *graph.Provider, scope *hcl.EvalContext) {
	if p.Config == nil {
		return
	}
	value, diags := p.Config.Value(scope)
	v.Report(diags)
	if diags.HasErrors() {
		return
	}
	v.registerBlockSecrets(p.Config.Schema, value)
	process, err := v.pool.Shared(v.ctx, p.Addr.Provider)
	if err != nil {
		v.Report(Unavailable(p.Addr.Provider, err))
		return
	}
	diags = process.ValidateProvider(v.ctx, mark.Strip(value))
	diags = redactForBlock(diags, p.Config.Schema, value)
	v.Report(diag.About(p.Addr, p.Config.Place(diags)))
}

func (v *validator) resource(i *Instance) {
	source := i.Resource.ProviderConfig.Provider
	var err error
	i.Process, err = v.pool.Shared(v.ctx, source)
	if err != nil {
		v.Report(Unavailable(source, err))
		return
	}
	if i.Addr.Mode == addr.Action {
		i.Scope = eval.WithCaller(i.Scope, cty.DynamicVal)
	}
	self := cty.UnknownVal(i.Resource.Schema.Block.Type())
	i.CheckPreconditions()
	i.Config()
	i.CheckPostconditions(self)
	v.Meta(i.Resource)
	for _, step := range i.Resource.Steps {
		_, diags := EvaluateProvisioner(v.ctx, v.Engine, step, eval.WithSelf(i.Scope, self))
		i.Report(diags)
	}
}
