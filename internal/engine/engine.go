// Package engine holds what validation, planning and applying share: the graph, the running providers, and the
// steps that each takes with one resource instance. Packages plan and apply decide what to do with them.
// Nothing here or below knows where a state is stored or how a provider is installed.
package engine

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/addr"
	"loam/internal/diag"
	"loam/internal/engine/event"
	"loam/internal/engine/provision"
	"loam/internal/engine/timing"
	"loam/internal/engine/window"
	"loam/internal/lang/config"
	"loam/internal/lang/graph"
	"loam/internal/mark"
	"loam/internal/provider"
	"loam/internal/provider/pool"
	"loam/internal/provider/schema"
	"loam/internal/state"
)

// DefaultParallelism is how many provider calls run at once unless the user says otherwise.
const DefaultParallelism = 10

// Options are what an engine works with.
type Options struct {
	Config      *config.Module
	Providers   func(addr.Provider) (provider.Factory, error)
	Workspace   string
	Dir         string        // where relative paths begin, and provisioners run; "" is the process's directory
	Environ     []string      // of provisioners; nil is the process's
	Cwd         string        // what path.cwd gives
	Parallelism int           // 0 is DefaultParallelism, from which reads may widen
	Guard       *window.Guard // shared by the engines of one command; optional
	Observer    event.Observer
	Watch       *timing.Watch   // optional
	Censor      *mark.Censor    // of the providers' log, if there is one
	Secrets     *mark.SecretSet // learns the secrets that no mark follows, for whoever shows values; optional
	Overrides   Overrides       // set only by the test command

	// Provisioners finds a provisioner that is not built in, or returns nil. It is optional.
	Provisioners  func(name string, environ []string) provider.Provisioner
	ShowSensitive bool // provisioners' output is shown though their arguments are sensitive
}

// Overrides are what a test puts in the place of providers and modules.
type Overrides interface {
	// Provider returns what serves an object instead of its provider, which is then not configured for it; or nil.
	Provider(at addr.ProviderInstance, user addr.Object) provider.Provider
	// Outputs returns the outputs of a module instance, of which nothing is then evaluated; or nil.
	Outputs(at addr.ModuleInstance) map[string]cty.Value
}

// Engine is one configuration with its providers. It runs one phase at a time.
type Engine struct {
	Graph *graph.Graph

	options      Options
	pool         *pool.Pool
	required     []addr.Provider
	findings     hcl.Diagnostics // of building the graph; validation reports them
	slots        window.Slots
	adapts       bool // reads and questions may run more at once than there are slots
	bypass       *window.Bypass[questionKind]
	provisioners sync.Map                  // from a name to its provider.Provisioner
	decoded      sync.Map                  // from a *state.Object to its cty.Value
	headStart    atomic.Pointer[headStart] // until the plan's first pass has ended
	validated    *hcl.Diagnostics          // what ValidateAhead has found, until Validate is asked for it

	mu      sync.Mutex
	kept    map[addr.ProviderInstance]*configured // from the last phase, for the next to take over
	windows map[addr.ProviderInstance]*window.Window
}

// Open loads the providers' schemas and builds the graph. If there are errors, there is no engine.
func Open(ctx context.Context, options Options) (*Engine, hcl.Diagnostics) {
	e := &Engine{
		options: options, pool: pool.New(options.Providers),
		slots:  make(window.Slots, cmp.Or(options.Parallelism, DefaultParallelism)),
		adapts: options.Parallelism == 0, windows: map[addr.ProviderInstance]*window.Window{},
	}
	e.options.Guard = cmp.Or(options.Guard, new(window.Guard))
	e.bypass = window.NewBypass[questionKind](e.options.Guard, e.slots)
	for m := range options.Config.Walk() {
		for _, requirement := range m.Requirements {
			if !slices.Contains(e.required, requirement.Provider) {
				e.required = append(e.required, requirement.Provider)
			}
		}
	}
	e.findings = e.build(ctx)
	if e.findings.HasErrors() {
		e.Close()
		return nil, diag.Sorted(e.findings)
	}
	return e, nil
}

func (e *Engine) build(ctx context.Context) hcl.Diagnostics {
	required := e.required
	schemas, errs := make([]provider.Schemas, len(required)), make([]hcl.Diagnostics, len(required))
	diags := InParallel(len(required), len(required), func(i int) { schemas[i], errs[i] = e.Schemas(ctx, required[i]) })
	diags = diags.Extend(slices.Concat(errs...))
	if diags.HasErrors() {
		return diags
	}
	built, more := graph.Build(e.options.Config, graph.Schemas{
		Provider:    func(p addr.Provider) provider.Schemas { return schemas[slices.Index(required, p)] },
		Provisioner: func(name string) (*schema.Block, hcl.Diagnostics) { return e.provisionerSchema(ctx, name) },
		Connection:  provision.ConnectionSchema(),
	})
	e.Graph = cmp.Or(built, e.Graph)
	return diags.Extend(more)
}

// Parallelism is how many provider calls may run at once, apart from reads that have widened and quick questions.
func (e *Engine) Parallelism() int { return cap(e.slots) }

// Watch returns the stopwatch of the command, or nil if it is not timed.
func (e *Engine) Watch() *timing.Watch { return e.options.Watch }

// Catalog gathers the schemas of the configuration and of a state's objects. It leaves out a type that its provider lacks.
func (e *Engine) Catalog(ctx context.Context, s *state.State) (schema.Catalog, hcl.Diagnostics) {
	catalog := schema.Catalog{}
	for _, n := range e.Graph.Nodes {
		switch n.Kind {
		case graph.ResourceNode:
			r := n.Resource
			catalog[schema.Ref{Provider: r.ProviderConfig.Provider, Mode: r.Addr.Mode, Type: r.Addr.Type}] = r.Schema
			catalog[schema.Ref{Provider: r.ProviderConfig.Provider}] = nil
		case graph.ProviderNode:
			catalog[schema.Ref{Provider: n.Provider.Addr.Provider}] = nil
		}
	}
	for at, object := range s.Objects {
		catalog[schema.Ref{Provider: object.Provider.Provider, Mode: at.Mode, Type: at.Type}] = nil
	}
	var diags hcl.Diagnostics
	for ref := range catalog {
		schemas, more := e.Schemas(ctx, ref.Provider)
		diags = diags.Extend(more)
		switch {
		case schemas == nil:
		case ref.Type == "":
			catalog[ref] = schemas.Config()
		default:
			catalog[ref] = schemas.Resource(ref.Mode, ref.Type)
		}
		if catalog[ref] == nil {
			delete(catalog, ref)
		}
	}
	return catalog, diag.Sorted(diags)
}
