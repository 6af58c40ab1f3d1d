package providers

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"sync"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/addr"
	"loam/internal/fsutil"
	"loam/internal/install/cache"
	"loam/internal/install/lockfile"
	"loam/internal/install/release"
)

// Installer puts providers into a working directory.
type Installer struct {
	Fetcher
	Target  cache.Tree // in the working directory
	Store   cache.Tree // shared between directories; its Root is "" if there is none
	Upgrade bool       // choose versions afresh

	UpgradeOnly map[addr.Provider]bool // the same for these alone
}

// Install installs every need, and returns the lock entries of exactly those.
func (in *Installer) Install(
	ctx context.Context, needs []Need, locks *lockfile.File,
) (map[addr.Provider]lockfile.Entry, hcl.Diagnostics) {
	entries := make([]lockfile.Entry, len(needs))
	diags := in.Methods.forEach(ctx, needs, "Cannot install", func(i int, search *search) (err error) {
		entries[i], err = in.install(ctx, search, entryOf(locks, search.Provider))
		return err
	})
	installed := map[addr.Provider]lockfile.Entry{}
	for i, need := range needs {
		installed[need.Provider] = entries[i]
	}
	return installed, diags
}

func (in *Installer) install(
	ctx context.Context, search *search, locked *lockfile.Entry,
) (entry lockfile.Entry, err error) {
	pinned := locked
	if in.Upgrade || in.UpgradeOnly[search.Provider] {
		pinned = nil
	}
	entry.Version, err = search.version(ctx, pinned)
	if err != nil {
		return entry, err
	}
	if locked != nil && locked.Version == entry.Version {
		entry.Hashes = locked.Hashes
	}
	entry.Constraints = search.Constraints.String()
	pkg := release.Package{Provider: search.Provider, Version: entry.Version, Platform: in.Settings.System.Platform()}

	if len(entry.Hashes) > 0 && slices.Contains(entry.Hashes, in.installedHash(pkg)) {
		in.touch(pkg)
		in.Report.Say("- %s is installed already", pkg)
		return entry, nil
	}
	p := &placement{Installer: in, pkg: pkg, locked: entry.Hashes}
	p.store = sync.OnceValue(func() *cache.Entry { return p.openStore(ctx) })
	hashes, err := p.place(ctx, search)
	return entry.With(hashes...), err
}

// installedHash returns the hash of what the working directory has, or "" if it has to be installed anew.
func (in *Installer) installedHash(pkg release.Package) string {
	if entry := in.Target.Peek(pkg); isRunnable(entry, pkg) {
		return entry.Hash()
	}
	return ""
}

// storedHash is the same for the store.
func (p *placement) storedHash() string {
	if isRunnable(p.store(), p.pkg) {
		return p.store().HashFor(p.target)
	}
	return ""
}

// isRunnable reports whether an entry has a program that may be run.
// No hash covers file modes, and a cache that has been through a zip has lost them.
func isRunnable(entry *cache.Entry, pkg release.Package) bool {
	program, err := Executable(entry.Dir, pkg.Provider)
	if err != nil {
		return false
	}
	info, err := os.Stat(program)
	return err == nil && (runtime.GOOS == "windows" || info.Mode()&0o111 != 0)
}

func (in *Installer) touch(pkg release.Package) {
	if in.Store.Root != "" {
		in.Store.Touch(pkg)
	}
}

// placement brings one package into the working directory. It locks the target's entry, then the store's.
type placement struct {
	*Installer
	pkg    release.Package
	locked []string

	target *cache.Entry
	store  func() *cache.Entry // opened when first needed
	opened *cache.Entry
}

func (p *placement) waiting() {
	p.Report.Say("- %s: waiting for another command that is installing it", p.pkg)
}

// openStore returns the store's entry: locked, or for reading alone, or the target's own if there is no store.
func (p *placement) openStore(ctx context.Context) *cache.Entry {
	if p.Store.Root == "" || fsutil.SameFile(p.Store.Root, p.Target.Root) {
		return p.target
	}
	entry, err := p.Store.Lock(ctx, p.pkg, p.waiting)
	if err != nil {
		return p.Store.Peek(p.pkg)
	}
	p.opened = entry
	return entry
}

// place returns the hashes to add to the lock file.
func (p *placement) place(ctx context.Context, search *search) (hashes []string, err error) {
	p.target, err = p.Target.Lock(ctx, p.pkg, p.waiting)
	if err != nil {
		return nil, err
	}
	defer func() {
		if p.opened != nil {
			err = errors.Join(err, p.opened.Close())
		}
		err = errors.Join(err, p.target.Close())
	}()

	var content string
	o, err := search.offer(ctx, p.pkg, func() bool {
		trusted := p.Settings.TrustPluginCache && p.Settings.PluginCacheDir != ""
		if len(p.locked) == 0 && !trusted {
			return false
		}
		content = p.storedHash()
		if len(p.locked) > 0 {
			return p.vouches(p.locked, content)
		}
		return content != "" && p.accept(offer{}, p.store().Dir, sums{}) == nil
	})
	from := o.origin
	switch {
	case err != nil:
	case o.origin == "":
		from, err = "the cache", p.share(p.store())
	case o.dir != "":
		content, err = p.link(o)
	default:
		var cached bool
		content, cached, err = p.unpack(ctx, o)
		if cached {
			from += ", by way of the cache"
		}
	}
	if err != nil {
		return nil, err
	}
	p.Report.Say("- %s from %s, %s", p.pkg, from, o.assurance(p.locked))
	return o.lockHashes(content), nil
}

// link installs from an unpacked mirror.
func (p *placement) link(o offer) (content string, err error) {
	content, err = p.Memo.Tree(o.dir)
	if err != nil {
		return "", err
	}
	if err := p.accept(o, o.dir, sums{content: content}); err != nil {
		return "", fmt.Errorf("in %s, %w", o.origin, err)
	}
	return content, p.target.Symlink(o.dir)
}

// accept checks that the package in dir matches the lock file and has a program.
func (p *placement) accept(o offer, dir string, found sums) error {
	if err := found.matchLock(p.locked, o); err != nil {
		return err
	}
	_, err := Executable(dir, p.pkg.Provider)
	return err
}

// unpack installs a zip: from the store if that has the same content, else through the store.
func (p *placement) unpack(ctx context.Context, o offer) (content string, cached bool, err error) {
	entry := p.store()
	content = p.storedHash()
	identity := o.stated
	if o.zip != "" && content != "" { // with nothing to compare it to, the zip is hashed as it is unpacked
		zip, err := p.Memo.Zip(o.zip)
		if err != nil {
			return "", false, err
		}
		identity = []string{zip}
	}
	if p.vouches(identity, content) && (len(p.locked) == 0 || p.vouches(p.locked, content)) {
		return content, true, p.share(entry)
	}
	if !entry.Writable() {
		entry = p.target
	}
	err = entry.Replace(func(dir string) error {
		found, err := p.withZip(ctx, o, entry.PartFile(), func(zip *io.SectionReader) (sums, error) {
			if err := os.RemoveAll(dir); err != nil {
				return sums{}, err
			}
			if err := os.Mkdir(dir, 0o777); err != nil {
				return sums{}, err
			}
			return readZip(ctx, zip, p.pkg.Provider, dir)
		})
		if err != nil {
			return err
		}
		err = p.accept(o, dir, found)
		err = errors.Join(err, fsutil.Remove(entry.PartFile())) // whether or not it was accepted
		if err != nil {
			return err
		}
		content = found.content
		p.Memo.Vouch(dir, content)
		return nil
	})
	if err != nil {
		return "", false, err
	}
	return content, false, p.share(entry)
}

func (p *placement) share(entry *cache.Entry) error {
	if entry == p.target {
		return nil
	}
	p.touch(p.pkg)
	return p.target.ShareFrom(entry)
}

// Verify returns the executable of an installed package and the package's hash, if the lock file vouches for it.
func Verify(tree cache.Tree, pkg release.Package, locked []string) (executable, hash string, err error) {
	dir := pkg.Dir(tree.Root)
	hash, err = tree.Memo.Tree(dir)
	if err != nil {
		return "", "", err
	}
	if err := (sums{content: hash}).match(locked, "the lock file"); err != nil {
		return "", "", err
	}
	executable, err = Executable(dir, pkg.Provider)
	return executable, hash, err
}
