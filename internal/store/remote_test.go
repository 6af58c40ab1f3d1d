package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"loam/internal/backend"
)

// remote is a backend in memory.
type remote struct {
	mu         sync.Mutex
	data       []byte
	version    int
	lock       *backend.LockInfo
	unrecorded bool // the lock does not say whose it is
	files      map[string][]byte
	down       bool
	noLock     bool
	denied     string        // the operations that are not allowed, such as "delete journal/, put state"
	stalled    string        // the operation that gets no answer, such as "put journal/"
	onTheWay   sync.Map      // the files whose upload got no answer
	age        time.Duration // of every file
	writes     int
	written    time.Time     // when the state last was
	trip       time.Duration // how long a request takes
	slowWrite  time.Duration // what a write of the state takes beyond that
}

var errNetwork = errors.New("the network is down")

func newRemote() *remote { return &remote{files: map[string][]byte{}} }

func (r *remote) request(work func() error) error {
	time.Sleep(r.trip)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.down {
		return errNetwork
	}
	return work()
}

// stall waits as long as the caller does, if the operation is to get no answer.
func (r *remote) stall(ctx context.Context, operation string) error {
	if r.stalled == "" || !strings.HasPrefix(operation, r.stalled) {
		return nil
	}
	<-ctx.Done()
	return ctx.Err()
}

// deny sets the operations that are not allowed, which a run's background work may be trying.
func (r *remote) deny(operations string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.denied = operations
}

// allow fails if the operation is denied for a name that begins so.
func (r *remote) allow(operation, name string) error {
	for rule := range strings.SplitSeq(r.denied, ", ") {
		if rule != "" && strings.HasPrefix(operation+" "+name, rule) {
			return backend.ErrDenied
		}
	}
	return nil
}

func (r *remote) Age(context.Context, string) (time.Duration, error) { return r.age, nil }

func (r *remote) LockID(ctx context.Context) (id string, err error) {
	if err := r.stall(ctx, "get lock"); err != nil {
		return "", err
	}
	err = r.request(func() error {
		if r.lock == nil {
			return backend.ErrNotLocked
		}
		id = r.lock.ID
		return nil
	})
	return id, err
}

func (r *remote) token() backend.Version {
	if r.data == nil {
		return ""
	}
	return backend.Version(fmt.Sprint(r.version))
}

func (r *remote) Location() string             { return "s3://states/app" } // as in the samples
func (r *remote) Delete(context.Context) error { return errors.ErrUnsupported }
func (r *remote) SideFiles() backend.SideFiles { return remoteSideFiles{r} }

func (r *remote) Get(context.Context) (stored backend.Stored, err error) {
	err = r.request(func() error { stored = backend.Stored{Data: r.data, Version: r.token()}; return nil })
	return stored, err
}

func (r *remote) Put(_ context.Context, write backend.Write) (version backend.Version, err error) {
	time.Sleep(r.slowWrite)
	err = r.request(func() error {
		if err := r.allow("write", "state"); err != nil {
			return err
		}
		if write.Replaces != r.token() {
			return backend.ErrConflict
		}
		r.data, r.version, r.writes = write.Data, r.version+1, r.writes+1
		version, r.written = r.token(), time.Now()
		return nil
	})
	return version, err
}

func (r *remote) Lock(_ context.Context, info backend.LockInfo) (string, error) {
	return info.ID, r.request(func() error {
		if r.noLock {
			return backend.ErrNoLocking
		}
		if r.lock != nil && r.unrecorded {
			return backend.LockedUntilFreed(nil)
		} else if r.lock != nil {
			return &backend.LockedError{Holder: *r.lock}
		}
		r.lock = &info
		return nil
	})
}

func (r *remote) Unlock(_ context.Context, id string) error {
	return r.request(func() error {
		if r.lock != nil && r.lock.ID != id {
			return &backend.LockedError{Holder: *r.lock}
		}
		r.lock = nil
		return nil
	})
}

type remoteSideFiles struct{ *remote }

func (s remoteSideFiles) List(ctx context.Context, prefix string) (names []string, err error) {
	if err := s.stall(ctx, "list "+prefix); err != nil {
		return nil, err
	}
	err = s.request(func() error {
		names = slices.DeleteFunc(slices.Sorted(maps.Keys(s.files)), func(name string) bool { return !strings.HasPrefix(name, prefix) })
		return nil
	})
	return names, err
}

func (s remoteSideFiles) Get(ctx context.Context, name string) (data []byte, err error) {
	if err := s.stall(ctx, "get "+name); err != nil {
		return nil, err
	}
	err = s.request(func() error {
		data = s.files[name]
		if data == nil {
			return fs.ErrNotExist
		}
		return s.allow("get", name)
	})
	return data, err
}

func (s remoteSideFiles) Put(ctx context.Context, name string, data []byte) error {
	if err := s.stall(ctx, "put "+name); err != nil {
		s.onTheWay.Store(name, data)
		return err
	}
	return s.change("put", name, func() { s.files[name] = data })
}

func (s remoteSideFiles) Delete(ctx context.Context, name string) error {
	if err := s.stall(ctx, "delete "+name); err != nil {
		return err
	}
	return s.change("delete", name, func() { delete(s.files, name) })
}

func (s remoteSideFiles) change(operation, name string, work func()) error {
	return s.request(func() error {
		err := s.allow(operation, name)
		if err == nil {
			work()
		}
		return err
	})
}
