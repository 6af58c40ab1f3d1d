package digest

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"loam/internal/fsutil"
)

// Memo remembers hashes in a directory that only the user can write. With Dir "" it remembers nothing.
// A note that is lost or damaged costs a new hashing, and no more.
//
// A note is found by the identity of every file, not by their path, so hard links to the same files share it.
// Every note is of files whose modification time was well past when it was made: any later write changes that
// time, and setting it back changes ctime.
type Memo struct {
	Dir string
}

// identity is all that the system tells of whether a file is the one seen before.
type identity struct {
	name          string
	device, inode uint64
	size          int64
	mode          uint32
	mtime, ctime  int64 // nanoseconds
}

type snapshot []identity

// scan lists the files under root, in order, through links.
func scan(root string) (snapshot, error) {
	root, err := filepath.EvalSymlinks(root)
	if err != nil {
		return nil, err
	}
	var files snapshot
	err = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		file, err := identify(path)
		if err != nil {
			return &fs.PathError{Op: "stat", Path: path, Err: err}
		}
		name, err := filepath.Rel(root, path)
		file.name = filepath.ToSlash(name)
		files = append(files, file)
		return err
	})
	return files, err
}

var errIrregular = errors.New("not a plain file")

func (s snapshot) key() string {
	var b strings.Builder
	for _, f := range s {
		fmt.Fprintf(&b, "%q %d %d %d %o %d %d\n", f.name, f.device, f.inode, f.size, f.mode, f.mtime, f.ctime)
	}
	return b.String()
}

// settled reports whether a write after the moment given would show in the timestamps.
func (s snapshot) settled(at time.Time) bool {
	return !slices.ContainsFunc(s, func(f identity) bool {
		grain := 20 * time.Millisecond // two ticks of the slowest kernel clock
		if f.ctime%int64(time.Second) == 0 {
			grain = 2 * time.Second
		}
		return time.Unix(0, max(f.mtime, f.ctime)).Add(grain).After(at)
	})
}

// Tree returns the h1: hash of a directory.
func (m Memo) Tree(dir string) (string, error) {
	return m.TreeThrough(dir, func(name string, listing Listing) error {
		content, err := os.Open(filepath.Join(dir, filepath.FromSlash(name)))
		if err != nil {
			return err
		}
		return errors.Join(listing.Add(name, content), content.Close())
	})
}

// TreeThrough is Tree for a caller that reads the files itself. Unless the hash is remembered, it calls add for each.
func (m Memo) TreeThrough(dir string, add func(name string, listing Listing) error) (string, error) {
	return m.hash(dir, DirScheme, func(files snapshot) (string, error) {
		listing := Listing{}
		for _, file := range files {
			if err := add(file.name, listing); err != nil {
				return "", err
			}
		}
		return listing.Hash(), nil
	})
}

// Zip returns the zh: hash of a file.
func (m Memo) Zip(path string) (string, error) {
	return m.hash(path, ZipScheme, func(snapshot) (string, error) {
		sum, err := sumFile(path)
		return ZipHash(sum), err
	})
}

func (m Memo) hash(path, scheme string, compute func(snapshot) (string, error)) (string, error) {
	start := time.Now()
	before, err := scan(path)
	if err != nil {
		return "", err
	}
	if hash := m.recall(scheme + before.key()); hash != "" {
		return hash, nil
	}
	hash, err := compute(before)
	if err != nil {
		return "", err
	}
	after, err := scan(path)
	if err == nil && slices.Equal(before, after) && before.settled(start) {
		m.note(scheme+before.key(), hash)
	}
	return hash, nil
}

// Backdate gives a file that the caller has just written a modification time that no later write can leave it with.
func Backdate(path string) error {
	return os.Chtimes(path, time.Time{}, time.Now().Add(-time.Minute))
}

// Vouch notes the hash of a directory whose files the caller wrote, hashed and backdated, and nobody else has seen.
func (m Memo) Vouch(dir, hash string) {
	if files, err := scan(dir); err == nil {
		m.note(DirScheme+files.key(), hash)
	}
}

// Carry runs duplicate, which fills to with links to the files of from, or with backdated copies.
// What was noted of from then holds for both, although a new hard link changes a file's ctime.
func (m Memo) Carry(from, to string, duplicate func() error) error {
	before, err := scan(from)
	if err != nil {
		return err
	}
	hash := m.recall(DirScheme + before.key())
	if err := duplicate(); err != nil || hash == "" {
		return err
	}
	after, err := scan(from)
	if err != nil || !slices.EqualFunc(before, after, sameButForCtime) {
		return err
	}
	if !slices.Equal(before, after) {
		m.note(DirScheme+after.key(), hash)
		_ = os.Remove(m.path(DirScheme + before.key())) // it can match nothing any more
	}
	m.Vouch(to, hash)
	return nil
}

func sameButForCtime(a, b identity) bool {
	a.ctime = b.ctime
	return a == b
}

// NoteContent records the h1: hash of what the zip with a zh: hash holds.
func (m Memo) NoteContent(zip, content string) { m.note(zip, content) }

// Content returns what NoteContent recorded, or "".
func (m Memo) Content(zip string) string { return m.recall(zip) }

// Prune drops the notes on files that were made before a time. Those on zips' contents never go stale.
func (m Memo) Prune(before time.Time) {
	entries, _ := os.ReadDir(m.Dir)
	for _, entry := range entries {
		info, err := entry.Info()
		if err == nil && info.ModTime().Before(before) && !strings.HasPrefix(entry.Name(), contentPrefix) {
			_ = os.Remove(filepath.Join(m.Dir, entry.Name()))
		}
	}
}

const contentPrefix = "zip-"

func (m Memo) path(key string) string {
	name := fmt.Sprintf("%x", sha256.Sum256([]byte(key)))
	if !strings.Contains(key, "\n") { // no listing of files
		name = contentPrefix + name
	}
	return filepath.Join(m.Dir, name)
}

// noteText is a version, the value, and a checksum that ties the value to its key.
func noteText(key, value string) string {
	return fmt.Sprintf("1 %s %x\n", value, sha256.Sum256([]byte(key+value)))
}

func (m Memo) note(key, value string) {
	if m.Dir == "" || m.recall(key) == value {
		return
	}
	if err := os.MkdirAll(m.Dir, fsutil.PrivateDir); err != nil {
		return
	}
	_ = os.WriteFile(m.path(key), []byte(noteText(key, value)), fsutil.PrivateFile) // a lost note costs a new hashing
}

func (m Memo) recall(key string) string {
	if m.Dir == "" {
		return ""
	}
	data, _ := os.ReadFile(m.path(key))
	if words := strings.Fields(string(data)); len(words) == 3 && string(data) == noteText(key, words[1]) {
		return words[1]
	}
	return ""
}
