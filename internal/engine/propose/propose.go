// Package propose holds the protocol's rules about values: what the engine proposes to a provider, and what a
// provider may answer. It is pure, and takes values with no marks.
package propose

import (
	"slices"

	"github.com/zclconf/go-cty/cty"

	"loam/internal/parts"
	"loam/internal/provider/schema"
)

// Same reports whether two values are known to be equal.
func Same(a, b cty.Value) bool {
	if parts.Equal(a, b) {
		return a.IsWhollyKnown()
	}
	equal := a.Equals(b) // which also takes nulls of any types as equal
	return equal.IsKnown() && equal.True()
}

// IsBlank reports whether a known value is null, "", 0, false or an empty collection.
// A provider may store any of those for an argument that was not written.
func IsBlank(v cty.Value) bool {
	switch ty := v.Type(); {
	case v.IsNull():
		return true
	case ty == cty.String:
		return v.AsString() == ""
	case ty == cty.Number:
		return v.AsBigFloat().Sign() == 0
	case ty == cty.Bool:
		return v.False()
	default:
		return ty.IsCollectionType() && v.LengthInt() == 0
	}
}

func present(v cty.Value) bool { return v.IsKnown() && !v.IsNull() }

// holdsNoObjects reports whether a value is a collection of objects, such as nested blocks, that is null or empty.
// Providers give either for the other.
func holdsNoObjects(v cty.Value) bool {
	ty := v.Type()
	return ty.IsCollectionType() && ty.ElementType().IsObjectType() && v.IsKnown() && IsBlank(v)
}

// member is an attribute of an object that may be null or unknown.
func member(object cty.Value, name string, ty cty.Type) cty.Value {
	if !present(object) || !object.Type().IsObjectType() || !object.Type().HasAttribute(name) {
		return cty.NullVal(ty)
	}
	return object.GetAttr(name)
}

// rebuild returns an object of a block with each attribute, and each kind of nested block, passed through a function.
func rebuild(
	block *schema.Block, object cty.Value,
	attribute func(string, *schema.Attribute, cty.Value) cty.Value,
	nested func(string, *schema.Nested, cty.Value) cty.Value,
) cty.Value {
	if !present(object) {
		return object
	}
	values := make(map[string]cty.Value, len(block.Attributes)+len(block.Blocks))
	for name, a := range block.Attributes {
		values[name] = attribute(name, a, object.GetAttr(name))
	}
	for name, n := range block.Blocks {
		values[name] = nested(name, n, object.GetAttr(name))
	}
	return cty.ObjectVal(values)
}

func single(n *schema.Nested) bool { return n.Nesting == schema.Single || n.Nesting == schema.Group }

// mapObjects passes each object that a nested value holds through change. The key is cty.NilVal for a single object.
func mapObjects(n *schema.Nested, v cty.Value, change func(key, object cty.Value) cty.Value) cty.Value {
	switch {
	case !present(v):
		return v
	case single(n):
		return change(cty.NilVal, v)
	case v.LengthInt() == 0:
		return v
	}
	ty := v.Type()
	if ty.IsMapType() || ty.IsObjectType() {
		byKey := map[string]cty.Value{}
		for key, object := range v.Elements() {
			byKey[key.AsString()] = change(key, object)
		}
		if ty.IsMapType() && cty.CanMapVal(byKey) {
			return cty.MapVal(byKey)
		}
		return cty.ObjectVal(byKey)
	}
	var objects []cty.Value
	for key, object := range v.Elements() {
		objects = append(objects, change(key, object))
	}
	switch {
	case ty.IsSetType() && cty.CanSetVal(objects):
		return cty.SetVal(objects)
	case ty.IsListType() && cty.CanListVal(objects):
		return cty.ListVal(objects)
	}
	return cty.TupleVal(objects)
}

// counterpart is the object under the same key of another value that is no set, or null.
func counterpart(n *schema.Nested, other, key cty.Value) cty.Value {
	switch {
	case single(n):
		return other
	case !present(other):
	case other.Type().IsObjectType():
		return member(other, key.AsString(), n.Block.Type())
	case other.HasIndex(key).True():
		return other.Index(key)
	}
	return cty.NullVal(n.Block.Type())
}

// New is the configuration with the prior values of the computed attributes that it leaves unset.
func New(block *schema.Block, prior, config cty.Value) cty.Value {
	if !present(prior) {
		return config
	}
	return rebuild(block, config,
		func(name string, a *schema.Attribute, configured cty.Value) cty.Value {
			old := prior.GetAttr(name)
			switch {
			case configured.IsNull() && a.Computed && (!a.Optional || a.Nested == nil || !wasConfigured(a.Nested, old)):
				return old
			case a.Nested != nil:
				return newNested(a.Nested, old, configured)
			}
			return configured
		},
		func(name string, n *schema.Nested, configured cty.Value) cty.Value {
			if isLeftToProvider(n, configured) {
				return prior.GetAttr(name)
			}
			return newNested(n, prior.GetAttr(name), configured)
		})
}

// isLeftToProvider reports whether a kind of nested block is computed, and none of it is written.
func isLeftToProvider(n *schema.Nested, configured cty.Value) bool {
	return n.Computed && (configured.IsNull() || parts.Equal(configured, n.Empty()))
}

// wasConfigured reports whether a nested attribute holds anything that only a configuration can set.
// If it is unset now, then that is a removal, and not a value for the provider to keep.
func wasConfigured(n *schema.Nested, v cty.Value) (found bool) {
	mapObjects(n, v, func(_, object cty.Value) cty.Value {
		for name, a := range n.Block.Attributes {
			value := member(object, name, a.ValueType())
			found = found || !value.IsNull() && (!a.Computed || a.Nested != nil && wasConfigured(a.Nested, value))
		}
		return object
	})
	return found
}

func newNested(n *schema.Nested, prior, config cty.Value) cty.Value {
	if n.Nesting != schema.Set {
		return mapObjects(n, config, func(key, object cty.Value) cty.Value {
			return New(n.Block, counterpart(n, prior, key), object)
		})
	}
	if !present(prior) {
		return config
	}
	// The elements of a set have no keys, so each takes the first prior one that it could have given rise to.
	unused := prior.AsValueSlice()
	return mapObjects(n, config, func(_, object cty.Value) cty.Value {
		i := slices.IndexFunc(unused, func(old cty.Value) bool { return couldGive(n.Block, object, old) })
		if i < 0 {
			return object
		}
		old := unused[i]
		unused = slices.Delete(unused, i, i+1)
		return New(n.Block, old, object)
	})
}

// couldGive reports whether prior differs from config only in what a provider computes.
func couldGive(block *schema.Block, config, prior cty.Value) bool {
	if !present(config) || !present(prior) {
		return parts.Equal(config, prior)
	}
	for name, a := range block.Attributes {
		configured, old := config.GetAttr(name), prior.GetAttr(name)
		if a.Computed && configured.IsNull() || parts.Equal(configured, old) {
			continue
		}
		if a.Nested == nil || !nestedCouldGive(a.Nested, configured, old) {
			return false
		}
	}
	for name, n := range block.Blocks {
		configured, old := config.GetAttr(name), prior.GetAttr(name)
		if parts.Equal(configured, old) || holdsNoObjects(configured) && holdsNoObjects(old) {
			continue
		}
		if !nestedCouldGive(n, configured, old) {
			return false
		}
	}
	return true
}

func nestedCouldGive(n *schema.Nested, config, prior cty.Value) bool {
	if n.Nesting == schema.Set || !present(config) || !present(prior) {
		return false
	}
	if !single(n) && config.LengthInt() != prior.LengthInt() {
		return false
	}
	could := true
	mapObjects(n, config, func(key, object cty.Value) cty.Value {
		could = could && couldGive(n.Block, object, counterpart(n, prior, key))
		return object
	})
	return could
}

// replacing returns an object with each attribute, at any depth, passed through change.
func replacing(block *schema.Block, object cty.Value, change func(*schema.Attribute, cty.Value) cty.Value) cty.Value {
	inside := func(_ string, n *schema.Nested, v cty.Value) cty.Value {
		return mapObjects(n, v, func(_, inner cty.Value) cty.Value { return replacing(n.Block, inner, change) })
	}
	return rebuild(block, object, func(name string, a *schema.Attribute, v cty.Value) cty.Value {
		v = change(a, v)
		if a.Nested != nil {
			return inside(name, a.Nested, v)
		}
		return v
	}, inside)
}

// Unread is what is known of a data source before it is read: its configuration, with the rest unknown.
func Unread(block *schema.Block, config cty.Value) cty.Value {
	return replacing(block, config, func(a *schema.Attribute, v cty.Value) cty.Value {
		if a.Computed && v.IsNull() {
			return cty.UnknownVal(a.ValueType())
		}
		return v
	})
}

// Configurable is an object without the attributes that no configuration may set.
func Configurable(block *schema.Block, object cty.Value) cty.Value {
	return replacing(block, object, func(a *schema.Attribute, v cty.Value) cty.Value {
		if a.Computed && !a.Optional {
			return cty.NullVal(v.Type())
		}
		return v
	})
}

// WithoutWriteOnly is an object with its write-only attributes null, whatever a provider has left in them.
func WithoutWriteOnly(block *schema.Block, object cty.Value) cty.Value {
	if len(block.WriteOnlyPaths(object)) == 0 {
		return object
	}
	return replacing(block, object, func(a *schema.Attribute, v cty.Value) cty.Value {
		if a.WriteOnly {
			return cty.NullVal(a.ValueType())
		}
		return v
	})
}

// Differing keeps the paths at which planned may differ from prior. A write-only value always may.
func Differing(block *schema.Block, prior, planned cty.Value, paths []cty.Path) []cty.Path {
	if prior.IsNull() || len(paths) == 0 {
		return nil
	}
	writeOnly := block.WriteOnlyPaths(planned)
	return slices.DeleteFunc(slices.Clone(paths), func(path cty.Path) bool {
		return Same(At(prior, path), At(planned, path)) && !slices.ContainsFunc(writeOnly, path.HasPrefix)
	})
}
