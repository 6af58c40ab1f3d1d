package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"loam/internal/backend"
	"loam/internal/state/journal"
)

// The files of one journal on a backend are journal/RUN/00000000 and so on, and these two.
const (
	heartbeatName = "alive" // renewed by a run that holds no lock
	spentName     = "spent" // written where the others cannot be deleted
)

// remoteCopy is the files of one run's journal on the backend.
type remoteCopy struct {
	sideFiles backend.SideFiles
	run       string
	parts     []string
	heartbeat bool
	spent     bool
}

func (c *remoteCopy) prefix() string { return journalDir + "/" + c.run + "/" }

func (c *remoteCopy) partName(n int) string { return fmt.Sprintf("%s%08d", c.prefix(), n) }

// isRemnant reports whether the copy is what a clean-up has left: the first part is written first, and deleted first.
func (c *remoteCopy) isRemnant() bool { return len(c.parts) > 0 && c.parts[0] != c.partName(0) }

func listCopies(ctx context.Context, sideFiles backend.SideFiles) (map[string]*remoteCopy, error) {
	names, err := sideFiles.List(ctx, journalDir+"/")
	copies := map[string]*remoteCopy{}
	for _, name := range names {
		run := path.Base(path.Dir(name))
		if copies[run] == nil {
			copies[run] = &remoteCopy{sideFiles: sideFiles, run: run}
		}
		c := copies[run]
		switch path.Base(name) {
		case heartbeatName:
			c.heartbeat = true
		case spentName:
			c.spent = true
		default:
			c.parts = append(c.parts, name)
		}
	}
	return copies, err
}

// addRemoteCopies adds the journals on the backend. Where a run has a local journal too, that is the longer one.
func (f journalFinder) addRemoteCopies(ctx context.Context, found *search) error {
	copies, err := listCopies(ctx, f.places.remoteSideFiles())
	if errors.Is(err, backend.ErrDenied) { // which says nothing of whether there are any
		return nil
	}
	if err != nil {
		return fmt.Errorf("look for journals beside the state: %w", err)
	}
	for _, left := range found.journals {
		left.copy = copies[left.Run]
		delete(copies, left.Run)
	}
	for _, run := range slices.Sorted(maps.Keys(copies)) {
		c := copies[run]
		if c.spent {
			found.retired = append(found.retired, c)
			continue
		}
		records, err := c.read(ctx, f.codec)
		left := &leftJournal{Journal: journal.Sum(records), copy: c}
		switch {
		case errors.Is(err, backend.ErrDenied):
			found.denied = err
		case err != nil:
			return unreadable(left.where(), err)
		case left.Journal == nil: // a remnant, or only a heartbeat
			left.Journal = &journal.Journal{}
			fallthrough
		default:
			found.journals = append(found.journals, left)
		}
	}
	return nil
}

func (c *remoteCopy) read(ctx context.Context, codec Codec) ([]journal.Record, error) {
	parts, errs := make([][]journal.Record, len(c.parts)), make([]error, len(c.parts))
	inParallel(len(c.parts), func(n int) {
		data, err := c.sideFiles.Get(ctx, c.partName(n))
		if err == nil {
			parts[n], _, err = journal.Parse(data, codec)
		}
		errs[n] = err
	})
	var records []journal.Record
	for n, err := range errs {
		if errors.Is(err, fs.ErrNotExist) { // what follows a gap means nothing, but what comes before it is true
			break
		}
		if err != nil {
			return nil, err
		}
		records = append(records, parts[n]...)
	}
	return records, nil
}

// retire sees to it that the copy is never replayed: it deletes it or, failing that, marks it as spent.
func (c *remoteCopy) retire(ctx context.Context, tidying *sync.WaitGroup) error {
	ctx = context.WithoutCancel(ctx)
	refusal := c.delete(ctx, tidying)
	if refusal == nil || c.spent {
		return nil
	}
	if err := c.sideFiles.Put(ctx, c.prefix()+spentName, []byte(journal.Magic)); err != nil {
		return errors.Join(refusal, err)
	}
	// The parts hold secrets, so they are emptied if that is allowed.
	inParallel(len(c.parts), func(n int) { _ = c.sideFiles.Put(ctx, c.parts[n], []byte(journal.Magic)) })
	return nil
}

// delete waits only for the part without which the rest mean nothing, and adds those to tidying.
// What it leaves of them, a later command deletes.
func (c *remoteCopy) delete(ctx context.Context, tidying *sync.WaitGroup) error {
	names := slices.Clone(c.parts)
	if c.heartbeat {
		names = append(names, c.prefix()+heartbeatName)
	}
	if c.spent {
		names = append(names, c.prefix()+spentName)
	}
	if len(names) == 0 {
		return nil
	}
	if err := c.sideFiles.Delete(ctx, names[0]); err != nil {
		return err
	}
	tidying.Go(func() {
		inParallel(len(names)-1, func(n int) { _ = c.sideFiles.Delete(ctx, names[n+1]) })
	})
	return nil
}

func inParallel(count int, request func(n int)) {
	var group errgroup.Group
	group.SetLimit(16)
	for n := range count {
		group.Go(func() error {
			request(n)
			return nil
		})
	}
	_ = group.Wait()
}
