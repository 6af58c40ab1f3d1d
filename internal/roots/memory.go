package roots

import (
	"context"
	"math"
	"os"
	"runtime"
	"sync"

	"loam/internal/addr"
	"loam/internal/provider"
)

// A provider's process is taken to need this much, and a share of the size of its program.
const (
	processMemory = 32 << 20
	programShare  = 4
)

// planMemory is what the providers of a plan take, unless the processors could start more. A plan mostly waits for
// providers to start, so more at once would finish no sooner.
const planMemory = 640 << 20

// mostChecks is how many roots at once do work that may start providers before their sizes are known.
func mostChecks() int { return min(runtime.GOMAXPROCS(0), 4) }

// bounds limits how many roots have their providers running. Zero is no limit.
type bounds struct {
	memory       uint64 // for the providers of all roots together
	mostPlanning int
	mostApplying int
	crowded      bool          // not all roots can keep their providers between a plan and its apply
	starts       chan struct{} // one is held by each provider that is starting
}

func newBounds(memory uint64) bounds {
	return bounds{memory: memory, starts: make(chan struct{}, runtime.GOMAXPROCS(0))}
}

// pacedFactory starts no more providers at once than there are processors. Otherwise the roots would all start
// together, and then all wait for the network together while the processors are idle.
type pacedFactory struct {
	provider.Factory
	starts chan struct{}
}

func (f pacedFactory) Start(ctx context.Context) (provider.Provider, error) {
	select {
	case f.starts <- struct{}{}:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	defer func() { <-f.starts }()
	return f.Factory.Start(ctx)
}

// measure settles how many roots may have their providers running, by the one whose providers need the most.
func (b *bounds) measure(ctx context.Context, roots []*Root) {
	need := uint64(processMemory)
	for _, root := range roots {
		need = max(need, root.providerMemory(ctx))
	}
	fit := func(memory uint64) int { return int(max(1, min(memory/need, math.MaxInt32))) }
	b.mostApplying, b.mostPlanning = 0, max(fit(planMemory), runtime.GOMAXPROCS(0)+1)
	if b.memory > 0 {
		b.mostApplying = fit(b.memory)
		b.mostPlanning = min(b.mostPlanning, b.mostApplying)
	}
	b.crowded = len(roots) > b.mostPlanning
}

// hasRoomToOverlap reports whether the memory would hold a plan's providers twice: those that end and those that start.
func (b *bounds) hasRoomToOverlap() bool {
	return b.mostApplying == 0 || b.mostApplying >= 2*b.mostPlanning
}

// providerMemory estimates what a root's providers need: a process for each provider block, and at least one each.
func (r *Root) providerMemory(ctx context.Context) (total uint64) {
	e, _ := r.Project.Engine(ctx) // whoever uses it next reports its errors
	if e == nil {
		return 0
	}
	blocks := map[addr.Provider]uint64{}
	for module := range e.Graph.Root.Walk() {
		for name := range module.Providers {
			blocks[module.Requirements[name.Name].Provider]++
		}
	}
	r.programs.Lock()
	defer r.programs.Unlock()
	for source, need := range r.programs.needs {
		total += need * max(1, blocks[source])
	}
	return total
}

// programs is the providers that a root has opened, with the memory that a process of each needs.
type programs struct {
	sync.Mutex
	needs map[addr.Provider]uint64
}

func (p *programs) add(source addr.Provider, executable string) {
	need := uint64(processMemory)
	if info, err := os.Stat(executable); err == nil {
		need += uint64(info.Size()) / programShare
	}
	p.Lock()
	defer p.Unlock()
	if p.needs == nil {
		p.needs = map[addr.Provider]uint64{}
	}
	p.needs[source] = need
}

// release ends a root's providers, unless those of all roots fit in memory.
func (b *bounds) release(ctx context.Context, root *Root) {
	if b.crowded {
		root.closeProviders(ctx)
	}
}

// closeProviders ends a root's processes. Its engine starts new ones if it is used again.
func (r *Root) closeProviders(ctx context.Context) {
	if e, _ := r.Project.Engine(ctx); e != nil {
		e.Close()
	}
}
