package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"loam/internal/fsutil"
	"loam/internal/state/journal"
)

// leftJournal is another run's journal: from this machine, from the backend, or from both.
type leftJournal struct {
	*journal.Journal
	file     string // on this machine, if it is there
	live     bool   // its process holds the lock on that file
	torn     bool
	copy     *remoteCopy // on the backend, if it is there
	receipt  bool        // a recovery has taken in its first Saved edits
	applied  bool        // it has made a difference to the state
	reported bool

	written   time.Time // when its file was last changed
	lockStood bool      // its run's lock was in everyone's way until this command took it over
	doubted   int       // how many of its deletes the replay has left out
}

func (j *leftJournal) local() bool { return j.file != "" }

// where names the journal for people.
func (j *leftJournal) where() string {
	if j.local() {
		return j.file
	}
	return j.copy.prefix() + " beside the state"
}

// describe names the run for people.
func (j *leftJournal) describe() string {
	return fmt.Sprintf("the %s that %s started at %s", j.Command, j.Who, j.Started.Local().Format(time.DateTime))
}

// spent reports whether nothing in the journal is left to recover.
func (j *leftJournal) spent() bool { return j.Base == nil || j.receipt && j.Saved >= j.Edits }

// overtaken reports whether more of the run is accounted for than this copy of its journal holds.
func (j *leftJournal) overtaken() bool { return j.receipt && j.Saved > j.Edits }

func vouched(journals []*leftJournal, digest string) bool {
	return slices.ContainsFunc(journals, func(j *leftJournal) bool { return j.Vouches(digest) })
}

// search is what a look for journals has found.
type search struct {
	journals []*leftJournal // oldest first
	retired  []*remoteCopy  // spent, but not deleted
	denied   error          // why some could not be looked at
}

// journalFinder finds the journals that other runs have left for one state.
type journalFinder struct {
	places   places
	receipts receipts
	codec    Codec
}

// all looks for the journals of this state, on this machine and on the backend.
func (f journalFinder) all(ctx context.Context) (search, error) {
	found, err := f.local()
	if err != nil {
		return found, err
	}
	if f.places.remoteSideFiles() != nil {
		if err := f.addRemoteCopies(ctx, &found); err != nil {
			return found, err
		}
	}
	for _, left := range found.journals {
		if err := f.receipts.read(ctx, left); err != nil {
			return found, err
		}
	}
	slices.SortFunc(found.journals, func(a, b *leftJournal) int { return a.Started.Compare(b.Started) })
	return found, nil
}

func (f journalFinder) local() (search, error) {
	var dirs []string
	for _, folder := range f.places.folders() {
		dirs = append(dirs, folder.Join(journalDir))
	}
	if !f.places.onDisk() {
		dirs = append(dirs, f.places.releaseOneDir(journalDir))
	}
	var found search
	for i, dir := range dirs {
		err := f.addFrom(dir, &found)
		switch {
		case err == nil, errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
		case !errors.Is(err, fs.ErrPermission):
			return found, err
		case i == 0 && f.places.onDisk(): // of the other places, this user could not have written one that is closed
			found.denied = err
		}
	}
	return found, nil
}

func (f journalFinder) addFrom(dir string, found *search) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return fmt.Errorf("look for journals: %w", err)
	}
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name(), journalSuffix) {
			continue
		}
		name := filepath.Join(dir, entry.Name())
		left, err := f.read(name)
		switch {
		case errors.Is(err, fs.ErrNotExist): // its run has just ended
		case errors.Is(err, fs.ErrPermission):
			found.denied = err
		case err != nil:
			return unreadable(name, err)
		case left.Journal != nil:
			found.journals = append(found.journals, left)
		}
	}
	return nil
}

func unreadable(where string, err error) error {
	return fmt.Errorf("the journal %s may hold objects that the state lacks, and cannot be read: %w. "+
		"Move it away to go on without them", where, err)
}

func (f journalFinder) read(name string) (*leftJournal, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	err = fsutil.TryShare(file)
	live := errors.Is(err, fsutil.ErrLocked)
	if err != nil && !live {
		return nil, err
	}
	data, err := io.ReadAll(file)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	records, torn, err := journal.Parse(data, f.codec)
	return &leftJournal{Journal: journal.Sum(records), file: name, live: live, torn: torn, written: info.ModTime()}, err
}

// remove is durable: a journal that came back would be taken for a dead run's.
func (f journalFinder) remove(name string) error {
	disk := f.places.disk
	err := disk.Erase(name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if dir := filepath.Dir(name); dir == f.places.releaseOneDir(journalDir) {
		// These go only if they are empty.
		_ = disk.Remove(dir)
		_ = disk.Remove(filepath.Dir(dir))
	}
	return nil
}
