package backend

import (
	"fmt"

	"github.com/dustin/go-humanize"
)

// HistoryLimiter is a slot in a service that is made for small settings, and that a long history would weigh on.
type HistoryLimiter interface {
	// DefaultVersions is how many versions of the history are kept unless the user says otherwise.
	DefaultVersions() int
}

// TooLargeError says that a file beside the state is larger than the service allows. It counts as ErrDenied,
// since loam goes without that file in the same way.
type TooLargeError struct {
	Name        string
	Size, Limit uint64
}

func (e *TooLargeError) Error() string {
	return fmt.Sprintf("%s has %s, and the backend has room for %s in one file",
		e.Name, humanize.IBytes(e.Size), humanize.IBytes(e.Limit))
}

func (e *TooLargeError) Unwrap() error { return ErrDenied }
