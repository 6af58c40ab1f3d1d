package cli

import (
	"context"
	"fmt"
	"strconv"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/addr"
	"loam/internal/diag"
	"loam/internal/engine/change"
	"loam/internal/engine/why"
	"loam/internal/project"
	"loam/internal/project/imports"
	"loam/internal/refactor/rename"
	"loam/internal/view"
)

// planDisplay is the flags that say how a plan is shown, and what was found beside a plan that was just made.
type planDisplay struct {
	summary, markdown bool
	maxBytes          int

	renames   *rename.Findings
	movesFile imports.NewFile // where their blocks were written
	notes     []string
}

func (f *flags) planDisplay() *planDisplay {
	display := new(planDisplay)
	f.BoolVar(&display.summary, "summary", false, "Show one line for each change, destroys first.")
	f.BoolVar(&display.markdown, "markdown", false, "Show the plan as Markdown, for a pull request.")
	usage := fmt.Sprintf("Fit the Markdown into `N` bytes; %d by default.", view.DefaultCommentBytes)
	f.Func("max-bytes", usage, display.setMaxBytes)
	f.showSensitive()
	return display
}

func (d *planDisplay) setMaxBytes(text string) (err error) {
	d.maxBytes, err = strconv.Atoi(text)
	if err != nil || d.maxBytes < view.LeastCommentBytes {
		return fmt.Errorf("it must be a whole number, %d or more", view.LeastCommentBytes)
	}
	return nil
}

func (d *planDisplay) layout() view.Layout {
	switch {
	case d.summary:
		return view.Summary
	case d.markdown:
		return view.Markdown
	}
	return view.Full
}

// conflict names the flags that contradict each other, if any do.
func (d *planDisplay) conflict(asJSON bool) string {
	switch {
	case moreThanOne(d.summary, d.markdown, asJSON):
		return "Give one of -summary, -markdown and -json."
	case d.maxBytes != 0 && !d.markdown:
		return "The flag -max-bytes limits Markdown. Add -markdown, or leave it out."
	}
	return ""
}

// noteUnrefreshed tells those who read a saved plan or a comment, and have not seen the flags, of -refresh=false.
func (d *planDisplay) noteUnrefreshed(what *planning, saved bool) {
	if what.refresh == refreshNone && (saved || d.markdown) {
		d.notes = append(d.notes, "This plan was made with -refresh=false. It does not see what was changed outside.")
	}
}

// remarks are all that is said beside a plan that was just made. The plan keeps them, so that every form of it says the same.
func (d *planDisplay) remarks(renames *rename.Findings, diags []diag.Described) change.Remarks {
	remarks := change.Remarks{Diagnostics: diags}
	brief := renameNotes(renames, d.movesFile, true)
	for i, text := range renameNotes(renames, d.movesFile, false) {
		remarks.Notes = append(remarks.Notes, change.Note{Text: text, Brief: brief[i]})
	}
	for _, text := range d.notes {
		remarks.Notes = append(remarks.Notes, change.Note{Text: text})
	}
	return remarks
}

func (d *planDisplay) remark(c *invocation, p *change.Plan, diags hcl.Diagnostics) {
	p.Remarks, d.renames = d.remarks(d.renames, c.view.Describe(diags)), nil
}

func (d *planDisplay) options() view.PlanOptions {
	return view.PlanOptions{Layout: d.layout(), MaxBytes: d.maxBytes}
}

// labels finds those of a project's plan, which may be nil, if the layout has a place for them.
func (d *planDisplay) labels(ctx context.Context, c *invocation, of *project.Project, p *change.Plan) map[addr.Object]why.Label {
	if p == nil || d.layout() == view.Full {
		return nil
	}
	labels, diags := of.Labels(ctx, p)
	c.notify(diags)
	return labels
}

func (d *planDisplay) show(ctx context.Context, c *invocation, of *project.Project, p *change.Plan) {
	options := d.options()
	options.Labels = d.labels(ctx, c, of, p)
	c.view.Plan(p, options)
}

// recall prints the warnings and errors of a saved plan, unless they are a part of its Markdown.
func (d *planDisplay) recall(c *invocation, root string, p *change.Plan) {
	if !d.markdown {
		c.text.Recall(root, p)
	}
}
