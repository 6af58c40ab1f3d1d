package window

// Slots is the base slots of one engine, of which each provider call holds one unless it is wide.
type Slots chan struct{}

// Take waits for a slot, and returns what frees it.
func (s Slots) Take() (free func()) {
	s <- struct{}{}
	return func() { <-s }
}
