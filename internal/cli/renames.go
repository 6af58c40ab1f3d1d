package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/addr"
	"loam/internal/project"
	"loam/internal/project/imports"
	"loam/internal/refactor/rename"
)

// mostRenames is how many lines a note on renames lists.
const mostRenames = 10

// renameNotes tells of renames under a plan. It uses none of the phrases that scripts look for in one.
// If brief, it names no object, so that a summary keeps to one line for each.
func renameNotes(found *rename.Findings, written imports.NewFile, brief bool) (notes []string) {
	if found == nil {
		return nil
	}
	list := func(lines []string, total int) string {
		if brief {
			return ".\n"
		}
		return ":\n" + listed(lines, total)
	}
	if found.Objects > 0 {
		lines := make([]string, min(len(found.Moves), mostRenames))
		for i := range lines {
			lines[i] = fmt.Sprintf("%s -> %s", found.Moves[i].From, found.Moves[i].To)
		}
		subject := fmt.Sprintf("%d objects seem only to be renamed, and this plan replaces them", found.Objects)
		advice := "To keep what exists, write the moved blocks and plan again:\n  loam plan -generate-moves-out=moves.tf"
		if found.Objects == 1 {
			subject = "1 object seems only to be renamed, and this plan replaces it"
		}
		if written != "" {
			advice = fmt.Sprintf("The moved blocks are now in %s. This plan was made without them, so plan again.", written)
		}
		notes = append(notes, subject+list(lines, len(found.Moves))+advice)
	}
	if len(found.Ambiguous) > 0 {
		lines := make([]string, min(len(found.Ambiguous), mostRenames))
		for i := range lines {
			lines[i] = someOf(found.Ambiguous[i].From) + " -> " + someOf(found.Ambiguous[i].To)
		}
		notes = append(notes, "Some may be renames, but are ambiguous, since their values do not tell which is which"+
			list(lines, len(found.Ambiguous))+"To keep them, write moved blocks by hand.")
	}
	return notes
}

func listed(lines []string, total int) string {
	if total > len(lines) {
		lines = append(lines, fmt.Sprintf("and %d more", total-len(lines)))
	}
	return "  " + strings.Join(lines, "\n  ") + "\n"
}

func someOf(instances []addr.Instance) string {
	var names []string
	for _, at := range instances[:min(len(instances), mostRenames)] {
		names = append(names, at.String())
	}
	if rest := len(instances) - len(names); rest > 0 {
		names = append(names, fmt.Sprintf("%d more", rest))
	}
	return strings.Join(names, " or ")
}

// writeMoves writes the moved blocks of the plan that was just made, if it has any renames.
func (d *planDisplay) writeMoves(ctx context.Context, p *project.Project, out imports.NewFile) hcl.Diagnostics {
	if d.renames == nil {
		d.notes = append(d.notes, fmt.Sprintf("No rename was found, so %s is not written.", out))
		return nil
	}
	readers, diags := out.Readers(ctx, p)
	if diags.HasErrors() {
		return diags
	}
	text, more := d.renames.Source(readers)
	if more.HasErrors() {
		return more
	}
	diags = diags.Extend(out.Write(p.Dir(), text))
	if !diags.HasErrors() {
		d.movesFile = out
	}
	return diags
}
