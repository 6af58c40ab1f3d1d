package window

import (
	"slices"
	"time"
)

// Reason is why a window narrowed, or why a rest was taken.
type Reason string

// The reasons.
const (
	Slowed     Reason = "slowed"     // reads took twice their usual time
	Doubted    Reason = "doubted"    // a call failed, or a read found something missing
	Unrepeated Reason = "unrepeated" // a call was due that cannot be repeated
)

// Narrowing is one time that a window narrowed.
type Narrowing struct {
	At       time.Time
	From, To int
	Reason   Reason
}

// Rest is one time that no read or question could begin.
type Rest struct {
	At     time.Time
	Took   time.Duration
	Reason Reason
}

// History tells how many reads ran at once at most, and when the window narrowed.
func (w *Window) History() (peak int, narrowings []Narrowing) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.peak, slices.Clone(w.narrowings)
}

// Rests lists the rests that have ended, and then the waits before changes.
func (g *Guard) Rests() []Rest {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Concat(g.rests, g.waits)
}
