package engine

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/addr"
	"loam/internal/diag"
	"loam/internal/engine/timing"
	"loam/internal/engine/window"
	"loam/internal/provider"
	"loam/internal/provider/schema"
)

// Reading names one read of a real object: a refresh, a data source, an import or a listing.
type Reading struct {
	Addr     addr.Instance
	Provider addr.ProviderInstance
	Process  provider.Provider
	Schema   *schema.Block

	once    bool        // it may have an effect, so it is not repeated
	witness func() bool // makes the same call, drops the answer, and reports whether that was reliable; optional
}

// Reading describes a read of the object at an address.
func (a *Actual) Reading(at addr.Instance) Reading {
	return Reading{Addr: at, Provider: a.Provider, Process: a.Process, Schema: a.Schema.Block}
}

// Reading describes a read through the instance's provider.
func (i *Instance) Reading() Reading {
	return Reading{Addr: i.Addr, Provider: i.Provider, Process: i.Process, Schema: i.Resource.Schema.Block}
}

// Read waits until a read may start, and calls attempt, which tells whether the object or a part of it is missing, and
// what went wrong. Unless -parallelism is given, reads may run more than ten at once, and one that then fails or misses
// something is tried again. So attempt must start afresh each time. Read returns the diagnostics of the last attempt.
func (r *Pass) Read(what Reading, attempt func() (missing bool, diags hcl.Diagnostics)) (diags hcl.Diagnostics) {
	try := func() (reliable bool) {
		defer r.timeCall(what.Addr)()
		var missing bool
		missing, diags = attempt()
		return !missing && !diags.HasErrors() || what.Process.Lost()
	}
	guard := r.Engine.options.Guard
	switch {
	case !r.adapts || what.Provider.Provider == addr.BuiltinProvider():
		defer r.slots.Take()()
		try()
	case runsPrograms(what.Schema):
		defer guard.AdmitProgram()()
		guard.Once(r.ctx, r.slots, func() { try() })
	// A provider may leave an object that it could not read out of a listing, and nothing would show that.
	case what.once || what.Addr.Mode == addr.List:
		guard.Once(r.ctx, r.slots, func() { try() })
	default:
		if believed := r.readInWindow(what, try); !believed {
			diags = diags.Extend(diag.Errorf(diag.Nowhere(), "The service has stopped answering",
				"Even a read that had worked now fails, so loam cannot tell what has become of %s. "+
					"The service may have locked you out for making too many requests. "+
					"Try again later, with -parallelism=%d.", what.Addr, DefaultParallelism))
		}
	}
	return r.unlessCutShort(diags)
}

func (r *Pass) readInWindow(what Reading, try func() (reliable bool)) (believed bool) {
	read := window.Read{Kind: fmt.Sprint(what.Addr.Mode, what.Addr.Type), Attempt: try}
	if what.witness != nil {
		read.Witness = func() bool { return what.witness() || what.Process.Lost() }
	}
	return r.windowOf(what.Provider).Do(r.ctx, read)
}

// Refresh reads what a stored object is now, and calls starting once, when the read no longer waits.
func (r *Pass) Refresh(
	at addr.Instance, object *Actual, meta cty.Value, sensitive []cty.Path, starting func(),
) hcl.Diagnostics {
	stored := *object
	starting = sync.OnceFunc(starting)
	what := object.Reading(at)
	what.witness = func() bool {
		again := stored
		diags := again.Read(r.ctx, meta, sensitive)
		return !diags.HasErrors() && !again.thinned
	}
	return r.Read(what, func() (bool, hcl.Diagnostics) {
		starting()
		*object = stored
		diags := object.Read(r.ctx, meta, sensitive)
		return object.thinned, diags
	})
}

// runsPrograms reports whether a type's arguments name a program to run, as those of the external data source do.
// More of those at once would load this machine, not a distant service.
func runsPrograms(block *schema.Block) bool {
	return slices.ContainsFunc([]string{"program", "command", "interpreter"}, func(name string) bool {
		argument := block.Attributes[name]
		return argument != nil && (argument.Required || argument.Optional)
	})
}

func (e *Engine) windowOf(by addr.ProviderInstance) *window.Window {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.windows[by] == nil {
		e.windows[by] = window.New(e.options.Guard, e.slots)
	}
	return e.windows[by]
}

// endReads comes at the end of a pass.
func (e *Engine) endReads() {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, w := range e.windows {
		w.EndPass()
	}
}

// noteWindows tells the watch how far the reads of each provider configuration have widened, and why they narrowed.
func (e *Engine) noteWindows() {
	e.mu.Lock()
	defer e.mu.Unlock()
	byName := func(a, b addr.ProviderInstance) int { return strings.Compare(a.String(), b.String()) }
	var widths []timing.Width
	for _, by := range slices.SortedFunc(maps.Keys(e.windows), byName) {
		peak, narrowings := e.windows[by].History()
		widths = append(widths, timing.Width{Provider: by, Peak: peak, Narrowings: narrowings})
	}
	e.Watch().SetWidths(widths)
}
