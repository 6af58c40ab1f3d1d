package project

import (
	"context"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/addr"
	"loam/internal/engine/change"
	"loam/internal/project/backends"
	"loam/internal/project/lazy"
	"loam/internal/store/protection"
	"loam/internal/store/statemove"
)

// Records reads and updates what loam keeps beside a project's state: the unfinished moves, the creates that were
// in flight when a run ended (records_in_flight.go), and the protected objects (records_protection.go).
type Records struct {
	states *backends.States

	protection lazy.Value[*protection.Record]
}

// CheckMoves tells of each unfinished move into or out of the state, and refuses to touch its instances.
func (r *Records) CheckMoves(ctx context.Context, touched []addr.Instance) hcl.Diagnostics {
	current, diags := r.states.Store(ctx)
	if diags.HasErrors() {
		return diags
	}
	return diags.Extend(statemove.ReadUnfinished(ctx, current).Check(touched))
}

// touchedBy lists the instances that a plan changes, moves or imports, by their old and new addresses.
func touchedBy(planned *change.Plan) (touched []addr.Instance) {
	for _, r := range planned.Resources {
		changes := r.Action != change.NoOp && r.Action != change.Read
		if changes || r.Moved() || r.Import != nil {
			touched = append(touched, r.Addr.Instance, r.Previous)
		}
	}
	return touched
}
