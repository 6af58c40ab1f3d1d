package formerreads

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"loam/internal/backend"
	"loam/internal/backend/local"
	"loam/internal/store"
)

func TestTheSampleOfVersion1Opens(t *testing.T) {
	sample, err := os.ReadFile("testdata/former-reads-1")
	if err != nil {
		t.Fatal(err)
	}
	slot, err := local.New(local.Config{Path: filepath.Join(t.TempDir(), "state")}).Slot(t.Context(), backend.DefaultWorkspace)
	if err != nil {
		t.Fatal(err)
	}
	s := store.New(slot, store.Options{})
	if err := s.SideFilePlaces()[0].Put(t.Context(), fileName, sample); err != nil {
		t.Fatal(err)
	}
	want := []Read{{"module.app.data.terraform_remote_state.net", "s3://states/net"}}
	if got, err := Load(t.Context(), s); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
	Remove(t.Context(), s)
	if got, err := Load(t.Context(), s); err != nil || got != nil {
		t.Errorf("after its removal got %v, %v", got, err)
	}
}
