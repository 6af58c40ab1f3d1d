// Package project is one root module with all that belongs to it: its directory, environment, configuration,
// variables, dependencies and states. It plans and applies the root, and so joins the wings: it hands the engine its
// configuration and providers, and the store its backend. It prints nothing and parses no flag.
//
// The directory and the environment are values, so a process may have many projects at once, even of one directory.
package project

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/arguments"
	"loam/internal/diag"
	"loam/internal/engine"
	"loam/internal/engine/event"
	"loam/internal/engine/timing"
	"loam/internal/engine/window"
	"loam/internal/fsutil"
	"loam/internal/lang/config"
	"loam/internal/mark"
	"loam/internal/project/backends"
	"loam/internal/project/deps"
	"loam/internal/project/lazy"
	"loam/internal/project/prompt"
	"loam/internal/project/variables"
	"loam/internal/provider/builtin"
	"loam/internal/settings"
	"loam/internal/store"
)

// Options say which project is meant, and how it is used. The zero value is the process's own directory and
// environment, with the defaults. Every relative path among them is named from Dir.
type Options struct {
	// TraceParent, if set, is handed to provisioners, so that their spans join the command's trace.
	TraceParent string

	// Dir is the project's directory: the result of fsutil.Dir.Sub, or "" for the process's own.
	Dir fsutil.Dir
	// Cwd is what path.cwd gives, if that is not Dir.
	Cwd string
	// System is the environment, of loam's own code and of the programs that it starts.
	System settings.System
	// DataDir and Workspace win over TF_DATA_DIR, TF_WORKSPACE and the selected workspace.
	DataDir, Workspace string

	Command      string // such as "apply" or "state rm", for locks and history
	VariableArgs []variables.Arg
	Parallelism  int           // 0 is the engine's default
	Guard        *window.Guard // shared by the projects of one command; optional
	Query        bool          // the .tfquery.hcl files are part of the configuration
	TestDir      string        // if set, so are the test files, here and in Dir
	ConfigDir    string        // where the root module is, if not in Dir

	Deprecations config.Deprecations
	// ShowSensitive shows the output of provisioners whose arguments are sensitive.
	ShowSensitive bool

	States    backends.Options
	Providers deps.Options

	// Settings returns the user's CLI configuration. Projects may share one; nil loads it from System.
	Settings func() (*settings.Settings, hcl.Diagnostics)
	// Files reads and parses the files, and has Dir as its base. The projects of one directory may share one.
	Files *config.Files
	// ReadOutputs gives terraform_remote_state the outputs of another state. If nil, it is reader.States.ReadOutputs.
	ReadOutputs func(ctx context.Context, reader *Project, from builtin.RemoteState) (map[string]cty.Value, error)

	// Censor learns the secrets to hide in the providers' log. It is nil when that is off.
	Censor *mark.Censor
	// Secrets learns the secrets that no mark follows, so that the view can hide their copies. It may be nil.
	Secrets *mark.SecretSet
	// Observer is told of the engine's progress.
	Observer event.Observer
	// Watch keeps where the time goes, if it is set.
	Watch *timing.Watch
	// Ask puts a question to the user. If nil, there is nobody to ask.
	Ask prompt.Func
	// Notify is given the warnings that cannot wait for the command's end. It may be called from any goroutine.
	Notify func(hcl.Diagnostics)
}

func (o Options) withDefaults() Options {
	if o.System.OS == "" {
		o.System = settings.ThisSystem()
	}
	o.DataDir = cmp.Or(o.DataDir, o.System.Getenv("TF_DATA_DIR"), ".terraform")
	if o.Settings == nil {
		o.Settings = SharedSettings(o.System)
	}
	if o.Files == nil {
		o.Files = config.NewFiles(string(o.Dir))
	}
	o.Guard = cmp.Or(o.Guard, new(window.Guard))
	if o.Observer == nil {
		o.Observer = func(event.Event) {}
	}
	if o.Ask == nil {
		o.Ask = prompt.Nobody
	}
	if o.Notify == nil {
		o.Notify = func(hcl.Diagnostics) {}
	}
	return o
}

// SharedSettings returns a function that loads the user's CLI configuration once. Its result is never nil.
func SharedSettings(system settings.System) func() (*settings.Settings, hcl.Diagnostics) {
	var loaded lazy.Value[*settings.Settings]
	return func() (*settings.Settings, hcl.Diagnostics) {
		return loaded.Get(func() (*settings.Settings, hcl.Diagnostics) { return settings.Load(system) })
	}
}

// Project is one root module, which it validates, plans and applies. Each other job belongs to one of its parts.
// It reads each thing once, when it is first needed, and is safe for concurrent use.
type Project struct {
	Config    *Configuration
	Variables *variables.Set
	States    *backends.States
	Deps      *deps.Installed
	Installer *Installer
	Records   *Records
	Journal   *Journal
	Saved     *SavedPlans

	options    Options
	checkout   *checkout
	durations  *durationCache
	engine     lazy.Value[*engine.Engine]
	session    lazy.Value[*store.Session]
	hasPlanned atomic.Bool

	mu      sync.Mutex
	closers []func() error
}

// New returns a project, which must be closed. It reads no file.
func New(options Options) *Project {
	return newProject(options.withDefaults(), nil)
}

// newProject wires the parts together. If shared is nil, the project finds its own variables.
func newProject(o Options, shared *variables.Set) *Project {
	p := &Project{options: o, Variables: shared}
	p.Config = &Configuration{options: &p.options}
	if shared == nil {
		p.Variables = variables.New(variables.Sources{
			Args: o.VariableArgs, Dir: o.Dir, Files: o.Files, System: o.System, Ask: o.Ask, Root: p.Config.Root,
		})
	}
	forBackends := arguments.Environment{Dir: o.Dir, System: o.System}
	if o.Workspace != "" { // the cloud backend chooses its workspace by the variable too
		forBackends.System = o.System.With(backends.WorkspaceVariable, o.Workspace)
	}
	p.States = backends.New(backends.Project{
		Environment: forBackends, DataDir: o.Dir.Join(o.DataDir), Command: o.Command, Root: p.Config.Root,
		Settings: o.Settings, Renderer: stateRenderer{p}, Ask: o.Ask, Notify: o.Notify, OnClose: p.onClose,
	}, o.States)
	p.Deps = deps.New(deps.Project{
		Dir: o.Dir, DataDir: o.DataDir, System: o.System, Settings: o.Settings, OnClose: p.onClose,
		CloudHost: p.States.CloudHost,
		Builtin:   builtin.Options{RemoteState: p.readOutputs, CheckRemoteState: backends.CheckRemoteState},
	}, o.Providers)
	// Loading the modules needs the three parts above, which in turn need the root module.
	p.Config.variables, p.Config.states, p.Config.deps = p.Variables, p.States, p.Deps

	p.checkout = &checkout{dir: o.Dir, config: p.Config}
	p.durations = &durationCache{system: o.System, states: p.States}
	p.Installer = &Installer{config: p.Config, states: p.States, deps: p.Deps, files: o.Files, testDir: o.TestDir}
	p.Records = &Records{states: p.States}
	p.Journal = &Journal{lock: p.Lock, records: p.Records, checkout: p.checkout, durations: p.durations, watch: o.Watch}
	p.Saved = &SavedPlans{
		dir: o.Dir, files: o.Files, config: p.Config, variables: p.Variables, states: p.States, deps: p.Deps,
		records: p.Records, checkout: p.checkout, planner: p, onDisk: p.reopen,
	}
	return p
}

// reopen returns a second project of the same directory, which is closed with this one.
// The two share their variables, so that the user is asked nothing twice.
func (p *Project) reopen() *Project {
	other := newProject(p.options, p.Variables)
	p.onClose(other.Close)
	return other
}

// Options returns the project's options, with the defaults filled in.
func (p *Project) Options() Options { return p.options }

// Dir is the directory from which the project's relative paths are named.
func (p *Project) Dir() fsutil.Dir { return p.options.Dir }

// Settings returns the user's CLI configuration. It is never nil.
func (p *Project) Settings() (*settings.Settings, hcl.Diagnostics) { return p.options.Settings() }

func (p *Project) readOutputs(ctx context.Context, from builtin.RemoteState) (map[string]cty.Value, error) {
	if p.options.ReadOutputs != nil {
		return p.options.ReadOutputs(ctx, p, from)
	}
	return p.States.ReadOutputs(ctx, from)
}

// onClose adds something for Close to do.
func (p *Project) onClose(closer func() error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closers = append(p.closers, closer)
}

// Close frees all that was opened, last first: providers, locks and backends.
func (p *Project) Close() error {
	p.mu.Lock()
	closers := p.closers
	p.closers = nil
	p.mu.Unlock()
	var errs []error
	for _, closer := range slices.Backward(closers) {
		errs = append(errs, closer())
	}
	return errors.Join(errs...)
}

// inBackground starts work that Close waits for.
func (p *Project) inBackground(work func()) {
	var working sync.WaitGroup
	working.Go(work)
	p.onClose(func() error {
		working.Wait()
		return nil
	})
}

// Abort is for a process that is about to exit in the middle of its work.
// It makes the journal durable and ends the providers.
func (p *Project) Abort() {
	p.Journal.abort()
	p.Deps.KillProviders()
}

// NotClosed reports an error of Close. A lock that is left is an error, and anything else only a warning.
func NotClosed(err error) hcl.Diagnostics {
	if _, locked := errors.AsType[*store.UnlockError](err); locked {
		return diag.FromErr("Error releasing the state lock", err)
	}
	return diag.AsWarnings(diag.FromErr("Cannot clean up", err))
}
