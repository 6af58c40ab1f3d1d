package view

import (
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"loam/internal/diag"
	"loam/internal/engine/test"
	"loam/internal/lang/config"
	"loam/internal/view/literal"
	"loam/internal/view/term"
)

// Tests reports on `loam test`.
type Tests interface {
	test.Reporter
	// Found comes before the first file, and Concluded after the last.
	Found([]*config.TestFile)
	Concluded(test.Summary)
}

// NewTests reports in the form of v. With verbose, each run's plan or state follows its result.
func NewTests(v View, verbose bool, aim diag.Aim) Tests {
	switch text, stream := Parts(v); {
	case text == nil:
		return &testEvents{stream, verbose}
	case stream == nil:
		return &testText{Text: text, verbose: verbose, aim: aim}
	default:
		return testsTwice{NewTests(text, verbose, aim), NewTests(stream, verbose, aim)}
	}
}

// testWord spells a status for the lines that scripts read. There, an error counts as a failure.
func testWord(s test.Status) (string, term.Style) {
	switch s {
	case test.Skip:
		return "skip", term.Dim
	case test.Pass:
		return "pass", term.Green
	}
	return "fail", term.Red
}

func conclusion(s test.Summary) string {
	word := "Success!"
	if s.Status != test.Pass {
		word = "Failure!"
	}
	return fmt.Sprintf("%s %d passed, %d failed%s.", word, s.Passed, s.Failed+s.Errored, ifAny(", %d skipped", s.Skipped))
}

// leftOver is the error that names what a teardown could not destroy, if anything.
func leftOver(file *test.File, t *test.Teardown) hcl.Diagnostics {
	if len(t.Left) == 0 {
		return nil
	}
	var names strings.Builder
	for _, at := range t.Left {
		names.WriteString("\n  " + at.String())
	}
	return diag.Errorf(diag.Nowhere(), "The test has left objects behind",
		"These are still there after run %q of %s:%s\n\n"+
			"Their state is kept. With that run's module, providers and variables, this destroys them:\n  loam destroy -state=%s",
		t.Run.Config.Name, file.Config.Name, &names, t.Path)
}

// withSides adds both sides of a failed == to its message, where the values of its references would not show the difference.
func withSides(diags hcl.Diagnostics) hcl.Diagnostics {
	return diag.Amend(diags, func(d *hcl.Diagnostic, _ *diag.Extra) {
		equality, ok := hcl.UnwrapExpression(d.Expression).(*hclsyntax.BinaryOpExpr)
		if !ok || equality.Op != hclsyntax.OpEqual || d.EvalContext == nil {
			return
		}
		left, leftDiags := equality.LHS.Value(d.EvalContext)
		right, rightDiags := equality.RHS.Value(d.EvalContext)
		if leftDiags.HasErrors() || rightDiags.HasErrors() || !left.IsWhollyKnown() || !right.IsWhollyKnown() {
			return
		}
		if left.Type().IsPrimitiveType() && right.Type().IsPrimitiveType() && isPlain(equality.LHS) && isPlain(equality.RHS) {
			return
		}
		indented := func(text string) string { return strings.ReplaceAll(text, "\n", "\n  ") }
		d.Detail += fmt.Sprintf("\n\n  left:  %s\n  right: %s", indented(literal.Format(left)), indented(literal.Format(right)))
		if a, b := left.Type().FriendlyName(), right.Type().FriendlyName(); a != b && !left.IsNull() && !right.IsNull() {
			d.Detail += fmt.Sprintf("\n\nValues of different types are never equal, and these are %s and %s.", a, b)
		}
	})
}

// isPlain reports whether an expression is a reference or a constant.
func isPlain(expr hclsyntax.Expression) bool {
	_, reference := expr.(*hclsyntax.ScopeTraversalExpr)
	_, diags := expr.Value(nil)
	return reference || !diags.HasErrors()
}

type testText struct {
	*Text
	verbose bool
	aim     diag.Aim
	whole   sync.Mutex // keeps a run's result together with its diagnostics
}

func (t *testText) status(subject, word string, style term.Style) {
	t.print(t.out, func(p page) { p.line(term.CleanLine(subject), "... ", p.Paint(style, word)) })
}

func (t *testText) Found([]*config.TestFile) {}

func (t *testText) FileStarted(f *test.File) {
	t.status(f.Config.Name, "in progress", term.Dim)
	t.Narrate(f.Diagnostics)
}

func (t *testText) RunProgress(*test.File, *test.RunResult, bool, time.Duration) {}

func (t *testText) RunFinished(_ *test.File, r *test.RunResult) {
	t.whole.Lock()
	defer t.whole.Unlock()
	word, style := testWord(r.Status)
	t.status(fmt.Sprintf("  run %q", r.Config.Name), word, style)
	diags := withSides(r.Diagnostics)
	if t.verbose && (r.Plan != nil || r.State != nil) {
		t.Say("")
		if r.Plan != nil {
			t.Plan(r.Plan, PlanOptions{})
		} else {
			err := t.State(r.State, r.Schemas)
			diags = diags.Extend(diag.AsWarnings(diag.FromErr("Cannot show the state", err)))
		}
		t.Say("")
	}
	t.Narrate(diags)
}

func (t *testText) TearingDown(f *test.File) { t.status(f.Config.Name, "tearing down", term.Dim) }

func (t *testText) TornDown(f *test.File, teardown *test.Teardown) {
	t.Narrate(teardown.Diagnostics)
	t.Narrate(t.aim.Diagnostics(leftOver(f, teardown)))
}

func (t *testText) FileFinished(f *test.File) {
	word, style := testWord(f.Status)
	t.status(f.Config.Name, word, style)
}

func (t *testText) Concluded(s test.Summary) {
	_, style := testWord(s.Status)
	t.print(t.out, func(p page) { p.line("\n", p.Paint(style.Bold(), conclusion(s))) })
}
