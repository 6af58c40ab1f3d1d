package arguments

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"loam/internal/diag"
)

// Record is a block's values as Terraform and OpenTofu store them: every argument that the writer knows, null where it
// is not set.
type Record map[string]json.RawMessage

// Record lists the arguments that Terraform knows, since it rejects all others, and those that are set.
func (v *Values) Record() (Record, error) {
	record := Record{}
	for name, f := range v.schema.fields {
		var err error
		switch value, ok := v.set[name]; {
		case !ok && f.tofu:
		case !ok:
			record[name] = json.RawMessage("null")
		case f.nested != nil:
			var inner Record
			inner, err = v.inner(name).Record()
			if err == nil {
				record[name], err = json.Marshal(inner)
			}
		default:
			record[name], err = ctyjson.Marshal(value, f.ty)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	return record, nil
}

// FromRecord reads a record of any engine. An argument that the schema lacks is an error only if it is set.
func (s *Schema) FromRecord(record Record) (*Values, error) {
	v := s.New(diag.Nowhere())
	for name, raw := range record {
		if string(raw) == "null" {
			continue
		}
		value, err := s.decode(name, raw)
		if err != nil {
			return nil, err
		}
		if diags := v.Set(name, value, v.at); diags.HasErrors() {
			return nil, errors.New(diags[0].Detail)
		}
	}
	return v, nil
}

func (s *Schema) decode(name string, raw json.RawMessage) (cty.Value, error) {
	f := s.fields[name]
	if f.nested != nil {
		var listed []json.RawMessage
		err := json.Unmarshal(raw, &listed)
		if err == nil && len(listed) <= 1 { // as OpenTofu records the exec block of kubernetes
			if len(listed) == 0 {
				return cty.NullVal(f.ty), nil
			}
			raw = listed[0]
		}
		var record Record
		if err := json.Unmarshal(raw, &record); err != nil {
			return cty.NilVal, fmt.Errorf("%s: %w", name, err)
		}
		inner, err := f.nested.FromRecord(record)
		if err != nil {
			return cty.NilVal, err
		}
		return inner.object(), nil
	}
	if f.ty == cty.DynamicPseudoType { // stored with its type, unless the writer allowed only one
		value, err := ctyjson.Unmarshal(raw, f.ty)
		if err == nil {
			return value, nil
		}
	}
	var plain ctyjson.SimpleJSONValue
	err := plain.UnmarshalJSON(raw)
	return plain.Value, err
}

// Equal reports whether the same arguments are set to the same values.
func (v *Values) Equal(other *Values) bool {
	return maps.EqualFunc(v.set, other.set, cty.Value.RawEquals)
}

// Hash is the number by which Terraform and OpenTofu tell whether a block has changed, as the writer of a record works
// it out: arguments that are not set count too, so it depends on which ones that writer knows.
func (v *Values) Hash(kind string, writer Record) uint64 {
	return uint64(uint32(cty.TupleVal([]cty.Value{cty.StringVal(kind), v.knownTo(writer)}).Hash()))
}

func (v *Values) knownTo(writer Record) cty.Value {
	all := make(map[string]cty.Value, len(writer))
	for name := range writer {
		all[name] = cty.NullVal(cty.String)
	}
	for name, value := range v.set {
		var inner Record
		err := json.Unmarshal(writer[name], &inner)
		if err == nil && v.schema.fields[name].nested != nil {
			value = v.inner(name).knownTo(inner)
		}
		all[name] = value
	}
	return cty.ObjectVal(all)
}
