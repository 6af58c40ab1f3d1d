// Package statemove moves objects from one state to another. The order of its steps makes it safe to cut short:
//
//  1. a note is written beside the destination, and then one beside the source;
//  2. the destination gains the objects, and only then does the source lose them;
//  3. the source's note is removed, and then the destination's.
//
// So an object is always in a state, and while it is in both, both have a note.
// The package knows nothing of configurations or plans.
package statemove

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"loam/internal/addr"
	"loam/internal/backend"
	"loam/internal/state"
	"loam/internal/store"
	"loam/internal/store/protection"
)

// Side is one of the two states of a move, with the session that holds its lock.
type Side struct {
	Store   *store.Store
	Session *store.Session
}

// Move asks for the objects that Rewrite selects in the source to be at their new addresses in the destination.
type Move struct {
	Source, Destination Side
	Rewrite             addr.Rewrite
	DryRun              bool
	// Command completes the move if it is run again in Dir. Both are shown to whoever finds it unfinished.
	Command, Dir string
}

// Do carries the move out, and returns its moves.
// There may be none if it only had to finish a move that was cut short.
func (m Move) Do(ctx context.Context) ([]state.Move, error) {
	n, resumed, err := m.findNote(ctx)
	if err != nil {
		return nil, err
	}
	moves, arrived, err := m.remaining(n, resumed)
	if err != nil {
		return nil, err
	}
	if err := m.checkNoOther(ctx, n, moves); err != nil {
		return nil, err
	}
	if m.DryRun {
		return moves, nil
	}
	ctx = context.WithoutCancel(ctx)
	if len(moves) > 0 {
		if err := m.writeNotes(ctx, n, moves, resumed); err != nil {
			return nil, err
		}
		if err := m.writeStates(ctx, moves, arrived); err != nil {
			return nil, unfinished(err)
		}
	}
	if err := m.removeNotes(ctx, n); err != nil {
		return nil, unfinished(err)
	}
	return moves, nil
}

func unfinished(cause error) error {
	return fmt.Errorf("%w\n\nThe move is unfinished, and no object is lost. Run the same command again to complete it",
		cause)
}

// findNote returns the note of an earlier try at this move, or else a new one.
func (m Move) findNote(ctx context.Context) (n note, resumed bool, _ error) {
	n = note{
		ID: uuid.NewString(), Lineage: m.Source.Session.State().Lineage, Destination: m.Destination.Store.Location(),
		From: m.Rewrite.From, To: m.Rewrite.To, Who: backend.Who(), Dir: m.Dir, Command: m.Command,
	}
	for _, side := range []Side{m.Source, m.Destination} {
		notes, err := readNotes(ctx, side.Store)
		if err != nil {
			return n, false, err
		}
		for _, old := range notes {
			sameSide := old.Incoming == (side == m.Destination)
			// A local state's location changes with the checkout, so the destination's own copy is not asked for it.
			sameDestination := old.Incoming || old.Destination == n.Destination
			sameObjects := old.Lineage == n.Lineage && old.From == n.From && old.To == n.To
			if sameSide && sameDestination && sameObjects {
				n.ID, n.Instances, resumed = old.ID, old.Instances, true
			}
		}
	}
	return n, resumed, nil
}

// remaining lists the objects that the source has yet to lose, and those of them that the destination has already.
func (m Move) remaining(n note, resumed bool) (moves []state.Move, arrived []addr.Object, err error) {
	from, to := m.Source.Session.State(), m.Destination.Session.State()
	if resumed {
		unselected := func(at addr.Instance) bool { return !m.Rewrite.Selects(at) }
		_, left, err := n.firstOf(slices.DeleteFunc(state.Instances(from.Addresses()), unselected))
		if err != nil || !left {
			return nil, nil, err
		}
		arrived, err = m.arrived()
		if err != nil {
			return nil, nil, err
		}
	}
	moves, err = from.MovesBy(m.Rewrite, to.Without(arrived))
	route, plain := m.Rewrite.Plain()
	if errors.Is(err, state.ErrNoMatch) && plain && len(to.Select(route.To)) > 0 {
		err = fmt.Errorf("%w. The destination has %s, so the move may be complete already", err, route.To)
	}
	return moves, arrived, err
}

// arrived lists the addresses in the destination to which an earlier try has brought the source's objects.
func (m Move) arrived() ([]addr.Object, error) {
	from, to := m.Source.Session.State(), m.Destination.Session.State()
	moves, err := from.MovesBy(m.Rewrite, state.New())
	if err != nil {
		return nil, err
	}
	var arrived []addr.Object
	for _, m := range moves {
		theirs := to.Objects[m.To]
		if theirs != nil && sameObject(from.Objects[m.From], theirs) {
			arrived = append(arrived, m.To)
		}
	}
	return arrived, nil
}

func sameObject(a, b *state.Object) bool {
	return a.Digest() == b.Digest() || a.ID() != "" && a.ID() == b.ID()
}

// checkNoOther refuses objects that another unfinished move concerns.
func (m Move) checkNoOther(ctx context.Context, n note, moves []state.Move) error {
	concerned := map[Side][]addr.Instance{}
	for _, each := range moves {
		concerned[m.Source] = append(concerned[m.Source], each.From.Instance)
		concerned[m.Destination] = append(concerned[m.Destination], each.To.Instance)
	}
	for _, side := range []Side{m.Source, m.Destination} {
		notes, err := readNotes(ctx, side.Store)
		if err != nil {
			return err
		}
		for _, other := range notes {
			instance, found, err := other.firstOf(concerned[side])
			if err != nil {
				return err
			}
			if found && other.ID != n.ID {
				return fmt.Errorf("%s is part of another move. %s", instance, other.describe())
			}
		}
	}
	return nil
}

func (m Move) writeNotes(ctx context.Context, n note, moves []state.Move, resumed bool) error {
	n.Instances = nil
	for _, m := range moves {
		n.Instances = append(n.Instances, movedInstance{From: m.From.Instance.String(), To: m.To.Instance.String()})
	}
	n.Instances = slices.Compact(n.Instances)
	for _, side := range []Side{m.Destination, m.Source} {
		n.Incoming = side == m.Destination
		if err := writeNote(ctx, side.Store, n); err != nil {
			if !resumed {
				_ = m.removeNotes(ctx, n) // a note that stays only asks for the command again
			}
			return err
		}
	}
	return nil
}

func (m Move) writeStates(ctx context.Context, moves []state.Move, arrived []addr.Object) error {
	from, to := m.Source.Session.State(), m.Destination.Session.State()
	gained := to.Received(from, moves)
	for _, at := range arrived { // which may have been refreshed since
		gained.Objects[at] = to.Objects[at]
	}
	if err := protection.Carry(ctx, m.Source.Store, m.Destination.Store, from, gained, moves); err != nil {
		return err
	}
	if err := m.Destination.Session.Write(ctx, gained); err != nil {
		return err
	}
	leaving := make([]addr.Object, len(moves))
	for i, m := range moves {
		leaving[i] = m.From
	}
	return m.Source.Session.Write(ctx, from.Without(leaving))
}

func (m Move) removeNotes(ctx context.Context, n note) error {
	if err := removeNote(ctx, m.Source.Store, n); err != nil {
		return err
	}
	return removeNote(ctx, m.Destination.Store, n)
}
