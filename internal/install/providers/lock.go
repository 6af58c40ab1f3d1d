package providers

import (
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"

	"github.com/hashicorp/hcl/v2"
	"golang.org/x/sync/errgroup"

	"loam/internal/addr"
	"loam/internal/diag"
	"loam/internal/install/lockfile"
	"loam/internal/install/release"
)

// Lock returns the lock entries with the hashes of the needs' packages for each platform added. It installs nothing.
func (f Fetcher) Lock(
	ctx context.Context, needs []Need, locks *lockfile.File, platforms []string,
) (map[addr.Provider]lockfile.Entry, hcl.Diagnostics) {
	entries := make([]lockfile.Entry, len(needs))
	diags := f.Methods.forEach(ctx, needs, "Cannot lock", func(i int, search *search) error {
		need := search.Need
		hashes := make([][]string, len(platforms))
		version, err := f.eachPlatform(ctx, search, entryOf(locks, need.Provider), platforms, func(n int, o offer) error {
			content, err := f.contentHash(ctx, o)
			hashes[n] = o.lockHashes(content)
			return err
		})
		entries[i] = lockfile.Entry{
			Version: version, Constraints: need.Constraints.String(), Hashes: locks.Entries[need.Provider].Hashes,
		}
		for _, more := range hashes {
			entries[i] = entries[i].With(more...)
		}
		return err
	})
	all := maps.Clone(locks.Entries)
	for i, need := range needs {
		all[need.Provider] = entries[i]
	}
	return all, diag.Sorted(diags)
}

// eachPlatform chooses a need's version, and does the work for its package of each platform, once all are found.
func (f Fetcher) eachPlatform(
	ctx context.Context, search *search, locked *lockfile.Entry, platforms []string, work func(int, offer) error,
) (release.Version, error) {
	version, err := search.version(ctx, locked)
	if err != nil {
		return version, err
	}
	offers := make([]offer, len(platforms))
	var group errgroup.Group
	for i, platform := range platforms {
		group.Go(func() (err error) {
			pkg := release.Package{Provider: search.Provider, Version: version, Platform: platform}
			offers[i], err = search.offer(ctx, pkg, nil)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return version, err
	}
	for i, o := range offers {
		group.Go(func() error {
			if err := work(i, o); err != nil {
				return err
			}
			f.Report.Say("- %s for %s from %s, %s", o.Package, o.Platform, o.origin, o.assurance(nil))
			return nil
		})
	}
	return version, group.Wait()
}

// contentHash returns a package's h1: hash. A zip that this machine has seen is not fetched again.
func (f Fetcher) contentHash(ctx context.Context, o offer) (content string, err error) {
	if o.dir != "" {
		return f.Memo.Tree(o.dir)
	}
	for _, hash := range o.stated {
		if content := f.Memo.Content(hash); content != "" {
			return content, nil
		}
	}
	dir, err := os.MkdirTemp("", "loam-lock-")
	if err != nil {
		return "", err
	}
	found, err := f.withZip(ctx, o, filepath.Join(dir, o.ZipName()), func(zip *io.SectionReader) (sums, error) {
		return readZip(ctx, zip, o.Provider, "")
	})
	return found.content, errors.Join(err, os.RemoveAll(dir))
}
