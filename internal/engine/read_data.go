package engine

import (
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/provider"
)

// statusAttribute is where a data source that makes an HTTP request has the status of the answer.
const statusAttribute = "status_code"

// readData asks for a data source's value, and calls starting once, when the read no longer waits.
func (i *Instance) readData(config cty.Value, starting func()) (value cty.Value, diags hcl.Diagnostics) {
	ctx, meta := provider.WithCaller(i.pass.ctx, i.Addr), i.pass.Meta(i.Resource)
	starting = sync.OnceFunc(starting)
	what := i.Reading()
	what.once = mayHaveEffect(i.Addr.Type, config)
	// An HTTP GET can be made once more than was asked for. Another data source may, for one, issue credentials.
	if what.Schema.Attributes[statusAttribute] != nil {
		what.witness = func() bool {
			again, diags := i.Process.ReadData(ctx, i.Addr.Type, config, meta)
			return !isRefusal(again) && !diags.HasErrors()
		}
	}
	diags = i.pass.Read(what, func() (_ bool, diags hcl.Diagnostics) {
		starting()
		value, diags = i.Process.ReadData(ctx, i.Addr.Type, config, meta)
		return isRefusal(value), diags
	})
	return value, diags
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
