package window

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

const (
	base    = 10
	objects = 600
	trip    = 100 * time.Millisecond
)

// service answers one read of an object, on the test's own clock, and reports whether it succeeded.
type service func(object int) bool

// readAll reads every object through a window, and returns the window, the time taken and the failures that were believed.
func readAll(t *testing.T, read service) (w *Window, took time.Duration, failed int) {
	windows, took, failed := readThrough(t, 1, read)
	return windows[0], took, failed
}

// readThrough is readAll with several windows, which share their slots and their guard.
func readThrough(t *testing.T, count int, read service) (windows []*Window, took time.Duration, failed int) {
	guard, slots := new(Guard), make(Slots, base)
	for range count {
		windows = append(windows, New(guard, slots))
	}
	start := time.Now()
	var failures atomic.Int64
	var all sync.WaitGroup
	for i := range objects {
		all.Go(func() {
			ok := false
			attempt := func() bool {
				ok = read(i)
				return ok
			}
			believed := windows[i%count].Do(t.Context(), Read{fmt.Sprint(i % 3), attempt, func() bool { return read(i) }})
			if !ok && believed {
				failures.Add(1)
			}
		})
		synctest.Wait()
	}
	all.Wait()
	return windows, time.Since(start), int(failures.Load())
}

// atBase is how long the reads take ten at a time.
const atBase = objects * trip / base

// quota allows a rate of requests, with a second's worth to spare, and counts those that it turns away.
type quota struct {
	mu           sync.Mutex
	rate, tokens float64
	at           time.Time
	refused      int
}

func (q *quota) take() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.tokens, q.at = min(q.rate, q.tokens+time.Since(q.at).Seconds()*q.rate), time.Now()
	if q.tokens < 1 {
		q.refused++
		return false
	}
	q.tokens--
	return true
}

func TestReadsWidenOnADistantService(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// Types differ in their usual time, and one read in fifty is very slow for no reason.
		w, took, failed := readAll(t, func(i int) bool {
			time.Sleep(trip / 2 * time.Duration(1+i%3))
			if i%50 == 49 {
				time.Sleep(4 * trip)
			}
			return true
		})
		if peak, narrowings := w.History(); peak != Widest || len(narrowings) > 0 || failed > 0 || took > atBase/3 {
			t.Errorf("peak %d, narrowings %v, %d failed, in %s", peak, narrowings, failed, took)
		}
	})
}

func TestQuickReadsWidenOnlyWhileTheyStayQuick(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		worker := make(chan struct{}, 1)
		w, _, _ := readAll(t, func(int) bool {
			worker <- struct{}{}
			time.Sleep(time.Millisecond)
			<-worker
			return true
		})
		if peak, _ := w.History(); peak <= base || peak >= Widest {
			t.Errorf("%d ran at once", peak)
		}
	})
}

func TestAServiceThatThrottlesByDelayIsNotCrowded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		workers := make(chan struct{}, 12)
		w, took, _ := readAll(t, func(int) bool {
			workers <- struct{}{}
			time.Sleep(trip)
			<-workers
			return true
		})
		if peak, _ := w.History(); peak > 40 || took > atBase {
			t.Errorf("%d ran at once, in %s", peak, took)
		}
	})
}

func TestAProviderThatRetriesIsSeldomTurnedAway(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := &quota{rate: 110}
		w, took, _ := readAll(t, func(i int) bool {
			random := rand.New(rand.NewPCG(1, uint64(i)))
			for !q.take() {
				time.Sleep(trip + time.Duration(random.Int64N(int64(2*time.Second))))
			}
			time.Sleep(trip)
			return true
		})
		_, narrowings := w.History()
		if len(narrowings) == 0 || narrowings[0].Reason != Slowed || q.refused > objects/5 || took > atBase*5/4 {
			t.Errorf("%d were turned away, in %s; narrowings %v", q.refused, took, narrowings)
		}
	})
}

func TestNoReadFailsThatWouldSucceedAtTheBase(t *testing.T) {
	services := map[string]func() service{
		"a rate": func() service {
			q := &quota{rate: 110}
			return func(int) bool {
				ok := q.take()
				time.Sleep(trip)
				return ok
			}
		},
		"refused connections": func() service {
			var open atomic.Int64
			return func(int) bool {
				defer open.Add(-1)
				if open.Add(1) > base {
					return false
				}
				time.Sleep(trip)
				return true
			}
		},
		"refused connections, among reads of any length": func() service {
			var open atomic.Int64
			return func(i int) bool {
				defer open.Add(-1)
				if open.Add(1) > base {
					return false
				}
				time.Sleep(5*trip + time.Duration(i*7919%400)*time.Millisecond)
				return true
			}
		},
		"a lockout": func() service {
			q := &quota{rate: 110}
			var until atomic.Int64
			return func(int) bool {
				locked := time.Now().UnixNano() < until.Load()
				if !locked && !q.take() {
					locked = true
					until.Store(time.Now().Add(30 * time.Second).UnixNano())
				}
				time.Sleep(trip)
				return !locked
			}
		},
		"a quota for each three seconds": func() service {
			var used [100]atomic.Int64
			start := time.Now()
			return func(int) bool {
				ok := used[time.Since(start)/(3*time.Second)].Add(1) <= 310
				time.Sleep(trip)
				return ok
			}
		},
	}
	for name, newService := range services {
		for _, count := range []int{1, 3} {
			t.Run(fmt.Sprint(name, ", windows: ", count), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					windows, _, failed := readThrough(t, count, newService())
					_, narrowings := windows[0].History()
					if failed > 0 || windows[0].lockedOut || count == 1 && (len(narrowings) != 1 || narrowings[0].Reason != Doubted) {
						t.Errorf("%d failed; narrowings %v", failed, narrowings)
					}
				})
			})
		}
	}
}

func TestManyRealFailuresAreSeldomRepeated(t *testing.T) {
	for name, fails := range map[string]func(i int) bool{
		"in a row":       func(i int) bool { return i >= 30 },
		"among the rest": func(i int) bool { return i >= 30 && i%2 == 0 },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var calls atomic.Int64
				_, took, _ := readAll(t, func(i int) bool {
					calls.Add(1)
					time.Sleep(trip)
					return !fails(i)
				})
				if calls.Load() > objects*11/10 || took > atBase*5/4 {
					t.Errorf("%d calls in %s", calls.Load(), took)
				}
			})
		})
	}
}

func TestARealFailureIsReported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, took, failed := readAll(t, func(i int) bool {
			time.Sleep(trip)
			return i != 300
		})
		if failed != 1 || took > atBase*5/4 {
			t.Errorf("%d failed, in %s", failed, took)
		}
	})
}

func TestAFailureBeforeAnyWideningIsNotTriedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int64
		_, _, failed := readAll(t, func(int) bool {
			calls.Add(1)
			time.Sleep(trip)
			return false
		})
		if failed != objects || calls.Load() != objects {
			t.Errorf("%d failed, after %d calls", failed, calls.Load())
		}
	})
}

func TestALockoutIsNeverTakenForAFailureOfTheObjects(t *testing.T) {
	for _, lasts := range []time.Duration{30 * time.Second, time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			var reads, refused atomic.Int64
			var since atomic.Pointer[time.Time]
			_, _, failed := readThrough(t, 2, func(i int) bool {
				time.Sleep(trip)
				if i%2 == 1 || reads.Add(1) < 100 { // the second window's service never minds
					return true
				}
				since.CompareAndSwap(nil, new(time.Now()))
				if time.Since(*since.Load()) < lasts {
					refused.Add(1)
					return false
				}
				return true
			})
			if failed > 0 || refused.Load() == 0 {
				t.Errorf("in a lockout of %s, %d of %d refusals were believed", lasts, failed, refused.Load())
			}
		})
	}
}
