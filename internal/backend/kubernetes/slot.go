package kubernetes

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"loam/internal/backend"
)

const (
	secretLimit = 1 << 20   // how much a Secret can hold
	stateKey    = "tfstate" // of the part, in a Secret's data
	// pendingDir has, beside the state, the later parts of a write that is under way.
	pendingDir = "pending/"
)

// slot is one state: a gzip stream, cut into the Secrets NAME, NAME-part-1 and so on. A version is its content's digest.
//
// Kubernetes cannot change several Secrets at once. So Put first copies the later parts to pendingDir, under the digest
// of the first part, and the write of the first part then decides. A reader that finds the later parts out of date
// takes their copies.
type slot struct {
	*Backend
	name     string
	selector map[string]string // the labels that tell its Secrets from all others

	exists  atomic.Bool // its first Secret does, as far as the slot has seen
	deleted atomic.Bool
}

func (s *slot) Location() string {
	origin := s.secrets.server.origin
	return "kubernetes://" + origin.Host + strings.TrimRight(origin.Path, "/") + "/" + s.config.Namespace + "/" + s.name
}

// DefaultVersions implements backend.HistoryLimiter: each version is a Secret, which every controller that watches them keeps.
func (s *slot) DefaultVersions() int { return 10 }

// labels are those of the state's Secrets and its Lease. Terraform finds a state only if it has them all.
func (s *slot) labels() map[string]string {
	return with(with(map[string]string{"app.kubernetes.io/managed-by": "terraform"}, s.config.Labels), s.selector)
}

func (s *slot) partName(n int) string {
	if n == 0 {
		return s.name
	}
	return s.name + "-part-" + strconv.Itoa(n)
}

// parts is the Secrets of a state, by their names.
type parts map[string]object

// readParts finds the state even if the configured labels have changed since it was written.
func (s *slot) readParts(ctx context.Context) (parts, error) {
	secrets, err := s.secrets.list(ctx, s.selector, whole)
	if err != nil {
		return nil, err
	}
	found := parts{}
	for _, secret := range secrets {
		found[secret.Metadata.Name] = secret
	}
	if _, ok := found[s.name]; ok {
		s.exists.Store(true)
		return found, nil
	}
	// A Secret that has lost its labels is still a state, and must not pass for none.
	first, err := s.secrets.get(ctx, s.name)
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, backend.ErrDenied):
		return found, nil
	case err != nil:
		return nil, err
	}
	for name, value := range s.selector {
		if first.Metadata.Labels[name] != value {
			return nil, fmt.Errorf("the Secret %s exists, and lacks the label %s=%s. If it holds this state, add that label; "+
				"if it holds another, choose another secret_suffix or workspace", s.name, name, value)
		}
	}
	found[s.name] = first // it was created in between
	return found, nil
}

func (s *slot) Get(ctx context.Context) (backend.Stored, error) {
	_, stored, err := s.read(ctx)
	return stored, err
}

func (s *slot) read(ctx context.Context) (parts, backend.Stored, error) {
	found, err := s.readParts(ctx)
	if err != nil {
		return nil, backend.Stored{}, err
	}
	stored, err := s.assemble(ctx, found)
	if _, torn := errors.AsType[*backend.TornError](err); !torn {
		return found, stored, err
	}
	// A write may have been under way, and have ended and deleted its copies since.
	found, err = s.readParts(ctx)
	if err != nil {
		return nil, backend.Stored{}, err
	}
	stored, err = s.assemble(ctx, found)
	return found, stored, err
}

func (s *slot) assemble(ctx context.Context, found parts) (backend.Stored, error) {
	var packed []byte
	for n := range len(found) + 1 {
		packed = append(packed, found[s.partName(n)].Data[stateKey]...)
	}
	if len(packed) == 0 {
		return backend.Stored{}, nil
	}
	data, damage := backend.Gunzip(packed)
	if damage != nil {
		pending, err := s.readPending(ctx, found[s.name].Data[stateKey])
		if err != nil {
			return backend.Stored{}, err
		}
		data, err = backend.Gunzip(pending)
		if err != nil {
			return backend.Stored{}, &backend.TornError{
				Stored: backend.Stored{Data: packed, Version: backend.VersionOf(packed)},
				Err: fmt.Errorf("%s is damaged, as by a write of its Secrets that was cut short: %w",
					s.Location(), damage),
			}
		}
	}
	return backend.Stored{Data: data, Version: backend.VersionOf(data)}, nil
}

func pendingName(first []byte, n int) string {
	return pendingDir + string(backend.VersionOf(first)) + "/" + strconv.Itoa(n)
}

// readPending returns the first part, followed by the copies of the later ones that were written for it.
func (s *slot) readPending(ctx context.Context, first []byte) ([]byte, error) {
	packed := slices.Clone(first)
	for n := 1; ; n++ {
		part, err := sideFiles{s}.Get(ctx, pendingName(first, n))
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, backend.ErrDenied) {
			return packed, nil
		}
		if err != nil {
			return nil, err
		}
		packed = append(packed, part...)
	}
}

func (s *slot) Put(ctx context.Context, write backend.Write) (backend.Version, error) {
	version := backend.VersionOf(write.Data)
	pieces := slices.Collect(slices.Chunk(backend.Gzip(write.Data), secretLimit))
	for range 3 {
		found, stored, err := s.read(ctx)
		if torn, ok := errors.AsType[*backend.TornError](err); ok {
			stored, err = torn.Stored, nil
		}
		if err != nil {
			return "", err
		}
		// If equal, the answer to an earlier try was lost.
		if stored.Version != write.Replaces && stored.Version != version {
			return "", backend.ErrConflict
		}
		err = s.writeParts(ctx, found, pieces)
		if err == nil {
			return version, nil
		}
		if !errors.Is(err, errStale) {
			return "", err
		}
	}
	return "", backend.ErrConflict
}

// writeParts replaces the Secrets that were found.
func (s *slot) writeParts(ctx context.Context, found parts, pieces [][]byte) error {
	if err := s.addEmptyParts(ctx, found, len(pieces)); err != nil {
		return err
	}
	for n := 1; n < len(pieces); n++ {
		err := sideFiles{s}.put(ctx, pendingName(pieces[0], n), pieces[n])
		if errors.Is(err, backend.ErrDenied) { // the write is then as safe as Terraform's
			break
		}
		if err != nil {
			return err
		}
	}
	for n, piece := range pieces {
		if _, err := s.secrets.save(ctx, s.holding(found[s.partName(n)], n, piece)); err != nil {
			return err
		}
	}
	s.exists.Store(true)
	if err := s.deleteParts(ctx, found, len(pieces)); err != nil {
		return err
	}
	if len(found) > 1 {
		// The state is whole. Copies that stay are never read, and the next such write deletes them.
		_ = backend.Clear(ctx, backend.Under{Bucket: sideFiles{s}, Prefix: pendingDir})
	}
	return nil
}

// addEmptyParts creates the Secrets that a state of several parts lacks, and adds them to those that were found.
// A quota then refuses the write before it has changed the state, and the copies cannot take the room of the parts.
func (s *slot) addEmptyParts(ctx context.Context, found parts, count int) error {
	if count == 1 {
		return nil
	}
	for n := range count {
		if _, ok := found[s.partName(n)]; ok {
			continue
		}
		created, err := s.secrets.save(ctx, s.holding(object{}, n, nil))
		if err != nil {
			return err
		}
		found[s.partName(n)] = created
	}
	return nil
}

// holding returns a Secret, which may be new, changed to hold the nth part.
func (s *slot) holding(secret object, n int, piece []byte) object {
	secret.Metadata.Name = s.partName(n)
	secret.Metadata.Labels = with(secret.Metadata.Labels, s.labels())
	secret.Metadata.Annotations = with(secret.Metadata.Annotations, map[string]string{"encoding": "gzip"})
	// Terraform takes the whole state for none if a part lacks the key. That is right only for an empty first part.
	if len(piece) > 0 || n > 0 {
		secret.Data = map[string][]byte{stateKey: append([]byte{}, piece...)}
	}
	return secret
}

// deleteParts deletes the later parts, from the nth on.
func (s *slot) deleteParts(ctx context.Context, found parts, from int) error {
	for name, secret := range found {
		n, err := strconv.Atoi(strings.TrimPrefix(name, s.name+"-part-"))
		if err != nil || n < from {
			continue
		}
		if err := s.secrets.delete(ctx, secret.Metadata); err != nil {
			return err
		}
	}
	return nil
}

func (s *slot) Delete(ctx context.Context) error {
	found, err := s.readParts(ctx)
	if err != nil {
		return err
	}
	if err := backend.Clear(ctx, s.SideFiles()); err != nil {
		return err
	}
	if err := s.deleteParts(ctx, found, 1); err != nil {
		return err
	}
	if first, ok := found[s.name]; ok {
		if err := s.secrets.delete(ctx, first.Metadata); err != nil {
			return err
		}
	}
	s.deleted.Store(true)
	return nil
}
