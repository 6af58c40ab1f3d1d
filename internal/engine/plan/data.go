package plan

import (
	"slices"
	"sync"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/addr"
	"loam/internal/engine"
	"loam/internal/engine/change"
	"loam/internal/engine/propose"
	"loam/internal/lang/eval"
	"loam/internal/lang/graph"
	"loam/internal/state"
)

// reads is the part of a planner that reads data sources, or leaves them to the apply.
type reads struct {
	p *Planner

	mu      sync.Mutex
	pending map[*graph.Resource]func() bool // whether a resource has a change in any instance of its module
	sources map[addr.Group][]*OtherRoot     // of each terraform_remote_state that has read one
}

func (r *reads) plan(m *eval.Module, resource *graph.Resource, expansion eval.Expansion) (cty.Value, bool) {
	p, group := r.p, addr.Group{Module: m.Addr, Resource: resource.Addr}
	declared := p.declare(group, expansion)
	m.Expect(resource.Node)
	for _, obj := range p.groups[group] {
		obj.planned = true
		if !declared.keys[obj.addr.Key] && p.selected.instance(obj.addr.Instance) {
			p.setPrior(obj.addr, nil)
		}
	}
	waiting := sync.OnceValue(func() bool { return r.waitsForChange(m, resource) })
	return p.Collect(resource.Node, expansion, func(each eval.Instance) (cty.Value, bool) {
		if at := group.Instance(each.Key); !p.selected.instance(at) && p.options.Mode != change.Destroy {
			return p.storedInstance(resource, at), true
		}
		i, ok := p.Instance(m, resource, each)
		if !ok {
			return cty.NilVal, false
		}
		value, ok := r.planInstance(i, waiting)
		if !ok && resource.Check != nil {
			return eval.Unread(), true
		}
		return value, ok
	})
}

// planInstance reads a data source now, or leaves that to the apply if the answer could still change.
func (r *reads) planInstance(i *engine.Instance, waiting func() bool) (cty.Value, bool) {
	if !i.CheckPreconditions() {
		return cty.NilVal, false
	}
	config, ok := i.Config()
	if !ok {
		return cty.NilVal, false
	}
	switch known := config.Value.IsWhollyKnown(); {
	case !known && r.p.options.Mode != change.Normal:
		return r.p.storedInstance(i.Resource, i.Addr), true
	case !known:
		return r.readLater(i, change.ReadConfigUnknown, unread(i, config))
	case waiting():
		return r.readLater(i, change.ReadPending, unread(i, config))
	}
	return r.readNow(i, config)
}

// unread is a data source's value before it is read.
func unread(i *engine.Instance, config engine.Config) cty.Value {
	s := i.Resource.Schema
	return engine.Marked(s, propose.Unread(s.Block, config.Value), config.Sensitive)
}

func (r *reads) addRead(i *engine.Instance, reason change.Reason, after cty.Value) {
	r.p.add(&change.Resource{
		Addr: i.Addr.Current(), Previous: r.p.previousOf(i.Addr), Provider: i.Provider,
		Action: change.Read, Reason: reason, Before: cty.NullVal(i.Resource.Schema.Block.Type()),
		After: r.withSourceMarks(i, after),
	})
}

func (r *reads) readLater(i *engine.Instance, reason change.Reason, foreseen cty.Value) (cty.Value, bool) {
	r.p.setPrior(i.Addr.Current(), nil)
	r.addRead(i, reason, foreseen)
	return foreseen, i.CheckPostconditions(foreseen)
}

func (r *reads) readNow(i *engine.Instance, config engine.Config) (cty.Value, bool) {
	var stored *state.Object
	if obj := r.p.find(i.Addr); obj != nil {
		stored = obj.stored
	}
	value, object, ok := i.Read(config, stored)
	normal := r.p.options.Mode == change.Normal
	if i.Resource.Check != nil && normal { // a check is evaluated again after the apply
		if !ok {
			value = unread(i, config)
		}
		r.addRead(i, change.ReadInCheck, value)
	}
	if !ok {
		return cty.NilVal, false
	}
	r.noteSource(i)
	switch {
	case object != nil:
		r.p.setPrior(i.Addr.Current(), object)
	case normal && i.Resource.Check == nil: // it has got another root's planned outputs
		return r.readLater(i, change.ReadPending, value)
	}
	return value, i.CheckPostconditions(value)
}

// waitsForChange reports whether a data source must be read during the apply, because a change is pending in:
//   - a resource that its block names;
//   - anything upstream of whatever else its depends_on names, or that of its modules;
//   - anything upstream of it, if it has conditions.
func (r *reads) waitsForChange(m *eval.Module, resource *graph.Resource) bool {
	if r.p.options.Mode != change.Normal {
		return false
	}
	if r.waitsForRoots(m, resource) {
		return true
	}
	g := r.p.Graph
	changing := func(block addr.Block) bool { return r.changing(m, g.Resource(block)) }
	upstream := func(n *graph.Node) bool { return slices.ContainsFunc(g.Dependencies(n).Blocks(), changing) }
	if len(resource.Preconditions)+len(resource.Postconditions) > 0 {
		return upstream(resource.Node)
	}
	itself := func(n *graph.Node) bool { return n.Kind == graph.ResourceNode && r.changing(m, n.Resource) }
	callWaits := func(called *graph.Module) bool {
		return slices.ContainsFunc(called.Waits, itself) || slices.ContainsFunc(called.Waits, upstream)
	}
	for static := m.Static; static != nil; static = static.Outer {
		if callWaits(static) {
			return true
		}
	}
	for _, use := range resource.Node.Uses { // a reference to a whole module takes on the depends_on of its call
		if use.Node.Kind == graph.GatherNode && !slices.ContainsFunc(use.Rest, isName) && callWaits(use.Node.Child) {
			return true
		}
	}
	return slices.ContainsFunc(resource.Waits, func(n *graph.Node) bool {
		return itself(n) || n.Kind != graph.ResourceNode && upstream(n)
	})
}

func isName(step hcl.Traverser) bool {
	_, is := step.(hcl.TraverseAttr)
	return is
}

// changing reports whether a managed resource has a change pending. A resource of m's own module is looked at in m
// alone, and any other in every instance of its module.
func (r *reads) changing(m *eval.Module, resource *graph.Resource) bool {
	if resource.Addr.Mode != addr.Managed {
		return false
	}
	if resource.Node.Module == m.Static {
		return r.changingIn(m, resource)
	}
	r.mu.Lock()
	anywhere := r.pending[resource]
	if anywhere == nil {
		anywhere = sync.OnceValue(func() bool { return r.changingAnywhere(resource) })
		r.pending[resource] = anywhere
	}
	r.mu.Unlock()
	return anywhere()
}

func (r *reads) changingIn(m *eval.Module, resource *graph.Resource) bool {
	m.Force(resource.Node)
	planned := r.p.resultOf(addr.Group{Module: m.Addr, Resource: resource.Addr})
	return planned != nil && planned.pending
}

func (r *reads) changingAnywhere(resource *graph.Resource) bool {
	p := r.p
	modules, _ := p.Modules(resource.Node.Module)
	if slices.ContainsFunc(modules, func(m *eval.Module) bool { return r.changingIn(m, resource) }) {
		return true
	}
	goesWithItsModule := func(at addr.ModuleInstance) bool {
		return p.Module(at) == nil && p.selected.group(addr.Group{Module: at, Resource: resource.Addr})
	}
	return slices.ContainsFunc(p.storedIn()[resource.Block], goesWithItsModule)
}
