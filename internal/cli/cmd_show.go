package cli

import (
	"context"
	"io"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/engine/change"
	"loam/internal/remote"
	"loam/internal/roots"
	"loam/internal/state"
	"loam/internal/view"
	"loam/internal/view/showjson"
)

func showCommand() command {
	return command{
		name: "show", args: "[FILE]", maxArgs: 1,
		summary: "Show the state, a saved plan or the configuration",
		about:   "A saved plan is shown without starting a provider. With -json, sensitive values are in the clear.",
		example: "loam show\nloam show -summary prod.plan\nloam show -markdown prod.plan >comment.md\n" +
			"loam show -json prod.plan",
		setup: func(f *flags) action {
			f.variables()
			what := showing{display: f.planDisplay()}
			f.document()
			f.StringVar(&what.planFile, "plan", "", "Show the saved plan in this `FILE`.")
			f.StringVar(&what.root, "root", "", "Of a saved plan of many roots, show that of the root with this `NAME`.")
			f.BoolVar(&what.state, "state", false, "Show the current state, as when no file is named.")
			f.BoolVar(&what.config, "config", false, "Show the configuration, with all its modules. Needs -json.")
			f.StringVar(&f.c.options.ConfigDir, "module", "",
				"Show what the module in a `DIRECTORY` declares. Needs -json, and no init.")
			return func(ctx context.Context, c *invocation, args []string) hcl.Diagnostics {
				return what.show(ctx, c, args)
			}
		},
	}
}

// showing is the flags of show.
type showing struct {
	display        *planDisplay
	planFile, root string
	state, config  bool
}

func (s showing) show(ctx context.Context, c *invocation, args []string) hcl.Diagnostics {
	module := c.options.ConfigDir != ""
	switch {
	case moreThanOne(len(args) > 0, s.planFile != "", s.state, s.config, module):
		return c.usageError("Give one thing to show: a file, -plan, -state, -config or -module.")
	case s.display.conflict(c.json.printed) != "":
		return c.usageError("%s", s.display.conflict(c.json.printed))
	case (s.config || module) && c.documentOut() == nil:
		return c.usageError("A configuration is shown only as JSON. Add -json.")
	case len(args) > 0 && roots.IsPlanFile(args[0]):
		return s.savedSet(ctx, c, args[0])
	case roots.IsPlanFile(s.planFile):
		return s.savedSet(ctx, c, s.planFile)
	case s.root != "":
		return c.usageError("The flag -root needs a file that \"loam plan -all -out=FILE\" has saved.")
	case s.config:
		return showConfiguration(ctx, c)
	case module:
		return showModule(ctx, c)
	case len(args) > 0:
		return s.file(ctx, c, args[0])
	case s.planFile != "":
		return s.file(ctx, c, s.planFile)
	}
	stored, diags := c.readState(ctx)
	if diags.HasErrors() {
		return diags
	}
	return diags.Extend(s.storedState(ctx, c, stored))
}

// file shows a saved plan, a plan that is saved on a server or, unless -plan named the file, a state.
func (s showing) file(ctx context.Context, c *invocation, path string) hcl.Diagnostics {
	run, diags := remote.Open(ctx, c.project, path)
	switch {
	case diags.HasErrors():
		return diags
	case run != nil && s.display.layout() != view.Full:
		return c.usageError("A plan that is saved on a server is shown whole, or with -json.")
	case run != nil:
		return diags.Extend(showRun(ctx, c, run))
	}
	var (
		planned *change.Plan
		stored  *state.State
	)
	if s.planFile != "" {
		planned, diags = c.project.Saved.Open(ctx, path)
	} else {
		planned, stored, diags = c.project.Saved.OpenPlanOrState(ctx, path)
	}
	switch {
	case diags.HasErrors():
		return diags
	case planned == nil:
		return diags.Extend(s.storedState(ctx, c, stored))
	case c.json.printed:
		return writePlanJSON(ctx, c, planned)
	}
	s.display.show(ctx, c, c.project, planned)
	s.display.recall(c, "", planned)
	return diags.Extend(writePlanJSON(ctx, c, planned))
}

// writePlanJSON writes the JSON form of a plan, if it is asked for.
func writePlanJSON(ctx context.Context, c *invocation, planned *change.Plan) hcl.Diagnostics {
	if c.documentOut() == nil {
		return nil
	}
	root, diags := c.project.Config.Whole(ctx)
	if diags.HasErrors() {
		return diags
	}
	return c.writeDocument(func(w io.Writer) error { return showjson.Plan(w, planned, root) })
}

func (s showing) storedState(ctx context.Context, c *invocation, stored *state.State) hcl.Diagnostics {
	if s.display.layout() != view.Full {
		return c.usageError("The flags -summary and -markdown need a saved plan.")
	}
	stored, catalog, diags := c.project.WithSchemas(ctx, stored)
	if diags.HasErrors() {
		return diags
	}
	diags = c.writeDocument(func(w io.Writer) error { return showjson.State(w, stored, catalog) })
	if c.json.printed || diags.HasErrors() {
		return diags
	}
	return cannotPrint(c.text.State(stored, catalog))
}

func showConfiguration(ctx context.Context, c *invocation) hcl.Diagnostics {
	e, diags := c.project.Engine(ctx)
	if diags.HasErrors() {
		return diags
	}
	catalog, more := e.Catalog(ctx, state.New())
	diags = diags.Extend(more)
	if diags.HasErrors() {
		return diags
	}
	return diags.Extend(cannotPrint(showjson.Configuration(c.documentOut(), e.Graph.Root.Module, catalog)))
}

func showModule(ctx context.Context, c *invocation) hcl.Diagnostics {
	module, diags := c.project.Config.Root(ctx)
	if !diags.HasErrors() {
		diags = module.EvaluateCalls()
	}
	if diags.HasErrors() {
		return diags
	}
	return diags.Extend(cannotPrint(showjson.Module(c.documentOut(), module)))
}

func moreThanOne(choices ...bool) bool {
	n := 0
	for _, chosen := range choices {
		if chosen {
			n++
		}
	}
	return n > 1
}
