// Package formerreads keeps, beside a state, which other states its objects were made from, while an apply of many
// roots deletes objects in those. A state itself forgets that as soon as its terraform_remote_state is read again or
// removed, so without this record the apply that follows a failed one could delete what is still in use.
package formerreads

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"

	"loam/internal/backend"
	"loam/internal/store"
	"loam/internal/store/envelope"
)

const (
	format   = envelope.Format("loam-former-reads 1")
	fileName = "former-reads"
)

// Read says that the objects which depend on a terraform_remote_state may use objects of another state.
type Read struct {
	Block string `json:"block"`
	State string `json:"state"` // the identity of its store
}

// Load returns the reads that are recorded in any place beside a state.
func Load(ctx context.Context, s *store.Store) (all []Read, _ error) {
	for _, files := range s.SideFilePlaces() {
		data, err := files.Get(ctx, fileName)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, backend.ErrDenied) { // as a missing file may be
			continue
		}
		if err != nil {
			return nil, err
		}
		var reads []Read
		payload, err := format.Unwrap(data, s.Codec())
		if err == nil {
			err = json.Unmarshal(payload, &reads)
		}
		if err != nil {
			return nil, fmt.Errorf("%w; apply this root alone, then delete the file %q beside its state", err, fileName)
		}
		all = append(all, reads...)
	}
	return all, nil
}

// Save records the reads in the first place beside the state that the credentials allow.
func Save(ctx context.Context, s *store.Store, reads []Read) error {
	payload, err := json.Marshal(reads)
	if err != nil {
		return err
	}
	data, err := format.Wrap(payload, s.Codec())
	if err != nil {
		return err
	}
	for _, files := range s.SideFilePlaces() {
		err = files.Put(ctx, fileName, data)
		if !errors.Is(err, backend.ErrDenied) {
			break
		}
	}
	return err
}

// Remove deletes the record wherever it can. One that stays only orders more deletes than it needs to.
func Remove(ctx context.Context, s *store.Store) {
	for _, files := range s.SideFilePlaces() {
		_ = files.Delete(ctx, fileName)
	}
}
