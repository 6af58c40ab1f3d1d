package quick

import (
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
)

// Convert is convert.Convert. To make a collection of a tuple or an object, cty compares the types of all pairs of its
// members; where they turn out to have one type, this takes each member once.
func Convert(v cty.Value, want cty.Type) (cty.Value, error) {
	have := v.Type()
	if Plain(v) &&
		(have.IsTupleType() && (want.IsListType() || want.IsSetType()) || have.IsObjectType() && want.IsMapType()) {
		if result, ok := collect(v, want); ok {
			return result, nil
		}
	}
	return convert.Convert(v, want)
}

func collect(v cty.Value, want cty.Type) (cty.Value, bool) {
	wanted, elements := want.ElementType(), make([]cty.Value, 0, v.LengthInt())
	var names []string
	for key, element := range v.Elements() {
		var err error
		if wanted != cty.DynamicPseudoType {
			element, err = Convert(element, wanted)
		}
		if err != nil {
			return cty.NilVal, false
		}
		plain := !element.IsMarked() && !element.IsNull() && element.Type() != cty.DynamicPseudoType
		if !plain || len(elements) > 0 && !element.Type().Equals(elements[0].Type()) {
			return cty.NilVal, false
		}
		elements = append(elements, element)
		if want.IsMapType() {
			names = append(names, key.AsString())
		}
	}
	switch {
	case len(elements) == 0:
		return cty.NilVal, false
	case want.IsListType():
		return cty.ListVal(elements), true
	case want.IsSetType():
		return cty.SetVal(elements), true
	}
	members := make(map[string]cty.Value, len(names))
	for i, name := range names {
		members[name] = elements[i]
	}
	return cty.MapVal(members), true
}

// beside returns one arm of a conditional as the collection that both fit, where one is [] or {} and the other's
// members have one type.
func beside(taken, other cty.Value) (cty.Value, bool) {
	var want cty.Type
	switch {
	case taken.Type().IsTupleType() && other.Type().IsTupleType():
		want = cty.List(cty.DynamicPseudoType)
	case taken.Type().IsObjectType() && other.Type().IsObjectType():
		want = cty.Map(cty.DynamicPseudoType)
	default:
		return cty.NilVal, false
	}
	if other.LengthInt() == 0 {
		return collect(taken, want)
	}
	if taken.LengthInt() == 0 {
		if full, ok := collect(other, want); ok && want.IsListType() {
			return cty.ListValEmpty(full.Type().ElementType()), true
		} else if ok {
			return cty.MapValEmpty(full.Type().ElementType()), true
		}
	}
	return cty.NilVal, false
}
