package hoist

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/lang/quick"
)

// choice is a conditional in which only the condition varies, so it has two results at most.
type choice struct {
	*hclsyntax.ConditionalExpr
}

type arm struct {
	of    *choice
	taken bool
}

func (c *choice) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	condition, diags := c.Condition.Value(ctx)
	if len(diags) > 0 || !isPlainBool(condition) {
		return c.ConditionalExpr.Value(ctx)
	}
	r := recall(ctx, arm{c, condition.True()}, quick.Wrap(c.ConditionalExpr))
	return r.value, r.diags
}

// isPlainBool reports whether a value is true or false, with no marks.
func isPlainBool(v cty.Value) bool {
	return v.IsKnown() && !v.IsNull() && !v.IsMarked() && v.Type() == cty.Bool
}
