package roots

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/addr"
	"loam/internal/crypt"
	"loam/internal/diag"
	"loam/internal/engine/apply"
	"loam/internal/fsutil"
	"loam/internal/project"
	"loam/internal/project/planfile"
)

// SavePlans writes the plans of the first round to one file, which only its owner can read.
// If failed is set, they can be shown but not applied.
func (s *Set) SavePlans(ctx context.Context, plans Plans, failed bool, path string) Reports {
	file := savedSet{LeftOut: Names(s.LeftOut), OtherVariables: variablesOf(ctx, s.LeftOut)}
	for _, planned := range plans {
		own := *planned.Plan
		own.Errored = own.Errored || failed
		data, diags := planned.Root.Project.Saved.Encode(ctx, &own, path)
		if diags.HasErrors() {
			return reportOf(planned.Root, diags)
		}
		file.Roots = append(file.Roots, planned.Root.saved(data))
	}
	if reports := s.sealTheRest(ctx, file.Roots, path); reports.HasErrors() {
		return reports
	}
	data, err := file.encode()
	if err != nil {
		return reportOf(nil, planfile.CannotSave(path, err))
	}
	return reportOf(nil, planfile.Write(s.tree.base.Dir, path, data))
}

func (r *Root) saved(plan []byte) savedRoot {
	saved := savedRoot{
		Name: r.Name, Path: r.Path, Workspace: r.Workspace, OwnData: r.OwnData, VarFiles: r.VarFiles,
		DependsOn: Names(r.DependsOn), ReadersLag: r.readersLag.Load(), Plan: plan,
	}
	for block, sources := range r.reads {
		for _, source := range sources {
			saved.Reads = append(saved.Reads, savedRead{block.String(), source.Name})
		}
	}
	slices.SortFunc(saved.Reads, func(a, b savedRead) int {
		return cmp.Or(cmp.Compare(a.Block, b.Block), cmp.Compare(a.Root, b.Root))
	})
	return saved
}

func variablesOf(ctx context.Context, roots []*Root) (names []string) {
	for _, root := range roots {
		if module, _ := root.Project.Config.Root(ctx); module != nil {
			names = slices.AppendSeq(names, maps.Keys(module.Variables))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// sealTheRest encrypts the plans that are in the clear with the key of the first that is not, if there is one.
// A reader's plan holds the outputs of its sources, so it must be as well kept as theirs.
func (s *Set) sealTheRest(ctx context.Context, saved []savedRoot, path string) Reports {
	first := slices.IndexFunc(saved, func(root savedRoot) bool { return crypt.IsSealed(root.Plan) })
	if first < 0 {
		return nil
	}
	keeper := s.byName[saved[first].Name]
	codec, _ := keeper.Project.States.PlanCodec(ctx) // it has sealed its own plan
	for i, root := range saved {
		if crypt.IsSealed(root.Plan) {
			continue
		}
		sealed, err := codec.Seal(root.Plan)
		if err != nil {
			return reportOf(keeper, planfile.CannotSave(path, err))
		}
		saved[i].Plan, saved[i].KeyOf = sealed, keeper.Name
	}
	return nil
}

// Saved is the saved plan of a set, once it is open.
type Saved struct {
	Plans   Plans
	LeftOut []string // the roots that were found and not chosen
	file    savedSet
}

// OpenPlans fills an empty set with the roots of a saved plan, whose configurations and variables are then the plan's.
// If only is not empty, it opens the plan of that root alone, which can be shown but not applied.
func (s *Set) OpenPlans(ctx context.Context, path, only string) (*Saved, Reports) {
	data, diags := planfile.Read(s.tree.base.Dir, path)
	if diags.HasErrors() {
		return nil, reportOf(nil, diags)
	}
	file, err := decodeSet(data)
	if err != nil {
		return nil, aboutSet("Cannot use "+path+" as a plan file",
			"Loam cannot apply or show it: %s.\n\nTo make a new one, run: loam plan -all -out=FILE", err)
	}
	for _, root := range file.Roots {
		s.addSaved(root)
	}
	s.linkDependsOn()
	s.declaredElsewhere = file.OtherVariables
	if only != "" && s.byName[only] == nil {
		return nil, aboutSet("No such root",
			"%s holds no plan of a root named %q.%s", path, only, diag.DidYouMean(only, Names(s.Roots)))
	}
	saved := &Saved{LeftOut: file.LeftOut, file: file}
	var reports Reports
	keepers := map[string]*project.Project{}
	for i, root := range s.Roots {
		if only != "" && root.Name != only {
			continue
		}
		data, diags := s.unseal(ctx, file.Roots[i], keepers, path)
		planned := Planned{Root: root}
		if !diags.HasErrors() {
			planned.Plan, diags = root.Project.Saved.Use(ctx, path, data)
		}
		saved.Plans = append(saved.Plans, planned)
		reports = append(reports, reportOf(root, diags)...)
	}
	for _, keeper := range keepers {
		_ = keeper.Close() // it has opened nothing but its keys
	}
	return saved, reports
}

// addSaved needs no file of the root on disk, since a plan may be shown anywhere.
func (s *Set) addSaved(saved savedRoot) {
	dir, err := s.tree.base.Dir.Sub(filepath.FromSlash(saved.Path))
	if err != nil {
		dir = fsutil.Dir(s.tree.fromTop(filepath.FromSlash(saved.Path)))
	}
	isGone := func(name string) bool {
		_, err := os.Stat(dir.Join(filepath.FromSlash(name)))
		return errors.Is(err, fs.ErrNotExist)
	}
	root := s.add(Spec{
		Name: saved.Name, Path: saved.Path, Workspace: saved.Workspace, OwnData: saved.OwnData, After: saved.DependsOn,
		VarFiles: slices.DeleteFunc(slices.Clone(saved.VarFiles), isGone), // for keys and ephemeral variables
	}, dir)
	root.readersLag.Store(saved.ReadersLag)
	if err != nil {
		root.trouble = diag.Errorf(diag.Nowhere(), "A root has no directory",
			"%s. Apply the plan in the directory in which it was made.", err)
	}
}

// unseal takes off the encryption that another root has lent to a plan. It keeps the lenders' projects in keepers.
func (s *Set) unseal(
	ctx context.Context, saved savedRoot, keepers map[string]*project.Project, path string,
) ([]byte, hcl.Diagnostics) {
	if saved.KeyOf == "" {
		return saved.Plan, nil
	}
	if keepers[saved.KeyOf] == nil {
		keepers[saved.KeyOf] = project.New(s.byName[saved.KeyOf].Project.Options())
	}
	codec, diags := keepers[saved.KeyOf].States.PlanCodec(ctx)
	if diags.HasErrors() {
		return nil, diags
	}
	data, err := planfile.Decrypt(saved.Plan, codec)
	return data, diag.FromErr("Cannot decrypt the plan "+path+" with the key of "+saved.KeyOf, err)
}

// LinkSaved takes the place of Link and Plan for a saved plan: it orders the roots as they were, and locks their states.
func (s *Set) LinkSaved(ctx context.Context, saved *Saved) Reports {
	for _, planned := range saved.Plans {
		if diags := apply.CheckComplete(planned.Plan); diags.HasErrors() {
			return reportOf(nil, diags)
		}
	}
	s.attempt(func(root *Root) hcl.Diagnostics { return root.Project.Saved.UseBackend() })
	s.attempt(func(root *Root) hcl.Diagnostics { return root.identify(ctx) })
	s.index()
	s.attempt(func(root *Root) hcl.Diagnostics { return s.recallReads(ctx, root) })
	s.attempt(func(root *Root) hcl.Diagnostics {
		defer root.closeProviders(ctx)
		_, diags := root.Project.Engine(ctx)
		return diags
	})
	for i, root := range s.Roots {
		for _, read := range saved.file.Roots[i].Reads {
			at, err := addr.ParseInstance(read.Block)
			source := s.byName[read.Root]
			if err != nil || source == nil {
				return aboutSet("Damaged plan",
					"It says that %s reads %s, which cannot be. Make a new plan.", read.Block, read.Root)
			}
			root.addRead(at.Block(), source)
		}
	}
	if reports := s.order(); reports.HasErrors() {
		return reports
	}
	s.bounds.measure(ctx, s.Roots)
	return s.Lock(ctx)
}
