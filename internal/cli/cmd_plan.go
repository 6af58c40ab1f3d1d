package cli

import (
	"context"
	"fmt"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/engine/change"
	"loam/internal/engine/inspect"
	"loam/internal/engine/plan"
	"loam/internal/project/imports"
	"loam/internal/refactor/rename"
	"loam/internal/view"
)

// exitChanges is what -detailed-exitcode gives for a plan that would change something.
const exitChanges = 2

func planCommand() command {
	return command{
		name: "plan", narrates: true,
		summary: "Show what apply would change",
		about: "Reads the real objects, compares them with the configuration, and changes nothing. " +
			"A saved plan holds the configuration and the state, secrets included.",
		example: "loam plan\nloam plan -summary -var-file=prod.tfvars\nloam plan -out=prod.plan && loam apply prod.plan",
		setup: func(f *flags) action {
			f.running()
			what, display := f.planning(), f.planDisplay()
			out := f.String("out", "", "Save the plan as a `FILE` that apply carries out exactly.")
			f.StringVar((*string)(&what.configOut), "generate-config-out", "",
				"Write a block for each import target that has none to a new `FILE`, and plan with it.")
			f.StringVar((*string)(&what.movesOut), "generate-moves-out", "",
				"Write moved blocks for the objects that are only renamed to a new `FILE`.")
			f.StringVar(&what.afterRound, "after-round", "",
				"Plan only what is left after the round that apply -round-out recorded in this `FILE`.")
			detailed := f.Bool("detailed-exitcode", false, "Exit with 0 for no changes, 2 for changes, and 1 for an error.")
			all := f.manyRoots()
			return func(ctx context.Context, c *invocation, _ []string) hcl.Diagnostics {
				if all.wanted() && what.afterRound != "" {
					return c.usageError("The flag -after-round works on one root, and not on many.")
				}
				if all.wanted() {
					return planAll(ctx, all, what, display, *out, *detailed)
				}
				done, diags := remotely(ctx, c, f, what, remoteGoal{out: *out, detailed: *detailed})
				if done {
					return diags
				}
				if *out != "" {
					c.project.Saved.Expect()
				}
				p, _, diags := makePlan(ctx, c, what, display)
				if p == nil {
					return diags
				}
				c.project.EndProviders(ctx)
				display.noteUnrefreshed(what, *out != "")
				display.remark(c, p, diags)
				if *out != "" {
					diags = diags.Extend(c.project.Saved.Save(ctx, p, *out))
				}
				display.show(ctx, c, c.project, p)
				if diags.HasErrors() {
					return diags
				}
				if *out != "" && p.HasChanges() && display.layout() != view.Markdown {
					hintAtApply(c, *out)
				}
				if *detailed && p.HasChanges() {
					c.exit = exitChanges
				}
				return diags
			}
		},
	}
}

func hintAtApply(c *invocation, file string) {
	if !inAutomation() && !c.events {
		c.printf("\nSaved the plan. To carry it out, run:\n  %s apply %q\n", c.aim, file)
	}
}

// makePlan makes the plan that the flags ask for, and returns the options that it was made with.
// It may return a plan that failed part of the way.
func makePlan(ctx context.Context, c *invocation, what *planning, display *planDisplay) (*change.Plan, plan.Options, hcl.Diagnostics) {
	if conflict := display.conflict(c.events); conflict != "" {
		return nil, plan.Options{}, c.usageError("%s", conflict)
	}
	options, diags := what.options(c)
	if diags.HasErrors() {
		return nil, options, diags
	}
	// Warnings, and a line for each object refreshed, would bury a summary, and break Markdown.
	if display.layout() != view.Full {
		c.narrates = false
		wasQuiet := c.quiet.Swap(true)
		defer c.quiet.Store(wasQuiet)
	}
	if what.configOut != "" {
		quiet := c.quiet.Swap(true) // the plan reads the same objects again
		options.Generated, diags = imports.GenerateMissing(ctx, c.project, what.configOut)
		c.quiet.Store(quiet)
		if diags.HasErrors() {
			return nil, options, diags
		}
		display.notes = append(display.notes, generatedNote(len(options.Generated), what.configOut))
	}
	if what.afterRound != "" {
		p, planned := c.project.Saved.PlanAfterRound(ctx, options, what.afterRound)
		return p, options, diags.Extend(planned)
	}
	options.Review = inspect.Reviewing(func(review *inspect.Review) { display.renames = rename.Find(review) })
	p, planned := c.project.Plan(ctx, options)
	diags = diags.Extend(planned)
	// A rename is what a plan that fails on protection most often needs.
	if what.movesOut != "" && p != nil && (p.Guarded || !diags.HasErrors()) {
		diags = diags.Extend(display.writeMoves(ctx, c.project, what.movesOut))
	}
	return p, options, diags
}

func generatedNote(blocks int, out imports.NewFile) string {
	if blocks == 0 {
		return fmt.Sprintf("No import target lacks a block, so %s is not written.", out)
	}
	return fmt.Sprintf("The generated configuration is in %s. Read it before you apply.", out)
}
