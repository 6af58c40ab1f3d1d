package apply_test

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/diag"
	"loam/internal/engine/change"
	"loam/internal/provider"
	"loam/internal/state"
)

// pondering is a cloud whose plans take time. The first of them may take another time than the rest.
type pondering struct {
	first, later time.Duration
	refuses      bool // a later plan while ten others run

	asked, now, peak, widelyAsked atomic.Int64
}

func (p *pondering) wait() (refused bool) {
	running := p.now.Add(1)
	defer p.now.Add(-1)
	p.peak.Store(max(p.peak.Load(), running))
	if p.asked.Add(1) <= 40 {
		time.Sleep(p.first)
		return false
	}
	time.Sleep(p.later)
	if running > 10 {
		p.widelyAsked.Add(1)
	}
	return p.refuses && running > 10
}

func (d *distant) Plan(ctx context.Context, request provider.PlanRequest) (provider.Planned, hcl.Diagnostics) {
	if d.pondering != nil && d.pondering.wait() || d.readsCrowdPlans && d.now.Load() > 10 {
		return provider.Planned{}, diag.Errorf(diag.Nowhere(), "Too many requests", "Slow down.")
	}
	return d.cloud.Plan(ctx, request)
}

func TestHowManyQuestionsRunAtOnce(t *testing.T) {
	const quick, far = time.Millisecond, 100 * time.Millisecond
	for name, c := range map[string]struct {
		pondering         *pondering
		parallelism       int
		least, most, wide int64
	}{
		"answered at once":           {&pondering{first: quick, later: quick}, 0, 40, 58, 200},
		"with -parallelism=10":       {&pondering{first: quick, later: quick}, 10, 10, 10, 0},
		"put to a service":           {&pondering{first: far, later: far}, 0, 10, 10, 0},
		"put to a service at last":   {&pondering{first: quick, later: far}, 0, 11, 58, 70},
		"refused by a busy service":  {&pondering{first: quick, later: far, refuses: true}, 0, 11, 58, 70},
		"refused by a quick service": {&pondering{first: quick, later: quick, refuses: true}, 0, 11, 58, 120},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				d := &distant{cloudFactory: cloudFactory{newCloud()}, pondering: c.pondering}
				tally := mustPlan(t, openWith(t, d, quickThings, c.parallelism), change.Normal, state.New()).Tally()
				peak, wide := c.pondering.peak.Load(), c.pondering.widelyAsked.Load()
				if tally != (change.Tally{Add: 200}) || peak < c.least || peak > c.most || wide > c.wide {
					t.Errorf("the plan has %+v; %d calls ran at once, and %d beside ten others", tally, peak, wide)
				}
			})
		})
	}
}

func TestWideReadsDoNotFailAQuestion(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := &distant{cloudFactory: cloudFactory{newCloud()}}
		e := openWith(t, d, quickThings, 0)
		stored, _ := create(t, e, nil)
		d.readsCrowdPlans = true
		if mustPlan(t, e, change.Normal, stored).HasChanges() || d.peak.Load() <= 10 {
			t.Errorf("the plan has changes, or only %d reads ran at once", d.peak.Load())
		}
	})
}
