package apply

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/addr"
	"loam/internal/diag"
	"loam/internal/provider"
	"loam/internal/state"
	"loam/internal/state/journal"
)

// call is one request that changes a real object. Its intent is on the disk before it is made.
type call struct {
	*applier
	at        addr.Object
	by        addr.ProviderInstance
	process   provider.Provider
	operation journal.Operation
	request   provider.ApplyRequest
	report    func(hcl.Diagnostics) bool
	// explain, if set, may add to the errors of a call that has made nothing.
	explain func(hcl.Diagnostics) hcl.Diagnostics

	size            int  // about how many bytes the result will take in the journal
	stateOnly       bool // only the state changes, so the provider is not called
	hasProvisioners bool // so the call has effects outside the state, even with the built-in provider

	ticket journal.Ticket
}

// mayStart reports whether a change may begin now.
func (a *applier) mayStart() bool {
	if a.stop.Err() != nil {
		return false
	}
	err := a.recorder.Ready(a.stop)
	return a.stop.Err() == nil && a.haltOnError(err)
}

// recordIntent records the intent, and reports whether the call may be made.
func (c *call) recordIntent() bool {
	if !c.mayStart() {
		return false
	}
	if c.stateOnly || c.by.Provider.IsBuiltIn() && !c.hasProvisioners { // there is nothing that could be lost
		return true
	}
	ticket, err := c.recorder.Intend(journal.Intent{Addr: c.at, Operation: c.operation, Size: c.size})
	if !c.haltOnError(err) {
		return false
	}
	if c.stop.Err() != nil { // the provider has been told to stop already, and would not be told again
		c.record(ticket)
		return false
	}
	c.ticket = ticket
	return true
}

// perform makes the call. If no usable answer comes, the value is cty.NilVal, and the intent stays open.
func (c *call) perform() (provider.Applied, bool) {
	if c.stateOnly {
		return provider.Applied{Object: c.request.Planned}, true
	}
	applied, diags := c.process.Apply(c.ctx, c.request)
	if c.explain != nil && (applied.Value == cty.NilVal || applied.Value.IsNull()) {
		diags = c.explain(diags)
	}
	ok := c.report(diags)
	switch {
	case applied.Value == cty.NilVal && !ok && !c.process.Lost(): // the provider itself has refused
		applied.Value = cty.NullVal(c.request.Prior.Type())
	case applied.Value == cty.NilVal || !applied.Value.IsKnown():
		return provider.Applied{}, c.reportUnknownOutcome()
	}
	return applied, ok
}

// reportUnknownOutcome reports that the call may or may not have done its work, and returns false.
func (c *call) reportUnknownOutcome() bool {
	if c.operation == journal.Create {
		return c.Report(diag.Errorf(diag.Nowhere(), "An object may exist that is not in the state",
			"No usable answer came to the creation of %s. "+
				"Look for it, and if it is there, adopt it with:\n  loam import '%[1]s' ID", c.at))
	}
	return c.Report(diag.Errorf(diag.Nowhere(), "An object may have changed",
		"No usable answer came to the %s of %s. It stays in the state, and the next plan refreshes it.", c.operation, c.at))
}

func (a *applier) record(ticket journal.Ticket, edits ...state.Edit) bool {
	return a.haltOnError(a.recorder.Record(ticket, edits...))
}

// haltOnError stops the apply if the recorder has failed, and reports whether it may go on.
func (a *applier) haltOnError(err error) bool {
	if err != nil {
		a.halt()
		a.Report(diag.Errorf(diag.Nowhere(), "The apply cannot go on", "Nothing more is started, because %s.", err))
	}
	return err == nil
}
