package fsutil_test

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"loam/internal/fsutil"
)

func TestReadLargeGivesTheWholeFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	if _, err := fsutil.ReadLarge(path); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file gave %v", err)
	}
	for _, lines := range []int{0, 1, 1 << 20} {
		want := bytes.Repeat([]byte("a line\n"), lines)
		if err := os.WriteFile(path, want, 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := fsutil.ReadLarge(path); err != nil || !bytes.Equal(got, want) {
			t.Errorf("read %d of %d bytes: %v", len(got), len(want), err)
		}
	}
}
