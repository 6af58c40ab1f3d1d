package order

import (
	"slices"

	"loam/internal/addr"
	"loam/internal/engine/change"
	"loam/internal/state"
)

// Scope is the objects of a block in one module instance, or in all of them.
type Scope struct {
	part       int
	block      addr.Block
	module     addr.ModuleInstance
	everywhere bool
}

// ScopesOf is the scopes that hold a group.
func ScopesOf(g addr.Group) [2]Scope { return scopesIn(0, g) }

func scopesIn(part int, g addr.Group) [2]Scope {
	block := g.Block()
	return [2]Scope{{part: part, block: block, module: g.Module}, {part: part, block: block, everywhere: true}}
}

// user is the changes of one group that are ordered alike.
type user struct {
	part               int
	block              addr.Block
	module             addr.ModuleInstance
	provider           addr.ProviderConfig
	stored, configured *state.Dependencies
	deleting, late     bool
}

// StoredUses lists the scopes that an object used when it was last applied.
func StoredUses(group addr.Group, object *state.Object) []Scope {
	return user{block: group.Block(), module: group.Module, stored: object.Dependencies}.scopes()
}

func (u user) blocks() []addr.Block { return slices.Concat(u.stored.Blocks(), u.configured.Blocks()) }

func (u user) scopes() []Scope {
	var scopes []Scope
	for _, block := range u.blocks() {
		scopes = append(scopes, u.scopeOf(block))
	}
	return scopes
}

// scopeOf is the objects of a block that the user uses.
func (u user) scopeOf(block addr.Block) Scope {
	if block.Module == u.block.Module {
		return Scope{part: u.part, block: block, module: u.module}
	}
	return Scope{part: u.part, block: block, everywhere: true}
}

// used is the changes in one scope.
type used struct {
	provider           addr.ProviderConfig
	makes, early, late *span
}

// uses orders changes by what their objects use.
type uses struct {
	*dag
	*set
	idle  bool // with no delete, the configuration orders everything
	users []user
	spans map[user]span
	used  map[Scope]*used
}

func newUses(s *set, d *dag) *uses {
	deletes := func(part Part) bool { return slices.ContainsFunc(part.Plan.Resources, (*change.Resource).DeletesNow) }
	return &uses{
		dag: d, set: s, idle: !slices.ContainsFunc(s.parts, deletes), spans: map[user]span{}, used: map[Scope]*used{},
	}
}

func (u *uses) addMake(part int, c *change.Resource, step int) {
	if !u.idle {
		u.addStep(c, u.userOf(part, c), step, func(in *used) **span { return &in.makes })
	}
}

func (u *uses) addDelete(part int, c *change.Resource, step int) {
	who := u.userOf(part, c)
	who.deleting, who.late = true, c.Late
	u.addStep(c, who, step, func(in *used) **span {
		if c.Late {
			return &in.late
		}
		return &in.early
	})
}

func (u *uses) addStep(c *change.Resource, who user, step int, role func(*used) **span) {
	own, known := u.spans[who]
	if !known {
		own = u.span()
		u.spans[who], u.users = own, append(u.users, who)
		for _, s := range scopesIn(who.part, c.Addr.Group) {
			if u.used[s] == nil {
				u.used[s] = &used{provider: who.provider}
			}
			shared := role(u.used[s])
			if *shared == nil {
				*shared = new(u.span())
			}
			u.edge((*shared).start, own.start)
			u.edge(own.end, (*shared).end)
		}
	}
	u.within(own, step)
}

func (u *uses) connect() {
	for _, who := range u.users {
		for _, block := range who.stored.Blocks() {
			u.connectTo(who, who.scopeOf(block), firm)
		}
		if !who.stored.Equal(who.configured) {
			for _, block := range who.configured.Blocks() {
				u.connectTo(who, who.scopeOf(block), onlyConfigured)
			}
		}
		for _, scope := range u.foreign(who.part, who.blocks(), likely) {
			u.connectTo(who, scope, firm)
		}
		if who.deleting {
			u.precedePossiblyUsed(who)
		}
	}
}

// precedePossiblyUsed puts a delete before those of the objects in other parts that it may have been made from.
func (u *uses) precedePossiblyUsed(who user) {
	for _, scope := range u.foreign(who.part, who.stored.Blocks(), possible) {
		target := u.used[scope]
		if target == nil {
			continue
		}
		for _, deletes := range []*span{target.early, target.late} {
			if deletes != nil {
				u.weakEdge(u.spans[who].end, deletes.start, onlyConfigured)
			}
		}
	}
}

// connectTo orders one user against the changes to a block that it uses.
// amongDeletes is how firmly its delete precedes theirs.
func (u *uses) connectTo(who user, scope Scope, amongDeletes strength) {
	target, own := u.used[scope], u.spans[who]
	if target == nil || scope.part == who.part && scope.block == who.block {
		return
	}
	weight := firm
	if target.provider != who.provider {
		weight = acrossProviders
	}
	precede := func(later *span, weight strength) {
		if later != nil {
			u.weakEdge(own.end, later.start, weight)
		}
	}
	follow := func(earlier *span) {
		if earlier != nil {
			u.weakEdge(earlier.end, own.start, weight)
		}
	}
	if !who.deleting {
		follow(target.early)
		precede(target.late, weight)
		return
	}
	precede(target.early, max(weight, amongDeletes))
	precede(target.late, max(weight, amongDeletes))
	if who.late {
		follow(target.makes)
	} else {
		precede(target.makes, weight)
	}
}
