// Package quick evaluates the ordinary case of an expression with less work than HCL does: operands that are known,
// unmarked and of the right type. Any other case, and every error, it leaves to HCL, so no result or message differs.
package quick

import (
	"strconv"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/syntax"
)

// Wrap returns an expression that means the same as expr. It does not look at expr's operands, which the caller wraps first.
func Wrap(expr hclsyntax.Expression) hclsyntax.Expression {
	switch e := expr.(type) {
	case *hclsyntax.BinaryOpExpr:
		return binary{e}
	case *hclsyntax.ConditionalExpr:
		return conditional{e}
	case *hclsyntax.IndexExpr:
		return index{e}
	case *hclsyntax.RelativeTraversalExpr:
		return relative{e}
	case *hclsyntax.ObjectConsExpr:
		return wrapObject(e)
	case *hclsyntax.ForExpr:
		return loop{e}
	case *hclsyntax.TemplateExpr:
		if e.IsStringLiteral() { // as the body of a directive is that has only ${null}, which is an error
			if value, diags := e.Value(nil); len(diags) == 0 {
				return &evaluated{Expression: e, value: value}
			}
		}
		return template{e}
	case *hclsyntax.FunctionCallExpr:
		if repeatable(e) {
			return call{e}
		}
	}
	return expr
}

// evaluated is an operand whose value is at hand, so that leaving its expression to HCL does no work twice.
type evaluated struct {
	hclsyntax.Expression
	value cty.Value
	diags hcl.Diagnostics
}

func evaluate(expr hclsyntax.Expression, ctx *hcl.EvalContext) evaluated {
	if reference, ok := expr.(*hclsyntax.ScopeTraversalExpr); ok {
		value, result := resolve(reference, ctx)
		if result == found {
			return evaluated{expr, value, nil}
		}
	}
	value, diags := expr.Value(ctx)
	return evaluated{expr, value, diags}
}

func (e *evaluated) Value(*hcl.EvalContext) (cty.Value, hcl.Diagnostics) { return e.value, e.diags }

// operand is what HCL is given in the expression's place. A reference stays one, for diagnostics to show its value.
func (e evaluated) operand() hclsyntax.Expression {
	if _, isReference := e.Expression.(*hclsyntax.ScopeTraversalExpr); isReference {
		return e.Expression
	}
	return new(evaluated{e.Expression, e.value, e.diags})
}

func (e evaluated) plain() bool { return len(e.diags) == 0 && Plain(e.value) }

// Plain reports whether a value is, at its top, known, unmarked and not null.
func Plain(v cty.Value) bool { return !v.IsMarked() && v.IsKnown() && !v.IsNull() }

// text is a plain string, or a small whole number as one. cty takes a hundred times as long over the latter.
func text(v cty.Value) (string, bool) {
	switch {
	case !Plain(v):
	case v.Type() == cty.String:
		return v.AsString(), true
	case v.Type() == cty.Number:
		if n, ok := syntax.Whole(v.AsBigFloat()); ok {
			return strconv.FormatInt(n, 10), true
		}
	}
	return "", false
}
