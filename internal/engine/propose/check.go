package propose

import (
	"errors"
	"fmt"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"loam/internal/mark"
	"loam/internal/parts"
	"loam/internal/provider/schema"
)

// breach is the error for an answer that breaks the protocol. It names only the path, since the values may be secret.
func breach(path cty.Path, what string) error {
	if len(path) == 0 {
		return errors.New("the object " + what)
	}
	return fmt.Errorf("%s %s", mark.PathString(path), what)
}

// CheckPlan checks a provider's plan against the configuration: what is configured stays as it is, or as it was,
// and only a computed attribute gets a value of the provider's choosing.
func CheckPlan(block *schema.Block, prior, config, planned cty.Value) error {
	return checkObject(block, prior, config, planned, nil)
}

func checkObject(block *schema.Block, prior, config, planned cty.Value, path cty.Path) error {
	if !present(config) || !present(planned) {
		return checkPresence(config, planned, path)
	}
	for _, name := range block.AttributeNames() {
		a := block.Attributes[name]
		configured, got := config.GetAttr(name), planned.GetAttr(name)
		if a.WriteOnly || parts.Equal(got, configured) || a.Computed && configured.IsNull() {
			continue
		}
		switch old := member(prior, name, a.ValueType()); {
		case !configured.IsNull() && !old.IsNull() && parts.Equal(got, old): // the provider finds the two equivalent
		case a.Nested != nil:
			if err := checkNested(a.Nested, old, configured, got, path.GetAttr(name)); err != nil {
				return err
			}
		case CheckKept(configured, got) != nil || CheckKept(got, configured) != nil: // unknowns may be refined differently
			return breach(path.GetAttr(name), "is planned with a value that is neither the configured nor the prior one")
		}
	}
	for _, name := range block.BlockNames() {
		n := block.Blocks[name]
		if isLeftToProvider(n, config.GetAttr(name)) {
			continue
		}
		old := member(prior, name, cty.DynamicPseudoType)
		if err := checkNested(n, old, config.GetAttr(name), planned.GetAttr(name), path.GetAttr(name)); err != nil {
			return err
		}
	}
	return nil
}

func checkPresence(config, planned cty.Value, path cty.Path) error {
	if config.IsKnown() && (!planned.IsKnown() || config.IsNull() != planned.IsNull()) {
		return breach(path, "is planned as absent, present or unknown against the configuration")
	}
	return nil
}

func checkNested(n *schema.Nested, prior, config, planned cty.Value, path cty.Path) (err error) {
	switch {
	case !present(config) || !present(planned):
		return checkPresence(config, planned, path)
	case single(n):
		return checkObject(n.Block, prior, config, planned, path)
	case n.Nesting == schema.Set && (!config.IsWhollyKnown() || !planned.IsWhollyKnown()):
		return nil
	case config.LengthInt() != planned.LengthInt():
		what := fmt.Sprintf("is configured with %d elements and planned with %d", config.LengthInt(), planned.LengthInt())
		return breach(path, what)
	case n.Nesting == schema.Set:
		return nil
	}
	for key, object := range config.Elements() {
		old, got := counterpart(n, prior, key), counterpart(n, planned, key)
		if err := checkObject(n.Block, old, object, got, path.Index(key)); err != nil {
			return err
		}
	}
	return nil
}

// CheckReplace checks the paths that are said to force a replacement. Of one that neither value has, there is no
// telling whether it changes, and an update in place might be just what the provider cannot do.
func CheckReplace(prior, planned cty.Value, paths []cty.Path) error {
	if prior.IsNull() {
		return nil
	}
	for _, path := range paths {
		_, before := find(prior, path)
		_, after := find(planned, path)
		if !before && !after {
			return breach(path, "is said to force a replacement, and is neither in the object nor in its plan")
		}
	}
	return nil
}

// CheckKept checks a later value against a planned one: whatever the plan knew must not change.
func CheckKept(planned, actual cty.Value) error { return checkKept(planned, actual, nil) }

func checkKept(planned, actual cty.Value, path cty.Path) error {
	switch ty := planned.Type(); {
	case !planned.IsKnown() || planned.IsNull() && actual.IsNull():
		return nil
	case holdsNoObjects(planned) && holdsNoObjects(actual):
		return nil
	case !actual.IsKnown():
		return breach(path, "was known and is now unknown")
	case planned.IsNull() != actual.IsNull():
		return breach(path, "has changed between null and a value")
	case ty.IsPrimitiveType() || !actual.CanIterateElements():
		if !parts.Equal(planned, actual) {
			return breach(path, "has another value than was planned")
		}
		return nil
	case ty.IsSetType():
		return checkSetKept(planned, actual, path)
	case planned.LengthInt() != actual.LengthInt():
		return breach(path, fmt.Sprintf("has %d elements, and %d were planned", actual.LengthInt(), planned.LengthInt()))
	}
	for key, element := range planned.Elements() {
		var step cty.PathStep = cty.IndexStep{Key: key}
		if planned.Type().IsObjectType() {
			step = cty.GetAttrStep{Name: key.AsString()}
		}
		if err := checkKept(element, At(actual, cty.Path{step}), append(path, step)); err != nil {
			return err
		}
	}
	return nil
}

// checkSetKept matches elements both ways. Two that were unknown may have turned out equal, and become one.
func checkSetKept(planned, actual cty.Value, path cty.Path) error {
	if parts.Equal(planned, actual) {
		return nil
	}
	before, after := planned.AsValueSlice(), actual.AsValueSlice()
	for _, element := range before {
		if !slices.ContainsFunc(after, func(got cty.Value) bool { return CheckKept(element, got) == nil }) {
			return breach(path, "lacks an element that was planned")
		}
	}
	for _, got := range after {
		if !slices.ContainsFunc(before, func(element cty.Value) bool { return CheckKept(element, got) == nil }) {
			return breach(path, "has an element that was not planned")
		}
	}
	return nil
}
