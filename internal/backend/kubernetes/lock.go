package kubernetes

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"

	"loam/internal/backend"
)

// recordAnnotation holds the description of a lock, on the Lease whose holder is the lock's ID.
const recordAnnotation = "app.terraform.io/lock-info"

// readLease returns a Lease with no version if there is none yet.
func (s *slot) readLease(ctx context.Context) (object, error) {
	name := "lock-" + s.name
	lease, err := s.leases.get(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		return object{Metadata: metadata{Name: name, Labels: s.labels()}}, nil
	}
	return lease, err
}

func holder(lease object) error {
	locked := backend.Locked([]byte(lease.Metadata.Annotations[recordAnnotation]))
	locked.Holder.ID = lease.Spec.Holder
	return locked
}

func (s *slot) Lock(ctx context.Context, info backend.LockInfo) (string, error) {
	record, err := json.Marshal(info)
	if err != nil {
		return "", err
	}
	for range 5 {
		lease, err := s.readLease(ctx)
		switch {
		case err != nil:
			return "", err
		case lease.Spec.Holder == info.ID: // the answer to an earlier try was lost
			return info.ID, nil
		case lease.Spec.Holder != "":
			return "", holder(lease)
		}
		lease.Spec.Holder = info.ID
		lease.Metadata.Annotations = with(lease.Metadata.Annotations, map[string]string{recordAnnotation: string(record)})
		_, err = s.leases.save(ctx, lease)
		if err == nil {
			return info.ID, nil
		}
		if !errors.Is(err, errStale) {
			return "", err
		}
	}
	return "", &backend.LockedError{}
}

// LockID implements backend.Forcible.
func (s *slot) LockID(ctx context.Context) (string, error) {
	lease, err := s.readLease(ctx)
	if err == nil && lease.Spec.Holder == "" {
		err = backend.ErrNotLocked
	}
	return lease.Spec.Holder, err
}

// Unlock leaves the Lease with no holder, or deletes it if its workspace was deleted.
func (s *slot) Unlock(ctx context.Context, id string) error {
	for tries := 0; ; tries++ {
		lease, err := s.readLease(ctx)
		switch {
		case err != nil:
			return err
		case lease.Spec.Holder != id && tries > 0: // the answer to an earlier try was lost
			return nil
		case lease.Spec.Holder == "":
			return backend.ErrNotLocked
		case lease.Spec.Holder != id:
			return holder(lease)
		}
		if s.deleted.Load() {
			if err := s.leases.delete(ctx, lease.Metadata); err == nil {
				return nil
			}
		}
		lease.Spec.Holder = ""
		delete(lease.Metadata.Annotations, recordAnnotation)
		_, err = s.leases.save(ctx, lease)
		if !errors.Is(err, errStale) || tries == 5 {
			return err
		}
	}
}
