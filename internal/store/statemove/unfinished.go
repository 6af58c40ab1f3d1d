package statemove

import (
	"context"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/addr"
	"loam/internal/diag"
	"loam/internal/store"
)

// Unfinished are the moves into or out of a state that have not ended.
type Unfinished struct {
	notes []note
	err   error
}

// ReadUnfinished looks for unfinished moves. Check reports a failure.
func ReadUnfinished(ctx context.Context, s *store.Store) Unfinished {
	notes, err := readNotes(ctx, s)
	return Unfinished{notes, err}
}

// Check tells of each unfinished move, and refuses a plan that touches the objects of one,
// since they may be in both states, or in neither configuration.
func (u Unfinished) Check(touched []addr.Instance) (diags hcl.Diagnostics) {
	const unreadable = "Cannot tell whether a move is unfinished"
	if u.err != nil {
		return diag.FromErr(unreadable, u.err)
	}
	for _, n := range u.notes {
		instance, found, err := n.firstOf(touched)
		switch {
		case err != nil:
			return diag.FromErr(unreadable, err)
		case found:
			diags = diags.Extend(diag.Errorf(diag.Nowhere(), "An unfinished move concerns this plan",
				"The plan would act on %s, which may be in two states at once. %s", instance, n.describe()))
		default:
			diags = diags.Extend(diag.Warnf(diag.Nowhere(), "A move between states is unfinished",
				"This plan leaves its objects alone. %s", n.describe()))
		}
	}
	return diags
}

// CopyNotes gives a state's copy the notes of its unfinished moves.
// Without them, an object that is in two states could be destroyed through either.
func CopyNotes(ctx context.Context, from, to *store.Store) error {
	notes, err := readNotes(ctx, from)
	if err != nil {
		return err
	}
	for _, n := range notes {
		if err := writeNote(ctx, to, n); err != nil {
			return err
		}
	}
	return nil
}
