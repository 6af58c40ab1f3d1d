package schema

import (
	"encoding/json"

	"github.com/zclconf/go-cty/cty"
)

// Normalize gives the nested blocks that are null in v, at any depth, the value that a configuration has when none is
// written. Providers often return null there, which would read as a change. v has no marks, and may be cty.NilVal.
//
// Expressions can tell null from empty, so this is done just where Terraform and OpenTofu do it: to a managed object
// that has been read, and not to a map of blocks or inside one.
func (b *Block) Normalize(v cty.Value) cty.Value {
	v, _ = b.normalize(v)
	return v
}

func (b *Block) normalize(v cty.Value) (_ cty.Value, changed bool) {
	if len(b.Blocks) == 0 || v.IsNull() || !v.IsKnown() || !v.Type().IsObjectType() {
		return v, false
	}
	var values map[string]cty.Value
	for name, n := range b.Blocks {
		if !v.Type().HasAttribute(name) { // a loose block can hold anything
			continue
		}
		if inner, changed := n.normalize(v.GetAttr(name)); changed {
			if values == nil {
				values = v.AsValueMap()
			}
			values[name] = inner
		}
	}
	if values == nil {
		return v, false
	}
	return cty.ObjectVal(values), true
}

func (n *Nested) normalize(v cty.Value) (_ cty.Value, changed bool) {
	switch {
	case n.Nesting == Map:
		return v, false
	case v.IsNull() && n.Nesting != Single:
		return n.Empty(), true
	case n.Nesting == Single || n.Nesting == Group:
		return n.Block.normalize(v)
	case len(n.Block.Blocks) == 0 || !v.IsKnown() || !v.CanIterateElements():
		return v, false
	}
	var elements []cty.Value
	for _, element := range v.Elements() {
		element, mended := n.Block.normalize(element)
		elements, changed = append(elements, element), changed || mended
	}
	ty := v.Type()
	switch {
	case !changed:
		return v, false
	case ty.IsTupleType():
		return cty.TupleVal(elements), true
	case ty.IsListType() && cty.CanListVal(elements):
		return cty.ListVal(elements), true
	case ty.IsSetType() && cty.CanSetVal(elements):
		return cty.SetVal(elements), true
	}
	return v, false
}

// Prune removes from a stored value the attributes that its type no longer has, at any depth.
// It leaves alone whatever has another shape than the type.
func Prune(stored json.RawMessage, ty cty.Type) (_ json.RawMessage, changed bool) {
	var pruned json.RawMessage
	var err error
	switch {
	case ty.IsListType() || ty.IsSetType():
		var elements []json.RawMessage
		if err := json.Unmarshal(stored, &elements); err != nil {
			return stored, false
		}
		for i, element := range elements {
			element, cut := Prune(element, ty.ElementType())
			elements[i], changed = element, changed || cut
		}
		pruned, err = json.Marshal(elements)
	case ty.IsMapType() || ty.IsObjectType():
		var members map[string]json.RawMessage
		if err := json.Unmarshal(stored, &members); err != nil {
			return stored, false
		}
		for name, member := range members {
			cut := true
			switch {
			case ty.IsMapType():
				members[name], cut = Prune(member, ty.ElementType())
			case ty.HasAttribute(name):
				members[name], cut = Prune(member, ty.AttributeType(name))
			default:
				delete(members, name)
			}
			changed = changed || cut
		}
		pruned, err = json.Marshal(members)
	}
	if !changed || err != nil {
		return stored, false
	}
	return pruned, true
}
