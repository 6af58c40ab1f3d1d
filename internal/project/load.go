package project

import (
	"context"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/engine"
	"loam/internal/engine/plan"
	"loam/internal/lang/config"
	"loam/internal/store"
)

// Lock locks and recovers the state, and holds it until the project is closed. Every plan and apply shares this lock,
// and takes it if need be.
func (p *Project) Lock(ctx context.Context) (*store.Session, hcl.Diagnostics) {
	return p.lock(ctx, nil)
}

// lock is Lock. If this call takes the lock, it calls locked before it reads the state.
func (p *Project) lock(ctx context.Context, locked func()) (*store.Session, hcl.Diagnostics) {
	return p.session.Get(func() (*store.Session, hcl.Diagnostics) {
		current, diags := p.States.Store(ctx)
		if diags.HasErrors() {
			return nil, diags
		}
		access := p.States.Access()
		access.Locked = locked
		session, more := p.States.Open(ctx, current, access)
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
func (p *Project) Load(ctx context.Context) (Loaded, hcl.Diagnostics) {
	opening := p.openState(ctx)
	defer opening.wait()
	e, diags := p.Engine(ctx)
	return p.finishLoading(ctx, opening, e, diags)
}

// loadForPlan is Load. While the state is on its way, it begins all of the plan that needs none.
func (p *Project) loadForPlan(ctx context.Context, options plan.Options) (Loaded, hcl.Diagnostics) {
	endStage := p.options.Watch.Stage("loading the configuration and the providers")
	opening := p.openState(ctx)
	defer opening.wait()
	e, diags := p.Engine(ctx)
	endStage()
	isFirstPlan := !p.hasPlanned.Swap(true) && len(options.Earlier) == 0
	isAlone := p.options.ReadOutputs == nil // many roots overlap with each other instead
	if diags.HasErrors() || !isFirstPlan || !isAlone {
		defer p.options.Watch.Stage(waitingForState)()
		return p.finishLoading(ctx, opening, e, diags)
	}

	if options.CoversAll() {
		e.StartProviders(ctx)
	}
	valid := e.ValidateAhead(ctx)
	defer p.options.Watch.Stage(waitingForState)()
	if valid && options.CoversAll() && opening.awaitDownload() {
		diags = diags.Extend(p.headStart(ctx, e))
	}
	return p.finishLoading(ctx, opening, e, diags)
}

// headStart gives the engine one, unless a question comes before the plan: credentials could expire while that waits.
// It returns only warnings, since the plan finds any error again.
func (p *Project) headStart(ctx context.Context, e *engine.Engine) hcl.Diagnostics {
	variables, diags := p.Variables.GivenOrUnknown(ctx)
	if diags.HasErrors() {
		return nil
	}
	if cty.ObjectVal(variables).IsWhollyKnown() {
		e.HeadStart(ctx, variables)
	}
	return diags
}

const waitingForState = "waiting for the state"

// stateOpening is a call of Lock in the background.
type stateOpening struct {
	giveUp  context.CancelFunc
	locked  chan struct{} // closed if this call has taken the lock
	ended   chan struct{}
	session *store.Session
	diags   hcl.Diagnostics
}

func (p *Project) openState(ctx context.Context) *stateOpening {
	o := &stateOpening{locked: make(chan struct{}), ended: make(chan struct{})}
	ctx, o.giveUp = context.WithCancel(ctx)
	p.onClose(func() error {
		o.giveUp()
		return nil
	})
	go func() {
		defer close(o.ended)
		o.session, o.diags = p.lock(ctx, func() { close(o.locked) })
	}()
	return o
}

// wait must come before the project is closed, even after a panic. A lock that arrived later would never be freed.
func (o *stateOpening) wait() { <-o.ended }

// awaitDownload waits for the lock, and reports whether that is held and the state has yet to arrive.
func (o *stateOpening) awaitDownload() bool {
	select {
	case <-o.locked:
	case <-o.ended:
	}
	select {
	case <-o.ended:
		return false
	default:
		return true
	}
}

// finishLoading waits for the state. diags are those of the engine.
func (p *Project) finishLoading(
	ctx context.Context, opening *stateOpening, e *engine.Engine, diags hcl.Diagnostics,
) (Loaded, hcl.Diagnostics) {
	givesUp := diags.HasErrors() && p.States.Access().Timeout > 0
	if givesUp {
		opening.giveUp() // nobody wants to wait for a lock only to be shown a mistake
	}
	opening.wait()
	loaded := Loaded{Engine: e, Session: opening.session}
	if givesUp {
		return loaded, diags
	}
	if opening.diags.HasErrors() { // which often explains the rest, as when a backend needs init
		return loaded, opening.diags
	}
	loaded.Config, _ = p.Config.Whole(ctx) // whose errors are the engine's
	return loaded, diags.Extend(opening.diags)
}
