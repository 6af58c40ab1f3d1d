package digest

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func randomBytes(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func TestTheHashIsTheFilesInWhateverOrderItIsRead(t *testing.T) {
	data, path := randomBytes(1<<20), filepath.Join(t.TempDir(), "zip")
	check(t, os.WriteFile(path, data, 0o600))
	want := sha256.Sum256(data)
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		got, err := Memo{}.ReadZip(path, func(file *io.SectionReader) error {
			for range random.IntN(20) {
				offset, buffer := random.IntN(len(data)), make([]byte, random.IntN(300<<10))
				size, _ := file.ReadAt(buffer, int64(offset))
				if !bytes.Equal(buffer[:size], data[offset:min(len(data), offset+len(buffer))]) {
					return fmt.Errorf("wrong bytes at %d", offset)
				}
			}
			return nil
		})
		if err != nil || got != ZipHash(want[:]) {
			t.Fatalf("seed %d: got %s, %v", seed, got, err)
		}
	}
}

type countingFile struct {
	io.ReaderAt
	read int
}

func (f *countingFile) ReadAt(buffer []byte, offset int64) (int, error) {
	size, err := f.ReaderAt.ReadAt(buffer, offset)
	f.read += size
	return size, err
}

func TestAZipIsReadOnce(t *testing.T) {
	var packed bytes.Buffer
	writer := zip.NewWriter(&packed)
	for _, name := range []string{"LICENSE", "program", "more"} {
		member, err := writer.Create(name)
		check(t, err)
		_, _ = member.Write(randomBytes(1 << 20))
	}
	check(t, writer.Close())
	size := int64(packed.Len())

	disk := &countingFile{ReaderAt: bytes.NewReader(packed.Bytes())}
	file := &hashingFile{file: disk, hash: sha256.New()}
	reader, err := zip.NewReader(file, size)
	check(t, err)
	for _, member := range reader.File {
		content, err := member.Open()
		check(t, err)
		_, err = io.Copy(io.Discard, content)
		check(t, err)
	}
	check(t, file.hashUpTo(size))
	if want := sha256.Sum256(packed.Bytes()); !bytes.Equal(file.hash.Sum(nil), want[:]) || int64(disk.read) > size+size/100 {
		t.Errorf("the hash is %x, after reading %d bytes of %d", file.hash.Sum(nil), disk.read, size)
	}
}

func TestAZipThatChangesWhileItIsReadIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "zip")
	check(t, os.WriteFile(path, []byte("sound"), 0o600), Backdate(path))
	_, err := Memo{}.ReadZip(path, func(*io.SectionReader) error { return os.WriteFile(path, []byte("other"), 0) })
	if err == nil || !strings.Contains(err.Error(), "changed while it was read") {
		t.Errorf("got %v", err)
	}
}
