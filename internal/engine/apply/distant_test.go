package apply_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/addr"
	"loam/internal/diag"
	"loam/internal/engine"
	"loam/internal/engine/apply"
	"loam/internal/engine/change"
	"loam/internal/engine/window"
	"loam/internal/lang/config"
	"loam/internal/provider"
	"loam/internal/provider/schema"
	"loam/internal/state"
)

// distant is a cloud whose calls take time on the test's own clock. An object named slow takes long to make.
type distant struct {
	cloudFactory
	crowded         func(provider.Object) (provider.Object, hcl.Diagnostics) // if set, answers a read while ten others run
	readsCrowdPlans bool
	pondering       *pondering // optional
	now, peak       atomic.Int64
	peakChange      atomic.Int64
}

func (d *distant) Start(context.Context) (provider.Provider, error) { return d, nil }

func (d *distant) Read(ctx context.Context, kind string, o provider.Object, meta cty.Value) (provider.Object, hcl.Diagnostics) {
	running := d.now.Add(1)
	defer d.now.Add(-1)
	d.peak.Store(max(d.peak.Load(), running))
	if running > 10 && d.crowded != nil {
		return d.crowded(o)
	}
	time.Sleep(100 * time.Millisecond)
	return d.cloud.Read(ctx, kind, o, meta)
}

func (d *distant) Apply(ctx context.Context, request provider.ApplyRequest) (provider.Applied, hcl.Diagnostics) {
	d.peakChange.Store(max(d.peakChange.Load(), d.now.Add(1)))
	defer d.now.Add(-1)
	time.Sleep(time.Second)
	if strings.HasPrefix(request.Planned.Value.GetAttr("name").AsString(), "slow") {
		time.Sleep(9 * time.Second)
	}
	return d.cloud.Apply(ctx, request)
}

func openWith(t *testing.T, d provider.Factory, text string, parallelism int) *engine.Engine {
	return openWithOptions(t, d, text, engine.Options{Parallelism: parallelism})
}

func openWithOptions(t *testing.T, d provider.Factory, text string, options engine.Options) *engine.Engine {
	root, diags := config.Load(config.Options{
		Files: config.SnapshotFiles("", map[string][]byte{"main.tf": []byte(text)}), DefaultRegistry: "example.com",
	})
	options.Config, options.Providers = root, func(addr.Provider) (provider.Factory, error) { return d, nil }
	e, more := engine.Open(t.Context(), options)
	if diags.Extend(more).HasErrors() {
		t.Fatal(diags, more)
	}
	t.Cleanup(e.Close)
	return e
}

// create applies a configuration to an empty state, and returns the new state and the time that it took.
func create(t *testing.T, e *engine.Engine, durations apply.Durations) (*state.State, time.Duration) {
	p := mustPlan(t, e, change.Normal, state.New())
	recorder, start := &memory{state: p.Prior.Clone()}, time.Now()
	if _, diags := apply.Run(t.Context(), e, p, apply.Options{Recorder: recorder, Durations: durations}); diags.HasErrors() {
		t.Fatal(diags)
	}
	return recorder.state, time.Since(start)
}

const quickThings = `resource "sim_thing" "quick" {
  count = 200
  name  = "quick-${count.index}"
}
`

func TestHowManyReadsRunAtOnce(t *testing.T) {
	for name, c := range map[string]struct {
		parallelism int
		program     bool
		least, most int64
	}{
		"by default":           {least: 40, most: window.Widest},
		"with -parallelism=10": {parallelism: 10, least: 10, most: 10},
		"with -parallelism=3":  {parallelism: 3, least: 3, most: 3},
		"that run a program":   {program: true, least: 10, most: 10},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				d := &distant{cloudFactory: cloudFactory{newCloud()}}
				if c.program {
					d.thing.Block.Attributes["program"] = &schema.Attribute{Type: cty.String, Optional: true}
				}
				e := openWith(t, d, quickThings, c.parallelism)
				stored, _ := create(t, e, nil)
				if mustPlan(t, e, change.Normal, stored).HasChanges() {
					t.Error("the plan has changes")
				}
				if peak := d.peak.Load(); peak < c.least || peak > c.most || d.peakChange.Load() > min(c.most, 10) {
					t.Errorf("%d reads and %d changes ran at once", peak, d.peakChange.Load())
				}
			})
		})
	}
}

func TestACrowdedServiceDoesNotChangeThePlan(t *testing.T) {
	gone := provider.Object{Value: cty.NullVal(newCloud().thing.Block.Type())}
	for name, crowded := range map[string]func(provider.Object) (provider.Object, hcl.Diagnostics){
		"it fails": func(provider.Object) (provider.Object, hcl.Diagnostics) {
			return provider.Object{}, diag.Errorf(diag.Nowhere(), "Too many requests", "Slow down.")
		},
		"its provider takes a refusal for a missing object": func(provider.Object) (provider.Object, hcl.Diagnostics) {
			return gone, nil
		},
		"its provider takes a refusal for an empty attribute": func(o provider.Object) (provider.Object, hcl.Diagnostics) {
			attributes := o.Value.AsValueMap()
			attributes["name"] = cty.StringVal("")
			return provider.Object{Value: cty.ObjectVal(attributes)}, nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				d := &distant{cloudFactory: cloudFactory{newCloud()}, crowded: crowded}
				e := openWith(t, d, quickThings, 0)
				stored, _ := create(t, e, nil)
				delete(d.objects, "id150")
				tally := mustPlan(t, e, change.Normal, stored).Tally()
				if tally != (change.Tally{Add: 1}) || d.peak.Load() <= 10 {
					t.Errorf("the plan has %+v, and %d reads ran at once", tally, d.peak.Load())
				}
			})
		})
	}
}

func TestTheLongestChainStartsFirst(t *testing.T) {
	chain := quickThings + `resource "sim_thing" "z0" { name = "slow" }` + "\n"
	for i := 1; i < 3; i++ {
		chain += fmt.Sprintf("resource \"sim_thing\" \"z%d\" {\n  name = \"slow\"\n  uses = [sim_thing.z%d.id]\n}\n", i, i-1)
	}
	synctest.Test(t, func(t *testing.T) {
		d := &distant{cloudFactory: cloudFactory{newCloud()}}
		if _, took := create(t, openWith(t, d, chain, 0), nil); took > 33*time.Second {
			t.Errorf("a chain of 30 s among 200 quick objects took %s", took)
		}
	})
}

func TestAChangeThatWasSlowStartsFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := &distant{cloudFactory: cloudFactory{newCloud()}}
		e := openWith(t, d, quickThings+`resource "sim_thing" "z" { name = "slow" }`, 0)
		durations := apply.Durations{}
		_, first := create(t, e, durations)
		_, second := create(t, e, durations)
		if first != 30*time.Second || second != 21*time.Second {
			t.Errorf("the first apply took %s, and the second %s", first, second)
		}
	})
}

func TestAChainBehindALocalValueStartsFirst(t *testing.T) {
	const text = `
locals { name = "slow" }
resource "sim_thing" "a" {
  count = 10
  name  = "quick"
}
resource "sim_thing" "z" {
  count = 5
  name  = local.name
}`
	synctest.Test(t, func(t *testing.T) {
		e := openWith(t, &distant{cloudFactory: cloudFactory{newCloud()}}, text, 0)
		durations := apply.Durations{}
		create(t, e, durations)
		if _, took := create(t, e, durations); took != 10*time.Second {
			t.Errorf("five changes of 10 s among ten of 1 s took %s", took)
		}
	})
}

func TestAFailureLeavesTheRecordedDuration(t *testing.T) {
	c := newCloud()
	c.faults = map[string]fault{"create sl": refuse}
	e := openWith(t, cloudFactory{c}, `resource "sim_thing" "z" { name = "slow" }`, 0)
	durations := apply.Durations{"create sim_thing.z": time.Hour}
	p := mustPlan(t, e, change.Normal, state.New())
	_, diags := apply.Run(t.Context(), e, p, apply.Options{Recorder: &memory{state: p.Prior.Clone()}, Durations: durations})
	if !diags.HasErrors() || len(durations) != 1 || durations["create sim_thing.z"] != time.Hour {
		t.Errorf("the durations are %v after %v", durations, diags)
	}
}
