package plan

import (
	"cmp"
	"context"

	"github.com/zclconf/go-cty/cty"

	"loam/internal/addr"
	"loam/internal/engine/change"
	"loam/internal/lang/eval"
	"loam/internal/state"
)

// Options say what to plan.
type Options struct {
	Mode           change.Mode // Normal if empty
	State          *state.State
	Variables      map[string]cty.Value // of the root module, as they were given
	SkipRefresh    bool
	RefreshChanged bool // only what would change is refreshed, and what that depends on
	Targets        []addr.Pattern
	Excludes       []addr.Pattern
	Replace        []addr.Instance
	Invoke         []addr.Target  // actions to run, and nothing else
	callers        []addr.Pattern // with Invoke, what Targets had: it picks the callers of the actions, and narrows nothing

	// CreateMissing plans a create for an import block whose provider finds no object.
	CreateMissing bool

	// Protected, if set, tells which instances of State were applied with prevent_destroy.
	// It is asked only if that matters.
	Protected func() (map[addr.Instance]bool, error)
	// AllowDestroy lifts the protection of the instances that match, whether or not prevent_destroy is still written.
	AllowDestroy []addr.Pattern
	// MaxDestroy, if set, is the most objects that all the rounds of the command may destroy or replace.
	MaxDestroy *int
	// MayForget leaves out the warning that a destroy only forgets some objects.
	MayForget bool

	// NoDefer makes it an error that a block cannot be planned before others are applied.
	NoDefer bool
	// Earlier are the plans of the same command that have been applied, in order. This plan takes up what the
	// last of them deferred, and neither refreshes nor plans the rest again.
	Earlier []*change.Plan
	// Roots, if set, tells of the other roots that are planned with this one.
	Roots OtherRoots

	// Inspect, if set, is called after the walk, even a failed one, while values can still be evaluated.
	Inspect func(*eval.Walk)
	// Generated is the text of the blocks that were written for this plan's imports.
	Generated map[addr.Instance]string
	// Review, if set, is called with a normal plan of the whole configuration that has no errors.
	Review func(context.Context, *Planner)
}

// OtherRoots is what a plan needs to know of the roots that were planned before it.
type OtherRoots interface {
	// ReadBy gives the root whose state a terraform_remote_state has just read, or nil if it is none of them.
	ReadBy(reader addr.Instance) *OtherRoot
	// Before lists the roots that this one depends on as a whole.
	Before() []*OtherRoot
}

// OtherRoot is another root with its plan for this round.
type OtherRoot struct {
	Name string
	Plan *change.Plan
}

// CoversAll reports whether the options ask for a first, normal plan of the whole configuration.
func (o *Options) CoversAll() bool {
	narrowed := len(o.Targets)+len(o.Excludes)+len(o.Invoke)+len(o.Earlier) > 0
	return !narrowed && cmp.Or(o.Mode, change.Normal) == change.Normal
}

func (o *Options) defers() bool { return o.Mode == change.Normal && !o.NoDefer }
