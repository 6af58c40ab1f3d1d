package apply

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/addr"
	"loam/internal/diag"
	"loam/internal/engine"
	"loam/internal/engine/change"
	"loam/internal/engine/event"
	"loam/internal/engine/propose"
	"loam/internal/lang/config"
	"loam/internal/lang/eval"
	"loam/internal/mark"
	"loam/internal/provider"
	"loam/internal/state"
)

// actionRun is an action that is ready to run.
type actionRun struct {
	process   provider.Provider
	arguments cty.Value
	redact    func(hcl.Diagnostics) hcl.Diagnostics
}

// runActionsBefore runs the actions that precede a create or update. planned is the object as it will be.
func (a *applier) runActionsBefore(c *change.Resource, planned cty.Value) bool {
	if c.Action.Creates() {
		return a.runActions(c, config.BeforeCreate, planned)
	}
	return a.runActions(c, config.BeforeUpdate, planned)
}

// runActionsAfter runs the actions that follow a create or update.
func (a *applier) runActionsAfter(c *change.Resource) bool {
	if c.Action.Creates() {
		return a.runActions(c, config.AfterCreate, a.instanceValue(c.Addr.Instance))
	}
	return a.runActions(c, config.AfterUpdate, a.instanceValue(c.Addr.Instance))
}

// runActions runs, in order, the actions of one event of a change.
func (a *applier) runActions(c *change.Resource, moment config.Event, caller cty.Value) bool {
	for _, invocation := range a.actions[c.Addr.Instance] {
		cause := invocation.Trigger
		if cause.Event != string(moment) || cause.Deposed != c.Addr.Deposed {
			continue
		}
		run, ok := a.prepareAction(invocation, caller)
		if !ok || !a.mayStart() {
			return false
		}
		onFailure := a.Graph.Resource(c.Addr.Block()).Triggers[cause.Block].OnFailure
		diags := a.runAction(invocation.Action, run)
		if onFailure == config.Continue && a.stop.Err() == nil {
			diags = diag.AsWarnings(diags)
		}
		a.Report(diags)
		if !diags.HasErrors() {
			continue
		}
		// Only a new object is tainted: one that was in use before is not given up because an action has failed.
		if onFailure == config.Taint && moment == config.AfterCreate {
			a.taint(c.Addr)
		}
		return false
	}
	return true
}

// invoke runs an action that -invoke has asked for.
func (a *applier) invoke(invocation *change.Invocation) bool {
	caller := cty.DynamicVal
	if invocation.Caller != nil {
		caller = a.instanceValue(*invocation.Caller)
	}
	run, ok := a.prepareAction(invocation, caller)
	if !ok || !a.mayStart() {
		return false
	}
	return a.Report(a.runAction(invocation.Action, run))
}

// prepareAction evaluates an action again, and refuses it if it differs from the plan.
// Around a delete the planned arguments serve as they are, since what they come from may be gone.
func (a *applier) prepareAction(invocation *change.Invocation, caller cty.Value) (actionRun, bool) {
	planned := mark.Strip(invocation.Config)
	if cause := invocation.Trigger; cause != nil && config.Event(cause.Event).IsDestroy() {
		a.RegisterSecrets(invocation.Config)
		process, ok := a.providerForDelete(invocation.Provider, invocation.Action.Current())
		redact := func(diags hcl.Diagnostics) hcl.Diagnostics { return engine.RedactDiagnostics(diags, invocation.Config) }
		return actionRun{process, planned, redact}, ok
	}
	i, ok := a.instance(invocation.Action)
	if !ok {
		return actionRun{}, false
	}
	i.Scope = eval.WithCaller(i.Scope, caller)
	arguments, ok := a.knownConfig(i)
	if !ok {
		return actionRun{}, false
	}
	err := propose.CheckKept(planned, propose.WithoutWriteOnly(i.Resource.Schema.Block, arguments.Value))
	if err != nil {
		return actionRun{}, i.Report(diag.Errorf(diag.Nowhere(), "The action differs from the plan",
			"%s is not run: %s. Plan again.", i.Addr, err))
	}
	return actionRun{i.Process, arguments.Value, i.Redact}, true
}

func (a *applier) runAction(at addr.Instance, run actionRun) hcl.Diagnostics {
	done := a.Track(event.Invoke, at.Current(), cty.NilVal)
	diags := run.process.InvokeAction(a.ctx, at.Type, run.arguments, func(message string) {
		a.Emit(event.Event{Kind: event.Output, Operation: event.Invoke, Addr: at.Current(), Text: message})
	})
	done(!diags.HasErrors(), cty.NilVal)
	if !diags.HasErrors() {
		a.count(&a.tally.Invoke)
	}
	return diag.About(at, a.Graph.Resource(at.Block()).Config.Place(run.redact(diags)))
}

// noteMade keeps the record of an object whose actions may have to taint it.
func (a *applier) noteMade(at addr.Object, object *state.Object) {
	if len(a.actions[at.Instance]) > 0 {
		a.made.Store(at, object)
	}
}

func (a *applier) taint(at addr.Object) {
	if made, ok := a.made.Load(at); ok {
		tainted := *made.(*state.Object)
		tainted.Tainted = true
		a.record(0, state.Edit{Addr: at, Object: &tainted})
	}
}
