package eval

import (
	"errors"
	"fmt"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"loam/internal/addr"
	"loam/internal/diag"
	"loam/internal/lang/config"
	"loam/internal/lang/graph"
	"loam/internal/limit"
	"loam/internal/mark"
	"loam/internal/syntax"
)

// MaxInstances is the most instances that one block may have in one module.
const MaxInstances = 1_000_000

// Instance is one instance of a block.
type Instance struct {
	Key   addr.Key
	Value cty.Value // each.value; cty.NilVal where there is none
	any   bool      // it stands for any instance, as in validation
}

// In returns a scope in which count, or each, is this instance's.
func (i Instance) In(scope *hcl.EvalContext) *hcl.EvalContext {
	scope = scope.NewChild()
	scope.Variables = make(map[string]cty.Value, 2)
	key := i.Key.Value()
	if i.any && !i.Key.IsZero() {
		key = cty.UnknownVal(key.Type())
	}
	switch {
	case i.Value != cty.NilVal:
		scope.Variables["each"] = cty.ObjectVal(map[string]cty.Value{"key": key, "value": i.Value})
	case i.Key.Kind() == addr.StringKey:
		scope.Variables["each"] = cty.ObjectVal(map[string]cty.Value{"key": key})
	case i.Key.Kind() == addr.IntKey:
		scope.Variables["count"] = cty.ObjectVal(map[string]cty.Value{"index": key})
	}
	return scope
}

// WithSelf returns a scope in which self is the given object.
func WithSelf(scope *hcl.EvalContext, self cty.Value) *hcl.EvalContext {
	scope = scope.NewChild()
	scope.Variables = map[string]cty.Value{"self": self}
	return scope
}

// WithCaller returns a scope in which caller is the object that runs an action.
func WithCaller(scope *hcl.EvalContext, caller cty.Value) *hcl.EvalContext {
	scope = scope.NewChild()
	scope.Variables = map[string]cty.Value{"caller": caller}
	return scope
}

// Expansion is the instances of a block, in order of key.
type Expansion struct {
	Instances []Instance
	Unknown   bool // they depend on what only an apply can tell
}

// Expand evaluates a node's count, for_each or enabled. An unknown expansion is an error, unless the walk only
// observes or the node can be deferred.
func (m *Module) Expand(n *graph.Node, scope *hcl.EvalContext) (Expansion, bool) {
	argument, expr, read := "count", n.Repetition.Count, countOf
	stand := Instance{Key: addr.Index(0), any: true}
	switch r := n.Repetition; {
	case r.ForEach != nil:
		argument, expr, read, stand = "for_each", r.ForEach, keysOf, Instance{
			Key: addr.Name(""), Value: cty.DynamicVal, any: true,
		}
		if n.Kind == graph.ImportNode {
			read = elementsOf
		}
	case r.Enabled != nil:
		argument, expr, read, stand = "enabled", r.Enabled, enabledOf, Instance{}
	case r.Count == nil:
		return Expansion{Instances: []Instance{{}}}, true
	}
	value, diags := limit.Evaluate(expr, scope)
	m.walk.Report(diags)
	if diags.HasErrors() {
		return Expansion{}, false
	}
	expansion, err := read(value)
	if value.HasMark(mark.Ephemeral) {
		err = errors.New("it is ephemeral, but the keys of instances are stored")
	}
	switch phase := m.walk.Phase(); {
	case err == nil && phase == Validating:
		return Expansion{Instances: []Instance{stand}}, true
	case err == nil && expansion.Unknown && phase != Observing:
		err = m.deferExpansion(n, argument, expr)
	}
	if err != nil {
		diags = diag.Errorf(expr.Range(), "Invalid "+argument, "The %s of %s cannot be used: %s.", argument,
			m.Addr.Qualify(n.Name), err)
		diags[0].Expression, diags[0].EvalContext = expr, scope
		return Expansion{}, m.walk.Report(diags)
	}
	return expansion, true
}

// deferExpansion leaves a node whose instances are not known to a later round, or says why that cannot help.
func (m *Module) deferExpansion(n *graph.Node, argument string, expr hcl.Expression) error {
	const advice = "Derive it from values that are written in the configuration (for_each needs only its keys known)"
	if m.walk.options.Settles == nil || n.Kind == graph.ResourceNode && n.Resource.Addr.Mode == addr.Action {
		return errors.New("it depends on values that are not known until apply. " + advice +
			", or first apply what it depends on with -target")
	}
	awaited := m.Awaited(n, syntax.References(expr))
	if len(awaited) == 0 || m.hasImpureKey(writtenForEach(n), false) {
		return errors.New("it is not known while planning, and no apply will settle it. It comes from a function that " +
			"differs at each call, such as uuid() or timestamp(), or from an object that this plan leaves out. " + advice)
	}
	m.Defer(n, &Deferral{Module: m, Node: n, Cause: UnknownInstances, Argument: argument, Values: awaited})
	return nil
}

var errNull = errors.New("it is null")

// primitive converts a count or an enabled. A sensitive one gives too little away to be refused.
func primitive(value cty.Value, ty cty.Type) (cty.Value, error) {
	if value.IsNull() {
		return value, errNull
	}
	return convert.Convert(mark.Strip(value), ty)
}

func countOf(value cty.Value) (Expansion, error) {
	value, err := primitive(value, cty.Number)
	if err != nil || !value.IsKnown() {
		return Expansion{Unknown: true}, err
	}
	count, whole := addr.KeyOf(value)
	if !whole || count.Index() > MaxInstances {
		return Expansion{}, fmt.Errorf("it must be a whole number from 0 to %d", MaxInstances)
	}
	instances := make([]Instance, count.Index())
	for i := range instances {
		instances[i].Key = addr.Index(i)
	}
	return Expansion{Instances: instances}, nil
}

func enabledOf(value cty.Value) (Expansion, error) {
	value, err := primitive(value, cty.Bool)
	switch {
	case err != nil || !value.IsKnown():
		return Expansion{Unknown: true}, err
	case value.True():
		return Expansion{Instances: []Instance{{}}}, nil
	}
	return Expansion{}, nil
}

func keysOf(value cty.Value) (Expansion, error) {
	ty := value.Type()
	mayHaveKeys := ty == cty.DynamicPseudoType || ty.IsMapType() || ty.IsObjectType() || ty.IsSetType()
	if !value.IsNull() && !mayHaveKeys {
		return Expansion{},
			fmt.Errorf("it must be a map or a set of strings, and is a %s; toset() makes a set of a list", ty.FriendlyName())
	}
	expansion, err := elementsOf(value)
	for _, instance := range expansion.Instances {
		if instance.Key.Kind() != addr.StringKey {
			return Expansion{}, errors.New("a set must hold only strings, and no null; tostring() converts a number")
		}
	}
	return expansion, err
}

// elementsOf takes any collection, as the for_each of an import block does.
func elementsOf(value cty.Value) (Expansion, error) {
	switch ty := value.Type(); {
	case value.IsNull():
		return Expansion{}, errNull
	case value.IsMarked():
		return Expansion{},
			errors.New("it is sensitive, but the keys of instances are shown; nonsensitive() says that they may be")
	case !value.IsKnown():
		return Expansion{Unknown: true}, nil
	case !value.CanIterateElements():
		return Expansion{}, fmt.Errorf("it must be a collection, and is a %s", ty.FriendlyName())
	case value.LengthInt() > MaxInstances:
		return Expansion{}, fmt.Errorf("it has more than %d elements", MaxInstances)
	}
	instances := make([]Instance, 0, value.LengthInt())
	for key, element := range value.Elements() { // once, since cty sorts a set each time
		if !key.IsWhollyKnown() {
			return Expansion{Unknown: true}, nil
		}
		at, ok := addr.KeyOf(key)
		if !ok { // an element of a set that is no key is told apart by its place
			at = addr.Index(len(instances))
		}
		instances = append(instances, Instance{Key: at, Value: element})
	}
	return Expansion{Instances: instances}, nil
}

// Collect builds the value of a whole block from those of its instances. Keys of the wrong kind are left out,
// and an instance that should be there but is not is unknown.
func Collect(r config.Repetition, instances map[addr.Key]cty.Value) cty.Value {
	switch r.KeyKind() {
	case addr.IntKey:
		list := make([]cty.Value, 0, len(instances))
		for key, value := range instances {
			if key.Kind() == addr.IntKey && key.Index() < MaxInstances {
				for len(list) <= key.Index() {
					list = append(list, cty.DynamicVal)
				}
				list[key.Index()] = value
			}
		}
		return cty.TupleVal(list)
	case addr.StringKey:
		byName := make(map[string]cty.Value, len(instances))
		for key, value := range instances {
			if key.Kind() == addr.StringKey {
				byName[key.Name()] = value
			}
		}
		return cty.ObjectVal(byName)
	}
	if value, ok := instances[addr.Key{}]; ok {
		return value
	} else if r.Enabled != nil {
		return cty.NullVal(cty.DynamicPseudoType)
	}
	return cty.DynamicVal
}
