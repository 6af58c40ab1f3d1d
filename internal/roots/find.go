package roots

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/diag"
	"loam/internal/fsutil"
	"loam/internal/lang/config"
	"loam/internal/project"
)

// Spec says where a root is, and how it is set up. Its files are named from its directory.
type Spec struct {
	Name          string
	Block         string // the label of its block in loam.hcl, if it has one
	Path          string // of its directory, from the top of the set, with forward slashes
	Workspace     string
	VarFiles      []string
	BackendConfig []string
	After         []string // the names of the roots that it depends on
	// OwnData gives it a data directory that no other root uses, nor a command that is run in its directory.
	OwnData bool
}

const noRootsFound = "No roots found"

// find lists the roots that loam.hcl declares or, without that file, those in and below the top directory.
func (t *tree) find(ctx context.Context) ([]Spec, hcl.Diagnostics) {
	if _, err := os.Lstat(t.base.Dir.Join(ManifestName)); !errors.Is(err, fs.ErrNotExist) {
		return readManifest(fsutil.Dir(t.fromTop(".")), t.files, func(path string) {
			t.manifestReads = append(t.manifestReads, path)
		})
	}
	specs, err := t.search(ctx)
	if err != nil {
		return nil, diag.FromErr("Cannot search for roots", err)
	}
	if len(specs) == 0 {
		return nil, diag.Errorf(diag.Nowhere(), noRootsFound,
			"No directory in or below this one has a backend block, a cloud block or a local state. "+
				"Give each root a block such as terraform { backend \"local\" {} }, or declare the roots in %s.", ManifestName)
	}
	return specs, nil
}

// search lists the directories that keep a state, and that no other calls as a module.
func (t *tree) search(ctx context.Context) (specs []Spec, _ error) {
	top, err := t.base.Dir.Sub(".")
	if err != nil {
		return nil, err
	}
	called := map[fsutil.Dir]bool{}
	err = fs.WalkDir(os.DirFS(string(top)), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || !entry.IsDir():
			return err
		case path != "." && config.Ignored(entry.Name()):
			return fs.SkipDir
		}
		dir := fsutil.Dir(top.Join(path))
		found, err := t.examine(ctx, dir)
		if found.keepsState {
			specs = append(specs, Spec{Name: path, Path: path})
		}
		for _, source := range found.calls {
			if module, err := dir.Sub(source); err == nil && module != dir {
				called[module] = true
			}
		}
		return errors.Join(err, context.Cause(ctx))
	})
	return slices.DeleteFunc(specs, func(spec Spec) bool { return called[fsutil.Dir(top.Join(spec.Path))] }), err
}

// outline is what the search needs to know of a directory.
type outline struct {
	keepsState bool
	calls      []string // the directories of the local modules that it calls
	computes   bool     // the source of a module is not a constant
}

// mentionsBackend is how a file with a syntax error is judged, so that the error does not hide a root.
var mentionsBackend = regexp.MustCompile(`\b(backend|cloud)\b`)

func (t *tree) examine(ctx context.Context, dir fsutil.Dir) (found outline, _ error) {
	files := t.parsed.Files(string(dir))
	names, err := files.ModuleFiles(".")
	if err != nil || len(names) == 0 {
		return found, err
	}
	for _, name := range names {
		file, diags := files.Parse(name)
		text, readable := files.Texts()[name]
		if !readable || diags.HasErrors() && mentionsBackend.Match(text) {
			found.keepsState = true
		}
		if file != nil {
			found.add(file.Body)
		}
	}
	for _, name := range []string{"terraform.tfstate", "terraform.tfstate.d"} {
		if _, err := os.Stat(dir.Join(name)); err == nil {
			found.keepsState = true
		}
	}
	if found.computes {
		found.calls = append(found.calls, t.computedCalls(ctx, dir)...)
	}
	return found, nil
}

// add takes in one file. Its mistakes are reported when a root is loaded.
func (o *outline) add(file hcl.Body) {
	content, _, _ := file.PartialContent(config.Schema("", "terraform", "module name"))
	for _, block := range content.Blocks.OfType("terraform") {
		settings, _, _ := block.Body.PartialContent(config.Schema("", "backend type", "cloud"))
		o.keepsState = o.keepsState || len(settings.Blocks) > 0
	}
	for _, block := range content.Blocks.OfType("module") {
		call, _, _ := block.Body.PartialContent(config.Schema("source"))
		if call.Attributes["source"] == nil {
			continue
		}
		source, diags := call.Attributes["source"].Expr.Value(&hcl.EvalContext{})
		if diags.HasErrors() || source.IsNull() || source.Type() != cty.String {
			o.computes = true
			continue
		}
		if dir, diags := config.LocateLocal(config.ModuleRequest{Source: source.AsString()}); !diags.HasErrors() {
			o.calls = append(o.calls, filepath.FromSlash(dir))
		}
	}
}

// computedCalls lists the local modules of a directory, as far as the variables that are given tell.
func (t *tree) computedCalls(ctx context.Context, dir fsutil.Dir) (calls []string) {
	options := t.optionsFor(Spec{}, dir)
	options.Ask = nil
	p := project.New(options)
	defer p.Close()
	var mu sync.Mutex
	record := func(request config.ModuleRequest) (string, hcl.Diagnostics) {
		module, diags := config.LocateLocal(request)
		mu.Lock()
		defer mu.Unlock()
		if !diags.HasErrors() {
			calls = append(calls, filepath.FromSlash(module))
		}
		return module, diags
	}
	_, _ = p.Config.Load(ctx, func(o *config.Options) { o.Locate = record })
	return calls
}
