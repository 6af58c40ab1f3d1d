package project

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/addr"
	"loam/internal/backend"
	"loam/internal/diag"
	"loam/internal/engine/change"
	"loam/internal/git"
	"loam/internal/provider/builtin"
	"loam/internal/store"
)

// loadForApply is Project.Load for the apply of a saved plan. It refuses a plan that would not do what it says.
func (s *SavedPlans) loadForApply(ctx context.Context, planned *change.Plan) (Loaded, hcl.Diagnostics) {
	if diags := s.UseBackend(); diags.HasErrors() {
		return Loaded{}, diags
	}
	if runner, diags := s.states.Runner(ctx); runner != nil {
		return Loaded{}, diags.Extend(diag.Errorf(diag.Nowhere(), "The plan was not made on the server",
			"This workspace's applies run on %s, from plans made there. Make a new plan.", runner.Host()))
	}
	if diags := s.checkPlace(ctx); diags.HasErrors() {
		return Loaded{}, diags
	}
	loaded, diags := s.planner.Load(ctx)
	if diags.HasErrors() {
		return loaded, diags
	}
	diags = diags.Extend(s.checkUnchanged(planned, loaded))
	if diags.HasErrors() {
		return loaded, diags
	}
	var (
		reading sync.WaitGroup
		moves   hcl.Diagnostics
	)
	touched := touchedBy(planned)
	reading.Go(func() { moves = s.records.CheckMoves(ctx, touched) })
	reading.Go(func() { _, _ = s.records.protectionRecord(ctx) })
	diags = diags.Extend(s.checkOtherStates(ctx))
	s.keepLaterProtection(ctx, planned, loaded)
	diags = diags.Extend(s.checkProtection(ctx, planned, loaded.Session))
	reading.Wait()
	return loaded, diags.Extend(moves)
}

// checkUnchanged refuses the saved plan if the state, the providers or the variables are no longer the same.
func (s *SavedPlans) checkUnchanged(planned *change.Plan, loaded Loaded) hcl.Diagnostics {
	if s.config.saved.Applied {
		return diag.Errorf(diag.Nowhere(), "This round has been applied",
			"The file is the record that -round-out wrote. To plan the next round, give it to plan as -after-round.")
	}
	if diags := s.config.saved.CheckState(loaded.Session); diags.HasErrors() {
		return diags
	}
	selections, _ := s.deps.Selections() // the engine could not have loaded with an error here
	if diags := s.config.saved.CheckProviders(selections); diags.HasErrors() {
		return diags
	}
	return s.variables.CheckSaved(loaded.Config, planned)
}

func anotherState(why string, args ...any) hcl.Diagnostics {
	return diag.Errorf(diag.Nowhere(), "The plan is for another state",
		"%s Nothing was applied. Apply it where it was made, or make a new plan here.", fmt.Sprintf(why, args...))
}

// checkPlace refuses the saved plan if this directory uses another state than the plan's. It takes no lock.
func (s *SavedPlans) checkPlace(ctx context.Context) hcl.Diagnostics {
	planned, diags := s.states.Store(ctx)
	if diags.HasErrors() {
		return diags
	}
	onDisk := s.onDisk()
	own, differs := onDisk.States.OtherThanSaved(ctx, s.config.saved.Backend)
	if differs && own != planned.Identity() {
		return anotherState("It was made for %s, and this directory uses %s.", planned.Location(), own)
	}
	was := s.config.saved.Identity
	switch {
	case was == "" || was == planned.Identity():
		return diags
	case planned.IsLocalFile() && s.isSameProject(ctx, onDisk):
		return diags
	case !planned.IsLocalFile() && s.config.saved.Stamp.Lineage != "":
		// The environment leads to it by another way, such as a tunnel. The stamp tells whether it is the same state.
		return diags
	}
	return anotherState("It was made for %s, and this directory uses %s.", was, planned.Location())
}

// isSameProject reports whether this directory is a checkout of the one that the saved plan was made in.
// A local state lies elsewhere in each checkout, so its place cannot tell.
func (s *SavedPlans) isSameProject(ctx context.Context, onDisk *Project) bool {
	if was := s.config.saved.RepositoryPath; was != "" {
		if now := git.Find(ctx, s.dir.Join(".")).Prefix; now != "" {
			return now == was
		}
	}
	if s.config.saved.Stamp.Lineage != "" { // the stamp will tell
		return true
	}
	root, _ := onDisk.Config.Root(ctx)
	if root == nil {
		return false
	}
	texts := s.files.Sources()
	differs := func(name string) bool { return !bytes.Equal(texts[name], s.config.saved.Sources[name]) }
	return !slices.ContainsFunc(root.Files, differs)
}

// checkOtherStates refuses the saved plan if an output that it read from another state has changed since.
func (s *SavedPlans) checkOtherStates(ctx context.Context) (diags hcl.Diagnostics) {
	for _, was := range s.config.saved.Readings {
		now, err := s.states.ReadAgain(ctx, was)
		if errors.Is(err, backend.ErrDenied) { // the credentials of an apply need not reach what only a plan reads
			diags = diags.Extend(diag.Warnf(diag.Nowhere(), "Another state is not checked",
				"The outputs that %s read may have changed since the plan was made: %s.", was.Reader, err))
			continue
		}
		if err != nil {
			return diag.Errorf(diag.Nowhere(), "Cannot tell whether the saved plan is stale",
				"It has outputs from %s, whose state cannot be read again: %s. Nothing was applied.", was.Reader, err)
		}
		changed := changedOutputs(was, now, s.config.saved.UsedOutputs(was.Reader))
		if len(changed) > 0 {
			return diag.Errorf(diag.Nowhere(), "Saved plan is stale",
				"These outputs, which %s read from %s, have changed since the plan was made: %s. "+
					"Nothing was applied. Make a new plan.", was.Reader, now.Location, strings.Join(changed, ", "))
		}
	}
	return diags
}

func changedOutputs(was, now builtin.Reading, used func(name string) bool) (changed []string) {
	all := map[string]string{}
	maps.Copy(all, was.Digests)
	maps.Copy(all, now.Digests)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if was.Digests[name] != now.Digests[name] && used(name) {
			changed = append(changed, name)
		}
	}
	return changed
}

// keepLaterProtection keeps a saved plan from lifting or overriding the protection that has been recorded since it was made.
// A plan of the first release knows of none, and does not even say which of its own blocks have prevent_destroy.
func (s *SavedPlans) keepLaterProtection(ctx context.Context, planned *change.Plan, loaded Loaded) {
	isOfFirstRelease := s.config.saved.Identity == ""
	if !s.config.saved.KnowsProtected && !isOfFirstRelease {
		return
	}
	later, _ := s.records.knownProtected(ctx, loaded.Session.State())
	for _, address := range s.config.saved.Protected {
		if at, err := addr.ParseInstance(address); err == nil {
			delete(later, at)
		}
	}
	for _, c := range planned.Resources {
		if block := loaded.Config.Resource(c.Addr.Block()); isOfFirstRelease && block != nil {
			c.Protected = block.PreventDestroy
		}
		if later[c.Previous] && c.Addr.Deposed == "" {
			c.Protected, c.UnlessProtected = true, c.Action.Deletes()
		}
	}
}

// checkProtection refuses a saved plan that destroys an object which has been protected since.
// The stamp does not show that, since an apply that only adds prevent_destroy writes no state.
func (s *SavedPlans) checkProtection(ctx context.Context, planned *change.Plan, session *store.Session) (diags hcl.Diagnostics) {
	if !slices.ContainsFunc(planned.Resources, func(c *change.Resource) bool { return c.UnlessProtected }) {
		return nil
	}
	protected, err := s.records.protectedIn(ctx, session.State())()
	if err != nil {
		return diag.FromErr("Cannot tell which objects are protected", err)
	}
	for _, c := range planned.Resources {
		if c.UnlessProtected && protected[c.Previous] {
			diags = diags.Extend(diag.Errorf(diag.Nowhere(), "A protected object would be destroyed",
				"%s was applied with prevent_destroy = true, which the saved plan did not know. Nothing was applied. "+
					"If that is meant, make a new plan with -allow-destroy='%[1]s'.", c.Addr))
		}
	}
	return diags
}
