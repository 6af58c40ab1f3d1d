package plan

import (
	"errors"
	"slices"
	"sync"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/addr"
	"loam/internal/diag"
	"loam/internal/engine"
	"loam/internal/engine/change"
	"loam/internal/engine/event"
	"loam/internal/engine/propose"
	"loam/internal/lang/eval"
	"loam/internal/lang/graph"
	"loam/internal/provider"
	"loam/internal/state"
)

// storedObject is an object of the state. Once it is refreshed, Actual says what it really is.
type storedObject struct {
	addr    addr.Object
	stored  *state.Object
	planned bool // its block has dealt with it

	once sync.Once
	engine.Actual
	ok bool
}

func (p *Planner) index(s *state.State) {
	p.groups = map[addr.Group][]*storedObject{}
	for at, object := range s.Objects {
		p.groups[at.Group] = append(p.groups[at.Group], &storedObject{addr: at, stored: object})
	}
	for _, objects := range p.groups {
		slices.SortFunc(objects, func(a, b *storedObject) int { return a.addr.Compare(b.addr) })
	}
	p.storedIn = sync.OnceValue(func() map[addr.Block][]addr.ModuleInstance {
		modules := map[addr.Block][]addr.ModuleInstance{}
		for group := range p.groups {
			modules[group.Block()] = append(modules[group.Block()], group.Module)
		}
		return modules
	})
}

// find returns an instance's current object, or nil.
func (p *Planner) find(at addr.Instance) *storedObject {
	objects := p.groups[at.Group]
	byAddress := func(obj *storedObject, at addr.Object) int { return obj.addr.Compare(at) }
	if i, ok := slices.BinarySearchFunc(objects, at.Current(), byAddress); ok {
		return objects[i]
	}
	return nil
}

// previousOf is the address that the stored state has for an instance.
func (p *Planner) previousOf(at addr.Instance) addr.Instance {
	if from, moved := p.previous[at]; moved {
		return from
	}
	return at
}

// ownerOf picks the provider of an object without evaluating its block.
// An instance of a repeated provider is the stored one.
func ownerOf(obj *storedObject, resource *graph.Resource) addr.ProviderInstance {
	if resource == nil || resource.PicksProvider() {
		return obj.stored.Provider
	}
	return addr.ProviderInstance{ProviderConfig: resource.ProviderConfig}
}

// refreshAhead refreshes a block's objects while its dependencies are still being planned: reading needs only the provider.
func (p *Planner) refreshAhead(resource *graph.Resource, group addr.Group) {
	objects := p.groups[group]
	if len(objects) == 0 || len(p.Graph.Dependencies(resource.Node).Blocks()) == 0 || resource.PicksProvider() {
		return
	}
	if p.settled != nil { // the block may have to wait once more, and then it would be refreshed in every round
		return
	}
	p.ahead.Go(func() { p.refreshAll(objects, resource) })
}

// refreshAll refreshes those of a block's objects that the plan covers.
func (p *Planner) refreshAll(objects []*storedObject, resource *graph.Resource) bool {
	return p.Each(len(objects), func(i int) bool {
		obj := objects[i]
		return !p.selected.instance(obj.addr.Instance) || p.refresh(obj, resource, ownerOf(obj, resource))
	})
}

// refresh upgrades and reads an object, once, and puts the result in the prior state. resource is nil if its block is gone.
func (p *Planner) refresh(obj *storedObject, resource *graph.Resource, by addr.ProviderInstance) bool {
	obj.once.Do(func() {
		connected, diags := p.Connect(obj.addr, by)
		if connected != nil {
			obj.Actual = *connected
			diags = p.load(obj, p.Meta(resource))
		} else if !diags.HasErrors() {
			return
		}
		if p.DeferOnFailure(by, obj.addr.Group, diags) {
			return
		}
		if resource != nil {
			diags = resource.Config.Place(diags)
		}
		obj.ok = p.Report(diag.About(obj.addr, diags))
		if obj.ok {
			p.setPrior(obj.addr, obj.Record)
		}
	})
	return obj.ok
}

// upgrade has the provider bring a stored object to its present schema, and to its new type if it has moved to one.
func (p *Planner) upgrade(obj *storedObject) (upgraded provider.Object, diags hcl.Diagnostics) {
	at := obj.addr.Instance
	stored, from := engine.StoredForm(obj.stored), p.previousOf(at)
	question := engine.UpgradeObject
	call := func() (provider.Object, hcl.Diagnostics) { return obj.Process.Upgrade(p.ctx, at.Type, stored) }
	if from.Type != at.Type {
		request := provider.MoveRequest{
			Type: at.Type, FromProvider: obj.stored.Provider.Provider, FromType: from.Type, From: stored,
		}
		question = engine.PlanChange
		call = func() (provider.Object, hcl.Diagnostics) { return obj.Process.Move(p.ctx, request) }
	}
	diags = p.Ask(question, obj.Reading(at), func() (diags hcl.Diagnostics) {
		upgraded, diags = call()
		return diags
	})
	return upgraded, diags
}

func (p *Planner) load(obj *storedObject, meta cty.Value) (diags hcl.Diagnostics) {
	old := obj.stored
	obj.Object, diags = p.upgrade(obj)
	if diags.HasErrors() {
		return diags
	}
	if obj.Value == cty.NilVal || obj.Value.IsNull() {
		// Taking it for gone would forget the object on no evidence.
		return diag.Errorf(diag.Nowhere(), "Stored object cannot be read",
			"The provider makes nothing of what the state holds for %s. "+
				"Restore its attributes, or forget it with loam state rm and import it again.", obj.addr)
	}
	if !obj.Value.IsWhollyKnown() {
		cause := errors.New("every value of a stored object must be known")
		return engine.ProtocolError(obj.Provider, "Provider left values unknown", cause)
	}
	obj.Value = propose.WithoutWriteOnly(obj.Schema.Block, obj.Value)
	upgraded := obj.Value
	before := engine.Marked(obj.Schema, upgraded, old.Sensitive)
	p.RegisterSecrets(before)
	obj.Marked = before
	if !p.options.SkipRefresh && p.narrow.covers(obj.addr) {
		diags = diags.Extend(p.narrow.once(obj, func() hcl.Diagnostics {
			var done func(bool, cty.Value)
			diags := p.Refresh(obj.addr.Instance, &obj.Actual, meta, old.Sensitive, func() {
				done = p.Track(event.Refresh, obj.addr, before)
			})
			done(!diags.HasErrors(), obj.Marked)
			return diags
		}))
		if diags.HasErrors() {
			return diags
		}
	}
	p.noteDrift(obj, upgraded, before)
	base := *old
	base.Provider = obj.Provider
	diags = diags.Extend(obj.Encode(base))
	if obj.Record.Equal(old) {
		obj.Record = old // so that only one copy stays in memory, with the encoding that it came with
	}
	return diags
}

func (p *Planner) noteDrift(obj *storedObject, upgraded, before cty.Value) {
	drift := &change.Resource{
		Addr: obj.addr, Previous: p.previousOf(obj.addr.Instance), Provider: obj.Provider, Action: change.Update,
		Before: before, After: obj.Marked,
	}
	switch {
	case obj.addr.Deposed != "":
		return
	case obj.Value.IsNull():
		drift.Action = change.Delete
	case propose.Same(upgraded, obj.Value):
		drift.Action = change.NoOp
		if !drift.Moved() || p.options.Mode != change.RefreshOnly {
			return
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.plan.Drift = append(p.plan.Drift, drift)
}

// storedValue is a block's value as the state has it, with no provider asked.
func (p *Planner) storedValue(resource *graph.Resource, group addr.Group) cty.Value {
	values := map[addr.Key]cty.Value{}
	for _, obj := range p.groups[group] {
		if obj.addr.Deposed == "" && (!p.settled.has(group) || p.settled.keeps(obj.addr)) {
			values[obj.addr.Key] = p.Decode(resource.Schema, obj.stored)
		}
	}
	if len(values) == 0 && p.selected.frozen {
		return cty.DynamicVal
	}
	return eval.Collect(resource.Repetition, values)
}

// storedInstance is an instance's value as the state has it, or unknown.
func (p *Planner) storedInstance(resource *graph.Resource, at addr.Instance) cty.Value {
	if obj := p.find(at); obj != nil {
		return p.Decode(resource.Schema, obj.stored)
	}
	return cty.UnknownVal(resource.Schema.Block.Type())
}
