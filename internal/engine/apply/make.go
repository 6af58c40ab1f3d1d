package apply

import (
	"crypto/rand"
	"encoding/hex"
	"errors"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/addr"
	"loam/internal/diag"
	"loam/internal/engine"
	"loam/internal/engine/change"
	"loam/internal/engine/event"
	"loam/internal/engine/propose"
	"loam/internal/lang/eval"
	"loam/internal/mark"
	"loam/internal/provider"
	"loam/internal/state"
	"loam/internal/state/journal"
)

func (a *applier) read(i *engine.Instance) bool {
	config, ok := a.knownConfig(i)
	var value cty.Value
	var object *state.Object
	if ok {
		value, object, ok = i.Read(config, nil)
	}
	if !ok {
		a.setValue(i.Addr, eval.Unread())
		return i.Resource.Check != nil
	}
	a.setValue(i.Addr, value)
	ok = a.record(0, state.Edit{Addr: i.Addr.Current(), Object: object})
	if !ok {
		return false
	}
	return i.CheckPostconditions(value)
}

func (a *applier) knownConfig(i *engine.Instance) (engine.Config, bool) {
	config, ok := i.Config()
	if ok && !config.Value.IsWhollyKnown() {
		return config, i.Report(diag.Errorf(diag.Nowhere(), "An argument is still unknown",
			"%s refers to an object that does not exist and that this plan leaves out. "+
				"Plan again with that object included.", i.Addr))
	}
	return config, ok
}

// replan plans a change again now that its arguments are known, and refuses a result that differs from the approved one.
func (a *applier) replan(
	i *engine.Instance, c *change.Resource, prior provider.Object, config engine.Config,
) (provider.Planned, bool) {
	planned, ok := i.Replan(prior, config.Value, c.Private)
	if !ok {
		return planned, false
	}
	err := propose.CheckKept(mark.Strip(c.After), planned.Value)
	if len(planned.RequiresReplace) > 0 {
		err = errors.New("it was planned as an update, and now needs a replacement")
	}
	if err != nil {
		return planned, i.Report(diag.Errorf(diag.Nowhere(), "The change differs from the plan",
			"%s is left alone: %s. Either something that it reads, such as a file, has changed since, "+
				"or the provider %s has a bug. Plan again.", i.Addr, err, i.Provider.Provider.ForDisplay()))
	}
	return planned, true
}

// make creates or updates an object.
func (a *applier) make(i *engine.Instance, c *change.Resource) bool {
	s, old := i.Resource.Schema, a.plan.Prior.Objects[c.Addr]
	prior := provider.Object{Value: cty.NullVal(s.Block.Type())}
	if c.Action == change.Update {
		prior = provider.Object{Value: mark.Strip(c.Before), Private: old.Private, Identity: c.BeforeIdentity}
	}
	config, ok := a.knownConfig(i)
	if !ok {
		return false
	}
	planned, ok := a.replan(i, c, prior, config)
	if !ok {
		return false
	}
	if len(a.actions[i.Addr]) > 0 {
		ok = a.runActionsBefore(c, engine.Marked(s, planned.Value, i.Sensitive(c, config)))
	}
	if !ok {
		return false
	}
	operation, intent, tally := event.Update, journal.Update, &a.tally.Change
	before := c.Before
	if c.Action.Creates() {
		operation, intent, tally, before = event.Create, journal.Create, &a.tally.Add, cty.NilVal
	}
	call := call{
		applier: a, at: c.Addr, by: i.Provider, process: i.Process, operation: intent, report: i.ReportRedacted,
		size: len(planned.Private) + roughSize(planned.Value),
		request: provider.ApplyRequest{
			Type: i.Addr.Type, Prior: prior.Value, Planned: planned.Object, Config: config.Value,
			Meta: a.Meta(i.Resource),
		},
		// What turned out the same, or changes only in what is sensitive, concerns the state alone.
		stateOnly:       c.Action == change.Update && propose.Same(prior.Value, planned.Value),
		hasProvisioners: len(i.Resource.Steps) > 0,
	}
	if c.Action == change.Create { // in a replacement, what exists is likely the old object
		call.explain = func(diags hcl.Diagnostics) hcl.Diagnostics {
			return suggestImport(diags, i.Addr, s, engine.Marked(s, planned.Value, config.Sensitive))
		}
	}
	ok = call.recordIntent()
	if !ok {
		return false
	}
	done := a.Track(operation, c.Addr, before)
	value, object, ok := a.callAndRecord(i, c, &call, config)
	if ok && object.Tainted { // it is stored as tainted until its provisioners have run, in case of a crash
		ok = a.provisionAndUntaint(i, c.Addr, value, *object)
	}
	a.noteMade(c.Addr, object)
	done(ok, value)
	if !ok {
		return false
	}
	a.count(tally)
	return i.CheckPostconditions(value)
}

// provisionAndUntaint runs a new object's provisioners and, if they succeed, records that it is no longer tainted.
func (a *applier) provisionAndUntaint(i *engine.Instance, at addr.Object, value cty.Value, object state.Object) bool {
	ok := a.provisionNew(i, value)
	if !ok {
		return false
	}
	object.Tainted = false
	return a.record(0, state.Edit{Addr: at, Object: &object})
}

// callAndRecord makes the call, and records whatever object comes of it, even with errors.
func (a *applier) callAndRecord(
	i *engine.Instance, c *change.Resource, call *call, config engine.Config,
) (cty.Value, *state.Object, bool) {
	applied, ok := call.perform()
	if applied.Value == cty.NilVal {
		return cty.NilVal, nil, false
	}
	if applied.Value.IsNull() {
		a.record(call.ticket)
		if ok {
			i.ReportProtocolError("Provider returned no object", errors.New("it reports success, and answers with nothing"))
		}
		return cty.NilVal, nil, false
	}
	if !applied.Value.IsWhollyKnown() {
		applied.Value = cty.UnknownAsNull(applied.Value)
		if ok {
			cause := errors.New("every value must be known after a change")
			ok = i.ReportProtocolError("Provider left values unknown", cause)
		}
	}
	s := i.Resource.Schema
	applied.Value = propose.WithoutWriteOnly(s.Block, applied.Value)
	if ok && !applied.Legacy {
		if err := propose.CheckKept(call.request.Planned.Value, applied.Value); err != nil {
			ok = i.ReportProtocolError("Provider did not keep to its plan", err)
		}
	}
	base := state.Object{
		Provider:            i.Provider,
		Dependencies:        a.Graph.Dependencies(i.Resource.Node),
		CreateBeforeDestroy: i.Resource.Late && c.Late,
		SkipDestroy:         i.Resource.SkipDestroy,
		Tainted:             c.Action.Creates() && (!ok || hasCreationSteps(i.Resource)),
	}
	old, sensitive := a.plan.Prior.Objects[c.Addr], i.Sensitive(c, config)
	if c.Action == change.Update {
		if applied.Identity == cty.NilVal || applied.Identity.IsNull() {
			applied.Identity = c.BeforeIdentity
		}
		if !ok { // it may still use what it used, and hold what was sensitive
			_, before := mark.Sensitive.Split(c.Before)
			base.Dependencies, sensitive = old.Dependencies, append(before, sensitive...)
		}
	}
	applied.Value = engine.Marked(s, applied.Value, sensitive)
	object, err := engine.Encode(s, applied.Object, base)
	if err != nil {
		i.ReportProtocolError("Provider's object cannot be stored", err)
		return cty.NilVal, nil, call.reportUnknownOutcome()
	}
	edits := []state.Edit{{Addr: c.Addr, Object: object}}
	if c.Action == change.CreateThenDelete { // in one record, so that the state never lacks either
		edits = append(edits, state.Edit{Addr: a.depose(i.Addr), Object: old})
	}
	if c.Action.Forgets() {
		a.count(&a.tally.Forget)
	}
	a.setValue(i.Addr, applied.Value)
	recorded := a.record(call.ticket, edits...)
	return applied.Value, object, recorded && ok
}

// depose picks the address of the old object of a replacement that creates first.
func (a *applier) depose(at addr.Instance) addr.Object {
	deposed := at.Current()
	for deposed.Deposed == "" || a.plan.Prior.Objects[deposed] != nil {
		var key [4]byte
		rand.Read(key[:])
		deposed.Deposed = addr.DeposedKey(hex.EncodeToString(key[:]))
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.deposed[at] = deposed.Deposed
	return deposed
}

// roughSize is about how long a value is as JSON.
func roughSize(v cty.Value) int {
	size := 16
	switch {
	case !v.IsKnown() || v.IsNull():
	case v.Type() == cty.String:
		size += len(v.AsString())
	case v.CanIterateElements():
		for _, element := range v.Elements() {
			size += 16 + roughSize(element)
		}
	}
	return size
}
