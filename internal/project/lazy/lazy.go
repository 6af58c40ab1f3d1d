// Package lazy holds a value that is loaded when it is first needed.
package lazy

import (
	"slices"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/diag"
	"loam/internal/turn"
)

// Value is loaded once. The zero value is ready for use, by any goroutine.
type Value[T any] struct {
	mu     turn.Mutex
	loaded bool
	value  T
	diags  hcl.Diagnostics
}

// Get returns what the first caller's load returned. Every caller gets its errors, but only the first its warnings.
func (v *Value[T]) Get(load func() (T, hcl.Diagnostics)) (T, hcl.Diagnostics) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.loaded {
		return v.value, diag.Errors(v.diags)
	}
	v.loaded = true
	v.value, v.diags = load()
	return v.value, slices.Clone(v.diags)
}
