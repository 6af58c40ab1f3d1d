package why

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/addr"
	"loam/internal/engine/change"
	"loam/internal/lang/body"
	"loam/internal/lang/config"
	"loam/internal/provider/schema"
)

// argumentsOf gives an expression for each argument that is written in a block.
func (ac *accountant) argumentsOf(written hcl.Body, shape *schema.Schema, at hcl.Range) map[string]hclsyntax.Expression {
	return remember(ac.bodies, written, func() map[string]hclsyntax.Expression {
		bound, _ := body.Bind(written, shape.Block, at) // planning has reported any mistake
		return bound.Arguments(computed)
	})
}

// accountForArguments follows each place where an object changes to what is written for it.
func (ac *accountant) accountForArguments(a *account, i *instance, block *config.Resource, s *scope) {
	shape := ac.objects.schemaOf(i)
	if shape == nil {
		a.own = true
		return
	}
	arguments := ac.argumentsOf(block.Body, shape, block.Range)
	refreshed := i.refreshed
	if !isMapping(refreshed) { // a data source that was never read
		refreshed, a.own = cty.EmptyObjectVal, true
	}
	places := differences(refreshed, i.values[after], nil)
	for _, at := range places {
		if len(at) == 0 || isIgnored(i, block, at) {
			continue
		}
		name := nameOf(at[0])
		place := editing{
			instance: i, block: block, path: at, schema: shape.Block.Attributes[name], source: source{arguments[name], s, at[1:]},
		}
		from := ac.traceEdit(a, place, places)
		if from == nil {
			continue
		}
		step := Step{Kind: Argument, Address: i.addr.String(), Attribute: name, At: block.Range, Forces: forces(i.change, at)}
		if place.expr != nil {
			step.At = place.expr.Range()
		}
		a.edits = append(a.edits, edit{at, through(step, from)})
	}
}

// editing is a place in an object that changes, with what is written for it.
type editing struct {
	*instance
	source // its expr is nil if the argument is not written
	block  *config.Resource
	path   path
	schema *schema.Attribute // of the argument that the path begins with; nil for a nested block
}

// source is a part of an expression's value.
type source struct {
	expr  hclsyntax.Expression
	scope *scope
	part  path
}

func (ev *evaluator) valueOf(s source, when moment) cty.Value {
	if s.expr == nil {
		return null
	}
	return s.part.in(ev.value(s.expr, s.scope, when))
}

// isUnset reports whether a source, which gave earlier, leaves a place to the provider.
func (ev *evaluator) isUnset(s source, earlier cty.Value) bool {
	if earlier.IsKnown() && !earlier.IsNull() && earlier.Type() != computed.Type() {
		return false
	}
	configured := ev.valueOf(s, after)
	return configured.IsNull() && earlier.IsNull() || configured.Type() == computed.Type()
}

// traceEdit is nil if the place changes only because others do, as what a provider computes does.
func (ac *accountant) traceEdit(a *account, e editing, all []path) *Step {
	stored, refreshed, planned := e.path.in(e.values[before]), e.path.in(e.refreshed), e.path.in(e.values[after])
	earlier := ac.eval.valueOf(e.source, before)
	setting := ac.providerSetting(e, all)
	switch {
	case setting != nil:
		earlier = ac.eval.valueOf(setting.source, before)
	case ac.eval.isUnset(e.source, earlier) && e.leftToProvider(all):
		return nil
	}
	var steps []*Step
	if e.drift != nil && !gives(stored, refreshed) {
		steps, a.drift = append(steps, drifted(e.drift, nameOf(e.path[0]))), true
		if !differ(stored, planned) {
			return join(steps...)
		}
	}
	if e.isReadLater() && givesWhereSet(earlier, stored) {
		stored = earlier // without the defaults that the last read filled in
	} else if !gives(earlier, stored) {
		a.own = true
	}
	switch {
	case setting != nil:
		from := ac.tracer.trace(setting.expr, setting.scope, ac.tracer.suspecting(setting.part, stored))
		steps = append(steps, through(Step{Kind: Value, Address: setting.address, At: setting.expr.Range()}, from))
	case e.expr != nil:
		steps = append(steps, ac.tracer.trace(e.expr, e.scope, ac.tracer.suspecting(e.part, stored)))
	case e.schema != nil && e.schema.Computed:
		steps, a.own = append(steps, written(e.block.Range, "not written here: its provider sets it")), true
	case !gives(planned, stored):
		steps, a.own = append(steps, written(e.block.Range, noLongerWritten)), true
	}
	step := join(steps...)
	if step == nil && e.expr != nil && e.change != nil && e.change.Action == change.Update {
		step, a.own = written(e.expr.Range(), ""), true
	}
	return step
}

// isReadLater reports whether the instance is a data source that waits for the apply. Its planned value is only what is written.
func (i *instance) isReadLater() bool { return i.change != nil && i.change.Action == change.Read }

// leftToProvider reports whether a place for which nothing is written changes as a consequence of the others.
func (e editing) leftToProvider(all []path) bool {
	planned := e.path.in(e.values[after])
	isComputed := e.schema != nil && e.schema.Computed
	switch {
	case !planned.IsWhollyKnown(), e.isReadLater(), isComputed && (!e.schema.Optional || e.addr.Mode == addr.Data):
		return true
	case !isComputed:
		return false
	case e.change.Action.IsReplace():
		return true
	}
	return e.copiesAnother(all)
}

// copiesAnother reports whether the place changes with the same one in another attribute, as tags_all does with tags.
func (e editing) copiesAnother(all []path) bool {
	return slices.ContainsFunc(all, func(other path) bool {
		if len(other) == 0 || other[0] == e.path[0] {
			return false
		}
		if len(e.path) == 1 {
			return len(other) == 1 && !differ(other.in(e.values[after]), e.path.in(e.values[after]))
		}
		_, had := element(other.in(e.refreshed), e.path[1])
		_, has := element(other.in(e.values[after]), e.path[1])
		return slices.Equal(other[1:], e.path[1:]) || len(other) == 1 && (had || has)
	})
}

// isIgnored reports whether ignore_changes covers a place, which then changes only because the object is replaced.
func isIgnored(i *instance, block *config.Resource, at path) bool {
	if i.change == nil || !i.change.Action.IsReplace() || forces(i.change, at) {
		return false
	}
	return block.IgnoreAll || slices.ContainsFunc(block.IgnoreChanges, func(ignored hcl.Traversal) bool {
		return pathOf(ignored).overlaps(at)
	})
}

func forces(r *change.Resource, at path) bool {
	return r != nil && slices.ContainsFunc(r.ReplacePaths, func(p cty.Path) bool { return pathOf(p).overlaps(at) })
}
