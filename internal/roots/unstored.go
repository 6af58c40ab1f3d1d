package roots

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"loam/internal/diag"
	"loam/internal/engine/apply"
	"loam/internal/engine/change"
)

// A reader takes its sources' outputs from memory, since every state is stored at the end of the apply.
// This file deals with a source whose state then does not hold them.

// readerRecorder lets no change of a reader start once one of its sources cannot record its own.
type readerRecorder struct {
	apply.Recorder
	sources []*Root
}

func (r readerRecorder) Ready(ctx context.Context) error {
	for _, source := range r.sources {
		if source.Project.Journal.Halted() {
			return fmt.Errorf("it reads %s, whose state may never hold what this apply has done there", source.Name)
		}
	}
	return r.Recorder.Ready(ctx)
}

// allSources lists the roots that a root reads, directly or not.
func (r *Root) allSources() []*Root { return upstream([]*Root{r})[1:] }

// warnOfUnstored names the readers that have been changed, while the state of a source could not be stored.
func (a applier) warnOfUnstored(unstored []*Root) (reports Reports) {
	for _, root := range a.set.Roots {
		behind := slices.DeleteFunc(root.Reads(), func(source *Root) bool { return !slices.Contains(unstored, source) })
		if len(behind) > 0 && slices.ContainsFunc(root.round.earlier, (*change.Plan).HasChanges) {
			reports = append(reports, Report{root, diag.Warnf(diag.Nowhere(), "This root is ahead of a state that it reads",
				"It was applied with outputs that are not stored yet in %s. See to that first: "+
					"a plan from the stored outputs could undo these changes.", strings.Join(Names(behind), ", "))})
		}
	}
	return reports
}
