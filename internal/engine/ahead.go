package engine

import (
	"context"
	"slices"
	"sync"

	"github.com/zclconf/go-cty/cty"

	"loam/internal/addr"
	"loam/internal/diag"
	"loam/internal/lang/config"
	"loam/internal/lang/eval"
	"loam/internal/lang/graph"
	"loam/internal/state"
)

// StartProviders begins to start a process for each provider configuration that a plan of everything will use.
func (e *Engine) StartProviders(ctx context.Context) {
	claims := map[addr.Provider]int{}
	for _, at := range e.likelyProviders() {
		claims[at.Provider]++
	}
	for source, count := range claims {
		e.pool.Prepare(ctx, source, count)
	}
}

// likelyProviders lists, of the configurations that resources use, the default ones and those whose resource is sure
// to have an instance. So an alias that only a switched-off module uses costs nothing.
func (e *Engine) likelyProviders() (likely []addr.ProviderConfig) {
	for _, n := range e.Graph.Nodes {
		if n.Kind != graph.ResourceNode || n.Resource.Addr.Mode >= addr.Ephemeral || n.Resource.PicksProvider() {
			continue
		}
		at := n.Resource.ProviderConfig
		isDefault := at == addr.ProviderConfig{Provider: at.Provider}
		if (isDefault || hasOneInstance(n)) && !slices.Contains(likely, at) {
			likely = append(likely, at)
		}
	}
	return likely
}

// hasOneInstance reports whether neither a block nor any module call above it is repeated.
func hasOneInstance(n *graph.Node) bool {
	for ; n != nil; n = n.Module.Expand {
		if n.Repetition != (config.Repetition{}) {
			return false
		}
	}
	return true
}

// headStart is the calls that are made for a plan while its state is still on its way.
type headStart struct {
	cancel  context.CancelFunc
	working sync.WaitGroup

	providers sharedCalls[addr.ProviderInstance, configuration]
	reads     sharedCalls[addr.Instance, dataAnswer]
}

// HeadStart begins what the next plan will do, and what depends on no resource: it configures providers and reads other
// states. It reports nothing. The plan takes over each outcome, with its diagnostics, if it comes to the same call.
//
// The configuration must be valid, and the state's lock held: whoever had it before may have written those other states.
func (e *Engine) HeadStart(ctx context.Context, variables map[string]cty.Value) {
	ahead := &headStart{}
	ctx, ahead.cancel = context.WithCancel(ctx)
	e.ahead.Store(ahead)
	r := e.Begin(ctx, PassOptions{
		Phase: eval.Planning, Variables: variables, OpensNothing: true, ahead: true,
		Visit: func(*eval.Module, *graph.Node) (cty.Value, bool) { return cty.DynamicVal, true },
	})
	// A bug that this meets is reported when the plan meets it too.
	begin := func(work func()) { ahead.working.Go(func() { _ = diag.Guard(work) }) }
	for _, at := range e.likelyProviders() {
		if n := e.Graph.Provider(at); n == nil || e.needsNoResource(n) {
			begin(func() { r.Provider(addr.ProviderInstance{ProviderConfig: at}, addr.Object{}) })
		}
	}
	for _, n := range e.Graph.Nodes {
		if n.Kind == graph.ResourceNode && state.IsRemoteState(n.Resource.Addr) && e.needsNoResource(n) {
			begin(func() { r.readAhead(n) })
		}
	}
}

func (e *Engine) needsNoResource(n *graph.Node) bool {
	return len(e.Graph.Dependencies(n).Blocks()) == 0
}

// readAhead reads the instances of a terraform_remote_state block.
func (r *Pass) readAhead(n *graph.Node) {
	modules, _ := r.Modules(n.Module)
	r.Each(len(modules), func(index int) bool {
		m := modules[index]
		expansion, ok := r.Expand(m, n)
		if !ok || expansion.Unknown {
			return false
		}
		return r.Each(len(expansion.Instances), func(index int) bool {
			i, ok := r.Instance(m, n.Resource, expansion.Instances[index])
			if !ok || !i.CheckPreconditions() {
				return false
			}
			config, ok := i.Config()
			if ok && config.Value.IsWhollyKnown() {
				i.readRemoteState(config.Value, func() {})
			}
			return ok
		})
	})
}

// readRemoteState is readData for a terraform_remote_state, which the head start may be reading already.
func (i *Instance) readRemoteState(config cty.Value, starting func()) dataAnswer {
	ahead := i.pass.ahead.Load()
	if ahead == nil {
		return i.readData(config, cty.NilVal, starting)
	}
	starting()
	return ahead.reads.do(i.Addr, config, func() dataAnswer { return i.readData(config, cty.NilVal, func() {}) })
}

// endHeadStart gives up what the plan has not needed, and waits for its end.
func (e *Engine) endHeadStart() {
	if ahead := e.ahead.Load(); ahead != nil {
		ahead.cancel()
		ahead.working.Wait()
		e.ahead.Store(nil)
	}
}

// sharedCalls lets two passes share the calls that they make with the same arguments. The zero value is ready for use.
type sharedCalls[Key comparable, Outcome any] struct {
	mu    sync.Mutex
	calls map[Key]*sharedCall[Outcome]
}

type sharedCall[Outcome any] struct {
	arguments cty.Value
	done      chan struct{}
	outcome   *Outcome // nil if the call has panicked
}

// do returns the outcome of the first call for a key, if that had the same arguments. Otherwise it calls.
func (s *sharedCalls[Key, Outcome]) do(key Key, arguments cty.Value, call func() Outcome) Outcome {
	s.mu.Lock()
	first, found := s.calls[key]
	if !found {
		first = &sharedCall[Outcome]{arguments: arguments, done: make(chan struct{})}
		if s.calls == nil {
			s.calls = map[Key]*sharedCall[Outcome]{}
		}
		s.calls[key] = first
	}
	s.mu.Unlock()

	if !found {
		defer close(first.done)
		first.outcome = new(call())
		return *first.outcome
	}
	<-first.done
	if first.outcome == nil || !first.arguments.RawEquals(arguments) {
		return call()
	}
	return *first.outcome
}
