package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/addr"
	"loam/internal/engine/inspect"
	"loam/internal/engine/plan"
	"loam/internal/refactor/rename"
	"loam/internal/roots"
	"loam/internal/view"
)

func planAll(ctx context.Context, all *allFlags, what *planning, display *planDisplay, out string, detailed bool) hcl.Diagnostics {
	return all.run(ctx, func(s *setCommand) roots.Reports {
		p := &setPlanning{setCommand: s, what: what, display: display}
		plans, reports := p.plan(ctx)
		if len(plans) == 0 && reports.HasErrors() {
			return reports
		}
		failed := reports.HasErrors()
		display.noteUnrefreshed(what, out != "")
		p.remark(plans, reports)
		if out != "" {
			reports = append(reports, s.SavePlans(ctx, plans, failed, out)...)
		}
		p.show(ctx, plans, failed)
		if reports.HasErrors() {
			return reports
		}
		if out != "" && plans.HasChanges() && display.layout() != view.Markdown {
			hintAtApply(s.c, out)
		}
		if detailed && plans.HasChanges() {
			s.c.exit = exitChanges
		}
		return reports
	})
}

// setPlanning is a command that plans a set, and shows the plans.
type setPlanning struct {
	*setCommand
	what    *planning
	display *planDisplay
	options plan.Options
	renames map[*roots.Root]*foundRenames
	rounds  int // that have been shown
}

type foundRenames struct{ *rename.Findings }

// plan makes the plans of the first round. After an error they are those that could be made.
func (p *setPlanning) plan(ctx context.Context) (roots.Plans, roots.Reports) {
	c := p.c
	if diags := p.readFlags(); diags.HasErrors() {
		return nil, roots.Reports{{Diagnostics: diags}}
	}
	// Warnings, and the count of the objects refreshed, would bury a summary, and break Markdown.
	if p.display.layout() != view.Full {
		c.narrates = false
		wasQuiet := c.quiet.Swap(true)
		defer c.quiet.Store(wasQuiet)
	}
	reports := p.CheckVariables(ctx)
	if !reports.HasErrors() {
		reports = append(reports, p.Link(ctx, p.choice)...)
	}
	if reports.HasErrors() {
		return nil, reports
	}
	plans, more := p.Plan(ctx, p.options)
	return plans, append(reports, more...)
}

// readFlags sets the options of all roots, and of each.
func (p *setPlanning) readFlags() (diags hcl.Diagnostics) {
	if conflict := p.display.conflict(p.c.events); conflict != "" {
		return p.c.usageError("%s", conflict)
	}
	allowed, diags := p.allowedDestroys()
	common := *p.what
	common.allowDestroy = new([]string)
	options, more := common.options(p.c)
	p.options, p.renames = options, map[*roots.Root]*foundRenames{}
	for _, root := range p.Roots {
		found := &foundRenames{}
		p.renames[root] = found
		root.Adjust = func(o *plan.Options) {
			o.AllowDestroy = allowed[root]
			o.Review = inspect.Reviewing(func(review *inspect.Review) { found.Findings = rename.Find(review) })
		}
	}
	return diags.Extend(more)
}

// allowedDestroys reads -allow-destroy, whose address counts in every root unless it begins with "ROOT:".
func (p *setPlanning) allowedDestroys() (allowed map[*roots.Root][]addr.Pattern, diags hcl.Diagnostics) {
	allowed = map[*roots.Root][]addr.Pattern{}
	for _, text := range *p.what.allowDestroy {
		where, address, named := strings.Cut(text, ":")
		if !named || strings.Contains(where, "[") {
			where, address = "*", text
		}
		patterns, more := parseEach("-allow-destroy", []string{address}, addr.ParsePattern)
		diags = diags.Extend(more)
		matching := slices.DeleteFunc(slices.Clone(p.Roots), func(root *roots.Root) bool { return !root.Matches(where) })
		if len(matching) == 0 {
			diags = diags.Extend(p.NoSuchRoot(where))
		}
		for _, root := range matching {
			allowed[root] = append(allowed[root], patterns...)
		}
	}
	return allowed, diags
}

// remark gives each plan of a round what is said beside it. The first plan takes what is said of the set, too.
func (p *setPlanning) remark(plans roots.Plans, reports roots.Reports) {
	for i, planned := range plans {
		var diags hcl.Diagnostics
		for _, report := range reports {
			if report.Root == planned.Root || report.Root == nil && i == 0 {
				diags = diags.Extend(withoutRepeats(slices.Clone(report.Diagnostics), p.shown[report.Root]))
			}
		}
		found := p.renames[planned.Root]
		if planned.Plan != nil {
			planned.Plan.Remarks = p.display.remarks(found.Findings, p.views[planned.Root.Name].Describe(diags))
		}
		found.Findings = nil
	}
}

// show prints the review of one round. Only the first names the roots that have no part in it.
func (p *setPlanning) show(ctx context.Context, plans roots.Plans, failed bool) {
	review := view.Review{Failed: failed}
	for _, root := range p.Roots {
		shown := view.RootPlan{Name: root.Name, Plan: plans.Of(root)}
		shown.Labels = p.display.labels(ctx, p.c, root.Project, shown.Plan)
		if shown.Plan != nil || p.rounds == 0 {
			review.Roots = append(review.Roots, shown)
		}
	}
	if p.rounds == 0 {
		review.LeftOut = roots.Names(p.LeftOut)
	}
	p.rounds++
	p.c.view.Plans(review, p.display.options())
}

func reviewOf(plans roots.Plans) (review view.Review) {
	for _, planned := range plans {
		review.Roots = append(review.Roots, view.RootPlan{Name: planned.Root.Name, Plan: planned.Plan})
	}
	return review
}
