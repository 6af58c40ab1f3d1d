// Package turn has the mutex for whatever is held across a request to a backend.
package turn

import "sync"

// Mutex is used as sync.Mutex is. A test's fake clock stands still while a goroutine waits for a sync.Mutex or a
// sync.Once, so a holder that pauses before a retry would never wake. Waiting for this one lets the clock run.
type Mutex struct {
	made  sync.Once
	taken chan struct{}
}

// Lock waits until the mutex is free, and takes it.
func (m *Mutex) Lock() {
	m.made.Do(func() { m.taken = make(chan struct{}, 1) })
	m.taken <- struct{}{}
}

// Unlock frees the mutex.
func (m *Mutex) Unlock() { <-m.taken }
