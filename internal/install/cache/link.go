package cache

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"loam/internal/fsutil"
	"loam/internal/install/digest"
)

// Symlink makes the entry a link to a directory.
// Where links need a privilege, as on Windows, it shares or copies the files.
func (e *Entry) Symlink(dir string) error {
	if fsutil.SameFile(dir, e.Dir) { // as when the mirror is this very tree
		return nil
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	return e.Replace(func(next string) error {
		if os.Symlink(dir, next) == nil {
			return nil
		}
		return e.duplicate(dir, next, copyFile)
	})
}

var errCannotShare = errors.New("the file can be neither cloned nor linked")

// ShareFrom fills the entry with clones of another's files, or hard links to them, which outlive that entry's removal.
// Across filesystems it makes a symbolic link if the other's tree lends, and else a copy.
func (e *Entry) ShareFrom(source *Entry) error {
	if source.copiedTo == e {
		return e.promote()
	}
	err := e.Replace(func(next string) error {
		if source.tree.Lends {
			return e.duplicate(source.Dir, next, func(string, string) error { return errCannotShare })
		}
		return e.duplicate(source.Dir, next, copyFile)
	})
	if errors.Is(err, errCannotShare) {
		return e.Symlink(source.Dir)
	}
	return err
}

func (e *Entry) duplicate(from, to string, lastResort func(from, to string) error) error {
	return e.tree.Memo.Carry(from, to, func() error {
		return fs.WalkDir(os.DirFS(from), ".", func(name string, entry fs.DirEntry, err error) error {
			if err != nil {
				return err
			}
			target := filepath.Join(to, name)
			if entry.IsDir() {
				return os.Mkdir(target, 0o777)
			}
			source, err := filepath.EvalSymlinks(filepath.Join(from, name))
			switch {
			case err != nil:
				return err
			case clone(source, target) == nil:
				return digest.Backdate(target)
			case os.Link(source, target) == nil:
				return nil
			}
			return lastResort(source, target)
		})
	})
}

func copyFile(from, to string) error {
	err := createFrom(from, to, func(out, in *os.File) error {
		_, err := io.Copy(out, in)
		return err
	})
	if err != nil {
		return err
	}
	return digest.Backdate(to)
}

// createFrom makes a file with the mode of another, and leaves none if fill fails.
// It syncs, since the memo will vouch for the content after a power loss too.
func createFrom(from, to string, fill func(out, in *os.File) error) error {
	in, err := os.Open(from)
	if err != nil {
		return err
	}
	defer in.Close()
	info, err := in.Stat()
	if err != nil {
		return err
	}
	out, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return err
	}
	err = fill(out, in)
	if err == nil {
		err = out.Sync()
	}
	err = errors.Join(err, out.Close())
	if err != nil {
		return errors.Join(err, os.Remove(to))
	}
	return nil
}
