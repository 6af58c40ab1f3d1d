package digest

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"slices"
	"time"

	"loam/internal/fsutil"
)

// ReadZip has read unpack a zip, and returns the zh: hash of the file. The hash is taken of the bytes as read asks for
// them, so a zip whose members lie in order is read from the disk only once. read must not be concurrent.
func (m Memo) ReadZip(path string, read func(zip *io.SectionReader) error) (string, error) {
	start := time.Now()
	before, err := scan(path)
	if err != nil {
		return "", err
	}
	zip := &hashingFile{hash: sha256.New()}
	err = fsutil.ReadSections(path, func(file *io.SectionReader) error {
		zip.file = file
		if err := read(io.NewSectionReader(zip, 0, file.Size())); err != nil {
			return err
		}
		return zip.hashUpTo(file.Size())
	})
	if err != nil {
		return "", err
	}
	after, err := scan(path)
	if err != nil || !slices.Equal(before, after) {
		return "", errors.Join(fmt.Errorf("%s changed while it was read; try again", path), err)
	}
	sum := ZipHash(zip.hash.Sum(nil))
	if before.settled(start) {
		m.note(ZipScheme+before.key(), sum)
	}
	return sum, nil
}

// hashingFile hashes a file from its start, as far as it has been read in order.
type hashingFile struct {
	file   io.ReaderAt
	hash   hash.Hash
	hashed int64 // how many bytes
}

// longestGap covers what a zip's reader skips between two members: a name and extra fields, of up to 64 KiB each.
// A read that is further ahead is one of the index, at the end of the file.
const longestGap = 256 << 10

func (f *hashingFile) ReadAt(buffer []byte, offset int64) (int, error) {
	if offset-f.hashed <= longestGap {
		if err := f.hashUpTo(offset); err != nil {
			return 0, err
		}
	}
	size, err := f.file.ReadAt(buffer, offset)
	if end := offset + int64(size); offset <= f.hashed && f.hashed < end {
		f.hash.Write(buffer[f.hashed-offset : size])
		f.hashed = end
	}
	return size, err
}

// hashUpTo reads and hashes the bytes before an offset that are not hashed yet.
func (f *hashingFile) hashUpTo(offset int64) error {
	if offset <= f.hashed {
		return nil
	}
	size, err := io.Copy(f.hash, io.NewSectionReader(f.file, f.hashed, offset-f.hashed))
	f.hashed += size
	return err
}
