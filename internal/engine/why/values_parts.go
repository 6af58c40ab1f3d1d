package why

import (
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"loam/internal/addr"
)

// This file finds which part of a loop, an object or a template gives which part of its value.

// loop is the turns of a for expression.
type loop struct {
	turns  []*scope
	kept   []*scope            // those that its condition lets through
	byName map[string][]*scope // the same, by the key that they give
	known  bool                // it is certain which turn gives which element
}

// loopOf is nil if the loop's collection is not known.
func (ev *evaluator) loopOf(e *hclsyntax.ForExpr, s *scope, when moment) *loop {
	return remember(ev.loops, placed{e, s, when}, func() *loop {
		collection := ev.value(e.CollExpr, s, when)
		isSet := collection.Type().IsSetType()
		if !isCollection(collection) || isSet && !collection.IsWhollyKnown() {
			return nil
		}
		l := &loop{byName: map[string][]*scope{}, known: true}
		for key, member := range collection.Elements() {
			if !isSet {
				member = cty.NilVal
			}
			turn := turnOf(e, s, keyOf(key), member)
			l.turns = append(l.turns, turn)
			ev.place(l, e, turn, when)
		}
		return l
	})
}

func turnOf(e *hclsyntax.ForExpr, s *scope, key addr.Key, member cty.Value) *scope {
	turn := &scope{
		module: s.module, outer: s, name: e.ValVar, role: loopValue, key: key, member: member, collection: e.CollExpr, around: s,
	}
	if e.KeyVar != "" {
		inner := *turn
		inner.outer, inner.name, inner.role = turn, e.KeyVar, loopKey
		return &inner
	}
	return turn
}

// place finds which element a turn gives.
func (ev *evaluator) place(l *loop, e *hclsyntax.ForExpr, turn *scope, when moment) {
	if e.CondExpr != nil {
		condition := ev.value(e.CondExpr, turn, when)
		if gives(condition, cty.False) {
			return
		}
		l.known = l.known && condition.IsKnown()
	}
	l.kept = append(l.kept, turn)
	if e.KeyExpr != nil {
		key := keyOf(ev.value(e.KeyExpr, turn, when))
		l.known = l.known && !key.IsZero()
		l.byName[nameOf(key)] = append(l.byName[nameOf(key)], turn)
	}
}

// giving lists the turns that give one element of the result.
func (l *loop) giving(e *hclsyntax.ForExpr, key addr.Key) []*scope {
	switch index := indexOf(key); {
	case l == nil || !l.known || key.IsZero():
		return nil
	case e.KeyExpr != nil:
		return l.byName[nameOf(key)]
	case index >= 0 && index < len(l.kept):
		return l.kept[index : index+1]
	}
	return nil
}

// itemsOf finds an object's items by name. It is nil if a name is not known.
func (ev *evaluator) itemsOf(e *hclsyntax.ObjectConsExpr, s *scope) map[string]hclsyntax.ObjectConsItem {
	return remember(ev.items, placed{expr: e, scope: s}, func() map[string]hclsyntax.ObjectConsItem {
		items := make(map[string]hclsyntax.ObjectConsItem, len(e.Items))
		for _, item := range e.Items {
			key := keyOf(ev.value(item.KeyExpr, s, after))
			if key.IsZero() {
				return nil
			}
			items[nameOf(key)] = item
		}
		return items
	})
}

// earlier lists what some expressions gave before.
func (ev *evaluator) earlier(exprs []hclsyntax.Expression, s *scope) []cty.Value {
	values := make([]cty.Value, len(exprs))
	for i, expr := range exprs {
		values[i] = ev.value(expr, s, before)
	}
	return values
}

// text is what a part of a template gave before.
func (ev *evaluator) text(part hclsyntax.Expression, s *scope) (text string, known bool) {
	value, err := convert.Convert(ev.value(part, s, before), cty.String)
	if err != nil || !isString(value) {
		return "", false
	}
	return value.AsString(), true
}
