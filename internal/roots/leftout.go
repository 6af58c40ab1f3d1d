package roots

import (
	"context"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/diag"
	"loam/internal/engine/change"
	"loam/internal/lang/graph"
)

// warnOfLeftOut names the roots that are left out although they read an output that the plans change, or may do so.
func warnOfLeftOut(ctx context.Context, leftOut []*Root, plans Plans) Reports {
	var warnings hcl.Diagnostics
	var unsure []*Root
	for _, reader := range leftOut {
		if reader.unsure || reader.trouble.HasErrors() {
			unsure = append(unsure, reader)
		}
		for _, source := range plans {
			warnings = warnings.Extend(reader.warnIfUnfinished(source))
			changing := slices.DeleteFunc(changingOutputs(source.Plan), func(output string) bool {
				return !reader.readsOutput(ctx, source.Root, output)
			})
			if len(changing) > 0 {
				warnings = warnings.Extend(diag.Warnf(diag.Nowhere(), "A root that is left out reads an output that changes",
					"%s reads from %s: %s. This plan does not show what that does to it. "+
						"Add -root=%[1]s, or plan it afterwards.",
					reader.Name, source.Root.Name, strings.Join(changing, ", ")))
			}
		}
	}
	outputsChange := slices.ContainsFunc(plans, func(p Planned) bool { return len(changingOutputs(p.Plan)) > 0 })
	if len(unsure) > 0 && outputsChange {
		warnings = warnings.Extend(diag.Warnf(diag.Nowhere(), "A root that is left out may read an output that changes",
			"loam cannot tell which states these read, since they are not set up or need a plan to say: %s.",
			strings.Join(Names(unsure), ", ")))
	}
	return reportOf(nil, warnings)
}

// warnIfUnfinished warns of a plan that deletes objects which an unfinished apply may have left this root using.
func (r *Root) warnIfUnfinished(source Planned) hcl.Diagnostics {
	deletes := slices.ContainsFunc(source.Plan.Resources, (*change.Resource).DeletesNow)
	if !deletes || len(r.recorded) == 0 || !slices.Contains(r.everRead(), source.Root) {
		return nil
	}
	return diag.Warnf(diag.Nowhere(), "A root that is left out may use what is destroyed",
		"An earlier apply did not finish %s, which was made from the outputs of %s. Add -root=%[1]s.", r.Name, source.Root.Name)
}

func changingOutputs(planned *change.Plan) (names []string) {
	for _, output := range planned.Outputs {
		if output.Action != change.NoOp || output.Deferred {
			names = append(names, output.Name)
		}
	}
	return names
}

// readsOutput reports whether the root's configuration may use one output of another.
func (r *Root) readsOutput(ctx context.Context, source *Root, output string) bool {
	if !slices.Contains(r.Reads(), source) {
		return false
	}
	e, _ := r.Project.Engine(ctx) // its reads were found with it
	for _, n := range e.Graph.Nodes {
		for _, use := range n.Uses {
			if use.Node.Kind != graph.ResourceNode || !slices.Contains(r.reads[use.Node.Resource.Block], source) {
				continue
			}
			if use.MayTakeOutput(output) {
				return true
			}
		}
	}
	return false
}
