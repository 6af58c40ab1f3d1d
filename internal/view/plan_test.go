package view

import (
	"fmt"
	"io"
	"regexp"
	"strings"
	"testing"

	"github.com/zclconf/go-cty/cty"

	"loam/internal/addr"
	"loam/internal/engine/change"
	"loam/internal/state"
)

func planText(p *change.Plan, options PlanOptions) string {
	var b strings.Builder
	NewText(&b, &b, Options{}).Plan(p, options)
	return b.String()
}

func TestPlanLayouts(t *testing.T) {
	for name, layout := range map[string]Layout{"plan.txt": Full, "summary.txt": Summary, "plan.md": Markdown} {
		p := richPlan(t)
		p.Remarks.Notes = []change.Note{{Text: "A note:\n  indented"}}
		got := planText(p, PlanOptions{Layout: layout})
		golden(t, name, got)
		if strings.Contains(got, "hush") || strings.Contains(got, "\x1b") {
			t.Errorf("%s has a secret or an escape character", name)
		}
	}
}

func TestPlanOnANarrowTerminal(t *testing.T) {
	var b strings.Builder
	text := NewText(&b, &b, Options{})
	text.out.Size = func() (int, int) { return 64, 24 }
	text.Plan(&change.Plan{Schemas: testCatalog(), Resources: []*change.Resource{
		planned(t, "acme_server.a", change.Delete, `id = "a"`, "", because(change.DeleteDisabled)),
		planned(t, "acme_server.b", change.Update, `id = "b", zone = "a-rather-long-name-of-a-zone"`, `id = "b", zone = "a-rather-long-name-of-another"`),
		planned(t, "acme_server.with_a_long_name", change.DeleteThenCreate, `id = "0123456789abcdef0123456789abcdef01234567", zone = "a"`,
			`id = later, zone = "b"`, because(change.ReplaceCannotUpdate, cty.GetAttrPath("zone"))),
	}}, PlanOptions{})
	golden(t, "narrow.txt", b.String())
}

func TestRecapIsNotCountedTwice(t *testing.T) {
	got := planText(richPlan(t), PlanOptions{})
	for phrase, want := range map[string]int{"will be destroyed": 3, "must be replaced": 2, "will be created": 3} {
		if n := strings.Count(got, phrase); n != want {
			t.Errorf("%q occurs %d times, want %d", phrase, n, want)
		}
	}
}

func TestColourChangesNoText(t *testing.T) {
	var b strings.Builder
	text := NewText(&b, &b, Options{})
	text.out.Palette = true
	text.Plan(richPlan(t), PlanOptions{})
	plain := planText(richPlan(t), PlanOptions{})
	if b.String() == plain || regexp.MustCompile("\x1b\\[[0-9;]*m").ReplaceAllString(b.String(), "") != plain {
		t.Errorf("coloured plan:\n%q", b.String())
	}
}

func TestShowSensitiveSparesMarkdown(t *testing.T) {
	for layout, shown := range map[Layout]bool{Full: true, Markdown: false} {
		var b strings.Builder
		NewText(&b, &b, Options{ShowSensitive: true}).Plan(richPlan(t), PlanOptions{Layout: layout})
		if strings.Contains(b.String(), "hush2") != shown {
			t.Errorf("layout %d:\n%s", layout, b.String())
		}
	}
}

func TestTerraformDataOutputHidesASensitiveInput(t *testing.T) {
	at := instance(t, "terraform_data.a")
	got := planText(&change.Plan{Resources: []*change.Resource{{
		Addr: at.Current(), Previous: at, Action: change.Delete,
		Before: value(t, `{ input = { k = secret("hush") }, output = { k = "hush" } }`), After: cty.NullVal(cty.DynamicPseudoType),
	}}}, PlanOptions{})
	if strings.Contains(got, "hush") || !strings.Contains(got, "output = (sensitive value)") {
		t.Error(got)
	}
}

func TestEveryChangedOutputHasASign(t *testing.T) {
	a := cty.StringVal("a")
	got := planText(&change.Plan{Outputs: []*change.Output{
		{Name: "null", Action: change.Update, Before: a, After: cty.NullVal(cty.String)},
		{Name: "type", Action: change.Update, Before: cty.EmptyTupleVal, After: cty.ListValEmpty(cty.String)},
	}}, PlanOptions{})
	if want := "  - null = \"a\"\n  ~ type = [] # only the type changes\n"; !strings.Contains(got, want) {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func TestVerdicts(t *testing.T) {
	rich := richPlan(t)
	inCheck := []*change.Resource{planned(t, "data.acme_server.d", change.Read, "", `id = "d"`, because(change.ReadInCheck))}
	var b strings.Builder
	for _, p := range []*change.Plan{
		{Mode: change.Normal, Drift: rich.Drift, Relevant: rich.Relevant, Resources: inCheck},
		{Mode: change.Destroy},
		{Mode: change.RefreshOnly},
		{Mode: change.RefreshOnly, Drift: append(rich.Drift, planned(t, "acme_server.lost", change.Delete, `id = "l"`, ""))},
		{Mode: change.Normal, Outputs: rich.Outputs[1:2]},
		{Mode: change.Normal, Errored: true},
		{Mode: change.Normal, Errored: true, Resources: rich.Resources[3:4]},
	} {
		p.Schemas = rich.Schemas
		b.WriteString(planText(p, PlanOptions{}) + "--\n" + planText(p, PlanOptions{Layout: Summary}) + "====\n")
	}
	golden(t, "verdicts.txt", b.String())
}

func TestFoldAddresses(t *testing.T) {
	for want, addresses := range map[string]string{
		`a_b.c[0..2, 5] (4)`:                          `a_b.c[0] a_b.c[1] a_b.c[2] a_b.c[5]`,
		`a_b.c["a", "b", "c", "d" and 2 more] (6)`:    `a_b.c["a"] a_b.c["b"] a_b.c["c"] a_b.c["d"] a_b.c["e"] a_b.c["f"]`,
		`module.m["x", "y"].a_b.c (2)`:                `module.m["x"].a_b.c module.m["y"].a_b.c`,
		`module.m[0..1].a_b.c["k", "l"] (2 of these)`: `module.m[0].a_b.c["k"] module.m[1].a_b.c["l"]`,
	} {
		var objects []addr.Object
		for text := range strings.FieldsSeq(addresses) {
			objects = append(objects, instance(t, text).Current())
		}
		if got := foldAddresses(objects, false); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestState(t *testing.T) {
	s := state.New()
	s.Objects[instance(t, `module.m.acme_server.a["k"]`).Current()] = stored(t, `id = "a", password = "hush", labels = { a = secret("hush"), "b c" = "" }
		script = "a\n\n  b\n", policy = jsonencode({ a = [1] }), hosts = ["x\ny\n"], rule = [{ port = 1, name = null, from = null }], route = { r = { port = 2, name = null, from = null } }`)
	sick := stored(t, `id = "s"`)
	sick.Tainted = true
	s.Objects[instance(t, "acme_server.sick").Current()] = sick
	s.Outputs = map[string]state.Output{"list": {Value: cty.ListVal([]cty.Value{cty.True})}, "token": {Value: cty.StringVal("hush"), Sensitive: true}}
	var b strings.Builder
	if err := NewText(&b, &b, Options{}).State(s, testCatalog()); err != nil {
		t.Fatal(err)
	}
	golden(t, "state.txt", b.String())

	if err := NewText(&b, &b, Options{}).State(s, nil); err == nil || !strings.Contains(err.Error(), "acme_server.sick") {
		t.Errorf("with no schema: %v", err)
	}
}

func BenchmarkPlan(b *testing.B) {
	p := &change.Plan{Schemas: testCatalog()}
	model := planned(b, "acme_server.a", change.Update, `id = "a", size = 1, labels = { a = "1" }`, `id = "a", size = 2, labels = { a = "2" }`)
	for i := range 100_000 {
		r := *model
		r.Addr.Key = addr.Index(i)
		r.Previous = r.Addr.Instance
		p.Resources = append(p.Resources, &r)
	}
	for _, layout := range []Layout{Full, Summary} {
		b.Run(fmt.Sprint(layout), func(b *testing.B) {
			for b.Loop() {
				NewText(io.Discard, io.Discard, Options{}).Plan(p, PlanOptions{Layout: layout})
			}
		})
	}
}
