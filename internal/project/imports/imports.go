// Package imports brings objects that exist already under a project: it finds them, records them in the state, and
// writes their configuration. Package refactor decides what that configuration says.
package imports

import (
	"context"
	"os"
	"path"
	"path/filepath"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/addr"
	"loam/internal/diag"
	"loam/internal/engine"
	"loam/internal/engine/change"
	"loam/internal/engine/inspect"
	"loam/internal/engine/plan"
	"loam/internal/project"
	"loam/internal/refactor/generate"
	"loam/internal/state"
)

// Import records an existing object at an address that the configuration declares.
func Import(ctx context.Context, p *project.Project, to addr.Instance, id string) hcl.Diagnostics {
	loaded, diags := p.Load(ctx)
	if diags.HasErrors() {
		return diags
	}
	values, more := p.Variables.All(ctx)
	diags = diags.Extend(more)
	diags = diags.Extend(p.Records.CheckMoves(ctx, []addr.Instance{to}))
	if diags.HasErrors() {
		return diags
	}
	stored := p.Deps.ResolveLegacyProviders(loaded.Config, loaded.Session.State())
	next, more := inspect.Import(ctx, loaded.Engine, plan.Options{State: stored, Variables: values}, to, id)
	diags = diags.Extend(more)
	if diags.HasErrors() {
		return diags
	}
	if err := loaded.Session.Write(ctx, next); err != nil {
		return diags.Extend(diag.FromErr("Cannot write the state, so nothing is imported", err))
	}
	return diags.Extend(p.Records.NoteImported(ctx, []addr.Instance{to}))
}

// ImportGenerating is Import for an address that has no block yet.
// It writes one, and leaves no file if it imports nothing.
func ImportGenerating(
	ctx context.Context, p *project.Project, to addr.Instance, id string, out NewFile,
) hcl.Diagnostics {
	root, diags := p.Config.Root(ctx)
	switch {
	case diags.HasErrors():
		return diags
	case to.Mode != addr.Managed:
		return Import(ctx, p, to, id) // which says why not
	case !to.Module.IsRoot() || !to.Key.IsZero():
		return notPlain(diag.Nowhere(), to.Block())
	case root.Resources[to.Resource] != nil:
		return diag.Errorf(root.Resources[to.Resource].Range, "Block exists already",
			"%s is declared here. Remove the block to have one generated, or leave -generate-config-out out.", to)
	}
	drafts := path.Join(filepath.ToSlash(p.Options().ConfigDir), draftsName)
	p.Options().Files.Add(drafts, []byte(emptyBlock(to.Resource, nil)))
	loaded, diags := p.Load(ctx)
	if diags.HasErrors() {
		return atImports(diags, root)
	}
	text, more := generateOne(ctx, p, loaded, to, id)
	diags = diags.Extend(more)
	if diags.HasErrors() {
		return diags
	}
	// The file comes first: an object with no block is one that the next apply destroys.
	diags = diags.Extend(out.Write(p.Dir(), text))
	if diags.HasErrors() {
		return diags
	}
	failure := diag.Errors(Import(ctx, p, to, id))
	if failure.HasErrors() {
		err := os.Remove(p.Dir().Join(string(out)))
		return failure.Extend(diag.FromErr("Cannot remove "+string(out), err))
	}
	_, outside := out.nameInModule(p)
	return diags.Extend(outside)
}

// generateOne returns the block of an object that is about to be imported.
func generateOne(
	ctx context.Context, p *project.Project, loaded project.Loaded, to addr.Instance, id string,
) (text string, diags hcl.Diagnostics) {
	by := addr.ProviderInstance{ProviderConfig: loaded.Engine.Graph.Resource(to.Block()).ProviderConfig}
	s := surveyor{project: p, engine: loaded.Engine, stored: loaded.Session.State(), variables: p.Variables.All}
	diags = s.look(ctx, func(survey *inspect.Survey) hcl.Diagnostics {
		object, diags := survey.Import(to, by, change.Import{ID: id})
		if object == nil {
			return diags
		}
		text, diags = blockOf(ctx, survey, generate.Request{Objects: []*inspect.Object{object}, Managed: survey.Managed()})
		return diags
	})
	return text, diags
}

func blockOf(ctx context.Context, survey *inspect.Survey, request generate.Request) (string, hcl.Diagnostics) {
	result, diags := generate.Write(ctx, survey, request)
	if result == nil {
		return "", diags
	}
	return result.Text(), diags
}

// surveyor is what a survey of a project starts from.
type surveyor struct {
	project   *project.Project
	engine    *engine.Engine
	stored    *state.State
	variables func(context.Context) (map[string]cty.Value, hcl.Diagnostics)
	drafts    []addr.Block // the empty blocks that stand in for those that are yet to be written
}

// look opens a survey for the length of work.
func (s surveyor) look(ctx context.Context, work func(*inspect.Survey) hcl.Diagnostics) hcl.Diagnostics {
	values, diags := s.variables(ctx)
	if diags.HasErrors() {
		return diags
	}
	stored := s.project.Deps.ResolveLegacyProviders(s.engine.Graph.Root.Module, s.stored)
	survey, more := inspect.OpenSurvey(ctx, s.engine, plan.Options{State: stored, Variables: values}, s.drafts)
	if survey == nil {
		return diags.Extend(more)
	}
	diags = diags.Extend(work(survey))
	return diags.Extend(survey.Close())
}
