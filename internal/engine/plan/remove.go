package plan

import (
	"errors"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/addr"
	"loam/internal/diag"
	"loam/internal/engine"
	"loam/internal/engine/change"
	"loam/internal/lang/graph"
	"loam/internal/provider"
)

// sweep plans the stored objects that no block has planned. In a destroy those are all of them,
// and otherwise those whose block or module is gone.
func (p *Planner) sweep() {
	var left []*storedObject
	for group, objects := range p.groups {
		if p.deferrals.covers(group) {
			continue
		}
		for _, obj := range objects {
			if !obj.planned && p.selected.instance(obj.addr.Instance) && !p.settled.keeps(obj.addr) {
				left = append(left, obj)
			}
		}
	}
	p.Each(len(left), func(i int) bool {
		obj := left[i]
		resource := p.Graph.Resource(obj.addr.Block())
		switch {
		case obj.addr.Mode == addr.Data:
			// The providers of a destroy may still need it, so its apply drops it.
			if p.options.Mode == change.Normal || p.options.Mode == change.RefreshOnly && resource == nil {
				p.setPrior(obj.addr, nil)
			}
			return true
		case p.options.Mode == change.RefreshOnly:
			return p.refresh(obj, resource, ownerOf(obj, resource))
		}
		if p.deferrals.holdOrphan(obj.addr.Group) {
			return true
		}
		planned := p.planRemoval(obj, resource)
		if planned {
			return true
		}
		return p.deferrals.holdOrphan(obj.addr.Group) // its provider may have deferred it just now
	})
}

// planRemoval plans to delete or forget an object. resource is nil if its block is gone.
func (p *Planner) planRemoval(obj *storedObject, resource *graph.Resource) bool {
	if !p.selected.instance(obj.addr.Instance) {
		return true
	}
	c := &change.Resource{
		Addr: obj.addr, Previous: p.previousOf(obj.addr.Instance), Provider: ownerOf(obj, resource), Action: change.Delete,
		Late: obj.addr.Deposed != "" || obj.stored.CreateBeforeDestroy,
	}
	if resource != nil {
		c.Late = obj.addr.Deposed != "" || p.selected.late[resource.Node.ID]
	}
	if isKept(p, obj, resource) {
		c.Action = change.Forget
	}
	if !p.refresh(obj, resource, c.Provider) {
		return false
	}
	if obj.Record == nil {
		return true
	}
	c.Before, c.BeforeIdentity, c.After = obj.Marked, obj.Identity, cty.NullVal(obj.Schema.Block.Type())
	c.Reason = reasonToRemove(p, c, resource)
	if c.Action == change.Delete {
		ok := planDelete(p, obj, c, resource)
		if !ok {
			return false
		}
	}
	p.add(c)
	return true
}

// isKept reports whether an object that leaves the state is forgotten, and not deleted. The configuration decides.
// Where it is silent, the object keeps the destroy = false that it was last applied with.
func isKept(p *Planner, obj *storedObject, resource *graph.Resource) bool {
	if resource != nil {
		return resource.SkipDestroy
	}
	if removed, _ := p.Graph.Removal(obj.addr.Block()); removed != nil && removed.Explicit {
		return !removed.Destroy
	}
	return obj.stored.SkipDestroy
}

// warnOfKept says that a destroy will leave objects behind.
func warnOfKept(p *Planner) {
	if kept := p.plan.Tally().Forget; kept > 0 && p.options.Mode == change.Destroy && !p.options.MayForget {
		p.Report(diag.Warnf(diag.Nowhere(), "Not everything is destroyed",
			"Because of destroy = false, %d of the objects will leave the state and go on existing.", kept))
	}
}

// planDelete asks the provider to plan a delete, and keeps its private data for the apply.
func planDelete(p *Planner, obj *storedObject, c *change.Resource, resource *graph.Resource) bool {
	request := provider.PlanRequest{
		Type: obj.addr.Type, Prior: obj.Object, Proposed: c.After, Config: c.After, Meta: p.Meta(resource),
	}
	var planned provider.Planned
	diags := p.Ask(engine.PlanChange, obj.Reading(obj.addr.Instance), func() (diags hcl.Diagnostics) {
		planned, diags = obj.Process.Plan(p.ctx, request)
		return diags
	})
	if !diags.HasErrors() && planned.Value != cty.NilVal && !planned.Value.IsNull() {
		stays := errors.New("it answers a delete with an object that stays")
		diags = engine.ProtocolError(c.Provider, "Provider planned no delete", stays)
	}
	if p.DeferOnFailure(c.Provider, obj.addr.Group, diags) {
		return false
	}
	c.Private = planned.Private
	return p.Report(diag.About(obj.addr, engine.RedactDiagnostics(diags, obj.Marked)))
}

func reasonToRemove(p *Planner, c *change.Resource, resource *graph.Resource) change.Reason {
	key := c.Addr.Key.Kind()
	switch {
	case c.Addr.Deposed != "" || p.options.Mode == change.Destroy:
		return ""
	case resource == nil && c.Moved():
		return change.DeleteNoMoveTarget
	case resource == nil:
		return change.DeleteNoConfig
	case p.Module(c.Addr.Module) == nil:
		return change.DeleteNoModule
	case key != resource.KeyKind():
		return change.DeleteRepetition
	case key == addr.IntKey:
		return change.DeleteCountIndex
	case key == addr.StringKey:
		return change.DeleteEachKey
	}
	return change.DeleteDisabled
}
