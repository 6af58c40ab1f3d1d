package azure

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/bloberror"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/lease"

	"loam/internal/backend"
)

// lockMetadata is the name of the blob's metadata that holds the lock's record.
const lockMetadata = "terraformlockid"

// Lock takes a lease that has no end. It cannot lapse, so the slot is no backend.Lapsing.
func (s *slot) Lock(ctx context.Context, info backend.LockInfo) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	info.Path = s.config.Container + "/" + s.name
	leases, err := lease.NewBlobClient(s.blob, &lease.BlobClientOptions{LeaseID: &info.ID})
	if err != nil {
		return "", err
	}
	err = s.acquire(ctx, leases)
	if bloberror.HasCode(err, bloberror.LeaseAlreadyPresent, bloberror.LeaseIsBreakingAndCannotBeAcquired) {
		locked, _, err := s.holder(ctx)
		if err != nil {
			return "", err
		}
		return "", cmp.Or(locked, &backend.LockedError{})
	}
	if err != nil {
		return "", s.explain(err)
	}
	if err := s.describe(ctx, info); err != nil {
		_, releaseErr := leases.ReleaseLease(ctx, nil)
		return "", errors.Join(err, s.explain(releaseErr))
	}
	s.lease, s.deleted = &info.ID, false
	return info.ID, nil
}

// acquire takes the lease. If there is no blob to lease it makes an empty one, which every engine takes for no state.
func (s *slot) acquire(ctx context.Context, leases *lease.BlobClient) error {
	const endless = -1
	_, err := leases.AcquireLease(ctx, endless, nil)
	if !bloberror.HasCode(err, bloberror.BlobNotFound) {
		return err
	}
	onlyNew := &blob.AccessConditions{ModifiedAccessConditions: unchanged(nil)}
	_, err = upload(ctx, s.blob, nil, blockblob.UploadOptions{AccessConditions: onlyNew})
	madeByAnother := leaseRefused(err) || wasChanged(err)
	if err != nil && !madeByAnother {
		return err
	}
	_, err = leases.AcquireLease(ctx, endless, nil)
	return err
}

// describe adds the record of a lease that was just taken to the blob's metadata.
func (s *slot) describe(ctx context.Context, info backend.LockInfo) error {
	record, err := json.Marshal(info)
	if err != nil {
		return err
	}
	_, metadata, err := s.holder(ctx)
	if err != nil {
		return err
	}
	metadata[lockMetadata] = new(base64.StdEncoding.EncodeToString(record))
	_, err = s.blob.SetMetadata(ctx, metadata, &blob.SetMetadataOptions{AccessConditions: underLease(&info.ID)})
	return s.explain(err)
}

// holder describes the lease, or returns nil if there is none, and gives the blob's other metadata.
func (s *slot) holder(ctx context.Context) (*backend.LockedError, map[string]*string, error) {
	properties, err := s.blob.GetProperties(ctx, nil)
	if err != nil && !bloberror.HasCode(err, bloberror.BlobNotFound) {
		return nil, nil, s.explain(err)
	}
	metadata := lowered(properties.Metadata)
	var record []byte
	if encoded := metadata[lockMetadata]; encoded != nil {
		record, _ = base64.StdEncoding.DecodeString(*encoded) // one that cannot be read counts as none
	}
	delete(metadata, lockMetadata)
	if properties.LeaseStatus == nil || *properties.LeaseStatus != lease.StatusTypeLocked {
		return nil, metadata, nil
	}
	return backend.LockedUntilFreed(record), metadata, nil
}

func (s *slot) LockID(ctx context.Context) (string, error) {
	locked, _, err := s.holder(ctx)
	if err != nil {
		return "", err
	}
	if locked == nil {
		return "", backend.ErrNotLocked
	}
	return locked.Holder.ID, nil
}

func (s *slot) Unlock(ctx context.Context, id string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.deleted {
		s.lease = nil
		return nil
	}
	locked, metadata, err := s.holder(ctx)
	if err != nil {
		return err
	}
	if locked == nil {
		return backend.ErrNotLocked
	}
	// Of a lease with no record, only the service knows the ID.
	matches := locked.Holder.ID == id
	if !matches && locked.Holder.ID != backend.Unrecorded {
		return locked
	}
	err = s.release(ctx, id, metadata)
	wrongID := leaseRefused(err) || bloberror.HasCode(err, bloberror.InvalidHeaderValue)
	if wrongID && !matches {
		return locked
	}
	if err != nil {
		return s.explain(err)
	}
	s.lease = nil
	return nil
}

// release ends the lease with that ID, and leaves the blob with the given metadata.
func (s *slot) release(ctx context.Context, id string, metadata map[string]*string) error {
	leases, err := lease.NewBlobClient(s.blob, &lease.BlobClientOptions{LeaseID: &id})
	if err != nil {
		return err
	}
	if id == backend.Unrecorded {
		_, err = leases.BreakLease(ctx, &lease.BlobBreakOptions{BreakPeriod: new(int32(0))})
		return err
	}
	_, err = s.blob.SetMetadata(ctx, metadata, &blob.SetMetadataOptions{AccessConditions: underLease(&id)})
	if err != nil {
		return err
	}
	_, err = leases.ReleaseLease(ctx, nil)
	if bloberror.HasCode(err, bloberror.LeaseIDMismatchWithLeaseOperation, bloberror.LeaseNotPresentWithLeaseOperation) {
		return nil // it was ours a moment ago, so the answer to an earlier try was lost
	}
	return err
}
