package project

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/addr"
	"loam/internal/backend/local"
	"loam/internal/diag"
	"loam/internal/fsutil"
	"loam/internal/state"
	"loam/internal/store"
	"loam/internal/store/protection"
	"loam/internal/store/statemove"
)

const cannotMove = "Cannot move"

// MoveRequest asks for objects to be given other addresses, in the project's state or in another.
type MoveRequest struct {
	Rewrite  addr.Rewrite
	ToDir    string // another project's directory, whose state gets the objects
	ToFile   string // or a state file that does
	ToBackup string // the BackupPath of either
	DryRun   bool
}

// MoveState makes the moves, and returns them. If it only had to finish a move that was cut short, there may be none.
func MoveState(ctx context.Context, p *Project, request MoveRequest) ([]state.Move, hcl.Diagnostics) {
	source, diags := p.States.Store(ctx)
	if diags.HasErrors() {
		return nil, diags
	}
	destination, more := destinationOf(ctx, p, request)
	diags = diags.Extend(more)
	if diags.HasErrors() {
		return nil, diags
	}
	within := destination == nil || sameState(source.Location(), destination.Location())
	if within && request.ToDir != "" {
		return nil, diags.Extend(diag.Errorf(diag.Nowhere(), cannotMove,
			"%s has the same state as this directory. Leave out -to-dir.", request.ToDir))
	}
	session, more := p.Lock(ctx)
	diags = diags.Extend(more)
	if diags.HasErrors() {
		return nil, diags
	}
	if within {
		moves, err := moveWithin(ctx, source, session, request)
		return moves, diags.Extend(diag.FromErr(cannotMove, err))
	}
	theirSession, more := p.States.Open(ctx, destination, p.States.Access())
	diags = diags.Extend(inOtherDir(request.ToDir, more))
	if diags.HasErrors() {
		return nil, diags
	}
	dir, err := p.Dir().Abs()
	if err != nil {
		return nil, diags.Extend(diag.FromErr(cannotMove, err))
	}
	moves, err := statemove.Move{
		Source:      statemove.Side{Store: source, Session: session},
		Destination: statemove.Side{Store: destination, Session: theirSession},
		Rewrite:     request.Rewrite, DryRun: request.DryRun,
		Command: request.command(p.options.States.StatePath), Dir: dir,
	}.Do(ctx)
	return moves, diags.Extend(diag.FromErr(cannotMove, err))
}

func moveWithin(ctx context.Context, in *store.Store, session *store.Session, request MoveRequest) ([]state.Move, error) {
	current := session.State()
	moves, err := current.MovesBy(request.Rewrite, current)
	if err != nil || request.DryRun {
		return moves, err
	}
	next := current.Moved(moves)
	if err := protection.Carry(ctx, in, in, current, next, moves); err != nil {
		return nil, err
	}
	return moves, session.Write(ctx, next)
}

func sameState(a, b string) bool { return a == b || fsutil.SameFile(a, b) }

// command spells the request for a shell.
func (r MoveRequest) command(statePath string) string {
	quote := func(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
	words := []string{"loam state mv"}
	for _, flag := range []struct{ name, value string }{
		{"-state=", statePath}, {"-state-out=", r.ToFile}, {"-to-dir=", r.ToDir},
	} {
		if flag.value != "" {
			words = append(words, flag.name+quote(flag.value))
		}
	}
	words = append(words, quote(r.Rewrite.From), quote(r.Rewrite.To))
	return strings.Join(words, " ")
}

// destinationOf returns the other state that a request names, or nil if it names none.
func destinationOf(ctx context.Context, p *Project, request MoveRequest) (*store.Store, hcl.Diagnostics) {
	if request.ToDir == "" && request.ToFile == "" {
		return nil, nil
	}
	if request.ToDir == "" {
		return p.States.FileStore(ctx, local.Config{InPath: request.ToFile, BackupPath: request.ToBackup})
	}
	options, diags := optionsOfDestination(p.options, request)
	if diags.HasErrors() {
		return nil, diags
	}
	other := New(options)
	p.onClose(other.Close)
	root, diags := other.Config.Root(ctx)
	if diags.HasErrors() {
		return nil, inOtherDir(request.ToDir, diags)
	}
	if len(root.Files) == 0 {
		return nil, inOtherDir(request.ToDir, diag.Errorf(diag.Nowhere(), cannotMove,
			"There is no configuration. Write one that says where its state is, and run loam init there."))
	}
	found, diags := other.States.Store(ctx)
	return found, inOtherDir(request.ToDir, diags)
}

// optionsOfDestination returns the options of the project in -to-dir. It has the source's environment and variables.
func optionsOfDestination(source Options, request MoveRequest) (Options, hcl.Diagnostics) {
	dir, err := source.Dir.Sub(request.ToDir)
	if err != nil {
		return Options{}, diag.Errorf(diag.Nowhere(), cannotMove,
			"-to-dir names %s, which is not a directory.", request.ToDir)
	}
	sourceDir, err := source.Dir.Sub(".")
	if err != nil {
		return Options{}, diag.FromErr(cannotMove, err)
	}
	args := slices.Clone(source.VariableArgs)
	for i, arg := range args {
		if arg.IsFile {
			args[i].Text = sourceDir.Join(arg.Text)
		}
	}
	states := source.States
	states.BackendConfig, states.StatePath, states.StateOutPath, states.BackupPath = nil, "", "", request.ToBackup
	return Options{
		Dir: dir, System: source.System, Command: source.Command, VariableArgs: args,
		States: states, Providers: source.Providers, Settings: source.Settings, Ask: source.Ask, Notify: source.Notify,
	}, nil
}

// inOtherDir says which directory diagnostics are of, so that its files are not taken for the project's own.
func inOtherDir(dir string, diags hcl.Diagnostics) hcl.Diagnostics {
	if dir == "" {
		return diags
	}
	return diag.Amend(diags, func(d *hcl.Diagnostic, _ *diag.Extra) {
		d.Detail = "In " + dir + ": " + d.Detail
		if d.Subject != nil {
			at := *d.Subject
			at.Filename = filepath.Join(dir, at.Filename)
			d.Subject, d.Context = &at, nil
		}
	})
}

// BlocksToEdit compares the moves into -to-dir with both configurations. It lists the blocks that the source still
// declares, and those that the destination lacks. A configuration that cannot be loaded is a warning.
func BlocksToEdit(
	ctx context.Context, p *Project, request MoveRequest, moves []state.Move,
) (declared, lacking []addr.Block, diags hcl.Diagnostics) {
	options, _ := optionsOfDestination(p.options, request) // the move has used them
	other := New(options)
	p.onClose(other.Close)
	ours, ourDiags := p.Config.Whole(ctx)
	theirs, theirDiags := other.Config.Whole(ctx)
	for _, m := range moves {
		if !ourDiags.HasErrors() && ours.Resource(m.From.Block()) != nil {
			declared = append(declared, m.From.Block())
		}
		if !theirDiags.HasErrors() && theirs.Resource(m.To.Block()) == nil {
			lacking = append(lacking, m.To.Block())
		}
	}
	diags = slices.Concat(blocksNotChecked("this directory", ourDiags), blocksNotChecked(request.ToDir, theirDiags))
	return distinct(declared), distinct(lacking), diags
}

func distinct(blocks []addr.Block) []addr.Block {
	slices.SortFunc(blocks, func(a, b addr.Block) int { return strings.Compare(a.String(), b.String()) })
	return slices.Compact(blocks)
}

func blocksNotChecked(where string, loading hcl.Diagnostics) hcl.Diagnostics {
	if !loading.HasErrors() {
		return nil
	}
	return diag.Warnf(diag.Nowhere(), "The blocks are not checked",
		"The configuration in %s cannot be loaded, so see for yourself that it fits the move. %s",
		where, diag.Errors(loading)[0].Detail)
}
