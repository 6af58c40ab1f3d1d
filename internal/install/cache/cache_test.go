package cache

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"

	tfaddr "github.com/hashicorp/terraform-registry-address"

	"loam/internal/install/release"
)

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func fill(text string) func(string) error {
	return func(dir string) error {
		return errors.Join(os.Mkdir(dir, 0o700), os.WriteFile(filepath.Join(dir, "program"), []byte(text), 0o700))
	}
}

func widget() release.Package {
	return release.Package{Provider: tfaddr.MustParseProviderSource("example.com/acme/widget"), Version: release.Version{Major: 1}, Platform: "linux_amd64"}
}

func locked(t *testing.T) (Tree, *Entry) {
	tree := Tree{Root: t.TempDir()}
	entry, err := tree.Lock(t.Context(), widget(), nil)
	check(t, err)
	return tree, entry
}

func holds(t *testing.T, entry *Entry, want string) {
	t.Helper()
	if data, err := os.ReadFile(filepath.Join(entry.Dir, "program")); string(data) != want {
		t.Errorf("got %q, %v, want %q", data, err, want)
	}
}

func TestReplaceIsAllOrNothing(t *testing.T) {
	_, entry := locked(t)
	defer entry.Close()
	check(t, fill("left by a kill")(entry.Dir+newEnding), entry.Replace(fill("first")))
	if entry.Replace(func(dir string) error { return errors.Join(fill("half")(dir), errors.New("broken")) }) == nil {
		t.Error("the failure was lost")
	}
	holds(t, entry, "first")
	check(t, entry.Replace(fill("second")))
	holds(t, entry, "second")
}

func TestPackageOnAnotherFilesystemIsReadOnce(t *testing.T) {
	elsewhere, err := os.MkdirTemp("/dev/shm", "loam-")
	if err != nil {
		t.Skip("there is no second filesystem:", err)
	}
	defer os.RemoveAll(elsewhere)
	source, err := Tree{Root: elsewhere}.Lock(t.Context(), widget(), nil)
	check(t, err, source.Replace(fill("restored")))
	defer source.Close()
	_, target := locked(t)
	defer target.Close()
	if !source.mustBeCopiedTo(target) {
		t.Skip("the two directories share a filesystem")
	}

	hash := source.HashFor(target)
	check(t, os.WriteFile(filepath.Join(source.Dir, "program"), []byte("changed since"), 0o700))
	if again := source.HashFor(target); again != hash {
		t.Errorf("the hash %q is not that of the copy which would be installed", again)
	}
	check(t, target.ShareFrom(source))
	holds(t, target, "restored")
	if hash == "" || target.Hash() != hash {
		t.Errorf("the source's hash is %q, and the copy's %q", hash, target.Hash())
	}

	// A package that is found wanting, and is fetched again, does not come from the copy.
	check(t, source.Replace(fill("damaged")))
	source.HashFor(target)
	check(t, source.Replace(fill("fetched")), target.ShareFrom(source))
	holds(t, target, "fetched")
}

func TestPruningSparesWhatIsInUse(t *testing.T) {
	store, source := locked(t)
	_, target := locked(t)
	defer target.Close()
	check(t, source.Replace(fill("shared")), target.ShareFrom(source))
	stranger := filepath.Join(store.Root, "notes", "a", "b", "c", "d")
	check(t, os.MkdirAll(stranger, 0o700))
	remove := func(want error) {
		t.Helper()
		if items := store.List(); len(items) != 1 || items[0].Size != 6 {
			t.Fatalf("listed %+v", items)
		} else if err := store.Remove(items[0]); !errors.Is(err, want) {
			t.Fatalf("got %v, want %v", err, want)
		}
	}

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := store.Lock(ctx, widget(), nil); !errors.Is(err, context.Canceled) {
		t.Errorf("a second lock: got %v", err)
	}
	remove(ErrInUse)
	done := store.Hold(widget())
	check(t, source.Close())
	remove(ErrInUse)
	check(t, done())
	remove(nil)

	holds(t, target, "shared")
	if entries, _ := os.ReadDir(store.Root); len(entries) != 1 || entries[0].Name() != "notes" {
		t.Errorf("the store is left with %v", entries)
	}
}

// Every later release must find the package and the half-made download that the first layout stored.
func TestFirstLayoutStillOpens(t *testing.T) {
	tree := Tree{Root: "testdata/store-1"}
	items := tree.List()
	if len(items) != 2 || items[0].Package != widget() || !items[0].Complete || items[1].Version.Major != 2 || items[1].Complete {
		t.Fatalf("it lists %+v", items)
	}
	if hash := tree.Peek(widget()).Hash(); hash != "h1:I06GyrxfbTjLoYcefByN1nNjRARJLKQLZLohbSCicCo=" {
		t.Errorf("the package's hash is %q", hash)
	}
	if part, err := os.ReadFile(tree.Peek(items[1].Package).PartFile()); string(part) != "PK" {
		t.Errorf("the download is %q, %v", part, err)
	}
}
