package engine

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/addr"
	"loam/internal/diag"
	"loam/internal/lang/eval"
	"loam/internal/limit"
)

// InParallel calls work for each index below count, at most limit at once. It returns the panics as diagnostics.
func InParallel(count, limit int, work func(i int)) hcl.Diagnostics {
	if count == 0 {
		return nil
	}
	var next atomic.Int64
	var others sync.WaitGroup
	bugs := make([]hcl.Diagnostics, min(count, limit))
	worker := func(id int) {
		for i := int(next.Add(1)) - 1; i < count; i = int(next.Add(1)) - 1 {
			bugs[id] = bugs[id].Extend(diag.Guard(func() { work(i) }))
		}
	}
	for id := 1; id < len(bugs); id++ {
		others.Go(func() { worker(id) })
	}
	worker(0)
	others.Wait()
	return slices.Concat(bugs...)
}

// Slot waits for one of the -parallelism slots for an instance, and returns what frees it.
// It is held around provider calls only, never while evaluating, so whoever holds one needs no other.
func (r *Pass) Slot(at addr.Instance) (free func()) {
	release := r.slots.Take()
	done := r.timeCall(at)
	return func() {
		done()
		release()
	}
}

// AwaitQuota comes before the first change. It waits while wide reads may have used up what a service allows.
func (e *Engine) AwaitQuota(ctx context.Context) { e.options.Guard.AwaitQuota(ctx) }

// timeCall adds the time of a provider call to an instance's cost, and lifts the time limit for that long.
func (r *Pass) timeCall(at addr.Instance) (done func()) {
	start, resume := time.Now(), limit.Suspend()
	return func() {
		resume()
		if r.Phase() != eval.Applying { // an apply times its whole steps
			r.Watch().Add(at, start)
		}
	}
}
