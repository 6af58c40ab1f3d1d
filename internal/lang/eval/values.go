package eval

import (
	"sync"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/diag"
	"loam/internal/lang/graph"
	"loam/internal/limit"
	"loam/internal/mark"
)

func (m *Module) local(n *graph.Node) (cty.Value, bool) {
	scope := m.newScope(n)
	if scope == nil {
		return cty.NilVal, false
	}
	value, diags := limit.Evaluate(n.Expr, scope)
	m.walk.Report(diags)
	if diags.HasErrors() || !m.withinLimits(n, value) {
		return value, false
	}
	return m.drawOnce(n, n, value), true
}

// withinLimits checks a value that gets a name, which is what it takes to grow from line to line.
func (m *Module) withinLimits(n *graph.Node, value cty.Value) bool {
	if _, renamed := n.Expr.(*hclsyntax.ScopeTraversalExpr); renamed {
		return true
	}
	if err := limit.Value(value); err != nil {
		return m.walk.Report(diag.Errorf(n.Expr.Range(), "Past a limit",
			"%s cannot have this value: %s. Look at how often it repeats what it refers to.", m.Addr.Qualify(n.Name), err))
	}
	return true
}

func (m *Module) variable(n *graph.Node) (cty.Value, bool) {
	if !m.await(n, m, n.Deps) {
		return cty.NilVal, false
	}
	value, diags := m.sharedGiven(n)
	m.walk.Report(diags)
	if diags.HasErrors() {
		return cty.NilVal, false
	}
	v := n.Variable
	if len(n.Conditions) > 0 && !m.Judge(n, Subject{}, n.Conditions, m.bind(n, value)) {
		return cty.NilVal, false
	}
	if m.walk.Phase() == Validating { // what is valid must be so for any value
		return unknownLike(v.Type.Constraint, v.Sensitive, v.Ephemeral), true
	}
	return value, true
}

// sharedGiven is given, worked out once for all the instances of a call if they get the same value.
func (m *Module) sharedGiven(n *graph.Node) (cty.Value, hcl.Diagnostics) {
	if n.Argument == nil || !n.Argument.Fixed {
		return m.given(n)
	}
	shared, _ := m.parent.cells[m.Static.Expand.Index].shared.LoadOrStore(n,
		sync.OnceValues(func() (cty.Value, hcl.Diagnostics) { return m.given(n) }))
	return shared.(func() (cty.Value, hcl.Diagnostics))()
}

// given finds a variable's value, and converts it to the variable's type.
func (m *Module) given(n *graph.Node) (value cty.Value, diags hcl.Diagnostics) {
	v, at := n.Variable, n.Range
	switch {
	case n.Argument != nil:
		value, diags = m.Argument(n.Argument)
		if diags.HasErrors() {
			return value, diags
		}
		at = n.Argument.Range
		if !v.Ephemeral && mark.Ephemeral.In(value) {
			return value, diag.Errorf(at, "Ephemeral value is not allowed",
				"The variable %q is not ephemeral. Set ephemeral = true in its block, or give it a lasting value.", v.Name)
		}
		value = m.drawOnce(n, n.Argument, value)
	case m.parent == nil && m.walk.Phase() == Validating:
		return unknownLike(v.Type.Constraint, v.Sensitive, v.Ephemeral), nil
	case m.parent == nil:
		value = m.walk.options.Variables[v.Name]
	}
	value, err := v.Resolve(value)
	if err != nil {
		return value, diag.Errorf(at, "Invalid value for a variable", "%s %s.", m.Addr.Qualify(n.Name), err)
	}
	return value, diags
}

func (m *Module) output(n *graph.Node) (cty.Value, bool) {
	scope := m.newScope(n)
	if scope == nil || !m.Judge(n, Subject{}, n.Conditions, scope) {
		return cty.NilVal, false
	}
	value, diags := limit.Evaluate(n.Expr, scope)
	m.walk.Report(diags)
	if diags.HasErrors() || !m.withinLimits(n, value) {
		return cty.NilVal, false
	}
	value = m.drawOnce(n, n, value)
	o := n.Output
	if o.Type.Written {
		var err error
		value, err = o.Type.Convert(value)
		if err != nil {
			return cty.NilVal, m.walk.Report(diag.Errorf(n.Expr.Range(), "Invalid value for an output",
				"The output %q cannot take this value: %s.", o.Name, err))
		}
	}
	if mark.Any(value) {
		if !o.Ephemeral && mark.Ephemeral.In(value) {
			return cty.NilVal, m.walk.Report(diag.Errorf(n.Expr.Range(), "Ephemeral value is not allowed",
				"The output %q is not ephemeral. Only a child module's output can be, with ephemeral = true; "+
					"ephemeralasnull() drops the ephemeral parts of a value.", o.Name))
		}
		if m.parent == nil && !o.Sensitive && mark.Sensitive.In(value) {
			return cty.NilVal, m.walk.Report(diag.Errorf(n.Range, "Output holds a sensitive value",
				"The output %q is made from a sensitive value. Add sensitive = true to its block, "+
					"or use nonsensitive() if it gives nothing away.", o.Name))
		}
	}
	return marked(value, o.Sensitive, o.Ephemeral), true
}
