package quick

import (
	"iter"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/parts"
)

type binary struct{ *hclsyntax.BinaryOpExpr }

func (b binary) UnwrapExpression() hcl.Expression { return b.BinaryOpExpr }

func (b binary) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	left, right := evaluate(b.LHS, ctx), evaluate(b.RHS, ctx)
	if len(left.diags)+len(right.diags) == 0 && !left.value.IsMarked() && !right.value.IsMarked() {
		if result, ok := direct(specOf(b.Op.Impl), []cty.Value{left.value, right.value}); ok {
			return result, nil
		}
	}
	e := *b.BinaryOpExpr
	e.LHS, e.RHS = left.operand(), right.operand()
	return e.Value(ctx)
}

type conditional struct{ *hclsyntax.ConditionalExpr }

// Value needs both arms, since the result has the type that they share.
func (c conditional) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	yes, no, condition := evaluate(c.TrueResult, ctx), evaluate(c.FalseResult, ctx), evaluate(c.Condition, ctx)
	if condition.plain() && condition.value.Type() == cty.Bool && yes.plain() && no.plain() {
		taken, other := yes.value, no.value
		if condition.value.False() {
			taken, other = other, taken
		}
		if taken.Type().Equals(other.Type()) {
			return taken, nil
		} else if result, ok := beside(taken, other); ok {
			return result, nil
		}
	}
	e := *c.ConditionalExpr
	e.Condition, e.TrueResult, e.FalseResult = condition.operand(), yes.operand(), no.operand()
	return e.Value(ctx)
}

type template struct{ *hclsyntax.TemplateExpr }

func (t template) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	var written strings.Builder
	for i, expr := range t.Parts {
		part := evaluate(expr, ctx)
		piece, ok := text(part.value)
		if ok && len(part.diags) == 0 {
			written.WriteString(piece)
			continue
		}
		e := *t.TemplateExpr
		e.Parts = append([]hclsyntax.Expression{
			&hclsyntax.LiteralValueExpr{Val: cty.StringVal(written.String())}, part.operand(),
		}, t.Parts[i+1:]...)
		return e.Value(ctx)
	}
	return cty.StringVal(written.String()), nil
}

// object is an object expression whose keys are all written as names or as plain strings.
type object struct {
	*hclsyntax.ObjectConsExpr
	names     []string
	firstType atomic.Pointer[cty.Type] // which later values of it mostly have too
}

func wrapObject(e *hclsyntax.ObjectConsExpr) hclsyntax.Expression {
	names := make([]string, len(e.Items))
	for i, item := range e.Items {
		if !isWrittenOut(item.KeyExpr) {
			return e
		}
		key, diags := item.KeyExpr.Value(nil)
		if diags.HasErrors() {
			return e
		}
		names[i] = key.AsString()
	}
	return &object{ObjectConsExpr: e, names: names}
}

func isWrittenOut(expr hclsyntax.Expression) bool {
	key, isKey := expr.(*hclsyntax.ObjectConsKeyExpr)
	if !isKey || key.ForceNonLiteral {
		return false
	}
	quoted, isQuoted := key.Wrapped.(*hclsyntax.TemplateExpr)
	return isQuoted && quoted.IsStringLiteral() || hcl.ExprAsKeyword(key.Wrapped) != ""
}

func (o *object) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	var diags hcl.Diagnostics
	var few [8]cty.Value // which spares most objects an allocation
	members := few[:0]
	for _, item := range o.Items {
		member := evaluate(item.ValueExpr, ctx)
		members, diags = append(members, member.value), append(diags, member.diags...)
	}
	like := o.firstType.Load()
	if like != nil {
		return parts.Object(o.names, members, *like), diags
	}
	result := parts.Object(o.names, members, cty.NilType)
	typed := !slices.ContainsFunc(members, func(v cty.Value) bool { return v.Type() == cty.DynamicPseudoType })
	if typed { // validation comes first, and knows few types
		o.firstType.Store(new(result.Type()))
	}
	return result, diags
}

type loop struct{ *hclsyntax.ForExpr }

func (l loop) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	collection := evaluate(l.CollExpr, ctx)
	if collection.plain() && collection.value.CanIterateElements() {
		if result, ok := l.over(collection.value, ctx); ok {
			return result, nil
		}
	}
	e := *l.ForExpr
	e.CollExpr = collection.operand()
	return e.Value(ctx)
}

// over keeps one scope for all turns, which it can because it hands out no diagnostic that would point at it.
func (l loop) over(collection cty.Value, outer *hcl.EvalContext) (cty.Value, bool) {
	scope := outer.NewChild()
	scope.Variables = make(map[string]cty.Value, 2)
	turn := func(key, element cty.Value) {
		if l.KeyVar != "" {
			scope.Variables[l.KeyVar] = key
		}
		scope.Variables[l.ValVar] = element
	}
	turn(cty.DynamicVal, cty.DynamicVal)
	if l.CondExpr != nil { // it must be sound even with no element
		test, diags := l.CondExpr.Value(scope)
		if len(diags) > 0 || test.IsMarked() || test.IsNull() ||
			test.Type() != cty.Bool && test.Type() != cty.DynamicPseudoType {
			return cty.NilVal, false
		}
	}
	var keys []string
	values := make([]cty.Value, 0, collection.LengthInt())
	for key, element := range l.items(collection) {
		turn(key, element)
		if l.CondExpr != nil {
			test := evaluate(l.CondExpr, scope)
			if !test.plain() || test.value.Type() != cty.Bool {
				return cty.NilVal, false
			}
			if test.value.False() {
				continue
			}
		}
		if l.KeyExpr != nil {
			key := evaluate(l.KeyExpr, scope)
			name, ok := text(key.value)
			keys = append(keys, name)
			if !ok || len(key.diags) > 0 {
				return cty.NilVal, false
			}
		}
		result := evaluate(l.ValExpr, scope)
		values = append(values, result.value)
		if len(result.diags) > 0 {
			return cty.NilVal, false
		}
	}
	if l.KeyExpr == nil {
		return cty.TupleVal(values), true
	}
	return l.object(keys, values)
}

// items is the keys and elements of a collection. It makes no positions for a loop that does not name them.
func (l loop) items(collection cty.Value) iter.Seq2[cty.Value, cty.Value] {
	isSequence := collection.Type().IsListType() || collection.Type().IsTupleType()
	if l.KeyVar != "" || !isSequence {
		return collection.Elements()
	}
	return func(yield func(cty.Value, cty.Value) bool) {
		for _, element := range parts.Elements(collection) {
			if !yield(cty.NilVal, element) {
				return
			}
		}
	}
}

func (l loop) object(keys []string, values []cty.Value) (cty.Value, bool) {
	members := make(map[string]cty.Value, len(keys))
	if !l.Group {
		for i, key := range keys {
			members[key] = values[i]
		}
		return cty.ObjectVal(members), len(members) == len(keys)
	}
	groups := map[string][]cty.Value{}
	for i, key := range keys {
		groups[key] = append(groups[key], values[i])
	}
	for key, group := range groups {
		members[key] = cty.TupleVal(group)
	}
	return cty.ObjectVal(members), true
}
