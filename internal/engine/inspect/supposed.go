package inspect

import (
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"loam/internal/addr"
	"loam/internal/engine"
	"loam/internal/engine/change"
	"loam/internal/engine/propose"
	"loam/internal/lang/eval"
	"loam/internal/lang/graph"
	"loam/internal/mark"
	"loam/internal/provider"
	"loam/internal/provider/schema"
)

// supposed is one instance with a change, within a supposition. It evaluates and asks no more than it must.
type supposed struct {
	*supposition
	change    *change.Resource
	module    *eval.Module
	resource  *graph.Resource
	instances func() map[addr.Key]eval.Instance

	evaluated, known bool
	config           cty.Value // with its marks
}

// configured evaluates the arguments, and reports whether they are wholly known, write-only ones aside.
func (s *supposed) configured() bool {
	if s.evaluated {
		return s.known
	}
	s.evaluated = true
	each, ok := s.instances()[s.change.Addr.Key]
	if !ok {
		return false
	}
	config, diags := s.resource.Config.Value(each.In(s.module.Scope(s.resource.Node)))
	s.config = config
	if diags.HasErrors() {
		return false
	}
	s.known = config.IsWhollyKnown() ||
		propose.WithoutWriteOnly(s.resource.Schema.Block, mark.Strip(config)).IsWhollyKnown()
	return s.known
}

// instance configures the instance's provider if its arguments are known. The given block says what is ignored.
func (s *supposed) instance(resource *graph.Resource) (*engine.Instance, bool) {
	if !s.configured() {
		return nil, false
	}
	return s.fork.Instance(s.module, resource, s.instances()[s.change.Addr.Key])
}

// leaves reports whether the provider would leave an object as it is.
func (s *supposed) leaves(prior provider.Object, resource *graph.Resource) bool {
	i, ok := s.instance(resource)
	if !ok {
		return false
	}
	planned, ok := i.Plan(prior, mark.Strip(s.config))
	return ok && propose.Same(prior.Value, planned.Value)
}

// settle returns the value that the instance has if it turns out to need no change.
func (s *supposed) settle() (cty.Value, bool) {
	c := s.change
	if s.offered[c] {
		if planned, ok := s.created(); ok {
			return s.substitute(Offer{c, planned, s.fits})
		}
	}
	switch {
	case c.Action == change.NoOp:
		return c.After, true
	case c.Action == change.Update || c.Reason == change.ReplaceCannotUpdate:
		now := s.Progress().Refreshed(c.Addr.Instance)
		return c.Before, now != nil && s.leaves(now.Object, s.resource)
	case c.Action == change.Read:
		return s.read()
	}
	return cty.NilVal, false
}

// read reads a data source that was left to the apply, if nothing that it depends on changes any more.
func (s *supposed) read() (cty.Value, bool) {
	i, ok := s.instance(s.resource)
	if !ok || slices.ContainsFunc(s.Graph.Dependencies(s.resource.Node).Blocks(), s.stillChanges) {
		return cty.NilVal, false
	}
	return i.Peek(mark.Strip(s.config))
}

// fits is Offer.Fits. It asks with a copy of the block that ignores nothing.
func (s *supposed) fits(deleted *change.Resource) bool {
	strict, written := *s.resource, *s.resource.Resource
	written.IgnoreAll, written.IgnoreChanges, strict.Resource = false, nil, &written
	return s.leaves(s.Progress().Refreshed(deleted.Addr.Instance).Object, &strict)
}

// created is what the instance would be created as, by its configuration as it is now.
func (s *supposed) created() (Attributes, bool) {
	c, block := s.change, s.resource.Schema.Block
	if !c.Action.Creates() {
		return s.createdAfresh()
	}
	var written []string // what was unknown only because its argument was
	for _, names := range [][]string{block.AttributeNames(), block.BlockNames()} {
		for _, name := range names {
			a := block.Attributes[name]
			if a != nil && !a.Optional && !a.Required || c.After.GetAttr(name).IsWhollyKnown() {
				continue
			}
			if !s.configured() {
				return nil, false
			}
			v, _ := s.config.GetAttr(name).Unmark()
			switch {
			case isLeftToProvider(a, v):
			case a != nil && plannedAsWritten(a, v):
				written = append(written, name)
			default:
				return s.createdAfresh()
			}
		}
	}
	return func(name string) cty.Value {
		if slices.Contains(written, name) {
			return s.config.GetAttr(name)
		}
		return c.After.GetAttr(name)
	}, true
}

func (s *supposed) createdAfresh() (Attributes, bool) {
	i, ok := s.instance(s.resource)
	if !ok {
		return nil, false
	}
	planned, ok := i.Plan(provider.Object{Value: cty.NullVal(s.resource.Schema.Block.Type())}, mark.Strip(s.config))
	return planned.Value.GetAttr, ok
}

// isLeftToProvider reports whether an argument is computed and unset. If a is nil, v holds nested blocks,
// and it reports whether there are none.
func isLeftToProvider(a *schema.Attribute, v cty.Value) bool {
	if a != nil {
		return v.IsNull() && a.Computed
	}
	return !v.IsNull() && v.Type().IsCollectionType() && v.LengthInt() == 0
}

// plannedAsWritten reports whether a provider has nothing to fill in or respell in an argument, and so need not be asked.
func plannedAsWritten(a *schema.Attribute, v cty.Value) bool {
	switch {
	case a.Nested != nil || v.IsNull():
		return false
	case a.Type == cty.String:
		return !strings.ContainsAny(v.AsString(), "{\n")
	}
	return !a.Type.IsCollectionType() || a.Type.ElementType().IsPrimitiveType()
}
