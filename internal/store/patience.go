package store

import (
	"context"
	"errors"
	"strings"
	"time"

	"loam/internal/backend"
	"loam/internal/store/history"
)

// Terraform makes no request for loam's own records, so one that gets no answer must not cost a state or a lock.
const (
	// writePatience is how long the state's write waits for the journal's copy, or for a look at the lock.
	writePatience = 2 * time.Second
	// answerPatience is how long a request for a file beside the state may take, apart from its upload.
	answerPatience = 30 * time.Second
	slowestUpload  = 50_000 // bytes a second
)

// impatient is side files that give up on a request which gets no answer.
type impatient struct{ files backend.SideFiles }

// askTwice gives a read a second try if the first gets no answer, since a command may fail without it.
func askTwice[T any](ctx context.Context, read func(context.Context) (T, error)) (answer T, err error) {
	for range 2 {
		limited, cancel := context.WithTimeout(ctx, answerPatience)
		answer, err = read(limited)
		cancel()
		if err == nil || ctx.Err() != nil || !errors.Is(limited.Err(), context.DeadlineExceeded) {
			break
		}
	}
	return answer, err
}

func (i impatient) List(ctx context.Context, prefix string) ([]string, error) {
	return askTwice(ctx, func(ctx context.Context) ([]string, error) { return i.files.List(ctx, prefix) })
}

func (i impatient) Get(ctx context.Context, name string) ([]byte, error) {
	// A recovery or a rollback must get its file however slow the line is, and a signal can end that wait.
	mayBeLarge := strings.HasPrefix(name, journalDir+"/") || strings.HasPrefix(name, history.Folder)
	if interruptible := ctx.Done() != nil; interruptible && mayBeLarge {
		return i.files.Get(ctx, name)
	}
	return askTwice(ctx, func(ctx context.Context) ([]byte, error) { return i.files.Get(ctx, name) })
}

func (i impatient) Put(ctx context.Context, name string, data []byte) error {
	ctx, cancel := context.WithTimeout(ctx, answerPatience+time.Duration(len(data)/slowestUpload)*time.Second)
	defer cancel()
	return i.files.Put(ctx, name, data)
}

func (i impatient) Delete(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeout(ctx, answerPatience)
	defer cancel()
	return i.files.Delete(ctx, name)
}
