package funcs

import (
	"fmt"
	"math/big"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"

	"loam/internal/parts"
)

// The functions here are often called once for each element of their collection, so their cost must not grow with it.

func length() function.Function {
	return function.New(&function.Spec{
		Params:       []function.Parameter{boxed("value")},
		Type:         function.StaticReturnType(cty.Number),
		RefineResult: notNull,
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
			value, marks := unbox[cty.Value](args[0]).Unmark()
			switch ty := value.Type(); {
			case value.IsNull():
				return cty.NilVal, function.NewArgErrorf(0, "null has no length")
			case ty == cty.DynamicPseudoType:
				return cty.UnknownVal(cty.Number).WithMarks(marks), nil
			case ty == cty.String:
				return stdlib.Strlen(value.WithMarks(marks))
			case ty.IsObjectType():
				return cty.NumberIntVal(int64(len(ty.AttributeTypes()))).WithMarks(marks), nil
			case ty.IsTupleType() || ty.IsCollectionType():
				return value.Length().WithMarks(marks), nil
			}
			return cty.NilVal, function.NewArgErrorf(0,
				"a %s has no length; give a string, a collection or an object", value.Type().FriendlyName())
		},
	})
}

func isSequence(ty cty.Type) bool { return ty.IsListType() || ty.IsTupleType() }

func element() function.Function {
	return function.New(&function.Spec{
		Params: []function.Parameter{boxed("list"), {Name: "index", Type: cty.Number, AllowUnknown: true}},
		Type:   function.StaticReturnType(cty.DynamicPseudoType),
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
			list, marks := unbox[cty.Value](args[0]).Unmark()
			hasElements := isSequence(list.Type()) && list.IsKnown() && !list.IsNull() && list.LengthInt() > 0
			if hasElements && args[1].IsKnown() {
				if i, accuracy := args[1].AsBigFloat().Int64(); accuracy == big.Exact {
					n := int64(list.LengthInt())
					return list.Index(cty.NumberIntVal((i%n + n) % n)).WithMarks(marks), nil
				}
			}
			return stdlib.Element(list.WithMarks(marks), args[1])
		},
	})
}

func lookup() function.Function {
	return function.New(&function.Spec{
		Params: []function.Parameter{
			boxed("map"), {Name: "key", Type: cty.String, AllowUnknown: true, AllowMarked: true},
		},
		VarParam: new(anything("default")),
		Type:     function.StaticReturnType(cty.DynamicPseudoType),
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
			if len(args) > 3 {
				return cty.NilVal, function.NewArgErrorf(3, "lookup takes one default")
			}
			mapping, mapMarks := unbox[cty.Value](args[0]).Unmark()
			key, keyMarks := args[1].Unmark()
			value, err := find(mapping, key, args[2:])
			if err != nil {
				return cty.NilVal, redact(err, args[1:2])
			}
			return value.WithMarks(mapMarks, keyMarks), nil
		},
	})
}

// find returns the element with a key, or else the default if there is one.
func find(mapping, key cty.Value, otherwise []cty.Value) (cty.Value, error) {
	ty := mapping.Type()
	if key.IsKnown() && (ty.IsObjectType() || len(otherwise) == 0) { // a map's default must be checked
		if member, has := parts.Member(mapping, key.AsString()); has {
			return member, nil
		}
	}
	switch {
	case mapping.IsNull():
		return cty.NilVal, function.NewArgErrorf(0, "the map must not be null")
	case ty == cty.DynamicPseudoType, ty.IsObjectType() && !key.IsKnown():
		return cty.DynamicVal, nil
	case ty.IsObjectType() && ty.HasAttribute(key.AsString()):
		return mapping.GetAttr(key.AsString()), nil
	case ty.IsObjectType() && len(otherwise) == 0:
		return cty.NilVal, fmt.Errorf("no default is given, and the object has no attribute %q", key.AsString())
	case ty.IsObjectType() && !mapping.IsKnown():
		return cty.UnknownVal(otherwise[0].Type()), nil
	case ty.IsObjectType():
		return otherwise[0], nil
	case !ty.IsMapType():
		return cty.NilVal, function.NewArgErrorf(0, "a map or an object is needed, and this is a %s", ty.FriendlyName())
	}
	var fallback cty.Value
	if len(otherwise) > 0 {
		var err error
		fallback, err = convert.Convert(otherwise[0], ty.ElementType())
		if err != nil {
			return cty.NilVal, function.NewArgErrorf(2,
				"the default must have the type of the map's elements, %s", ty.ElementType().FriendlyName())
		}
	}
	switch {
	case !mapping.IsKnown() || !key.IsKnown():
		return cty.UnknownVal(ty.ElementType()), nil
	case mapping.HasIndex(key).True():
		return mapping.Index(key), nil
	case len(otherwise) > 0:
		return fallback, nil
	}
	return cty.NilVal, fmt.Errorf("no default is given, and the map has no key %q", key.AsString())
}
