package window

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"loam/internal/limit"
)

const (
	firstPause, longestPause = 250 * time.Millisecond, 8 * time.Second
	// longestRest bounds the wait for the time that widening has saved, and again that for a service to answer.
	longestRest = time.Minute
	// longestRestBeforeChanges is shorter, because nothing has gone wrong when it is taken.
	longestRestBeforeChanges = 10 * time.Second
	// mostRests is how many rests a command takes before it keeps to the base slots.
	mostRests = 3
	// mostPrograms is how many local programs the reads of a command run at once, in all its roots.
	mostPrograms = 10
)

// Guard keeps wide calls, those that hold no base slot, from changing any answer.
//
// An error, or something that is missing, may be how a service turns away too many requests. Such an answer is believed
// only if no wide call has run since the last rest. Otherwise the call is repeated after a rest, in which no call begins:
// the wide ones end, the time that they have saved passes, and in each window a read that has worked must work again.
//
// One guard serves all the windows and bypasses of a command, since any of them may reach the same service.
// The zero value is ready for concurrent use.
type Guard struct {
	wide sync.WaitGroup // the wide calls that are running

	mu       sync.Mutex
	begun    int              // how many wide calls have begun
	rested   int              // how many had begun before the last rest
	rests    []Rest           // those that have ended
	waits    []Rest           // before changes
	resting  chan struct{}    // closed when the present rest ends; nil if there is none
	holds    int              // calls that need the others to be narrow
	heldFor  Reason           // of the last hold
	frozen   bool             // a service has failed a call that it later answered
	due      time.Time        // when the reads so far would have ended at the base width
	lastWide time.Time        // when a wide read last ended
	reading  map[*Window]bool // the windows that have read since the last rest
	programs Slots            // made when the first one runs
}

// attempt makes a call, and reports whether its answer is reliable.
type attempt func(wide bool) (reliable bool)

// do makes a call, wide if it asks for that and may be, and else in one of the slots.
// If its answer is in doubt, do calls doubted, and repeats it after a rest.
func (g *Guard) do(ctx context.Context, slots Slots, wantsWide bool, call attempt, doubted func()) {
	if reliable, calm := g.try(ctx, slots, wantsWide, call); reliable || calm {
		return
	}
	doubted()
	g.repeat(ctx, func() bool {
		reliable, _ := g.try(ctx, slots, false, call)
		return reliable
	})
}

// repeat makes a call whose answer is in doubt once more, after a rest.
func (g *Guard) repeat(ctx context.Context, call func() (reliable bool)) {
	defer g.hold(Doubted)()
	if !g.rest(ctx, Doubted) {
		return
	}
	if recovered := call(); recovered {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.frozen = true
	}
}

// Narrowly makes a call that changes nothing in one of the slots, and repeats it if its answer is in doubt.
func (g *Guard) Narrowly(ctx context.Context, slots Slots, call func() (reliable bool)) {
	g.do(ctx, slots, false, func(bool) bool { return call() }, func() {})
}

// Promptly is Narrowly for a call that must not wait. Its first attempt takes no slot, and begins even during a rest.
func (g *Guard) Promptly(ctx context.Context, call func() (reliable bool)) {
	g.mu.Lock()
	rested := g.rested
	g.mu.Unlock()
	if reliable := call(); !reliable && !g.calmSince(rested) {
		g.repeat(ctx, call)
	}
}

// Once makes a call that cannot be repeated, in one of the slots, when no wide call can affect it.
func (g *Guard) Once(ctx context.Context, slots Slots, call func()) {
	defer g.hold(Unrepeated)()
	g.rest(ctx, Unrepeated)
	defer slots.Take()()
	call()
}

// AdmitProgram waits until one more local program may run, and returns what tells of its end.
func (g *Guard) AdmitProgram() (ended func()) {
	g.mu.Lock()
	if g.programs == nil {
		g.programs = make(Slots, mostPrograms)
	}
	g.mu.Unlock()
	return g.programs.Take()
}

// AwaitQuota comes before changes, which cannot be repeated. It waits while wide reads may have used up a quota.
func (g *Guard) AwaitQuota(ctx context.Context) {
	g.mu.Lock()
	start := time.Now()
	wait := min(g.due.Sub(start), g.lastWide.Add(longestRestBeforeChanges).Sub(start))
	g.mu.Unlock()
	if wait <= 0 {
		return
	}
	defer limit.Suspend()()
	sleep(ctx, wait)
	g.mu.Lock()
	defer g.mu.Unlock()
	g.waits = append(g.waits, Rest{At: start, Took: time.Since(start), Reason: Unrepeated})
}

// try makes one attempt. It is calm if no wide call has run between the last rest and its end.
func (g *Guard) try(ctx context.Context, slots Slots, wantsWide bool, call attempt) (reliable, calm bool) {
	if wantsWide && g.beginWide() {
		defer g.wide.Done()
		return call(true), false
	}
	defer slots.Take()()
	rested := g.awaitRest(ctx)
	reliable = call(false)
	return reliable, g.calmSince(rested)
}

// calmSince reports whether no wide call has begun since some number of them had had their rest.
func (g *Guard) calmSince(rested int) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.begun == rested
}

func (g *Guard) beginWide() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.allowsWide() {
		return false
	}
	g.begun++
	g.wide.Add(1)
	return true
}

// allowsWide reports whether a wide call may begin. The mutex is held.
func (g *Guard) allowsWide() bool { return g.holds == 0 && !g.frozen && len(g.rests) < mostRests }

// obstacle tells why no wide call may begin. It is "" if one may.
func (g *Guard) obstacle() Reason {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.allowsWide() {
		return ""
	}
	return g.heldFor
}

// hold keeps wide calls from beginning until it is released.
func (g *Guard) hold(why Reason) (release func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.holds++
	g.heldFor = why
	return func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.holds--
	}
}

// awaitRest waits for the end of a rest, if there is one, and returns how many wide calls have had theirs.
func (g *Guard) awaitRest(ctx context.Context) (rested int) {
	g.mu.Lock()
	resting := g.resting
	g.mu.Unlock()
	if resting != nil {
		select {
		case <-resting:
		case <-ctx.Done():
		}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.rested
}

// rest takes a rest if one is due, or joins one that has begun. It reports whether ctx goes on. The caller has a hold.
func (g *Guard) rest(ctx context.Context, why Reason) bool {
	g.mu.Lock()
	leads := g.resting == nil && g.begun > g.rested
	if leads {
		g.resting = make(chan struct{})
	}
	g.mu.Unlock()
	if leads {
		g.lead(ctx, why)
	}
	g.awaitRest(ctx)
	return ctx.Err() == nil
}

// lead carries out the rest that has just been announced.
func (g *Guard) lead(ctx context.Context, why Reason) {
	defer g.endRest(time.Now(), why)
	defer limit.Suspend()()
	g.wide.Wait()
	g.mu.Lock()
	saved, windows := time.Until(g.due), slices.Collect(maps.Keys(g.reading))
	if g.lastWide.IsZero() { // only questions were wide
		windows = nil
	}
	g.mu.Unlock()
	sleep(ctx, min(max(saved+saved/4, firstPause), longestRest))
	deadline := time.Now().Add(longestRest)
	for _, w := range windows {
		w.awaitService(ctx, deadline)
	}
}

func (g *Guard) endRest(start time.Time, why Reason) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.rests = append(g.rests, Rest{At: start, Took: time.Since(start), Reason: why})
	g.rested, g.reading = g.begun, nil
	close(g.resting)
	g.resting = nil
}

// noteRead counts a read towards the time that widening has saved. share is how long it would hold up the base slots.
func (g *Guard) noteRead(by *Window, started time.Time, share time.Duration, wide bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch ahead := g.due.After(started); {
	case ahead:
		g.due = g.due.Add(share)
	case wide:
		g.due = started.Add(share)
	}
	if wide {
		g.lastWide = time.Now()
	}
	if g.reading == nil {
		g.reading = map[*Window]bool{}
	}
	g.reading[by] = true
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
