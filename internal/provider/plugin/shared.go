package plugin

import (
	"context"
	"sync"

	"loam/internal/provider"
)

// SharedSchemas lets the factories of several projects load a provider's schemas only once. They share what the cache
// would give them all: the schemas of one package in one environment. They also share which provider configurations
// it has accepted. The zero value is ready for concurrent use.
type SharedSchemas struct {
	mu       sync.Mutex
	packages map[string]*sharedPackage // by hash
}

// sharedPackage is locked while one factory loads its schemas, so that the others wait and need not.
type sharedPackage struct {
	sync.Mutex
	byCache  map[string]*schemas
	accepted sync.Map // a set of acceptance
}

// New is the package's New, for a factory that shares.
func (s *SharedSchemas) New(opts Options) provider.Factory {
	f := newFactory(opts)
	if cacheDir(opts) == "" {
		return f
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.packages == nil {
		s.packages = map[string]*sharedPackage{}
	}
	if s.packages[opts.Hash] == nil {
		s.packages[opts.Hash] = &sharedPackage{byCache: map[string]*schemas{}}
	}
	f.shared = s.packages[opts.Hash]
	return f
}

// load returns the schemas that another factory has loaded, or else has this one load them. A nil package shares none.
func (p *sharedPackage) load(ctx context.Context, f *factory) (*schemas, error) {
	if p == nil {
		return f.loadOwn(ctx)
	}
	p.Lock()
	defer p.Unlock()
	if len(p.byCache) > 0 && p.byCache[f.cache()] != nil {
		return p.byCache[f.cache()], nil
	}
	loaded, err := f.loadOwn(ctx)
	if err == nil && f.cache() != "" {
		p.byCache[f.cache()] = loaded
	}
	return loaded, err
}
