package local

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"loam/internal/backend"
	"loam/internal/fsutil"
)

// A state is overwritten in place. Terraform and OpenTofu lock the file itself, and one that waits for the lock
// has the file open, so a rename would leave it writing to nothing.
//
// So that a crash cannot leave a mix, a whole copy of the old content is synced first, and the file begins with
// the byte torn until all the rest is synced. A file that begins so stands for its copy.
const torn = 0

func undoPath(state string) string { return filepath.Join(beside(state, ".loam"), "undo") }

func (s *slot) Get(context.Context) (backend.Stored, error) {
	stored, err := readSteady(s.in)
	if errors.Is(err, fs.ErrNotExist) {
		return backend.Stored{}, nil
	}
	if err != nil {
		return backend.Stored{}, err
	}
	onlyForTheLock := s.held != nil && s.held.created
	if len(stored.Data) > 0 || s.Diverted() || onlyForTheLock {
		return stored, nil
	}
	backup := s.in + ".backup"
	if !holdsResources(backup) {
		return stored, nil
	}
	err = fmt.Errorf("%s is empty, but its backup %s holds resources, so a write was probably cut short. "+
		"Copy the backup over it (it is one run behind), or delete the empty file to start from nothing", s.in, backup)
	return stored, &backend.TornError{Stored: stored, Err: err}
}

// readSteady reads a state that a lock holder may be overwriting.
func readSteady(path string) (backend.Stored, error) {
	for range 100 {
		before, err := os.Stat(path)
		if err != nil {
			return backend.Stored{}, err
		}
		data, err := fsutil.ReadLarge(path)
		if err != nil {
			return backend.Stored{}, err
		}
		if len(data) > 0 && data[0] == torn {
			whole, err := os.ReadFile(undoPath(path))
			if err == nil {
				data = whole
			}
		}
		after, err := os.Stat(path)
		if err == nil && versionOf(after) == versionOf(before) {
			return backend.Stored{Data: data, Version: versionOf(after)}, nil
		}
		time.Sleep(20 * time.Millisecond)
	}
	return backend.Stored{}, fmt.Errorf("%s keeps changing while it is read; try again when its writer is done", path)
}

func versionOf(info fs.FileInfo) backend.Version {
	if info.Size() == 0 {
		return ""
	}
	return backend.Version(fmt.Sprint(info.Size(), "@", info.ModTime().UnixNano()))
}

// holdsResources looks for the members that only a state with resources has, in format 4, in format 3 and encrypted.
func holdsResources(path string) bool {
	text, err := os.ReadFile(path)
	if err != nil {
		return false
	}
	// A backup that is not valid text is searched as it is: it still shows that there were resources.
	decoded, err := fsutil.DecodeText(text)
	if err == nil {
		text = decoded
	}
	return bytes.Contains(text, []byte(`"instances"`)) ||
		bytes.Contains(text, []byte(`"primary"`)) || bytes.Contains(text, []byte(`"encrypted_data"`))
}

func (s *slot) Put(_ context.Context, write backend.Write) (backend.Version, error) {
	if len(write.Data) == 0 {
		return "", errors.New("a state cannot be empty")
	}
	var file fsutil.File
	if s.held != nil {
		file = s.held.file
	} else {
		var err error
		file, _, err = s.open()
		if err != nil {
			return "", err
		}
		defer file.Close() // what was written is synced by then
	}
	before, err := file.Stat()
	if err != nil {
		return "", err
	}
	named, err := os.Stat(s.out)
	replaced := err != nil || !os.SameFile(before, named)
	changed := !s.Diverted() && versionOf(before) != write.Replaces
	if replaced || changed {
		return "", backend.ErrConflict
	}
	if err := s.replace(file, write.Data); err != nil {
		// Putting the old content back leaves what the writer saw, so a later write must not take it for another's.
		_ = os.Chtimes(s.out, time.Time{}, before.ModTime())
		return "", fmt.Errorf("write %s: %w", s.out, err)
	}
	s.in = s.out
	after, err := file.Stat()
	if err != nil {
		return "", err
	}
	return versionOf(after), nil
}

func (s *slot) replace(file fsutil.File, data []byte) error {
	if err := s.mend(file); err != nil {
		return err
	}
	if err := s.keepOld(file); err != nil {
		return err
	}
	// The names of the state and of the copy's directory may be new.
	if err := s.disk.SyncDir(filepath.Dir(s.out)); err != nil {
		return err
	}
	if err := overwrite(file, data); err != nil {
		return errors.Join(err, s.undo(file))
	}
	_ = s.dropUndo() // beside a whole file the copy means nothing, and the next write replaces it
	return nil
}

// keepOld syncs the copy that a torn file stands for. The first one of a run is the backup too.
func (s *slot) keepOld(file fsutil.File) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	old := func() io.Reader { return io.NewSectionReader(file, 0, info.Size()) }
	ownBackup := false
	if !s.backedUp && s.backup != "" && info.Size() > 0 {
		ownBackup, err = s.writeBackup(old)
		if err != nil {
			return fmt.Errorf("keep a backup: %w", err)
		}
	}
	s.backedUp = true
	err = s.keepUndo(old(), ownBackup)
	if errors.Is(err, fs.ErrPermission) { // the folder is another user's, and Terraform needs no such copy
		return nil
	}
	return err
}

// writeBackup replaces the backup with a new file where it can, and reports whether it did. Otherwise it writes
// into what is there, as Terraform does: a link, a device, or another user's file in a sticky directory.
func (s *slot) writeBackup(old func() io.Reader) (replaced bool, err error) {
	info, err := os.Lstat(s.backup)
	if err != nil || info.Mode().IsRegular() {
		err := s.disk.CopyAtomic(s.backup, old(), s.companionMode())
		if !errors.Is(err, fs.ErrPermission) {
			return true, err
		}
	}
	// With O_CREATE, Linux refuses another user's file in a sticky directory.
	file, err := s.disk.OpenFile(s.backup, os.O_WRONLY|os.O_TRUNC, 0)
	if errors.Is(err, fs.ErrNotExist) {
		file, err = s.disk.OpenFile(s.backup, os.O_WRONLY|os.O_CREATE, s.companionMode())
	}
	if err != nil {
		return false, err
	}
	_, err = io.Copy(io.NewOffsetWriter(file, 0), old())
	return false, errors.Join(err, file.Close())
}

func (s *slot) keepUndo(old io.Reader, sameAsBackup bool) error {
	folder := s.Folder()
	if err := folder.Make("."); err != nil {
		return err
	}
	if sameAsBackup {
		err := s.disk.Link(s.backup, undoPath(s.out))
		if err == nil {
			return s.disk.SyncDir(folder.Path)
		}
	}
	return s.disk.CopyAtomic(undoPath(s.out), old, folder.FileMode)
}

// overwrite replaces a file's content in three synced steps: the mark, all but the first byte, and that byte.
func overwrite(file fsutil.File, data []byte) error {
	if len(data) == 0 {
		truncateErr := file.Truncate(0)
		return errors.Join(truncateErr, file.Sync())
	}
	if err := writeSynced(file, []byte{torn}); err != nil {
		return err
	}
	if _, err := file.WriteAt(data[1:], 1); err != nil {
		return err
	}
	if err := file.Truncate(int64(len(data))); err != nil {
		return err
	}
	if err := file.Sync(); err != nil {
		return err
	}
	return writeSynced(file, data[:1])
}

func writeSynced(file fsutil.File, start []byte) error {
	if _, err := file.WriteAt(start, 0); err != nil {
		return err
	}
	return file.Sync()
}

// mend undoes a write that was cut short.
func (s *slot) mend(file fsutil.File) error {
	if !exists(undoPath(s.out)) {
		return nil
	}
	var first [1]byte
	n, err := file.ReadAt(first[:], 0)
	if n == 1 && first[0] == torn {
		return s.undo(file)
	}
	if n == 0 && !errors.Is(err, io.EOF) {
		return err
	}
	// Its writer may have died before the last sync, and on the disk it is still torn.
	if err := file.Sync(); err != nil {
		return err
	}
	return s.dropUndo()
}

func (s *slot) undo(file fsutil.File) error {
	whole, err := os.ReadFile(undoPath(s.out))
	if err == nil {
		err = overwrite(file, whole)
	}
	if err != nil {
		return fmt.Errorf("undo an unfinished write of %s from its copy %s: %w", s.out, undoPath(s.out), err)
	}
	return s.dropUndo()
}

func (s *slot) dropUndo() error { return s.disk.Remove(undoPath(s.out)) }
