package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/backend"
	"loam/internal/diag"
	"loam/internal/engine/change"
	"loam/internal/engine/plan"
	"loam/internal/project"
	"loam/internal/project/prompt"
	"loam/internal/remote"
	"loam/internal/roots"
	"loam/internal/view"
)

func applyCommand() command {
	return command{
		name: "apply", narrates: true, args: "[PLAN]", maxArgs: 1,
		summary: "Make the real objects match the configuration",
		about: "Plans, asks for approval, and carries the plan out. A saved plan is carried out as it is, unasked.\n\n" +
			"One interrupt asks the providers to stop, and saves the state; a second stops at once. " +
			"After a crash, the next command recovers what was done.",
		example: "loam apply\nloam apply -auto-approve -var region=eu-west-1\nloam apply prod.plan",
		setup:   func(f *flags) action { return applyAction(f, false) },
	}
}

func destroyCommand() command {
	return command{
		name: "destroy", narrates: true,
		summary: "Destroy every object in the state",
		about:   "The same as apply -destroy. To carry out a saved plan that destroys, use apply.",
		example: "loam destroy\nloam destroy -target=module.preview",
		setup:   func(f *flags) action { return applyAction(f, true) },
	}
}

func applyAction(f *flags, destroy bool) action {
	f.running()
	what, display := f.planning(), f.planDisplay()
	approved := f.Bool("auto-approve", false, "Do not ask for approval.")
	all := f.manyRoots()
	var roundOut string
	if !destroy {
		f.StringVar(&roundOut, "round-out", "",
			"If a saved plan leaves blocks deferred, record its round in this `FILE`, for plan -after-round.")
	}
	return func(ctx context.Context, c *invocation, args []string) hcl.Diagnostics {
		if roundOut != "" && (len(args) == 0 || all.wanted() || roots.IsPlanFile(args[0])) {
			return c.usageError("The flag -round-out needs the saved plan of one root.")
		}
		if len(args) > 0 && (all.wanted() || roots.IsPlanFile(args[0])) {
			return applySavedSet(ctx, all, what, args[0])
		}
		if len(args) > 0 {
			return applySaved(ctx, c, f, what, args[0], roundOut)
		}
		if c.events && !*approved {
			return c.usageError("With -json there is nobody to ask for approval. Add -auto-approve, or name a saved plan.")
		}
		what.destroy = what.destroy || destroy
		if all.wanted() {
			return applyAll(ctx, all, what, display, *approved)
		}
		ranRemotely, diags := remotely(ctx, c, f, what, remoteGoal{apply: true, approved: *approved})
		if ranRemotely {
			return diags
		}
		p, options, diags := makePlan(ctx, c, what, display)
		review := &roundReview{c: c, display: display, approved: *approved}
		diags = review.approve(ctx, p, diags)
		if diags.HasErrors() {
			return diags
		}
		rounds := &project.Rounds{
			Options: options,
			Approve: func(next *change.Plan, diags hcl.Diagnostics) hcl.Diagnostics {
				return review.approve(ctx, next, diags)
			},
		}
		done, diags := c.project.ApplyInRounds(ctx, p, c.view.Applying, rounds)
		return showApplied(c, done, what.destroy, withoutRepeats(diags, review.shown))
	}
}

// roundReview shows the plan of each round of an apply, and asks whether to carry it out.
type roundReview struct {
	c        *invocation
	display  *planDisplay
	approved bool            // with -auto-approve
	shown    hcl.Diagnostics // the warnings so far
}

// approve returns an error unless the plan, which may be nil or incomplete, is to be applied.
func (r *roundReview) approve(ctx context.Context, p *change.Plan, diags hcl.Diagnostics) hcl.Diagnostics {
	if p != nil {
		r.display.remark(r.c, p, withoutRepeats(slices.Clone(diags), r.shown))
		r.display.show(ctx, r.c, r.c.project, p)
	}
	diags = withoutRepeats(diags, r.shown)
	if diags.HasErrors() {
		return diags
	}
	r.c.report(diags)
	r.shown = r.shown.Extend(diags)
	if r.approved || !p.HasChanges() {
		return nil
	}
	r.c.project.Pause(ctx)
	return askToApply(ctx, r.c, questionOf(p.Mode, len(p.Invocations) > 0), p.Round > 0)
}

// withoutRepeats drops the warnings that planning has shown already.
func withoutRepeats(diags, shown hcl.Diagnostics) hcl.Diagnostics {
	seen := map[string]bool{}
	key := func(d *hcl.Diagnostic) string { return d.Error() + diag.ExtraOf(d).Address }
	for _, d := range shown {
		seen[key(d)] = true
	}
	return slices.DeleteFunc(diags, func(d *hcl.Diagnostic) bool {
		return d.Severity == hcl.DiagWarning && seen[key(d)]
	})
}

func applySaved(ctx context.Context, c *invocation, f *flags, what *planning, path, roundOut string) hcl.Diagnostics {
	run, diags := remote.Open(ctx, c.project, path)
	if diags.HasErrors() {
		return diags
	}
	if run != nil {
		return diags.Extend(applyRun(ctx, c, f, run))
	}
	p, diags := c.project.Saved.Open(ctx, path)
	if diags.HasErrors() {
		return diags
	}
	warnOfPlanningFlags(c, f)
	earlier := c.project.Saved.EarlierRounds()
	diags = diags.Extend(plan.CheckMaxDestroy(what.maxDestroy, earlier, []*change.Plan{p}))
	if diags.HasErrors() {
		return diags
	}
	done, applied := c.project.Apply(ctx, p, func() { c.view.Applying(p) })
	diags = diags.Extend(applied)
	if p.Unfinished() && !diags.HasErrors() {
		if roundOut != "" {
			return diags.Extend(endRound(ctx, c, p, roundOut))
		}
		diags = diags.Extend(stillDeferred(view.DeferredAddresses(p)))
		c.exit = exitChanges
	}
	for _, round := range earlier {
		done.Tally = done.Plus(round.Tally())
	}
	return showApplied(c, done, false, diags)
}

// endRound records a saved plan that has been applied, and leaves the totals to the last round.
func endRound(ctx context.Context, c *invocation, applied *change.Plan, path string) hcl.Diagnostics {
	diags := c.project.Saved.SaveRound(context.WithoutCancel(ctx), applied, path)
	if diags.HasErrors() {
		return diags
	}
	deferred := view.DeferredAddresses(applied)
	c.view.Say("\nRound %d is applied. These wait for the next:\n%s", applied.Round+1, listed(deferred, len(deferred)))
	c.exit = exitChanges
	return diags
}

func warnOfPlanningFlags(c *invocation, f *flags) {
	// Wrappers pass the same flags to plan and to apply, so these cannot be refused.
	planning := strings.Fields("target target-file exclude exclude-file replace invoke destroy refresh-only " +
		"allow-destroy import-missing")
	unused := slices.DeleteFunc(planning, func(name string) bool { return !f.given(name) })
	if len(unused) > 0 {
		c.report(diag.Warnf(diag.Nowhere(), "A saved plan is applied as it is",
			"These flags only count when a plan is made: -%s.", strings.Join(unused, ", -")))
	}
}

// stillDeferred tells what a saved plan has left for a later round.
func stillDeferred(addresses []string) hcl.Diagnostics {
	return diag.Warnf(diag.Nowhere(), "Some blocks are still deferred",
		"The saved plan is applied, and left these for a later round:\n%sPlan again, and apply that plan.",
		listed(addresses, len(addresses)))
}

func questionOf(mode change.Mode, invokes bool) string {
	switch {
	case mode == change.Destroy:
		return "Do you really want to destroy all this"
	case mode == change.RefreshOnly && !invokes:
		return "Do you want to record these changes in the state"
	}
	return "Do you want to perform these actions"
}

// askToApply returns an error unless the answer is yes.
func askToApply(ctx context.Context, c *invocation, question string, laterRound bool) hcl.Diagnostics {
	workspace, _ := c.project.States.Workspaces.Current() // planning has reported any error
	if workspace != backend.DefaultWorkspace {
		question += fmt.Sprintf(" in the workspace %q", workspace)
	}
	return askForApproval(ctx, c, question, laterRound)
}

func askForApproval(ctx context.Context, c *invocation, question string, laterRound bool) hcl.Diagnostics {
	summary, kept := "Nothing was applied", ""
	if laterRound {
		summary, kept = "This round was not applied", " What the earlier rounds did is kept; apply again to go on."
	}
	yes, err := c.confirm(ctx, question+"?", "")
	switch {
	case errors.Is(err, prompt.ErrNoInput):
		return diag.Errorf(diag.Nowhere(), summary,
			"The plan needs approval, but %s. Add -auto-approve, or apply a saved plan.%s", err, kept)
	case err == nil && !yes:
		return diag.Errorf(diag.Nowhere(), summary, "The answer was not \"yes\", so the plan is cancelled.%s", kept)
	}
	return diag.FromErr(summary, err)
}

// showApplied ends an apply with its totals and outputs, unless it failed.
func showApplied(c *invocation, done project.Applied, destroy bool, diags hcl.Diagnostics) hcl.Diagnostics {
	if diags.HasErrors() {
		return diags
	}
	// Warnings come first, so that the result is the last thing on the screen.
	c.report(diags)
	c.view.Applied(done.Tally, destroy)
	if !destroy || len(done.Outputs) > 0 {
		c.view.Outputs(done.Outputs)
	}
	return nil
}
