package engine

import (
	"context"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/diag"
)

// Interrupted is the error of a phase that a signal cut short, or nothing.
func Interrupted(ctx context.Context, detail string) hcl.Diagnostics {
	if ctx.Err() == nil {
		return nil
	}
	return diag.Errorf(diag.Nowhere(), "Interrupted", "%s", detail)
}

// cutShort is the summary of the error of each read or question that an interrupt has made fail.
const cutShort = "Calls to providers were cut short"

// unlessCutShort replaces the errors of a call that has ended after an interrupt. They tell nothing of its object.
func (r *Pass) unlessCutShort(diags hcl.Diagnostics) hcl.Diagnostics {
	if r.ctx.Err() == nil || !diags.HasErrors() {
		return diags
	}
	return cutShortError()
}

func cutShortError() hcl.Diagnostics {
	return diag.Errorf(diag.Nowhere(), cutShort, "They only read or planned, and their answers are not used.")
}

// mergeCutShort leaves one error for all the calls that an interrupt has made fail.
func mergeCutShort(diags hcl.Diagnostics) hcl.Diagnostics {
	isCutShort := func(d *hcl.Diagnostic) bool { return d.Summary == cutShort }
	if !slices.ContainsFunc(diags, isCutShort) {
		return diags
	}
	return slices.Concat(slices.DeleteFunc(slices.Clone(diags), isCutShort), cutShortError())
}
