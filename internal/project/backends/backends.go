// Package backends knows where one project keeps its states. It chooses the backend, records the choice, migrates to
// another, manages the workspaces, and opens their stores. Of the configuration it reads only the root module.
package backends

import (
	"context"
	"errors"
	"net/http"

	"github.com/hashicorp/hcl/v2"
	svchost "github.com/hashicorp/terraform-svchost"

	"loam/internal/arguments"
	"loam/internal/backend"
	"loam/internal/backend/cloud"
	"loam/internal/backend/kinds"
	"loam/internal/backend/local"
	"loam/internal/crypt"
	"loam/internal/diag"
	"loam/internal/fsutil"
	"loam/internal/lang/config"
	"loam/internal/project/lazy"
	"loam/internal/project/prompt"
	"loam/internal/settings"
	"loam/internal/state"
	"loam/internal/store"
	"loam/internal/store/history"
)

// journalWaitVariable, if it is 1, holds each provider call until its intent is on the backend.
const journalWaitVariable = "LOAM_JOURNAL_WAIT"

// Options are the user's choices about the state. The zero value locks it, and uses the backend that init recorded.
type Options struct {
	// BackendConfig completes the backend block, as -backend-config does: NAME=VALUE or a file, and the last wins.
	// Init records the result. Any other use fails unless the record is the same.
	BackendConfig []string

	Access              store.Access // whether to lock, and how long to wait
	IgnoreRemoteVersion bool

	// ErroredLabel is that of store.Options.
	ErroredLabel string

	// OnlyLook is for the states of another root. Nothing is created, and a directory that has had no init
	// uses its backend block as it is written.
	OnlyLook bool

	// These apply to the local backend alone.
	StatePath, StateOutPath, BackupPath string
	// StatePathAlone makes StatePath the state whatever the backend is, for a command that only reads or edits it.
	StatePathAlone bool

	// A test stands in for the world with these. Left zero, they are the real thing.
	Disk      fsutil.Disk       // holds the states and all that is kept for them
	Transport http.RoundTripper // carries the backends' requests
}

// Project is what the package needs of the project.
type Project struct {
	arguments.Environment
	DataDir  string // already joined to Dir
	Command  string // such as "apply" or "state rm", for locks and history
	Root     func(context.Context) (*config.Module, hcl.Diagnostics)
	Settings func() (*settings.Settings, hcl.Diagnostics)
	Renderer backend.Renderer
	Ask      prompt.Func
	Notify   func(hcl.Diagnostics)
	OnClose  func(func() error) // takes what frees a backend or a lock
}

// States is the states of one project. It reads each thing when it is first needed, and is safe for concurrent use.
type States struct {
	// Workspaces lists, makes, selects and deletes workspaces.
	Workspaces Workspaces

	project Project
	options Options
	record  recordFile

	encryption lazy.Value[*crypt.Config]
	choice     lazy.Value[choice]
	backend    lazy.Value[backend.Backend]
	store      lazy.Value[*store.Store]
	readings   readings
}

// New returns a project's states. It reads nothing yet.
func New(project Project, options Options) *States {
	s := &States{project: project, options: options, record: recordFile{project.DataDir, options.Disk}}
	s.Workspaces = Workspaces{s}
	return s
}

func (s *States) host() backend.Host {
	o := s.options
	return backend.Host{
		Environment: s.project.Environment, Settings: s.project.Settings, Renderer: s.project.Renderer,
		ReadOnly: o.OnlyLook, IgnoreRemoteVersion: o.IgnoreRemoteVersion, Disk: o.Disk, Transport: o.Transport,
		StatePath: o.StatePath, StateOutPath: o.StateOutPath, BackupPath: o.BackupPath,
	}
}

// openBackend opens a backend until the project is closed.
func (s *States) openBackend(ctx context.Context, chosen choice) (backend.Backend, hcl.Diagnostics) {
	opened, diags := chosen.kind.Open(ctx, chosen.values, s.host())
	if !diags.HasErrors() {
		s.project.OnClose(opened.Close)
	}
	return opened, diags
}

// currentBackend returns the backend that the project is set up for. It fails if that needs an init.
func (s *States) currentBackend(ctx context.Context) (backend.Backend, hcl.Diagnostics) {
	return s.backend.Get(func() (backend.Backend, hcl.Diagnostics) {
		chosen, diags := s.chosenBackend(ctx)
		if diags.HasErrors() {
			return nil, diags
		}
		namesFiles := s.options.StatePath != "" || s.options.StateOutPath != ""
		if namesFiles && chosen.kind.Name != kinds.Local {
			return nil, diags.Extend(diag.Errorf(diag.Nowhere(), "Flag for another backend",
				"-state and -state-out name local files, but the state is in the %q backend. "+
					"Leave them out, or fetch a copy with `loam state pull`.", chosen.kind.Name))
		}
		opened, more := s.openBackend(ctx, chosen)
		return opened, diags.Extend(more)
	})
}

// Store returns the current workspace's state, or the file that -state names.
func (s *States) Store(ctx context.Context) (*store.Store, hcl.Diagnostics) {
	return s.store.Get(func() (*store.Store, hcl.Diagnostics) {
		if o := s.options; o.StatePathAlone && o.StatePath != "" {
			return s.FileStore(ctx, local.Config{InPath: o.StatePath, OutPath: o.StateOutPath, BackupPath: o.BackupPath})
		}
		slot, diags := s.currentSlot(ctx)
		if diags.HasErrors() {
			return nil, diags
		}
		found, more := s.storeOf(ctx, slot)
		return found, diags.Extend(more)
	})
}

// Read returns the state of Store. It takes no lock.
func (s *States) Read(ctx context.Context) (*state.State, hcl.Diagnostics) {
	current, diags := s.Store(ctx)
	if diags.HasErrors() {
		return nil, diags
	}
	found, err := current.Read(ctx)
	return found, diags.Extend(diag.FromErr("Cannot read the state", err))
}

// StoreOf returns the state of any workspace.
func (s *States) StoreOf(ctx context.Context, workspace string) (*store.Store, hcl.Diagnostics) {
	opened, diags := s.currentBackend(ctx)
	if diags.HasErrors() {
		return nil, diags
	}
	return s.workspaceStore(ctx, opened, workspace)
}

// FileStore returns the state in a local file, whatever the backend is.
func (s *States) FileStore(ctx context.Context, paths local.Config) (*store.Store, hcl.Diagnostics) {
	paths.Dir, paths.Disk = s.project.Dir, s.options.Disk
	return s.workspaceStore(ctx, local.New(paths), backend.DefaultWorkspace)
}

// Runner returns the current workspace if its server runs its plans and applies, and else nil.
// A project that is not set up has none, and whatever opens its state next says why.
func (s *States) Runner(ctx context.Context) (*cloud.Runner, hcl.Diagnostics) {
	chosen, diags := s.chosenBackend(ctx)
	if diags.HasErrors() {
		return nil, nil
	}
	if chosen.kind.Name != kinds.Cloud && chosen.kind.Name != kinds.Remote {
		return nil, diags
	}
	slot, more := s.currentSlot(ctx)
	return cloud.RunnerOf(slot), diags.Extend(more)
}

// CloudHost is a settings.FindHost.
func (s *States) CloudHost(ctx context.Context) (svchost.Hostname, string, error) {
	opened, diags := s.currentBackend(ctx)
	if diags.HasErrors() {
		return "", "", diags
	}
	server, ok := opened.(*cloud.Backend)
	if !ok {
		return "", "", nil
	}
	host, token := server.Host()
	return host, token, nil
}

// currentSlot returns a new handle on the current workspace's slot.
func (s *States) currentSlot(ctx context.Context) (backend.Slot, hcl.Diagnostics) {
	opened, diags := s.currentBackend(ctx)
	if diags.HasErrors() {
		return nil, diags
	}
	workspace, more := s.Workspaces.Current()
	diags = diags.Extend(more)
	if diags.HasErrors() {
		return nil, diags
	}
	slot, more := slotOf(ctx, opened, workspace)
	return slot, diags.Extend(more)
}

func slotOf(ctx context.Context, in backend.Backend, workspace string) (backend.Slot, hcl.Diagnostics) {
	slot, err := in.Slot(ctx, workspace)
	return slot, diag.FromErr("Cannot use the workspace "+workspace, err)
}

func (s *States) workspaceStore(
	ctx context.Context, in backend.Backend, workspace string,
) (*store.Store, hcl.Diagnostics) {
	slot, diags := slotOf(ctx, in, workspace)
	if diags.HasErrors() {
		return nil, diags
	}
	return s.storeOf(ctx, slot)
}

func (s *States) storeOf(ctx context.Context, slot backend.Slot) (*store.Store, hcl.Diagnostics) {
	codec, diags := s.StateCodec(ctx)
	if diags.HasErrors() {
		return nil, diags
	}
	return s.newStore(slot, codec), diags
}

func (s *States) newStore(slot backend.Slot, codec store.Codec) *store.Store {
	p := s.project
	return store.New(slot, store.Options{
		Dir: p.Dir.Join("."), StateDir: p.System.StateDir(), DataDir: p.DataDir,
		Disk: s.options.Disk, Codec: codec, Command: p.Command, Notify: p.Notify,
		ErroredLabel: s.options.ErroredLabel,
		HistoryKeep:  p.System.Getenv(history.KeepVariable),
		ShareFirst:   p.System.Getenv(journalWaitVariable) == "1",
	})
}

// Access is what -lock and -lock-timeout ask for.
func (s *States) Access() store.Access { return s.options.Access }

// Open locks and recovers the state of any store, until the project is closed.
func (s *States) Open(ctx context.Context, which *store.Store, access store.Access) (*store.Session, hcl.Diagnostics) {
	session, err := which.Open(ctx, access)
	if _, locked := errors.AsType[*backend.LockedError](err); locked {
		return nil, diag.FromErr("Error acquiring the state lock", err) // wrappers retry on these words
	}
	if err != nil {
		return nil, diag.FromErr("Cannot open the state", err)
	}
	s.project.OnClose(func() error { return session.Close(ctx) })
	return session, nil
}
