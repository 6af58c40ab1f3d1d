package lazy

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/hcl/v2"
)

func TestSecondCallerWaitsForALoadThatPauses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var value Value[string]
		pausing := func() (string, hcl.Diagnostics) {
			time.Sleep(time.Second)
			return "first", hcl.Diagnostics{{Severity: hcl.DiagWarning}, {Severity: hcl.DiagError}}
		}
		go func() { _, _ = value.Get(pausing) }()
		synctest.Wait()
		got, diags := value.Get(func() (string, hcl.Diagnostics) { return "second", nil })
		if got != "first" || len(diags) != 1 || !diags.HasErrors() {
			t.Errorf("got %q and %v, want the first load's value and only its error", got, diags)
		}
	})
}
