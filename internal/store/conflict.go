package store

import (
	"fmt"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"loam/internal/state"
)

// Preference says who wins where a journal and the state disagree.
type Preference string

// The preferences.
const (
	Ask           Preference = ""
	PreferState   Preference = "state"
	PreferJournal Preference = "journal"
)

// conflictCause is why a journal is not recovered unasked, as the end of a sentence.
type conflictCause string

const (
	changedSince conflictCause = "someone has written the state since, who may have changed or removed these objects"
	otherLineage conflictCause = "the state here now has another lineage. Its journal holds"
	stateGone    conflictCause = "its state is gone. Its journal holds"
	otherPlace   conflictCause = "its state lay elsewhere. If this directory is a copy, its objects belong to the original, " +
		"and you should prefer the state. Its journal holds"
)

// ConflictError says that a journal cannot be recovered without a person's choice.
type ConflictError struct {
	journal *leftJournal
	cause   conflictCause
	edits   []state.Edit
}

func (e *ConflictError) Error() string {
	pushed := ""
	if e.cause == changedSince && e.journal.Outcome != nil {
		pushed = "If that run's " + erroredName + " has been pushed, then the state is the later of the two. "
	}
	return fmt.Sprintf("%s did not save all its work, and %s:\n%s\n"+
		"The journal is %s, and was written for %s. %sChoose with one of:\n"+
		"  loam state recover -prefer=state     keeps the stored objects, and forgets the journal's\n"+
		"  loam state recover -prefer=journal   puts the journal's objects in their place",
		e.journal.describe(), e.cause, listEdits(e.edits), e.journal.where(), e.journal.Location, pushed)
}

func listEdits(edits []state.Edit) string {
	var b strings.Builder
	for _, edit := range edits {
		if edit.Object != nil {
			fmt.Fprintf(&b, "  %s%s\n", edit.Addr, idOf(edit.Object))
		}
	}
	return b.String()
}

// idOf shows an object's ID, so that a person can find it.
func idOf(object *state.Object) string {
	secret := slices.ContainsFunc(object.Sensitive, cty.GetAttrPath("id").HasPrefix)
	if object.ID() == "" || secret {
		return ""
	}
	return fmt.Sprintf(" (id %q)", object.ID())
}
