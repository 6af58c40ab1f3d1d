package engine

import (
	"context"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/addr"
	"loam/internal/diag"
	"loam/internal/provider"
)

// Unavailable is the error for a provider that cannot be found or started. It is empty if err is nil.
func Unavailable(p addr.Provider, err error) hcl.Diagnostics {
	return diag.FromErr("The provider "+p.ForDisplay()+" is not available", err)
}

// Schemas returns a provider's schemas.
func (e *Engine) Schemas(ctx context.Context, p addr.Provider) (provider.Schemas, hcl.Diagnostics) {
	factory, err := e.pool.Factory(p)
	if err != nil {
		return nil, Unavailable(p, err)
	}
	schemas, err := factory.Schemas(ctx)
	if err != nil {
		return nil, Unavailable(p, err)
	}
	return schemas, nil
}

// reload asks the providers themselves for their schemas, and reports whether any differs from the cached one.
func (e *Engine) reload(ctx context.Context, providers ...addr.Provider) bool {
	changed := make([]bool, len(providers))
	_ = InParallel(len(providers), len(providers), func(i int) {
		if factory, err := e.pool.Factory(providers[i]); err == nil {
			changed[i], _ = factory.Reload(ctx) // if it cannot be asked, the cached schema stands
		}
	})
	return slices.Contains(changed, true)
}

// Idle announces a long wait, in which a provider's credentials may expire.
// The next phase then configures its providers afresh.
func (e *Engine) Idle() {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, c := range e.kept {
		c.reusable = false
	}
}

// StopOn asks every provider to stop its calls in flight when ctx ends, until release is called.
func (e *Engine) StopOn(ctx context.Context) (release func() bool) {
	return context.AfterFunc(ctx, func() { e.pool.Stop(context.WithoutCancel(ctx)) })
}

// Close ends every provider. A later pass starts them again.
func (e *Engine) Close() {
	e.endHeadStart()
	e.Idle()
	e.pool.Close()
}
