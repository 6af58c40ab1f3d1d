package schema

import (
	"testing"

	"github.com/zclconf/go-cty/cty"
)

func TestNormalizeReachesEveryNestingButAMap(t *testing.T) {
	for _, nesting := range []Nesting{Single, Group, List, Set, Map} {
		leaf := &Nested{Nesting: List, Block: &Block{}}
		outer := &Block{Blocks: map[string]*Nested{"outer": {Nesting: nesting, Block: &Block{Blocks: map[string]*Nested{"leaf": leaf}}}}}
		holding := func(v cty.Value) cty.Value {
			v = cty.ObjectVal(map[string]cty.Value{"leaf": v})
			switch nesting {
			case List:
				v = cty.ListVal([]cty.Value{v})
			case Set:
				v = cty.SetVal([]cty.Value{v})
			case Map:
				v = cty.MapVal(map[string]cty.Value{"k": v})
			}
			return cty.ObjectVal(map[string]cty.Value{"outer": v})
		}
		ty := leaf.Empty().Type()
		absent := cty.ObjectVal(map[string]cty.Value{"outer": cty.NullVal(outer.Type().AttributeType("outer"))})
		for _, c := range [][2]cty.Value{
			{holding(cty.NullVal(ty)), holding(leaf.Empty())}, {holding(cty.UnknownVal(ty)), holding(cty.UnknownVal(ty))}, {absent, outer.Empty()},
		} {
			if nesting == Map {
				c[1] = c[0]
			}
			if got := outer.Normalize(c[0]); !got.RawEquals(c[1]) {
				t.Errorf("%s: got %#v, want %#v", nesting, got, c[1])
			}
		}
	}
}

func TestPruneKeepsTheRestExactly(t *testing.T) {
	inner := cty.Object(map[string]cty.Type{"n": cty.Number, "free": cty.DynamicPseudoType})
	ty := cty.Object(map[string]cty.Type{"list": cty.List(cty.Map(inner))})
	got, changed := Prune([]byte(`{"gone":1,"list":[null,{"k":{"free":{"x":1},"gone":2,"n":12345678901234567890123}}]}`), ty)
	if want := `{"list":[null,{"k":{"free":{"x":1},"n":12345678901234567890123}}]}`; string(got) != want || !changed {
		t.Errorf("got %s, want %s", got, want)
	}
	if _, changed := Prune(got, ty); changed {
		t.Error("pruned twice")
	}
}
