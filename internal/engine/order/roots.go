package order

import (
	"slices"

	"loam/internal/lang/graph"
)

// followRoots makes each terraform_remote_state wait for the outputs that it reads, and the whole part for the
// roots that it depends on.
func (b *builder) followRoots(all []*builder) {
	for block, sources := range b.Reads {
		reader := b.Graph.Resource(block)
		if reader == nil {
			continue
		}
		for _, source := range sources {
			b.followOutputs(reader, all[source])
		}
	}
	for _, source := range b.After {
		b.edge(all[source].wholeSpan().end, b.wholeSpan().start)
	}
}

// followOutputs puts a terraform_remote_state after all the outputs of its source. If some of those fail, it is read
// all the same, and only what may take a failed one is held up.
func (b *builder) followOutputs(reader *graph.Resource, source *builder) {
	ended := b.add(Step{Lenient: true})
	// An output that comes too late for the read stays old for the reader, so nothing that takes it may run.
	afterOutputs := func(wanted func(name string) bool) int {
		step := source.afterOutputs(wanted)
		b.steps[ended].Forfeits = append(b.steps[ended].Forfeits, step)
		return step
	}
	evaluated := afterOutputs(func(string) bool { return true })
	b.edge(evaluated, ended)
	b.before(reader.Node, ended)
	if len(reader.Postconditions) > 0 {
		b.before(reader.Node, evaluated)
	}
	for _, n := range b.Graph.Nodes {
		if !slices.Contains(n.Deps, reader.Node) {
			continue
		}
		uses := slices.DeleteFunc(slices.Clone(n.Uses), func(use graph.Use) bool { return use.Node != reader.Node })
		switch {
		case n.Kind == graph.TriggerNode: // whose actions do not wait for the node itself
			b.before(reader.Node, evaluated)
		case len(uses) == 0 || waitsFor(n, reader.Node):
			b.before(n, evaluated)
		default:
			b.before(n, afterOutputs(func(name string) bool {
				return slices.ContainsFunc(uses, func(use graph.Use) bool { return use.MayTakeOutput(name) })
			}))
		}
	}
}

// waitsFor reports whether a resource waits for the whole of another, as with depends_on.
func waitsFor(n, other *graph.Node) bool {
	return n.Kind == graph.ResourceNode && len(n.Resource.DependsOn) > 0 && slices.Contains(n.Resource.Waits, other)
}

// before puts a step before a node, in every instance of its module.
func (b *builder) before(n *graph.Node, step int) {
	for _, instance := range b.modules[n.Module] {
		b.edge(step, b.spans[vertex{n, instance}].start)
	}
}

// afterOutputs adds a step that follows some of the part's root outputs.
func (b *builder) afterOutputs(wanted func(name string) bool) int {
	done := b.add(Step{})
	for _, n := range b.Graph.Root.Nodes {
		if n.Kind == graph.OutputNode && wanted(n.Output.Name) {
			b.edge(b.spans[vertex{node: n}].end, done)
		}
	}
	return done
}

func (b *builder) wholeSpan() span {
	if b.whole != (span{}) {
		return b.whole
	}
	b.whole = b.span()
	for _, n := range b.Graph.Nodes {
		for _, instance := range b.modules[n.Module] {
			if s := b.spans[vertex{n, instance}]; n.Kind == graph.ResourceNode {
				b.edge(b.whole.start, s.start)
				b.edge(s.end, b.whole.end)
			}
		}
	}
	return b.whole
}
