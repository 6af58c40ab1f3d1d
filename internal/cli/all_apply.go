package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/engine/change"
	"loam/internal/project"
	"loam/internal/roots"
	"loam/internal/view"
)

func applyAll(ctx context.Context, all *allFlags, what *planning, display *planDisplay, approved bool) hcl.Diagnostics {
	return all.run(ctx, func(s *setCommand) roots.Reports {
		p := &setPlanning{setCommand: s, what: what, display: display}
		approve := func(plans roots.Plans, reports roots.Reports) roots.Reports {
			return p.approve(ctx, plans, reports, approved)
		}
		plans, reports := p.plan(ctx)
		reports = approve(plans, reports)
		if reports.HasErrors() {
			return reports
		}
		done, reports := s.Apply(ctx, plans, s.starting, &roots.Rounds{Options: p.options, Approve: approve})
		return s.showApplied(done, what.destroy, reports)
	})
}

// approve shows the plans of a round, and returns an error unless they are to be applied.
func (p *setPlanning) approve(ctx context.Context, plans roots.Plans, reports roots.Reports, approved bool) roots.Reports {
	if len(plans) > 0 || !reports.HasErrors() {
		p.remark(plans, reports)
		p.show(ctx, plans, reports.HasErrors())
	}
	if reports.HasErrors() {
		return reports
	}
	p.report(reports)
	changing := slices.DeleteFunc(slices.Clone(plans), func(one roots.Planned) bool { return !one.Plan.HasChanges() })
	if approved || len(changing) == 0 {
		return nil
	}
	p.Pause(ctx)
	question := questionOf(p.options.Mode, false) + " in the root " + changing[0].Root.Name
	if len(changing) > 1 {
		question = fmt.Sprintf("%s in %d roots", questionOf(p.options.Mode, false), len(changing))
	}
	return roots.Reports{{Diagnostics: askForApproval(ctx, p.c, question, p.rounds > 1)}}
}

func (s *setCommand) starting(plans roots.Plans) { s.c.view.ApplyingAll(reviewOf(plans)) }

// showApplied ends an apply with its totals and outputs, unless it failed.
func (s *setCommand) showApplied(done map[*roots.Root]project.Applied, destroy bool, reports roots.Reports) roots.Reports {
	if reports.HasErrors() {
		return reports
	}
	s.report(reports)
	var total change.Tally
	for _, applied := range done {
		total = total.Plus(applied.Tally)
	}
	s.c.view.Applied(total, destroy)
	for _, root := range s.Roots {
		if outputs := done[root].Outputs; len(outputs) > 0 {
			s.views[root.Name].Outputs(outputs)
		}
	}
	return nil
}

func applySavedSet(ctx context.Context, all *allFlags, what *planning, path string) hcl.Diagnostics {
	c := all.c
	if all.narrowed() {
		return c.usageError("A saved plan is applied whole. Give -root and -changed-since to the command that makes it.")
	}
	all.all = true
	if diags := all.check(); diags.HasErrors() {
		return diags
	}
	warnOfPlanningFlags(c, all.flags)
	s := c.newSet()
	return s.conclude(s.applySaved(ctx, path, what.maxDestroy))
}

func (s *setCommand) applySaved(ctx context.Context, path string, maxDestroy *int) roots.Reports {
	saved, reports := s.OpenPlans(ctx, path, "")
	if reports.HasErrors() {
		return reports
	}
	reports = slices.Concat(reports, s.CheckVariables(ctx), s.CheckMaxDestroy(maxDestroy, saved.Plans))
	if !reports.HasErrors() {
		reports = append(reports, s.LinkSaved(ctx, saved)...)
	}
	if reports.HasErrors() {
		return reports
	}
	done, applied := s.Apply(ctx, saved.Plans, s.starting, nil)
	for _, planned := range saved.Plans {
		if planned.Plan.Unfinished() && !applied.HasErrors() {
			applied = append(applied, roots.Report{
				Root: planned.Root, Diagnostics: stillDeferred(view.DeferredAddresses(planned.Plan)),
			})
			s.c.exit = exitChanges
		}
	}
	return s.showApplied(done, false, append(reports, applied...))
}
