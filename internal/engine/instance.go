package engine

import (
	"fmt"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/addr"
	"loam/internal/diag"
	"loam/internal/engine/change"
	"loam/internal/engine/propose"
	"loam/internal/lang/eval"
	"loam/internal/lang/graph"
	"loam/internal/mark"
	"loam/internal/provider"
	"loam/internal/provider/schema"
	"loam/internal/state"
)

// Instance is one instance of a resource block, with its scope and its configured provider.
type Instance struct {
	Addr     addr.Instance
	Resource *graph.Resource
	Module   *eval.Module
	Each     eval.Instance
	Scope    *hcl.EvalContext
	Provider addr.ProviderInstance
	Process  provider.Provider

	pass      *Pass
	arguments cty.Value // as Config evaluated them, with their marks
}

// Instance evaluates which provider serves one instance of a block, and configures it.
// The block's dependencies must have been evaluated.
func (r *Pass) Instance(m *eval.Module, resource *graph.Resource, each eval.Instance) (*Instance, bool) {
	i := r.newInstance(m, resource, each)
	var ok bool
	i.Provider, ok = r.providerOf(m, resource, i.Scope)
	if ok {
		i.Process, ok = r.Provider(i.Provider, i.Addr.Current())
	}
	return i, ok
}

func (r *Pass) newInstance(m *eval.Module, resource *graph.Resource, each eval.Instance) *Instance {
	return &Instance{
		Addr:     addr.Group{Module: m.Addr, Resource: resource.Addr}.Instance(each.Key),
		Resource: resource, Module: m, Each: each, Scope: each.In(m.Scope(resource.Node)), pass: r,
	}
}

// Expand waits for a block's dependencies and lists its instances.
func (r *Pass) Expand(m *eval.Module, n *graph.Node) (eval.Expansion, bool) {
	scope := m.Scope(n)
	if scope == nil {
		return eval.Expansion{}, false
	}
	return m.Expand(n, scope)
}

// Collect computes the instances of a block side by side, and returns the block's value.
func (r *Pass) Collect(
	n *graph.Node, expansion eval.Expansion, compute func(eval.Instance) (cty.Value, bool),
) (cty.Value, bool) {
	values := make([]cty.Value, len(expansion.Instances))
	ok := r.Each(len(values), func(i int) (ok bool) {
		values[i], ok = compute(expansion.Instances[i])
		return ok
	})
	if !ok || expansion.Unknown {
		return cty.DynamicVal, ok
	}
	byKey := make(map[addr.Key]cty.Value, len(values))
	for i, value := range values {
		byKey[expansion.Instances[i].Key] = value
	}
	return eval.Collect(n.Repetition, byKey), true
}

// Report places diagnostics at the instance's arguments, keeps them, and returns whether they are free of errors.
// The errors of a check's data source become warnings.
func (i *Instance) Report(diags hcl.Diagnostics) bool {
	if len(diags) == 0 {
		return true
	}
	ok := !diags.HasErrors()
	if i.Resource.Check != nil && i.pass.Phase() != eval.Validating {
		diags = diag.AsWarnings(diags)
	}
	var about fmt.Stringer = i.Addr
	if i.pass.Phase() == eval.Validating {
		about = i.Resource.Block
	}
	i.pass.Report(diag.About(about, i.Resource.Config.Place(diags)))
	return ok
}

// ReportProtocolError reports that the instance's provider has broken the protocol, and returns false.
func (i *Instance) ReportProtocolError(summary string, cause error) bool {
	return i.ReportAnswer(ProtocolError(i.Provider, summary, cause))
}

// ProtocolError is the error for a provider that does not keep to the protocol.
func ProtocolError(by addr.ProviderInstance, summary string, cause error) hcl.Diagnostics {
	return diag.Errorf(diag.Nowhere(), summary,
		"%s.\n\nThis is a bug in the provider %s; please report it to that provider's maintainers.",
		cause, by.Provider.ForDisplay())
}

// CheckPreconditions evaluates the instance's preconditions, and reports whether they hold.
func (i *Instance) CheckPreconditions() bool {
	return i.Module.Judge(i.Resource.Node, eval.Subject{Key: i.Addr.Key}, i.Resource.Node.Conditions, i.Scope)
}

// CheckPostconditions evaluates the instance's postconditions on its value, and reports whether they hold.
func (i *Instance) CheckPostconditions(self cty.Value) bool {
	if len(i.Resource.After) == 0 {
		return true
	}
	subject := eval.Subject{Key: i.Addr.Key, After: true}
	return i.Module.Judge(i.Resource.Node, subject, i.Resource.After, eval.WithSelf(i.Scope, self))
}

// Config is an instance's evaluated arguments.
type Config struct {
	Value     cty.Value // with no marks
	Sensitive []cty.Path
}

// Config evaluates the instance's arguments and has the provider validate them.
func (i *Instance) Config() (Config, bool) {
	value, diags := i.Resource.Config.Value(i.Scope)
	i.Report(diags)
	if diags.HasErrors() {
		return Config{}, false
	}
	var c Config
	i.arguments = value
	i.pass.registerBlockSecrets(i.Resource.Schema.Block, value)
	c.Value, c.Sensitive = mark.Sensitive.Split(value)
	if mode := i.Addr.Mode; mode != addr.Ephemeral && mode != addr.List && mark.Ephemeral.In(value) {
		_, ephemeral := mark.Ephemeral.Split(value)
		writeOnly := i.Resource.Schema.Block.WriteOnlyPaths(c.Value)
		for _, path := range ephemeral {
			if !slices.ContainsFunc(writeOnly, path.HasPrefix) {
				return c, i.Report(diag.Errorf(i.Resource.Config.RangeOf(path), "Ephemeral value is not allowed",
					"%s would be stored, so it cannot hold an ephemeral value. Only a write-only argument can.",
					mark.PathString(path)))
			}
		}
	}
	diags = i.pass.Ask(ValidateConfig, i.Reading(), func() hcl.Diagnostics {
		return i.Process.Validate(i.pass.ctx, i.Addr.Mode, i.Addr.Type, c.Value)
	})
	if diags.HasErrors() && i.Process.Lost() {
		return c, i.ReportRedacted(diags)
	}
	// Not ReportRedacted: a mistake in the arguments is reported now, and does not defer the block.
	return c, i.Report(redactForBlock(diags, i.Resource.Schema.Block, value))
}

// Meta evaluates the provider_meta that goes with a block's calls, or gives cty.NilVal.
// resource is nil for a block that is gone.
func (r *Pass) Meta(resource *graph.Resource) cty.Value {
	if resource == nil || resource.Meta == nil {
		return cty.NilVal
	}
	value, diags := resource.Meta.Value(r.Context(resource.Node.Module))
	r.Report(diags)
	if diags.HasErrors() {
		return cty.NilVal
	}
	return mark.Strip(value)
}

// Plan asks the provider what the configuration would make of prior, whose value is null for a create.
func (i *Instance) Plan(prior provider.Object, config cty.Value) (provider.Planned, bool) {
	return i.Replan(prior, config, nil)
}

// Replan is Plan for a change that was planned before, when the provider answered with this private data.
func (i *Instance) Replan(prior provider.Object, config cty.Value, private []byte) (provider.Planned, bool) {
	block := i.Resource.Schema.Block
	ignoring := !prior.Value.IsNull() && (i.Resource.IgnoreAll || len(i.Resource.IgnoreChanges) > 0)
	if ignoring && i.Resource.IgnoreAll && i.Provider.Provider.IsBuiltIn() {
		return provider.Planned{Object: prior}, true // it would take the absent input of a store for a change
	}
	if ignoring && i.Resource.IgnoreAll {
		config = propose.Configurable(block, prior.Value)
	} else if ignoring {
		config = propose.Ignore(prior.Value, config, i.Resource.IgnoreChanges)
	}
	request := provider.PlanRequest{
		Type: i.Addr.Type, Prior: prior, Config: config, Meta: i.pass.Meta(i.Resource), PlannedPrivate: private,
		Proposed: propose.New(block, prior.Value, config),
	}
	var planned provider.Planned
	diags := i.pass.Ask(questionOf(request), i.Reading(), func() (diags hcl.Diagnostics) {
		planned, diags = i.Process.Plan(i.pass.ctx, request)
		return diags
	})
	i.ReportRedacted(diags)
	if diags.HasErrors() {
		return planned, false
	}
	if planned.Value == cty.NilVal || planned.Value.IsNull() || !planned.Value.IsKnown() {
		cause := fmt.Errorf("%s is configured, but its plan has no value", i.Addr)
		return planned, i.ReportProtocolError("Provider planned no object", cause)
	}
	if err := propose.CheckReplace(prior.Value, planned.Value, planned.RequiresReplace); err != nil {
		return planned, i.ReportProtocolError("Provider asks for a replacement without a cause", err)
	}
	switch {
	case !planned.Legacy:
		if err := propose.CheckPlan(block, prior.Value, config, planned.Value); err != nil {
			return planned, i.ReportProtocolError("Provider planned what was not configured", err)
		}
	// The legacy SDK fills in defaults, which would undo the ignoring.
	case ignoring && i.Resource.IgnoreAll:
		planned.Value = prior.Value
	case ignoring:
		planned.Value = propose.Ignore(prior.Value, planned.Value, i.Resource.IgnoreChanges)
	}
	planned.Value = propose.WithoutWriteOnly(block, planned.Value)
	planned.RequiresReplace = propose.Differing(block, prior.Value, planned.Value, planned.RequiresReplace)
	return planned, true
}

// Sensitive lists the places that are sensitive once a change is made. What an update ignores stays as it was.
func (i *Instance) Sensitive(c *change.Resource, config Config) []cty.Path {
	places := i.Resource.IgnoreChanges
	if i.Resource.IgnoreAll {
		places = []hcl.Traversal{nil} // the object itself
	}
	if c.Action != change.Update || len(places) == 0 {
		return config.Sensitive
	}
	return propose.IgnoreSensitive(c.Before, config.Value, config.Sensitive, places)
}

// accept checks, marks and encodes what a data source has read.
func (i *Instance) accept(answer cty.Value, config Config) (cty.Value, *state.Object, bool) {
	mayBeUnknown := state.IsRemoteState(i.Addr.Resource) && i.pass.Phase() != eval.Applying
	if answer == cty.NilVal || answer.IsNull() || !answer.IsWhollyKnown() && !mayBeUnknown {
		cause := fmt.Errorf("the value of %s is null or not wholly known", i.Addr)
		return answer, nil, i.ReportProtocolError("Provider read no data", cause)
	}
	read := i.pass.withoutRemoteMarks(i.Addr.Resource, answer)
	value := Marked(i.Resource.Schema, read.Value, config.Sensitive)
	if mayBeUnknown && !value.IsWhollyKnown() {
		return value, nil, true
	}
	base := state.Object{Provider: i.Provider}
	object, err := Encode(i.Resource.Schema, provider.Object{Value: value, Private: read.Private}, base)
	if err != nil {
		return value, nil, i.ReportProtocolError("Provider's data cannot be stored", err)
	}
	return value, object, true
}

// Marked marks as sensitive the given places of a value, and those that its schema calls so.
func Marked(s *schema.Schema, value cty.Value, sensitive []cty.Path) cty.Value {
	return mark.Sensitive.At(value, slices.Concat(sensitive, s.Block.SensitivePaths(value)))
}

// Encode returns base with a provider's object in it. The object's value may have marks.
func Encode(s *schema.Schema, object provider.Object, base state.Object) (*state.Object, error) {
	var value cty.Value
	var err error
	value, base.Sensitive = mark.Sensitive.Split(object.Value)
	base.SchemaVersion, base.Private, base.Flat = s.Version, object.Private, nil
	base.Identity, base.IdentityVersion = nil, 0
	base.Attributes, err = state.EncodeValue(value, s.Block.Type())
	if err != nil {
		return nil, err
	}
	if s.Identity != nil && object.Identity != cty.NilVal && !object.Identity.IsNull() {
		// An identity that cannot be stored is no reason to lose the object; the next refresh brings it.
		if identity, err := state.EncodeValue(object.Identity, s.Identity.Block.Type()); err == nil {
			base.Identity, base.IdentityVersion = identity, s.Identity.Version
		}
	}
	return &base, nil
}

// Decode is a stored object's value, with no provider asked. It is unknown if the object does not fit today's schema.
func Decode(s *schema.Schema, object *state.Object) cty.Value {
	value, err := object.Value(s.Block.Type())
	if err != nil {
		return cty.UnknownVal(s.Block.Type())
	}
	return Marked(s, value, nil)
}

// Decode is like the package's Decode, but decodes each object only once, however many rounds refer to it.
func (e *Engine) Decode(s *schema.Schema, object *state.Object) cty.Value {
	if value, ok := e.decoded.Load(object); ok {
		return value.(cty.Value)
	}
	value := Decode(s, object)
	e.decoded.Store(object, value)
	return value
}
