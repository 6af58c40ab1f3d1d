package apply

import (
	"maps"
	"slices"
	"time"

	"loam/internal/engine/change"
	"loam/internal/engine/order"
)

// Durations are how long changes have taken. A key is an operation with a block's address, or with a resource type.
// It holds no instance key, since that may be a secret.
type Durations map[string]time.Duration

// usualDuration is what a change is expected to take if no earlier apply has made one of its type.
const usualDuration = time.Second

// durationKeys gives the keys of a step that calls a provider, the more exact one first.
func durationKeys(step *order.Step) []string {
	var operation string
	switch {
	case step.Kind == order.Remove:
		operation = "delete "
	case step.Kind != order.Make:
		return nil
	case step.Change.Action == change.Update:
		operation = "update "
	case step.Change.Action == change.Read:
		operation = "read "
	default:
		operation = "create "
	}
	return []string{operation + step.Change.Addr.Block().String(), operation + step.Change.Addr.Type}
}

func (d Durations) expect(step *order.Step) time.Duration {
	keys := durationKeys(step)
	if keys == nil {
		return 0
	}
	for _, key := range keys {
		if took, known := d[key]; known {
			return took
		}
	}
	return usualDuration
}

// chainLengths gives for each step how long it and the longest chain of steps behind it are expected to take.
func (s *scheduler) chainLengths() []time.Duration {
	waits := make([]int, len(s.steps))
	var inOrder []int
	for i, step := range s.steps {
		waits[i] = step.Waits
		if step.Waits == 0 {
			inOrder = append(inOrder, i)
		}
	}
	for at := 0; at < len(inOrder); at++ {
		for _, next := range s.steps[inOrder[at]].Next {
			waits[next]--
			if waits[next] == 0 {
				inOrder = append(inOrder, next)
			}
		}
	}
	lengths := make([]time.Duration, len(s.steps))
	for _, i := range slices.Backward(inOrder) {
		step := &s.steps[i]
		for _, next := range step.Next {
			lengths[i] = max(lengths[i], lengths[next])
		}
		lengths[i] += s.lanes[step.Part].Options.Durations.expect(step)
	}
	return lengths
}

// recordDurations replaces what each root knew of the changes that have just been made by the longest of them.
func (s *scheduler) recordDurations() {
	measured := make([]Durations, len(s.lanes))
	for part := range measured {
		measured[part] = Durations{}
	}
	for _, i := range s.succeeded { // a failure says nothing of how long the change takes
		step, took := &s.steps[i], s.took[i]
		for _, key := range durationKeys(step) {
			measured[step.Part][key] = max(measured[step.Part][key], took)
		}
	}
	for part, l := range s.lanes {
		if l.Options.Durations != nil {
			maps.Copy(l.Options.Durations, measured[part])
		}
	}
}

// longestYield is how long a step that calls no service may keep changes from starting. Most end within a millisecond,
// but one may open an ephemeral resource.
const longestYield = 50 * time.Millisecond

// leadStep is a running step that is expected to end at once, and to make the changes behind it ready.
type leadStep struct {
	step    int
	started time.Time
}

// takesTime reports whether a step is expected to wait for a service.
func takesTime(step *order.Step) bool {
	return step.Kind != order.Evaluate && step.Kind != order.Verify
}

// yieldsToLongerChain reports whether the lane's next change should leave the free slots to a longer chain,
// of which only an evaluation is still running. If so, it sets when to ask again.
func (s *scheduler) yieldsToLongerChain(l *lane) bool {
	next := l.ready[0]
	if !takesTime(&s.steps[next.step]) {
		return false
	}
	for _, lead := range l.leading {
		left := longestYield - time.Since(lead.started)
		if left > 0 && s.chains[lead.step] > next.chain {
			s.patience = time.After(left)
			return true
		}
	}
	return false
}

// readyStep is a step that waits only for a free slot.
type readyStep struct {
	step  int
	chain time.Duration
	place int // in the order in which steps became ready
}

// readyQueue is a heap that gives the step with the longest chain first, and of equals the one that was ready first.
type readyQueue []readyStep

func (q readyQueue) Len() int      { return len(q) }
func (q readyQueue) Swap(i, j int) { q[i], q[j] = q[j], q[i] }

func (q readyQueue) Less(i, j int) bool {
	if q[i].chain != q[j].chain {
		return q[i].chain > q[j].chain
	}
	return q[i].place < q[j].place
}

func (q *readyQueue) Push(step any) { *q = append(*q, step.(readyStep)) }

func (q *readyQueue) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}
