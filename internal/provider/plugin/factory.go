// Package plugin runs providers as child processes and speaks plugin protocols 5 and 6 to them.
// It owns those processes and the cache of their schemas. It is handed packages that are already verified,
// and knows nothing of configurations, plans or states.
package plugin

import (
	"context"
	"fmt"
	"io"
	"os"
	"sync"

	"loam/internal/addr"
	"loam/internal/provider"
)

// Options says how to reach one provider.
type Options struct {
	Provider   addr.Provider
	Executable string
	Dir        string     // in which it runs; "" is the process's own
	Environ    []string   // nil is the process's own
	Hash       string     // of the package; schemas are cached under it, and never if it is empty
	CacheDir   string     // a directory for schemas alone, made on demand; none are cached if it is empty
	Reattach   *Reattach  // a provider that is running already, in place of Executable
	Log        io.Writer  // for logs at the level of TF_LOG_PROVIDER or TF_LOG; with none, providers are told not to log
	Processes  *Processes // optional

	provisioner string // its name, if the plugin is one
}

// New returns the factory of a provider. It starts nothing yet.
func New(opts Options) provider.Factory { return newFactory(opts) }

func newFactory(opts Options) *factory {
	return &factory{Options: opts, cache: sync.OnceValue(func() string { return cachePath(opts) })}
}

type factory struct {
	Options
	cache    func() string // the file of its schemas, or empty
	shared   *sharedPackage
	accepted sync.Map // a set of acceptance

	mu      sync.Mutex
	schemas *schemas
	fresh   table          // what the provider itself has said, if it has been asked
	spare   *connection    // started only to be asked for schemas
	writing sync.WaitGroup // of the cache
}

func (f *factory) Schemas(ctx context.Context) (provider.Schemas, error) {
	s, err := f.load(ctx)
	if err != nil {
		return nil, err
	}
	return s, nil
}

func (f *factory) load(ctx context.Context) (*schemas, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.schemas != nil {
		return f.schemas, nil
	}
	var err error
	f.schemas, err = f.shared.load(ctx, f)
	return f.schemas, err
}

// loadOwn reads the cache, or asks the provider. The caller holds the lock.
func (f *factory) loadOwn(ctx context.Context) (*schemas, error) {
	known, cached := f.recall()
	if !cached {
		if err := f.ask(ctx); err != nil {
			return nil, err
		}
		known = f.fresh
	}
	return &schemas{table: known, mend: f.mend}, nil
}

// recall returns the cached schemas, if there are any for this package and environment.
func (f *factory) recall() (table, bool) {
	_, err := os.Stat(cacheDir(f.Options))
	if err != nil {
		// Nothing is cached of this package. Search its program while the provider starts.
		go f.cache()
		return nil, false
	}
	return readCache(f.cache())
}

// ask fills in f.fresh, unless that is done. The caller holds the lock.
func (f *factory) ask(ctx context.Context) error {
	if f.fresh != nil {
		return nil
	}
	conn, err := connect(ctx, f.Options)
	if err != nil {
		return err
	}
	fresh, err := fetchTable(ctx, conn)
	if err != nil {
		conn.close()
		return err
	}
	f.spare = conn
	f.learn(fresh)
	return nil
}

// learn keeps what the provider has said, and begins to write it to the cache if that has something else.
func (f *factory) learn(fresh table) {
	f.fresh = fresh
	if f.schemas == nil || !f.schemas.table.equal(fresh) {
		f.writing.Go(func() { writeCache(f.cache(), fresh) })
	}
}

// mend replaces a cache that has turned out to be damaged.
func (f *factory) mend() (table, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.ask(context.Background()); err != nil {
		return nil, err
	}
	writeCache(f.cache(), f.fresh)
	return f.fresh, nil
}

func (f *factory) Reload(ctx context.Context) (bool, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.ask(ctx); err != nil {
		return false, err
	}
	if f.schemas != nil && f.schemas.table.equal(f.fresh) {
		return false, nil
	}
	changed := f.schemas != nil
	f.schemas = &schemas{table: f.fresh, mend: f.mend}
	return changed, nil
}

func (f *factory) Start(ctx context.Context) (provider.Provider, error) {
	s, err := f.load(ctx)
	if err != nil {
		return nil, err
	}
	able := s.capabilities()
	conn := f.takeSpare()
	if conn == nil {
		conn, err = connect(ctx, f.Options)
		if err != nil {
			return nil, err
		}
		if !able.GetGetProviderSchemaOptional() {
			if err := f.prime(ctx, conn); err != nil {
				conn.close()
				return nil, err
			}
		}
	}
	return &client{factory: f, conn: conn, schemas: s, able: able}, nil
}

// prime asks a new process for its schemas, because many providers set themselves up in that call.
func (f *factory) prime(ctx context.Context, conn *connection) error {
	fresh, err := fetchTable(ctx, conn)
	f.mu.Lock()
	defer f.mu.Unlock()
	if err == nil && f.fresh == nil {
		f.learn(fresh)
	}
	return err
}

func (f *factory) takeSpare() *connection {
	f.mu.Lock()
	defer f.mu.Unlock()
	conn := f.spare
	f.spare = nil
	return conn
}

func (f *factory) Close() {
	if conn := f.takeSpare(); conn != nil {
		conn.close()
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.writing.Wait()
}

// name is how messages speak of the provider.
func (o Options) name() string {
	if o.provisioner != "" {
		return "provisioner " + o.provisioner
	}
	return fmt.Sprintf("provider %s", o.Provider.ForDisplay())
}
