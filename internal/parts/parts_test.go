package parts_test

import (
	"bytes"
	"reflect"
	"testing"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/msgpack"

	"loam/internal/parts"
)

// samples has each kind of value alone, and inside each kind of container.
func samples() []cty.Value {
	capsule := cty.CapsuleVal(cty.Capsule("box", reflect.TypeFor[[]any]()), &[]any{1})
	values := []cty.Value{
		cty.StringVal("a"), cty.NumberIntVal(1), cty.True, cty.DynamicVal, cty.NullVal(cty.DynamicPseudoType), capsule,
		cty.EmptyObjectVal, cty.EmptyTupleVal, cty.SetVal([]cty.Value{cty.True.Mark("m")}),
	}
	for range 2 {
		for _, v := range values {
			values = append(values, v.Mark("m"), cty.UnknownVal(v.Type()), cty.NullVal(v.Type()),
				cty.ObjectVal(map[string]cty.Value{"a": v, "b": cty.Zero}), cty.MapVal(map[string]cty.Value{"a": v}),
				cty.TupleVal([]cty.Value{cty.Zero, v}), cty.ListVal([]cty.Value{v, v}))
		}
	}
	return values
}

func TestTakingApartAgreesWithCty(t *testing.T) {
	for _, v := range samples() {
		if parts.AnyMarked(v) != v.ContainsMarked() {
			t.Errorf("AnyMarked(%#v) is %t", v, parts.AnyMarked(v))
		}
		plain, ty := !v.IsMarked() && v.IsKnown() && !v.IsNull(), v.Type()
		var members map[string]cty.Value
		var elements, got []cty.Value
		if plain && (ty.IsObjectType() || ty.IsMapType()) {
			members = v.AsValueMap()
		}
		if plain && (ty.IsTupleType() || ty.IsListType()) {
			elements = v.AsValueSlice()
		}
		for _, name := range []string{"a", "b", "c"} {
			want, exists := members[name]
			member, has := parts.Member(v, name)
			if has != exists || has && !member.RawEquals(want) {
				t.Errorf("Member(%#v, %s) is %#v, %t", v, name, member, has)
			}
		}
		for _, element := range parts.Elements(v) {
			got = append(got, element)
		}
		if _, has := parts.Element(v, -1); has || !cty.TupleVal(got).RawEquals(cty.TupleVal(elements)) {
			t.Errorf("Elements(%#v) are %#v", v, got)
		}
	}
}

func TestObjectAgreesWithCty(t *testing.T) {
	last := cty.NilType
	for _, v := range samples() {
		for _, names := range [][]string{{"a", "b"}, {"b", "a"}, {"a", "a"}} {
			members := map[string]cty.Value{names[0]: cty.Zero}
			members[names[1]] = v
			want := cty.ObjectVal(members)
			for _, like := range []cty.Type{last, want.Type(), cty.Object(map[string]cty.Type{"a": cty.Number, "b": cty.Number})} {
				if got := parts.Object(names, []cty.Value{cty.Zero, v}, like); !got.RawEquals(want) {
					t.Errorf("got %#v, want %#v", got, want)
				}
			}
			last = want.Type()
		}
	}
}

func TestEqualAgreesWithCty(t *testing.T) {
	numbers := []cty.Value{cty.NumberFloatVal(0.1), cty.MustParseNumberVal("0.1"), cty.Zero, cty.Zero.Negate(), cty.NumberFloatVal(1)}
	these, those := append(samples(), numbers...), append(samples(), numbers...)
	for _, a := range these {
		for _, b := range append(those, a) {
			if parts.Equal(a, b) != a.RawEquals(b) {
				t.Fatalf("Equal(%#v, %#v) is %t", a, b, parts.Equal(a, b))
			}
			if !parts.Alike(a, b) {
				continue
			}
			first, _ := msgpack.Marshal(a, a.Type())
			second, _ := msgpack.Marshal(b, b.Type())
			if a.ContainsMarked() || b.ContainsMarked() || !bytes.Equal(first, second) {
				t.Fatalf("%#v is taken to be like %#v", a, b)
			}
		}
	}
	made := func() cty.Value {
		return cty.ObjectVal(map[string]cty.Value{"a": cty.ListVal([]cty.Value{cty.NumberIntVal(7)}), "b": cty.NullVal(cty.Bool)})
	}
	if !parts.Alike(made(), made()) {
		t.Error("two objects that were made in the same way are not alike")
	}
}
