package roots

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/addr"
	"loam/internal/diag"
	"loam/internal/engine/inspect"
	"loam/internal/engine/plan"
)

// Link narrows the set, finds which root reads which, and puts them in order. It takes no lock.
// It refuses a cycle, two roots on one state, and a root whose runs happen on a server.
func (s *Set) Link(ctx context.Context, choice Choice) Reports {
	reports := s.choose(ctx, choice, true)
	if reports.HasErrors() {
		return reports
	}
	s.dropLeftOut()
	return append(reports, s.order()...)
}

// survey finds every root's state, and what it reads. The errors are kept, since they count only if the root is chosen.
func (s *Set) survey(ctx context.Context) {
	s.attempt(func(root *Root) hcl.Diagnostics { return root.identify(ctx) })
	s.index()
	s.attempt(func(root *Root) hcl.Diagnostics { return s.findReads(ctx, root) })
	s.attempt(func(root *Root) hcl.Diagnostics { return s.recallReads(ctx, root) })
	for _, root := range s.Roots {
		root.noteLags()
	}
}

// attempt does some work for each root that has had no trouble. A plan repeats the warnings.
func (s *Set) attempt(work func(*Root) hcl.Diagnostics) {
	s.Each(func(root *Root) hcl.Diagnostics {
		if root.trouble.HasErrors() {
			return nil
		}
		if bug := diag.Guard(func() { root.trouble = diag.Errors(work(root)) }); bug != nil {
			root.trouble = bug
		}
		return nil
	})
}

func (r *Root) identify(ctx context.Context) hcl.Diagnostics {
	runner, diags := r.Project.States.Runner(ctx)
	if runner != nil {
		r.server = fmt.Sprint(runner.Host())
	}
	current, more := r.Project.States.Store(ctx)
	if diags.HasErrors() || more.HasErrors() {
		return diag.Sorted(diags.Extend(more))
	}
	r.identity = current.Identity()
	return nil
}

// index finds the roots by their states.
func (s *Set) index() {
	s.byIdentity = map[string]*Root{}
	for _, root := range s.Roots {
		if root.identity != "" {
			s.byIdentity[root.identity] = root
		}
	}
}

func byIdentity(a, b *Root) int { return strings.Compare(a.identity, b.identity) }

// order refuses the chosen roots if they cannot be planned as one, and otherwise sorts them.
func (s *Set) order() (reports Reports) {
	s.index()
	for _, root := range s.Roots {
		reports = append(reports, root.refusal()...)
	}
	for _, root := range slices.Concat(s.Roots, s.LeftOut) {
		if twin := s.byIdentity[root.identity]; twin != nil && twin != root {
			reports = append(reports, aboutSet("Two roots have one state",
				"%s and %s both keep their state at %s. Give each a state of its own.", root.Name, twin.Name, root.identity)...)
		}
	}
	if reports.HasErrors() {
		return reports
	}
	for _, root := range s.Roots {
		if cycle := pathTo(root, root, map[*Root]bool{}); cycle != nil {
			return reportOf(nil, cycleError(append([]*Root{root}, cycle...)))
		}
	}
	linkFormerReads(s.Roots)
	s.Roots = inOrder(s.Roots)
	return nil
}

func (r *Root) refusal() Reports {
	if r.server != "" {
		return reportOf(r, diag.Errorf(diag.Nowhere(), "A root runs on a server",
			"The plans and applies of %s run on %s, so it cannot be planned with other roots. Choose the others with -root.",
			r.Name, r.server))
	}
	return reportOf(r, r.trouble)
}

func (s *Set) findReads(ctx context.Context, root *Root) hcl.Diagnostics {
	p := root.Project
	e, diags := p.Engine(ctx)
	if diags.HasErrors() {
		return diags
	}
	defer e.Close() // which ends a provider that was started for its schemas
	variables, more := p.Variables.Given(ctx)
	diags = diags.Extend(more)
	if diags.HasErrors() {
		return diags
	}
	current, _ := p.States.Store(ctx) // Identify has reported any error
	stored, err := current.Peek(ctx)
	if err != nil {
		return diags.Extend(diag.FromErr("Cannot read the state", err))
	}
	options := plan.Options{State: stored, Variables: variables}
	root.stored = storedOutputs{own: stored.Outputs, edited: inspect.OutputsAreEdited(ctx, e, options)}
	for _, read := range inspect.RemoteReads(ctx, e, options) {
		if read.Unknown {
			root.unsure = true
			continue
		}
		identity, _ := p.States.Identify(ctx, read.RemoteState) // a plan reports a state that cannot be opened
		switch source := s.byIdentity[identity]; {
		case source == nil || source == root:
		case read.Stored:
			root.formerly = append(root.formerly, link{read.Block, source})
			root.stored.read = append(root.stored.read, readOutputs{source, read.Outputs})
		default:
			root.addRead(read.Block, source)
		}
	}
	return diags
}

func (r *Root) addRead(block addr.Block, source *Root) {
	if !slices.Contains(r.reads[block], source) {
		r.reads[block] = append(r.reads[block], source)
	}
}

// Reads lists, by name, the roots whose outputs this one reads, or has read when it was last applied.
func (r *Root) Reads() []*Root {
	var sources []*Root
	for _, read := range r.reads {
		sources = append(sources, read...)
	}
	slices.SortFunc(sources, func(a, b *Root) int { return strings.Compare(a.Name, b.Name) })
	return slices.Compact(sources)
}

// Before lists the roots that this one reads or depends on.
func (r *Root) Before() []*Root { return append(r.Reads(), r.DependsOn...) }

// pathTo lists the roots by which one root comes after another, ending with that other. It is nil if it does not.
func pathTo(from, to *Root, seen map[*Root]bool) []*Root {
	for _, next := range from.Before() {
		if next == to {
			return []*Root{to}
		}
		if seen[next] {
			continue
		}
		seen[next] = true
		if rest := pathTo(next, to, seen); rest != nil {
			return append([]*Root{next}, rest...)
		}
	}
	return nil
}

func cycleError(cycle []*Root) hcl.Diagnostics {
	return diag.Errorf(diag.Nowhere(), "Roots need each other in a cycle",
		"Each of these reads or depends on the next: %s. None can be planned first; move what they share into one of them.",
		strings.Join(Names(cycle), ", "))
}

// inOrder puts each root after those that it needs, and otherwise keeps their order.
func inOrder(roots []*Root) []*Root {
	var sorted []*Root
	placed := map[*Root]bool{}
	var place func(*Root)
	place = func(root *Root) {
		if placed[root] {
			return
		}
		placed[root] = true
		for _, before := range root.Before() {
			place(before)
		}
		sorted = append(sorted, root)
	}
	for _, root := range roots {
		place(root)
	}
	return sorted
}
