package project

import (
	"context"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/backend/local"
	"loam/internal/diag"
	"loam/internal/engine/change"
	"loam/internal/engine/plan"
	"loam/internal/fsutil"
	"loam/internal/lang/config"
	"loam/internal/project/backends"
	"loam/internal/project/deps"
	"loam/internal/project/planfile"
	"loam/internal/project/variables"
	"loam/internal/state"
	"loam/internal/store"
)

// SavedPlans saves a project's plans, opens them again, and refuses one that no longer fits (saved_guards.go).
// It also carries the rounds of one apply from process to process (saved_rounds.go).
type SavedPlans struct {
	dir       fsutil.Dir
	files     *config.Files // those on disk
	config    *Configuration
	variables *variables.Set
	states    *backends.States
	deps      *deps.Installed
	records   *Records
	checkout  *checkout
	planner   planner
	onDisk    func() *Project // opens the same directory again, without any saved plan

	earlier  []*change.Plan // the rounds before the one that PlanAfterRound has planned
	expected bool           // the next plan will be saved
}

// planner is the part of a project that locks the state and plans.
type planner interface {
	Lock(context.Context) (*store.Session, hcl.Diagnostics)
	Load(context.Context) (Loaded, hcl.Diagnostics)
	Plan(context.Context, plan.Options) (*change.Plan, hcl.Diagnostics)
}

// Expect announces that the next plan will be saved, so that what only a saved plan needs is gathered beside it.
func (s *SavedPlans) Expect() { s.expected = true }

// Save writes what Project.Plan returned to a file that only its owner can read.
func (s *SavedPlans) Save(ctx context.Context, planned *change.Plan, path string) hcl.Diagnostics {
	data, diags := s.Encode(ctx, planned, path)
	if diags.HasErrors() {
		return diags
	}
	return diags.Extend(planfile.Write(s.dir, path, data))
}

// Encode returns what Save would write.
func (s *SavedPlans) Encode(ctx context.Context, planned *change.Plan, path string) ([]byte, hcl.Diagnostics) {
	from, diags := s.origin(ctx)
	if diags.HasErrors() {
		return nil, diags
	}
	from.Earlier = s.earlier
	data, more := s.encodeFrom(ctx, planned, from, path)
	return data, diags.Extend(more)
}

func (s *SavedPlans) encodeFrom(
	ctx context.Context, planned *change.Plan, from planfile.Origin, path string,
) ([]byte, hcl.Diagnostics) {
	codec, diags := s.states.PlanCodec(ctx)
	if diags.HasErrors() {
		return nil, diags
	}
	data, err := planfile.Encode(planned, from, codec)
	return data, diags.Extend(planfile.CannotSave(path, err))
}

// origin describes the project for a plan that has just been made.
func (s *SavedPlans) origin(ctx context.Context) (from planfile.Origin, _ hcl.Diagnostics) {
	loaded, diags := s.planner.Load(ctx)
	if diags.HasErrors() {
		return from, diags
	}
	from.Stamp = loaded.Session.Stamp()
	current, _ := s.states.Store(ctx) // it is locked by now
	inGit := s.checkout.revision(ctx)
	from.Identity, from.RepositoryPath, from.Commit = current.Identity(), inGit.prefix, inGit.commit
	from.Readings = s.states.Readings()
	protected, known := s.records.knownProtected(ctx, loaded.Session.State())
	from.KnowsProtected = known
	for at := range protected {
		from.Protected = append(from.Protected, at.String())
	}
	slices.Sort(from.Protected)
	from.Sources = s.files.Sources()
	from.ModuleDirs = map[string]string{}
	for module := range loaded.Config.Walk() {
		from.ModuleDirs[module.Path.String()] = module.Dir
	}
	var more hcl.Diagnostics
	from.Backend, more = s.states.Describe(ctx)
	diags = diags.Extend(more)
	from.Workspace, more = s.states.Workspaces.Current()
	diags = diags.Extend(more)
	from.DefaultRegistry, more = s.deps.DefaultRegistry()
	diags = diags.Extend(more)
	from.Selections, more = s.deps.Selections()
	return from, diags.Extend(more)
}

// Open reads a saved plan. From then on the project's configuration and variables are the plan's,
// whatever is on disk, so it comes before any other use of them.
func (s *SavedPlans) Open(ctx context.Context, path string) (*change.Plan, hcl.Diagnostics) {
	data, diags := planfile.Read(s.dir, path)
	if diags.HasErrors() {
		return nil, diags
	}
	return s.Use(ctx, path, data)
}

// OpenPlanOrState is Open for a file that may be a state instead. It returns one of the two.
func (s *SavedPlans) OpenPlanOrState(ctx context.Context, path string) (*change.Plan, *state.State, hcl.Diagnostics) {
	data, diags := planfile.Read(s.dir, path)
	if diags.HasErrors() {
		return nil, nil, diags
	}
	planned, diags := s.Use(ctx, path, data)
	if !diags.HasErrors() || change.IsFile(data) || change.IsTerraformFile(data) {
		return planned, nil, diags
	}
	file, more := s.states.FileStore(ctx, local.Config{InPath: path})
	if more.HasErrors() {
		return nil, nil, more
	}
	stored, err := file.Read(ctx)
	if err != nil {
		return nil, nil, diags.Extend(diag.FromErr("Cannot read "+path+" as a state either", err))
	}
	return nil, stored, more
}

// Use is Open for the content of a file.
func (s *SavedPlans) Use(ctx context.Context, path string, data []byte) (*change.Plan, hcl.Diagnostics) {
	data, diags := s.decrypt(ctx, path, data)
	if diags.HasErrors() {
		return nil, diags
	}
	planned, from, diags := planfile.Decode(data, path)
	if diags.HasErrors() {
		return nil, diags
	}
	s.config.useSaved(from)
	s.variables.UseSaved(planned)
	return planned, nil
}

// decrypt takes its keys from the configuration on disk, since the plan's own is inside.
// A plan in the clear needs no configuration, unless there is one that demands encryption.
func (s *SavedPlans) decrypt(ctx context.Context, path string, data []byte) ([]byte, hcl.Diagnostics) {
	if change.IsTerraformFile(data) {
		return data, nil
	}
	onDisk := s.onDisk()
	_, diags := onDisk.Config.Root(ctx)
	if diags.HasErrors() && change.IsFile(data) {
		return data, nil
	}
	codec, diags := onDisk.States.PlanCodec(ctx)
	if diags.HasErrors() {
		return nil, diags
	}
	data, err := planfile.Decrypt(data, codec)
	return data, diag.FromErr("Cannot decrypt the plan "+path, err)
}

// UseBackend makes the backend that of the saved plan which is open. It comes before any use of the state.
func (s *SavedPlans) UseBackend() hcl.Diagnostics {
	return s.states.UseSaved(s.config.saved.Backend, s.config.saved.Workspace)
}
