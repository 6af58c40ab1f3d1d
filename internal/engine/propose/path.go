package propose

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
)

// PathOf converts the steps of a reference into a path.
func PathOf(traversal hcl.Traversal) cty.Path {
	var path cty.Path
	for _, step := range traversal {
		switch step := step.(type) {
		case hcl.TraverseRoot:
			path = append(path, cty.GetAttrStep{Name: step.Name})
		case hcl.TraverseAttr:
			path = append(path, cty.GetAttrStep{Name: step.Name})
		case hcl.TraverseIndex:
			path = append(path, cty.IndexStep{Key: step.Key})
		}
	}
	return path
}

// keyOf lets a name and a string index stand for each other, as the language does.
func keyOf(step cty.PathStep) cty.Value {
	if name, ok := step.(cty.GetAttrStep); ok {
		return cty.StringVal(name.Name)
	}
	return step.(cty.IndexStep).Key
}

// At is the value at a path, or null if there is none. A path into a set stands for the whole set.
func At(v cty.Value, path cty.Path) cty.Value {
	v, _ = find(v, path)
	return v
}

func find(v cty.Value, path cty.Path) (_ cty.Value, found bool) {
	for _, step := range path {
		if v.Type().IsSetType() {
			break
		}
		var diags hcl.Diagnostics
		v, diags = hcl.Index(v, keyOf(step), nil)
		if diags.HasErrors() {
			return cty.NullVal(cty.DynamicPseudoType), false
		}
	}
	return v, true
}
