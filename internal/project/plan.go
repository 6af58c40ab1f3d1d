package project

import (
	"context"
	"log/slog"
	"slices"
	"sync"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/diag"
	"loam/internal/engine"
	"loam/internal/engine/change"
	"loam/internal/engine/plan"
	"loam/internal/lang/config"
	"loam/internal/store"
	"loam/internal/store/statemove"
)

// Lock locks and recovers the state, and holds it until the project is closed. Every plan and apply shares this lock,
// and takes it if need be.
func (p *Project) Lock(ctx context.Context) (*store.Session, hcl.Diagnostics) {
	return p.session.Get(func() (*store.Session, hcl.Diagnostics) {
		current, diags := p.States.Store(ctx)
		if diags.HasErrors() {
			return nil, diags
		}
		session, more := p.States.Open(ctx, current, p.States.Access())
		return session, diags.Extend(more)
	})
}

// Loaded is what a plan, an apply or an import starts from.
type Loaded struct {
	Config  *config.Module
	Engine  *engine.Engine
	Session *store.Session
}

// Load locks and reads the state while it loads the configuration and verifies the providers.
func (p *Project) Load(ctx context.Context) (loaded Loaded, diags hcl.Diagnostics) {
	waiting, giveUp := context.WithCancel(ctx)
	p.onClose(func() error {
		giveUp()
		return nil
	})
	var (
		locking    sync.WaitGroup
		stateDiags hcl.Diagnostics
	)
	locking.Go(func() { loaded.Session, stateDiags = p.Lock(waiting) })
	loaded.Engine, diags = p.Engine(ctx)
	if diags.HasErrors() && p.States.Access().Timeout > 0 {
		giveUp() // nobody wants to wait for a lock only to be shown a mistake
		locking.Wait()
		return loaded, diags
	}
	locking.Wait()
	if stateDiags.HasErrors() { // which often explains the rest, as when a backend needs init
		return loaded, stateDiags
	}
	loaded.Config, _ = p.Config.Whole(ctx) // whose errors are the engine's
	return loaded, diags.Extend(stateDiags)
}

// Plan plans from the locked state as it is now, so it may follow an Apply. It fills in the options' State and
// Variables. After an error the plan is nil, or holds what could be planned.
func (p *Project) Plan(ctx context.Context, options plan.Options) (*change.Plan, hcl.Diagnostics) {
	endStage := p.options.Watch.Stage("loading the configuration, the providers and the state")
	loaded, diags := p.Load(ctx)
	endStage()
	if diags.HasErrors() {
		return nil, diags
	}
	needsFiles := options.Mode != change.Destroy && p.options.Command != "refresh"
	if needsFiles && len(loaded.Config.Files) == 0 {
		return nil, diags.Extend(diag.Errorf(diag.Nowhere(), "No configuration files",
			"This directory has no .tf file, and a plan without any would destroy everything. "+
				"Change to the configuration's directory; or, if that is the aim, run: loam destroy"))
	}
	values, more := p.Variables.All(ctx)
	diags = diags.Extend(more)
	if diags.HasErrors() {
		return nil, diags
	}
	options.Variables = values
	options.State = p.Deps.ResolveLegacyProviders(loaded.Config, p.Journal.CurrentState(loaded.Session))
	options.Protected = p.Records.protectedIn(ctx, options.State)
	var reading sync.WaitGroup // beside the refresh, so that neither the guard nor the apply waits for it
	reading.Go(func() { _, _ = p.Records.protectionRecord(ctx) })
	if p.options.Command != "plan" { // which asks only if it saves the plan
		p.checkout.askAhead(ctx)
	}
	var (
		inFlight      []store.InFlight
		inFlightDiags hcl.Diagnostics
	)
	reading.Go(func() { inFlight, inFlightDiags = p.Records.readInFlight(ctx) })
	current, _ := p.States.Store(ctx) // Load has reported any error
	var unfinished statemove.Unfinished
	reading.Go(func() { unfinished = statemove.ReadUnfinished(ctx, current) })
	slog.Info("planning", "mode", options.Mode, "serial", options.State.Serial, "objects", len(options.State.Objects))
	planned, more := plan.Run(ctx, loaded.Engine, options)
	if planned != nil {
		planned.VariableSources = p.Variables.Sources(loaded.Config)
	}
	reading.Wait()
	diags = slices.Concat(diags, more, inFlightDiags, nameInFlight(inFlight, planned))
	if diags.HasErrors() {
		return planned, diags
	}
	diags = diags.Extend(unfinished.Check(touchedBy(planned)))
	planned.Errored = diags.HasErrors()
	return planned, diags
}

// Pause comes before a wait of unknown length before an apply or its next round, in which credentials may expire.
func (p *Project) Pause(ctx context.Context) {
	p.Journal.save(ctx)
	if e, diags := p.Engine(ctx); !diags.HasErrors() {
		e.Idle()
	}
}
