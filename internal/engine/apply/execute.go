package apply

import (
	"container/heap"
	"slices"
	"sync"
	"time"

	"loam/internal/diag"
	"loam/internal/engine/order"
	"loam/internal/engine/timing"
)

// scheduler runs each step once all before it have succeeded.
type scheduler struct {
	steps      []order.Step
	lanes      []*lane
	mostAtOnce int
	begun      int // lanes that have begun and not ended
	running    int
	results    chan outcome
	ending     sync.WaitGroup

	chains   []time.Duration  // for each step, how long it and what waits for it are expected to take
	patience <-chan time.Time // while a lane keeps its slots for a longer chain: when it stops doing so
	queued   int              // how many steps have become ready

	took      []time.Duration // for each step
	after     []int           // for each step, the one that it waited for last; -1 is none
	succeeded []int
	last      int // the change that ended last
}

// lane is the steps of one root.
type lane struct {
	*Root
	applier *applier
	ready   readyQueue
	left    int // steps that have something to do, and have not succeeded
	running int
	workers int
	leading []leadStep // the running steps that call no service
	work    chan int
	begun   bool
	ended   bool
}

// outcome is how one step went.
type outcome struct {
	step int
	ok   bool
	took time.Duration
}

func newScheduler(roots []*Root, steps []order.Step, mostAtOnce int) *scheduler {
	s := &scheduler{
		steps: steps, mostAtOnce: mostAtOnce, results: make(chan outcome, roots[0].Engine.Parallelism()),
		took: make([]time.Duration, len(steps)), after: make([]int, len(steps)), last: -1,
	}
	for _, root := range roots {
		s.lanes = append(s.lanes, &lane{Root: root, applier: root.applier.Load(), work: make(chan int)})
	}
	for i, step := range steps {
		if !s.isJoin(i) {
			s.lanes[step.Part].left++
		}
	}
	s.chains = s.chainLengths()
	return s
}

// isJoin reports whether a step has nothing to do.
func (s *scheduler) isJoin(i int) bool {
	step := &s.steps[i]
	return step.Kind == order.Join || step.Kind == order.Evaluate && !s.lanes[step.Part].applier.due[step.Node.ID]
}

func (s *scheduler) run() {
	var first []int
	for i, step := range s.steps {
		if step.Waits == 0 {
			first = append(first, i)
			s.after[i] = -1
		}
	}
	s.runFrom(first)
	for i := range s.steps { // in the order of the roots, so that a source goes on before its readers do
		if s.steps[i].Lenient && s.steps[i].Waits > 0 {
			s.passLeniently(i)
		}
	}
	s.lanes[0].applier.Watch().SetPath(s.criticalPath())
	s.recordDurations()
	for _, l := range s.lanes {
		s.end(l)
	}
	s.ending.Wait()
}

// passLeniently goes on past a step that a failure holds up.
func (s *scheduler) passLeniently(i int) {
	for _, forfeited := range s.steps[i].Forfeits {
		if s.steps[forfeited].Waits > 0 {
			s.steps[forfeited].Waits++
		}
	}
	s.steps[i].Waits, s.after[i] = 0, -1
	s.runFrom([]int{i})
}

// runFrom releases some steps, and returns when nothing more can be done.
func (s *scheduler) runFrom(steps []int) {
	s.release(steps)
	s.start()
	for s.running > 0 {
		select {
		case result := <-s.results:
			s.receive(result)
		case <-s.patience:
		}
		s.start()
	}
}

// release queues steps that wait for nothing any more, and goes on past those that have nothing to do.
func (s *scheduler) release(steps []int) {
	for ; len(steps) > 0; steps = steps[1:] {
		i := steps[0]
		if s.isJoin(i) {
			steps = append(steps, s.freedBy(i)...)
			continue
		}
		s.queued++
		heap.Push(&s.lanes[s.steps[i].Part].ready, readyStep{step: i, chain: s.chains[i], place: s.queued})
	}
}

// freedBy lists the steps that waited only for one that has succeeded.
func (s *scheduler) freedBy(done int) (freed []int) {
	for _, next := range s.steps[done].Next {
		s.steps[next].Waits--
		if s.steps[next].Waits == 0 {
			freed = append(freed, next)
			s.after[next] = done
		}
	}
	return freed
}

// start hands out the steps that are ready, those of the roots that are under way first.
func (s *scheduler) start() {
	s.patience = nil
	for _, l := range s.lanes {
		if l.begun {
			s.startIn(l)
		}
	}
	for _, l := range s.lanes {
		mayBegin := s.mostAtOnce == 0 || s.begun < s.mostAtOnce || s.running == 0
		if !l.begun && len(l.ready) > 0 && mayBegin {
			l.begun = true
			s.begun++
			s.startIn(l)
		}
	}
}

func (s *scheduler) startIn(l *lane) {
	for len(l.ready) > 0 && l.running < l.Engine.Parallelism() {
		if s.yieldsToLongerChain(l) {
			return
		}
		next := heap.Pop(&l.ready).(readyStep).step
		// Evaluation goes on after an interrupt, so that an apply that had nothing left to start is whole.
		if s.steps[next].Kind != order.Evaluate && l.applier.stop.Err() != nil {
			continue
		}
		if !takesTime(&s.steps[next]) {
			l.leading = append(l.leading, leadStep{next, time.Now()})
		}
		l.running++
		s.running++
		if l.running > l.workers {
			l.workers++
			go s.work(l)
		}
		l.work <- next
	}
}

func (s *scheduler) work(l *lane) {
	a := l.applier
	for i := range l.work {
		step, start, ok := &s.steps[i], time.Now(), false
		a.Report(diag.Guard(func() { ok = a.perform(step.Kind, step.Module, step.Node, step.Change) }))
		if step.Change != nil {
			a.Watch().Add(step.Change.Addr.Instance, start)
		}
		s.results <- outcome{i, ok, time.Since(start)}
	}
}

func (s *scheduler) receive(result outcome) {
	step := &s.steps[result.step]
	l := s.lanes[step.Part]
	l.running--
	s.running--
	l.leading = slices.DeleteFunc(l.leading, func(lead leadStep) bool { return lead.step == result.step })
	s.took[result.step] = result.took
	if step.Change != nil {
		s.last = result.step
	}
	if !result.ok {
		return
	}
	s.succeeded = append(s.succeeded, result.step)
	l.left--
	s.release(s.freedBy(result.step))
	if l.left == 0 && len(s.lanes) > 1 {
		s.end(l)
	}
}

// end concludes a root, beside the work of the others.
func (s *scheduler) end(l *lane) {
	if l.ended {
		return
	}
	l.ended = true
	if l.begun {
		s.begun--
	}
	close(l.work)
	whole := l.left == 0
	s.ending.Go(func() { l.end(whole) })
}

// criticalPath lists the changes that each waited for the one before, from the end.
func (s *scheduler) criticalPath() (path []timing.Cost) {
	for i := s.last; i >= 0; i = s.after[i] {
		if c := s.steps[i].Change; c != nil {
			path = append(path, timing.Cost{Addr: c.Addr.Instance, Took: s.took[i]})
		}
	}
	return path
}
