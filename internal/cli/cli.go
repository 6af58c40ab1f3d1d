// Package cli is the command line: flags, prompts and exit codes. It holds no logic of its own:
// package project does the work, and package view prints it.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/diag"
	"loam/internal/project"
	"loam/internal/server/vcs/tree"
	"loam/internal/worker/sandbox"
)

// Exit codes that all commands share.
const (
	exitOK     = 0
	exitFailed = 1
)

// Main runs one command line, the program's name first, and returns its exit code.
func Main(argv []string) int {
	if exit, isSupervisor := sandbox.Supervise(argv); isSupervisor { // started by `loam worker`
		return exit
	}
	if exit, isChild := tree.AnswerServer(argv); isChild { // started by `loam serve`
		return exit
	}
	c := newInvocation(strings.TrimSuffix(filepath.Base(argv[0]), ".exe"))
	if line, asked := lineToComplete(); asked {
		printCompletions(c, line)
		return exitOK
	}
	paceCollector()
	stopProfiles := startProfiles()
	ctx, release := c.watchSignals(context.Background())
	defer release()

	ctx, diags := c.watchMemory(ctx)
	diags = diags.Extend(c.watchTime())
	diags = diags.Extend(c.openLog())
	if !diags.HasErrors() {
		bug := diag.Guard(func() { diags = c.run(ctx, argv[1:]) })
		if bug != nil { // the deferred calls on the panic's way up have saved the state
			diags = bug
		}
	}
	if stages := c.options.Watch.Stages(); len(stages) > 0 && c.timings {
		c.view.Timings(stages)
	}
	diags = diags.Extend(project.NotClosed(errors.Join(c.project.Close(), stopProfiles())))
	c.closeSet()
	c.report(diags)
	c.closeJSONFile()
	c.endTrace(diags.HasErrors() || c.exit == exitFailed)
	if diags.HasErrors() {
		return exitFailed
	}
	return c.exit
}

func (c *invocation) run(ctx context.Context, args []string) (diags hcl.Diagnostics) {
	args, diags = c.globalFlags(args)
	if diags.HasErrors() {
		return diags
	}
	cmd, args, diags := c.find(args)
	if diags.HasErrors() {
		return diags
	}
	if cmd.setup == nil {
		c.printHelp(cmd, c.name)
		if !c.wantsHelp && !slices.ContainsFunc(args, isHelpFlag) {
			c.exit = exitFailed
		}
		return nil
	}
	extra, diags := argsFromEnvironment(c.name)
	if diags.HasErrors() {
		return diags
	}
	f := newFlags(c)
	act := cmd.setup(f)
	args, err := f.parse(append(extra, args...))
	c.events = c.events && !errors.Is(err, errHelp)
	c.options.Command = c.name
	c.startTrace(ctx)
	// A command that only looks at the file that -state names, or edits it, has no use for the backend.
	c.options.States.StatePathAlone = strings.HasPrefix(c.name, "state ") || c.name == "output"
	c.applyFlags()
	switch {
	case c.wantsHelp || errors.Is(err, errHelp):
		c.printHelp(cmd, c.name)
		return nil
	case err != nil:
		return c.usageError("%s", err)
	case len(args) < cmd.minArgs:
		return c.usageError("It needs more arguments: %s.", cmd.args)
	case cmd.maxArgs != anyNumber && len(args) > cmd.maxArgs:
		return c.tooManyArgs(cmd, args[cmd.maxArgs])
	}
	if diags := c.openJSONFile(args); diags.HasErrors() {
		return diags
	}
	c.narrates = cmd.narrates
	return act(ctx, c, args)
}

// globalFlags acts on the flags before the command's name, and returns the rest.
func (c *invocation) globalFlags(args []string) ([]string, hcl.Diagnostics) {
	for ; len(args) > 0 && strings.HasPrefix(args[0], "-"); args = args[1:] {
		name, value, _ := strings.Cut(strings.TrimLeft(args[0], "-"), "=")
		switch {
		case isHelpFlag(args[0]):
			c.wantsHelp = true
		case name == "version" || name == "v":
			return append([]string{"version"}, args[1:]...), nil
		case name == "no-color":
			c.noColor = true
		case name == "install-autocomplete" || name == "uninstall-autocomplete":
			return append([]string{"completion", strings.TrimSuffix(name, "-autocomplete")}, args[1:]...), nil
		case name != "chdir":
			return nil, c.usageError("Only -chdir, -help and -version can come before the command; put %s after it.", args[0])
		case value == "":
			return nil, c.usageError("The flag -chdir needs a directory after an equals sign, as in -chdir=envs/prod.")
		default:
			if err := c.chdir(value); err != nil {
				return nil, diag.FromErr("Cannot change to the directory of -chdir", err)
			}
		}
	}
	return args, nil
}

// find walks down the command table as far as the arguments name commands, and returns the arguments that are left.
func (c *invocation) find(args []string) (command, []string, hcl.Diagnostics) {
	cmd := rootCommand()
	for len(cmd.sub) > 0 && len(args) > 0 && !strings.HasPrefix(args[0], "-") {
		at := slices.IndexFunc(cmd.sub, func(sub command) bool {
			return sub.name == args[0] || slices.Contains(sub.aliases, args[0])
		})
		if at < 0 && cmd.setup != nil && cmd.maxArgs != 0 {
			break
		}
		if at < 0 && c.name == "" && args[0] == "stacks" {
			return cmd, nil, c.usageError("Loam does not support Terraform Stacks, which run only on HCP Terraform.")
		}
		if at < 0 {
			return cmd, nil, c.usageError("There is no command %q.%s", args[0], diag.DidYouMean(args[0], cmd.subNames()))
		}
		cmd, args = cmd.sub[at], args[1:]
		c.name = strings.TrimSpace(c.name + " " + cmd.name)
	}
	return cmd, args, nil
}

// usageError reports a mistake in the command line, and points at the command's help.
func (c *invocation) usageError(format string, args ...any) hcl.Diagnostics {
	return diag.Errorf(diag.Nowhere(), "Invalid command line", "%s\n\nRun \"%s -help\" to see how it is used.",
		fmt.Sprintf(format, args...), strings.TrimSpace("loam "+c.name))
}

func (c *invocation) tooManyArgs(cmd command, first string) hcl.Diagnostics {
	hint := ""
	if info, err := os.Stat(first); err == nil && info.IsDir() {
		hint = fmt.Sprintf(" To work in another directory, run \"loam -chdir=%s %s\".", first, c.name)
	} else if strings.HasPrefix(first, "-") {
		hint = " Flags go before the arguments."
	}
	if cmd.maxArgs == 0 {
		return c.usageError("The command takes no arguments, but was given %q.%s", first, hint)
	}
	return c.usageError("There are too many arguments, from %q on: the command takes %s.%s", first, cmd.args, hint)
}
