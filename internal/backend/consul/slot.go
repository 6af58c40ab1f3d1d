package consul

import (
	"bytes"
	"context"
	"crypto/md5"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"loam/internal/backend"
	"loam/internal/turn"
)

// wholeLimit is the size of the largest state that is stored in one piece. A transaction carries it in base64,
// and may be no larger than a value.
const wholeLimit = (valueLimit - 8<<10) / 4 * 3

// slot is one key. Its value is the state or, for a large one, a manifest of the keys that hold its chunks.
// A version is the digest of that value.
type slot struct {
	*Backend
	key    string
	folder string // the beginning of the keys that belong to the state: its lock, its chunks and loam's own files

	mu   turn.Mutex
	hold *hold
	seen backend.Version // as the slot last read or wrote it
}

// manifest stands in the place of a state that is stored in chunks.
type manifest struct {
	Chunks []string `json:"chunks"`
	Hash   string   `json:"current-hash"` // the MD5 of the state, before it is compressed
}

// manifestIn returns the zero manifest for a value that is the state itself.
func manifestIn(value []byte) manifest {
	if !bytes.Contains(value, []byte(`"current-hash"`)) {
		return manifest{}
	}
	var found manifest
	err := json.Unmarshal(value, &found)
	if err != nil || found.Hash == "" {
		return manifest{}
	}
	return found
}

func hashOf(data []byte) string {
	sum := md5.Sum(data)
	return hex.EncodeToString(sum[:])
}

func (s *slot) chunkPrefix(hash string) string { return s.folder + "tfstate." + hash + "/" }

func (s *slot) Location() string {
	location := "consul://" + s.agent.place + "/" + s.key
	if len(s.agent.scope) > 0 {
		location += "?" + s.agent.scope.Encode()
	}
	return location
}

// SideFiles implements backend.HasSideFiles. The keys "a" and "a/" are two states with one folder.
func (s *slot) SideFiles() backend.SideFiles {
	if s.key == s.folder {
		return backend.Under{Bucket: s.agent, Prefix: s.folder + ".slash" + backend.SideFilesSuffix}
	}
	return backend.Under{Bucket: s.agent, Prefix: s.folder + backend.SideFilesSuffix}
}

// DefaultVersions implements backend.HistoryLimiter: every server of Consul keeps all keys in memory.
func (s *slot) DefaultVersions() int { return 10 }

func (s *slot) Get(ctx context.Context) (backend.Stored, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	head, err := s.agent.read(ctx, s.key)
	if err != nil {
		return backend.Stored{}, err
	}
	for {
		s.seen = backend.VersionOf(head.Value)
		data, err := s.assemble(ctx, head.Value)
		if _, torn := errors.AsType[*backend.TornError](err); !torn {
			return backend.Stored{Data: data, Version: s.seen}, err
		}
		// A writer deletes the old chunks as soon as it has replaced their manifest.
		again, failed := s.agent.read(ctx, s.key)
		if failed != nil || again.ModifyIndex == head.ModifyIndex {
			return backend.Stored{}, errors.Join(err, failed)
		}
		head = again
	}
}

// assemble returns the state that a value is or describes.
func (s *slot) assemble(ctx context.Context, value []byte) ([]byte, error) {
	described, data := manifestIn(value), value
	damaged := func(problem string, args ...any) error {
		stored := backend.Stored{Data: data, Version: backend.VersionOf(value)}
		err := fmt.Errorf("%s is damaged: %s", s.Location(), fmt.Sprintf(problem, args...))
		return &backend.TornError{Stored: stored, Err: err}
	}
	if described.Hash != "" {
		var joined []byte
		for _, key := range described.Chunks {
			chunk, err := s.agent.read(ctx, key)
			if err != nil {
				return nil, err
			}
			if chunk.ModifyIndex == 0 {
				return nil, damaged("its chunk %s is missing", key)
			}
			joined = append(joined, chunk.Value...)
		}
		if len(joined) > 0 {
			data = joined
		}
	}
	if bytes.HasPrefix(data, []byte("\x1f\x8b")) {
		plain, err := backend.Gunzip(data)
		if err != nil {
			return nil, damaged("it cannot be decompressed: %s", err)
		}
		data = plain
	}
	if described.Hash != "" && described.Hash != hashOf(data) {
		return nil, damaged("its chunks do not have the hash %s", described.Hash)
	}
	return data, nil
}

// Put stores new chunks beside the old ones, and then changes the key in one transaction with a check of the lock.
func (s *slot) Put(ctx context.Context, write backend.Write) (backend.Version, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	head, err := s.agent.read(ctx, s.key)
	if err != nil {
		return "", err
	}
	current, old := backend.VersionOf(head.Value), manifestIn(head.Value)
	value, chunks := s.encode(write.Data)
	next := manifestIn(value)
	if current != write.Replaces && !bytes.Equal(head.Value, value) { // if equal, the answer to an earlier try was lost
		return "", backend.ErrConflict
	}
	if next.Hash != "" && next.Hash == old.Hash { // the new chunks would overwrite those that are in use
		if stored, err := s.assemble(ctx, head.Value); err == nil && bytes.Equal(stored, write.Data) {
			s.seen = current
			return current, nil
		}
	}
	for i, chunk := range chunks {
		if err := s.agent.Put(ctx, next.Chunks[i], chunk); err != nil {
			return "", err
		}
	}
	if err := s.commit(ctx, head, value); err != nil {
		return "", err
	}
	if old.Hash != next.Hash {
		_ = s.deleteChunks(ctx, old) // the state is stored, and chunks that stay are never read
	}
	s.seen = backend.VersionOf(value)
	return s.seen, nil
}

// encode returns the value of the key, and the chunks that it describes if it is a manifest.
func (s *slot) encode(data []byte) (value []byte, chunks [][]byte) {
	value = data
	if s.config.Gzip {
		value = backend.Gzip(data)
	}
	if len(value) <= wholeLimit {
		return value, nil
	}
	chunks = slices.Collect(slices.Chunk(value, valueLimit))
	described := manifest{Hash: hashOf(data)}
	for i := range chunks {
		described.Chunks = append(described.Chunks, s.chunkPrefix(described.Hash)+strconv.Itoa(i))
	}
	value, _ = json.Marshal(described) // of strings alone
	return value, chunks
}

// commit gives the key a value, if it is still as it was read and the lock that the slot took is still held.
func (s *slot) commit(ctx context.Context, head entry, value []byte) error {
	replace := operation{Verb: "cas", Key: s.key, Value: value, Index: head.ModifyIndex}
	for retried := false; ; retried = true {
		_, err := s.agent.transact(ctx, s.underLock(replace)...)
		if !errors.Is(err, errRolledBack) {
			return err
		}
		now, failed := s.agent.read(ctx, s.key)
		switch {
		case failed != nil:
			return failed
		case bytes.Equal(now.Value, value): // the answer to an earlier try was lost
			return nil
		case now.ModifyIndex != head.ModifyIndex:
			return backend.ErrConflict
		case retried || s.hold == nil:
			return err
		}
		if err := s.confirm(ctx); err != nil {
			return err
		}
	}
}

func (s *slot) deleteChunks(ctx context.Context, described manifest) error {
	if _, err := hex.DecodeString(described.Hash); err != nil || described.Hash == "" {
		return nil
	}
	return s.agent.deleteTree(ctx, s.chunkPrefix(described.Hash))
}

func (s *slot) Delete(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	head, err := s.agent.read(ctx, s.key)
	if err != nil {
		return err
	}
	if err := backend.Clear(ctx, s.SideFiles()); err != nil {
		return err
	}
	if err := s.agent.Delete(ctx, s.key); err != nil {
		return err
	}
	s.seen = ""
	return s.deleteChunks(ctx, manifestIn(head.Value))
}
