package apply

import (
	"errors"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/addr"
	"loam/internal/diag"
	"loam/internal/engine"
	"loam/internal/engine/change"
	"loam/internal/engine/event"
	"loam/internal/engine/propose"
	"loam/internal/lang/config"
	"loam/internal/mark"
	"loam/internal/provider"
	"loam/internal/state"
	"loam/internal/state/journal"
)

// remove deletes or forgets an object, which may be the old one of a replacement.
func (a *applier) remove(c *change.Resource) bool {
	at, old := c.Addr, a.plan.Prior.Objects[c.Addr]
	if c.Action == change.Forget {
		a.count(&a.tally.Forget)
		return a.record(0, state.Edit{Addr: at})
	}
	if c.Action == change.CreateThenDelete {
		a.mu.Lock()
		at.Deposed = a.deposed[at.Instance]
		a.mu.Unlock()
	}
	process, ok := a.providerForDelete(c.Provider, at)
	if !ok {
		return false
	}
	ok = a.runActions(c, config.BeforeDestroy, c.Before)
	if !ok {
		return false
	}
	a.RegisterSecrets(c.Before)
	resource, before := a.Graph.Resource(at.Block()), mark.Strip(c.Before)
	none, steps := cty.NullVal(before.Type()), a.destroySteps(at, resource, old)
	call := call{
		applier: a, at: at, by: c.Provider, process: process, operation: journal.Delete,
		size: len(old.Attributes), hasProvisioners: len(steps.list) > 0,
		request: provider.ApplyRequest{
			Type: at.Type, Prior: before, Config: none, Meta: a.Meta(resource),
			Planned: provider.Object{Value: none, Private: c.Private, Identity: c.BeforeIdentity},
		},
		report: func(diags hcl.Diagnostics) bool {
			return a.Report(diag.About(at, engine.RedactDiagnostics(diags, c.Before)))
		},
	}
	if c.Action == change.CreateThenDelete {
		ok = planDeposed(&call, old)
	}
	if !ok {
		return false
	}
	ok = call.recordIntent()
	if !ok {
		return false
	}
	done := a.Track(event.Delete, at, c.Before)
	ok = a.provisionOld(at, steps, c.Before)
	if ok {
		ok = a.delete(&call, c, old)
	} else {
		a.record(call.ticket)
	}
	done(ok, cty.NilVal)
	if !ok {
		return false
	}
	a.count(&a.tally.Destroy)
	return a.runActions(c, config.AfterDestroy, c.Before)
}

// planDeposed asks the provider to plan the delete of a replacement's old object, and puts the private data of that
// into the request. The change's own private data belongs to the new object.
func planDeposed(call *call, old *state.Object) bool {
	request := &call.request
	planned, diags := call.process.Plan(call.ctx, provider.PlanRequest{
		Type: request.Type, Proposed: request.Planned.Value, Config: request.Config, Meta: request.Meta,
		Prior: provider.Object{Value: request.Prior, Private: old.Private, Identity: request.Planned.Identity},
	})
	request.Planned.Private = planned.Private
	return call.report(diags)
}

// delete makes the call. Only a plain success takes the object out of the state.
func (a *applier) delete(call *call, c *change.Resource, old *state.Object) bool {
	applied, ok := call.perform()
	switch {
	case applied.Value == cty.NilVal:
		return false
	case applied.Value.IsNull() && ok:
		return a.record(call.ticket, state.Edit{Addr: call.at})
	case ok:
		stillThere := errors.New("it reports success, and answers with an object that is still there")
		call.report(engine.ProtocolError(c.Provider, "Provider did not delete", stillThere))
	}
	var edits []state.Edit
	if s := a.plan.Schemas[c.SchemaRef()]; s != nil && !applied.Value.IsNull() {
		applied.Value = propose.WithoutWriteOnly(s.Block, cty.UnknownAsNull(applied.Value))
		applied.Value = engine.Marked(s, applied.Value, old.Sensitive)
		applied.Identity = c.BeforeIdentity
		if left, err := engine.Encode(s, applied.Object, *old); err == nil { // else the old record stands
			edits = append(edits, state.Edit{Addr: call.at, Object: left})
		}
	}
	a.record(call.ticket, edits...)
	return false
}

// providerForDelete configures an early provider from the plan's values, since the apply's own may not be there yet.
func (a *applier) providerForDelete(by addr.ProviderInstance, user addr.Object) (provider.Provider, bool) {
	if !slices.Contains(a.plan.EarlyProviders, by) {
		return a.Provider(by, user)
	}
	process, ok := a.early().Provider(by, user)
	return process, a.Report(a.early().Diagnostics()) && ok
}
