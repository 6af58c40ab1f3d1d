package tests

import (
	"context"
	"errors"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/addr"
	"loam/internal/backend"
	"loam/internal/backend/local"
	"loam/internal/diag"
	"loam/internal/engine/apply"
	"loam/internal/engine/test"
	"loam/internal/lang/config"
	"loam/internal/project"
	"loam/internal/state"
	"loam/internal/store"
	"loam/internal/store/history"
)

// ledger is a test's state: a local one like any other, with its lock and journal, in a directory of its own.
type ledger struct {
	*store.Session
	dir string
}

// StatesDir is the directory that holds the states of tests while they run, and those that could not be destroyed.
func StatesDir(p *project.Project) string {
	return p.Dir().Join(filepath.Join(p.Options().DataDir, "test"))
}

// states is the states of a project's tests.
type states struct{ project *project.Project }

func (s states) create(ctx context.Context, file *config.TestFile, run *config.TestRun) (test.Ledger, hcl.Diagnostics) {
	const summary = "Cannot make a place for the test's state"
	if err := os.MkdirAll(StatesDir(s.project), 0o777); err != nil {
		return nil, diag.FromErr(summary, err)
	}
	stem, _, _ := strings.Cut(path.Base(file.Name), ".")
	dir, err := os.MkdirTemp(StatesDir(s.project), stem+"-"+run.Name+"-*")
	if err != nil {
		return nil, diag.FromErr(summary, err)
	}
	l, diags := s.open(ctx, dir)
	if diags.HasErrors() {
		err := os.RemoveAll(dir)
		return nil, diags.Extend(diag.FromErr("Cannot remove the test's state", err))
	}
	return l, diags
}

func (s states) open(ctx context.Context, dir string) (*ledger, hcl.Diagnostics) {
	const summary = "Cannot open the test's state"
	codec, diags := s.project.States.StateCodec(ctx)
	if diags.HasErrors() {
		return nil, diags
	}
	l := &ledger{dir: dir}
	slot, err := local.New(local.Config{Path: l.path(), BackupPath: local.NoBackup}).Slot(ctx, backend.DefaultWorkspace)
	if err != nil {
		return nil, diag.FromErr(summary, err)
	}
	o := s.project.Options()
	file := store.New(slot, store.Options{
		Dir: dir, Codec: codec, Command: o.Command, Notify: o.Notify, HistoryKeep: o.System.Getenv(history.KeepVariable),
	})
	l.Session, err = file.Open(ctx, store.Access{})
	return l, diag.FromErr(summary, err)
}

func (l *ledger) path() string { return filepath.Join(l.dir, local.DefaultPath) }

func (l *ledger) Record(ctx context.Context, prior *state.State, work func(apply.Recorder)) (diags hcl.Diagnostics) {
	ctx = context.WithoutCancel(ctx)
	journal, err := l.Begin(ctx, prior, nil)
	if err != nil {
		return diag.FromErr("Cannot start the journal, so nothing was applied", err)
	}
	defer func() { diags = diag.FromErr("Cannot save the test's state", journal.Finish(ctx, func() {})) }()
	work(journal)
	return nil
}

func (l *ledger) Keep(ctx context.Context) (string, hcl.Diagnostics) {
	return l.path(), diag.FromErr("Cannot close the test's state", l.Close(ctx))
}

func (l *ledger) Discard(ctx context.Context) hcl.Diagnostics {
	closeErr := l.Close(ctx)
	removeErr := os.RemoveAll(l.dir)
	return diag.FromErr("Cannot remove the test's state", errors.Join(closeErr, removeErr))
}

// findLeftOvers names what earlier tests have left, even by a crash, and removes the states that hold nothing.
// It passes over one that cannot be opened, as that of a test which is running now.
func (s states) findLeftOvers(ctx context.Context) (diags hcl.Diagnostics) {
	entries, _ := os.ReadDir(StatesDir(s.project)) // usually there is none
	for _, entry := range entries {
		dir := filepath.Join(StatesDir(s.project), entry.Name())
		if _, err := os.Stat(filepath.Join(dir, local.DefaultPath)); err != nil {
			continue
		}
		l, more := s.open(ctx, dir)
		if more.HasErrors() {
			continue
		}
		var names []string
		for _, at := range l.State().Addresses() {
			if at.Mode == addr.Managed {
				names = append(names, at.String())
			}
		}
		if len(names) == 0 {
			diags = diags.Extend(l.Discard(ctx))
			continue
		}
		kept, more := l.Keep(ctx)
		diags = diags.Extend(more).Extend(diag.Warnf(diag.Nowhere(), "An earlier test has left objects",
			"%s holds:\n  %s\n\n"+
				"Destroy them with \"loam destroy -state=%[1]s\", or by other means and then delete %[3]s.",
			kept, strings.Join(names, "\n  "), dir))
	}
	return diag.AsWarnings(diags)
}

// tidy removes the directories that were made for the states, if they are empty.
func (s states) tidy() {
	if err := os.Remove(StatesDir(s.project)); err == nil {
		_ = os.Remove(filepath.Dir(StatesDir(s.project)))
	}
}
