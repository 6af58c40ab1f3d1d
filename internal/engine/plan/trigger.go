package plan

import (
	"github.com/zclconf/go-cty/cty"

	"loam/internal/addr"
	"loam/internal/diag"
	"loam/internal/engine"
	"loam/internal/engine/change"
	"loam/internal/engine/propose"
	"loam/internal/lang/eval"
	"loam/internal/mark"
)

// isTriggered reports whether replace_triggered_by fires: on any update or replacement of an instance that it names,
// or on one that changes the attribute that it names. A change of an earlier round counts too.
func isTriggered(p *Planner, i *engine.Instance) (fired, ok bool) {
	for _, expr := range i.Resource.ReplaceTriggeredBy {
		reference, diags := eval.Address(expr, i.Scope)
		i.Report(diags)
		if diags.HasErrors() {
			return false, false
		}
		target, path := splitReference(reference)
		changes, planned := changesOf(p, addr.Group{Module: i.Addr.Module, Resource: target.Resource})
		if !planned {
			continue
		}
		if !target.Key.IsZero() {
			named := changes[target.Key]
			if named == nil && p.selected.all {
				return false, i.Report(diag.Errorf(expr.Range(), "No such instance",
					"replace_triggered_by names %s, which does not exist.", target))
			}
			changes = map[addr.Key]*change.Resource{target.Key: named}
		}
		for _, c := range changes {
			if c == nil || c.Action != change.Update && !c.Action.IsReplace() {
				continue
			}
			if name, lacks := lacksAttribute(c.After, path); lacks {
				return false, i.Report(diag.Errorf(expr.Range(), "No such attribute",
					"%s changes, and has no attribute %q by which to decide on a replacement. Correct the name.", c.Addr, name))
			}
			fired = fired || changesAt(c, path)
		}
	}
	return fired, true
}

func changesOf(p *Planner, group addr.Group) (changes map[addr.Key]*change.Resource, planned bool) {
	if r := p.resultOf(group); r != nil {
		return r.changes, true
	}
	if p.settled.has(group) {
		return p.settled.changesOf(group), true
	}
	return nil, false
}

// lacksAttribute reports whether a path begins with a name that an object does not have.
func lacksAttribute(object cty.Value, path cty.Path) (name string, lacks bool) {
	if len(path) == 0 || !object.Type().IsObjectType() {
		return "", false
	}
	step, ok := path[0].(cty.GetAttrStep)
	return step.Name, ok && !object.Type().HasAttribute(step.Name)
}

// changesAt reports whether an update or replacement alters the value at a path.
// A change of sensitivity alone is none, as in OpenTofu; Terraform replaces for that too.
func changesAt(c *change.Resource, path cty.Path) bool {
	if len(path) == 0 {
		return true
	}
	before, after := propose.At(c.Before, path), propose.At(c.After, path)
	return !propose.Same(mark.Strip(before), mark.Strip(after))
}
