package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"loam/internal/backend"
	"loam/internal/diag"
	"loam/internal/fsutil"
)

const erroredName = "errored.tfstate"

// rescue leaves the work of a run whose last write has failed wherever the next command, or a person, may find it.
func (r *Recorder) rescue(ctx context.Context, data []byte, cause error) error {
	cause = errors.Join(cause, r.journal.sync())
	path, err := r.session.store.writeErrored(data)
	r.sharing.end()
	next := r.leaveJournal(ctx, cause)
	if err != nil {
		return fmt.Errorf("%w\n\n%s No copy of the state could be written: %w", cause, next, err)
	}
	if errors.Is(cause, backend.ErrConflict) {
		return fmt.Errorf("%w\n\n%s This run's state is in %s. It lacks the other writer's work, so do not push it as it is",
			cause, next, path)
	}
	return fmt.Errorf("%w\n\n%s The whole state is in %s; from anywhere else, store it with: loam state push %s",
		cause, next, path, diag.ShellWord(path))
}

// leaveJournal completes the journal's copy on the backend, which a short run has not even begun.
// It returns a sentence on who can now recover the run.
func (r *Recorder) leaveJournal(ctx context.Context, cause error) string {
	shared := r.sharer != nil && r.sharer.leave(ctx) == nil
	// Whoever has taken over may have recovered the run's first part, and then every copy of the journal is ignored.
	takenOver := errors.Is(cause, backend.ErrConflict) || errors.Is(cause, backend.ErrLockLost)
	switch {
	case shared && !takenOver && !r.gap:
		return "The journal on the backend holds all that this run did, and loam's next command on any machine saves it."
	case r.journal.whole() && !r.gap:
		return "The journal holds all that this run did, and the next command on this machine saves it."
	}
	return "The journal could not hold all that this run did."
}

// writeErrored writes a state that could not be stored into the working directory or, failing that, anywhere.
func (s *Store) writeErrored(data []byte) (string, error) {
	if len(data) == 0 {
		return "", errors.New("the state could not be encoded")
	}
	name := s.erroredFile()
	path := filepath.Join(s.options.Dir, name)
	first := s.options.Disk.WriteAtomic(path, data, fsutil.PrivateFile)
	if first == nil {
		return path, nil
	}
	dir, err := os.MkdirTemp("", "loam-")
	if err != nil {
		return "", first
	}
	path = filepath.Join(dir, name)
	if err := s.options.Disk.WriteAtomic(path, data, fsutil.PrivateFile); err != nil {
		return "", errors.Join(first, os.Remove(dir))
	}
	return path, nil
}

// erroredFile names the file for a state that could not be stored.
func (s *Store) erroredFile() string {
	if label := s.options.ErroredLabel; label != "" {
		return "errored." + label + ".tfstate"
	}
	return erroredName
}

// eraseErrored removes the copy of a state whose run has been recovered. One that stays is harmless.
func (s *Store) eraseErrored(left *leftJournal) {
	path := filepath.Join(s.options.Dir, s.erroredFile())
	if s.places.onDisk() && fsutil.SameFile(path, s.Location()) { // someone works on that file itself, with -state
		return
	}
	if data, err := os.ReadFile(path); err == nil && left.Vouches(digest(data)) {
		_ = s.options.Disk.Erase(path)
	}
}
