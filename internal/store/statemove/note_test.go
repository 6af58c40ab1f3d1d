package statemove

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"loam/internal/addr"
	"loam/internal/backend"
	"loam/internal/backend/local"
	"loam/internal/store"
)

const sampleName = "moves/b687d897-bdf3-4297-953f-da572267fb24"

// sample is a note as the first release wrote it.
func sample(t testing.TB) []byte {
	data, err := os.ReadFile("../testdata/history-1/" + sampleName)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func storeWith(t *testing.T, note []byte) *store.Store {
	slot, err := local.New(local.Config{Path: filepath.Join(t.TempDir(), "s")}).Slot(t.Context(), backend.DefaultWorkspace)
	if err != nil {
		t.Fatal(err)
	}
	s := store.New(slot, store.Options{})
	if err := s.SideFilePlaces()[0].Put(t.Context(), sampleName, note); err != nil {
		t.Fatal(err)
	}
	return s
}

func TestNoteOfTheFirstRelease(t *testing.T) {
	s := storeWith(t, sample(t))
	for address, want := range map[string]string{
		"terraform_data.b[0]": "An unfinished move concerns this plan",
		"terraform_data.c":    "A move between states is unfinished",
	} {
		instance, _ := addr.ParseInstance(address)
		if diags := ReadUnfinished(t.Context(), s).Check([]addr.Instance{instance}); len(diags) != 1 || diags[0].Summary != want {
			t.Errorf("%s: got %v, want %s", address, diags, want)
		}
	}
}

func FuzzDamagedNoteIsNeverIgnored(f *testing.F) {
	f.Add(sample(f))
	f.Add(sample(f)[:40])
	f.Fuzz(func(t *testing.T, data []byte) {
		diags := ReadUnfinished(t.Context(), storeWith(t, data)).Check(nil)
		if len(diags) == 0 && !strings.HasPrefix(string(data), finished) {
			t.Errorf("%q passes for no note", data)
		}
	})
}
