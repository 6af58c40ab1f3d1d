package parts

import (
	"maps"
	"math/big"
	"reflect"
	"slices"

	"github.com/zclconf/go-cty/cty"
)

// Equal is cty's RawEquals, and much quicker where the answer is yes.
func Equal(a, b cty.Value) bool { return Alike(a, b) || a.RawEquals(b) }

// Alike reports whether two values are plainly the same: they are equal, have no marks, and encode to the same bytes.
// It may say no of values that are equal, such as two with unknowns or sets that were made apart.
func Alike(a, b cty.Value) bool {
	return alike(contentOf(a), contentOf(b)) && sameType(a.Type(), b.Type())
}

func sameType(a, b cty.Type) bool {
	if a.IsObjectType() && b.IsObjectType() && sameMap(a.AttributeTypes(), b.AttributeTypes()) {
		return len(a.OptionalAttributes())+len(b.OptionalAttributes()) == 0
	}
	return a != cty.NilType && b != cty.NilType && a.Equals(b)
}

func sameMap[V any](a, b map[string]V) bool {
	return reflect.ValueOf(a).UnsafePointer() == reflect.ValueOf(b).UnsafePointer()
}

func alike(a, b any) bool {
	switch a := a.(type) {
	case nil, string, bool:
		return a == b
	case *big.Float:
		b, ok := b.(*big.Float)
		return ok && (a == b || a.Prec() == b.Prec() && a.Signbit() == b.Signbit() && a.Cmp(b) == 0)
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, alike)
	case map[string]any:
		b, ok := b.(map[string]any)
		return ok && (sameMap(a, b) && !anyMarked(a) || maps.EqualFunc(a, b, alike))
	}
	return false
}
