package engine

import (
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

func TestWhatCountsAsAMissingPart(t *testing.T) {
	parse := func(text string) cty.Value {
		expr, _ := hclsyntax.ParseExpression([]byte(text), "", hcl.InitialPos)
		value, diags := expr.Value(nil)
		if diags.HasErrors() {
			t.Fatal(diags)
		}
		return value
	}
	for _, c := range []struct {
		earlier, now string
		want         bool
	}{
		{`{a = "x"}`, `null`, true},
		{`{a = "x"}`, `{a = ""}`, true},
		{`{a = true}`, `{a = false}`, true},
		{`{a = 3}`, `{a = 0}`, true},
		{`{a = ["x", "y"]}`, `{a = ["y"]}`, true},
		{`{a = [{b = "x"}]}`, `{a = [{b = null}]}`, true},
		{`{a = "x", b = null}`, `{a = null, b = "x"}`, true},
		{`{a = "x"}`, `{a = "y"}`, false},
		{`{a = {}}`, `{a = null}`, false},
		{`{a = null}`, `{a = {}}`, false},
		{`{a = ["x"]}`, `{a = ["y", "z"]}`, false},
		{`null`, `{a = null}`, false},
	} {
		if got := lacksPartOf(parse(c.now), parse(c.earlier)); got != c.want {
			t.Errorf("from %s to %s: got %t", c.earlier, c.now, got)
		}
	}
}
