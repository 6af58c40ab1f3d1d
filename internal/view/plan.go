package view

import (
	"fmt"
	"strings"

	"loam/internal/addr"
	"loam/internal/engine/change"
	"loam/internal/engine/why"
	"loam/internal/mark"
	"loam/internal/provider/schema"
	"loam/internal/state"
	"loam/internal/view/diff"
	"loam/internal/view/term"
)

// Plan prints a plan: the changes, the destroys once more, the `Plan:` line, the outputs and the notes.
func (t *Text) Plan(plan *change.Plan, options PlanOptions) {
	if options.Layout == Markdown {
		t.comment(Review{Roots: []RootPlan{{Plan: plan, Labels: options.Labels}}}, options.MaxBytes)
		return
	}
	t.secrets.Add(plan.Secrets...)
	t.print(t.out, func(out page) {
		if t.progress.printed {
			out.line()
		}
		t.progress.begin(false, 0)
		p := newPlanPage(out, plan, diff.Signed)
		p.labels = options.Labels
		if options.Layout == Summary {
			p.summary()
			p.verdict()
		} else {
			p.full()
		}
		p.notes(noteTexts(plan, options.Layout))
	})
}

func (p *planPage) full() {
	p.changes()
	p.deferred()
	p.recap()
	if !changesObjects(p.plan) && !p.plan.Unfinished() {
		p.outputChanges()
		p.verdict()
		return
	}
	// tfcmt reads a plan whose outputs come before the `Plan:` line as one that changes only outputs.
	p.verdict()
	p.outputChanges()
}

func (p *planPage) verdict() {
	p.section()
	text, style := verdict(p.plan)
	p.line(p.Paint(style, text))
}

// planPage is a page with a plan being written on it.
type planPage struct {
	page
	plan    *change.Plan
	labels  map[addr.Object]why.Label
	printer diff.Printer
	begun   bool
}

func newPlanPage(p page, plan *change.Plan, form diff.Form) *planPage {
	printer := diff.Printer{Out: p.Writer, Palette: p.Palette, Form: form, Columns: p.columns}
	return &planPage{page: p, plan: plan, printer: printer}
}

// section leaves a blank line after whatever came before.
func (p *planPage) section() {
	if p.begun {
		p.line()
	}
	p.begun = true
}

func (p *planPage) heading(text string) {
	p.section()
	p.line(p.Paint(term.Bold, text))
}

// noteTexts gives a plan's own notes as a layout has them.
func noteTexts(plan *change.Plan, layout Layout) (texts []string) {
	for _, note := range plan.Remarks.Notes {
		if layout == Summary && note.Brief != "" {
			note.Text = note.Brief
		}
		texts = append(texts, note.Text)
	}
	return texts
}

func (p *planPage) notes(notes []string) {
	for _, note := range notes {
		p.section()
		p.prose("", term.Plain, p.secrets.Redact(strings.TrimRight(note, "\n")))
	}
}

// changes prints what changed outside, and then each planned change with its attributes.
func (p *planPage) changes() {
	p.drift()
	p.changesHeading()
	for _, r := range p.plan.Resources {
		if isShown(r) {
			p.change(r)
		}
	}
	for _, i := range p.plan.Invocations {
		p.invocation(i)
	}
}

func (p *planPage) changesHeading() {
	switch {
	case !changesObjects(p.plan):
	case p.plan.Errored:
		p.heading("Planning failed. These changes were found before it did:")
	default:
		p.heading(changesLine)
	}
}

func (p *planPage) change(r *change.Resource) {
	subject, fate := headline(r)
	p.headline(subject, fate, lookOf(r).style, p.remarks(r)...)
	p.resource(r, p.changeOf(r))
}

func (p *planPage) invocation(i *change.Invocation) {
	p.headline(i.Action.String(), "will be invoked", term.Cyan, occasion(i))
	block := blockOf(p.plan.Schemas, i.Provider.Provider, i.Action.Resource)
	config := p.objectTree(i.Action.Resource, i.Config, block)
	p.printer.Block(p.sign(invoking)+opening(i.Action.Resource), diff.Change{Before: config, After: config, Whole: true})
}

// remarks are what the headline and the attributes do not tell.
func (p *planPage) remarks(r *change.Resource) []string {
	var all []string
	if r.KeepsOld {
		all = append(all, "the old object stays until a later round")
	}
	if r.Action.IsReplace() && r.Action.Forgets() {
		all = append(all, "with destroy = false, the old object is forgotten and stays as it is")
	}
	if !r.Action.IsReplace() {
		all = append(all, reason(r))
	}
	if r.Action != change.NoOp || r.Import != nil {
		all = append(all, p.origin(r))
	}
	if r.Import != nil && r.Import.Generated != "" {
		all = append(all, "its configuration is generated")
	}
	if r.Import != nil && r.Action.Deletes() {
		all = append(all, "warning: this destroys the object that it imports")
	}
	return all
}

func (p *planPage) headline(subject, fate string, style term.Style, remarks ...string) {
	p.section()
	if style != term.Red {
		style = term.Plain
	} else {
		style = style.Bold()
	}
	p.line("  ", p.Paint(term.Bold, "# "+term.CleanLine(subject)), " ", p.Paint(style, term.CleanLine(fate)))
	for _, remark := range remarks {
		if remark != "" {
			p.line("  ", p.Paint(term.Dim, "# ("+term.CleanLine(remark)+")"))
		}
	}
}

// sign returns the four columns that open a change's line.
func (p *planPage) sign(l look) string {
	if p.printer.Form != diff.Patch {
		return p.Paint(l.style, fmt.Sprintf("%3s ", l.sign))
	}
	switch l.sign {
	case "~":
		return "!   "
	case "+/-":
		return "-/+ " // a line that opens with a plus is green, and this one destroys
	case "+", "-", "-/+":
		return fmt.Sprintf("%-4s", l.sign)
	}
	return fmt.Sprintf("%3s ", l.sign)
}

func (p *planPage) resource(r *change.Resource, c diff.Change) {
	p.printer.Block(p.sign(lookOf(r))+opening(r.Addr.Resource), c)
}

func opening(r addr.Resource) string {
	word := r.Mode.String()
	if r.Mode == addr.Managed {
		word = "resource"
	}
	return word + " " + addr.Quote(r.Type) + " " + addr.Quote(r.Name)
}

func blockOf(catalog schema.Catalog, provider addr.Provider, r addr.Resource) *schema.Block {
	if s := catalog[schema.Ref{Provider: provider, Mode: r.Mode, Type: r.Type}]; s != nil {
		return s.Block
	}
	return nil
}

func (p *planPage) changeOf(r *change.Resource) diff.Change {
	block := blockOf(p.plan.Schemas, r.Provider.Provider, r.Addr.Resource)
	after := r.After
	if stored := p.priorObject(r.Addr); stored != nil && state.IsRemoteState(r.Addr.Resource) {
		after = mark.Sensitive.At(after, stored.HiddenOutputs())
	}
	c := diff.Change{
		Before:    p.objectTree(r.Addr.Resource, r.Before, block),
		After:     p.objectTree(r.Addr.Resource, after, block),
		Forces:    r.ReplacePaths,
		Replacing: r.Action.IsReplace(),
		Whole:     r.Import != nil,
	}
	switch r.Action {
	case change.Forget:
		c.After = c.Before
	case change.Read:
		c.Before = nil
	}
	return c
}

// priorObject returns nil if there is no such object, or the plan failed before it had a state.
func (p *planPage) priorObject(at addr.Object) *state.Object {
	if p.plan.Prior == nil {
		return nil
	}
	return p.plan.Prior.Objects[at]
}

func (p *planPage) outputChanges() {
	width := 0
	for _, o := range p.plan.Outputs {
		if o.Action != change.NoOp {
			width = max(width, term.Width(o.Name))
		}
	}
	if width == 0 {
		return
	}
	p.heading(outputsLine)
	for _, o := range p.plan.Outputs {
		before, after := p.valueTree(o.Before), p.valueTree(o.After)
		switch {
		case o.Action == change.NoOp:
		case o.Action == change.Create:
			p.printer.Assignment(o.Name, width, nil, after)
		case o.After.IsNull(): // the state keeps no output that is null
			p.printer.Assignment(o.Name, width, before, nil)
		default:
			p.printer.Reassignment(o.Name, width, before, after)
		}
	}
}
