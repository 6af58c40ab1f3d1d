package turn

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestHoldersPauseOneAfterAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mutex Mutex
		var holders sync.WaitGroup
		start := time.Now()
		for range 3 {
			holders.Go(func() {
				mutex.Lock()
				defer mutex.Unlock()
				time.Sleep(time.Second)
			})
		}
		holders.Wait()
		if passed := time.Since(start); passed != 3*time.Second {
			t.Errorf("%s passed on the fake clock, want 3s", passed)
		}
	})
}
