package engine

import (
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/engine/event"
	"loam/internal/mark"
	"loam/internal/provider"
	"loam/internal/state"
)

// statusAttribute is where a data source that makes an HTTP request has the status of the answer.
const statusAttribute = "status_code"

// Read reads a data source, and returns its value and what is stored of it. stored is what an earlier command stored,
// or nil. In a plan, a terraform_remote_state may get the planned outputs of another root. If some of those are unknown,
// nothing is stored of it yet.
func (i *Instance) Read(config Config, stored *state.Object) (cty.Value, *state.Object, bool) {
	var done func(bool, cty.Value)
	starting := func() { done = i.pass.Track(event.Read, i.Addr.Current(), cty.NilVal) }
	var answer dataAnswer
	if state.IsRemoteState(i.Addr.Resource) {
		answer = i.readRemoteState(config.Value, starting)
	} else {
		last := cty.NilVal
		if stored != nil && i.pass.adapts {
			last = Decode(i.Resource.Schema, stored)
		}
		answer = i.readData(config.Value, last, starting)
	}
	value := answer.value
	var object *state.Object
	ok := i.ReportRedacted(answer.diags)
	if ok {
		value, object, ok = i.accept(value, config)
	}
	done(ok, value)
	return value, object, ok
}

// Peek reads a data source that the plan itself does not, and reports nothing. It gives no value for one that runs
// a program or may have an effect.
func (i *Instance) Peek(config cty.Value) (_ cty.Value, ok bool) {
	if runsPrograms(i.Resource.Schema.Block) || mayHaveEffect(i.Addr.Type, config) {
		return cty.NilVal, false
	}
	answer := i.readData(config, cty.NilVal, func() {})
	if answer.diags.HasErrors() || answer.value == cty.NilVal || answer.value.IsNull() {
		return cty.NilVal, false
	}
	return mark.Strip(answer.value), true
}

// dataAnswer is how the read of a data source went.
type dataAnswer struct {
	value cty.Value
	diags hcl.Diagnostics
}

// readData asks for a data source's value, and calls starting once, when the read no longer waits.
// last is its value in the state, or cty.NilVal.
func (i *Instance) readData(config, last cty.Value, starting func()) dataAnswer {
	ctx, meta := provider.WithCaller(i.pass.ctx, i.Addr), i.pass.Meta(i.Resource)
	starting = sync.OnceFunc(starting)
	what := i.Reading()
	what.once = mayHaveEffect(i.Addr.Type, config)
	// An HTTP GET can be made once more than was asked for. Another data source may, for one, issue credentials.
	if what.Schema.Attributes[statusAttribute] != nil {
		what.witness = func() bool {
			again, diags := i.Process.ReadData(ctx, i.Addr.Type, config, meta)
			return !diags.HasErrors() && !isRefusal(again)
		}
	}
	var value cty.Value
	diags := i.pass.Read(what, func() (_ bool, diags hcl.Diagnostics) {
		starting()
		value, diags = i.Process.ReadData(ctx, i.Addr.Type, config, meta)
		return isRefusal(value) || lacksPartOf(value, last), diags
	})
	return dataAnswer{value, diags}
}

// mayHaveEffect reports whether a data source invokes a function, or sends a request that is not just for reading.
func mayHaveEffect(typeName string, config cty.Value) bool {
	if strings.Contains(typeName, "_invocation") || strings.Contains(typeName, "_invoke") {
		return true
	}
	method, given := attributeOf(config, "method", cty.String)
	return given && !slices.Contains([]string{"GET", "HEAD"}, strings.ToUpper(method.AsString()))
}

// isRefusal reports whether a data source's value is an HTTP error, which the http data source gives as any other answer.
func isRefusal(value cty.Value) bool {
	status, given := attributeOf(value, statusAttribute, cty.Number)
	return given && status.GreaterThanOrEqualTo(cty.NumberIntVal(http.StatusBadRequest)).True()
}

// attributeOf returns an object's attribute, if that has a known value of a type.
func attributeOf(object cty.Value, name string, ty cty.Type) (_ cty.Value, given bool) {
	if object == cty.NilVal || !object.Type().IsObjectType() || !object.Type().HasAttribute(name) || object.IsNull() {
		return cty.NilVal, false
	}
	value, _ := object.GetAttr(name).Unmark()
	return value, value.Type() == ty && value.IsKnown() && !value.IsNull()
}
