package cli

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/diag"
	"loam/internal/engine/event"
	"loam/internal/fsutil"
	"loam/internal/project"
	"loam/internal/project/backends"
	"loam/internal/settings"
	"loam/internal/view"
	"loam/internal/view/term"
	"loam/internal/view/tracing"
)

// command is one row of the command table.
type command struct {
	name    string
	aliases []string
	summary string // one line, with no full stop
	about   string // paragraphs for the command's own help; they are wrapped when printed
	example string // command lines, one a line
	hidden  bool
	// narrates says that standard output tells a person what happens, and is no result for a script.
	// Warnings then go there.
	narrates bool

	args             string // the arguments as the help shows them, such as "ADDRESS [ID]"
	minArgs, maxArgs int

	// setup declares the flags and returns what runs once they are parsed. Help and completion call it too,
	// so it does nothing else. A command that only groups others has none.
	setup func(*flags) action
	sub   []command
	// offers lists what a shell can complete the argument to. Without it, that is a file's name.
	offers func(context.Context, *project.Project) []string
}

// anyNumber is the maxArgs of a command that takes a list.
const anyNumber = -1

// action runs a command. What it returns is reported; an error among it makes the exit code 1.
// The first interrupt cancels ctx.
type action func(ctx context.Context, c *invocation, args []string) hcl.Diagnostics

func (cmd command) subNames() []string {
	var names []string
	for _, sub := range cmd.sub {
		if !sub.hidden {
			names = append(names, sub.name)
		}
	}
	return names
}

// invocation is one run of one command.
type invocation struct {
	program        string   // the name that the binary was started by
	name           string   // of the command, such as "state list"
	aim            diag.Aim // for the commands that messages offer
	stdin          io.Reader
	stdout, stderr io.Writer
	options        project.Options  // as the flags set them
	project        *project.Project // of the options, once the flags are read
	view           view.View        // text, or events where -json asks for them
	text           *view.Text
	closeSet       func() // frees the roots of a command that has many
	json           jsonOutput
	trace          *tracing.Trace // nil unless the environment asks for one
	exit           int            // the exit code, unless the action returns an error

	// Set by the flag groups.
	wantsHelp       bool
	noColor         bool
	compactWarnings bool
	showSensitive   bool
	foldWarnings    bool
	concise         bool // progress is not shown
	events          bool
	timings         bool
	narrates        bool
	input           bool // prompts are allowed

	quiet   atomic.Bool // progress is not shown for now
	mu      sync.Mutex
	onAbort []func()
}

func newInvocation(program string) *invocation {
	c := &invocation{
		program: program, stdin: os.Stdin, stdout: term.Guard(os.Stdout), stderr: term.Guard(os.Stderr),
		input: inputByDefault(), foldWarnings: true, closeSet: func() {},
	}
	c.options = project.Options{System: settings.ThisSystem(), Notify: c.notify, Ask: c.ask, Observer: c.observe}
	// These may have been set for this one command.
	c.aim = diag.Aim{DataDir: os.Getenv("TF_DATA_DIR"), Workspace: os.Getenv(backends.WorkspaceVariable)}
	c.applyFlags()
	return c
}

// chdir moves the process to another directory, which is then the project's.
// path.cwd, and the paths that name the CLI configuration, still begin where the user started the command.
func (c *invocation) chdir(dir string) error {
	if c.options.Cwd == "" {
		started, err := os.Getwd()
		if err != nil {
			return err
		}
		c.options.Cwd, c.options.System.Base = started, started
	}
	c.aim.Dir = fsutil.Dir(c.aim.Dir).Join(dir)
	return os.Chdir(dir)
}

func (c *invocation) printf(format string, args ...any) { fmt.Fprintf(c.stdout, format, args...) }

// write prints a result that a script may be waiting for, so that a full disk is an error.
func (c *invocation) write(text string) hcl.Diagnostics {
	_, err := io.WriteString(c.stdout, text)
	return cannotPrint(err)
}

// printLines prints lines that a script may read, as they are. Among events, each is a log event.
func (c *invocation) printLines(lines ...string) hcl.Diagnostics {
	text, events := view.Parts(c.view)
	out := bufio.NewWriter(c.stdout)
	for _, line := range lines {
		if text != nil {
			_, _ = out.WriteString(term.CleanLine(line) + "\n") // Flush tells
		}
		if events != nil && line != "" {
			events.Say("%s", line)
		}
	}
	return cannotPrint(out.Flush())
}

// failOn sets the exit code for diagnostics that are printed inside a JSON document, and so are not returned.
func (c *invocation) failOn(diags hcl.Diagnostics) {
	if diags.HasErrors() {
		c.exit = exitFailed
	}
}

func cannotPrint(err error) hcl.Diagnostics { return diag.FromErr("Cannot print the result", err) }

// applyFlags makes the view and the project that the flags read so far ask for. It comes before any use of either.
func (c *invocation) applyFlags() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.text = view.NewText(c.stdout, c.stderr, view.Options{
		NoColor: c.noColor, CompactWarnings: c.compactWarnings, ShowSensitive: c.showSensitive,
	})
	c.view = c.text
	if c.events {
		c.view, c.input = view.NewJSON(c.stdout), false
	}
	if c.json.events != nil {
		c.view = view.NewBoth(c.text, c.json.events)
	}
	c.options.Secrets, c.options.ShowSensitive = c.view.Secrets(), c.showSensitive
	c.project = project.New(c.options)
	c.view.AddSources(c.project.Config.Sources)
}

// report prints diagnostics at once.
func (c *invocation) report(diags hcl.Diagnostics) { c.reportIn(c.view, c.aim.Diagnostics(diags)) }

func (c *invocation) reportIn(on view.View, diags hcl.Diagnostics) {
	show := on.Diagnostics
	if c.narrates {
		show = func(diags hcl.Diagnostics) { view.Narrate(on, diags) }
	}
	if c.foldWarnings {
		show(diags)
		return
	}
	for one := range slices.Chunk(diag.Sorted(diags), 1) {
		show(one)
	}
}

// notify prints what the user must see whatever becomes of standard output, such as a recovery.
func (c *invocation) notify(diags hcl.Diagnostics) { c.view.Diagnostics(c.aim.Diagnostics(diags)) }

// observe shows progress, and logs it.
func (c *invocation) observe(e event.Event) { c.observeIn(c.view, e) }

func (c *invocation) observeIn(on view.View, e event.Event) {
	if e.Kind != event.Output {
		slog.Debug(string(e.Operation), "object", e.Addr,
			"started", e.Kind == event.Started, "failed", e.Kind == event.Failed, "elapsed", e.Elapsed)
	}
	c.trace.Observe(e)
	if !c.concise && !c.quiet.Load() {
		on.Observe(e)
	}
}
