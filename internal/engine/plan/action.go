package plan

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"loam/internal/addr"
	"loam/internal/diag"
	"loam/internal/engine"
	"loam/internal/engine/change"
	"loam/internal/engine/propose"
	"loam/internal/lang/config"
	"loam/internal/lang/eval"
	"loam/internal/lang/graph"
	"loam/internal/mark"
)

// actions is the part of a planner that plans the runs of actions.
type actions struct {
	*Planner
}

// splitReference splits a reference within a module into the resource or instance that it names, and the path into that.
func splitReference(reference hcl.Traversal) (addr.Target, cty.Path) {
	for length := min(len(reference), 4); length > 0; length-- {
		if target, err := addr.TargetOf(reference[:length]); err == nil {
			return target, propose.PathOf(reference[length:])
		}
	}
	return addr.Target{}, nil
}

func eventsOf(action change.Action) []config.Event {
	switch {
	case action.Creates():
		return []config.Event{config.BeforeCreate, config.AfterCreate}
	case action == change.Update:
		return []config.Event{config.BeforeUpdate, config.AfterUpdate}
	}
	return nil
}

// planTriggers plans the actions that the changes to one block set off.
func (p actions) planTriggers(m *eval.Module, n *graph.Node) bool {
	scope := m.Scope(n)
	planned := p.resultOf(addr.Group{Module: m.Addr, Resource: n.Resource.Addr})
	if scope == nil || planned == nil || !planned.pending || m.Deferral(n.Resource.Node) != nil {
		return scope != nil
	}
	if why := m.Deferral(n); why != nil {
		if p.deferrals.waitForActions(m, n.Resource, why) {
			return true
		}
		return p.Report(diag.Errorf(n.Range, "An action cannot be deferred",
			"The action_trigger of %s depends on a deferred block, which in turn waits for %[1]s. "+
				"Move the trigger to a resource that comes after that block.", m.Addr.Qualify(n.Resource.Node.Name)))
	}
	expansion, ok := p.Expand(m, n.Resource.Node)
	return ok && p.Each(len(expansion.Instances), func(i int) bool {
		each := expansion.Instances[i]
		c := planned.changes[each.Key]
		if c == nil {
			return true
		}
		return p.planEvents(m, n.Resource, c, eventsOf(c.Action), eval.WithCaller(each.In(scope), c.After))
	})
}

// planDestroyTriggers plans the actions that deletes set off. It follows the walk, which has not seen every delete.
func (p actions) planDestroyTriggers() {
	declared := map[addr.Group]map[addr.Key]eval.Instance{}
	for _, c := range slices.Clone(p.plan.Resources) {
		resource := p.Graph.Resource(c.Addr.Block())
		if !c.Action.Deletes() || resource == nil || !slices.ContainsFunc(resource.Triggers, watchesDestroy) {
			continue
		}
		m := p.Module(c.Addr.Module)
		if m == nil {
			p.Report(diag.Warnf(resource.Trigger.Range, "An object is destroyed without its actions",
				"%s is gone, and with it the actions for the delete of %s. "+
					"To have them run, first destroy the object with -target, "+
					"while its module is still there.", c.Addr.Module, c.Addr))
			continue
		}
		scope := m.Scope(resource.Trigger)
		if scope == nil {
			return
		}
		if declared[c.Addr.Group] == nil {
			declared[c.Addr.Group] = p.instancesOf(m, resource)
		}
		each := declared[c.Addr.Group][c.Addr.Key]
		each.Key = c.Addr.Key // an instance that is no longer declared has its key, and no each.value
		events := []config.Event{config.BeforeDestroy, config.AfterDestroy}
		p.planEvents(m, resource, c, events, eval.WithCaller(each.In(scope), c.Before))
	}
}

func watchesDestroy(t *config.Trigger) bool {
	return slices.ContainsFunc(t.Events, config.Event.IsDestroy)
}

func (p actions) instancesOf(m *eval.Module, resource *graph.Resource) map[addr.Key]eval.Instance {
	expansion, _ := p.Expand(m, resource.Node) // which reports its errors
	instances := map[addr.Key]eval.Instance{}
	for _, each := range expansion.Instances {
		instances[each.Key] = each
	}
	return instances
}

// invocationCause is why an action runs.
type invocationCause struct {
	trigger *change.Trigger // nil with -invoke
	chosen  *addr.Instance  // the caller that -invoke stands in for
	caller  cty.Value       // cty.NilVal if there is none
}

// planEvents plans the actions of some events of one change, in order.
func (p actions) planEvents(
	m *eval.Module, resource *graph.Resource, c *change.Resource, events []config.Event, scope *hcl.EvalContext,
) bool {
	for _, event := range events {
		for block, trigger := range resource.Triggers {
			cause := change.Trigger{Resource: c.Addr.Instance, Deposed: c.Addr.Deposed, Event: string(event), Block: block}
			if !slices.Contains(trigger.Events, event) {
				continue
			}
			ok := p.planTrigger(m, trigger, cause, scope)
			if !ok {
				return false
			}
		}
	}
	return true
}

func (p actions) planTrigger(m *eval.Module, trigger *config.Trigger, cause change.Trigger, scope *hcl.EvalContext) bool {
	if trigger.Condition != nil {
		value, diags := trigger.Condition.Value(scope)
		p.Report(diags)
		if diags.HasErrors() {
			return false
		}
		value, err := convert.Convert(mark.Strip(value), cty.Bool)
		if err != nil || !value.IsKnown() || value.IsNull() {
			return p.Report(diag.Errorf(trigger.Condition.Range(), "Invalid condition",
				"The condition of an action_trigger must be true or false, and known while planning."))
		}
		if value.False() {
			return true
		}
	}
	for index, expr := range trigger.Actions {
		reference, diags := eval.Address(expr, scope)
		p.Report(diags)
		if diags.HasErrors() {
			return false
		}
		target, _ := splitReference(reference)
		target.Module, cause.Index = m.Addr, index
		why := &invocationCause{trigger: new(cause), caller: scope.Variables["caller"]}
		planned := p.planInvocations(target, true, why, expr.Range())
		if !planned {
			return false
		}
	}
	return true
}

// invoke plans the actions that -invoke names.
func (p actions) invoke() {
	for _, target := range p.options.Invoke {
		if !p.Failed() {
			p.planInvocations(target, false, nil, diag.Nowhere())
		}
	}
}

// planInvocations plans one run of each instance that target names. Unless exact, no key means every instance.
// The cause is nil with -invoke.
func (p actions) planInvocations(target addr.Target, exact bool, cause *invocationCause, at hcl.Range) bool {
	action, m := p.Graph.Resource(target.Instance().Block()), p.Module(target.Module)
	var expansion eval.Expansion
	if action != nil && m != nil && target.Resource.Mode == addr.Action {
		var ok bool
		expansion, ok = p.Expand(m, action.Node)
		if !ok {
			return false
		}
	}
	found := false
	for _, each := range expansion.Instances {
		if each.Key != target.Key && (exact || !target.Key.IsZero()) {
			continue
		}
		found = true
		for _, why := range p.causes(m, action, each.Key, cause) {
			i, ok := p.Instance(m, action, each)
			if !ok {
				return false
			}
			ok = p.planInvocation(i, why)
			if !ok {
				return false
			}
		}
	}
	if !found {
		return p.Report(diag.Errorf(at, "No such action", "The configuration has no action %s.", target))
	}
	return true
}

func (p actions) planInvocation(i *engine.Instance, why invocationCause) bool {
	if why.caller != cty.NilVal {
		i.Scope = eval.WithCaller(i.Scope, why.caller)
	}
	arguments, ok := i.Config()
	if !ok || why.trigger != nil && !p.checkArguments(i, arguments.Value, why) {
		return false
	}
	diags := p.Ask(engine.PlanChange, i.Reading(), func() hcl.Diagnostics {
		return i.Process.PlanAction(p.ctx, i.Addr.Type, arguments.Value)
	})
	i.ReportRedacted(diags)
	if diags.HasErrors() {
		return false
	}
	stored := propose.WithoutWriteOnly(i.Resource.Schema.Block, arguments.Value)
	shown := engine.Marked(i.Resource.Schema, stored, arguments.Sensitive)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.plan.Invocations = append(p.plan.Invocations, &change.Invocation{
		Action: i.Addr, Provider: i.Provider, Config: shown, Trigger: why.trigger, Caller: why.chosen,
	})
	return true
}
