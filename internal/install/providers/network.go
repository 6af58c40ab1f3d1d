package providers

import (
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"

	"loam/internal/addr"
	"loam/internal/diag"
	"loam/internal/install/release"
	"loam/internal/settings"
)

// NetworkMirror is a server of the network mirror protocol. Its address has passed settings.CheckMirrorURL.
func NetworkMirror(s *settings.Settings, address string, trustAllHashes bool) Source {
	base, _ := url.Parse(address)
	return networkMirror{s, base, trustAllHashes}
}

type networkMirror struct {
	settings *settings.Settings
	base     *url.URL
	trusted  bool // for the hashes of all platforms
}

// mirrorIndex is the protocol's index.json.
type mirrorIndex struct {
	Versions map[string]struct{} `json:"versions"`
}

// mirrorRelease is the protocol's VERSION.json.
type mirrorRelease struct {
	Archives map[string]mirrorArchive `json:"archives"`
}

type mirrorArchive struct {
	Hashes []string `json:"hashes"`
	URL    string   `json:"url"`
}

func (m networkMirror) name(addr.Provider) string { return "the mirror " + settings.Redact(m.base) }
func (m networkMirror) remote() bool              { return true }

func (m networkMirror) lockFlag() string {
	return "-net-mirror=" + diag.ShellWord(settings.Redact(m.base))
}

func (m networkMirror) get(ctx context.Context, p addr.Provider, file string, missing absent) (*settings.Reply, error) {
	host, err := settings.ParseHost(m.base.Host)
	if err != nil {
		return nil, err
	}
	reply, err := m.settings.Get(ctx, m.base.JoinPath(string(p.Hostname), p.Namespace, p.Type, file), host)
	if settings.IsNotFound(err) {
		return nil, missing
	}
	return reply, err
}

func (m networkMirror) versions(ctx context.Context, p addr.Provider) (listing, error) {
	reply, err := m.get(ctx, p, "index.json", noProvider)
	if err != nil {
		return listing{}, err
	}
	var index mirrorIndex
	err = reply.Decode(&index)
	return listing{versions: parseVersions(slices.Collect(maps.Keys(index.Versions)))}, err
}

func (m networkMirror) offer(ctx context.Context, pkg release.Package) (offer, error) {
	reply, err := m.get(ctx, pkg.Provider, pkg.Version.String()+".json", noVersion)
	if err != nil {
		return offer{}, err
	}
	var document mirrorRelease
	if err := reply.Decode(&document); err != nil {
		return offer{}, err
	}
	found, ok := document.Archives[pkg.Platform]
	if !ok {
		return offer{}, noPlatform(pkg, slices.Collect(maps.Keys(document.Archives)))
	}
	location, err := webAddress(reply.URL, found.URL)
	offered := offer{url: location, stated: found.Hashes}
	if m.trusted {
		for _, archive := range document.Archives {
			offered.trusted = append(offered.trusted, usable(archive.Hashes)...)
		}
	}
	return offered, err
}

// webAddress reads a URL in the document at base.
func webAddress(base *url.URL, text string) (*url.URL, error) {
	u, err := base.Parse(text)
	if err != nil || text == "" || u.Scheme != "https" && u.Scheme != "http" {
		return nil, fmt.Errorf("%s gives a download address that is no HTTP or HTTPS URL", settings.Redact(base))
	}
	return u, nil
}
