// Package timing measures how long each stage of a command takes, and which instances take the time.
package timing

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"loam/internal/addr"
	"loam/internal/engine/window"
)

// slowestShown is how many instances a stage names.
const slowestShown = 10

// Cost is the time spent on one instance, without its waits for other instances or for a free slot.
type Cost struct {
	Addr  addr.Instance
	Took  time.Duration
	Ended time.Time
}

// Stage is one part of a command.
type Stage struct {
	Name    string
	Start   time.Time
	Elapsed time.Duration
	Slowest []Cost // the slowest first
	Path    []Cost // the critical path: each waited for the one before, and the stage for the last
	Widths  []Width
	Rests   []window.Rest
}

// Width tells how many reads of one provider configuration ran at once at most, and when that narrowed.
type Width struct {
	Provider   addr.ProviderInstance
	Peak       int
	Narrowings []window.Narrowing
}

// Watch times the stages of a command, one after the other. It is safe for concurrent use. A nil Watch does nothing.
type Watch struct {
	mu     sync.Mutex
	stages []Stage
	costs  map[addr.Instance]Cost
	path   []Cost
	widths []Width
	rests  []window.Rest
	start  time.Time // of the running stage
}

// Stage begins a stage, and returns what ends it.
func (w *Watch) Stage(name string) (end func()) {
	if w == nil {
		return func() {}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	start := time.Now()
	w.start, w.costs = start, map[addr.Instance]Cost{}
	w.path, w.widths, w.rests = nil, nil, nil
	return func() {
		costs := w.Costs()
		slices.SortFunc(costs, func(a, b Cost) int { return cmp.Or(cmp.Compare(b.Took, a.Took), a.Addr.Compare(b.Addr)) })
		w.mu.Lock()
		defer w.mu.Unlock()
		w.stages = append(w.stages, Stage{
			Name: name, Start: start, Elapsed: time.Since(start),
			Slowest: costs[:min(len(costs), slowestShown)], Path: w.path, Widths: w.widths, Rests: w.rests,
		})
	}
}

// Add adds the time since start to an instance's cost.
func (w *Watch) Add(at addr.Instance, start time.Time) {
	if w == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if now := time.Now(); w.costs != nil {
		w.costs[at] = Cost{Addr: at, Took: w.costs[at].Took + now.Sub(start), Ended: now}
	}
}

// Costs lists, in no order, the costs of the running stage so far.
func (w *Watch) Costs() []Cost {
	if w == nil {
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Collect(maps.Values(w.costs))
}

// SetPath sets the critical path of the running stage, which is given from its end backwards.
func (w *Watch) SetPath(backwards []Cost) {
	if w == nil {
		return
	}
	slices.Reverse(backwards)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.path = backwards
}

// SetWidths sets how the reads of the running stage widened and narrowed. It leaves out what came before the stage.
func (w *Watch) SetWidths(widths []Width) {
	w.mu.Lock()
	defer w.mu.Unlock()
	isEarlier := func(n window.Narrowing) bool { return n.At.Before(w.start) }
	for i := range widths {
		widths[i].Narrowings = slices.DeleteFunc(widths[i].Narrowings, isEarlier)
	}
	w.widths = widths
}

// SetRests sets the rests of the running stage. It leaves out those that came before the stage.
func (w *Watch) SetRests(rests []window.Rest) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.rests = slices.DeleteFunc(rests, func(r window.Rest) bool { return r.At.Before(w.start) })
}

// Stages lists the stages that have ended.
func (w *Watch) Stages() []Stage {
	if w == nil {
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.stages)
}
