package order

import (
	"loam/internal/addr"
	"loam/internal/engine/change"
	"loam/internal/lang/graph"
)

// lateAcrossParts lists the early deletes that create_before_destroy in another part makes late, as it would in one
// configuration, even though the object that has it is only updated. It follows the outputs that are named, so that
// nothing else is replaced in an order which its own root has not asked for.
func (s *set) lateAcrossParts(early map[Scope][]deletion) (found []deletion) {
	if len(s.parts) == 1 || len(early) == 0 {
		return nil
	}
	seen := map[*graph.Node]bool{}
	for i, part := range s.parts {
		for _, n := range part.Graph.Nodes {
			if n.Kind != graph.ResourceNode || !n.Resource.CreateBeforeDestroy {
				continue
			}
			s.walkUpstream(i, n, seen, func(scope Scope) {
				found = append(found, early[scope]...)
			})
		}
		found = append(found, s.formerlyUsedByLate(i, early)...)
	}
	return found
}

// walkUpstream visits the block of every resource that a node depends on, through the outputs of other parts too.
func (s *set) walkUpstream(part int, n *graph.Node, seen map[*graph.Node]bool, visit func(Scope)) {
	if seen[n] {
		return
	}
	seen[n] = true
	if n.Kind == graph.ResourceNode {
		visit(Scope{part: part, block: n.Resource.Block, everywhere: true})
	}
	for _, dep := range n.Deps {
		s.walkUpstream(part, dep, seen, visit)
	}
	for _, use := range n.Uses {
		if use.Node.Kind != graph.ResourceNode {
			continue
		}
		for _, source := range s.parts[part].Reads[use.Node.Resource.Block] {
			for _, output := range s.parts[source].Graph.Root.Nodes {
				if output.Kind == graph.OutputNode && use.MayTakeOutput(output.Output.Name) {
					s.walkUpstream(source, output, seen, visit)
				}
			}
		}
	}
}

// formerlyUsedByLate lists the objects of other parts that go away, and that an updated object which was stored with
// create_before_destroy may have used. In one configuration they would have been stored with it too.
func (s *set) formerlyUsedByLate(part int, early map[Scope][]deletion) (found []deletion) {
	plan := s.parts[part].Plan
	var blocks []addr.Block
	for _, c := range plan.Resources {
		if stored := plan.Prior.Objects[c.Addr]; c.Action == change.Update && stored != nil && stored.CreateBeforeDestroy {
			blocks = append(blocks, stored.Dependencies.Blocks()...)
		}
	}
	if len(blocks) == 0 {
		return nil
	}
	for _, scope := range s.foreign(part, blocks, likely) {
		for _, used := range early[scope] {
			if used.Action == change.Delete {
				found = append(found, used)
			}
		}
	}
	return found
}
