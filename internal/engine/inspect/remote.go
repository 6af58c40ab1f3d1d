package inspect

import (
	"context"

	"github.com/zclconf/go-cty/cty"

	"loam/internal/addr"
	"loam/internal/engine"
	"loam/internal/engine/plan"
	"loam/internal/engine/propose"
	"loam/internal/lang/graph"
	"loam/internal/mark"
	"loam/internal/provider/builtin"
	"loam/internal/state"
)

// RemoteRead is one state that a terraform_remote_state block names.
type RemoteRead struct {
	Block addr.Block
	builtin.RemoteState
	Stored  bool // the state says that it was read; the configuration may not name it any more
	Unknown bool // only a plan can tell which state it is, so RemoteState is empty
	// Outputs is, if it is Stored, the object of the outputs that were read.
	Outputs cty.Value
}

// RemoteReads lists the states that a configuration reads, as far as its variables and its stored objects tell,
// and those that its stored data sources have read. It reads nothing, and leaves mistakes for a plan to report.
func RemoteReads(ctx context.Context, e *engine.Engine, options plan.Options) (reads []RemoteRead) {
	for at, object := range options.State.Objects {
		if !state.IsRemoteState(at.Resource) {
			continue
		}
		stored := mark.Strip(StoredValue(ctx, e, at, object))
		if remote, ok := remoteStateOf(stored); ok {
			outputs := stored.GetAttr("outputs")
			reads = append(reads, RemoteRead{Block: at.Block(), RemoteState: remote, Stored: true, Outputs: outputs})
		}
	}
	console, _ := openStored(ctx, e, options, plan.Setup{Frozen: true, OpensNothing: true})
	if console == nil {
		return reads
	}
	defer console.Close()
	for _, n := range e.Graph.Nodes {
		if n.Kind == graph.ResourceNode && state.IsRemoteState(n.Resource.Addr) {
			reads = append(reads, configuredReads(console.planner, n)...)
		}
	}
	return reads
}

// OutputsAreEdited reports whether the configuration would give some stored output another value from the stored objects.
// What that output depends on now is then not what it came from.
func OutputsAreEdited(ctx context.Context, e *engine.Engine, options plan.Options) bool {
	if len(options.State.Outputs) == 0 {
		return false
	}
	console, _ := openStored(ctx, e, options, plan.Setup{Frozen: true, OpensNothing: true})
	if console == nil {
		return true
	}
	defer console.Close()
	same := 0
	for _, n := range e.Graph.Root.Nodes {
		if n.Kind != graph.OutputNode {
			continue
		}
		if stored, found := options.State.Outputs[n.Output.Name]; found {
			value, ok := console.planner.Root.Force(n)
			if ok && propose.Same(mark.Strip(value), stored.Value) {
				same++
			}
		}
	}
	return same < len(options.State.Outputs)
}

func configuredReads(p *plan.Planner, n *graph.Node) (reads []RemoteRead) {
	modules, known := p.Modules(n.Module)
	for _, m := range modules {
		expansion, expanded := p.Expand(m, n)
		known = known && expanded && !expansion.Unknown
		for _, each := range expansion.Instances {
			arguments, diags := n.Resource.Config.Value(each.In(m.Scope(n)))
			if diags.HasErrors() {
				known = false
				continue
			}
			remote, ok := remoteStateOf(arguments)
			known = known && ok
			if ok {
				reads = append(reads, RemoteRead{Block: n.Resource.Block, RemoteState: remote})
			}
		}
	}
	if !known {
		reads = append(reads, RemoteRead{Block: n.Resource.Block, Unknown: true})
	}
	return reads
}

// StoredValue decodes a stored object that may have no block. It is unknown if that cannot be done.
func StoredValue(ctx context.Context, e *engine.Engine, at addr.Object, object *state.Object) cty.Value {
	s, diags := e.SchemaOf(ctx, object.Provider.Provider, at)
	if diags.HasErrors() {
		return cty.DynamicVal
	}
	return engine.Decode(s, object)
}

func remoteStateOf(arguments cty.Value) (builtin.RemoteState, bool) {
	arguments = mark.Strip(arguments)
	if !arguments.IsKnown() {
		return builtin.RemoteState{}, false
	}
	backend, config := arguments.GetAttr("backend"), arguments.GetAttr("config")
	known := backend.IsKnown() && config.IsWhollyKnown() && arguments.GetAttr("workspace").IsKnown()
	isObject := config.IsNull() || config.Type().IsObjectType() || config.Type().IsMapType()
	if !known || backend.IsNull() || !isObject {
		return builtin.RemoteState{}, false
	}
	return builtin.RemoteStateOf(arguments), true
}
