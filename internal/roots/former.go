package roots

import (
	"cmp"
	"context"
	"path/filepath"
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

// everRead lists the roots that this one reads, and those that its stored objects were made from.
func (r *Root) everRead() []*Root {
	sources := r.Reads()
	for _, former := range r.formerly {
		sources = append(sources, former.source)
	}
	return sources
}

// everBefore is everRead, with the roots that it depends on.
func (r *Root) everBefore() []*Root { return append(r.everRead(), r.DependsOn...) }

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
		if source := s.recordedSource(ctx, root, read); err == nil && source != nil {
			root.formerly = append(root.formerly, link{at.Block(), source})
			source.readersLag.Store(true)
		}
	}
	return nil
}

// recordedSource returns the root whose state one of a root's records names, or nil.
func (s *Set) recordedSource(ctx context.Context, root *Root, read formerreads.Read) *Root {
	i := slices.IndexFunc(s.Roots, func(source *Root) bool {
		return source.identity != "" && root.nameOfState(ctx, source) == read.State
	})
	if i < 0 {
		return nil
	}
	return s.Roots[i]
}

// nameOfState is how the root's record names a source's state. A local file is named from the root's directory,
// so that the tree can be moved.
func (r *Root) nameOfState(ctx context.Context, source *Root) string {
	theirs, _ := source.Project.States.Store(ctx) // it has been identified
	relative, err := filepath.Rel(string(r.Project.Dir()), source.identity)
	if !theirs.IsLocalFile() || err != nil {
		return source.identity
	}
	return filepath.ToSlash(relative)
}

// recordReads comes before a round. It records what the root's changing objects were made from, for the apply
// after a failure.
func (r *Root) recordReads(ctx context.Context) hcl.Diagnostics {
	all := slices.Clone(r.recorded)
	used := usedByChanging(r.round.plan)
	for block, sources := range r.reads {
		if !used[block] {
			continue
		}
		for _, source := range upstream(sources) {
			read := formerreads.Read{Block: block.String(), State: r.nameOfState(ctx, source)}
			if source != r && !slices.Contains(all, read) {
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

// forgetReads removes a root's record after an apply that has finished every root, if that took in all those recorded.
func (s *Set) forgetReads(ctx context.Context, root *Root) {
	isLeftOut := func(read formerreads.Read) bool { return s.recordedSource(ctx, root, read) == nil }
	if len(root.recorded) == 0 || slices.ContainsFunc(root.recorded, isLeftOut) {
		return
	}
	current, _ := root.Project.States.Store(ctx) // it is locked
	formerreads.Remove(ctx, current)
}

// mayLag reports whether an apply has ended with some of the root's changes not made.
func (r *Root) mayLag() bool {
	if r.round.stopped || len(r.round.earlier) == 0 {
		return true
	}
	last := r.round.earlier[len(r.round.earlier)-1]
	return last.Unfinished() || last.Mode == change.RefreshOnly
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

// upstream lists some roots, and all that they read or have read, directly or not.
func upstream(roots []*Root) []*Root {
	all := slices.Clone(roots)
	for i := 0; i < len(all); i++ {
		for _, source := range all[i].everRead() {
			if !slices.Contains(all, source) {
				all = append(all, source)
			}
		}
	}
	return all
}
