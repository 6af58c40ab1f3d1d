package azure

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/bloberror"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"

	"loam/internal/backend"
	"loam/internal/turn"
)

// slot is one blob. Its versions are digests, because every lock and unlock changes the blob's ETag.
type slot struct {
	*Backend
	name, sidePrefix string
	blob             *blockblob.Client

	mu      turn.Mutex
	lease   *string
	deleted bool                            // and the lease with it
	seen    map[azcore.ETag]backend.Version // the last content that was read or written
}

func (s *slot) Location() string { return "azurerm://" + s.blobs.path + "/" + s.name }

func (s *slot) SideFiles() backend.SideFiles {
	return backend.Under{Bucket: s.blobs, Prefix: s.sidePrefix}
}

// Age implements backend.Dated.
func (s *slot) Age(ctx context.Context, name string) (time.Duration, error) {
	name = s.sidePrefix + name
	found, err := s.blobs.client.NewBlobClient(name).GetProperties(ctx, nil)
	if err == nil && (found.Date == nil || found.LastModified == nil) {
		err = errors.New("the service does not say when it was written")
	}
	if err != nil {
		return 0, s.blobs.explain(name, err)
	}
	return found.Date.Sub(*found.LastModified), nil
}

func (s *slot) explain(err error) error { return s.blobs.explain(s.name, err) }

// underLease is the condition of a request that names a lease, or that names none if id is nil.
func underLease(id *string) *blob.AccessConditions {
	return &blob.AccessConditions{LeaseAccessConditions: &blob.LeaseAccessConditions{LeaseID: id}}
}

// unchanged is the condition that a blob still has that ETag, or still does not exist if tag is nil.
func unchanged(tag *azcore.ETag) *blob.ModifiedAccessConditions {
	if tag == nil {
		return &blob.ModifiedAccessConditions{IfNoneMatch: new(azcore.ETagAny)}
	}
	return &blob.ModifiedAccessConditions{IfMatch: tag}
}

func wasChanged(err error) bool {
	return bloberror.HasCode(err, bloberror.ConditionNotMet, bloberror.BlobAlreadyExists)
}

func (s *slot) Get(ctx context.Context) (backend.Stored, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.get(ctx)
}

func (s *slot) get(ctx context.Context) (backend.Stored, error) {
	data, tag, err := s.blobs.read(ctx, s.name)
	if errors.Is(err, fs.ErrNotExist) {
		return backend.Stored{}, nil
	}
	if err != nil {
		return backend.Stored{}, err
	}
	s.seen = map[azcore.ETag]backend.Version{*tag: backend.VersionOf(data)}
	return backend.Stored{Data: data, Version: s.seen[*tag]}, nil
}

// current returns the stored version with the blob's properties, which are empty if there is no blob.
func (s *slot) current(ctx context.Context) (backend.Version, blob.GetPropertiesResponse, error) {
	properties, err := s.blob.GetProperties(ctx, nil)
	if bloberror.HasCode(err, bloberror.BlobNotFound) {
		return "", properties, nil
	}
	if err != nil {
		return "", properties, s.explain(err)
	}
	if version, ok := s.seen[*properties.ETag]; ok {
		return version, properties, nil
	}
	stored, err := s.get(ctx)
	return stored.Version, properties, err
}

func (s *slot) Put(ctx context.Context, write backend.Write) (backend.Version, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	version := backend.VersionOf(write.Data)
	for range 3 {
		current, properties, err := s.current(ctx)
		switch {
		case err != nil:
			return "", err
		case current == version: // the answer to an earlier try was lost
			return version, nil
		case current != write.Replaces:
			return "", backend.ErrConflict
		}
		conditions := underLease(s.lease)
		conditions.ModifiedAccessConditions = unchanged(properties.ETag)
		if s.config.Snapshot && current != "" {
			if _, err := s.blob.CreateSnapshot(ctx, nil); err != nil {
				return "", s.explain(err)
			}
		}
		options := blockblob.UploadOptions{Metadata: lowered(properties.Metadata), AccessConditions: conditions}
		tag, err := upload(ctx, s.blob, write.Data, options)
		switch {
		case err == nil:
			s.seen = map[azcore.ETag]backend.Version{*tag: version}
			return version, nil
		case leaseRefused(err):
			return "", fmt.Errorf("%w: the blob's lease is not this run's", backend.ErrConflict)
		case !wasChanged(err):
			return "", s.explain(err)
		}
	}
	return "", backend.ErrConflict
}

func leaseRefused(err error) bool {
	return bloberror.HasCode(err, bloberror.LeaseIDMismatchWithBlobOperation, bloberror.LeaseNotPresentWithBlobOperation,
		bloberror.LeaseIDMissing, bloberror.LeaseLost)
}

func (s *slot) Delete(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := backend.Clear(ctx, s.SideFiles())
	if err != nil {
		return err
	}
	_, err = s.blob.Delete(ctx, &blob.DeleteOptions{
		DeleteSnapshots: new(blob.DeleteSnapshotsOptionTypeInclude), AccessConditions: underLease(s.lease),
	})
	if err != nil && !bloberror.HasCode(err, bloberror.BlobNotFound) {
		return s.explain(err)
	}
	s.deleted = true
	return nil
}
