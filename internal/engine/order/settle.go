package order

import (
	"slices"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/addr"
	"loam/internal/diag"
	"loam/internal/engine/change"
)

// Settle decides when each delete happens: early, late, or in a later round. It sets the order of each replacement
// to match, and returns each part's warnings. It may be called again when a plan is joined by others.
func Settle(parts ...Part) []hcl.Diagnostics {
	s := newSet(parts)
	s.spreadLate()
	return s.postpone()
}

// deletion is a change that deletes, with the part that it belongs to.
type deletion struct {
	*change.Resource
	part int
}

// deletions lists the deletes that pass a test by the scopes that hold them, under their old address too.
func (s *set) deletions(wanted func(*change.Resource) bool) map[Scope][]deletion {
	byScope := map[Scope][]deletion{}
	for i, part := range s.parts {
		for _, c := range part.Plan.Resources {
			if !c.DeletesNow() || !wanted(c) {
				continue
			}
			for _, group := range slices.Compact([]addr.Group{c.Addr.Group, c.Previous.Group}) {
				for _, scope := range scopesIn(i, group) {
					byScope[scope] = append(byScope[scope], deletion{c, i})
				}
			}
		}
	}
	return byScope
}

// spreadLate makes late every delete of something that a late delete uses.
func (s *set) spreadLate() {
	early := s.deletions(func(c *change.Resource) bool { return !c.Late })
	var late []deletion
	for i, part := range s.parts {
		for _, c := range part.Plan.Resources {
			if c.Action.Deletes() && c.Late {
				late = append(late, deletion{c, i})
			}
		}
	}
	for _, used := range s.lateAcrossParts(early) {
		if !used.Late {
			used.Late = true
			late = append(late, used)
		}
	}
	seen := map[user]bool{}
	for ; len(late) > 0 && len(early) > 0; late = late[1:] {
		u := s.userOf(late[0].part, late[0].Resource)
		if seen[u] {
			continue
		}
		seen[u] = true
		for _, scope := range s.usedBy(u, likely) {
			for _, used := range early[scope] {
				if !used.Late {
					used.Late = true
					late = append(late, used)
				}
			}
			delete(early, scope)
		}
	}
	for _, part := range s.parts {
		for _, c := range part.Plan.Resources {
			if c.Action == change.DeleteThenCreate && c.Late {
				c.Action = change.CreateThenDelete
			}
		}
	}
}

// waitingObject is a stored object that this round leaves as it is, until a later one settles it.
type waitingObject struct {
	part int
	addr addr.Object
}

func (s *set) waitingObjects() (waiting []waitingObject) {
	for i, part := range s.parts {
		for _, deferred := range part.Plan.Deferred {
			for _, at := range deferred.Stored {
				waiting = append(waiting, waitingObject{i, at})
			}
		}
		for _, postponed := range part.Plan.Postponed {
			waiting = append(waiting, waitingObject{i, postponed.Addr})
		}
	}
	return slices.DeleteFunc(waiting, func(one waitingObject) bool { return one.addr.Mode != addr.Managed })
}

// postpone leaves to a later round the deletes of what the stored objects of deferred blocks use, where they can wait.
func (s *set) postpone() []hcl.Diagnostics {
	warnings := make([]hcl.Diagnostics, len(s.parts))
	waiting := s.waitingObjects()
	if len(waiting) == 0 {
		return warnings
	}
	deletes := s.deletions(func(*change.Resource) bool { return true })
	met, seen := map[*change.Resource]bool{}, map[user]bool{}
	for ; len(waiting) > 0 && len(deletes) > 0; waiting = waiting[1:] {
		one := waiting[0]
		stored := s.parts[one.part].Plan.Prior.Objects[one.addr].Dependencies
		u := user{part: one.part, block: one.addr.Block(), module: one.addr.Module, stored: stored}
		if seen[u] {
			continue
		}
		seen[u] = true
		for _, scope := range s.usedBy(u, possible) {
			for _, used := range deletes[scope] {
				if met[used.Resource] {
					continue
				}
				met[used.Resource] = true
				waits, warning := s.holdBack(used, one)
				warnings[used.part] = warnings[used.part].Extend(warning)
				if waits {
					waiting = append(waiting, waitingObject{used.part, used.Addr})
				}
			}
			delete(deletes, scope)
		}
	}
	for _, part := range s.parts {
		plan := part.Plan
		isPostponed := func(c *change.Resource) bool { return met[c] && c.Action == change.Delete }
		plan.Resources = slices.DeleteFunc(plan.Resources, isPostponed)
		slices.SortFunc(plan.Postponed, func(a, b change.Postponed) int { return a.Addr.Compare(b.Addr) })
	}
	return warnings
}

// holdBack postpones one delete if it can wait, and warns of it either way.
func (s *set) holdBack(used deletion, by waitingObject) (waits bool, warning hcl.Diagnostics) {
	const summary = "An object that a deferred block uses is to be destroyed"
	userName := by.addr.String()
	if by.part != used.part {
		userName += " of " + s.parts[by.part].Name
	}
	if used.Action == change.DeleteThenCreate {
		return false, diag.Warnf(diag.Nowhere(), summary,
			"%s is replaced in this round, while %s still uses it and waits for a later one. "+
				"With create_before_destroy, the old object would stay until then.", used.Addr, userName)
	}
	plan := s.parts[used.part].Plan
	accompanies := func(i *change.Invocation) bool { return i.Accompanies(used.Addr) }
	plan.Invocations = slices.DeleteFunc(plan.Invocations, accompanies)
	used.KeepsOld = used.Action == change.CreateThenDelete
	plan.Postponed = append(plan.Postponed, change.Postponed{Addr: used.Addr, UsedBy: userName, Replaced: used.KeepsOld})
	if used.Moved() && !used.KeepsOld {
		plan.Carried = append(plan.Carried, change.Move{From: used.Previous, To: used.Addr.Instance})
	}
	return true, diag.Warnf(diag.Nowhere(), summary,
		"%s still uses %s, so the delete of that object waits for the round that settles it.", userName, used.Addr)
}
