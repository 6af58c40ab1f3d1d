package providers

import (
	"context"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/addr"
	"loam/internal/fsutil"
	"loam/internal/install/lockfile"
	"loam/internal/install/release"
)

// Mirror adds the needs' packages for each platform to root, which then serves as a filesystem or a network mirror.
// The fetcher's methods must be remote ones.
func (f Fetcher) Mirror(
	ctx context.Context, needs []Need, locks *lockfile.File, platforms []string, root string,
) hcl.Diagnostics {
	return f.Methods.forEach(ctx, needs, "Cannot mirror", func(_ int, search *search) error {
		_, err := f.eachPlatform(ctx, search, entryOf(locks, search.Provider), platforms, func(_ int, o offer) error {
			return f.addToMirror(ctx, o, release.ProviderDir(root, o.Provider))
		})
		if err != nil {
			return err
		}
		return f.index(ctx, root, search.Provider)
	})
}

func (f Fetcher) addToMirror(ctx context.Context, o offer, dir string) error {
	path := filepath.Join(dir, o.ZipName())
	zip, err := f.Memo.Zip(path)
	if err == nil && slices.Contains(o.stated, zip) {
		return nil
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	part := filepath.Join(dir, "."+o.ZipName()+".part")
	hash := func(zip *io.SectionReader) (sums, error) { return readZip(ctx, zip, o.Provider, "") }
	if _, err := f.withZip(ctx, o, part, hash); err != nil {
		return err
	}
	return os.Rename(part, path)
}

// index writes the documents of the network mirror protocol for all of a provider's zips. The list of versions
// comes last, so that it never names one that is not described.
func (f Fetcher) index(ctx context.Context, root string, p addr.Provider) error {
	offers, err := directory(root).list(p)
	if err != nil {
		return err
	}
	releases := map[string]mirrorRelease{}
	for _, o := range offers {
		if o.zip == "" {
			continue
		}
		zip, err := f.Memo.Zip(o.zip)
		if err != nil {
			return err
		}
		o.origin, o.stated = directory(root).name(p), []string{zip}
		content, err := f.contentHash(ctx, o)
		if err != nil {
			return err
		}
		version := o.Version.String()
		if releases[version].Archives == nil {
			releases[version] = mirrorRelease{map[string]mirrorArchive{}}
		}
		releases[version].Archives[o.Platform] = mirrorArchive{Hashes: []string{content, zip}, URL: filepath.Base(o.zip)}
	}
	dir, index := release.ProviderDir(root, p), mirrorIndex{map[string]struct{}{}}
	for version, document := range releases {
		index.Versions[version] = struct{}{}
		if err := writeDocument(filepath.Join(dir, version+".json"), document); err != nil {
			return err
		}
	}
	return writeDocument(filepath.Join(dir, "index.json"), index)
}

func writeDocument[T mirrorIndex | mirrorRelease](path string, document T) error {
	data, err := json.MarshalIndent(document, "", "  ")
	if err != nil {
		return err
	}
	return fsutil.WriteAtomic(path, append(data, '\n'), 0o644)
}
