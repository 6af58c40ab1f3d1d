package history

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"strconv"
	"sync"
	"time"

	"loam/internal/state"
)

// KeepVariable is the environment variable that says how many versions are kept.
const KeepVariable = "LOAM_HISTORY_KEEP"

const (
	defaultKeep = 100
	mostTouched = 200 // beyond this a version's addresses would swell the index, which every write reads
)

// Keep reads the value of KeepVariable, which may be empty.
func Keep(text string) (int, error) {
	if text == "" {
		return defaultKeep, nil
	}
	keep, err := strconv.Atoi(text)
	if err != nil || keep < 0 {
		return 0, fmt.Errorf("%s is %q, and must be the number of versions to keep, or 0 for none", KeepVariable, text)
	}
	return keep, nil
}

// Author says who wrote a version. It is zero for another engine.
type Author struct {
	Who, Command, Commit string
}

// Content is a state with the text that was stored for it, before any encryption.
type Content struct {
	State *state.State
	Text  []byte
}

// Draft is a version that is ready to be kept.
type Draft struct {
	version    Version
	compressed []byte
	err        error
}

// NewDraft does the slow part of keeping a version. It touches no backend, so it can run beside the state's own write.
func NewDraft(before *state.State, c Content) *Draft {
	d := &Draft{}
	d.compressed, d.err = compress(c.Text)
	d.version.Serial, d.version.Checksum = c.State.Serial, crc32.ChecksumIEEE(c.Text)
	differences := state.Diff(before, c.State)
	d.version.Added, d.version.Changed, d.version.Removed = state.Count(differences)
	if len(differences) <= mostTouched {
		for _, difference := range differences {
			d.version.Touched = append(d.version.Touched, difference.Addr.String())
		}
	}
	return d
}

// Recording is what one command adds to a history. Its caller holds the state's lock, if there is one.
type Recording struct {
	kept  Kept
	keep  int
	added int // versions, by this command
	catalog
}

// Begin keeps the content that a command is about to replace, unless the history has it already or it has no text.
// Whatever the error, the Recording can be ended if it is not nil.
func (k Kept) Begin(ctx context.Context, keep int, found Content, by Author) (*Recording, error) {
	c, err := k.catalog(ctx)
	if err != nil {
		return nil, err
	}
	r := &Recording{kept: k, keep: keep, catalog: c}
	if keep < 2 || len(found.Text) == 0 {
		return r, nil
	}
	before := state.New()
	if len(c.files) > 0 {
		file := c.files[len(c.files)-1]
		newest, indexed := c.indexed[file]
		newest.File = file
		if indexed && newest.Serial == found.State.Serial && newest.Checksum == crc32.ChecksumIEEE(found.Text) {
			return r, nil
		}
		last, err := k.Load(ctx, newest)
		if err == nil && sameVersion(last, found.State) {
			return r, nil
		}
		if err == nil { // else all its objects count as added
			before = last
		}
	}
	return r, r.add(ctx, NewDraft(before, found), by)
}

func sameVersion(a, b *state.State) bool {
	return a.Serial == b.Serial && a.Lineage == b.Lineage && state.SameContent(a, b)
}

// add keeps a version as the newest.
func (r *Recording) add(ctx context.Context, d *Draft, by Author) error {
	if d.err != nil {
		return d.err
	}
	v := r.nextVersion(d, by)
	if err := r.kept.write(ctx, v, d.compressed); err != nil {
		return err
	}
	r.list(v)
	return nil
}

// nextVersion gives a draft its file and its author.
func (r *Recording) nextVersion(d *Draft, by Author) Version {
	v := d.version
	v.File = fmt.Sprintf(fileName, r.highest+1, v.Serial)
	v.Time = time.Now().UTC().Truncate(time.Second)
	v.Who, v.Command, v.Commit = by.Who, by.Command, by.Commit
	return v
}

// list adds a version to the catalog.
func (r *Recording) list(v Version) {
	r.files = append(r.files, v.File)
	r.indexed[v.File] = v
	r.added++
	r.highest++
}

// End keeps the command's last content. After a change of method or key it encrypts the other versions anew.
// Trim must follow, whatever the error.
func (r *Recording) End(ctx context.Context, written *Draft, by Author) error {
	if written.err != nil || r.needsResealing() {
		if err := r.add(ctx, written, by); err != nil {
			return err
		}
		return r.writeIndex(ctx)
	}
	// Either request may fail alone: the index counts only for files that exist, and a file that it lacks is read.
	v := r.nextVersion(written, by)
	r.list(v)
	var notWritten error
	var writing sync.WaitGroup
	writing.Go(func() { notWritten = r.kept.write(ctx, v, written.compressed) })
	notIndexed := r.writeIndex(ctx)
	writing.Wait()
	if notWritten != nil {
		r.files = r.files[:len(r.files)-1] // so that no version makes room for it
		return notWritten
	}
	return notIndexed
}

// Trim drops the versions that are too many. It needs no lock.
func (r *Recording) Trim(ctx context.Context) error {
	_, err := r.dropAllBut(ctx, r.keep)
	return err
}

// staying lists the files that Trim will leave.
func (r *Recording) staying() []string { return r.files[max(0, len(r.files)-r.keep):] }

// earlier lists those of them that this command has not added.
func (r *Recording) earlier() []string {
	staying := r.staying()
	return staying[:max(0, len(staying)-r.added)]
}

// needsResealing reports whether some version may be encrypted otherwise than new ones are.
// An index is written only after that has been seen to, so a current one vouches for the key of every version in it.
func (r *Recording) needsResealing() bool {
	return len(r.earlier()) > 0 && (r.index == nil || indexFormat.Outdated(r.index, r.kept.Codec))
}

func (r *Recording) writeIndex(ctx context.Context) error {
	if r.needsResealing() {
		if err := r.reseal(ctx); err != nil {
			return err
		}
	}
	var versions []Version
	for _, file := range r.staying() {
		if v, ok := r.indexed[file]; ok {
			versions = append(versions, v)
		}
	}
	payload, err := json.Marshal(versions)
	if err != nil {
		return err
	}
	return r.kept.put(ctx, indexFile, indexFormat, payload)
}

func (r *Recording) reseal(ctx context.Context) error {
	var unreadable error
	for _, file := range r.earlier() {
		data, err := r.kept.SideFiles.Get(ctx, file)
		if errors.Is(err, fs.ErrNotExist) || err == nil && !versionFormat.Outdated(data, r.kept.Codec) {
			continue
		}
		if err != nil {
			return err
		}
		payload, err := versionFormat.Unwrap(data, r.kept.Codec)
		if err != nil {
			err = fmt.Errorf("%s beside the state, and perhaps others, cannot be encrypted anew: %w", file, err)
			unreadable = cmp.Or(unreadable, err)
			continue
		}
		if err := r.kept.put(ctx, file, versionFormat, payload); err != nil {
			return err
		}
	}
	if unreadable != nil {
		r.kept.Skipped(unreadable)
	}
	return nil
}
