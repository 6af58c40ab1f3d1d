package inspect

import (
	"math"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"loam/internal/addr"
	"loam/internal/diag"
	"loam/internal/engine"
	"loam/internal/lang/eval"
	"loam/internal/lang/graph"
	"loam/internal/mark"
	"loam/internal/provider"
	"loam/internal/provider/schema"
)

// defaultLimit is how many objects a list block finds unless it says otherwise.
const defaultLimit = 100

// Listing is one instance of a list block, and what it has found.
type Listing struct {
	Addr     addr.Instance
	Provider addr.ProviderInstance
	Schema   *schema.Schema // of the objects
	Config   cty.Value      // with its marks
	Limit    int64
	Found    []provider.Listed
}

// Lister is told of each listing before the provider is asked, and after it has answered. It is called from any goroutine.
type Lister interface {
	ListStarted(*Listing)
	ListEnded(*Listing)
}

// Query runs the list blocks, and returns those that succeeded, in order.
func (s *Survey) Query(lister Lister) []*Listing {
	s.lister = lister
	blocks := slices.DeleteFunc(slices.Clone(s.p.Graph.Root.Nodes), func(n *graph.Node) bool {
		return n.Kind != graph.ResourceNode || n.Resource.Addr.Mode != addr.List
	})
	s.Each(len(blocks), func(i int) { s.p.Root.Force(blocks[i]) })
	slices.SortFunc(s.listed, func(a, b *Listing) int { return a.Addr.Compare(b.Addr) })
	return s.listed
}

func (s *Survey) list(m *eval.Module, n *graph.Node) (cty.Value, bool) {
	expansion, ok := s.p.Expand(m, n)
	if !ok {
		return cty.NilVal, false
	}
	return s.p.Collect(n, expansion, func(each eval.Instance) (cty.Value, bool) {
		if i, ok := s.p.Instance(m, n.Resource, each); ok {
			return s.listInstance(i)
		}
		return cty.NilVal, false
	})
}

func (s *Survey) listInstance(i *engine.Instance) (cty.Value, bool) {
	config, ok := i.Config()
	if !ok {
		return cty.NilVal, false
	}
	if !config.Value.IsWhollyKnown() {
		return cty.NilVal, i.Report(diag.Errorf(i.Resource.Range, "List configuration is not known",
			"The config block depends on values that are not known until apply. Apply what it refers to first."))
	}
	l := &Listing{Addr: i.Addr, Provider: i.Provider}
	l.Config, _ = i.Resource.Config.Value(i.Scope) // Config has reported any error
	l.Config = engine.Marked(i.Resource.Schema, l.Config, nil)
	include, diags := setting(i, i.Resource.IncludeResource, "include_resource", cty.False)
	limit, more := setting(i, i.Resource.Limit, "limit", cty.NumberIntVal(defaultLimit))
	diags = diags.Extend(more)
	i.Report(diags)
	if diags.HasErrors() {
		return cty.NilVal, false
	}
	l.Limit, _ = limit.AsBigFloat().Int64()
	if l.Limit < 0 || !limit.AsBigFloat().IsInt() {
		return cty.NilVal, i.Report(diag.Errorf(i.Resource.Limit.Range(), "Invalid limit",
			"The limit must be a whole number, 0 or more."))
	}
	managed := addr.Group{Resource: addr.Resource{Type: i.Addr.Type, Name: i.Addr.Name}}
	l.Schema, diags = s.p.SchemaOf(s.ctx, i.Provider.Provider, managed.Instance(addr.Key{}).Current())
	i.Report(diags)
	if diags.HasErrors() {
		return cty.NilVal, false
	}
	s.lister.ListStarted(l)
	request := provider.ListRequest{
		Type: i.Addr.Type, Config: config.Value, IncludeResource: include.True(), Limit: l.Limit,
	}
	l.Found, diags = s.ask(i.Reading(), request)
	i.Report(diags)
	if diags.HasErrors() {
		return cty.NilVal, false
	}
	s.lister.ListEnded(l)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listed = append(s.listed, l)
	return l.value(), true
}

// setting evaluates a meta-argument, which has the type of its fallback.
func setting(i *engine.Instance, expr hcl.Expression, name string, fallback cty.Value) (cty.Value, hcl.Diagnostics) {
	if expr == nil {
		return fallback, nil
	}
	value, diags := expr.Value(i.Scope)
	if diags.HasErrors() || value.IsNull() {
		return fallback, diags
	}
	value, err := convert.Convert(mark.Strip(value), fallback.Type())
	if err != nil || !value.IsKnown() {
		return fallback, diag.Errorf(expr.Range(), "Invalid "+name,
			"The %s must be a %s that is known without an apply.", name, fallback.Type().FriendlyName())
	}
	return value, diags
}

// value is what a reference to the instance gives.
func (l *Listing) value() cty.Value {
	data := make([]cty.Value, len(l.Found))
	for i, found := range l.Found {
		members := map[string]cty.Value{"display_name": cty.StringVal(found.DisplayName), "identity": found.Identity}
		if found.Value != cty.NilVal {
			members["state"] = engine.Marked(l.Schema, found.Value, nil)
		}
		data[i] = cty.ObjectVal(members)
	}
	return cty.ObjectVal(map[string]cty.Value{"data": cty.TupleVal(data)})
}

func (s *Survey) ask(what engine.Reading, request provider.ListRequest) (found []provider.Listed, diags hcl.Diagnostics) {
	if request.Limit == 0 { // which a provider may take for no limit
		return nil, nil
	}
	diags = s.p.Read(what, func() (bool, hcl.Diagnostics) {
		found = nil
		return false, what.Process.List(s.ctx, request, func(one provider.Listed) {
			if one.Identity != cty.NilVal {
				found = append(found, one)
			}
		})
	})
	return found, diags
}

// ListAll finds every object of a type whose list resource has the given schema, with no arguments.
// If the provider wants some, it reports that and finds nothing.
func (s *Survey) ListAll(
	by addr.ProviderInstance, typeName string, arguments *schema.Block,
) (found []provider.Listed, needsArguments bool, diags hcl.Diagnostics) {
	at := addr.Group{Resource: addr.Resource{Mode: addr.List, Type: typeName, Name: "all"}}.Instance(addr.Key{})
	process, ok := s.p.Provider(by, at.Current())
	if !ok {
		return nil, false, nil
	}
	for _, a := range arguments.Attributes {
		needsArguments = needsArguments || a.Required
	}
	if needsArguments || process.Validate(s.ctx, addr.List, typeName, arguments.Empty()).HasErrors() {
		return nil, true, nil
	}
	what := engine.Reading{Addr: at, Provider: by, Process: process, Schema: arguments}
	found, diags = s.ask(what, provider.ListRequest{Type: typeName, Config: arguments.Empty(), Limit: math.MaxInt32})
	return found, false, diags
}
