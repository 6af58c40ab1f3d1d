package roots

import (
	"github.com/zclconf/go-cty/cty"

	"loam/internal/engine/propose"
	"loam/internal/state"
)

// storedOutputs is what a root's state says of its own outputs, and of those of its sources.
type storedOutputs struct {
	own    map[string]state.Output
	edited bool // the configuration no longer gives them
	read   []readOutputs
}

// readOutputs is the object of a source's outputs, as a terraform_remote_state last read them.
type readOutputs struct {
	source  *Root
	outputs cty.Value
}

// noteLags marks the roots whose outputs are not what their readers were made from, as far as this one's state tells.
func (r *Root) noteLags() {
	if r.stored.edited {
		r.readersLag.Store(true)
	}
	for _, read := range r.stored.read {
		if !read.isCurrent() {
			for _, source := range upstream([]*Root{read.source}) { // it may have passed their outputs on
				source.readersLag.Store(true)
			}
		}
	}
}

func (r readOutputs) isCurrent() bool {
	if r.outputs.IsNull() || !r.outputs.Type().IsObjectType() {
		return false
	}
	for name, value := range r.outputs.AsValueMap() {
		current, found := r.source.stored.own[name]
		if !found || !propose.Same(value, current.Value) {
			return false
		}
	}
	return true
}
