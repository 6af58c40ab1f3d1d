package test

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/diag"
	"loam/internal/lang/config"
	"loam/internal/lang/eval"
	"loam/internal/lang/graph"
	"loam/internal/mark"
	"loam/internal/state"
)

// observation holds a run's outputs and the results of its assertions. It counts only if nothing unexpected went wrong.
type observation struct {
	outputs map[string]cty.Value
	status  Status
	diags   hcl.Diagnostics
}

func (r *runner) observe(walk *eval.Walk) observation {
	seen := observation{outputs: r.outputsOf(walk)}
	for _, assertion := range r.Config.Asserts {
		references := slices.Concat(assertion.Test.Variables(), assertion.Message.Variables())
		outer, diags := r.assertionNames(references, seen.outputs)
		result := state.CheckError
		if !diags.HasErrors() {
			result, diags = walk.Root.Assert(assertion, outer)
		}
		seen.diags = append(seen.diags, diags...)
		if result == state.CheckFail {
			seen.status = max(seen.status, Fail)
		} else if result != state.CheckPass {
			seen.status = Error
		}
	}
	return seen
}

// outputsOf gives every output of the module. One that could not be evaluated is unknown.
func (r *runner) outputsOf(walk *eval.Walk) map[string]cty.Value {
	outputs := map[string]cty.Value{}
	for _, n := range walk.Graph.Root.Nodes {
		if n.Kind != graph.OutputNode {
			continue
		}
		value, ok := walk.Root.Force(n)
		if ok {
			outputs[n.Output.Name] = value
		}
	}
	_ = walk.Diagnostics() // of outputs that a failure or a target has left out
	for name, output := range r.Config.Module.Outputs {
		if output.Ephemeral {
			value, _ := walk.Root.Evaluate(output.Expr, nil)
			outputs[name] = value.Mark(mark.Ephemeral)
			if output.Sensitive {
				outputs[name] = outputs[name].Mark(mark.Sensitive)
			}
		} else if _, ok := outputs[name]; !ok {
			outputs[name] = cty.DynamicVal
		}
	}
	return outputs
}

// assertionNames gives what an assertion can name besides the module's own declarations.
func (r *runner) assertionNames(
	references []hcl.Traversal, outputs map[string]cty.Value,
) (map[string]cty.Value, hcl.Diagnostics) {
	names, diags := r.scope(r.assertionVariable).names(references)
	for _, reference := range references {
		if name := secondName(reference); reference.RootName() == "output" && outputs[name] == cty.NilVal {
			diags = diags.Extend(diag.Errorf(reference.SourceRange(), "Undeclared output",
				"The module has no output named %q.%s",
				name, diag.DidYouMean(name, slices.Collect(maps.Keys(outputs)))))
		}
	}
	names["output"] = cty.ObjectVal(outputs)
	return names, diags
}

// failedCondition is the address of the object whose condition has failed, if that is what a diagnostic is about.
func failedCondition(d *hcl.Diagnostic) string { return diag.ExtraOf(d).Condition }

func covers(expected config.ExpectedFailure, object string) bool {
	return object == expected.Address || strings.HasPrefix(object, expected.Address+"[")
}

func (r *runner) expects(object string) bool {
	return slices.ContainsFunc(r.Config.Expected, func(expected config.ExpectedFailure) bool {
		return covers(expected, object)
	})
}

// conclude gives the run its result, from the diagnostics and check results of its plan or apply.
func (r *runner) conclude(seen observation, diags hcl.Diagnostics, checks []state.Check) {
	var failedChecks []string
	for _, check := range checks {
		for _, object := range check.Objects {
			if check.Kind == state.CheckBlock && object.Status == state.CheckFail {
				failedChecks = append(failedChecks, object.Address)
			}
		}
	}
	failed := slices.Clone(failedChecks)
	var unexpected hcl.Diagnostics
	for _, d := range diags {
		object := failedCondition(d)
		failed = append(failed, object)
		if r.expects(object) {
			continue
		}
		if slices.Contains(failedChecks, object) { // which elsewhere only warns
			raised := *d
			raised.Severity = hcl.DiagError
			d = &raised
		}
		unexpected = append(unexpected, d)
	}
	r.report(Error, unexpected)
	if unexpected.HasErrors() {
		return
	}
	ifMissing := Error // as Terraform has it
	if r.Config.Apply {
		ifMissing = Fail
	}
	for _, expected := range r.Config.Expected {
		if !slices.ContainsFunc(failed, func(object string) bool { return covers(expected, object) }) {
			r.report(ifMissing, diag.Errorf(expected.Range, "Expected failure is missing",
				"No condition of %s has failed in this run.", expected.Address))
		}
	}
	if seen.outputs == nil && len(r.Config.Asserts) > 0 {
		r.report(Error, diag.Errorf(r.Config.Asserts[0].Range, "Assertions cannot be judged",
			"The failure that this run expects came before anything was planned. Move the assertions to another run."))
	}
	r.outputs = seen.outputs
	r.Status = max(r.Status, seen.status)
	r.Diagnostics = append(r.Diagnostics, seen.diags...)
}

// undecidedChecks reports the check blocks that a plan run cannot decide, since a test must not pass on what it could
// not check. Each counts as a failure that expect_failures can name. A run with targets judges no check block.
func (r *runner) undecidedChecks(checks []state.Check) hcl.Diagnostics {
	if len(r.Config.Targets) > 0 {
		return nil
	}
	places := map[string]hcl.Range{}
	for m := range r.module.Walk() {
		for name, block := range m.Checks {
			places[m.Path.Qualify("check."+name)] = block.Range
		}
	}
	var diags hcl.Diagnostics
	for _, check := range checks {
		for _, object := range check.Objects {
			if check.Kind != state.CheckBlock || object.Status != state.CheckUnknown {
				continue
			}
			undecided := diag.Errorf(places[check.Address], "Check block is not known yet",
				"%s depends on a value that only an apply can give. Use command = apply, give the value in a mock or "+
					"override with override_during = plan, or list the check in expect_failures.", object.Address)
			undecided[0].Extra = diag.Extra{Address: object.Address, Condition: object.Address}
			diags = diags.Extend(undecided)
		}
	}
	return diags
}

// expectedTooEarly explains why a failure that an apply expects is an error when it stops the plan.
func (r *runner) expectedTooEarly(diags hcl.Diagnostics) (notes hcl.Diagnostics) {
	for _, expected := range r.Config.Expected {
		if slices.ContainsFunc(diags, func(d *hcl.Diagnostic) bool {
			return d.Severity == hcl.DiagError && covers(expected, failedCondition(d))
		}) {
			notes = notes.Extend(diag.Warnf(expected.Range, "Expected failure came before the apply",
				"%s failed while planning, so there was nothing to apply. To expect that, set command = plan.",
				expected.Address))
		}
	}
	return notes
}
