package providers

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"loam/internal/addr"
	"loam/internal/diag"
	"loam/internal/install/release"
)

// Directory is a filesystem mirror, in the packed layout, the unpacked one, or both.
func Directory(root string) Source { return directory(root) }

type directory string

func (d directory) name(addr.Provider) string { return "the directory " + string(d) }
func (d directory) remote() bool              { return false }
func (d directory) lockFlag() string          { return "-fs-mirror=" + diag.ShellWord(string(d)) }

// list returns a provider's packages, the unpacked ones first.
// It reads only that provider's folder, so links work at every level.
func (d directory) list(p addr.Provider) ([]offer, error) {
	if _, err := os.Stat(string(d)); err != nil {
		return nil, err
	}
	dir := string(d)
	for _, name := range []string{p.Hostname.ForDisplay(), p.Namespace, p.Type} {
		dir = childFolded(dir, name)
	}
	entries, err := os.ReadDir(dir)
	if os.IsPermission(err) {
		return nil, err
	}
	var unpacked, packed []offer
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		pkg, ok := release.ParseZipName(p, entry.Name())
		if ok {
			info, err := os.Stat(path)
			if err == nil && info.Mode().IsRegular() {
				packed = append(packed, offer{Package: pkg, zip: path})
			}
		} else if version, err := release.ParseVersion(entry.Name()); err == nil {
			platforms, _ := os.ReadDir(path) // a link may dangle
			for _, platform := range platforms {
				dir := filepath.Join(path, platform.Name())
				info, err := os.Stat(dir)
				if err == nil && info.IsDir() && release.IsPlatform(platform.Name()) {
					unpacked = append(unpacked, offer{
						Package: release.Package{Provider: p, Version: version, Platform: platform.Name()}, dir: dir,
					})
				}
			}
		}
	}
	if len(unpacked)+len(packed) == 0 {
		return nil, noProvider
	}
	return slices.Concat(unpacked, packed), nil
}

// childFolded finds a name in any case, since addresses are folded and folders such as Azure are not.
func childFolded(dir, name string) string {
	exact := filepath.Join(dir, name)
	if _, err := os.Stat(exact); err != nil {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if strings.EqualFold(entry.Name(), name) {
				return filepath.Join(dir, entry.Name())
			}
		}
	}
	return exact
}

func (d directory) versions(_ context.Context, p addr.Provider) (listing, error) {
	offers, err := d.list(p)
	var versions []release.Version
	for _, o := range offers {
		versions = append(versions, o.Version)
	}
	return listing{versions: versions}, err
}

func (d directory) offer(_ context.Context, pkg release.Package) (offer, error) {
	offers, err := d.list(pkg.Provider)
	if err != nil {
		return offer{}, err
	}
	var platforms []string
	for _, o := range offers {
		if o.Package == pkg {
			return o, nil
		} else if o.Version == pkg.Version {
			platforms = append(platforms, o.Platform)
		}
	}
	if len(platforms) == 0 {
		return offer{}, noVersion
	}
	return offer{}, noPlatform(pkg, platforms)
}
