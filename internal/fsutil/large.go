package fsutil

import (
	"bytes"
	"errors"
	"io"
	"math"
	"os"
	"runtime"
	"slices"
	"sync"
)

// leastShare is the smallest part of a file that gets a core of its own.
const leastShare = 4 << 20

// ReadLarge is os.ReadFile for a file that may be large, where most of the time would go to page faults.
// docs/internals/speed.md has the figures.
func ReadLarge(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	size := int(info.Size())
	buffer := make([]byte, size+bytes.MinRead)
	preferHugePages(buffer)
	data, rest := bytes.NewBuffer(buffer[:0]), io.Reader(file)
	if size > leastShare {
		err := readShares(file, buffer[:size])
		if err == nil { // or else it has shrunk, and is read from its start
			data, rest = bytes.NewBuffer(buffer[:size]), io.NewSectionReader(file, info.Size(), math.MaxInt64-info.Size())
		}
	}
	_, err = data.ReadFrom(rest)
	return data.Bytes(), err
}

// readShares fills data on all cores.
func readShares(file *os.File, data []byte) error {
	size := max(leastShare, len(data)/runtime.GOMAXPROCS(0)+1)
	shares := slices.Collect(slices.Chunk(data, size))
	errs := make([]error, len(shares))
	var readers sync.WaitGroup
	for i, share := range shares {
		readers.Go(func() { _, errs[i] = file.ReadAt(share, int64(i*size)) })
	}
	readers.Wait()
	return errors.Join(errs...)
}
