package engine

import "github.com/zclconf/go-cty/cty"

// lacksPartOf reports whether what has been read of an object is null, or holds less than an earlier value in some
// attribute. A provider often makes several requests for one object, and may take a refused one for an empty answer.
// The earlier value may be cty.NilVal.
func lacksPartOf(now, earlier cty.Value) bool {
	switch {
	case now == cty.NilVal || now.IsNull():
		return true
	case earlier == cty.NilVal || earlier.IsNull() || !earlier.IsKnown() || !now.IsKnown():
		return false
	}
	for name := range earlier.Type().AttributeTypes() {
		if now.Type().HasAttribute(name) && filledLeaves(now.GetAttr(name)) < filledLeaves(earlier.GetAttr(name)) {
			return true
		}
	}
	return false
}

// filledLeaves counts the strings, numbers and booleans in a value that are not empty, zero or false.
func filledLeaves(value cty.Value) (count int) {
	value, _ = value.Unmark()
	switch {
	case !value.IsKnown():
		return 1
	case value.IsNull():
		return 0
	case value.CanIterateElements():
		for _, element := range value.Elements() {
			count += filledLeaves(element)
		}
		return count
	case value.RawEquals(cty.StringVal("")), value.RawEquals(cty.Zero), value.RawEquals(cty.False):
		return 0
	}
	return 1
}
