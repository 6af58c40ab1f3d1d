package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"sync"
	"time"

	"loam/internal/backend"
	"loam/internal/git"
	"loam/internal/state"
	"loam/internal/state/rawjson"
	"loam/internal/store/history"
)

// History returns the state's past versions. It fails on a backend that has no place for them.
func (s *Store) History() (history.Source, error) {
	if slot, ok := s.slot.(backend.KeepsHistory); ok {
		return history.Served{Slot: slot, Decode: func(stored []byte) (*state.State, error) {
			c, err := s.decode(stored)
			return c.State, err
		}}, nil
	}
	if kept, ok := s.kept(); ok {
		return kept, nil
	}
	return nil, fmt.Errorf("the backend of %s has no place for a history; "+
		"local, s3, gcs, azurerm, pg, consul, kubernetes and loam's server have", s.Location())
}

// Version reads the version that a person names by its serial. The current one counts, whoever wrote it.
func (s *Store) Version(ctx context.Context, name string) (*state.State, error) {
	source, err := s.History()
	if err != nil {
		return nil, err
	}
	found, err := history.Find(ctx, source, name)
	if _, missing := errors.AsType[*history.MissingError](err); !missing {
		return found, err
	}
	current, fetchErr := s.fetch(ctx, nil, Access{})
	if fetchErr == nil && current.State.Exists() && strconv.FormatUint(current.State.Serial, 10) == name {
		return current.State, nil
	}
	return found, err
}

// kept is the history that the store itself must write, if there is one.
func (s *Store) kept() (history.Kept, bool) {
	sideFiles := s.places.shared()
	if _, served := s.slot.(backend.KeepsHistory); served || sideFiles == nil {
		return history.Kept{}, false
	}
	skipped := func(err error) { s.warn("Part of the history cannot be read", "%s.", err) }
	return history.Kept{SideFiles: sideFiles, Codec: s.options.Codec, Skipped: skipped}, true
}

// pendingHistory makes one version of all that a session writes.
type pendingHistory struct {
	keep         int
	found        history.Content // what the session began with
	foundBy      history.Author  // the dead run that stored it, if one did
	commit       func() string
	trimmed      chan struct{} // closed when the trimming after the session's last version has ended
	meantToWrite bool
	begun        bool
	recording    *history.Recording
	draft        *history.Draft // of the last content that was to be stored
	draftOf      *state.State
	err          error
}

func (s *Session) startHistory(ctx context.Context, journals []*leftJournal) {
	s.history.found = s.stored.Content
	s.history.commit = sync.OnceValue(func() string {
		return git.Describe(context.WithoutCancel(ctx), s.store.options.Dir)
	})
	if disk, ok := s.store.slot.(backend.OnDisk); ok && disk.Diverted() {
		s.history.found.Text = nil // it belongs to another file's history
	}
	for _, run := range journals {
		if (run.Base == nil || run.Base.Digest != s.stored.digest()) && run.Vouches(s.stored.digest()) {
			s.history.foundBy = history.Author{Who: run.Who, Command: run.Command}
		}
	}
}

// UseCommit says which commit the session's writes come from, in place of what the working directory has by then.
func (s *Session) UseCommit(commit string) { s.history.commit = func() string { return commit } }

// beginHistoryEarly reads a distant history while the first change runs, so that the state's write need not wait for that.
func (r *Recorder) beginHistoryEarly() {
	if r.storing.await(r.changing) {
		r.saving.Lock()
		defer r.saving.Unlock()
		r.session.beginHistory(r.ctx)
	}
}

// beginHistory starts to keep what the session has found, unless that is done.
func (s *Session) beginHistory(ctx context.Context) {
	c := &s.history
	if kept, ok := s.store.kept(); ok && !c.begun && c.keep > 0 {
		c.begun = true
		s.historyWork.Go(func() {
			if c.trimmed != nil {
				<-c.trimmed
			}
			c.recording, c.err = kept.Begin(ctx, c.keep, c.found, c.foundBy)
		})
	}
}

// draftHistory does the history's share of a write while the backend does its own. The caller must wait for it.
func (s *Session) draftHistory(ctx context.Context, next history.Content, interim bool) (wait func()) {
	s.beginHistory(ctx)
	if interim { // a snapshot is no version, and the last write is not to queue behind it
		return func() {}
	}
	c := &s.history
	if _, ok := s.store.kept(); ok && c.keep > 0 {
		s.historyWork.Go(func() { c.draft, c.draftOf = history.NewDraft(c.found.State, next), next.State })
		s.historyWork.Go(func() { c.commit() })
	}
	return s.historyWork.Wait
}

// endHistory keeps what the session has left in the slot. A failure is only a warning.
// A later write begins the next version.
func (s *Session) endHistory(ctx context.Context) {
	s.historyWork.Wait()
	pending := s.history
	s.history = pendingHistory{keep: pending.keep, found: s.stored.Content, commit: pending.commit, trimmed: pending.trimmed}
	err := s.addVersion(ctx, pending)
	s.store.warnOfHistory(errors.Join(pending.err, err), pending.keep)
}

func (s *Store) warnOfHistory(err error, keep int) {
	switch {
	case err == nil:
	case !errors.Is(err, backend.ErrDenied):
		s.warn("The history is not up to date",
			"The state itself is not affected. %s=0 turns history off. The cause: %s.",
			history.KeepVariable, err)
	case keep > 0 || errors.Is(err, history.ErrNotPurged):
		s.WarnDenied("The history is not up to date", err)
	}
}

func (s *Session) addVersion(ctx context.Context, pending pendingHistory) error {
	kept, hasHistory := s.store.kept()
	opened := pending.commit != nil
	switch {
	case !hasHistory || !opened:
		return nil
	case pending.keep == 0 && pending.meantToWrite: // even if it turned out to have nothing to write
		_, err := kept.Purge(ctx, 0)
		return err
	case pending.recording == nil || s.stored.State == pending.found.State:
		return nil
	}
	if pending.draftOf != s.stored.State {
		pending.draft = history.NewDraft(pending.found.State, s.stored.Content)
	}
	by := history.Author{Who: backend.Who(), Command: s.store.options.Command, Commit: pending.commit()}
	err := pending.recording.End(ctx, pending.draft, by)
	if err != nil {
		return errors.Join(err, pending.recording.Trim(ctx))
	}
	trimmed := make(chan struct{})
	s.history.trimmed = trimmed
	s.tidying.Go(func() {
		defer close(trimmed)
		s.store.warnOfHistory(pending.recording.Trim(ctx), pending.keep)
	})
	return nil
}

// PurgeHistory removes every version but the current one, with the other old copies that loam keeps of this
// state on this machine. It returns how many versions it removed.
func (s *Session) PurgeHistory(ctx context.Context) (int, error) {
	if _, served := s.store.slot.(backend.KeepsHistory); served {
		return 0, fmt.Errorf("the history of %s is kept by its server; an admin there decides how long", s.store.Location())
	}
	kept, ok := s.store.kept()
	if !ok {
		_, err := s.store.History()
		return 0, err
	}
	if err := s.settle(ctx); err != nil {
		return 0, err
	}
	s.endHistory(ctx)
	s.tidying.Wait()
	for _, folder := range s.store.places.folders() {
		if err := os.RemoveAll(folder.Join(copiesDir)); err != nil {
			return 0, err
		}
	}
	return kept.KeepOnly(ctx, s.stored.Content)
}

// lastGood reads the newest version that can be read. Its state is nil if there is none.
func (s *Store) lastGood(ctx context.Context) (history.Version, *state.State) {
	source, err := s.History()
	if err != nil {
		return history.Version{}, nil
	}
	versions, _ := source.Versions(ctx) // this only adds to another error's message
	for _, v := range versions {
		st, err := source.Load(ctx, v)
		if err == nil {
			return v, st
		}
	}
	return history.Version{}, nil
}

// standIn is what a repair starts from: the last good version for a damaged state, and nothing for one that is gone.
// Either way it has the lineage and the highest serial that are known, so that the next version follows them.
func (s *Store) standIn(ctx context.Context, found content) *state.State {
	st := state.New()
	_, last := s.lastGood(ctx)
	if last != nil && found.torn {
		st = last
	} else if last != nil {
		st.Lineage, st.Serial = last.Lineage, last.Serial
	}
	r := rawjson.NewReader(found.damaged)
	for name := range r.Members() {
		if string(name) == "serial" {
			st.Serial = max(st.Serial, r.Uint(63))
			break
		}
		r.Skip()
	}
	return st
}

// pointBack is a paragraph on the last good version in the history, or nothing.
func (s *Store) pointBack(ctx context.Context) string {
	v, st := s.lastGood(ctx)
	if st == nil {
		return ""
	}
	return fmt.Sprintf("\n\nThe last good version in the history is serial %s, of %s. "+
		"Mend the state, or go back to that version with: loam state rollback %[1]s",
		v.Name, v.Time.Local().Format(time.DateTime))
}

// pointToBackup is the way out of a damaged state that has no history.
func (s *Store) pointToBackup() string {
	const noBackup = "\n\nNo earlier version is kept. Mend the state, or store a sound copy with: loam state push -force FILE"
	if !s.places.onDisk() {
		return noBackup
	}
	backup := s.Location() + ".backup"
	data, err := os.ReadFile(backup)
	if err != nil || len(data) == 0 {
		return noBackup
	}
	c, err := s.decode(data)
	if err != nil {
		return noBackup
	}
	return fmt.Sprintf("\n\nThe last good version is serial %d, in the backup %s, which may be a run behind. "+
		"Mend the state, or copy the backup over it.", c.State.Serial, backup)
}

// keepDamaged saves a damaged state before it is replaced: it may name objects that no sound version does.
func (s *Store) keepDamaged(data []byte) error {
	path, err := s.KeepCopy(fmt.Sprintf("damaged.tfstate.%d.backup", time.Now().Unix()), data)
	if err != nil {
		return fmt.Errorf("keep a copy of the damaged state: %w", err)
	}
	s.warn("The damaged state is replaced", "A copy of it is in %s.", path)
	return nil
}
