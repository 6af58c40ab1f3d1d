package view

import (
	"fmt"
	"slices"
	"strings"

	"loam/internal/addr"
	"loam/internal/engine/change"
	"loam/internal/mark"
	"loam/internal/view/term"
)

// look is how one kind of change is shown.
type look struct {
	rank  int // in a summary, where what can do the most harm comes first
	sign  string
	verb  string
	style term.Style
}

var invoking = look{8, ">", "invoke", term.Cyan}

func lookOf(r *change.Resource) look {
	switch {
	case r.Action == change.NoOp && r.Import != nil:
		return look{5, "", "import", term.Cyan}
	case r.Action == change.NoOp:
		return look{6, "", "move", term.Cyan}
	}
	return lookOfAction(r.Action)
}

func lookOfAction(a change.Action) look {
	switch a {
	case change.Delete:
		return look{0, "-", "destroy", term.Red}
	case change.DeleteThenCreate:
		return look{1, "-/+", "replace", term.Red}
	case change.CreateThenDelete:
		return look{1, "+/-", "replace", term.Red}
	case change.ForgetThenCreate:
		return look{2, "./+", "replace", term.Yellow}
	case change.CreateThenForget:
		return look{2, "+/.", "replace", term.Yellow}
	case change.Forget:
		return look{2, ".", "forget", term.Yellow}
	case change.Update:
		return look{3, "~", "update", term.Yellow}
	case change.Create:
		return look{4, "+", "create", term.Green}
	}
	return look{7, "<=", "read", term.Cyan}
}

// headline returns the two halves of the line above a change. Tools parse these lines, so they keep Terraform's words.
func headline(r *change.Resource) (subject, fate string) {
	subject = r.Addr.String()
	switch {
	case r.Action == change.Create:
		return subject, "will be created"
	case r.Action == change.Update:
		return subject, "will be updated in-place"
	case r.Action == change.Delete:
		return subject, "will be destroyed"
	case r.Action == change.Read:
		return subject, "will be read during apply"
	case r.Action == change.Forget:
		return subject, "will no longer be managed, and stays as it is"
	case r.Action == change.NoOp && r.Import != nil:
		return subject, "will be imported"
	case r.Action == change.NoOp:
		return r.Previous.String(), "has moved to " + subject
	case r.Reason == change.ReplaceTainted:
		return subject, "is tainted, so must be replaced"
	case r.Reason == change.ReplaceByRequest:
		return subject, "will be replaced, as requested"
	case r.Reason == change.ReplaceByTriggers:
		return subject, "will be replaced due to changes in replace_triggered_by"
	}
	return subject, "must be replaced"
}

// reason says why a change is made, if the action alone does not.
func reason(r *change.Resource) string {
	byArguments := r.Reason == change.ReplaceCannotUpdate || r.Reason == ""
	if r.Action.IsReplace() && byArguments {
		return forcedBy(r)
	}
	return r.Reason.Describe(r.Addr)
}

// forcedBy names whole attributes, since a key further in may be part of a secret.
func forcedBy(r *change.Resource) string {
	var names []string
	for _, path := range r.ReplacePaths {
		if len(path) > 0 {
			names = append(names, mark.PathString(path[:1]))
		}
	}
	slices.Sort(names)
	reason := change.ReplaceCannotUpdate.Describe(r.Addr)
	if len(names) == 0 {
		return reason
	}
	return listed(slices.Compact(names), 4) + strings.TrimPrefix(reason, "it")
}

// origin says where the object comes from, if it is imported or moved.
func (p page) origin(r *change.Resource) string {
	switch {
	case r.Import != nil && r.Import.ID != "":
		return "imported from " + addr.Quote(shownImport(r.Import, p.secrets).ID)
	case r.Import != nil:
		return "imported by its identity"
	case r.Moved():
		return "moved from " + r.Previous.String()
	}
	return ""
}

func occasion(i *change.Invocation) string {
	if i.Caller != nil {
		return "asked for with -invoke, for " + i.Caller.String()
	}
	if i.Trigger == nil {
		return "asked for with -invoke"
	}
	return fmt.Sprintf("%s of %s", strings.ReplaceAll(i.Trigger.Event, "_", " "), i.Trigger.Resource)
}

// listed joins at most that many items, and counts the rest.
func listed(items []string, most int) string {
	if len(items) <= most+1 {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), len(items)-most)
}

// changesObjects reports whether a plan does more than change outputs and record drift.
func changesObjects(p *change.Plan) bool {
	return len(p.Invocations) > 0 || slices.ContainsFunc(p.Resources, isShown)
}

// verdict is the line that sums a plan up.
func verdict(p *change.Plan) (string, term.Style) {
	switch {
	case changesObjects(p), p.Unfinished() && !p.Errored:
		return plannedLine(p.Tally()), term.Bold
	case p.Errored:
		return "Planning failed.", term.Red.Bold()
	case p.Mode == change.RefreshOnly && p.HasChanges():
		return "Applying this plan records the above in the state. No real object changes.", term.Bold
	case p.HasChanges():
		return "Only outputs change. No real object does.", term.Bold
	case p.Mode == change.Destroy:
		return "No changes. There is nothing to destroy.", term.Green.Bold()
	case p.Mode == change.RefreshOnly:
		return "No changes. The state matches the real objects.", term.Green.Bold()
	}
	return noChangesLine, term.Green.Bold()
}

// isShown leaves out the data source of a check, which is read again in every apply and changes nothing.
func isShown(r *change.Resource) bool {
	return r.Action != change.NoOp || r.Moved() || r.Import != nil
}
