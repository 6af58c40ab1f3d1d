package hoist_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"

	"loam/internal/lang/funcs"
	"loam/internal/lang/hoist"
	"loam/internal/mark"
)

// grammar makes expressions of each kind: S string, N number, B bool, L list, M map and A any. Each ‹K› is a hole of kind K.
var grammar = map[byte]struct{ leaves, forms string }{
	'S': {`"a" | "" | "1" | "e" | "\u0301" | "<é&>" | secret | later | nothing | v | k`,
		`"${‹S›}-${‹N›}" | "${‹S›}${‹A›}" | "%{for v in ‹L›}${‹S›}%{endfor}" | "%{if ‹B›}y%{endif}" | "a%{if ‹B›}${null}%{endif}" | upper(‹S›) | format("%v%s", ‹A›, ‹S›) | join(‹S›, ‹L›) |
		 jsonencode(‹A›) | lookup(‹M›, ‹S›, ‹S›) | element(‹L›, ‹N›) | coalesce(‹S›, ‹S›) | replace(‹S›, "/a|1/", ‹S›) | (‹B› ? ‹S› : ‹S›) | regex("a|1", ‹S›) | md5(‹A›) | tostring(‹A›)`},
	'N': {`0 | 1 | i | -0 | 2.5 | 1e30 | (1/3) | -7 | pow(2, 60) | "2" | sensitive(1) | length(later)`,
		`(‹N› + ‹N›) | (‹N› * ‹N›) | (‹N› / ‹N›) | (‹N› % ‹N›) | -(‹N›) | length(‹A›) | max(‹N›, ‹N›) | index(‹L›, ‹S›) | (‹B› ? ‹N› : ‹A›) | sum(‹L›)`},
	'B': {`true | false | "true" | (i == 1) | (later == "") | sensitive(true) | null`,
		`(‹A› == ‹A›) | (‹S› != ‹S›) | (‹N› < ‹N›) | (‹B› && ‹B›) | (‹B› || ‹B›) | !‹B› | can(‹A›) | contains(‹L›, ‹S›) | alltrue([‹B›, ‹B›]) | startswith(‹S›, ‹S›)`},
	'L': {`[] | ["a", "1"] | toset(["a", "b"]) | tolist(["1", "a", "1"]) | [secret, later] | sensitive(["a"]) | split("", later) | toset([later, "a"])`,
		`[‹S›, ‹A›] | [for v in ‹L› : ‹A›] | [for k, v in ‹M› : ‹S› if ‹B›] | concat(‹L›, ‹L›) | flatten([‹L›, ‹A›]) | keys(‹M›) | values(‹M›) | toset(‹L›) | sort(‹L›) | compact(‹L›) |
		 distinct(‹L›) | (‹B› ? ‹L› : ‹L›) | (‹B› ? [] : [‹A›]) | (‹B› ? [for v in ["a", "b"] : ‹M›] : []) | regexall("(a)|(1)", ‹S›) | regexall("(?P<x>.)", ‹S›) | regexall(‹S›, ‹S›) | regex("(?P<x>a)(b)?", ‹S›) | ‹A›[*] | concat([‹L›]...)`},
	'M': {`{} | { a = "1", b = secret } | tomap({ a = "x" }) | { a = { b = [1, null] } } | sensitive({ a = 1 })`,
		`{ (‹S›) = ‹A› } | { a = ‹A›, "1" = ‹S›, a = ‹A› } | { "e\u0301" = ‹A›, null = ‹A› } | { for v in ‹L› : ‹S› => ‹A› } | { for k, v in ‹M› : ‹A› => v... if ‹B› } | merge(‹M›, ‹M›) | zipmap(‹L›, ‹L›) | (‹B› ? ‹M› : ‹M›) | (‹B› ? {} : { a = ‹A› }) | tomap(‹M›)`},
	'A': {`null | anything | missing | nest.a | nest.b | nest.m.a | nest.m.b | nest.m["a"] | nest.l[0] | nest.l[1].a | nest.l[2] | nest.s.a | nest.u.a | nest["a"].a |
		 try(nest.b, 1) | try(nest.m.b, nest.s.b, 2) | can(nest.u.b) | can(nest.l[1].a) | jsondecode("{\"a\":1,\"a\":\"\"}") | jsondecode(" [1e3, -0.50, \"\\ud800\"] ") | jsondecode("[1]]") | upper() | upper(1, 2)`,
		`try(‹A›, ‹A›) | jsondecode(jsonencode(‹A›)) | jsondecode(‹S›) | ‹M›[‹S›] | ‹L›[‹N›] | ‹M›.a | ‹A›.a.b | ‹A›[‹A›] | try(‹M›.b, ‹M›[‹S›], ‹L›[‹N›]) | (‹B› ? ‹A› : ‹A›) | one(‹L›) | nonsensitive(‹A›)`},
}

func randomExpression(random *rand.Rand, kind byte, depth int) string {
	if kind == 'A' || random.IntN(30) == 0 {
		kind = "SNBLMA"[random.IntN(6)]
	}
	choices := grammar[kind].forms
	if depth == 0 || random.IntN(5) == 0 {
		choices = grammar[kind].leaves
	}
	forms := strings.Split(strings.ReplaceAll(choices, "\n\t\t", ""), " | ")
	var text strings.Builder
	for i, piece := range strings.Split(forms[random.IntN(len(forms))], "‹") {
		if i > 0 {
			text.WriteString("(" + randomExpression(random, piece[0], depth-1) + ")")
			piece = piece[1+len("›"):]
		}
		text.WriteString(piece)
	}
	return text.String()
}

func TestRewritingChangesNoResult(t *testing.T) {
	ours := funcs.Table(funcs.Options{})
	stock := funcs.Table(funcs.Options{Extra: map[string]function.Function{
		"regex": stdlib.RegexFunc, "regexall": stdlib.RegexAllFunc, "jsonencode": stdlib.JSONEncodeFunc, "jsondecode": stdlib.JSONDecodeFunc,
	}})
	results := func(expr hcl.Expression, table map[string]function.Function) (values []cty.Value, places []string) {
		scope := &hcl.EvalContext{Functions: table, Variables: map[string]cty.Value{
			"secret": cty.StringVal("a").Mark(mark.Sensitive), "later": cty.UnknownVal(cty.String), "nothing": cty.NullVal(cty.String),
			"anything": cty.DynamicVal, "k": cty.StringVal("b"), "v": cty.StringVal("a"),
			"nest": cty.ObjectVal(map[string]cty.Value{
				"a": cty.NullVal(cty.Map(cty.String)), "u": cty.UnknownVal(cty.Map(cty.String)),
				"m": cty.MapVal(map[string]cty.Value{"a": cty.StringVal("x").Mark(mark.Sensitive)}),
				"s": cty.MapVal(map[string]cty.Value{"a": cty.StringVal("x")}).Mark(mark.Sensitive),
				"l": cty.TupleVal([]cty.Value{cty.True, cty.DynamicVal}),
			}),
		}}
		hoist.Remember(scope)
		for i := range 2 {
			inner := scope.NewChild()
			inner.Variables = map[string]cty.Value{"i": cty.NumberIntVal(int64(i))}
			value, diags := expr.Value(inner)
			values = append(values, value)
			for _, d := range diags {
				places = append(places, fmt.Sprint(d.Subject, d.Summary))
			}
		}
		return values, places
	}
	const total = 10_000
	random, sound := rand.New(rand.NewPCG(1, 2)), 0
	for range total {
		text := randomExpression(random, 'A', 3)
		expr, diags := hclsyntax.ParseExpression([]byte(text), "", hcl.InitialPos)
		if diags.HasErrors() {
			t.Fatal(text, diags)
		}
		want, wantErrors := results(expr, stock)
		got, gotErrors := results(hoist.Rewrite(expr, []string{"i"}), ours)
		if !cty.TupleVal(got).RawEquals(cty.TupleVal(want)) || fmt.Sprint(gotErrors) != fmt.Sprint(wantErrors) {
			t.Fatalf("%s\n got %#v %v\nwant %#v %v", text, got, gotErrors, want, wantErrors)
		}
		if len(wantErrors) == 0 {
			sound++
		}
	}
	if sound < total/3 {
		t.Errorf("only %d of the expressions have a value", sound)
	}
}
