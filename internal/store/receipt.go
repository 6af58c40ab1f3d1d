package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"loam/internal/backend"
	"loam/internal/state/journal"
)

// A receipt says how many of a run's edits a recovery has taken in, so that no copy of its journal is replayed
// again. It is a count because a run that has lost its lock may still record the results of its calls in flight.
// Receipts are never deleted, not even with their workspace, since nobody knows when an old disk will come back.
const receiptPrefix = backend.LastingPrefix

// begunSuffix follows a receipt's name on the file that marks a recovery of a local state as begun. So with neither
// file, no recovery has stored the journal's objects, however many versions other engines have written since.
const begunSuffix = ".begun"

// receipts reads and writes the receipts of one state.
type receipts struct {
	places places
	codec  Codec
}

// markBegun comes before the recovery of a journal that lies beside a local state.
func (r receipts) markBegun(ctx context.Context, left *leftJournal) error {
	if !r.places.besideLocalState(left) {
		return nil
	}
	return r.places.forSideFiles()[0].Put(ctx, receiptPrefix+left.Run+begunSuffix, []byte(journal.Magic))
}

// mayHaveBegun reports whether a recovery of a local state may have stored the journal and left no receipt.
func (r receipts) mayHaveBegun(ctx context.Context, left *leftJournal) bool {
	_, err := r.places.forSideFiles()[0].Get(ctx, receiptPrefix+left.Run+begunSuffix)
	return !errors.Is(err, fs.ErrNotExist)
}

func (r receipts) encode(edits int) ([]byte, error) {
	frame, err := journal.Frame(journal.Record{Saved: edits}, r.codec)
	return append([]byte(journal.Magic), frame...), err
}

// leave writes a receipt where most machines see it. Without one, a merge still revives nothing unasked.
func (r receipts) leave(ctx context.Context, run string, edits int) {
	data, err := r.encode(edits)
	if err != nil {
		return
	}
	for _, sideFiles := range r.places.forSideFiles() {
		err := sideFiles.Put(context.WithoutCancel(ctx), receiptPrefix+run, data)
		if err == nil {
			return
		}
	}
}

// maySettle reports whether these credentials could put a journal to rest for everyone who sees it.
func (r receipts) maySettle(ctx context.Context, left *leftJournal) bool {
	if left.local() && !r.places.besideLocalState(left) {
		return true
	}
	// The probe is a name that listings of journals and receipts pass over.
	shared := r.places.forSideFiles()[0]
	err := shared.Put(ctx, "probe", []byte(journal.Magic))
	if err == nil {
		_ = shared.Delete(ctx, "probe")
	}
	return !errors.Is(err, backend.ErrDenied)
}

// read notes in the journal how much of it a recovery has taken in.
func (r receipts) read(ctx context.Context, left *leftJournal) error {
	if left.live || left.Base == nil {
		return nil
	}
	for _, sideFiles := range r.places.forSideFiles() {
		data, err := sideFiles.Get(ctx, receiptPrefix+left.Run)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, backend.ErrDenied) {
			continue
		}
		if err != nil {
			return fmt.Errorf("ask whether the journal %s has been recovered: %w", left.where(), err)
		}
		records, _, _ := journal.Parse(data, r.codec) // one that cannot be read is as good as none
		if len(records) > 0 {
			left.receipt = true
			left.Saved = max(left.Saved, records[0].Saved)
		}
	}
	return nil
}
