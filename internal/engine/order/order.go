// Package order is the one place that says in which order a plan's changes are made.
//
// C is a create or update, and D a delete, which is early or late. "b uses a" is stored or configured, transitively.
//
//	b's configuration depends on a   C(a), C(b)
//	b uses a                         D(b), D(a)
//	x is replaced                    early: D(x), C(x); late: reversed
//	b uses a                         early D(a): D(a), C(b); late: reversed
//	b uses a                         early D(b): D(b), C(a); late: reversed
//	D(b) is late and b uses a        D(a) is late too
//	a provider                       after what its configuration refers to, before its operations
//
// Several plans can be ordered as one. An object that depends on a terraform_remote_state then uses all that the
// outputs of the other root depend on, and create_before_destroy spreads through the outputs that it names.
//
// Two instances of one module do not use each other. Early deletes thus come before creates, and late ones after,
// so only the order among deletes and a provider's needs can close a cycle; the weakest edges of one give way.
package order

import (
	"slices"

	"loam/internal/addr"
	"loam/internal/engine/change"
	"loam/internal/lang/graph"
)

// Kind is what a step does.
type Kind uint8

// The kinds of step.
const (
	Join       Kind = iota // nothing: it keeps the number of edges linear
	Evaluate               // a node that is no resource
	Make                   // create, update or read
	Verify                 // check the conditions of an object that does not change
	Remove                 // delete or forget
	RunActions             // run the actions that follow a Make
)

// Step is one vertex of the apply.
type Step struct {
	Kind   Kind
	Part   int // which of the plans it belongs to
	Module addr.ModuleInstance
	Node   *graph.Node // of an Evaluate
	Change *change.Resource
	Next   []int // the steps that wait for this one
	Waits  int   // how many steps this one waits for
	// Lenient is set on a Join that is passed even if what it waits for has failed, once nothing else can be done.
	Lenient bool
	// Forfeits are the steps that must never run if they still wait when this one is passed in that way.
	Forfeits []int
}

// span is the joins before and after some steps.
type span struct {
	start, end int
}

type vertex struct {
	node   *graph.Node
	module addr.ModuleInstance
}

// builder lays out the steps of one part.
type builder struct {
	*dag
	Part
	index   int
	modules map[*graph.Module][]addr.ModuleInstance
	inner   map[vertex][]addr.ModuleInstance // the instances that an expand node makes
	spans   map[vertex]span
	uses    *uses
	whole   span // around all that it makes; only if another root depends on it, or it on another
}

// Build lays out the apply of plans that Settle has seen. The steps have no cycle.
func Build(parts ...Part) []Step {
	d := &dag{}
	u := newUses(newSet(parts), d)
	builders := make([]*builder, len(parts))
	for i, part := range parts {
		d.part = i
		builders[i] = &builder{dag: d, Part: part, index: i, uses: u}
		builders[i].addNodes()
		builders[i].addChanges()
	}
	for _, b := range builders {
		d.part = b.index
		b.followRoots(builders)
	}
	u.connect()
	return d.finish()
}

func (b *builder) addNodes() {
	b.modules = map[*graph.Module][]addr.ModuleInstance{b.Graph.Root: {{}}}
	b.inner, b.spans = map[vertex][]addr.ModuleInstance{}, map[vertex]span{}
	for _, instance := range b.Plan.Modules {
		if m := b.Graph.Module(instance.Module()); m != nil {
			caller, _ := instance.Split()
			call := vertex{m.Expand, caller}
			b.modules[m] = append(b.modules[m], instance)
			b.inner[call] = append(b.inner[call], instance)
		}
	}
	for _, n := range b.Graph.Nodes {
		for _, instance := range b.modules[n.Module] {
			b.addNode(vertex{n, instance})
		}
	}
}

func (b *builder) addNode(v vertex) {
	var s span
	if v.node.Kind == graph.ResourceNode {
		s = b.span()
	} else {
		s.start = b.add(Step{Kind: Evaluate, Module: v.module, Node: v.node})
		s.end = s.start
	}
	b.spans[v] = s
	for _, dep := range v.node.Deps {
		if v.node.Kind == graph.GatherNode && dep.Module == v.node.Child {
			for _, child := range b.inner[vertex{dep.Module.Expand, v.module}] {
				b.edge(b.spans[vertex{dep, child}].end, s.start)
			}
			continue
		}
		holder := v.module
		for m := v.node.Module; m != dep.Module; m = m.Outer {
			holder, _ = holder.Split()
		}
		b.edge(b.spans[vertex{dep, holder}].end, s.start)
	}
}

func (b *builder) addChanges() {
	plan := b.Plan
	triggered := map[addr.Instance][]*change.Invocation{}
	for _, invocation := range plan.Invocations {
		if invocation.Trigger != nil {
			triggered[invocation.Trigger.Resource] = append(triggered[invocation.Trigger.Resource], invocation)
		}
	}
	made := map[addr.Instance]int{}
	for _, c := range plan.Resources { // a current object comes before its deposed ones
		resource := b.Graph.Resource(c.Addr.Block())
		switch {
		case c.Action == change.NoOp && resource != nil && len(resource.Preconditions)+len(resource.Postconditions) > 0:
			step := b.add(Step{Kind: Verify, Module: c.Addr.Module, Change: c})
			b.within(b.spans[vertex{resource.Node, c.Addr.Module}], step)
		case makes(c):
			step := b.add(Step{Kind: Make, Module: c.Addr.Module, Change: c})
			b.within(b.spans[vertex{resource.Node, c.Addr.Module}], step)
			made[c.Addr.Instance] = step
			if c.Action != change.Read {
				b.uses.addMake(b.index, c, step)
			}
			if len(triggered[c.Addr.Instance]) > 0 {
				b.addActions(resource, c, step)
			}
		case c.Action == change.Forget:
			b.add(Step{Kind: Remove, Change: c})
		}
		if c.DeletesNow() {
			b.addDelete(c, made, triggered[c.Addr.Instance])
		}
	}
}

func makes(c *change.Resource) bool {
	return c.Action.Creates() || c.Action == change.Update || c.Action == change.Read
}

// addActions lets the actions of one instance run even if another instance fails, unless they refer to the resource.
func (b *builder) addActions(resource *graph.Resource, c *change.Resource, made int) {
	step := b.add(Step{Kind: RunActions, Module: c.Addr.Module, Change: c})
	b.edge(made, step)
	b.weakEdge(step, b.spans[vertex{resource.Node, c.Addr.Module}].end, afterActions)
	for _, dep := range resource.Trigger.Deps {
		if dep != resource.Node && dep.Module == resource.Node.Module {
			b.edge(b.spans[vertex{dep, c.Addr.Module}].end, step)
		}
	}
}

func (b *builder) addDelete(c *change.Resource, made map[addr.Instance]int, actions []*change.Invocation) {
	step := b.add(Step{Kind: Remove, Change: c})
	b.uses.addDelete(b.index, c, step)
	if making, ok := made[c.Addr.Instance]; ok && c.Late {
		b.edge(making, step)
	} else if ok {
		b.edge(step, making)
	}
	b.awaitProvider(c.Provider, step)
	for _, invocation := range actions {
		if invocation.Accompanies(c.Addr) {
			b.awaitProvider(invocation.Provider, step)
		}
	}
}

// awaitProvider puts a delete after all that a provider's configuration refers to.
func (b *builder) awaitProvider(provider addr.ProviderInstance, step int) {
	if n := b.Graph.Provider(provider.ProviderConfig); n != nil && !slices.Contains(b.Plan.EarlyProviders, provider) {
		if s, ok := b.spans[vertex{n, n.Module.Path.Unkeyed()}]; ok {
			b.edge(s.end, step)
		}
	}
}
