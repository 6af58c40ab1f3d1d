package statemove

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"loam/internal/addr"
	"loam/internal/backend"
	"loam/internal/diag"
	"loam/internal/store"
	"loam/internal/store/envelope"
)

const (
	format = envelope.Format("loam-move 1")
	folder = "moves/"
	// finished takes the place of a note that cannot be deleted.
	finished = "loam-move 1 finished\n"
)

// note is the file that lies beside both states while a move is under way.
type note struct {
	ID          string `json:"id"`
	Incoming    bool   `json:"incoming"`    // this copy is the destination's
	Lineage     string `json:"lineage"`     // of the source
	Destination string `json:"destination"` // its location
	From        string `json:"from"`
	To          string `json:"to"`
	Who         string `json:"who"`
	Dir         string `json:"dir"`     // where Command was run
	Command     string `json:"command"` // which completes the move if it is run again

	Instances []movedInstance `json:"instances"`
}

// movedInstance is the address of one instance on each side.
type movedInstance struct {
	From string `json:"from"`
	To   string `json:"to"`
}

func (n note) file() string { return folder + n.ID }

// here lists the addresses that the instances have in the state beside which this copy lies.
func (n note) here() ([]addr.Instance, error) {
	var instances []addr.Instance
	for _, moved := range n.Instances {
		text := moved.From
		if n.Incoming {
			text = moved.To
		}
		instance, err := addr.ParseInstance(text)
		if err != nil {
			return nil, fmt.Errorf("%s beside the state is damaged: %w", n.file(), err)
		}
		instances = append(instances, instance)
	}
	return instances, nil
}

// firstOf returns the first of the note's instances that is among the given ones.
func (n note) firstOf(instances []addr.Instance) (_ addr.Instance, found bool, _ error) {
	ours, err := n.here()
	if err != nil {
		return addr.Instance{}, false, err
	}
	given := make(map[addr.Instance]bool, len(instances))
	for _, instance := range instances {
		given[instance] = true
	}
	for _, instance := range ours {
		if given[instance] {
			return instance, true, nil
		}
	}
	return addr.Instance{}, false, nil
}

// describe tells the user who began the move, and how to complete it.
func (n note) describe() string {
	command := strings.Replace(n.Command, "loam", diag.Aim{Dir: n.Dir}.String(), 1)
	return fmt.Sprintf("%s began to move %s to %s in the state %s, and did not finish. "+
		"Complete the move with:\n  %s\n\n"+
		"If the other state is gone for good, delete %s from loam's files beside this one.",
		n.Who, n.From, n.To, n.Destination, command, n.file())
}

// readNotes lists the unfinished moves into and out of a state.
func readNotes(ctx context.Context, s *store.Store) ([]note, error) {
	var notes []note
	for _, sideFiles := range s.SideFilePlaces() {
		names, err := sideFiles.List(ctx, folder)
		if err != nil && !errors.Is(err, backend.ErrDenied) {
			return nil, fmt.Errorf("look for unfinished moves beside the state: %w", err)
		}
		for _, name := range names {
			n, err := readNote(ctx, sideFiles, name, s.Codec())
			switch {
			case errors.Is(err, backend.ErrDenied):
				s.WarnDenied("A note beside the state cannot be read, so a move between states may be unfinished", err)
			case err != nil:
				return nil, fmt.Errorf("%s beside the state notes an unfinished move, and cannot be read: %w", name, err)
			case n != nil && !slices.ContainsFunc(notes, func(known note) bool { return known.ID == n.ID }):
				notes = append(notes, *n)
			}
		}
	}
	return notes, nil
}

// readNote returns nil if the move has finished.
func readNote(ctx context.Context, sideFiles backend.SideFiles, name string, codec store.Codec) (*note, error) {
	data, err := sideFiles.Get(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil || string(data) == finished {
		return nil, err
	}
	data, err = format.Unwrap(data, codec)
	if err != nil {
		return nil, err
	}
	var n note
	err = json.Unmarshal(data, &n)
	return &n, err
}

// writeNote puts a note in the first place beside the state that the credentials allow.
func writeNote(ctx context.Context, s *store.Store, n note) error {
	data, err := json.Marshal(n)
	if err != nil {
		return err
	}
	data, err = format.Wrap(data, s.Codec())
	if err != nil {
		return err
	}
	for _, sideFiles := range s.SideFilePlaces() {
		err = sideFiles.Put(ctx, n.file(), data)
		if !errors.Is(err, backend.ErrDenied) {
			break
		}
	}
	if err != nil {
		return fmt.Errorf("note the move beside %s: %w", s.Location(), err)
	}
	return nil
}

// removeNote removes a note from every place beside the state.
func removeNote(ctx context.Context, s *store.Store, n note) error {
	for _, sideFiles := range s.SideFilePlaces() {
		if err := removeFile(ctx, sideFiles, n.file()); err != nil {
			return fmt.Errorf("remove the note of the move beside %s: %w", s.Location(), err)
		}
	}
	return nil
}

// removeFile deletes only a file that is there, since credentials that could not write it cannot delete it either.
func removeFile(ctx context.Context, sideFiles backend.SideFiles, name string) error {
	names, err := sideFiles.List(ctx, name)
	if errors.Is(err, backend.ErrDenied) {
		return nil
	}
	if err != nil || len(names) == 0 {
		return err
	}
	err = sideFiles.Delete(ctx, name)
	if errors.Is(err, backend.ErrDenied) {
		return sideFiles.Put(ctx, name, []byte(finished))
	}
	return err
}
