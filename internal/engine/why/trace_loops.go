package why

import (
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/addr"
)

func (t *tracer) traceFor(e *hclsyntax.ForExpr, s *scope, q question) *Step {
	l := t.eval.loopOf(e, s, after)
	if l == nil {
		anyTurn := turnOf(e, s, addr.Key{}, cty.DynamicVal)
		return join(t.trace(e.CollExpr, s, q.whole()), t.traceChoice(e, anyTurn, q), t.trace(e.ValExpr, anyTurn, q.whole()))
	}
	if len(q.path) > 0 {
		turns := l.giving(e, q.path[0])
		if len(turns) == 1 && !e.Group && (!q.knowsOld() || !q.old.IsNull()) {
			return t.trace(e.ValExpr, turns[0], q.inside())
		}
		if len(turns) == 0 || q.knowsOld() && !e.Group && len(q.path) == 1 { // the element has come or gone
			return t.trace(e, s, question{suspect: q.suspect, selector: q.selector, keys: true, key: q.path[0]})
		}
		var steps []*Step
		for _, turn := range turns {
			if e.Group {
				steps = append(steps, t.trace(e.ValExpr, turn, q.whole()))
			} else {
				steps = append(steps, t.trace(e.ValExpr, turn, q.inside()))
			}
		}
		return join(steps...)
	}
	if q.keys && !q.key.IsZero() {
		return t.traceElement(e, s, q)
	}
	oneElementEachTurn := e.KeyExpr == nil && e.CondExpr == nil
	if oneElementEachTurn && !q.keys && q.knowsOld() && isCollection(q.old) {
		return t.traceTurns(e, l, s, q)
	}
	shape := q.shape()
	shape.selector = q.selector
	steps := []*Step{t.trace(e.CollExpr, s, shape)}
	for _, turn := range l.turns {
		steps = append(steps, t.traceChoice(e, turn, q))
	}
	for _, turn := range l.kept {
		if !q.keys {
			steps = append(steps, t.trace(e.ValExpr, turn, q.whole()))
		}
	}
	return join(steps...)
}

// traceTurns hands each turn of a loop the old element that it gave.
// If it has another number of turns, its collection is suspect.
func (t *tracer) traceTurns(e *hclsyntax.ForExpr, l *loop, s *scope, q question) *Step {
	elements := make([]cty.Value, len(l.turns))
	for i, turn := range l.turns {
		elements[i] = t.eval.value(e.ValExpr, turn, before)
	}
	olds := pair(elements, q.old.AsValueSlice())
	length := question{suspect: q.suspect && len(l.turns) != q.old.LengthInt(), selector: q.selector, keys: true}
	steps := []*Step{convict(t.trace(e.CollExpr, s, length))}
	for i, turn := range l.turns {
		one := q.whole().was(olds.at(i))
		if olds != nil && olds[i] == cty.NilVal { // the turn is new
			one = one.cleared()
		}
		steps = append(steps, t.trace(e.ValExpr, turn, one))
	}
	return join(steps...)
}

// traceElement explains that a loop's result has gained or lost one key.
func (t *tracer) traceElement(e *hclsyntax.ForExpr, s *scope, q question) *Step {
	turns := t.eval.loopOf(e, s, after).giving(e, q.key)
	if len(turns) == 0 {
		turns = t.eval.loopOf(e, s, before).giving(e, q.key)
	}
	if len(turns) == 0 || e.KeyExpr == nil {
		q.key = addr.Key{}
		return t.trace(e, s, q)
	}
	var steps []*Step
	for _, turn := range turns {
		q.key = turn.key
		steps = append(steps, t.trace(e.CollExpr, s, q), t.traceChoice(e, turn, q))
	}
	return join(steps...)
}

// traceChoice follows what decides whether a turn gives an element, and under which key.
func (t *tracer) traceChoice(e *hclsyntax.ForExpr, turn *scope, q question) (step *Step) {
	for _, expr := range []hclsyntax.Expression{e.CondExpr, e.KeyExpr} {
		if expr != nil {
			step = join(step, t.trace(expr, turn, q.selecting()))
		}
	}
	return step
}

// traceBound follows count, each or a loop's variable.
func (t *tracer) traceBound(s *scope, q question) *Step {
	switch {
	case s.role == loopKey && q.knowsOld() && s.key.Kind() == addr.StringKey: // another key stood in this turn's place
		return t.trace(s.collection, s.around, question{suspect: q.suspect, keys: true, key: s.key})
	case s.role == countObject, s.role == loopKey && s.member == cty.NilVal:
		return nil // a key is what an instance is, and does not change
	case s.role == loopValue && s.member == cty.NilVal:
		return t.trace(s.collection, s.around, q.within(s.key))
	case s.role != eachObject:
		return t.trace(s.collection, s.around, q.whole())
	case t.eval.value(s.collection, s.around, after).Type().IsSetType(), len(q.path) > 0 && q.path[0] != addr.Name("value"):
		return nil
	case len(q.path) == 0:
		return t.trace(s.collection, s.around, q.whole().within(s.key))
	}
	return t.trace(s.collection, s.around, q.inside().within(s.key))
}

func (t *tracer) traceSplat(e *hclsyntax.SplatExpr, s *scope, q question) *Step {
	each, selectors, exact := t.splatPath(e.Each, s, q)
	source := t.eval.value(e.Source, s, after)
	single := isMapping(source) // which a splat takes for a list of one
	switch {
	case !single && !isSequence(source):
		return join(selectors, t.trace(e.Source, s, q.whole()))
	case len(q.path) > 0:
		key, inner := q.path[0], q.inside()
		if !exact {
			inner = q.whole()
		}
		inner = inner.within(each...)
		if !single {
			inner = inner.within(key)
		}
		return join(selectors, t.trace(e.Source, s, inner))
	case single:
		return join(selectors, t.trace(e.Source, s, q.whole().within(each...)))
	case q.keys:
		return t.trace(e.Source, s, q)
	}
	steps := []*Step{selectors, t.trace(e.Source, s, q.shape())}
	for i := range source.LengthInt() {
		steps = append(steps, t.trace(e.Source, s, q.whole().within(each...).within(addr.Index(i))))
	}
	return join(steps...)
}

// splatPath is the path that a splat takes into each element, as far as it is one, with the causes of its keys.
func (t *tracer) splatPath(each hclsyntax.Expression, s *scope, q question) (p path, selectors *Step, exact bool) {
	switch e := each.(type) {
	case *hclsyntax.RelativeTraversalExpr:
		p, selectors, exact = t.splatPath(e.Source, s, q)
		if exact {
			p = append(p, pathOf(e.Traversal)...)
		}
		return p, selectors, exact
	case *hclsyntax.IndexExpr:
		p, selectors, exact = t.splatPath(e.Collection, s, q)
		key := keyOf(t.eval.value(e.Key, s, after))
		exact = exact && !key.IsZero()
		if exact {
			p = append(p, key)
		}
		return p, join(selectors, t.trace(e.Key, s, q.selecting())), exact
	case *hclsyntax.SplatExpr:
		p, selectors, _ = t.splatPath(e.Source, s, q)
		return p, selectors, false
	}
	return nil, nil, true
}
