package project

import (
	"context"
	"slices"
	"sync"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/diag"
	"loam/internal/engine"
	"loam/internal/engine/inspect"
	"loam/internal/engine/plan"
	"loam/internal/engine/test"
	"loam/internal/lang/config"
	"loam/internal/state"
)

// Engine returns the engine of the configuration, until the project is closed.
func (p *Project) Engine(ctx context.Context) (*engine.Engine, hcl.Diagnostics) {
	return p.engine.Get(func() (*engine.Engine, hcl.Diagnostics) {
		root, diags := p.Config.Whole(ctx)
		if diags.HasErrors() {
			return nil, diags
		}
		e, more := p.OpenEngine(ctx, root)
		return e, diags.Extend(more)
	})
}

// OpenEngine returns a new engine for any configuration that uses the project's providers, until the project is closed.
func (p *Project) OpenEngine(ctx context.Context, root *config.Module) (*engine.Engine, hcl.Diagnostics) {
	options, diags := p.EngineOptions(ctx, root)
	if diags.HasErrors() {
		return nil, diags
	}
	options.Config, options.Observer, options.Watch = root, p.options.Observer, p.options.Watch
	e, more := engine.Open(ctx, options)
	if e != nil {
		p.onClose(func() error {
			e.Close()
			return nil
		})
	}
	return e, diags.Extend(more)
}

// EndProviders ends the providers in the background, for a command that has nothing more to ask of them.
func (p *Project) EndProviders(ctx context.Context) {
	if e, diags := p.Engine(ctx); !diags.HasErrors() {
		p.inBackground(e.Close)
	}
}

// EngineOptions returns what every engine of the project has in common.
// It fails if root needs a provider that is not installed.
func (p *Project) EngineOptions(ctx context.Context, root *config.Module) (engine.Options, hcl.Diagnostics) {
	o := p.options
	loaded, diags := p.Config.loadOptions(ctx)
	providers, more := p.Deps.Providers(root)
	if o.TraceParent != "" {
		o.System.Environ = append(slices.Clip(o.System.Environ), "TRACEPARENT="+o.TraceParent)
	}
	return engine.Options{
		Providers: providers, Dir: string(o.Dir), Environ: o.System.Environ, Cwd: loaded.Cwd,
		Workspace: loaded.Workspace, Parallelism: o.Parallelism, Guard: o.Guard, Censor: o.Censor, Secrets: o.Secrets,
		Provisioners: p.Deps.Provisioner, ShowSensitive: o.ShowSensitive,
	}, diags.Extend(more)
}

// Validate checks the configuration and its tests against the providers' schemas. It reads no state and no variable.
func (p *Project) Validate(ctx context.Context) hcl.Diagnostics {
	root, diags := p.Config.Whole(ctx)
	if diags.HasErrors() {
		return diags
	}
	root.AssumeCaller()
	e, more := p.Engine(ctx)
	diags = diags.Extend(more)
	if diags.HasErrors() {
		return diags
	}
	diags = diags.Extend(e.Validate(ctx))
	return diags.Extend(p.validateTests(ctx, root))
}

// validateTests checks the overrides of the test files, and the modules that their runs bring in.
func (p *Project) validateTests(ctx context.Context, root *config.Module) (diags hcl.Diagnostics) {
	for _, file := range root.Tests {
		diags = diags.Extend(test.Check(file))
	}
	modules := root.TestModules()
	found := make([]hcl.Diagnostics, len(modules))
	var checking sync.WaitGroup
	for i, module := range modules {
		checking.Go(func() {
			e, diags := p.OpenEngine(ctx, test.Standalone(module))
			if !diags.HasErrors() {
				diags = diags.Extend(e.Validate(ctx))
			}
			found[i] = diags
		})
	}
	checking.Wait()
	return diags.Extend(slices.Concat(found...))
}

// Console opens a scope for expressions, until the project is closed. It takes no lock.
// Resources have their stored values or, if planned is set, those that a plan gives them.
func (p *Project) Console(ctx context.Context, stored *state.State, planned bool) (*inspect.Console, hcl.Diagnostics) {
	e, diags := p.Engine(ctx)
	if diags.HasErrors() {
		return nil, diags
	}
	open, variables := inspect.StoredConsole, p.Variables.Given
	if planned {
		open, variables = inspect.PlannedConsole, p.Variables.All
	}
	values, more := variables(ctx)
	diags = diags.Extend(more)
	if diags.HasErrors() {
		return nil, diags
	}
	stored = p.Deps.ResolveLegacyProviders(e.Graph.Root.Module, stored)
	console, more := open(ctx, e, plan.Options{State: stored, Variables: values})
	if console != nil {
		p.onClose(func() error {
			p.options.Notify(diag.AsWarnings(console.Close()))
			return nil
		})
	}
	return console, diags.Extend(more)
}
