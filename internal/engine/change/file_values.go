package change

import (
	"errors"
	"slices"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/msgpack"

	"loam/internal/mark"
	"loam/internal/parts"
)

// valueTable holds each distinct type and value of a saved plan once: the two sides of a no-op are one entry.
// Values are in cty's MessagePack form, which keeps unknowns and their refinements.
type valueTable struct {
	Types  []cty.Type
	Values []packedValue
}

type packedValue struct {
	Type int
	Data []byte
}

// valueRef is a value as the body has it.
type valueRef struct {
	Value     int
	Sensitive []cty.Path
}

type valueWriter struct {
	table   valueTable
	recent  []int // types, the last used first
	typeIDs map[string]int
	ids     map[valueKey]int
	last    cty.Value // without its marks
	lastID  int
}

type valueKey struct {
	ty   int
	data string
}

func (w *valueWriter) add(v cty.Value) (valueRef, error) {
	if parts.Alike(v, w.last) { // as the two sides of a no-op are
		return valueRef{Value: w.lastID}, nil
	}
	if mark.Ephemeral.In(v) {
		return valueRef{}, errors.New("an ephemeral value must not be saved")
	}
	v, sensitive := mark.Sensitive.Split(v)
	ty, err := w.addType(v.Type())
	if err != nil {
		return valueRef{}, err
	}
	data, err := msgpack.Marshal(v, v.Type())
	if err != nil {
		return valueRef{}, err
	}
	id, isNew := intern(&w.ids, valueKey{ty, string(data)})
	if isNew {
		w.table.Values = append(w.table.Values, packedValue{ty, data})
	}
	w.last, w.lastID = v, id
	return valueRef{id, sensitive}, nil
}

// addType tries the last few types first: changes come in order of address,
// and comparing a type costs far less than encoding it.
func (w *valueWriter) addType(ty cty.Type) (int, error) {
	if at := slices.IndexFunc(w.recent, func(id int) bool { return w.table.Types[id].Equals(ty) }); at >= 0 {
		return w.recent[at], nil
	}
	text, err := ty.MarshalJSON()
	if err != nil {
		return 0, err
	}
	id, isNew := intern(&w.typeIDs, string(text))
	if isNew {
		w.table.Types = append(w.table.Types, ty)
	}
	w.recent = slices.Insert(w.recent[:min(len(w.recent), 7)], 0, id)
	return id, nil
}

// intern numbers keys in the order in which they are first seen.
func intern[K comparable](ids *map[K]int, key K) (id int, isNew bool) {
	if id, ok := (*ids)[key]; ok {
		return id, false
	}
	if *ids == nil {
		*ids = map[K]int{}
	}
	id = len(*ids)
	(*ids)[key] = id
	return id, true
}

func (t valueTable) decode() ([]cty.Value, error) {
	values := make([]cty.Value, len(t.Values))
	for i, packed := range t.Values {
		ty, err := lookUp(t.Types, packed.Type)
		if err != nil {
			return nil, err
		}
		values[i], err = msgpack.Unmarshal(packed.Data, ty)
		if err != nil {
			return nil, err
		}
	}
	return values, nil
}

func lookUp[T any](table []T, id int) (entry T, err error) {
	if id < 0 || id >= len(table) {
		return entry, errors.New("it refers to a value that it does not hold")
	}
	return table[id], nil
}
