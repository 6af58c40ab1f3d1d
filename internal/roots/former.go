package roots

import (
	"cmp"
	"context"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/addr"
	"loam/internal/diag"
	"loam/internal/engine/change"
	"loam/internal/store/formerreads"
)

// link is one terraform_remote_state block's read of a root.
type link struct {
	block  addr.Block
	source *Root
}

// linkFormerReads adds what the stored objects were made from, so that they are deleted in order.
// What the configuration reads now counts for more, so a read that would close a cycle is left out.
func linkFormerReads(roots []*Root) {
	for _, root := range roots {
		root.Sources = root.Reads()
		for _, former := range root.formerly {
			if former.source != root && pathTo(former.source, root, map[*Root]bool{}) == nil {
				root.addRead(former.block, former.source)
			}
		}
	}
}

// everBefore is Before, with the roots that the stored objects were made from.
func (r *Root) everBefore() []*Root {
	before := r.Before()
	for _, former := range r.formerly {
		before = append(before, former.source)
	}
	return before
}

// recallReads takes up what an apply that did not finish has recorded of a root.
func (s *Set) recallReads(ctx context.Context, root *Root) hcl.Diagnostics {
	current, _ := root.Project.States.Store(ctx) // identify has reported any error
	recorded, err := formerreads.Load(ctx, current)
	if err != nil {
		return diag.FromErr("Cannot tell which roots an unfinished apply has left this one using", err)
	}
	root.recorded = recorded
	for _, read := range recorded {
		at, err := addr.ParseInstance(read.Block)
		if source := s.byIdentity[read.State]; err == nil && source != nil {
			root.formerly = append(root.formerly, link{at.Block(), source})
			source.readersLag.Store(true)
		}
	}
	return nil
}

// recordReads comes before a round. If that may delete what the root's changing objects were made from, it records
// where, for the apply after a failure.
func (r *Root) recordReads(ctx context.Context) hcl.Diagnostics {
	all := slices.Clone(r.recorded)
	used := usedByChanging(r.round.plan)
	for block, sources := range r.reads {
		if !used[block] {
			continue
		}
		for _, source := range upstream(sources) {
			read := formerreads.Read{Block: block.String(), State: source.identity}
			if mayDelete(source.round.plan) && !slices.Contains(all, read) {
				all = append(all, read)
			}
		}
	}
	if len(all) == len(r.recorded) {
		return nil
	}
	slices.SortFunc(all, func(a, b formerreads.Read) int {
		return cmp.Or(cmp.Compare(a.Block, b.Block), cmp.Compare(a.State, b.State))
	})
	current, _ := r.Project.States.Store(ctx) // it is locked
	if err := formerreads.Save(ctx, current, all); err != nil {
		return diag.FromErr("Cannot record which roots this one uses", err)
	}
	r.recorded = all
	return nil
}

// forgetReads removes the record once all of the root's objects have followed its sources.
func (r *Root) forgetReads(ctx context.Context) {
	applied := r.round.earlier
	if len(r.recorded) == 0 || r.round.stopped || len(applied) == 0 {
		return
	}
	if last := applied[len(applied)-1]; last.Unfinished() || last.Mode == change.RefreshOnly {
		return
	}
	current, _ := r.Project.States.Store(ctx) // it is locked
	formerreads.Remove(ctx, current)
}

// usedByChanging is the stored dependencies of the objects that a plan changes, now or in a later round.
func usedByChanging(planned *change.Plan) map[addr.Block]bool {
	var changing []addr.Object
	for _, c := range planned.Resources {
		if c.Action != change.NoOp {
			changing = append(changing, c.Addr)
		}
	}
	for _, deferred := range planned.Deferred {
		changing = append(changing, deferred.Stored...)
	}
	for _, postponed := range planned.Postponed {
		changing = append(changing, postponed.Addr)
	}
	used := map[addr.Block]bool{}
	for _, at := range changing {
		if object := planned.Prior.Objects[at]; object != nil {
			for _, block := range object.Dependencies.Blocks() {
				used[block] = true
			}
		}
	}
	return used
}

// mayDelete reports whether a plan, or a round after it, may delete an object.
func mayDelete(planned *change.Plan) bool {
	deletes := func(c *change.Resource) bool { return c.Action.Deletes() }
	return planned.Unfinished() || slices.ContainsFunc(planned.Resources, deletes)
}

// upstream lists some roots, and all that they read, directly or not.
func upstream(roots []*Root) []*Root {
	all := slices.Clone(roots)
	for i := 0; i < len(all); i++ {
		for _, source := range all[i].Reads() {
			if !slices.Contains(all, source) {
				all = append(all, source)
			}
		}
	}
	return all
}
