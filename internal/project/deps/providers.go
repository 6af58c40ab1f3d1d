package deps

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/hashicorp/hcl/v2"
	svchost "github.com/hashicorp/terraform-svchost"

	"loam/internal/addr"
	"loam/internal/diag"
	"loam/internal/fsutil"
	"loam/internal/install/cache"
	"loam/internal/install/digest"
	"loam/internal/install/lockfile"
	"loam/internal/install/providers"
	"loam/internal/install/release"
	"loam/internal/lang/config"
	"loam/internal/provider"
	"loam/internal/provider/builtin"
	"loam/internal/provider/plugin"
	"loam/internal/settings"
)

// packageDirs are the directories that hold provider packages and their schemas.
type packageDirs struct {
	own, store, pluginCache cache.Tree // the last two may have no Root
	schemas                 string
}

func (in *Installed) packageDirs(s *settings.Settings) packageDirs {
	inCache := func(name string) string {
		if dir := s.System.CacheDir(); dir != "" {
			return in.project.Dir.Join(filepath.Join(dir, name))
		}
		return ""
	}
	memo := digest.Memo{Dir: inCache("hashes")}
	return packageDirs{
		own:         cache.Tree{Root: in.project.inDataDir("providers"), Memo: memo},
		store:       cache.Tree{Root: inCache("providers"), Memo: memo},
		pluginCache: cache.Tree{Root: in.project.Dir.Join(s.PluginCacheDir), Memo: memo, Lends: true},
		schemas:     inCache("schemas"),
	}
}

// shared is where packages are kept for other directories. A plugin cache takes the store's place.
func (s packageDirs) shared() cache.Tree {
	if s.pluginCache.Root != "" {
		return s.pluginCache
	}
	return s.store
}

// sources knows where each provider comes from.
type sources struct {
	packageDirs
	project    Project
	options    Options
	processes  *plugin.Processes
	settings   *settings.Settings
	locks      *lockfile.File
	registry   svchost.Hostname
	reattached map[addr.Provider]*plugin.Reattach
}

func (in *Installed) sources() (*sources, hcl.Diagnostics) {
	registry, diags := in.DefaultRegistry()
	s, _ := in.project.Settings() // whose problems are in diags, as are those of the lock file
	locks, _ := in.lockFile()
	reattached, more := in.reattached.Get(func() (map[addr.Provider]*plugin.Reattach, hcl.Diagnostics) {
		found, err := plugin.ParseReattach(in.project.System.Getenv("TF_REATTACH_PROVIDERS"))
		return found, diag.FromErr("Invalid TF_REATTACH_PROVIDERS", err)
	})
	return &sources{
		packageDirs: in.packageDirs(s), project: in.project, options: in.options, processes: &in.processes,
		settings: s.WithGenericHost(in.project.CloudHost), locks: locks, registry: registry, reattached: reattached,
	}, diags.Extend(more)
}

// managed reports whether init installs a provider and the lock file pins it.
func (s *sources) managed(p addr.Provider) bool {
	_, overridden := s.settings.DevOverride(p, s.registry)
	return !p.IsBuiltIn() && !overridden && s.reattached[p] == nil && s.options.InProcess[p] == nil
}

func (s *sources) warnOfOverrides(needs []providers.Need) (diags hcl.Diagnostics) {
	for _, need := range needs {
		if dir, ok := s.settings.DevOverride(need.Provider, s.registry); ok {
			diags = diags.Extend(diag.Warnf(diag.Nowhere(), "Development override of "+need.Provider.String(),
				"dev_overrides in the CLI configuration runs the program in %s, with no check of its version or hash. "+
					"It may write a state that no release can read.", dir))
		}
	}
	return diags
}

// locked returns the package that the lock file pins, if it is there, and keeps it there until the command ends.
func (s *sources) locked(need providers.Need) (release.Package, error) {
	entry, ok := s.locks.Entries[need.Provider]
	pkg := release.Package{Provider: need.Provider, Version: entry.Version, Platform: s.settings.System.Platform()}
	if !ok {
		return pkg, fmt.Errorf("%s is not in the lock file; run `loam init`", need.Provider)
	}
	if err := need.Check(entry); err != nil {
		return pkg, fmt.Errorf("for %s, %w", need.Provider, err)
	}
	s.markInUse(pkg)
	if _, err := os.Stat(pkg.Dir(s.own.Root)); err != nil {
		return pkg, fmt.Errorf("%s is not installed in %s; run `loam init`", pkg, s.own.Root)
	}
	return pkg, nil
}

// Factories returns the factory of a provider. It gives the same one each time.
type Factories func(addr.Provider) (provider.Factory, error)

// Providers returns the way to start each provider. It fails if root, which may be nil, needs one that is not
// installed. A package is checked against the lock file when it is first asked for.
func (in *Installed) Providers(root *config.Module) (Factories, hcl.Diagnostics) {
	return in.providers(root, writesStore(root))
}

func (in *Installed) providers(root *config.Module, withStore bool) (Factories, hcl.Diagnostics) {
	s, diags := in.sources()
	needs, more := needsOf(root, nil)
	diags = diags.Extend(more)
	if diags.HasErrors() {
		return nil, diags
	}
	diags = diags.Extend(s.warnOfOverrides(needs))
	for _, need := range needs {
		if !s.managed(need.Provider) {
			continue
		}
		if _, err := s.locked(need); err != nil {
			diags = diags.Extend(diag.Errorf(need.At, "Provider not installed", "%s.", err))
		}
	}
	var factories sync.Map
	return func(p addr.Provider) (provider.Factory, error) {
		create := sync.OnceValues(func() (provider.Factory, error) { return s.factory(p, withStore) })
		once, _ := factories.LoadOrStore(p, create)
		return once.(func() (provider.Factory, error))()
	}, diags
}

func (s *sources) factory(p addr.Provider, withStore bool) (provider.Factory, error) {
	options := plugin.Options{
		Provider: p, Reattach: s.reattached[p], CacheDir: s.schemas,
		Dir: string(s.project.Dir), Environ: s.project.System.EnvironIn(s.project.Dir),
		Log: s.options.ProviderLog, Processes: s.processes,
	}
	override, overridden := s.settings.DevOverride(p, s.registry)
	var err error
	switch {
	case s.options.InProcess[p] != nil:
		return s.options.InProcess[p], nil
	case p == addr.BuiltinProvider():
		own := s.project.Builtin
		own.Store = withStore
		return builtin.New(own), nil
	case p.IsBuiltIn():
		return nil, fmt.Errorf("there is no built-in provider named %q", p.Type)
	case options.Reattach != nil:
	case overridden:
		options.Executable, err = providers.Executable(s.project.Dir.Join(override), p)
		if err != nil {
			return nil, fmt.Errorf("dev_overrides for %s names %s: %w", p, override, err)
		}
	default:
		pkg, err := s.locked(providers.Need{Provider: p})
		if err != nil {
			return nil, err
		}
		options.Executable, options.Hash, err = providers.Verify(s.own, pkg, s.locks.Entries[p].Hashes)
		if err != nil {
			return nil, fmt.Errorf("%s in %s will not be started: %w\n\nRun `loam init` to install it again",
				pkg, s.own.Root, err)
		}
	}
	return s.options.NewPlugin(options), nil
}

// markInUse keeps `cache prune` from a package that the directory only links to, and records the use.
func (s *sources) markInUse(pkg release.Package) {
	if shared := s.shared(); shared.Root != "" {
		if fsutil.SameFile(pkg.Dir(s.own.Root), pkg.Dir(shared.Root)) {
			s.project.OnClose(shared.Hold(pkg))
		}
		shared.Touch(pkg)
	}
}
