package state

import (
	"github.com/zclconf/go-cty/cty"

	"loam/internal/mark"
	"loam/internal/state/rawjson"
)

// writePaths writes paths as a state's sensitive_attributes.
func writePaths(w *rawjson.Writer, paths []cty.Path) {
	w.Open('[')
	for _, path := range paths {
		w.Open('[')
		for _, step := range path {
			written := writeStep(w, step)
			if !written {
				break // and so the whole of what holds the element is meant
			}
		}
		w.Close(']')
	}
	w.Close(']')
}

func writeStep(w *rawjson.Writer, step cty.PathStep) bool {
	switch step := step.(type) {
	case cty.GetAttrStep:
		w.Open('{')
		w.Name("type").String("get_attr")
		w.Name("value").String(step.Name)
	case cty.IndexStep:
		key, err := EncodeValue(step.Key, cty.DynamicPseudoType)
		if err != nil {
			return false
		}
		w.Open('{')
		w.Name("type").String("index")
		w.Name("value").Raw(key)
	}
	w.Close('}')
	return true
}

func (d *decoder) paths() []cty.Path {
	var paths []cty.Path
	for range d.Elements() {
		path := cty.Path{}
		for range d.Elements() {
			path = append(path, d.step())
		}
		paths = append(paths, path)
	}
	if d.Err() != nil {
		return nil
	}
	return mark.Normalize(paths)
}

func (d *decoder) step() (step cty.PathStep) {
	at, valueAt, kind := d.Offset(), 0, ""
	for name := range d.fields() {
		switch string(name) {
		case "type":
			kind = d.word()
		case "value":
			valueAt = d.Offset()
			d.Skip()
		default:
			d.Skip()
		}
	}
	if valueAt == 0 || kind != "get_attr" && kind != "index" {
		d.Failf(at, `a step of a sensitive path needs a "value", and a "type" of "get_attr" or "index"`)
	}
	d.Revisit(valueAt, func() {
		if kind == "get_attr" {
			step = cty.GetAttrStep{Name: d.word()}
		} else {
			step = cty.IndexStep{Key: d.value(cty.DynamicPseudoType)}
		}
	})
	return step
}
