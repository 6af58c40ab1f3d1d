package cli

import (
	"context"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/roots"
	"loam/internal/view/showjson"
)

// savedSet shows the saved plan of many roots, or with -root that of one, as if it had been saved alone.
func (s showing) savedSet(ctx context.Context, c *invocation, path string) hcl.Diagnostics {
	set := c.newSet()
	saved, reports := set.OpenPlans(ctx, path, s.root)
	if !reports.HasErrors() && c.documentOut() != nil {
		reports = append(reports, s.savedSetAsJSON(ctx, c, saved.Plans)...)
	}
	switch {
	case reports.HasErrors(), c.json.printed:
	case s.root != "":
		s.display.show(ctx, c, saved.Plans[0].Root.Project, saved.Plans[0].Plan)
		s.display.recall(c, "", saved.Plans[0].Plan)
	default:
		review := reviewOf(saved.Plans)
		review.LeftOut = saved.LeftOut
		for i, planned := range saved.Plans {
			review.Roots[i].Labels = s.display.labels(ctx, c, planned.Root.Project, planned.Plan)
		}
		c.view.Plans(review, s.display.options())
		for _, planned := range saved.Plans {
			s.display.recall(c, planned.Root.Name, planned.Plan)
		}
	}
	return set.conclude(reports)
}

func (s showing) savedSetAsJSON(ctx context.Context, c *invocation, plans roots.Plans) roots.Reports {
	var shown []showjson.RootPlan
	for _, planned := range plans {
		module, diags := planned.Root.Project.Config.Whole(ctx)
		if diags.HasErrors() {
			return roots.Reports{{Root: planned.Root, Diagnostics: diags}}
		}
		shown = append(shown, showjson.RootPlan{Name: planned.Root.Name, Plan: planned.Plan, Config: module})
	}
	if s.root != "" {
		return roots.Reports{{Diagnostics: cannotPrint(showjson.PlanOfRoot(c.documentOut(), shown[0]))}}
	}
	return roots.Reports{{Diagnostics: cannotPrint(showjson.Plans(c.documentOut(), shown))}}
}
