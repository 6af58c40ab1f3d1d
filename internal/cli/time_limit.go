package cli

import (
	"cmp"
	"fmt"
	"os"
	"runtime/metrics"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/diag"
	"loam/internal/limit"
)

const (
	timeVariable   = "LOAM_COMPUTE_LIMIT"
	defaultTime    = "5m"
	sampleInterval = 250 * time.Millisecond
)

// watchTime stops a command that computes for too long without finishing anything. It counts the samples at which the
// process is busy, so neither waiting nor a machine's sleep adds to them.
func (c *invocation) watchTime() hcl.Diagnostics {
	setting := cmp.Or(os.Getenv(timeVariable), defaultTime)
	most, err := time.ParseDuration(setting)
	if err != nil || most < time.Second {
		return diag.Errorf(diag.Nowhere(), "Invalid "+timeVariable,
			"%q is not a time of a second or more, such as 30m.", setting)
	}
	go func() {
		var spent time.Duration
		for last := limit.Progress(); spent <= most; time.Sleep(sampleInterval) {
			if now := limit.Progress(); now != last {
				last, spent = now, 0
			} else if othersAreBusy() {
				spent += sampleInterval
			}
		}
		c.stopAtOnce(fmt.Sprintf("%s has taken more than the limit of %s to compute. "+
			"Look for loops inside loops, or a number that is larger than you meant, or raise %s.",
			culprit(), setting, timeVariable))
	}()
	return nil
}

func othersAreBusy() bool {
	samples := []metrics.Sample{{Name: "/sched/goroutines/running:goroutines"},
		{Name: "/sched/goroutines/runnable:goroutines"}}
	metrics.Read(samples)
	return samples[0].Value.Uint64()+samples[1].Value.Uint64() > 1
}

func culprit() string {
	var places []string
	for _, at := range limit.Unfinished() {
		places = append(places, fmt.Sprintf("%s:%d", at.Filename, at.Start.Line))
	}
	if len(places) == 0 {
		return "One value"
	}
	slices.Sort(places)
	return "The expression at " + strings.Join(slices.Compact(places), " or ")
}
