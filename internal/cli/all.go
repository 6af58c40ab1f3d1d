package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/diag"
	"loam/internal/engine/event"
	"loam/internal/project"
	"loam/internal/roots"
	"loam/internal/view"
)

// allFlags are the flags that turn a command to many roots.
type allFlags struct {
	*flags
	all    bool
	choice roots.Choice
}

// manyRoots declares -all, -root and -changed-since.
func (f *flags) manyRoots() *allFlags {
	a := f.choosingRoots()
	f.BoolVar(&a.all, "all", false, "Work on all the roots in and below this directory, as one configuration.")
	return a
}

// choosingRoots declares -root and -changed-since.
func (f *flags) choosingRoots() *allFlags {
	a := &allFlags{flags: f}
	f.Func("root", "Of many roots, select those that match a `PATTERN`; * matches any run of characters. May be repeated.",
		func(pattern string) error {
			a.choice.Patterns = append(a.choice.Patterns, pattern)
			return nil
		})
	f.StringVar(&a.choice.ChangedSince, "changed-since", "",
		"Of many roots, select those that have changed since a Git `REVISION`, and those that read them.")
	return a
}

// wanted reports whether the command line speaks of many roots.
func (a *allFlags) wanted() bool { return a.all || a.narrowed() }

func (a *allFlags) narrowed() bool { return a.given("root") || a.given("changed-since") }

// oneRootFlags name an address or a file of one root.
var oneRootFlags = strings.Fields(`target target-file exclude exclude-file replace invoke
	generate-config-out generate-moves-out state state-out backup from-module raw timings`)

func (a *allFlags) check() hcl.Diagnostics {
	refused := slices.DeleteFunc(slices.Clone(oneRootFlags), func(name string) bool { return !a.given(name) })
	switch {
	case !a.all:
		return a.c.usageError("The flags -root and -changed-since choose among many roots. Add -all.")
	case a.given("changed-since") && a.choice.ChangedSince == "":
		return a.c.usageError("The flag -changed-since needs a revision, as in -changed-since=main.")
	case len(refused) > 0:
		return a.c.usageError("-%s concerns one root, and cannot be used with -all. Run the command in that root's directory.",
			refused[0])
	}
	return nil
}

// setAction is an action over many roots.
type setAction func(s *setCommand) roots.Reports

// run finds the roots, and hands them to an action.
func (a *allFlags) run(ctx context.Context, act setAction) hcl.Diagnostics {
	if diags := a.check(); diags.HasErrors() {
		return diags
	}
	s := a.c.newSet()
	s.choice = a.choice
	reports := s.Find(ctx)
	if !reports.HasErrors() {
		reports = append(reports, act(s)...)
	}
	return s.conclude(reports)
}

// setCommand is one run of a command over many roots.
type setCommand struct {
	*roots.Set
	c      *invocation
	choice roots.Choice
	views  map[string]view.View
	shown  map[*roots.Root]hcl.Diagnostics // what has been reported so far
}

// newSet makes the set that the flags ask for. Main closes it, and a second interrupt aborts it.
func (c *invocation) newSet() *setCommand {
	s := &setCommand{c: c, views: map[string]view.View{}, shown: map[*roots.Root]hcl.Diagnostics{}}
	s.Set = roots.New(roots.Options{Base: c.options, Adjust: s.connect, Memory: memoryForProviders()})
	c.view.AddSources(s.Sources)
	c.whenAborted(s.Abort)
	c.closeSet = func() {
		reports := s.Close()
		s.report(reports)
		if reports.HasErrors() {
			c.exit = exitFailed
		}
	}
	return s
}

// connect gives a root a view of its own.
func (s *setCommand) connect(name string, options *project.Options) {
	own := s.c.view.In(name)
	own.AddSources(func() map[string][]byte { return s.Named(name).Project.Config.Sources() })
	s.views[name] = own
	options.Notify = func(diags hcl.Diagnostics) { own.Diagnostics(s.Named(name).Aim(s.c.aim).Diagnostics(diags)) }
	options.Observer = func(e event.Event) { s.c.observeIn(own, e) }
}

// report prints what each root has to say, without the warnings that it has shown already.
func (s *setCommand) report(reports roots.Reports) {
	for _, r := range reports {
		diags := withoutRepeats(slices.Clone(r.Diagnostics), s.shown[r.Root])
		s.shown[r.Root] = s.shown[r.Root].Extend(diags)
		if r.Root == nil {
			s.c.report(diags)
		} else {
			s.c.reportIn(s.views[r.Root.Name], r.Root.Aim(s.c.aim).Diagnostics(diags))
		}
	}
}

// conclude prints the last reports, and sets the exit code. It returns nothing, since Main knows no roots.
func (s *setCommand) conclude(reports roots.Reports) hcl.Diagnostics {
	s.report(reports)
	if !reports.HasErrors() {
		return nil
	}
	s.c.exit = exitFailed
	var failed []*roots.Root
	needInit := false
	for _, r := range reports {
		for _, d := range diag.Errors(r.Diagnostics) {
			needInit = needInit || r.Root != nil && strings.Contains(d.Detail, "loam init")
			if r.Root != nil && !slices.Contains(failed, r.Root) {
				failed = append(failed, r.Root)
			}
		}
	}
	if len(failed) > 0 {
		s.c.view.Notice("Failed: %s.", strings.Join(roots.Names(failed), ", "))
	}
	if needInit {
		s.c.view.Notice("Where an error asks for loam init, run that here with -all, and -root=NAME for one root alone.")
	}
	return nil
}

// choose narrows the set for a command that takes each root by itself, and names the roots that are left out.
func (s *setCommand) choose(ctx context.Context) roots.Reports {
	reports := s.Choose(ctx, s.choice)
	if len(s.LeftOut) > 0 && !reports.HasErrors() {
		s.noteLeftOut()
	}
	return reports
}

func (s *setCommand) noteLeftOut() {
	say := s.c.view.Notice
	if s.c.narrates {
		say = s.c.view.Say
	}
	say("Left out: %s.", strings.Join(roots.Names(s.LeftOut), ", "))
}
