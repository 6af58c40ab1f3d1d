package cache

import (
	"errors"
	"io"
	"os"
	"path/filepath"

	"loam/internal/install/digest"
)

// HashFor is Hash for an entry that target may then share. If the files must be both hashed and copied, as those of
// a restored cache on another filesystem must, it reads them once, and keeps the copy for ShareFrom.
func (e *Entry) HashFor(target *Entry) string {
	if e.copiedTo == target { // so it is the copy that counts, whatever has become of the files since
		return e.copyHash
	}
	if e == target || !e.mustBeCopiedTo(target) {
		return e.Hash()
	}
	next, copied := target.Dir+newEnding, false
	hash, err := e.tree.Memo.TreeThrough(e.Dir, func(name string, listing digest.Listing) error {
		copied = true
		return copyAndHash(e.Dir, next, name, listing)
	})
	if err != nil { // ShareFrom will tell why no copy can be made
		return e.Hash()
	}
	if copied {
		e.copiedTo, e.copyHash = target, hash
		target.tree.Memo.Vouch(next, hash)
	}
	return hash
}

// mustBeCopiedTo tries whether files can be shared with target, on the entry's lock file.
func (e *Entry) mustBeCopiedTo(target *Entry) bool {
	if e.tree.Lends || !e.Writable() {
		return false
	}
	lock, trial := e.Dir+lockEnding, target.Dir+newEnding
	if err := os.RemoveAll(trial); err != nil {
		return false
	}
	defer os.Remove(trial)
	return clone(lock, trial) != nil && os.Link(lock, trial) != nil
}

// copyAndHash copies one file of a package from one directory to another, and adds what it wrote to a listing.
func copyAndHash(from, to, name string, listing digest.Listing) error {
	from, to = filepath.Join(from, name), filepath.Join(to, name)
	if err := os.MkdirAll(filepath.Dir(to), 0o777); err != nil {
		return err
	}
	err := createFrom(from, to, func(out, in *os.File) error { return listing.Add(name, io.TeeReader(in, out)) })
	return errors.Join(err, digest.Backdate(to))
}
