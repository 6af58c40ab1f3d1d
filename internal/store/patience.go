package store

import (
	"context"
	"time"

	"loam/internal/backend"
)

// Terraform makes no request for loam's own records, so one that gets no answer must not cost a state or a lock.
const (
	// writePatience is how long the state's write waits for the journal's copy, or for a look at the lock.
	writePatience = 2 * time.Second
	// answerPatience is how long a request for a file beside the state may take, apart from its upload.
	answerPatience = 30 * time.Second
	slowestUpload  = 50_000 // bytes a second
)

// impatient is side files that give up on a request which no signal could end.
// Any other may take as long as its file needs, since a person can interrupt it.
type impatient struct{ files backend.SideFiles }

func withPatience(ctx context.Context, upload int) (context.Context, context.CancelFunc) {
	if ctx.Done() != nil {
		return ctx, func() {}
	}
	return context.WithTimeout(ctx, answerPatience+time.Duration(upload/slowestUpload)*time.Second)
}

func (i impatient) List(ctx context.Context, prefix string) ([]string, error) {
	ctx, cancel := withPatience(ctx, 0)
	defer cancel()
	return i.files.List(ctx, prefix)
}

func (i impatient) Get(ctx context.Context, name string) ([]byte, error) {
	ctx, cancel := withPatience(ctx, 0)
	defer cancel()
	return i.files.Get(ctx, name)
}

func (i impatient) Put(ctx context.Context, name string, data []byte) error {
	ctx, cancel := withPatience(ctx, len(data))
	defer cancel()
	return i.files.Put(ctx, name, data)
}

func (i impatient) Delete(ctx context.Context, name string) error {
	ctx, cancel := withPatience(ctx, 0)
	defer cancel()
	return i.files.Delete(ctx, name)
}
