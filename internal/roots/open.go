package roots

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/addr"
	"loam/internal/diag"
	"loam/internal/engine/window"
	"loam/internal/fsutil"
	"loam/internal/lang/config"
	"loam/internal/project"
	"loam/internal/project/prompt"
	"loam/internal/provider"
	"loam/internal/provider/plugin"
)

// Options say where a set is, and how its roots are used.
type Options struct {
	// Base is what every root's options begin as. Its Dir is the top of the set, from which its files are named.
	Base project.Options
	// Adjust may change the options of each root, such as who observes it.
	Adjust func(name string, options *project.Options)
	// Memory is how many bytes the providers of all roots may take together. Zero is no bound.
	Memory uint64
}

// New returns a set with no roots yet, which must be closed. Find or OpenPlans fills it.
func New(options Options) *Set {
	base := options.Base
	base.Guard = new(window.Guard)
	if base.Settings == nil {
		base.Settings = project.SharedSettings(base.System)
	}
	return &Set{
		tree:   tree{base: base, files: config.NewFiles(string(base.Dir))},
		adjust: options.Adjust, bounds: newBounds(options.Memory),
		byProject: map[*project.Project]*Root{}, byName: map[string]*Root{},
	}
}

// Sources returns the text of loam.hcl, for the diagnostics that concern the set.
func (s *Set) Sources() map[string][]byte { return s.tree.files.Texts() }

// Named returns one root, whether it is chosen or left out.
func (s *Set) Named(name string) *Root {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.byName[name]
}

// Find adds the roots that loam.hcl declares or, without that file, those that a search finds.
func (s *Set) Find(ctx context.Context) Reports {
	specs, diags := s.tree.find(ctx)
	if diags.HasErrors() {
		return Reports{{Diagnostics: diags}}
	}
	for _, spec := range specs {
		dir, err := s.tree.base.Dir.Sub(filepath.FromSlash(spec.Path))
		if err != nil {
			return aboutSet("Cannot enter "+spec.Path, "%s.", err)
		}
		s.add(spec, dir)
	}
	s.linkDependsOn()
	return nil
}

// add makes a root's project, whose terraform_remote_state blocks then read the roots of the set through it.
func (s *Set) add(spec Spec, dir fsutil.Dir) *Root {
	options := s.tree.optionsFor(spec, dir)
	root := &Root{Spec: spec, dataDir: options.DataDir, reads: map[addr.Block][]*Root{}}
	if s.adjust != nil {
		s.adjust(spec.Name, &options)
	}
	options.ReadOutputs = s.readOutputs
	options.Providers.NewPlugin = func(o plugin.Options) provider.Factory {
		root.programs.add(o.Provider, o.Executable)
		return pacedFactory{s.schemas.New(o), s.bounds.starts}
	}
	if ask := options.Ask; ask != nil {
		options.Ask = func(ctx context.Context, q prompt.Question) (string, error) { return s.ask(ctx, root, q, ask) }
	}
	root.Project = project.New(options)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.Roots = append(s.Roots, root)
	s.byProject[root.Project], s.byName[root.Name] = root, root
	return root
}

// ask puts one root's question at a time, and none of a root that is left out.
func (s *Set) ask(ctx context.Context, root *Root, q prompt.Question, ask prompt.Func) (string, error) {
	if root.leftOut {
		return "", prompt.ErrNoInput
	}
	s.asking.Lock()
	defer s.asking.Unlock()
	q.Title = root.Name + ": " + q.Title
	return ask(ctx, q)
}

func (s *Set) linkDependsOn() {
	for _, root := range s.Roots {
		for _, name := range root.After {
			if before := s.byName[name]; before != nil {
				root.DependsOn = append(root.DependsOn, before)
			}
		}
	}
}

// CheckVariables refuses a -var that no root declares, whether it is chosen or left out, and warns of such a name
// in a -var-file.
func (s *Set) CheckVariables(ctx context.Context) Reports {
	all := slices.Concat(s.Roots, s.LeftOut)
	if len(s.tree.base.VariableArgs) == 0 || len(all) == 0 {
		return nil
	}
	declared := slices.Clone(s.declaredElsewhere)
	for _, root := range all {
		module, diags := root.Project.Config.Root(ctx)
		if diags.HasErrors() {
			return nil // it may be the one that declares it
		}
		for name := range module.Variables {
			declared = append(declared, name)
		}
	}
	return reportOf(nil, all[0].Project.Variables.CheckShared(declared))
}

func reportOf(root *Root, diags hcl.Diagnostics) Reports {
	if len(diags) == 0 {
		return nil
	}
	return Reports{{root, diags}}
}

func aboutSet(summary, detail string, args ...any) Reports {
	return reportOf(nil, diag.Errorf(diag.Nowhere(), summary, detail, args...))
}
