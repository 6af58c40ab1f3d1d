// Package cache keeps unpacked provider packages in the layout HOST/NAMESPACE/TYPE/VERSION/PLATFORM, which the
// shared store, a plugin cache and a working directory all have. It never says that a package is intact:
// its callers compare hashes.
//
// Beside a package lie, by the ending of their names:
//
//	.lock    held while the package is replaced or linked from; its modification time is the last use
//	.inuse   shared by the commands that run the package through a symbolic link
//	.part    a download that may be resumed
//	.new     the next content; it takes the package's place by a rename, so a kill leaves the old one or none
//	.old     the last content, on its way out
package cache

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"loam/internal/fsutil"
	"loam/internal/install/digest"
	"loam/internal/install/release"
)

const (
	lockEnding  = ".lock"
	inUseEnding = ".inuse"
	partEnding  = ".part"
	newEnding   = ".new"
	oldEnding   = ".old"
)

// Tree is a directory of packages.
type Tree struct {
	Root string
	Memo digest.Memo
	// Lends says that a working directory may be given a symbolic link into the tree, rather than a copy,
	// where no hard link or clone can be made.
	Lends bool
}

// Entry is the place of one package.
type Entry struct {
	Dir  string
	tree Tree
	lock *os.File
	// copiedTo is the entry whose next content HashFor has made a copy of this one, if any.
	copiedTo *Entry
	copyHash string
}

// Peek returns a package's entry for reading alone.
func (t Tree) Peek(pkg release.Package) *Entry { return &Entry{Dir: pkg.Dir(t.Root), tree: t} }

// Lock returns a package's entry once no other command is changing it. It calls waiting if that takes long.
func (t Tree) Lock(ctx context.Context, pkg release.Package, waiting func()) (*Entry, error) {
	entry := t.Peek(pkg)
	for tries := 1; ; tries++ {
		var err error
		entry.lock, err = tryLock(entry.Dir+lockEnding, fsutil.TryLock)
		if !errors.Is(err, fsutil.ErrLocked) {
			return entry, err
		}
		if tries == 100 {
			waiting()
		}
		select {
		case <-time.After(time.Duration(min(tries, 20)) * time.Millisecond):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// tryLock opens and locks a file. Pruning removes lock files and their folders, which counts as being locked out.
func tryLock(path string, lock func(*os.File) error) (*os.File, error) {
	var file *os.File
	var err error
	for range 3 {
		err = os.MkdirAll(filepath.Dir(path), 0o777)
		if err == nil {
			file, err = os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o666)
		}
		if !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	if err != nil {
		return nil, err
	}
	err = lock(file)
	if err == nil && !isAt(file, path) {
		err = fsutil.ErrLocked
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func isAt(file *os.File, path string) bool {
	held, err := file.Stat()
	current, other := os.Stat(path)
	return err == nil && other == nil && os.SameFile(held, current)
}

// Close drops what was staged and frees the entry.
func (e *Entry) Close() error {
	if e.lock == nil {
		return nil
	}
	return errors.Join(os.RemoveAll(e.Dir+newEnding), e.lock.Close())
}

// Writable reports whether the entry is locked.
func (e *Entry) Writable() bool { return e.lock != nil }

// Hash returns the h1: hash of what the entry holds, or "" if it holds nothing that can be read.
func (e *Entry) Hash() string {
	hash, _ := e.tree.Memo.Tree(e.Dir)
	return hash
}

// PartFile is where the entry's archive is downloaded to.
func (e *Entry) PartFile() string { return e.Dir + partEnding }

// Replace calls fill with a path at which nothing is, and makes what fill leaves there the package.
func (e *Entry) Replace(fill func(path string) error) error {
	e.copiedTo = nil
	if err := os.RemoveAll(e.Dir + newEnding); err != nil {
		return err
	}
	if err := fill(e.Dir + newEnding); err != nil {
		return err
	}
	return e.promote()
}

// promote puts the next content in the package's place.
func (e *Entry) promote() error {
	next, last := e.Dir+newEnding, e.Dir+oldEnding
	if err := os.RemoveAll(last); err != nil {
		return err
	}
	err := os.Rename(e.Dir, last)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.Rename(next, e.Dir); err != nil {
		return err
	}
	return os.RemoveAll(last)
}

// Touch records that a package was used now, if the tree has it.
func (t Tree) Touch(pkg release.Package) {
	_ = os.Chtimes(pkg.Dir(t.Root)+lockEnding, time.Time{}, time.Now()) // at worst it is pruned early, and fetched again
}

// Hold keeps pruning away from a package until the function that it returns is called.
// A tree that cannot be written cannot be pruned either.
func (t Tree) Hold(pkg release.Package) (release func() error) {
	file, err := tryLock(pkg.Dir(t.Root)+inUseEnding, fsutil.TryShare)
	if err == nil {
		return file.Close
	}
	return func() error { return nil }
}
