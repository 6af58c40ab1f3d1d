package why

import (
	"slices"
	"sync"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"loam/internal/addr"
	"loam/internal/lang/config"
	"loam/internal/lang/funcs"
	"loam/internal/lang/hoist"
	"loam/internal/limit"
	"loam/internal/mark"
	"loam/internal/parts"
)

// This file evaluates any part of any expression, at either moment and on demand. Package eval cannot serve here:
// it needs the providers' functions, and stops at what fails. Here what fails is unknown, and nothing has a mark.

// evaluator works out nothing twice, and is for one goroutine.
type evaluator struct {
	objects   *objects
	input     Input
	root      *module
	functions func() map[string]function.Function

	modules    map[addr.ModuleInstance]*module
	translated map[hcl.Expression]hclsyntax.Expression
	referred   map[hclsyntax.Expression][]hcl.Traversal
	rewritten  map[hclsyntax.Expression]hcl.Expression
	contexts   map[placed]*hcl.EvalContext
	values     map[placed]cty.Value
	failed     map[placed]bool
	arguments  map[placed]cty.Value
	named      map[name]cty.Value
	loops      map[placed]*loop
	items      map[placed]map[string]hclsyntax.ObjectConsItem
}

func newEvaluator(input Input, objects *objects) *evaluator {
	root := &module{config: input.Config}
	root.scope = &scope{module: root}
	return &evaluator{
		objects: objects, input: input, root: root,
		functions: sync.OnceValue(func() map[string]function.Function {
			return funcs.Table(funcs.Options{BaseDir: input.Dir, Planning: true, PlanTime: input.Plan.Timestamp})
		}),
		modules:    map[addr.ModuleInstance]*module{},
		translated: map[hcl.Expression]hclsyntax.Expression{},
		referred:   map[hclsyntax.Expression][]hcl.Traversal{},
		rewritten:  map[hclsyntax.Expression]hcl.Expression{},
		contexts:   map[placed]*hcl.EvalContext{},
		values:     map[placed]cty.Value{},
		failed:     map[placed]bool{},
		arguments:  map[placed]cty.Value{},
		named:      map[name]cty.Value{},
		loops:      map[placed]*loop{},
		items:      map[placed]map[string]hclsyntax.ObjectConsItem{},
	}
}

// module is one instance of a module.
type module struct {
	addr   addr.ModuleInstance
	config *config.Module
	scope  *scope // which binds no name
	caller *scope // of the arguments of its call; nil for the root
}

// scope is where an expression stands: in a module, and perhaps in an instance of a block or a turn of a loop.
type scope struct {
	module *module
	outer  *scope

	name       string // that it binds
	role       role
	key        addr.Key             // of the instance or turn
	collection hclsyntax.Expression // that key is one of
	around     *scope               // of collection
	member     cty.Value            // of a set, which has no keys; else cty.NilVal
}

// role is what a bound name stands for.
type role uint8

const (
	countObject role = iota
	eachObject
	loopKey
	loopValue
)

// placed is an expression in a scope, at a moment.
type placed struct {
	expr  hclsyntax.Expression
	scope *scope
	when  moment
}

// name is something that a module declares, at a moment.
type name struct {
	module        *module
	addr.Resource // whose Type is "var", "local" or "module" for those
	when          moment
}

func (ev *evaluator) native(expr hcl.Expression) hclsyntax.Expression {
	if native, ok := expr.(hclsyntax.Expression); ok {
		return native
	}
	return remember(ev.translated, expr, func() hclsyntax.Expression { return hoist.Native(expr) })
}

func remember[K comparable, V any](memo map[K]V, key K, compute func() V) V {
	value, ok := memo[key]
	if !ok {
		value = compute()
		memo[key] = value
	}
	return value
}

// module finds a module instance, whether or not the plan has it. It is nil if the configuration has no such module.
func (ev *evaluator) module(at addr.ModuleInstance) *module {
	if at.IsRoot() {
		return ev.root
	}
	return remember(ev.modules, at, func() *module {
		callerAddr, step := at.Split()
		caller := ev.module(callerAddr)
		if caller == nil || caller.config.Children[step.Name] == nil {
			return nil
		}
		m := &module{addr: at, config: caller.config.Children[step.Name]}
		m.scope, m.caller = &scope{module: m}, ev.instanceScope(caller, m.config.Call.Repetition, step.Key)
		return m
	})
}

func (ev *evaluator) instanceScope(m *module, r config.Repetition, key addr.Key) *scope {
	switch {
	case r.Count != nil && key.Kind() == addr.IntKey:
		return &scope{module: m, outer: m.scope, name: "count", role: countObject, key: key}
	case r.ForEach != nil && key.Kind() == addr.StringKey:
		return &scope{
			module: m, outer: m.scope, name: "each", role: eachObject, key: key, collection: ev.native(r.ForEach), around: m.scope,
		}
	}
	return m.scope
}

func (s *scope) binding(name string) *scope {
	for ; s.outer != nil; s = s.outer {
		if s.name == name {
			return s
		}
	}
	return nil
}

func (ev *evaluator) references(expr hclsyntax.Expression) []hcl.Traversal {
	return remember(ev.referred, expr, expr.Variables)
}

// narrow returns the outermost scope in which some references mean the same, so that instances share what does not
// tell them apart.
func (s *scope) narrow(references []hcl.Traversal) *scope {
	for s.outer != nil && !slices.ContainsFunc(references, func(r hcl.Traversal) bool { return r.RootName() == s.name }) {
		s = s.outer
	}
	return s
}

func (ev *evaluator) value(expr hclsyntax.Expression, s *scope, when moment) cty.Value {
	if value, found := ev.lookUp(expr, s, when); found {
		return value
	}
	s = s.narrow(ev.references(expr))
	return remember(ev.values, placed{expr, s, when}, func() cty.Value { return ev.evaluate(expr, s, when) })
}

// lookUp gives the value of an expression that only picks from another, which is too cheap to be worth remembering.
func (ev *evaluator) lookUp(expr hclsyntax.Expression, s *scope, when moment) (_ cty.Value, found bool) {
	switch e := expr.(type) {
	case *hclsyntax.LiteralValueExpr:
		return e.Val, true
	case *hclsyntax.ScopeTraversalExpr:
		if bound := s.binding(e.Traversal.RootName()); bound != nil {
			return pick(ev.bound(bound, when), e.Traversal[1:])
		}
		return ev.referent(e.Traversal, s.module, when)
	case *hclsyntax.RelativeTraversalExpr:
		return pick(ev.value(e.Source, s, when), e.Traversal)
	case *hclsyntax.IndexExpr:
		if key := ev.key(e.Key, s, when); !key.IsZero() {
			return indexed(ev.value(e.Collection, s, when), key)
		}
	}
	return cty.NilVal, false
}

// key is the value of an expression as a key.
func (ev *evaluator) key(expr hclsyntax.Expression, s *scope, when moment) addr.Key {
	if reference, ok := expr.(*hclsyntax.ScopeTraversalExpr); ok {
		if bound := s.binding(reference.Traversal.RootName()); bound != nil && bound.role == countObject {
			return bound.key // count has no other attribute than index
		}
	}
	return keyOf(ev.value(expr, s, when))
}

func pick(v cty.Value, steps hcl.Traversal) (_ cty.Value, found bool) {
	for _, step := range steps {
		key := keyOfStep(step)
		if key.IsZero() {
			return cty.NilVal, false
		}
		v, found = indexed(v, key)
		if !found {
			return cty.NilVal, false
		}
	}
	return v, true
}

// fails reports whether an expression has no value in the plan.
func (ev *evaluator) fails(expr hclsyntax.Expression, s *scope) bool {
	ev.value(expr, s, after)
	return ev.failed[placed{expr, s.narrow(ev.references(expr)), after}]
}

func (ev *evaluator) evaluate(expr hclsyntax.Expression, s *scope, when moment) cty.Value {
	ctx := remember(ev.contexts, placed{expr, s.module.scope, when},
		func() *hcl.EvalContext { return ev.context(expr, s, when) })
	ready := hcl.Expression(expr)
	if s.outer != nil {
		ctx = ctx.NewChild()
		ctx.Variables = map[string]cty.Value{}
		for _, reference := range ev.references(expr) {
			if bound := s.binding(reference.RootName()); bound != nil {
				ctx.Variables[bound.name] = ev.bound(bound, when)
			}
		}
	}
	_, isReference := expr.(*hclsyntax.ScopeTraversalExpr)
	if !isReference {
		ready = remember(ev.rewritten, expr, func() hcl.Expression { return hoist.Rewrite(expr, s.names()) })
	}
	value, diags := limit.Evaluate(ready, ctx) // a part that fails is unknown
	if diags.HasErrors() {
		ev.failed[placed{expr, s, when}] = true
	}
	switch {
	case value == cty.NilVal:
		return cty.DynamicVal
	case isReference:
		return value
	}
	return mark.Strip(value)
}

func (s *scope) names() (names []string) {
	for ; s.outer != nil; s = s.outer {
		names = append(names, s.name)
	}
	return names
}

var countType = cty.Object(map[string]cty.Type{"index": cty.Number})

func (ev *evaluator) bound(s *scope, when moment) cty.Value {
	switch {
	case s.role == countObject:
		return parts.Object([]string{"index"}, []cty.Value{s.key.Value()}, countType)
	case s.member != cty.NilVal:
		return s.member
	case s.role == loopKey:
		return s.key.Value()
	}
	value, found := element(ev.value(s.collection, s.around, when), s.key)
	if !found {
		value = cty.DynamicVal
	}
	if s.role == eachObject {
		return cty.ObjectVal(map[string]cty.Value{"key": s.key.Value(), "value": value})
	}
	return value
}
