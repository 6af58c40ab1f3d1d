package history

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"

	"loam/internal/backend"
	"loam/internal/state"
	"loam/internal/state/journal"
	"loam/internal/store/envelope"
)

const (
	versionFormat envelope.Format = "loam-history 1"
	indexFormat   envelope.Format = "loam-history-index 1"

	// Folder begins the names of the history's files.
	Folder    = "history/"
	indexFile = Folder + "index"
	fileName  = Folder + "%010d-%d" // a running number, then the serial
)

// Kept is the history in a backend's side files. The versions' files are the truth; the index only saves reading them.
type Kept struct {
	SideFiles backend.SideFiles
	Codec     journal.Codec
	// Skipped is told of each version that is left out because it cannot be read.
	Skipped func(error)
}

// catalog is what the history's folder holds.
type catalog struct {
	files   []string // of the versions, oldest first
	highest int      // running number, of a dropped version too
	index   []byte   // as it is stored; nil if there is none
	indexed map[string]Version
}

func (k Kept) catalog(ctx context.Context) (catalog, error) {
	c := catalog{indexed: map[string]Version{}}
	var (
		index    []byte
		indexErr error
		reading  sync.WaitGroup
	)
	reading.Go(func() { index, indexErr = k.SideFiles.Get(ctx, indexFile) })
	names, err := k.SideFiles.List(ctx, Folder)
	reading.Wait()
	if err != nil {
		return c, err
	}
	for _, name := range names {
		c.highest = max(c.highest, numberOf(name))
		if numberOf(name) > 0 && !isDropped(names, name) {
			c.files = append(c.files, name)
		}
	}
	if !slices.Contains(names, indexFile) {
		return c, nil
	}
	if indexErr != nil && !errors.Is(indexErr, fs.ErrNotExist) {
		return c, indexErr
	}
	c.index = index
	for _, v := range k.parseIndex(c.index) {
		c.indexed[v.File] = v
	}
	return c, nil
}

// parseIndex takes an index that cannot be read for an empty one, since the versions' own files say the same.
func (k Kept) parseIndex(index []byte) []Version {
	payload, err := indexFormat.Unwrap(index, k.Codec)
	if err != nil {
		return nil
	}
	var versions []Version
	if err := json.Unmarshal(payload, &versions); err != nil {
		return nil
	}
	return versions
}

// numberOf is the running number of a version's file, or 0 for any other name.
func numberOf(name string) int {
	var number int
	var serial uint64
	_, err := fmt.Sscanf(name, Folder+"%d-%d", &number, &serial)
	if err != nil || name != fmt.Sprintf(fileName, number, serial) {
		return 0
	}
	return number
}

// Versions lists the versions that can be read.
func (k Kept) Versions(ctx context.Context) ([]Version, error) {
	c, err := k.catalog(ctx)
	if err != nil {
		return nil, fmt.Errorf("list the history: %w", err)
	}
	var versions []Version
	for _, file := range slices.Backward(c.files) {
		v, ok := c.indexed[file]
		if !ok {
			v, _, err = k.read(ctx, file)
			if err != nil {
				k.Skipped(err)
				continue
			}
		}
		versions = append(versions, v)
	}
	return named(versions), nil
}

// Load reads a version's state.
func (k Kept) Load(ctx context.Context, v Version) (*state.State, error) {
	_, compressed, err := k.read(ctx, v.File)
	if err != nil {
		return nil, err
	}
	text, err := decompress(compressed)
	if err != nil {
		return nil, fmt.Errorf("%s beside the state is damaged: %w", v.File, err)
	}
	return state.Decode(text)
}

func (k Kept) read(ctx context.Context, file string) (v Version, compressed []byte, err error) {
	data, err := k.SideFiles.Get(ctx, file)
	if err == nil {
		data, err = versionFormat.Unwrap(data, k.Codec)
	}
	if err == nil {
		data, compressed, _ = bytes.Cut(data, []byte("\n"))
		err = json.Unmarshal(data, &v)
	}
	if err != nil {
		return v, nil, fmt.Errorf("%s beside the state cannot be read: %w", file, err)
	}
	v.File = file
	return v, compressed, nil
}

func (k Kept) write(ctx context.Context, v Version, compressed []byte) error {
	header, err := json.Marshal(v)
	if err != nil {
		return err
	}
	return k.put(ctx, v.File, versionFormat, slices.Concat(header, []byte("\n"), compressed))
}

func (k Kept) put(ctx context.Context, file string, format envelope.Format, payload []byte) error {
	data, err := format.Wrap(payload, k.Codec)
	if err != nil {
		return err
	}
	return k.SideFiles.Put(ctx, file, data)
}

func compress(text []byte) ([]byte, error) {
	encoder, err := zstd.NewWriter(nil,
		zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20))
	if err != nil {
		return nil, err
	}
	return encoder.EncodeAll(text, make([]byte, 0, len(text)/16)), nil
}

func decompress(compressed []byte) ([]byte, error) {
	// As a stream, so that a damaged frame is not given all the memory that it claims to need.
	decoder, err := zstd.NewReader(bytes.NewReader(compressed),
		zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(32<<20))
	if err != nil {
		return nil, err
	}
	defer decoder.Close()
	text, err := io.ReadAll(decoder)
	if err == nil && len(text) == 0 {
		err = errors.New("it holds no state")
	}
	return text, err
}
