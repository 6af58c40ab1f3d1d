package engine

import (
	"github.com/hashicorp/hcl/v2"

	"loam/internal/addr"
	"loam/internal/lang/eval"
	"loam/internal/parts"
	"loam/internal/provider"
)

// Question is a kind of call that changes nothing, and that most providers answer without asking their service.
// Plans are told apart by their action, because some providers ask the service only about a change.
type Question int

// The questions.
const (
	ValidateConfig Question = iota
	UpgradeObject
	PlanCreate
	PlanNoChange
	// PlanChange is an update, a delete, an action or a move to another type. It always takes a slot.
	PlanChange
)

// questionKind is the calls that a provider can be expected to answer in the same way.
type questionKind struct {
	question Question
	provider addr.ProviderInstance
	mode     addr.Mode
	typeName string
}

// Ask waits until a question about an object may be put, and calls attempt. In a plan without -parallelism, questions
// that the provider has been answering at once need no slot, and one that fails after more than ten calls have run at
// once is put again. So attempt must start afresh each time. Ask returns the diagnostics of the last attempt.
func (r *Pass) Ask(question Question, about Reading, attempt func() hcl.Diagnostics) (diags hcl.Diagnostics) {
	if !r.adapts || r.Phase() != eval.Planning {
		defer r.Slot(about.Addr)()
		return r.unlessCutShort(attempt())
	}
	try := func() (reliable bool) {
		defer r.timeCall(about.Addr)()
		diags = attempt()
		// A provider has to validate without its service, so no crowding of that explains a refusal.
		return !diags.HasErrors() || question == ValidateConfig || about.Process.Lost()
	}
	if question == PlanChange {
		r.Engine.options.Guard.Narrowly(r.ctx, r.slots, try)
	} else {
		r.bypass.Do(r.ctx, questionKind{question, about.Provider, about.Addr.Mode, about.Addr.Type}, try)
	}
	return r.unlessCutShort(diags)
}

// questionOf tells which kind of plan a request asks for.
func questionOf(request provider.PlanRequest) Question {
	switch {
	case request.Prior.Value.IsNull():
		return PlanCreate
	case parts.Equal(request.Prior.Value, request.Proposed):
		return PlanNoChange
	}
	return PlanChange
}
