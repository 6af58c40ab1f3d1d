// Package window decides how many calls that change nothing go to a provider at once. A Window admits the reads of
// one provider configuration, and a Bypass the calls that a provider answers by itself.
//
// A window starts at its base width. It widens while reads take as long as they usually do, and narrows sharply when
// they slow down: providers retry throttled requests themselves, so throttling mostly shows as time. A read whose
// answer is in doubt after the window has widened is tried again at the base width.
package window

import (
	"context"
	"slices"
	"sync"
	"time"
)

// Widest is the most reads that a window lets run at once.
const Widest = 64

const (
	// A read that is quicker than this waits for no network, so more at once would gain nothing.
	quickRead = 15 * time.Millisecond
	// A read is slow at the first of these multiples of its type's usual time, late at the second,
	// and was held back by the service at the third.
	slowFactor, lateFactor, heldFactor = 1.4, 2, 4
	// The window narrows when one in this many of its places holds a late read, and at least fewestLate are.
	lateShare, fewestLate = 4, 3

	firstPause, longestPause = 250 * time.Millisecond, 8 * time.Second
)

// Reason is why a window narrowed.
type Reason string

// The reasons, as the end of a sentence.
const (
	Slowed  Reason = "reads took twice their usual time"
	Doubted Reason = "a read failed, or found its object gone"
)

// Narrowing is one time that a window narrowed.
type Narrowing struct {
	After    time.Duration // since the first read
	From, To int
	Reason   Reason
}

// Window admits the reads of one provider configuration. It is safe for concurrent use.
type Window struct {
	base     int
	baseSlot func() (free func())
	began    time.Time

	mu          sync.Mutex
	width       float64
	peak        int // the most reads that were admitted at once
	admitted    []*read
	queue       []*read
	usual       map[string]time.Duration // how long a read of each type takes when nothing holds it up
	slowest     time.Duration            // of the usual times
	narrowings  []Narrowing
	narrowedAt  time.Time
	unexplained bool // no read has shown yet that the last slowdown was throttling
	throttlings int
	doubts      int  // reads that are being tried again
	frozen      bool // the service has failed a read that it later answered
	// lead is how far the reads are ahead of where they would be at the base width.
	lead time.Duration
}

// read is one call to Do.
type read struct {
	kind     string
	admitted chan struct{}
	wide     bool      // it was admitted above the base width
	started  time.Time // zero unless the provider is being called
}

// New makes a window. While it is no wider than base, each read also holds the slot that baseSlot waits for.
func New(base int, baseSlot func() (free func())) *Window {
	return &Window{
		base: base, baseSlot: baseSlot, began: time.Now(), width: float64(base), usual: map[string]time.Duration{},
	}
}

// Do waits for a place in the window, and calls attempt, which reads one object of a type and reports whether its
// answer is reliable. An error or a missing object is not: it may be how the service turns away too many requests.
// So if the window has ever been wide, Do repeats such a read for as long as the widening has saved in time.
// By then the service has seen no more requests than it would have at the base width.
func (w *Window) Do(ctx context.Context, kind string, attempt func() (reliable bool)) {
	r := w.enter(kind)
	defer w.leave(r)
	if w.try(r, attempt) {
		return
	}
	if !w.doubt(r) {
		return
	}
	recovered, since, owed := false, time.Now(), time.Duration(0)
	defer func() { w.resolve(recovered) }()
	for pause := firstPause; sleep(ctx, pause); pause = min(2*pause, longestPause) {
		owed = max(owed, w.currentLead()) // which grows as the reads of the wide window end
		last := time.Since(since) >= owed+owed/4
		recovered = w.try(r, attempt)
		if recovered || last {
			return
		}
	}
}

// History tells how many reads ran at once at most, and when the window narrowed.
func (w *Window) History() (peak int, narrowings []Narrowing) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.peak, slices.Clone(w.narrowings)
}

// HasWidened reports whether more reads than the base width have ever run at once.
func (w *Window) HasWidened() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.peak > w.base
}

// sleep reports whether the time has passed before ctx ended.
func sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(pause):
		return true
	}
}

func (w *Window) enter(kind string) *read {
	r := &read{kind: kind, admitted: make(chan struct{})}
	w.mu.Lock()
	w.queue = append(w.queue, r)
	w.admit()
	w.mu.Unlock()
	<-r.admitted
	return r
}

func (w *Window) leave(r *read) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.admitted = slices.DeleteFunc(w.admitted, func(other *read) bool { return other == r })
	w.admit()
}

// admit starts queued reads until the window is full. A read that waits to be tried again keeps its place.
func (w *Window) admit() {
	for len(w.queue) > 0 && len(w.admitted) < int(w.width) {
		next := w.queue[0]
		w.queue = w.queue[1:]
		w.admitted = append(w.admitted, next)
		w.peak = max(w.peak, len(w.admitted))
		next.wide = int(w.width) > w.base
		close(next.admitted)
	}
}

// try makes one attempt, and learns from a reliable one how the service is doing.
func (w *Window) try(r *read, attempt func() bool) bool {
	if !r.wide {
		defer w.baseSlot()()
	}
	w.mu.Lock()
	r.started = time.Now()
	w.mu.Unlock()

	reliable := attempt()

	w.mu.Lock()
	defer w.mu.Unlock()
	if reliable {
		w.learn(r, time.Now())
	}
	r.started = time.Time{}
	return reliable
}

// doubt narrows the window for a doubtful read, and reports whether that must be tried again.
func (w *Window) doubt(r *read) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.peak <= w.base {
		return false
	}
	r.wide = false
	w.doubts++
	w.narrow(w.base, Doubted)
	return true
}

func (w *Window) currentLead() time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.lead
}

// resolve ends the retries of one read. If its answer has changed, the service cannot be trusted with more than the
// base width. If it has not, the retries have used up the time that the widening had saved.
func (w *Window) resolve(recovered bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.doubts--
	if recovered {
		w.frozen = true
	} else {
		w.lead = 0
	}
}
