// Package roots owns a set of root modules that are planned and applied as one configuration: which roots there are,
// which reads which, and the plan and the apply over all of them. Each root keeps its own state, lock, journal and
// history, and can always be used alone. The package prints nothing and parses no flag.
package roots

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/addr"
	"loam/internal/diag"
	"loam/internal/engine"
	"loam/internal/engine/plan"
	"loam/internal/fsutil"
	"loam/internal/project"
	"loam/internal/provider/plugin"
	"loam/internal/store/formerreads"
)

// Root is one root module with one state.
type Root struct {
	Spec
	Project   *project.Project
	DependsOn []*Root // the roots that it follows although it reads nothing of them
	Sources   []*Root // the roots that its configuration reads, once it is linked
	// Adjust, if set, changes the options of each of its plans.
	Adjust func(*plan.Options)

	leftOut  bool
	dataDir  string          // empty for the usual one
	identity string          // of its state
	server   string          // the host on which its runs happen, if they do
	trouble  hcl.Diagnostics // the errors that kept its state or its reads from being found
	unsure   bool            // only a plan can tell which state one of its blocks reads
	// reads has, for each terraform_remote_state block, the roots that it reads. The set's mutex guards it.
	reads      map[addr.Block][]*Root
	formerly   []link             // what its stored objects were made from
	recorded   []formerreads.Read // those of them that are recorded beside its state
	readersLag atomic.Bool        // see order.Part
	stored     storedOutputs
	programs   programs
	round      round
}

// Aim leads a command to this root alone. top is the aim of the command that works on the set.
func (r *Root) Aim(top diag.Aim) diag.Aim {
	return diag.Aim{
		Dir:     fsutil.Dir(top.Dir).Join(filepath.FromSlash(r.Path)),
		DataDir: cmp.Or(r.dataDir, top.DataDir), Workspace: cmp.Or(r.Workspace, top.Workspace),
	}
}

// Report is what one root has to say.
type Report struct {
	Root        *Root
	Diagnostics hcl.Diagnostics
}

// Reports is what a step over a set has to say, root by root. A report with no root concerns the set.
type Reports []Report

// HasErrors reports whether any root has an error.
func (reports Reports) HasErrors() bool {
	return slices.ContainsFunc(reports, func(r Report) bool { return r.Diagnostics.HasErrors() })
}

// Set is the roots of one command. It must be closed.
type Set struct {
	// Roots are in order once they are linked: each after those that it reads or depends on.
	Roots []*Root
	// LeftOut are the roots that were found and not chosen.
	LeftOut []*Root

	tree    tree
	adjust  func(name string, options *project.Options)
	schemas plugin.SharedSchemas
	// declaredElsewhere names the variables of the roots that a saved plan has left out.
	declaredElsewhere []string

	bounds bounds

	asking     sync.Mutex
	mu         sync.Mutex
	byName     map[string]*Root
	byIdentity map[string]*Root
	byProject  map[*project.Project]*Root
}

// mostLookups is how many roots at once do work that starts no provider.
const mostLookups = 16

// Each does some work that starts no provider for every root.
func (s *Set) Each(work func(*Root) hcl.Diagnostics) Reports { return each(s.Roots, mostLookups, work) }

func each(roots []*Root, mostAtOnce int, work func(*Root) hcl.Diagnostics) Reports {
	if mostAtOnce == 0 {
		mostAtOnce = len(roots)
	}
	reports := make(Reports, len(roots))
	bugs := engine.InParallel(len(roots), mostAtOnce, func(i int) { reports[i] = Report{roots[i], work(roots[i])} })
	reports = append(reports, Report{Diagnostics: bugs})
	return slices.DeleteFunc(reports, func(r Report) bool { return len(r.Diagnostics) == 0 })
}

// Lock locks every state of a linked set, in an order that is the same for everyone, so that two commands
// never wait for each other. It stops at the first that it cannot lock; Close frees the others.
func (s *Set) Lock(ctx context.Context) (reports Reports) {
	for _, root := range slices.SortedFunc(slices.Values(s.Roots), byIdentity) {
		if _, diags := root.Project.Lock(ctx); len(diags) > 0 {
			reports = append(reports, Report{root, diags})
		}
		if reports.HasErrors() {
			break
		}
	}
	return reports
}

// Close frees the providers, locks and backends of every root that was added.
func (s *Set) Close() Reports {
	all := slices.SortedFunc(maps.Values(s.byProject), func(a, b *Root) int { return strings.Compare(a.Name, b.Name) })
	return each(all, 0, func(root *Root) hcl.Diagnostics { return project.NotClosed(root.Project.Close()) })
}

// Abort is for a process that is about to exit in the middle of its work.
func (s *Set) Abort() {
	s.mu.Lock()
	projects := slices.Collect(maps.Keys(s.byProject))
	s.mu.Unlock()
	var aborting sync.WaitGroup // side by side, since the process waits only briefly
	for _, p := range projects {
		aborting.Go(p.Abort)
	}
	aborting.Wait()
}
