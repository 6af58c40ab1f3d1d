package window

import (
	"context"
	"sync"
	"time"
)

const (
	// bypassWidth is the most calls that run beside the base slots.
	bypassWidth = 48
	// quickStreak is how many calls of a kind must be quick in a row to show that the provider answers them by itself.
	quickStreak = 20
)

// Bypass lets calls that wait for no service run beside the base slots, which exist to protect services.
// A provider that has more of them at hand is never idle, and answers them in batches. It is safe for concurrent use.
type Bypass[Kind comparable] struct {
	base     int
	baseSlot func() (free func())
	places   chan struct{}

	mu      sync.Mutex
	streaks map[Kind]int
	entered int  // calls that have taken a place
	left    int  // those of them that have ended
	closed  bool // a call has failed while the bypass was in use
	running sync.WaitGroup
}

// NewBypass makes a bypass of the base slots, of which baseSlot waits for one.
func NewBypass[Kind comparable](base int, baseSlot func() (free func())) *Bypass[Kind] {
	return &Bypass[Kind]{base: base, baseSlot: baseSlot, places: make(chan struct{}, bypassWidth), streaks: map[Kind]int{}}
}

// Do calls attempt as Shield does. It holds a base slot meanwhile, unless the last calls of its kind were all quick.
func (b *Bypass[Kind]) Do(ctx context.Context, kind Kind, attempt func() (reliable bool)) (reliable bool) {
	return b.Shield(ctx, func() bool {
		defer b.admit(kind)()
		start := time.Now()
		reliable := attempt()
		b.count(kind, reliable && time.Since(start) < quickRead)
		return reliable
	})
}

// Shield calls attempt, which changes nothing and reports whether its answer is reliable. If it is not, the calls in
// the bypass may have crowded a service after all. So if there were any, Shield closes the bypass for good, and repeats
// the attempt once those calls would have ended at the base width.
func (b *Bypass[Kind]) Shield(ctx context.Context, attempt func() (reliable bool)) (reliable bool) {
	b.mu.Lock()
	leftBefore := b.left
	b.mu.Unlock()
	if attempt() {
		return true
	}
	if !b.closeIfUsedSince(leftBefore) {
		return false
	}
	start := time.Now()
	b.running.Wait()
	saved := time.Since(start) * bypassWidth / time.Duration(b.base)
	return sleep(ctx, min(max(firstPause, saved), longestPause)) && attempt()
}

// closeIfUsedSince reports whether a call has been in the bypass since that many had left it.
func (b *Bypass[Kind]) closeIfUsedSince(left int) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	used := b.entered > left
	b.closed = b.closed || used
	return used
}

// admit waits for a place in the bypass if calls of this kind may use it, and else for a base slot.
func (b *Bypass[Kind]) admit(kind Kind) (free func()) {
	b.mu.Lock()
	open := b.isOpen(kind)
	b.mu.Unlock()
	if open {
		b.places <- struct{}{}
		if b.enter(kind) {
			return b.leave
		}
		<-b.places // the calls that it waited for were slow
	}
	return b.baseSlot()
}

// isOpen reports whether calls of a kind may use the bypass. The mutex is held.
func (b *Bypass[Kind]) isOpen(kind Kind) bool { return b.streaks[kind] >= quickStreak && !b.closed }

func (b *Bypass[Kind]) enter(kind Kind) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.isOpen(kind) {
		return false
	}
	b.entered++
	b.running.Add(1)
	return true
}

func (b *Bypass[Kind]) leave() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.left++
	b.running.Done()
	<-b.places
}

// count lengthens a kind's streak of quick calls, or ends it.
func (b *Bypass[Kind]) count(kind Kind, quick bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if quick {
		b.streaks[kind]++
	} else {
		b.streaks[kind] = 0
	}
}
