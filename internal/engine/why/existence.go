package why

import (
	"cmp"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/addr"
	"loam/internal/engine/change"
	"loam/internal/lang/config"
)

// This file explains why an instance comes, goes or moves.

const noLongerWritten = "no longer written"

// repeated is a resource or module block with one of its keys.
type repeated struct {
	config.Repetition
	module  *module // that it is written in
	address string
	at      hcl.Range
	key     addr.Key
	stored  int // how many instances it had
}

// repeater is a block's count, for_each or enabled, or nil.
func repeater(r config.Repetition) hcl.Expression { return cmp.Or(r.Count, r.ForEach, r.Enabled) }

func (ac *accountant) repeatedCall(m *module, step addr.Step) repeated {
	c := m.config.Calls[step.Name]
	stored := len(ac.objects.keys[before][call{m.addr, step.Name}])
	return repeated{c.Repetition, m, m.addr.Qualify("module." + step.Name), c.Range, step.Key, stored}
}

func (ac *accountant) repeatedResource(at addr.Instance, block *config.Resource) repeated {
	return repeated{
		Repetition: block.Repetition, module: ac.eval.module(at.Module), address: at.String(), at: block.Range,
		key: at.Key, stored: ac.objects.instances(at.Group).stored,
	}
}

// creation explains a new instance: by the outermost block that had others but not this one, or else by all that could
// have had none.
func (ac *accountant) creation(at addr.Instance, block *config.Resource, a *account) *Step {
	var levels []repeated
	m := ac.eval.root
	for _, step := range at.Module.Steps() {
		inner := m.addr.Child(step.Name, step.Key)
		if !ac.objects.stored[inner] {
			levels = append(levels, ac.repeatedCall(m, step))
		}
		m = ac.eval.module(inner)
	}
	var steps []*Step
	for _, level := range append(levels, ac.repeatedResource(at, block)) {
		expr := repeater(level.Repetition)
		switch {
		case expr != nil && level.stored > 0:
			return ac.traceRepetition(level, false, a)
		case expr != nil && len(ac.eval.references(ac.eval.native(expr))) > 0:
			steps = append(steps, ac.traceRepetition(level, false, a))
		}
	}
	a.own = true
	if step := join(steps...); step != nil {
		return step
	}
	if len(levels) > 0 {
		cause := written(levels[0].at, "the block is new, or had no objects")
		cause.Address = levels[0].address
		return cause
	}
	return written(block.Range, "the block is new")
}

// removal explains an instance that the configuration no longer has.
func (ac *accountant) removal(at addr.Instance, a *account) *Step {
	m := ac.eval.root
	for _, step := range at.Module.Steps() {
		inner := m.addr.Child(step.Name, step.Key)
		if ac.eval.module(inner) == nil {
			return ac.undeclared(at, m.addr.Qualify("module."+step.Name), a)
		}
		if !ac.objects.planned[inner] {
			return ac.traceRepetition(ac.repeatedCall(m, step), true, a)
		}
		m = ac.eval.module(inner)
	}
	if block := m.config.Resources[at.Resource]; block != nil {
		return ac.traceRepetition(ac.repeatedResource(at, block), true, a)
	}
	return ac.undeclared(at, at.Group.String(), a)
}

// undeclared is the cause for a block that is gone: its absence, or a removed block.
func (ac *accountant) undeclared(at addr.Instance, missing string, a *account) *Step {
	a.own = true
	unkeyed := addr.Group{Module: at.Module.Module().Unkeyed(), Resource: at.Resource}.Instance(addr.Key{})
	for m := range ac.eval.root.config.Walk() {
		for _, removed := range m.Removed {
			if relativeTo(m, removed.From).Contains(unkeyed) {
				return &Step{Kind: Configuration, Address: missing, At: removed.Range, Note: "a removed block"}
			}
		}
	}
	return &Step{Kind: Configuration, Address: missing, Note: noLongerWritten}
}

// relativeTo gives an address that is written in a module as it is from the root.
func relativeTo(m *config.Module, target addr.Target) addr.Target {
	target.Module = m.Path.Unkeyed().Descend(target.Module.Steps()...)
	return target
}

// traceRepetition explains that a block no longer has a key that it had, or has one that it had not.
func (ac *accountant) traceRepetition(r repeated, had bool, a *account) *Step {
	if repeater(r.Repetition) == nil || r.KeyKind() != r.key.Kind() {
		a.own = true
		return written(r.at, "its count or for_each has come or gone")
	}
	expr := ac.eval.native(repeater(r.Repetition))
	earlier := ac.eval.value(expr, r.module.scope, before)
	var (
		name    string
		q       question
		follows bool
	)
	switch {
	case r.Count != nil:
		old := cty.NumberIntVal(int64(r.stored))
		name, q, follows = "count", ac.tracer.suspecting(nil, old), gives(earlier, old)
	case r.Enabled != nil:
		name, q, follows = "enabled", ac.tracer.suspecting(nil, cty.BoolVal(had)), gives(earlier, cty.BoolVal(had))
	default:
		_, found := element(earlier, r.key)
		follows = isCollection(earlier) && found == had
		name, q = "for_each", question{keys: true, key: r.key, suspect: ac.tracer.suspects && !follows}
	}
	a.own = a.own || !follows
	from := convict(ac.tracer.trace(expr, r.module.scope, q))
	if from == nil {
		from, a.own = written(expr.Range(), ""), true
	}
	return through(Step{Kind: Argument, Address: r.address, Attribute: name, At: expr.Range()}, from)
}

// refactoring is the import or moved block behind a change.
func (ac *accountant) refactoring(r *change.Resource) *Step {
	if !ac.tracer.suspects {
		return nil
	}
	for m := range ac.eval.root.config.Walk() {
		for _, block := range m.Imports {
			if r.Import != nil && block.Block == r.Addr.Block() {
				return written(block.Range, "an import block")
			}
		}
		for _, block := range m.Moved {
			if r.Moved() && relativeTo(m, block.To).Contains(r.Addr.Instance) {
				return written(block.Range, "a moved block")
			}
		}
	}
	if r.Moved() {
		return written(ac.object(r, "", nil).At, "it moves from "+r.Previous.String())
	}
	return nil
}
