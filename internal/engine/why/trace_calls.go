package why

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/addr"
)

// traceCall knows the functions that only pick from their arguments, or pass them on. Any other uses all of them.
func (t *tracer) traceCall(e *hclsyntax.FunctionCallExpr, s *scope, q question) *Step {
	args := e.Args
	if len(args) == 0 {
		return q.blame(e.Range())
	}
	if e.ExpandFinal {
		return t.traceAll(s, q.whole(), args...)
	}
	switch name := strings.TrimPrefix(e.Name, "core::"); name {
	case "sensitive", "nonsensitive", "tostring", "tonumber", "tobool", "tomap":
		return t.trace(args[0], s, q)
	case "tolist":
		if !t.eval.value(args[0], s, after).Type().IsSetType() {
			return t.trace(args[0], s, q)
		}
	case "toset":
		if len(q.path) == 0 && !q.keys {
			return t.trace(args[0], s, q)
		}
	case "jsonencode":
		return t.traceEncoded(args[0], s, q)
	case "length", "keys":
		if isCollection(t.eval.value(args[0], s, after)) {
			return t.trace(args[0], s, question{suspect: q.suspect, selector: q.selector, keys: true})
		}
	case "one":
		if list := t.eval.value(args[0], s, after); isSequence(list) && list.LengthInt() == 1 {
			return t.trace(args[0], s, q.within(addr.Index(0)))
		}
	case "element", "lookup":
		if len(args) > 1 {
			return t.traceLookup(name, args, s, q)
		}
	case "try", "coalesce", "coalescelist":
		return t.traceFirst(name, args, s, q)
	case "merge":
		return t.traceMerge(args, s, q)
	case "concat":
		return t.traceConcat(args, s, q)
	case "file", "filebase64", "templatefile", "fileset", "filemd5", "filesha1", "filesha256", "filebase64sha256":
		return join(t.traceAll(s, q.selecting(), args[0]), t.traceAll(s, q.whole(), args[1:]...), q.blameFile(e))
	}
	return t.traceAll(s, q.whole(), args...)
}

func (q question) blameFile(e *hclsyntax.FunctionCallExpr) *Step {
	cause := question{suspect: q.suspect}.blame(e.Range()) // only possible, unless nothing else is
	if cause != nil {
		cause.Note = "the file that " + e.Name + " reads"
	}
	return cause
}

func (t *tracer) traceEncoded(arg hclsyntax.Expression, s *scope, q question) *Step {
	if !q.knowsOld() {
		return t.trace(arg, s, q.whole())
	}
	old := decodeJSON(q.old)
	var steps []*Step
	for _, at := range differences(old, t.eval.value(arg, s, after), nil) {
		steps = append(steps, t.trace(arg, s, q.whole().within(at...).was(at.in(old))))
	}
	return join(steps...)
}

func (t *tracer) traceLookup(name string, args []hclsyntax.Expression, s *scope, q question) *Step {
	collection, key := t.eval.value(args[0], s, after), keyOf(t.eval.value(args[1], s, after))
	if name == "element" && isSequence(collection) && collection.LengthInt() > 0 && indexOf(key) >= 0 {
		key = addr.Index(indexOf(key) % collection.LengthInt())
	}
	if key.IsZero() || !isCollection(collection) {
		return t.traceAll(s, q.whole(), args...)
	}
	if _, found := element(collection, key); found || len(args) < 3 {
		return t.traceIndex(args[0], args[1], key, s, q)
	}
	lost := q.shape()
	lost.key = key
	return join(t.trace(args[0], s, lost), t.trace(args[1], s, q.selecting()), t.trace(args[2], s, q))
}

// traceFirst follows the first argument that has a value, and what made those before it have none.
func (t *tracer) traceFirst(name string, args []hclsyntax.Expression, s *scope, q question) *Step {
	var steps []*Step
	for i, arg := range args {
		value := t.eval.value(arg, s, after)
		passedOver := t.eval.fails(arg, s)
		if name != "try" {
			passedOver = value.IsNull() || value.RawEquals(cty.StringVal("")) || name == "coalescelist" && isBlank(value)
		}
		switch {
		case passedOver:
			steps = append(steps, t.trace(arg, s, q.selecting()))
		case value.IsKnown() || name == "try" || i == len(args)-1:
			return join(append(steps, t.trace(arg, s, q))...)
		default:
			q = q.was(cty.NilVal)
			steps = append(steps, t.trace(arg, s, q))
		}
	}
	return join(steps...)
}

func (t *tracer) traceMerge(args []hclsyntax.Expression, s *scope, q question) *Step {
	key := q.key
	if len(q.path) > 0 {
		key = q.path[0]
	}
	if key.IsZero() {
		return t.traceAll(s, q.was(cty.NilVal), args...)
	}
	var steps []*Step
	for _, arg := range slices.Backward(args) {
		value := t.eval.value(arg, s, after)
		if _, found := element(value, key); found {
			return join(append(steps, t.trace(arg, s, q))...)
		}
		if !value.IsKnown() {
			steps = append(steps, t.trace(arg, s, q.was(cty.NilVal)))
		}
	}
	return t.traceAll(s, q.was(cty.NilVal), args...) // any of them may have had the key
}

func (t *tracer) traceConcat(args []hclsyntax.Expression, s *scope, q question) *Step {
	if len(args) == 1 {
		return t.trace(args[0], s, q)
	}
	if len(q.path) > 0 {
		index := indexOf(q.path[0])
		for _, arg := range args {
			list := t.eval.value(arg, s, after)
			if !isSequence(list) || index < 0 {
				break
			}
			if index < list.LengthInt() {
				return t.trace(arg, s, q.inside().within(addr.Index(index)))
			}
			index -= list.LengthInt()
		}
	}
	if len(q.path) == 0 && !q.keys && q.knowsOld() && isCollection(q.old) {
		return t.traceJoined(args, s, q)
	}
	one := q.whole()
	one.keys = q.keys && len(q.path) == 0
	return t.traceAll(s, one, args...)
}

// traceJoined hands each of several lists the old elements that were its own.
func (t *tracer) traceJoined(args []hclsyntax.Expression, s *scope, q question) *Step {
	lists := t.eval.earlier(args, s)
	var elements []cty.Value
	for _, list := range lists {
		if isSequence(list) {
			elements = append(elements, list.AsValueSlice()...)
		}
	}
	olds := pair(elements, q.old.AsValueSlice())
	var steps []*Step
	for i, arg := range args {
		one := q.whole()
		if olds != nil && isSequence(lists[i]) {
			length := lists[i].LengthInt()
			one, olds = one.was(olds[:length].list()), olds[length:]
		}
		steps = append(steps, t.trace(arg, s, one))
	}
	if step := join(steps...); step != nil && step.blames {
		return step
	}
	// An element has gone. Any list that is not written out may have had it, or it was written here.
	open := slices.DeleteFunc(slices.Clone(args), func(arg hclsyntax.Expression) bool {
		_, isWrittenOut := arg.(*hclsyntax.TupleConsExpr)
		return isWrittenOut
	})
	shorter := question{suspect: q.suspect, selector: q.selector, keys: true}
	if len(open) > 0 && len(open) < len(args) {
		steps = append(steps, shorter.blame(args[0].Range()))
	}
	return join(append(steps, t.traceAll(s, shorter, open...))...)
}

// traceTemplate looks for the parts that could alone have made the old string. If there are none, any may have changed.
func (t *tracer) traceTemplate(e *hclsyntax.TemplateExpr, s *scope, q question) *Step {
	if !q.knowsOld() || !isString(q.old) {
		return t.traceAll(s, q.whole(), e.Parts...)
	}
	old := q.old.AsString()
	// starts[i] is where part i begins in the old string if those before it are unchanged, and ends[i] where it ends
	// if those after it are.
	starts, ends := map[int]int{0: 0}, map[int]int{len(e.Parts) - 1: len(old)}
	for i, part := range e.Parts {
		text, known := t.eval.text(part, s)
		if !known || !strings.HasPrefix(old[starts[i]:], text) {
			break
		}
		starts[i+1] = starts[i] + len(text)
	}
	for i, part := range slices.Backward(e.Parts) {
		text, known := t.eval.text(part, s)
		if !known || !strings.HasSuffix(old[:ends[i]], text) {
			break
		}
		ends[i-1] = ends[i] - len(text)
	}
	var steps []*Step
	explained := false
	for i, part := range e.Parts {
		start, begins := starts[i]
		end, finishes := ends[i]
		one := q.whole().cleared()
		if begins && finishes && start <= end {
			one, explained = q.whole().was(cty.StringVal(old[start:end])), true
		}
		steps = append(steps, t.trace(part, s, one))
	}
	if explained {
		return join(steps...)
	}
	parts := e.Parts
	if hasLiterals(old, parts) {
		isConstant := func(part hclsyntax.Expression) bool { return len(t.eval.references(part)) == 0 }
		parts = slices.DeleteFunc(slices.Clone(parts), isConstant)
	}
	return t.traceAll(s, q.whole(), parts...)
}

// hasLiterals reports whether a string has the literal parts of a template, in their order.
func hasLiterals(text string, parts []hclsyntax.Expression) bool {
	for _, part := range parts {
		literal, ok := part.(*hclsyntax.LiteralValueExpr)
		if !ok || !isString(literal.Val) {
			continue
		}
		_, text, ok = strings.Cut(text, literal.Val.AsString())
		if !ok {
			return false
		}
	}
	return true
}
