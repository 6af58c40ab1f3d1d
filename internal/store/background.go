package store

import (
	"sync"
	"time"
)

// signal wakes one goroutine, and never blocks whoever raises it.
type signal chan struct{}

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// background is goroutines that are told to end together.
type background struct {
	sync.WaitGroup
	done chan struct{}
}

func newBackground() *background { return &background{done: make(chan struct{})} }

// await waits for the signal, and reports false if the end comes first.
func (b *background) await(s signal) bool {
	select {
	case <-s:
		return true
	case <-b.done:
		return false
	}
}

// rest waits for a while, and reports false if the end comes first.
func (b *background) rest(pause time.Duration) bool {
	select {
	case <-time.After(pause):
		return true
	case <-b.done:
		return false
	}
}

// ended reports whether the goroutines have been told to end.
func (b *background) ended() bool {
	select {
	case <-b.done:
		return true
	default:
		return false
	}
}

// end tells the goroutines to end, and waits for them.
func (b *background) end() {
	close(b.done)
	b.Wait()
}
