package why

import (
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/addr"
	"loam/internal/engine/change"
	"loam/internal/lang/config"
)

// askedOfName is a question about all the instances of a resource or a module block.
type askedOfName struct {
	module *module
	name   string
	gist
}

// traceReference follows a name. The question's path begins with the rest of that name.
func (t *tracer) traceReference(root string, s *scope, q question) *Step {
	if bound := s.binding(root); bound != nil {
		return t.traceBound(bound, q)
	}
	if len(q.path) == 0 {
		return nil
	}
	m, name := s.module, nameOf(q.path[0])
	switch root {
	case "var":
		return t.traceVariable(m, name, q.inside())
	case "local":
		if local := m.config.Locals[name]; local != nil {
			return t.traceNamed(m.addr.Qualify("local."+name), local.Expr, m.scope, q.inside())
		}
		return nil
	case "module":
		return t.traceModule(m, name, q.inside())
	}
	var resource addr.Resource
	resource, q.path = resourceOf(root, q.path)
	return t.traceResource(m, resource, q)
}

func (t *tracer) traceNamed(address string, expr hcl.Expression, s *scope, q question) *Step {
	if len(t.eval.references(t.eval.native(expr))) == 0 {
		q.selector = false // a value with a name of its own is there to be edited
	}
	return through(Step{Kind: Value, Address: address, At: expr.Range()}, t.trace(t.eval.native(expr), s, q))
}

func (t *tracer) traceVariable(m *module, name string, q question) *Step {
	v, address := m.config.Variables[name], m.addr.Qualify("var."+name)
	switch {
	case v == nil:
		return nil
	case m.caller != nil && m.config.Call.Arguments[name] != nil:
		return t.traceNamed(address, m.config.Call.Arguments[name].Expr, m.caller, q)
	case !q.suspect:
		return nil
	}
	return t.variableCause(m, v)
}

// variableCause is a variable that no caller sets. It is one step wherever it is used, so that it is suspected once.
func (t *tracer) variableCause(m *module, v *config.Variable) *Step {
	key := name{module: m, Resource: addr.Resource{Type: "var", Name: v.Name}}
	if cause := t.variables[key]; cause != nil {
		return cause
	}
	cause := &Step{
		Kind: Variable, Address: m.addr.Qualify("var." + v.Name), At: v.Range, Note: "its default", Possible: true, blames: true,
	}
	t.variables[key] = cause
	source, isSet := t.objects.plan.VariableSources[v.Name]
	switch {
	case m.caller != nil:
		cause.Kind = Configuration
	case isSet && source.Line > 0:
		cause.At, cause.Note = hcl.Range{Filename: source.Name, Start: hcl.Pos{Line: source.Line}}, ""
	case isSet:
		cause.At, cause.Note = hcl.Range{}, "set by "+source.Name
	case v.Required() || !gives(t.eval.variable(m, v.Name, after), v.Default) && !v.Ephemeral:
		cause.At, cause.Note = hcl.Range{}, "the plan does not say where it was set"
	}
	return cause
}

func (t *tracer) traceModule(m *module, name string, q question) *Step {
	c := m.config.Calls[name]
	if c == nil {
		return nil
	}
	if c.KeyKind() == addr.NoKey {
		return t.traceOutputs(t.eval.module(m.addr.Child(name, addr.Key{})), q)
	}
	if len(q.path) > 0 {
		return t.traceOutputs(t.eval.module(m.addr.Child(name, instanceKey(c.Repetition, q.path[0]))), q.inside())
	}
	q = q.was(cty.NilVal)
	return remember(t.wholes, askedOfName{m, "module." + name, q.gist()}, func() *Step {
		shape := q.shape()
		shape.key, shape.keys = q.key, c.ForEach != nil
		steps := []*Step{t.trace(t.eval.native(repeater(c.Repetition)), m.scope, shape), t.traceCallKeys(m, c, q.key)}
		if q.keys {
			return join(steps...)
		}
		for _, key := range t.eval.callKeys(m, c, after) {
			steps = append(steps, t.traceOutputs(t.eval.module(m.addr.Child(name, key)), q))
		}
		return join(steps...)
	})
}

// traceCallKeys explains the instances that a module block gains or loses; or, if only is set, that one.
func (t *tracer) traceCallKeys(m *module, c *config.Call, only addr.Key) *Step {
	if !t.suspects {
		return nil
	}
	keys := []addr.Key{instanceKey(c.Repetition, only)}
	if only.IsZero() {
		keys = slices.Concat(t.eval.callKeys(m, c, before), t.eval.callKeys(m, c, after))
		slices.SortFunc(keys, addr.Key.Compare)
	}
	var steps []*Step
	for _, key := range keys {
		at := m.addr.Child(c.Name, key)
		had, has := t.objects.stored[at], t.objects.planned[at]
		if had && !has || !had && t.objects.created[at] {
			repetition := t.accountant.repeatedCall(m, addr.Step{Name: c.Name, Key: key})
			steps = append(steps, t.accountant.traceRepetition(repetition, had, &account{}))
		}
	}
	return join(steps...)
}

func instanceKey(r config.Repetition, key addr.Key) addr.Key {
	if r.KeyKind() == addr.IntKey {
		return addr.Index(max(0, indexOf(key)))
	}
	return addr.Name(nameOf(key))
}

func (t *tracer) traceOutputs(m *module, q question) *Step {
	if m == nil {
		return nil
	}
	one := func(name string, q question) *Step {
		if output := m.config.Outputs[name]; output != nil {
			return t.traceNamed(m.addr.Qualify("output."+name), output.Expr, m.scope, q)
		}
		return nil
	}
	if len(q.path) > 0 {
		return one(nameOf(q.path[0]), q.inside())
	}
	var steps []*Step
	for _, name := range slices.Sorted(maps.Keys(m.config.Outputs)) {
		if !q.keys {
			steps = append(steps, one(name, q.whole()))
		}
	}
	return join(steps...)
}

func (t *tracer) traceResource(m *module, resource addr.Resource, q question) *Step {
	block := m.config.Resources[resource]
	if block == nil {
		return nil
	}
	group := t.objects.instances(addr.Group{Module: m.addr, Resource: resource})
	switch {
	case block.KeyKind() == addr.NoKey:
		return t.traceInstance(group.byKey[addr.Key{}], block, q)
	case len(q.path) > 0:
		return t.traceInstance(group.byKey[instanceKey(block.Repetition, q.path[0])], block, q.inside())
	case q.keys && !q.key.IsZero():
		return t.traceExistence(group.byKey[instanceKey(block.Repetition, q.key)])
	}
	q = q.was(cty.NilVal)
	return remember(t.wholes, askedOfName{m, resource.String(), q.gist()}, func() *Step {
		var steps []*Step
		for _, i := range group.all {
			if q.keys {
				steps = append(steps, t.traceExistence(i))
			} else {
				steps = append(steps, t.traceInstance(i, block, q))
			}
		}
		return join(steps...)
	})
}

// traceExistence leads to the change that adds an instance to its block, or takes it away.
func (t *tracer) traceExistence(i *instance) *Step {
	if i == nil || i.change == nil {
		return nil
	}
	if isNew := i.change.Action == change.Create && i.drift == nil; !isNew && !removes(i.change) {
		return nil
	}
	return t.accountant.object(i.change, "", t.accountant.account(i.change).whole)
}

// traceInstance explains that an attribute of an instance is not as it was stored.
func (t *tracer) traceInstance(i *instance, block *config.Resource, q question) *Step {
	if i == nil {
		return nil
	}
	t.objects.decode(i)
	attribute := ""
	if len(q.path) > 0 {
		attribute = nameOf(q.path[0])
	}
	stored, refreshed, planned := q.path.in(i.values[before]), q.path.in(i.refreshed), q.path.in(i.values[after])
	changes := differ(stored, planned)
	if i.change == nil && i.addr.Mode == addr.Data {
		if !changes && !q.suspect {
			return nil
		}
		// One that gives what the state has may still have changed since the object was applied.
		cause := &Step{
			Kind: Data, Address: i.addr.String(), Attribute: attribute, At: block.Range, Possible: !changes, blames: !changes,
		}
		if changes && t.suspects {
			read := t.accountant.accountForRead(i).whole
			return join(cause, through(Step{Kind: Value, Address: cause.Address, At: block.Range}, read))
		}
		return cause
	}
	switch {
	case i.change != nil && removes(i.change):
		return t.traceExistence(i)
	case !changes:
		return nil
	case i.change != nil && differ(refreshed, planned):
		return t.accountant.object(i.change, attribute, t.accountant.account(i.change).behind(i.change, q.path))
	case i.drift != nil:
		return drifted(i.drift, attribute)
	}
	return nil
}
