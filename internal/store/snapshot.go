package store

import (
	"context"
	"errors"
	"time"

	"loam/internal/backend"
	"loam/internal/state/journal"
)

const (
	snapshotPause = 20 * time.Second
	// Snapshots are all that another machine has where the journal cannot reach the backend, so there they are
	// more frequent. A bucket may keep every one as a version.
	bucketSnapshotPause = 5 * time.Second
	urgentSnapshotPause = 500 * time.Millisecond

	syncPause  = 50 * time.Millisecond
	sharePause = 250 * time.Millisecond
)

// snapshotInterval is the least time between two snapshots, if the backend wants any.
func (r *Recorder) snapshotInterval() (interval time.Duration, wanted bool) {
	store := r.session.store
	_, hasSideFiles := store.slot.(backend.HasSideFiles)
	switch {
	case store.places.onDisk() && r.journal.broken() == nil, r.sharer.working():
		interval = snapshotPause
	case hasSideFiles && !store.places.onDisk():
		interval = bucketSnapshotPause
	}
	if paced, ok := store.slot.(backend.Paced); ok {
		asked, wanted := paced.SnapshotInterval()
		return max(interval, asked), wanted
	}
	return interval, true
}

// keepSnapshots stores the state now and then if an operation has ended since, off the critical path,
// and less often the longer that takes.
func (r *Recorder) keepSnapshots(ctx context.Context) {
	last := time.Now()
	var cost time.Duration // of the last snapshot
	told := false
	for r.storing.await(r.dirty) && r.storing.rest(max(urgentSnapshotPause, 2*cost)) {
		interval, wanted := r.snapshotInterval()
		if !wanted || time.Since(last) < interval {
			r.dirty.raise()
			continue
		}
		start := time.Now()
		_, err := r.snapshot(ctx, true)
		last, cost = time.Now(), time.Since(start)
		if errors.Is(err, backend.ErrConflict) || errors.Is(err, backend.ErrLockLost) {
			_ = r.halt(err)
			return
		}
		if err == nil {
			continue
		}
		r.dirty.raise()
		if !told {
			told = true
			r.session.store.warn("The state could not be saved yet", "The journal keeps the work meanwhile: %s.", err)
		}
	}
}

// snapshot stores the state as it is now, and returns the bytes that it sent.
func (r *Recorder) snapshot(ctx context.Context, interim bool) (data []byte, err error) {
	r.saving.Lock()
	defer r.saving.Unlock()
	r.mu.Lock()
	now, edits := r.state.Clone(), r.edits
	r.mu.Unlock()
	s := r.session
	announce := func(encoded []byte) {
		// Without this record a recovery merges instead of replaying, so a failure is no reason not to store.
		data = encoded
		sum := digest(encoded)
		r.sent = append(r.sent, sum)
		err := r.append(journal.Record{Snapshot: sum})
		if err == nil {
			_ = r.journal.sync()
		}
		r.shareBeforeWrite(ctx, interim)
	}
	for attempt := 0; attempt < 2 && !s.holds(now); attempt++ {
		known := s.stored.version
		err = s.put(ctx, s.successor(now), backend.Write{Interim: interim}, announce)
		if err == nil {
			break
		}
		s.catchUp(ctx, r.sent)
		if s.stored.version == known {
			break
		}
	}
	if err != nil && !s.holds(now) {
		return data, err
	}
	_ = r.append(journal.Record{Saved: edits}) // as above
	return data, nil
}
