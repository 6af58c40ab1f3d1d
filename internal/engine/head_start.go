package engine

import (
	"context"
	"iter"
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
		if !isStorable(n) || n.Resource.PicksProvider() {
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

	providers sharedCalls[addr.ProviderInstance, configureOutcome]
	reads     sharedCalls[addr.Instance, dataAnswer]
}

// HeadStart makes the calls with which the next plan would begin, and which need no state. For the blocks that depend
// on no resource, it configures their providers and reads other states. It reports nothing: the plan takes over each
// outcome, with its diagnostics, if it comes to the same call.
//
// The configuration must be valid, and the state's lock held: whoever had it before may have written those other states.
func (e *Engine) HeadStart(ctx context.Context, variables map[string]cty.Value) {
	start := &headStart{}
	ctx, start.cancel = context.WithCancel(ctx)
	e.headStart.Store(start)
	r := e.Begin(ctx, PassOptions{
		Phase: eval.Planning, Variables: variables, OpensNothing: true, isHeadStart: true,
		Visit: func(*eval.Module, *graph.Node) (cty.Value, bool) { return cty.DynamicVal, true },
	})
	// A bug that this meets is reported when the plan meets it too.
	begin := func(work func()) { start.working.Go(func() { _ = diag.Guard(work) }) }
	users := map[addr.ProviderConfig][]*graph.Node{}
	for _, n := range e.Graph.Nodes {
		switch {
		case !isStorable(n) || len(e.Graph.Dependencies(n).Blocks()) > 0:
		case state.IsRemoteState(n.Resource.Addr):
			begin(func() { r.readEarly(n) })
		default:
			users[n.Resource.ProviderConfig] = append(users[n.Resource.ProviderConfig], n)
		}
	}
	for _, blocks := range users {
		begin(func() { r.configureEarly(blocks) })
	}
}

// isStorable reports whether a node is a managed resource or a data source.
func isStorable(n *graph.Node) bool {
	return n.Kind == graph.ResourceNode && n.Resource.Addr.Mode < addr.Ephemeral
}

// instancesOf yields those instances of a block that are known, each with its configured provider.
func (r *Pass) instancesOf(n *graph.Node) iter.Seq[*Instance] {
	return func(yield func(*Instance) bool) {
		modules, _ := r.Modules(n.Module)
		for _, m := range modules {
			expansion, ok := r.Expand(m, n)
			if !ok || expansion.Unknown {
				continue
			}
			for _, each := range expansion.Instances {
				i, ok := r.Instance(m, n.Resource, each)
				if !ok || !yield(i) {
					return
				}
			}
		}
	}
}

// configureEarly configures the provider of some blocks, if any of them has an instance.
func (r *Pass) configureEarly(blocks []*graph.Node) {
	for _, n := range blocks {
		for range r.instancesOf(n) {
			return
		}
	}
}

// readEarly reads the instances of a terraform_remote_state block.
func (r *Pass) readEarly(n *graph.Node) {
	instances := slices.Collect(r.instancesOf(n))
	r.Each(len(instances), func(index int) bool {
		i := instances[index]
		if !i.CheckPreconditions() {
			return false
		}
		config, ok := i.Config()
		if ok && config.Value.IsWhollyKnown() {
			i.readRemoteState(config.Value, func() {})
		}
		return ok
	})
}

// readRemoteState is readData for a terraform_remote_state, which the head start may be reading already.
func (i *Instance) readRemoteState(config cty.Value, starting func()) dataAnswer {
	start := i.pass.headStart.Load()
	if start == nil {
		return i.readData(config, cty.NilVal, starting)
	}
	starting()
	return start.reads.do(i.Addr, config, func() dataAnswer { return i.readData(config, cty.NilVal, func() {}) })
}

// endHeadStart gives up what the plan has not needed, and waits for its end.
func (e *Engine) endHeadStart() {
	if start := e.headStart.Load(); start != nil {
		start.cancel()
		start.working.Wait()
		e.headStart.Store(nil)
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
