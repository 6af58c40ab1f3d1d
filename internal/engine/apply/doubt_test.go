package apply_test

import (
	"bytes"
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/addr"
	"loam/internal/engine/apply"
	"loam/internal/engine/change"
	"loam/internal/provider"
	"loam/internal/provider/schema"
	"loam/internal/state"
)

// web is a distant cloud with a data source that gives the status of an HTTP answer as its value.
// Its server takes ten requests at once, and refuses every POST.
type web struct {
	*distant
	posts atomic.Int64
}

type webSchemas struct{ provider.Schemas }

func (s webSchemas) Resource(mode addr.Mode, name string) *schema.Schema {
	if mode != addr.Data {
		return s.Schemas.Resource(mode, name)
	}
	return &schema.Schema{Block: &schema.Block{Attributes: map[string]*schema.Attribute{
		"method": {Type: cty.String, Optional: true}, "status_code": {Type: cty.Number, Computed: true},
	}}}
}

func (w *web) Start(context.Context) (provider.Provider, error) { return w, nil }

func (w *web) Schemas(ctx context.Context) (provider.Schemas, error) {
	schemas, err := w.distant.Schemas(ctx)
	return webSchemas{schemas}, err
}

func (w *web) ReadData(_ context.Context, _ string, config, _ cty.Value) (cty.Value, hcl.Diagnostics) {
	method, status := config.GetAttr("method"), int64(200)
	running := w.now.Add(1)
	defer w.now.Add(-1)
	switch {
	case !method.IsNull():
		w.posts.Add(1)
		status = 500
	case running > 10:
		w.peak.Store(running)
		status = 403
	}
	time.Sleep(100 * time.Millisecond)
	return cty.ObjectVal(map[string]cty.Value{"method": method, "status_code": cty.NumberIntVal(status)}), nil
}

func TestARefusalIsNotTakenForData(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := &web{distant: &distant{cloudFactory: cloudFactory{newCloud()}}}
		planned := mustPlan(t, openWith(t, w, `
data "sim_page" "page" {
  count  = 200
  method = count.index == 199 ? "POST" : null
}
`, 0), change.Normal, state.New())
		refused := 0
		for _, object := range planned.Prior.Objects {
			refused += bytes.Count(object.Attributes, []byte("403"))
		}
		if len(planned.Prior.Objects) != 200 || refused > 0 || w.peak.Load() <= 10 || w.posts.Load() != 1 {
			t.Errorf("%d answers are refusals, after %d requests at once and %d POSTs", refused, w.peak.Load(), w.posts.Load())
		}
	})
}

func TestChangesWaitForTheTimeThatWideReadsHaveSaved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := &distant{cloudFactory: cloudFactory{newCloud()}}
		stored, _ := create(t, openWith(t, d, quickThings, 0), nil)
		e := openWith(t, d, fmt.Sprint(quickThings, `resource "sim_thing" "new" { name = "new" }`), 0)
		start := time.Now()
		planned := mustPlan(t, e, change.Normal, stored)
		planning := time.Since(start)
		_, diags := apply.Run(t.Context(), e, planned, apply.Options{Recorder: &memory{state: planned.Prior.Clone()}})
		const readsAtTen, creating = 2 * time.Second, time.Second
		whole := time.Since(start)
		if diags.HasErrors() || planning > readsAtTen/2 || (whole-readsAtTen-creating).Abs() > readsAtTen/10 {
			t.Errorf("the plan took %s, and with the apply %s: %v", planning, whole, diags)
		}
	})
}

// directory is a distant cloud with a data source whose list comes back short while more than ten reads run.
type directory struct{ *distant }

func (d directory) Start(context.Context) (provider.Provider, error) { return d, nil }

func (d directory) ReadData(_ context.Context, _ string, config, _ cty.Value) (cty.Value, hcl.Diagnostics) {
	members := []cty.Value{cty.StringVal("one"), cty.StringVal("two")}
	if running := d.now.Add(1); running > 10 {
		d.peak.Store(running)
		members = members[:1]
	}
	defer d.now.Add(-1)
	time.Sleep(100 * time.Millisecond)
	attributes := config.AsValueMap()
	attributes["uses"] = cty.ListVal(members)
	return cty.ObjectVal(attributes), nil
}

func TestDataThatHasShrunkIsDoubted(t *testing.T) {
	const text = `data "sim_thing" "group" { count = 200 }`
	synctest.Test(t, func(t *testing.T) {
		d := directory{&distant{cloudFactory: cloudFactory{newCloud()}}}
		stored, _ := create(t, openWith(t, d, text, 10), nil)
		whole := 0
		for _, object := range mustPlan(t, openWith(t, d, text, 0), change.Normal, stored).Prior.Objects {
			whole += bytes.Count(object.Attributes, []byte("two"))
		}
		if whole != 200 || d.peak.Load() <= 10 {
			t.Errorf("%d lists are whole, after %d reads at once", whole, d.peak.Load())
		}
	})
}
