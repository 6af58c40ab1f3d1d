// Package gcs is the gcs backend: a state is the object PREFIX/WORKSPACE.tfstate, locked by PREFIX/WORKSPACE.tflock.
package gcs

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	"loam/internal/arguments"
	"loam/internal/backend"
	"loam/internal/gcpauth"
	"loam/internal/rest"
)

// Config is the backend's arguments.
type Config struct {
	Bucket string `arg:"bucket,required"`
	Prefix string `arg:"prefix"`

	gcpauth.Config

	CustomerKey string `arg:"encryption_key,content" env:"GOOGLE_ENCRYPTION_KEY"`
	KMSKey      string `arg:"kms_encryption_key" env:"GOOGLE_KMS_ENCRYPTION_KEY"`
	Endpoint    string `arg:"storage_custom_endpoint" env:"GOOGLE_BACKEND_STORAGE_CUSTOM_ENDPOINT,GOOGLE_STORAGE_CUSTOM_ENDPOINT"`
}

const stateSuffix = ".tfstate"

// Backend is one prefix in one bucket.
type Backend struct {
	states *bucket
	locks  *bucket // with no key, so that anyone can read who holds one
	prefix string  // empty, or with a slash at its end

	missing newBucket
}

// Open checks the arguments and finds the credentials.
func Open(ctx context.Context, config Config, host backend.Host) (backend.Backend, error) {
	endpoint, err := url.Parse(cmp.Or(config.Endpoint, "https://storage."+config.Universe))
	switch {
	case err != nil || endpoint.Host == "":
		return nil, arguments.Invalid("storage_custom_endpoint",
			"must be a URL, such as https://storage-NAME.p.googleapis.com/storage/v1/b")
	case config.CustomerKey != "" && config.KMSKey != "":
		return nil, arguments.Invalid("encryption_key", "cannot be set as well as kms_encryption_key")
	}
	var header http.Header
	if config.CustomerKey != "" {
		key, err := backend.CustomerKey("encryption_key", config.CustomerKey)
		if err != nil {
			return nil, err
		}
		sum := sha256.Sum256(key)
		header = http.Header{
			"X-Goog-Encryption-Algorithm":  {"AES256"},
			"X-Goog-Encryption-Key":        {base64.StdEncoding.EncodeToString(key)},
			"X-Goog-Encryption-Key-Sha256": {base64.StdEncoding.EncodeToString(sum[:])},
		}
	}
	client, err := config.Client(ctx, gcpauth.StorageScope, host.Carrier(rest.Transport()))
	if err != nil {
		return nil, err
	}
	origin, _, _ := strings.Cut(strings.TrimRight(rest.Public(endpoint), "/"), "/storage/v1")
	locks := bucket{client: client, host: origin, name: config.Bucket}
	states := locks
	states.key, states.kmsKey = header, config.KMSKey
	prefix := strings.TrimLeft(path.Clean("/"+config.Prefix)+"/", "/")
	return &Backend{&states, &locks, prefix, newBucketOf(config, host.System.Getenv)}, nil
}

// Workspaces lists the workspaces by the state objects under the prefix.
func (b *Backend) Workspaces(ctx context.Context) ([]string, error) {
	objects, err := b.states.list(ctx, b.prefix, "/")
	var names []string
	for _, object := range objects {
		name, ok := strings.CutSuffix(strings.TrimPrefix(object, b.prefix), stateSuffix)
		if ok && name != "" {
			names = append(names, name)
		}
	}
	return backend.Listing(names), err
}

// Slot returns the place of one workspace's state and lock.
func (b *Backend) Slot(_ context.Context, workspace string) (backend.Slot, error) {
	return &slot{b, b.prefix + workspace + stateSuffix, b.prefix + workspace + ".tflock"}, nil
}

// Close frees the client's connections.
func (b *Backend) Close() error {
	b.states.client.Close()
	return nil
}

type slot struct {
	*Backend
	state, lock string
}

func (s *slot) Location() string { return "gs://" + s.states.name + "/" + s.state }

func (s *slot) SideFiles() backend.SideFiles {
	return backend.Under{Bucket: s.states, Prefix: s.state + backend.SideFilesSuffix}
}

func (s *slot) Age(ctx context.Context, name string) (time.Duration, error) {
	return s.states.age(ctx, s.state+backend.SideFilesSuffix+name)
}

func (s *slot) Get(ctx context.Context) (backend.Stored, error) { return s.states.find(ctx, s.state) }

func (s *slot) Put(ctx context.Context, write backend.Write) (backend.Version, error) {
	generation, err := s.states.write(ctx, s.state, write.Data, cmp.Or(string(write.Replaces), absent))
	if rest.StatusOf(err) != http.StatusPreconditionFailed {
		return backend.Version(generation), err
	}
	stored, err := s.Get(ctx)
	if err == nil && bytes.Equal(stored.Data, write.Data) { // the answer to an earlier try was lost
		return stored.Version, nil
	}
	return "", backend.ErrConflict
}

func (s *slot) Delete(ctx context.Context) error {
	if err := backend.Clear(ctx, s.SideFiles()); err != nil {
		return err
	}
	return s.states.Delete(ctx, s.state)
}

// Lock returns the lock object's generation, which is its ID for Terraform and OpenTofu too.
func (s *slot) Lock(ctx context.Context, info backend.LockInfo) (string, error) {
	info.Path = "gs://" + s.locks.name + "/" + s.lock
	record, err := json.Marshal(info)
	if err != nil {
		return "", err
	}
	for range 5 {
		generation, err := s.locks.write(ctx, s.lock, record, absent)
		if rest.StatusOf(err) != http.StatusPreconditionFailed {
			return generation, err
		}
		held, err := s.locks.read(ctx, s.lock)
		switch {
		case errors.Is(err, fs.ErrNotExist): // it was freed in between
		case err != nil:
			return "", err
		case bytes.Equal(held.Data, record): // the answer to an earlier try was lost
			return string(held.Version), nil
		default:
			return "", holder(held)
		}
	}
	return "", &backend.LockedError{}
}

func holder(held backend.Stored) error {
	locked := backend.Locked(held.Data)
	locked.Asked, locked.Holder.ID = locked.Holder.ID, string(held.Version)
	return locked
}

func (s *slot) LockID(ctx context.Context) (string, error) {
	held, err := s.locks.read(ctx, s.lock)
	if errors.Is(err, fs.ErrNotExist) {
		return "", backend.ErrNotLocked
	}
	return string(held.Version), err
}

func (s *slot) Unlock(ctx context.Context, id string) error {
	held, err := s.locks.read(ctx, s.lock)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return backend.ErrNotLocked
	case err != nil:
		return err
	case string(held.Version) != id:
		return holder(held)
	}
	onlyOurs := url.Values{"ifGenerationMatch": {id}}
	_, err = s.locks.do(ctx, http.MethodDelete, s.locks.object(s.lock), onlyOurs, nil, nil)
	status := rest.StatusOf(err)
	if status == http.StatusNotFound || status == http.StatusPreconditionFailed { // that lock is gone either way
		return nil
	}
	return err
}
