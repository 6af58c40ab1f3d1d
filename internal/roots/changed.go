package roots

import (
	"context"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/git"
	"loam/internal/lang/config"
	"loam/internal/lang/footprint"
)

// keepChanged leaves out the surveyed roots that no change since a revision touches, and that read none which one does.
func (t *tree) keepChanged(ctx context.Context, roots []*Root, revision string) Reports {
	changed, err := git.ChangedSince(ctx, t.base.Dir.Join("."), revision)
	if err != nil {
		return aboutSet("Cannot tell what has changed since "+revision,
			"%s.\n\n-changed-since needs a Git repository that has the revision, and its history back to the merge base. "+
				"A shallow clone may lack both.", err)
	}
	touched := map[*Root]bool{}
	for i, files := range t.footprints(ctx, roots) {
		touched[roots[i]] = slices.ContainsFunc(changed, files.Covers)
	}
	anyTouched := slices.ContainsFunc(roots, func(root *Root) bool { return touched[root] })
	for _, root := range roots {
		inDoubt := root.unsure || root.trouble.HasErrors()
		touched[root] = touched[root] || inDoubt && anyTouched
	}
	for grown := true; grown; {
		grown = false
		for _, root := range roots {
			if !touched[root] && slices.ContainsFunc(root.everRead(), func(source *Root) bool { return touched[source] }) {
				touched[root], grown = true, true
			}
		}
	}
	for _, root := range roots {
		root.leftOut = root.leftOut || !touched[root]
	}
	return nil
}

// footprints gives, for each root, the files that it depends on.
func (t *tree) footprints(ctx context.Context, roots []*Root) []footprint.Footprint {
	var claimed []string
	for _, root := range roots {
		claimed = append(claimed, string(root.Project.Dir()))
		claimed = append(claimed, root.namedFiles()...)
	}
	prints := make([]footprint.Footprint, len(roots))
	for i, root := range roots {
		files := root.Project.Options().Files
		module, diags := root.loadUnasked(ctx)
		if diags.HasErrors() {
			prints[i] = footprint.Everything()
			continue
		}
		prints[i] = footprint.Of(footprint.Root{
			Dir: root.Project.Dir(), Module: module, Files: files, Claimed: claimed,
			Named: slices.Concat(root.namedFiles(), t.manifestReads, []string{t.fromTop(ManifestName)}),
		})
	}
	return prints
}

// loadUnasked loads the configuration so that evaluating any part of it asks for no variable.
func (r *Root) loadUnasked(ctx context.Context) (*config.Module, hcl.Diagnostics) {
	given, diags := r.Project.Variables.GivenOrUnknown(ctx)
	if diags.HasErrors() {
		return nil, diags
	}
	return r.Project.Config.Load(ctx, func(o *config.Options) {
		o.Variables = func(v *config.Variable) (cty.Value, hcl.Diagnostics) { return given[v.Name], nil }
	})
}

// namedFiles lists the root's files of variables and of backend arguments.
func (r *Root) namedFiles() (paths []string) {
	options := r.Project.Options()
	for _, arg := range options.VariableArgs {
		if arg.IsFile {
			paths = append(paths, options.Dir.Join(arg.Text))
		}
	}
	for _, override := range options.States.BackendConfig {
		if override != "" && !strings.Contains(override, "=") {
			paths = append(paths, options.Dir.Join(override))
		}
	}
	return paths
}
