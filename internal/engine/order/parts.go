package order

import (
	"maps"
	"slices"

	"loam/internal/addr"
	"loam/internal/engine/change"
	"loam/internal/lang/graph"
	"loam/internal/state"
)

// Part is one root's plan among those that are ordered as one. It names the others by their place in the list,
// and they do not depend on each other in a cycle.
type Part struct {
	Name  string
	Graph *graph.Graph
	Plan  *change.Plan
	Reads map[addr.Block][]int // the parts that each terraform_remote_state reads, or read when it was stored
	After []int                // the parts that it depends on as a whole
	// ReadersLag says that some of its readers may have been made from other outputs than those that it is planned from.
	ReadersLag bool
}

// reach says how much an output is taken to have depended on when it was stored, which no state records.
type reach uint8

const (
	// likely is what the outputs depend on now, and what goes away.
	likely reach = iota
	// possible is also what is replaced, and what the part reads of others. It only keeps deletes in order.
	possible
)

// exposure is one part's outputs, at one reach.
type exposure struct {
	part  int
	reach reach
}

// set answers what the objects of some parts use.
type set struct {
	parts   []Part
	exposed map[exposure][]Scope // what a part's outputs depend on, in other parts too
	whole   map[int][]Scope      // all of a part, and all that it uses
}

func newSet(parts []Part) *set {
	return &set{parts: parts, exposed: map[exposure][]Scope{}, whole: map[int][]Scope{}}
}

// foreign lists the scopes of other parts that are used through some of a part's blocks.
func (s *set) foreign(part int, blocks []addr.Block, far reach) (scopes []Scope) {
	if len(s.parts) == 1 {
		return nil
	}
	for _, block := range blocks {
		for _, source := range s.parts[part].Reads[block] {
			scopes = append(scopes, s.exposedBy(source, far)...)
		}
	}
	for _, source := range s.parts[part].After {
		scopes = append(scopes, s.allOf(source)...)
	}
	return scopes
}

// exposedBy lists what a part's outputs depend on, or may have depended on when they were stored.
func (s *set) exposedBy(part int, far reach) []Scope {
	if scopes, known := s.exposed[exposure{part, far}]; known {
		return scopes
	}
	g, plan := s.parts[part].Graph, s.parts[part].Plan
	var blocks []addr.Block
	for _, n := range g.Root.Nodes {
		if n.Kind == graph.OutputNode {
			blocks = append(blocks, g.Dependencies(n).Blocks()...)
		}
	}
	changed := s.parts[part].outputsChange()
	for _, c := range plan.Resources {
		gone := c.Action == change.Delete && (changed || g.Resource(c.Addr.Block()) == nil)
		replaced := c.Action.Deletes() && changed && far == possible
		if gone || replaced {
			blocks = append(blocks, c.Addr.Block())
			blocks = append(blocks, plan.Prior.Objects[c.Addr].Dependencies.Blocks()...)
		}
	}
	if changed && far == possible {
		blocks = slices.AppendSeq(blocks, maps.Keys(s.parts[part].Reads))
	}
	scopes := s.scopesOf(part, blocks, far)
	s.exposed[exposure{part, far}] = scopes
	return scopes
}

// outputsChange reports whether the part's readers may have been made from other outputs than it will have.
func (p Part) outputsChange() bool {
	changes := func(output *change.Output) bool { return output.Action != change.NoOp }
	return p.ReadersLag || p.Plan.Mode == change.Normal && (p.Plan.Round > 0 || slices.ContainsFunc(p.Plan.Outputs, changes))
}

func (s *set) allOf(part int) []Scope {
	if scopes, known := s.whole[part]; known {
		return scopes
	}
	var blocks []addr.Block
	for _, c := range s.parts[part].Plan.Resources {
		blocks = append(blocks, c.Addr.Block())
	}
	for block := range s.parts[part].Reads {
		blocks = append(blocks, block)
	}
	s.whole[part] = s.scopesOf(part, blocks, likely)
	return s.whole[part]
}

// scopesOf lists, once each, some of a part's blocks and what is used through them.
func (s *set) scopesOf(part int, blocks []addr.Block, far reach) []Scope {
	blocks = state.NewDependencies(blocks).Blocks()
	var scopes []Scope
	for _, block := range blocks {
		scopes = append(scopes, Scope{part: part, block: block, everywhere: true})
	}
	seen := map[Scope]bool{}
	for _, scope := range s.foreign(part, blocks, far) {
		if !seen[scope] {
			seen[scope] = true
			scopes = append(scopes, scope)
		}
	}
	return scopes
}

// userOf describes the object of a change, which may not be made yet.
func (s *set) userOf(part int, c *change.Resource) user {
	u := user{part: part, block: c.Addr.Block(), module: c.Addr.Module, provider: c.Provider.ProviderConfig}
	if object := s.parts[part].Plan.Prior.Objects[c.Addr]; object != nil {
		u.stored = object.Dependencies
	}
	g := s.parts[part].Graph
	if resource := g.Resource(u.block); resource != nil {
		u.configured = g.Dependencies(resource.Node)
	}
	return u
}

// usedBy lists all the scopes that a user uses, in its own part and in others.
func (s *set) usedBy(u user, far reach) []Scope {
	return append(u.scopes(), s.foreign(u.part, u.blocks(), far)...)
}
