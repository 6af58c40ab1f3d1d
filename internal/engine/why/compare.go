package why

import (
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	"github.com/zclconf/go-cty/cty/function/stdlib"

	"loam/internal/addr"
	"loam/internal/engine/propose"
	"loam/internal/parts"
)

// This file looks into values and compares them. None of them has a mark.

// computed stands for what a nested block leaves to its provider.
var computed = cty.CapsuleVal(cty.Capsule("computed", reflect.TypeFor[bool]()), new(bool))

var null = cty.NullVal(cty.DynamicPseudoType)

// path leads into a value by attribute names, map keys and indexes alike.
type path []addr.Key

// pathOf goes as far as the steps of a traversal, or of a cty.Path, are names and indexes.
func pathOf[Step any](steps []Step) path {
	p := make(path, 0, len(steps))
	for _, step := range steps {
		key := keyOfStep(step)
		if key.IsZero() {
			break
		}
		p = append(p, key)
	}
	return p
}

func keyOfStep[Step any](step Step) addr.Key {
	switch step := any(step).(type) {
	case hcl.TraverseRoot:
		return addr.Name(step.Name)
	case hcl.TraverseAttr:
		return addr.Name(step.Name)
	case cty.GetAttrStep:
		return addr.Name(step.Name)
	case hcl.TraverseIndex:
		return keyOf(step.Key)
	case cty.IndexStep:
		return keyOf(step.Key)
	}
	return addr.Key{}
}

// keyOf is the zero key for a value that is none, or is not known.
func keyOf(v cty.Value) addr.Key {
	if !v.IsKnown() || v.IsNull() {
		return addr.Key{}
	}
	key, _ := addr.KeyOf(v)
	return key
}

// nameOf is a key as a map takes it.
func nameOf(key addr.Key) string {
	if key.Kind() == addr.IntKey {
		return strconv.Itoa(key.Index())
	}
	return key.Name()
}

// indexOf is a key as a list takes it, or -1.
func indexOf(key addr.Key) int {
	if key.Kind() == addr.IntKey {
		return key.Index()
	}
	if index, err := strconv.Atoi(key.Name()); err == nil {
		return index
	}
	return -1
}

func (p path) then(key addr.Key) path { return append(slices.Clip(p), key) }

func (p path) String() string {
	var b strings.Builder
	for _, key := range p {
		b.WriteString(key.String())
	}
	return b.String()
}

// overlaps reports whether one of two paths leads into the other.
func (p path) overlaps(other path) bool {
	n := min(len(p), len(other))
	return slices.Equal(p[:n], other[:n])
}

// in returns what the path leads to, which is null if it is not there.
func (p path) in(v cty.Value) cty.Value {
	for _, key := range p {
		v, _ = element(v, key)
	}
	return v
}

func isMapping(v cty.Value) bool {
	return v.IsKnown() && !v.IsNull() && (v.Type().IsObjectType() || v.Type().IsMapType())
}

func isSequence(v cty.Value) bool {
	return v.IsKnown() && !v.IsNull() && (v.Type().IsListType() || v.Type().IsTupleType())
}

func isCollection(v cty.Value) bool { return v.IsKnown() && !v.IsNull() && v.CanIterateElements() }

func isString(v cty.Value) bool { return v.IsKnown() && !v.IsNull() && v.Type() == cty.String }

// element returns one element of a value, and whether it is certain to be there.
func element(v cty.Value, key addr.Key) (cty.Value, bool) {
	if value, has := indexed(v, key); has {
		return value, true
	}
	switch ty := v.Type(); {
	case !v.IsKnown():
		return cty.DynamicVal, false
	case v.IsNull():
	case ty == computed.Type():
		return v, false
	case ty.IsSetType() && ty.ElementType() == cty.String && v.HasElement(key.Value()).RawEquals(cty.True):
		return key.Value(), true
	}
	return null, false
}

// indexed returns what a key picks from a mapping or a sequence that has it.
func indexed(v cty.Value, key addr.Key) (_ cty.Value, has bool) {
	if ty := v.Type(); ty.IsListType() || ty.IsTupleType() {
		return parts.Element(v, indexOf(key))
	}
	return parts.Member(v, nameOf(key))
}

// keysOf lists, in order, the keys that any of some mappings has.
func keysOf(values ...cty.Value) []addr.Key {
	names := make([]string, 0, 16)
	for _, v := range values {
		switch {
		case !isMapping(v):
		case v.Type().IsObjectType():
			names = slices.AppendSeq(names, maps.Keys(v.Type().AttributeTypes()))
		default:
			names = slices.AppendSeq(names, maps.Keys(v.AsValueMap()))
		}
	}
	slices.Sort(names)
	names = slices.Compact(names)
	keys := make([]addr.Key, len(names))
	for i, name := range names {
		keys[i] = addr.Name(name)
	}
	return keys
}

// differences lists the innermost places below at where two values differ. It goes into no set, nor into lists of two lengths.
func differences(before, after cty.Value, at path) (places []path) {
	var keys []addr.Key
	switch {
	case isMapping(before) && isMapping(after):
		keys = keysOf(before, after)
	case isSequence(before) && isSequence(after) && before.LengthInt() == after.LengthInt():
		for i := range before.LengthInt() {
			keys = append(keys, addr.Index(i))
		}
	case differ(before, after):
		return []path{at}
	}
	for _, key := range keys {
		old, _ := element(before, key)
		now, _ := element(after, key)
		if isCollection(now) || differ(old, now) {
			places = append(places, differences(old, now, at.then(key))...)
		}
	}
	return places
}

func differ(before, after cty.Value) bool {
	if before.IsNull() && after.IsNull() {
		return false
	}
	if isString(before) && isString(after) {
		return before.AsString() != after.AsString()
	}
	return !after.IsWhollyKnown() || !propose.Same(before, after)
}

// isBlank reports whether a provider may have stored this for an argument that was not written.
func isBlank(v cty.Value) bool {
	if isCollection(v) {
		return v.LengthInt() == 0
	}
	return v.IsKnown() && propose.IsBlank(v)
}

// gives reports whether a value of the configuration, before any conversion, would be stored as stored.
func gives(configured, stored cty.Value) bool {
	switch {
	case !configured.IsKnown() || !stored.IsKnown():
		return false
	case configured.Type() == computed.Type():
		return true
	case configured.IsNull() || stored.IsNull():
		return isBlank(configured) && isBlank(stored)
	case isString(configured) && isString(stored):
		return configured.AsString() == stored.AsString() || sameJSON(configured, stored)
	case isMapping(configured) && isMapping(stored):
		return !slices.ContainsFunc(keysOf(configured, stored), func(key addr.Key) bool {
			return !gives(path{key}.in(configured), path{key}.in(stored))
		})
	case isSequence(configured) && isSequence(stored):
		return slices.EqualFunc(configured.AsValueSlice(), stored.AsValueSlice(), gives)
	case isCollection(configured) && isCollection(stored):
		return givesSet(configured, stored)
	}
	converted, err := convert.Convert(configured, stored.Type())
	return err == nil && converted.RawEquals(stored)
}

func givesSet(configured, stored cty.Value) bool {
	converted, err := convert.Convert(configured, stored.Type())
	if err == nil && converted.RawEquals(stored) {
		return true
	}
	elements, others := configured.AsValueSlice(), stored.AsValueSlice()
	unmatched := func(v cty.Value) bool { return !givesOneOf(v, others) }
	return len(elements) == len(others) && !slices.ContainsFunc(elements, unmatched)
}

func givesOneOf(configured cty.Value, stored []cty.Value) bool {
	return slices.ContainsFunc(stored, func(other cty.Value) bool { return gives(configured, other) })
}

// givesWhereSet is gives, but takes any stored value for an attribute that is not written.
func givesWhereSet(configured, stored cty.Value) bool {
	switch {
	case configured.IsKnown() && configured.IsNull():
		return true
	case isMapping(configured) && isMapping(stored) && stored.Type().IsObjectType():
		return !slices.ContainsFunc(keysOf(configured), func(key addr.Key) bool {
			return !givesWhereSet(path{key}.in(configured), path{key}.in(stored))
		})
	case isSequence(configured) && isSequence(stored):
		return slices.EqualFunc(configured.AsValueSlice(), stored.AsValueSlice(), givesWhereSet)
	}
	return gives(configured, stored)
}

// sameJSON reports whether two strings hold one JSON document, which providers space, and fill with empty members, in
// their own way.
func sameJSON(configured, stored cty.Value) bool {
	if !strings.ContainsAny(configured.AsString(), "{[") {
		return false
	}
	document := decodeJSON(configured)
	return isCollection(document) && givesDocument(document, decodeJSON(stored))
}

// givesDocument compares decoded JSON exactly, but for the empty members that only the stored one has.
func givesDocument(configured, stored cty.Value) bool {
	switch {
	case isMapping(configured) && isMapping(stored):
		return !slices.ContainsFunc(keysOf(configured, stored), func(key addr.Key) bool {
			member, isWritten := element(configured, key)
			if !isWritten {
				return !isBlank(path{key}.in(stored))
			}
			return !givesDocument(member, path{key}.in(stored))
		})
	case isSequence(configured) && isSequence(stored):
		return slices.EqualFunc(configured.AsValueSlice(), stored.AsValueSlice(), givesDocument)
	}
	return configured.RawEquals(stored)
}

// decodeJSON is unknown for anything but a string of JSON.
func decodeJSON(text cty.Value) cty.Value {
	if !isString(text) {
		return cty.DynamicVal
	}
	value, err := stdlib.JSONDecode(text)
	if err != nil {
		return cty.DynamicVal
	}
	return value
}
