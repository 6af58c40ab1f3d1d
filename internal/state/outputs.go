package state

import (
	"maps"
	"slices"

	"loam/internal/state/rawjson"
)

// EncodeOutputs writes outputs as a state has them. It leaves out any that EncodeValue refuses,
// so that no output can keep the objects from being stored; whoever sets an output checks it first.
func EncodeOutputs(outputs map[string]Output) []byte {
	var w rawjson.Writer
	w.Open('{')
	for _, name := range slices.Sorted(maps.Keys(outputs)) {
		before := w
		w.Name(name).Open('{')
		if err := writeTyped(&w, outputs[name].Value); err != nil {
			w = before
			continue
		}
		if outputs[name].Sensitive {
			w.Name("sensitive").Literal("true")
		}
		w.Close('}')
	}
	w.Close('}')
	return w.Buf
}

// DecodeOutputs reads what EncodeOutputs writes.
func DecodeOutputs(data []byte) (map[string]Output, error) {
	d := newDecoder(data)
	outputs := d.outputs()
	return outputs, d.End()
}

func (d *decoder) outputs() map[string]Output {
	outputs := map[string]Output{}
	for name := range d.Members() {
		var output Output
		output.Value = d.typed(func(member []byte) {
			if string(member) == "sensitive" {
				output.Sensitive = d.Bool()
			} else {
				d.Skip()
			}
		})
		outputs[string(name)] = output
	}
	return outputs
}
