package apply_test

import (
	"context"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/addr"
	"loam/internal/diag"
	"loam/internal/engine"
	"loam/internal/engine/change"
	"loam/internal/engine/plan"
	"loam/internal/engine/window"
	"loam/internal/lang/eval"
	"loam/internal/provider"
	"loam/internal/provider/schema"
	"loam/internal/state"
)

// metered is a distant cloud whose refreshes always work, and use up a quota that its other calls need.
// The quota refills as fast as ten refreshes at a time spend it.
type metered struct {
	*distant
	quota    sync.Mutex
	refilled time.Time
	programs int // how many have run

	metersConfigure bool
}

func (m *metered) Start(context.Context) (provider.Provider, error) { return m, nil }

func (m *metered) Schemas(context.Context) (provider.Schemas, error) { return m, nil }

func (m *metered) Resource(mode addr.Mode, _ string) *schema.Schema {
	if mode != addr.Data {
		return m.thing
	}
	return &schema.Schema{Block: &schema.Block{Attributes: map[string]*schema.Attribute{
		"program": {Type: cty.String, Optional: true},
	}}}
}

func (m *metered) Read(ctx context.Context, kind string, o provider.Object, meta cty.Value) (provider.Object, hcl.Diagnostics) {
	m.quota.Lock()
	if m.refilled.Before(time.Now()) {
		m.refilled = time.Now()
	}
	m.refilled = m.refilled.Add(10 * time.Millisecond)
	m.quota.Unlock()
	return m.distant.Read(ctx, kind, o, meta)
}

func (m *metered) refusal() hcl.Diagnostics {
	m.quota.Lock()
	defer m.quota.Unlock()
	if time.Until(m.refilled) > 100*time.Millisecond {
		return diag.Errorf(diag.Nowhere(), "Too many requests", "Slow down.")
	}
	return nil
}

func (m *metered) Configure(context.Context, cty.Value) hcl.Diagnostics {
	if !m.metersConfigure {
		return nil
	}
	return m.refusal()
}

func (m *metered) ReadData(_ context.Context, _ string, config, _ cty.Value) (cty.Value, hcl.Diagnostics) {
	m.programs++
	return config, m.refusal()
}

func (m *metered) OpenEphemeral(_ context.Context, _ string, config cty.Value) (cty.Value, provider.Lease, hcl.Diagnostics) {
	return config, provider.Lease{}, m.refusal()
}

func (m *metered) CloseEphemeral(context.Context, string, provider.Lease) hcl.Diagnostics {
	return m.refusal()
}

func TestWideReadsMakeNoOtherCallFail(t *testing.T) {
	for name, c := range map[string]struct {
		beside, after string // what is planned with the reads, and then in another root
		programs      int
	}{
		"a program":                {after: `data "sim_script" "x" { program = "x" }`, programs: 1},
		"the opening of a lease":   {after: `ephemeral "sim_thing" "x" { name = "x" }`},
		"the closing of a lease":   {beside: `ephemeral "sim_thing" "x" { name = "x" }`},
		"a provider configuration": {after: `resource "sim_thing" "x" { name = "x" }`},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				m := &metered{distant: &distant{cloudFactory: cloudFactory{newCloud()}}}
				stored, _ := create(t, openWith(t, m, quickThings, 0), nil)
				shared := engine.Options{Guard: new(window.Guard)}
				mustPlan(t, openWithOptions(t, m, quickThings+c.beside, shared), change.Normal, stored)
				m.metersConfigure = strings.HasPrefix(c.after, "resource")
				mustPlan(t, openWithOptions(t, m, c.after, shared), change.Normal, state.New())
				if m.peak.Load() <= 10 || m.programs != c.programs {
					t.Errorf("%d reads ran at once, and %d programs", m.peak.Load(), m.programs)
				}
			})
		})
	}
}

// A provider may silently leave out of a listing what it could not read.
func TestListingsDoNotWiden(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := &distant{cloudFactory: cloudFactory{newCloud()}}
		pass := openWith(t, d, quickThings, 0).Begin(t.Context(), engine.PassOptions{Phase: eval.Planning})
		at := addr.Group{Resource: addr.Resource{Mode: addr.List, Type: "sim_thing"}}.Instance(addr.Key{})
		start := time.Now()
		pass.Each(200, func(int) bool {
			return !pass.Read(engine.Reading{Addr: at, Process: d, Schema: d.thing.Block}, func() (bool, hcl.Diagnostics) {
				time.Sleep(time.Second)
				return false, nil
			}).HasErrors()
		})
		if took := time.Since(start); took != 20*time.Second {
			t.Errorf("200 listings of a second took %s", took)
		}
	})
}

func TestTheProgramsOfManyRootsShareOneBound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := &distant{cloudFactory: cloudFactory{newCloud()}}
		d.thing.Block.Attributes["program"] = &schema.Attribute{Type: cty.String, Optional: true}
		stored, _ := create(t, openWith(t, d, quickThings, 0), nil)
		guard := new(window.Guard)
		var roots sync.WaitGroup
		for range 3 {
			e := openWithOptions(t, d, quickThings, engine.Options{Guard: guard})
			roots.Go(func() { mustPlan(t, e, change.Normal, stored) })
		}
		roots.Wait()
		if d.peak.Load() != 10 {
			t.Errorf("%d programs ran at once", d.peak.Load())
		}
	})
}

// interruptible is a distant cloud whose reads fail once the plan is interrupted.
type interruptible struct{ *distant }

func (i interruptible) Start(context.Context) (provider.Provider, error) { return i, nil }

func (i interruptible) Read(ctx context.Context, kind string, o provider.Object, meta cty.Value) (provider.Object, hcl.Diagnostics) {
	object, diags := i.distant.Read(ctx, kind, o, meta)
	return object, diags.Extend(diag.FromErr("No answer", ctx.Err()))
}

func TestAnInterruptIsNotTakenForALockout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := interruptible{&distant{cloudFactory: cloudFactory{newCloud()}}}
		e := openWith(t, d, quickThings, 0)
		stored, _ := create(t, e, nil)
		ctx, cancel := context.WithTimeout(t.Context(), 450*time.Millisecond)
		defer cancel()
		_, diags := plan.Run(ctx, e, plan.Options{State: stored})
		if len(diags) != 2 || diags[0].Summary != "Calls to providers were cut short" || diags[1].Summary != "Interrupted" {
			t.Errorf("got %d diagnostics: %v", len(diags), diags)
		}
	})
}

// slowToConfigure counts its configurations among the calls that run.
type slowToConfigure struct{ *distant }

func (s slowToConfigure) Start(context.Context) (provider.Provider, error) { return s, nil }

func (s slowToConfigure) Configure(context.Context, cty.Value) hcl.Diagnostics {
	s.peak.Store(max(s.peak.Load(), s.now.Add(1)))
	defer s.now.Add(-1)
	time.Sleep(time.Second)
	return nil
}

func TestAGivenParallelismCountsConfigurations(t *testing.T) {
	const text = `
provider "sim" { alias = "other" }
resource "sim_thing" "a" {}
resource "sim_thing" "b" { provider = sim.other }`
	synctest.Test(t, func(t *testing.T) {
		for _, parallelism := range []int{1, 2} {
			s := slowToConfigure{&distant{cloudFactory: cloudFactory{newCloud()}}}
			mustPlan(t, openWith(t, s, text, parallelism), change.Normal, state.New())
			if s.peak.Load() != int64(parallelism) {
				t.Errorf("%d providers were configured at once, want %d", s.peak.Load(), parallelism)
			}
		}
	})
}
