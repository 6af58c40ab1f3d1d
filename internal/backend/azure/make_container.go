package azure

import (
	"context"
	"fmt"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/streaming"

	"loam/internal/backend"
)

// DescribeBucket implements backend.MakesBucket.
func (b *Backend) DescribeBucket() (string, error) {
	return "The container " + b.blobs.path + " will be made, private. " +
		"Blob versioning is a setting of the whole storage account; loam will say if it is off.", nil
}

// MakeBucket implements backend.MakesBucket. A container with no level of public access is private.
func (b *Backend) MakeBucket(ctx context.Context) error {
	if _, err := b.blobs.client.Create(ctx, nil); err != nil {
		return b.blobs.explain("", err)
	}
	versioned, err := b.keepsVersions(ctx)
	switch {
	case err != nil:
		return fmt.Errorf("whether the storage account has blob versioning is not known (%w), and %w", err,
			backend.ErrNotVersioned)
	case !versioned:
		return fmt.Errorf("the storage account has no blob versioning, and %w. Its owner can turn it on with "+
			"az storage account blob-service-properties update --account-name %s --enable-versioning true",
			backend.ErrNotVersioned, b.config.Account)
	}
	return nil
}

// keepsVersions writes a blob, which gets a version ID only if the account has versioning.
// Only the resource manager shows the setting itself, and an access key or a SAS token cannot ask there.
func (b *Backend) keepsVersions(ctx context.Context) (bool, error) {
	name := b.config.Key + backend.SideFilesSuffix + "versioning-check"
	written, err := b.blobs.client.NewBlockBlobClient(name).Upload(ctx, streaming.NopCloser(strings.NewReader("")), nil)
	if err != nil {
		return false, b.blobs.explain(name, err)
	}
	_ = b.blobs.Delete(ctx, name) // nothing reads it if it stays
	return written.VersionID != nil, nil
}
