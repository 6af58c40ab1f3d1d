package providers

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"loam/internal/addr"
	"loam/internal/diag"
	"loam/internal/install/digest"
	"loam/internal/install/oci"
	"loam/internal/install/release"
	"loam/internal/settings"
)

// OCIMirror has each provider in the repository that a template gives, as settings.Repository reads it.
// A version is a tag, with an underscore in place of a plus.
func OCIMirror(s *settings.Settings, template string) Source { return ociMirror{s, template} }

type ociMirror struct {
	settings *settings.Settings
	template string
}

func (m ociMirror) name(p addr.Provider) string {
	repository, err := settings.Repository(m.template, p)
	if err != nil {
		repository = m.template
	}
	return "the OCI mirror " + repository
}

func (m ociMirror) remote() bool { return true }

func (m ociMirror) lockFlag() string {
	return "-oci-mirror=" + diag.ShellWord(strings.ReplaceAll(m.template, "${", "{"))
}

func (m ociMirror) open(p addr.Provider) (*oci.Repository, error) {
	name, err := settings.Repository(m.template, p)
	if err != nil {
		return nil, fmt.Errorf("its template cannot be used: %w", err)
	}
	return oci.Open(m.settings, name)
}

func (m ociMirror) versions(ctx context.Context, p addr.Provider) (listing, error) {
	repository, err := m.open(p)
	if err != nil {
		return listing{}, err
	}
	tags, err := repository.Tags(ctx)
	if errors.Is(err, oci.ErrNotFound) {
		return listing{}, noProvider
	}
	var versions []release.Version
	for _, tag := range tags {
		// A tag such as 1.2 is an alias, and no version of its own.
		version, err := release.ParseVersion(strings.ReplaceAll(tag, "_", "+"))
		if err == nil && tagOf(version) == tag {
			versions = append(versions, version)
		}
	}
	return listing{versions: versions}, err
}

func tagOf(version release.Version) string { return strings.ReplaceAll(version.String(), "+", "_") }

func (m ociMirror) offer(ctx context.Context, pkg release.Package) (offer, error) {
	repository, err := m.open(pkg.Provider)
	if err != nil {
		return offer{}, err
	}
	platforms, err := repository.Platforms(ctx, tagOf(pkg.Version))
	if errors.Is(err, oci.ErrNotFound) {
		return offer{}, noVersion
	}
	if err != nil {
		return offer{}, err
	}
	manifest, ok := platforms[pkg.Platform]
	if !ok {
		return offer{}, noPlatform(pkg, slices.Collect(maps.Keys(platforms)))
	}
	zip, err := repository.Provider(ctx, manifest)
	if err != nil {
		return offer{}, err
	}
	hashes := []string{digest.ZipScheme + zip.SHA256}
	return offer{url: zip.URL, open: zip.Open, stated: hashes, trusted: hashes}, nil
}
