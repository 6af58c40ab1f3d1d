package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// Go collects first at 4 MB times this, so a short command never does.
	startingPercent = 200
	// garbageAllowance is how much garbage a small heap may gather.
	garbageAllowance = 48 << 20
	// Past largeHeap, memory is dearer than time.
	largeHeap    = 512 << 20
	largePercent = 50
)

// paceCollector sets the pace of garbage collection by the size of the heap, anew after each collection, unless the
// user has set one.
func paceCollector() {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	var pace func(percent int)
	pace = func(percent int) {
		debug.SetGCPercent(percent)
		runtime.AddCleanup(new(*int), func(live []metrics.Sample) {
			metrics.Read(live)
			if size := live[0].Value.Uint64(); size > largeHeap {
				pace(largePercent)
			} else {
				pace(min(startingPercent, max(100, int(100*garbageAllowance/(size+1)))))
			}
		}, []metrics.Sample{{Name: "/gc/heap/live:bytes"}})
	}
	pace(startingPercent)
}
