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
	guard  *Guard
	slots  Slots
	places Slots

	mu      sync.Mutex
	streaks map[Kind]int
}

// NewBypass makes a bypass of some slots.
func NewBypass[Kind comparable](guard *Guard, slots Slots) *Bypass[Kind] {
	return &Bypass[Kind]{guard: guard, slots: slots, places: make(Slots, bypassWidth), streaks: map[Kind]int{}}
}

// Do makes a call that changes nothing, and repeats it if its answer is in doubt.
// The call holds a base slot, unless none is free and the last calls of its kind were all quick.
func (b *Bypass[Kind]) Do(ctx context.Context, kind Kind, call func() (reliable bool)) {
	wide := len(b.slots) == cap(b.slots) && b.isQuick(kind)
	if wide {
		defer b.places.Take()()
		wide = b.isQuick(kind) // the calls that it waited for may have been slow
	}
	b.guard.do(ctx, b.slots, wide, func(bool) bool {
		start := time.Now()
		reliable := call()
		b.count(kind, reliable && time.Since(start) < quickRead)
		return reliable
	}, func() {})
}

func (b *Bypass[Kind]) isQuick(kind Kind) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.streaks[kind] >= quickStreak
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
