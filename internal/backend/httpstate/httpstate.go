// Package httpstate is the http backend: one state behind a URL, and perhaps a lock behind two more.
// The protocol has no conditional write, no workspaces and no room for side files.
package httpstate

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"loam/internal/backend"
	"loam/internal/rest"
	"loam/internal/turn"
)

// Backend is the backend and its one slot.
type Backend struct {
	config              Config
	state, lock, unlock *url.URL
	header              http.Header
	client              *rest.Client

	mu   turn.Mutex
	held backend.LockInfo
	// unsure has the contents whose upload failed in a way that does not tell whether they were stored.
	unsure map[backend.Version]bool
}

// Open checks the arguments. It sends nothing.
func Open(_ context.Context, config Config, host backend.Host) (backend.Backend, error) {
	b := &Backend{config: config}
	var errs [4]error
	b.state, errs[0] = parseAddress("address", config.Address)
	b.lock, errs[1] = parseAddress("lock_address", config.LockAddress)
	b.unlock, errs[2] = parseAddress("unlock_address", config.UnlockAddress)
	b.header, errs[3] = config.header()
	secure, err := config.tls()
	if err := errors.Join(append(errs[:], err)...); err != nil {
		return nil, err
	}
	transport := rest.Transport()
	transport.TLSClientConfig = secure
	b.client = rest.New(host.Carrier(transport), rest.Retries{
		Max:      config.RetryMax,
		Shortest: time.Duration(config.RetryWaitMin) * time.Second,
		Longest:  time.Duration(config.RetryWaitMax) * time.Second,
	})
	return b, nil
}

// Limits says that the backend has only the default workspace.
func (b *Backend) Limits() backend.Limits { return backend.Limits{Only: backend.DefaultWorkspace} }

// Workspaces checks that the state can be read, and lists the default workspace, which is the only one.
func (b *Backend) Workspaces(ctx context.Context) ([]string, error) {
	_, err := b.Get(ctx)
	return backend.Listing(nil), err
}

// Slot returns the backend itself, since it has one state.
func (b *Backend) Slot(_ context.Context, workspace string) (backend.Slot, error) {
	return b, b.Limits().Check(workspace)
}

// Close frees the client's connections.
func (b *Backend) Close() error {
	b.client.Close()
	return nil
}

// Location tells addresses that differ only in their query apart by a digest, since a query may hold a token.
func (b *Backend) Location() string {
	if b.state.RawQuery == "" {
		return rest.Public(b.state)
	}
	return fmt.Sprintf("%s?%.8s", rest.Public(b.state), backend.VersionOf([]byte(b.state.RawQuery)))
}

func (b *Backend) send(ctx context.Context, method string, address *url.URL, body []byte) (*rest.Reply, error) {
	header := b.header.Clone()
	if len(body) > 0 {
		header.Set("Content-Type", "application/json")
		header.Set("Content-MD5", backend.Checksum(body))
	}
	if b.config.Username != "" {
		(&http.Request{Header: header}).SetBasicAuth(b.config.Username, b.config.Password)
	}
	return b.client.Do(ctx, method, address, header, body)
}

// Get downloads the state.
func (b *Backend) Get(ctx context.Context) (backend.Stored, error) {
	reply, err := b.send(ctx, http.MethodGet, b.state, nil)
	switch {
	case err != nil:
		return backend.Stored{}, err
	case reply.Has(http.StatusNotFound, http.StatusNoContent):
		return backend.Stored{}, nil
	case !reply.Has(http.StatusOK):
		return backend.Stored{}, reply
	}
	return backend.Stored{Data: reply.Body, Version: backend.VersionOf(reply.Body)}, nil
}

// Put reads before it writes, since the protocol has no conditional write. Only a state that someone stores
// between the two requests is overwritten unseen.
func (b *Backend) Put(ctx context.Context, write backend.Write) (backend.Version, error) {
	stored, err := b.Get(ctx)
	if err != nil {
		return "", err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	version := backend.VersionOf(write.Data)
	if stored.Version != write.Replaces && !b.unsure[stored.Version] && !bytes.Equal(stored.Data, write.Data) {
		return "", backend.ErrConflict
	}
	if b.unsure == nil {
		b.unsure = map[backend.Version]bool{}
	}
	b.unsure[version] = true
	reply, err := b.send(ctx, b.config.UpdateMethod, b.withLockID(), write.Data)
	switch {
	case err != nil:
		return "", err
	case !reply.Has(http.StatusOK, http.StatusCreated, http.StatusNoContent):
		return "", reply
	}
	b.unsure = nil
	return version, nil
}

func (b *Backend) withLockID() *url.URL {
	address := *b.state
	if b.held.ID != "" {
		query := address.Query()
		query.Set("ID", b.held.ID)
		address.RawQuery = query.Encode()
	}
	return &address
}

// Delete always fails, since the one workspace cannot be deleted.
func (b *Backend) Delete(context.Context) error {
	return errors.New("the http backend has only the default workspace, which cannot be deleted")
}

// Lock takes the lock at lock_address, if there is one.
func (b *Backend) Lock(ctx context.Context, info backend.LockInfo) (string, error) {
	if b.lock == nil {
		return "", backend.ErrNoLocking
	}
	// A lock that bears our own ID is ours: the answer to an earlier try was lost.
	err := b.exchange(ctx, b.config.LockMethod, b.lock, info)
	if err != nil && !backend.HeldBy(err, info.ID) {
		return "", err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.held = info
	return info.ID, nil
}

// Unlock frees the lock with that ID.
func (b *Backend) Unlock(ctx context.Context, id string) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	info := b.held
	switch {
	case b.unlock == nil && info.ID == id: // the server ends such locks in a way of its own
		b.held = backend.LockInfo{}
		return nil
	case b.unlock == nil:
		return fmt.Errorf("%w: it has no unlock_address", backend.ErrNoLocking)
	case info.ID != id:
		info = backend.LockInfo{ID: id}
	}
	err := b.exchange(ctx, b.config.UnlockMethod, b.unlock, info)
	if err == nil {
		b.held = backend.LockInfo{}
	}
	return err
}

// exchange sends a lock record, and reads the holder's from a refusal.
func (b *Backend) exchange(ctx context.Context, method string, address *url.URL, info backend.LockInfo) error {
	body, err := json.Marshal(info)
	if err != nil {
		return err
	}
	reply, err := b.send(ctx, method, address, body)
	switch {
	case err != nil:
		return err
	case reply.Has(http.StatusOK, http.StatusCreated, http.StatusNoContent):
		return nil
	case reply.Has(http.StatusLocked, http.StatusConflict):
		return backend.Locked(reply.Body)
	}
	return reply
}
