package config

import (
	"cmp"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/hcl/v2"
	tfaddr "github.com/hashicorp/terraform-registry-address"
	svchost "github.com/hashicorp/terraform-svchost"

	"loam/internal/addr"
	"loam/internal/diag"
)

const (
	// maxDepth stops a module that calls itself. Meeting a directory again proves nothing, since a source may be computed.
	maxDepth = 64
	// maxModules stops modules that each call the next several times.
	maxModules = 20_000
	// maxLoaders bounds the calls that are located and read at once.
	maxLoaders = 8
)

// Options says where a configuration is. The zero value reads the current directory and follows local sources.
type Options struct {
	Dir             string // of the root module, as path.root gives it; relative to the base of Files
	Files           *Files
	DefaultRegistry svchost.Hostname // of provider sources that name no host
	Variables       Inputs
	Workspace       string
	Cwd             string // what path.cwd gives
	Query           bool   // also read the root module's .tfquery.hcl files
	TestDir         string // if set, Load also reads the test files that are here and in the working directory, and their modules

	Deprecations Deprecations // of which modules to warn

	// OnlyFunctions, unless it is nil, names the only functions that early evaluation may call.
	OnlyFunctions []string

	// Installing leaves out the checks that need not stop init: of module arguments, provider references and removed blocks.
	Installing bool

	// Locate returns the directory of a called module, relative to the base of Files or absolute.
	// It is asked about every call, local ones too: parents first, and siblings concurrently.
	Locate func(ModuleRequest) (dir string, diags hcl.Diagnostics)
}

// ModuleRequest is a module call whose source and version are evaluated.
type ModuleRequest struct {
	Path       addr.Module
	Source     string
	Constraint string
	ParentDir  string
	Range      hcl.Range // of the source
}

// IsLocal reports whether the source is a path from the calling module.
func (r ModuleRequest) IsLocal() bool {
	source := strings.ReplaceAll(r.Source, `\`, "/")
	return strings.HasPrefix(source, "./") || strings.HasPrefix(source, "../")
}

// LocateLocal is a Locate that knows local sources alone.
func LocateLocal(r ModuleRequest) (string, hcl.Diagnostics) {
	if !r.IsLocal() {
		return "", diag.Errorf(r.Range, "Module not installed",
			"%s comes from %q. Run `loam init` to fetch it.", r.Path, r.Source)
	}
	return path.Join(r.ParentDir, strings.ReplaceAll(r.Source, `\`, "/")), nil
}

// Load reads the root module and every module that it calls. The module is never nil, but after an error it is incomplete.
func Load(options Options) (*Module, hcl.Diagnostics) {
	l, root := start(options)
	if l.read(root) {
		l.descend(root)
		if l.TestDir != "" {
			l.readTests(root)
		}
		l.pending.Wait()
	}
	if !l.diagnostics().HasErrors() {
		for module := range root.Walk() {
			l.report(checkPassing(module, l.DefaultRegistry))
			l.report(checkConstArguments(module))
			if !l.Installing {
				l.report(slices.Concat(checkArguments(module), checkProviderRefs(module), checkRemoved(module)))
			}
		}
	}
	return root, l.diagnostics()
}

// LoadRoot reads the root module alone. It has no Children, and its calls have no Source or Constraint yet.
func LoadRoot(options Options) (*Module, hcl.Diagnostics) {
	l, root := start(options)
	l.read(root)
	return root, l.diagnostics()
}

type loader struct {
	Options
	slots   chan struct{}
	pending sync.WaitGroup
	calls   atomic.Int64
	stopped atomic.Bool // by a limit

	mu       sync.Mutex // also guards every module's Children
	diags    hcl.Diagnostics
	versions hcl.Diagnostics // unmet required_version arguments
}

func start(options Options) (*loader, *Module) {
	options.DefaultRegistry = cmp.Or(options.DefaultRegistry, tfaddr.DefaultProviderRegistryHost)
	options.Workspace = cmp.Or(options.Workspace, "default")
	options.Dir = cleanDir(options.Dir)
	if options.Files == nil {
		options.Files = NewFiles("")
	}
	if options.Locate == nil {
		options.Locate = LocateLocal
	}
	return &loader{Options: options, slots: make(chan struct{}, maxLoaders)}, newModule(options.Dir, newEarly(options))
}

func cleanDir(dir string) string { return path.Clean(filepath.ToSlash(dir)) }

func newModule(dir string, early *early) *Module {
	return &Module{
		Dir:           dir,
		Children:      map[string]*Module{},
		Variables:     map[string]*Variable{},
		Locals:        map[string]*Local{},
		Outputs:       map[string]*Output{},
		Resources:     map[addr.Resource]*Resource{},
		Calls:         map[string]*Call{},
		Checks:        map[string]*Check{},
		Providers:     map[ProviderName]*Provider{},
		Requirements:  map[string]*Requirement{},
		ProviderMetas: map[string]*hcl.Block{},
		early:         early,
	}
}

// diagnostics reports an unmet required_version alone, because it probably explains every other error.
func (l *loader) diagnostics() hcl.Diagnostics {
	if len(l.versions) > 0 {
		return diag.Sorted(l.versions)
	}
	return diag.Sorted(l.diags)
}

// report keeps the diagnostics and tells whether loading can go on.
func (l *loader) report(diags hcl.Diagnostics) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.diags = l.diags.Extend(diags)
	return !diags.HasErrors()
}

// read fills a module from its directory.
func (l *loader) read(m *Module) bool {
	var err error
	m.Files, err = l.Files.moduleFiles(m.Dir, l.Query && m.Parent == nil)
	if err != nil {
		if m.Call == nil {
			return l.report(diag.FromErr("Cannot read the configuration", err))
		}
		return l.report(diag.Errorf(m.Call.SourceRange, "Cannot read "+m.Path.String(),
			"%s. Correct the source, or run `loam init`.", err))
	}
	files, problems := make([]*hcl.File, len(m.Files)), make([]hcl.Diagnostics, len(m.Files))
	var parsing sync.WaitGroup
	for i, name := range m.Files {
		parsing.Go(func() {
			if bug := diag.Guard(func() { files[i], problems[i] = l.Files.Parse(name) }); bug != nil {
				problems[i] = bug
			}
		})
	}
	parsing.Wait()

	d := &decoder{module: m, registry: l.DefaultRegistry}
	for _, diags := range problems {
		d.add(diags)
	}
	unmet := checkVersions(m, files)
	l.mu.Lock()
	l.versions = l.versions.Extend(unmet)
	l.mu.Unlock()
	if !d.diags.HasErrors() {
		d.files(files)
	}
	return l.report(d.diags) && len(unmet) == 0
}

// descend loads what a module calls. A call that finds no free slot is loaded in place, so nothing waits for one.
func (l *loader) descend(m *Module) {
	for _, call := range m.Calls {
		select {
		case l.slots <- struct{}{}:
			l.pending.Go(func() {
				defer func() { <-l.slots }()
				l.report(diag.Guard(func() { l.call(m, call) }))
			})
		default:
			l.call(m, call)
		}
	}
}

func (l *loader) call(parent *Module, call *Call) {
	if len(parent.Path.Unkeyed().Steps()) >= maxDepth && !l.stopped.Swap(true) {
		l.report(diag.Errorf(call.Range, "Modules are nested too deeply",
			"The call %q is more than %d modules deep, so a module probably calls itself. Correct its source.",
			call.Name, maxDepth))
	}
	if l.calls.Add(1) > maxModules && !l.stopped.Swap(true) {
		l.report(diag.Errorf(call.Range, "Too many module calls",
			"With this one the tree of modules has more than %d calls. Repeat modules with count or for_each, "+
				"which make one call, or split the configuration.", maxModules))
	}
	if l.stopped.Load() {
		return
	}
	request, diags := parent.request(call)
	l.report(diags)
	if diags.HasErrors() {
		return
	}
	dir, diags := l.Locate(request)
	l.report(diags)
	if diags.HasErrors() {
		return
	}
	child := newModule(cleanDir(dir), parent.early)
	child.Path, child.Parent, child.Call = request.Path, parent, call
	l.mu.Lock()
	parent.Children[call.Name] = child
	l.mu.Unlock()
	if l.read(child) {
		l.descend(child)
	}
}
