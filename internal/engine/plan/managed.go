package plan

import (
	"slices"

	"github.com/zclconf/go-cty/cty"

	"loam/internal/addr"
	"loam/internal/diag"
	"loam/internal/engine"
	"loam/internal/engine/change"
	"loam/internal/engine/propose"
	"loam/internal/lang/eval"
	"loam/internal/lang/graph"
	"loam/internal/mark"
	"loam/internal/provider"
)

func (p *Planner) planManaged(m *eval.Module, resource *graph.Resource, expansion eval.Expansion) (cty.Value, bool) {
	group := addr.Group{Module: m.Addr, Resource: resource.Addr}
	declared := p.declare(group, expansion)
	m.Expect(resource.Node)
	value, ok := p.Collect(resource.Node, expansion, func(each eval.Instance) (cty.Value, bool) {
		at := group.Instance(each.Key)
		if !p.selected.instance(at) {
			return p.storedInstance(resource, at), true
		}
		i, ok := p.Instance(m, resource, each)
		if !ok {
			return cty.NilVal, false
		}
		return p.planInstance(i)
	})
	var surplus []*storedObject
	for _, obj := range p.groups[group] {
		obj.planned = true
		if obj.addr.Deposed != "" || !declared.keys[obj.addr.Key] {
			surplus = append(surplus, obj)
		}
	}
	removed := p.Each(len(surplus), func(i int) bool { return p.planRemoval(surplus[i], resource) })
	return value, ok && removed
}

// Current gives an instance's object as it is now: the stored one refreshed, or the one that an import block finds.
// Its value is null if there is none.
func (p *Planner) Current(i *engine.Instance) (*engine.Actual, bool) {
	if obj := p.find(i.Addr); obj != nil {
		return &obj.Actual, p.refresh(obj, i.Resource, i.Provider)
	}
	if wanted := p.imports.of(i.Addr); wanted != nil {
		return p.imports.fetch(i, wanted)
	}
	return absent(i), true
}

// absent stands for the object of an instance that has none.
func absent(i *engine.Instance) *engine.Actual {
	none := cty.NullVal(i.Resource.Schema.Block.Type())
	return &engine.Actual{Object: provider.Object{Value: none}, Marked: none}
}

// planInstance plans one declared instance.
func (p *Planner) planInstance(i *engine.Instance) (cty.Value, bool) {
	c := &change.Resource{
		Addr: i.Addr.Current(), Previous: p.previousOf(i.Addr), Provider: i.Provider,
		Late: p.selected.late[i.Resource.Node.ID], Protected: p.preventsDestroy(i.Resource, i.Addr.Module),
	}
	now, ok := p.Current(i)
	if wanted := p.imports.of(i.Addr); wanted != nil && p.find(i.Addr) == nil && now.Record != nil {
		c.Import = wanted.shown()
	}
	if !ok || !i.CheckPreconditions() {
		return cty.NilVal, false
	}
	config, ok := i.Config()
	if !ok {
		return cty.NilVal, false
	}
	ok = p.decide(i, c, now, config)
	if !ok {
		return cty.NilVal, false
	}
	if now.Record != nil {
		// An object that changes keeps the dependencies it was made with until then: they order the change.
		object := *now.Record
		object.CreateBeforeDestroy, object.SkipDestroy = c.Late, i.Resource.SkipDestroy
		if c.Action == change.NoOp {
			object.Dependencies = p.Graph.Dependencies(i.Resource.Node)
		}
		if !object.Equal(now.Record) || c.Import != nil {
			p.setPrior(c.Addr, &object)
		}
	}
	p.add(c)
	return c.After, i.CheckPostconditions(c.After)
}

// decide fills in the action, and the object as it will be.
func (p *Planner) decide(i *engine.Instance, c *change.Resource, now *engine.Actual, config engine.Config) bool {
	c.Before, c.BeforeIdentity, c.Action = now.Marked, now.Identity, change.Create
	triggered, ok := isTriggered(p, i)
	if !ok {
		return false
	}
	fresh := provider.Object{Value: cty.NullVal(i.Resource.Schema.Block.Type())}
	var planned provider.Planned
	switch {
	case now.Record == nil:
	case now.Record.Tainted:
		c.Action, c.Reason = change.DeleteThenCreate, change.ReplaceTainted
	default:
		planned, ok = i.Plan(now.Object, config.Value)
		if !ok {
			return false
		}
		c.Action, c.ReplacePaths = change.DeleteThenCreate, mark.Normalize(planned.RequiresReplace)
		fresh.Private = planned.Private
		switch {
		case slices.Contains(p.options.Replace, i.Addr):
			c.Reason = change.ReplaceByRequest
		case len(c.ReplacePaths) > 0:
			c.Reason = change.ReplaceCannotUpdate
		case !triggered:
			c.Action = change.Update
		}
	}
	if triggered { // even for a create, or an object that is tainted
		c.Reason = change.ReplaceByTriggers
	}
	switch {
	case !c.Action.IsReplace() || !i.Resource.SkipDestroy:
	case c.Late:
		c.Action = change.CreateThenForget
	default:
		c.Action = change.ForgetThenCreate
	}
	if c.Action.Creates() { // from the configuration alone, so ignore_changes has no say
		planned, ok = i.Plan(fresh, config.Value)
		if !ok {
			return false
		}
	}
	c.After = engine.Marked(i.Resource.Schema, planned.Value, i.Sensitive(c, config))
	c.AfterIdentity, c.Private = planned.Identity, planned.Private
	if c.Action == change.Update && propose.Same(now.Value, planned.Value) && sameSensitivity(c.Before, c.After) {
		c.Action, c.After, c.AfterIdentity = change.NoOp, c.Before, c.BeforeIdentity
	}
	return true
}

func sameSensitivity(a, b cty.Value) bool {
	_, inA := mark.Sensitive.Split(a)
	_, inB := mark.Sensitive.Split(b)
	return slices.EqualFunc(inA, inB, cty.Path.Equals)
}

// checkReplace warns of a -replace that names nothing.
func checkReplace(p *Planner) {
	for _, at := range p.options.Replace {
		r := p.resultOf(at.Group)
		declared := r != nil && r.keys[at.Key]
		if !declared && !p.settled.has(at.Group) && !p.deferrals.covers(at.Group) {
			p.Report(diag.Warnf(diag.Nowhere(), "-replace names no instance",
				"This plan has no instance %s. A block with count or for_each needs the key of one instance.", at))
		}
	}
}
