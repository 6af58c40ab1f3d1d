package store

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"loam/internal/backend"
	"loam/internal/state/journal"
	"loam/internal/turn"
)

// mostRetiredFiles bounds what credentials that cannot delete may leave on a backend, since every command lists it.
const mostRetiredFiles = 900

// sharer copies a journal to the backend in numbered parts, so that another machine can recover the run.
type sharer struct {
	beating  bool // the run holds no lock, so it keeps a heartbeat
	lastBeat atomic.Pointer[time.Time]
	pending  signal
	failing  atomic.Bool

	mu     sync.Mutex
	frames []byte // not uploaded yet

	uploading turn.Mutex
	copy      remoteCopy // the files that may exist, since an upload that failed may have arrived
	uploaded  int        // parts
	late      bool       // an upload has failed or been slow, so some try of it may still be on its way
	sending   int        // how many bytes of frames the next part has, once it has been tried
}

// newSharer returns nil if the journal is not to be copied.
func (s *Session) newSharer() (*sharer, error) {
	sideFiles := s.store.places.remoteSideFiles()
	if sideFiles == nil {
		return nil, nil
	}
	left := 0
	for _, retired := range s.retired {
		left += len(retired.parts) + 1
	}
	if left > mostRetiredFiles {
		s.store.WarnDenied("No more journals are copied to the backend until the spent ones there can be deleted",
			backend.ErrDenied)
		return nil, nil
	}
	header, err := journal.Frame(journal.Record{Header: &s.journal.header}, s.store.options.Codec)
	if err != nil {
		return nil, err
	}
	return &sharer{
		beating: s.lockID == "",
		pending: make(signal, 1),
		frames:  header,
		copy:    remoteCopy{sideFiles: sideFiles, run: s.journal.header.Run},
	}, nil
}

// working reports whether other machines can count on the copy.
func (s *sharer) working() bool { return s != nil && !s.failing.Load() }

// overdue reports whether other machines may have taken the run for dead.
func (s *sharer) overdue() bool {
	if s == nil {
		return false
	}
	last := s.lastBeat.Load()
	return last != nil && now().Sub(*last) > heartbeatLimit-heartbeatPause
}

func (s *sharer) started() bool {
	s.uploading.Lock()
	defer s.uploading.Unlock()
	return len(s.copy.parts) > 0
}

func (s *sharer) add(frame []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.frames = append(s.frames, frame...)
	s.pending.raise()
}

// flush uploads all that was added before it.
func (s *sharer) flush(ctx context.Context) error {
	s.uploading.Lock()
	defer s.uploading.Unlock()
	err := s.beat(ctx)
	if err == nil {
		err = s.uploadParts(ctx)
	}
	s.failing.Store(err != nil)
	return err
}

// leave uploads the rest of the journal of a run that has ended. It fails if other machines cannot recover all of that.
func (s *sharer) leave(ctx context.Context) error {
	if err := s.flush(ctx); err != nil {
		return err
	}
	if s.beating {
		if err := s.writeHeartbeat(ctx, time.Time{}); err != nil {
			return err
		}
	}
	return s.checkNotTakenIn(ctx)
}

func (s *sharer) checkNotTakenIn(ctx context.Context) error {
	if _, err := s.copy.sideFiles.Get(ctx, receiptPrefix+s.copy.run); err == nil {
		return errors.New("another run has taken in its work")
	}
	return nil
}

// writeHeartbeat gives the time of the run's last sign of life. The zero time says that it has ended.
func (s *sharer) writeHeartbeat(ctx context.Context, at time.Time) error {
	return s.copy.sideFiles.Put(ctx, s.copy.prefix()+heartbeatName, []byte(at.UTC().Format(time.RFC3339)))
}

// beat renews the heartbeat if that is due.
func (s *sharer) beat(ctx context.Context) error {
	last := s.lastBeat.Load()
	if !s.beating || last != nil && now().Sub(*last) < heartbeatPause/2 {
		return nil
	}
	if s.overdue() {
		if err := s.checkNotTakenIn(ctx); err != nil {
			return err
		}
	}
	err := s.writeHeartbeat(ctx, now())
	s.copy.heartbeat = s.copy.heartbeat || !errors.Is(err, backend.ErrDenied)
	if err == nil {
		s.lastBeat.Store(new(now()))
	}
	return err
}

func (s *sharer) uploadParts(ctx context.Context) error {
	s.mu.Lock()
	frames := s.frames
	s.mu.Unlock()
	for len(frames) > 0 {
		// A part is tried again with the same bytes, since the failed upload may yet arrive and replace it.
		s.sending = cmp.Or(s.sending, len(frames))
		name := s.copy.partName(s.uploaded)
		start := time.Now()
		err := s.copy.sideFiles.Put(ctx, name, append([]byte(journal.Magic), frames[:s.sending]...))
		if !errors.Is(err, backend.ErrDenied) {
			s.copy.parts = append(s.copy.parts[:s.uploaded], name)
			s.late = s.late || err != nil || time.Since(start) > writePatience
		}
		if err != nil {
			return err
		}
		s.mu.Lock()
		s.frames = s.frames[s.sending:]
		s.mu.Unlock()
		frames = frames[s.sending:]
		s.uploaded++
		s.sending = 0
	}
	return nil
}

// keepSharing uploads the journal as it grows, off the critical path.
func (r *Recorder) keepSharing(ctx context.Context) {
	store := r.session.store
	for r.sharing.await(r.sharer.pending) {
		eager := store.options.ShareFirst && r.sharer.working()
		if !eager && !r.sharing.rest(sharePause) {
			return
		}
		err := r.sharer.flush(ctx)
		if err == nil {
			continue
		}
		if !r.storing.ended() { // the last write speaks for itself
			store.WarnDenied("The journal cannot reach the backend, so snapshots of the state stand in for it", err)
		}
		if errors.Is(err, backend.ErrDenied) {
			return
		}
		r.sharer.pending.raise()
	}
}

// shareBeforeWrite brings the copy up to date, so that it vouches for the state that is about to be written.
// A run that has been too short for a copy begins none for its last write, unless that turns out to be slow.
func (r *Recorder) shareBeforeWrite(ctx context.Context, interim bool) {
	if !r.sharer.working() {
		return
	}
	shared := make(chan struct{})
	r.sharing.Go(func() {
		defer close(shared)
		if interim || r.sharer.started() {
			_ = r.sharer.flush(ctx) // keepSharing tries again, and reports a failure
		}
	})
	select {
	case <-shared:
	case <-time.After(writePatience):
	}
}
