package history

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"

	"loam/internal/backend"
)

// ErrNotPurged says that old versions are still there, with whatever secrets they hold.
var ErrNotPurged = errors.New("old versions cannot be removed")

// droppedSuffix ends the name of an empty file that marks a version as dropped, where it cannot be deleted.
const droppedSuffix = ".dropped"

// Purge removes all but the newest versions, and returns how many it removed.
func (k Kept) Purge(ctx context.Context, keep int) (int, error) {
	c, err := k.catalog(ctx)
	if err != nil {
		return 0, err
	}
	r := &Recording{kept: k, keep: keep, catalog: c}
	dropped, err := r.dropAllBut(ctx, keep)
	if err != nil {
		return dropped, err
	}
	if len(r.files) > 0 {
		return dropped, r.writeIndex(ctx)
	}
	if r.index == nil {
		return dropped, nil
	}
	err = k.SideFiles.Delete(ctx, indexFile)
	if errors.Is(err, backend.ErrDenied) {
		err = r.writeIndex(ctx)
	}
	return dropped, err
}

// KeepOnly removes every version but that of the current content, and returns how many it removed.
func (k Kept) KeepOnly(ctx context.Context, current Content) (int, error) {
	versions, err := k.Versions(ctx)
	if err != nil {
		return 0, err
	}
	if len(current.Text) == 0 {
		return k.Purge(ctx, 0)
	}
	if len(versions) == 0 || versions[0].Checksum != crc32.ChecksumIEEE(current.Text) {
		// Another engine wrote it, so the newest version here is an old one.
		if _, err := k.Begin(ctx, defaultKeep, current, Author{}); err != nil {
			return 0, err
		}
	}
	return k.Purge(ctx, 1)
}

// dropAllBut removes the oldest versions, and returns how many it removed.
func (r *Recording) dropAllBut(ctx context.Context, keep int) (int, error) {
	dropped := 0
	for len(r.files) > keep {
		if err := r.kept.drop(ctx, r.files[0]); err != nil {
			return dropped, err
		}
		r.files = r.files[1:]
		dropped++
	}
	return dropped, nil
}

// drop deletes a version. Where only that is denied, it empties the file and marks it.
func (k Kept) drop(ctx context.Context, file string) error {
	err := k.SideFiles.Delete(ctx, file)
	if errors.Is(err, backend.ErrDenied) {
		err = k.markDropped(ctx, file)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrNotPurged, err)
	}
	return nil
}

func (k Kept) markDropped(ctx context.Context, file string) error {
	for _, name := range []string{file, file + droppedSuffix} {
		if err := k.SideFiles.Put(ctx, name, []byte("\n")); err != nil {
			return err
		}
	}
	return nil
}

// isDropped reports whether a sorted listing marks the version as dropped.
func isDropped(names []string, file string) bool {
	_, marked := slices.BinarySearch(names, file+droppedSuffix)
	return marked
}
