// Package window decides how many calls that change nothing go to a provider at once. A Window admits the reads of
// one provider configuration, and a Bypass the calls that a provider answers by itself.
//
// A window starts at its base width. It widens while reads take as long as they usually do, and narrows sharply when
// they slow down: providers retry throttled requests themselves, so throttling mostly shows as time. The Guard sees
// to it that neither changes an answer.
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
	// A call that is quicker than this waits for no distant service, and differences below it mean nothing.
	quickRead = 15 * time.Millisecond
	// A read is slow at the first of these multiples of its type's usual time, late at the second,
	// and was held back by the service at the third.
	slowFactor, lateFactor, heldFactor = 1.4, 2, 4
	// The window narrows when one in this many of its places holds a late read, and at least fewestLate are.
	lateShare, fewestLate = 4, 3
)

// Window admits the reads of one provider configuration. It is safe for concurrent use.
type Window struct {
	guard *Guard
	slots Slots
	base  int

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
	witness     func() bool // that of the last read which has worked
	lockedOut   bool        // a witness has failed to the end of a rest
}

// read is one call to Do.
type read struct {
	kind     string
	admitted chan struct{}
	wide     bool      // it was admitted above the base width
	started  time.Time // zero unless the provider is being called
}

// New makes a window. While it is no wider than the slots are many, each read also holds one of those.
func New(guard *Guard, slots Slots) *Window {
	return &Window{
		guard: guard, slots: slots, base: cap(slots), width: float64(cap(slots)), usual: map[string]time.Duration{},
	}
}

// Read reads one object. Each function reports whether its answer is reliable: an error is not,
// nor is one in which the object or a part of it is missing.
type Read struct {
	Kind    string      // reads of one kind take about the same time
	Attempt func() bool // may be called twice
	Witness func() bool // makes the same call and drops the answer; optional
}

// Do waits for a place in the window, and makes a read. It repeats the read if its answer is in doubt.
// It reports whether the last answer can be believed, which an unreliable one cannot while the service refuses all.
func (w *Window) Do(ctx context.Context, what Read) (believed bool) {
	r := w.enter(what.Kind)
	defer w.leave(r)
	w.guard.do(ctx, w.slots, r.wide, func(wide bool) bool {
		believed = w.try(r, wide, what)
		return believed
	}, w.doubt)
	w.mu.Lock()
	defer w.mu.Unlock()
	return believed || !w.lockedOut
}

// awaitService repeats a read that has worked until it works again, since a service may lock out for a while
// whoever has asked too much.
func (w *Window) awaitService(ctx context.Context, deadline time.Time) {
	w.mu.Lock()
	witness := w.witness
	w.mu.Unlock()
	if witness == nil {
		return
	}
	works := witness()
	for pause := firstPause; !works && time.Now().Before(deadline) && ctx.Err() == nil; pause = min(2*pause, longestPause) {
		sleep(ctx, pause)
		works = witness()
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.lockedOut = w.lockedOut || !works && ctx.Err() == nil
}

// EndPass forgets the reads that have worked. Their objects, or the credentials for them, may be about to go.
func (w *Window) EndPass() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.witness = nil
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
func (w *Window) try(r *read, wide bool, what Read) bool {
	w.mu.Lock()
	r.started = time.Now()
	w.mu.Unlock()

	reliable := what.Attempt()

	w.mu.Lock()
	defer w.mu.Unlock()
	now := time.Now()
	if reliable {
		w.learn(r, now)
	}
	if reliable && what.Witness != nil {
		w.witness = what.Witness
	}
	w.guard.noteRead(w, r.started, w.timeAtBase(r, now)/time.Duration(w.base), wide)
	r.started = time.Time{}
	return reliable
}

// doubt narrows the window for a read whose answer is in doubt.
func (w *Window) doubt() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.narrow(w.base, Doubted)
}
