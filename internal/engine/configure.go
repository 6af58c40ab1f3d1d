package engine

import (
	"slices"
	"sync"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"loam/internal/addr"
	"loam/internal/diag"
	"loam/internal/lang/body"
	"loam/internal/lang/eval"
	"loam/internal/lang/graph"
	"loam/internal/mark"
	"loam/internal/provider"
)

// configured is the process of one provider configuration.
type configured struct {
	once     sync.Once
	process  provider.Provider // nil if it could not be configured
	absent   bool              // the configuration does not have this provider instance
	config   cty.Value
	reusable bool // the next phase may take the process over
	// deferral is set if the configuration is not known yet. What fails through the process then waits for a later round.
	deferral *eval.Deferral
}

// Provider returns a configured provider, starting it on first use. user is the object that needs it.
func (r *Pass) Provider(at addr.ProviderInstance, user addr.Object) (provider.Provider, bool) {
	if overrides := r.Engine.options.Overrides; overrides != nil {
		if standIn := overrides.Provider(at, user); standIn != nil {
			return standIn, true
		}
	}
	r.mu.Lock()
	c := r.configured[at]
	if c == nil {
		c = &configured{}
		r.configured[at] = c
	}
	r.mu.Unlock()
	c.once.Do(func() { r.configure(at, c) })
	if c.process == nil && c.deferral != nil {
		r.awaitProvider(user.Group, c.deferral)
	}
	if c.absent {
		r.Report(diag.Errorf(diag.Nowhere(), "Provider configuration is missing",
			"%s needs %s, which the configuration does not have. "+
				"An object needs its provider configuration until it is deleted: "+
				"put that back, apply, and only then remove it.", user, at))
	}
	return c.process, c.process != nil
}

func (r *Pass) configure(at addr.ProviderInstance, c *configured) {
	n := r.Graph.Provider(at.ProviderConfig)
	scope, ok := r.providerScope(at, n, c)
	if !ok {
		return
	}
	written, diags := r.providerBody(at, n)
	r.Report(diags)
	if diags.HasErrors() {
		return
	}
	value, diags := written.Value(scope)
	r.Report(diag.About(at, diags))
	if diags.HasErrors() {
		return
	}
	r.registerBlockSecrets(written.Schema, value)
	c.config, c.reusable = mark.Strip(value), value.IsWhollyKnown() && !mark.Ephemeral.In(value)
	if r.options.isHeadStart && !c.reusable {
		return
	}
	if !value.IsWhollyKnown() {
		c.deferral = r.providerDeferral(n)
	}
	c.process = r.takeOver(at, c)
	if c.process != nil {
		return
	}
	var outcome configureOutcome
	if start := r.headStart.Load(); start != nil && c.reusable {
		outcome = start.providers.do(at, c.config, func() configureOutcome { return r.configureNew(at, c) })
	} else {
		outcome = r.configureNew(at, c)
	}
	switch {
	case outcome.err != nil:
		r.Report(Unavailable(at.Provider, outcome.err))
	case outcome.diags.HasErrors() && c.deferral != nil:
	default:
		r.Report(diag.About(at, written.Place(redactForBlock(outcome.diags, written.Schema, value))))
		if !outcome.diags.HasErrors() {
			c.process = outcome.process
		}
	}
}

// configureOutcome is how the configuring of a process went.
type configureOutcome struct {
	process provider.Provider
	err     error // why there is no process
	diags   hcl.Diagnostics
}

// configureNew configures a process. If a failure is in doubt, it tries once more with another.
func (r *Pass) configureNew(at addr.ProviderInstance, c *configured) (outcome configureOutcome) {
	if !r.adapts { // a given -parallelism counts every call that may reach a service
		defer r.slots.Take()()
	}
	r.Engine.options.Guard.Promptly(r.ctx, func() (reliable bool) {
		outcome.process, outcome.err = r.pool.Claim(r.ctx, at.Provider)
		if outcome.err != nil {
			return true
		}
		outcome.diags = outcome.process.ValidateProvider(r.ctx, c.config)
		if outcome.diags.HasErrors() {
			return true // a provider validates without its service
		}
		outcome.diags = outcome.diags.Extend(outcome.process.Configure(r.ctx, c.config))
		return !outcome.diags.HasErrors() || c.deferral != nil
	})
	return outcome
}

// providerScope finds the scope of one instance of a provider block. The root's default configuration needs no block.
func (r *Pass) providerScope(at addr.ProviderInstance, n *graph.Node, c *configured) (*hcl.EvalContext, bool) {
	if n == nil {
		c.absent = at != addr.ProviderInstance{ProviderConfig: addr.ProviderConfig{Provider: at.Provider}}
		return nil, !c.absent
	}
	modules, ok := r.Modules(n.Module)
	if !ok || len(modules) == 0 {
		c.absent = ok
		return nil, false
	}
	scope := modules[0].Scope(n) // a module with a provider block is never repeated
	if scope == nil {
		return nil, false
	}
	expansion, ok := modules[0].Expand(n, scope)
	c.deferral = modules[0].Deferral(n)
	if c.deferral != nil {
		return nil, false
	}
	i := slices.IndexFunc(expansion.Instances, func(instance eval.Instance) bool { return instance.Key == at.Key })
	if !ok || i < 0 {
		c.absent = ok
		return nil, false
	}
	return expansion.Instances[i].In(scope), true
}

// providerBody is a provider block's content, or an empty one checked against the schema.
func (r *Pass) providerBody(at addr.ProviderInstance, n *graph.Node) (*body.Body, hcl.Diagnostics) {
	place := diag.Nowhere()
	if n != nil {
		place = n.Range
	}
	if n != nil && n.Provider.Config != nil {
		// Whether an argument may be left out is for the provider to say.
		return n.Provider.Config, slices.DeleteFunc(slices.Clone(n.Provider.Faults), body.IsOmission)
	}
	for fresh := false; ; fresh = true {
		schemas, diags := r.Schemas(r.ctx, at.Provider)
		if diags.HasErrors() {
			return nil, diags
		}
		empty, diags := body.Bind(hcl.EmptyBody(), schemas.Config().Block, place)
		if !diags.HasErrors() {
			return empty, diags
		}
		changed := !fresh && r.reload(r.ctx, at.Provider)
		if !changed {
			return nil, diag.Errorf(place, "Provider needs a configuration",
				"%s has no arguments, but needs some: %s Write them in a provider %q block.",
				at, diags[0].Detail, at.Provider.Type)
		}
	}
}

// takeOver returns the last phase's process if configuring another could make no difference.
func (r *Pass) takeOver(at addr.ProviderInstance, c *configured) provider.Provider {
	r.Engine.mu.Lock()
	defer r.Engine.mu.Unlock()
	old := r.kept[at]
	if old == nil || old.process == nil || old.process.Lost() {
		return nil
	}
	if !old.reusable || !c.reusable || !old.config.RawEquals(c.config) {
		return nil
	}
	return old.process
}

// preventReuse keeps the processes that depend on a changing block from being reused by the next phase.
func (e *Engine) preventReuse(changing func(addr.Block) bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for at, c := range e.kept {
		n := e.Graph.Provider(at.ProviderConfig)
		if n != nil && slices.ContainsFunc(e.Graph.Dependencies(n).Blocks(), changing) {
			c.reusable = false
		}
	}
}

// KnownProviders lists the providers that this pass has configured with values that are known and not ephemeral.
func (r *Pass) KnownProviders() (known []addr.ProviderInstance) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for at, c := range r.configured {
		if c.reusable {
			known = append(known, at)
		}
	}
	return known
}

// providerOf picks the provider instance of one resource instance.
func (r *Pass) providerOf(m *eval.Module, resource *graph.Resource, scope *hcl.EvalContext) (addr.ProviderInstance, bool) {
	at := addr.ProviderInstance{ProviderConfig: resource.ProviderConfig}
	var key cty.Value
	var diags hcl.Diagnostics
	switch {
	case resource.ProviderKey != nil:
		key, diags = resource.ProviderKey.Value(scope)
	case resource.ModuleKey != nil:
		key, diags = m.Argument(resource.ModuleKey)
	default:
		return at, true
	}
	r.Report(diags)
	if diags.HasErrors() {
		return at, false
	}
	key, err := convert.Convert(key, cty.String)
	ok := err == nil
	if ok {
		at.Key, ok = addr.KeyOf(key)
	}
	if !ok {
		r.Report(diag.Errorf(resource.Provider.Range, "Invalid provider key",
			"The key that picks an instance of %s must be a string that is known while planning and is not sensitive.", at))
	}
	return at, ok
}
