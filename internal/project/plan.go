package project

import (
	"context"
	"log/slog"
	"slices"
	"sync"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/diag"
	"loam/internal/engine/change"
	"loam/internal/engine/plan"
	"loam/internal/store"
	"loam/internal/store/statemove"
)

// Plan plans from the locked state as it is now, so it may follow an Apply. It fills in the options' State and
// Variables. After an error the plan is nil, or holds what could be planned.
func (p *Project) Plan(ctx context.Context, options plan.Options) (*change.Plan, hcl.Diagnostics) {
	loaded, diags := p.loadForPlan(ctx, options)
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
	diags = diag.Sorted(diags.Extend(more)) // a head start has met the same warnings
	if diags.HasErrors() {
		return nil, diags
	}
	options.Variables = values
	options.State = p.Deps.ResolveLegacyProviders(loaded.Config, p.Journal.CurrentState(loaded.Session))
	options.Protected = p.Records.protectedIn(ctx, options.State)
	var reading sync.WaitGroup // beside the refresh, so that neither the guard nor the apply waits for it
	reading.Go(func() { _, _ = p.Records.protectionRecord(ctx) })
	if p.options.Command != "plan" || p.Saved.expected {
		p.inBackground(func() { p.checkout.revision(ctx) }) // during the plan and the prompt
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
