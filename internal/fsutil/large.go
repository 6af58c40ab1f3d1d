package fsutil

import (
	"bytes"
	"os"
)

// ReadLarge is os.ReadFile for a file that may be large, where most of the time would go to page faults.
// With os.ReadFile, "loam output" takes half as long again on a state of 75 MB; see docs/internals/speed.md.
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
	buffer := make([]byte, info.Size()+bytes.MinRead)
	preferHugePages(buffer)
	data := bytes.NewBuffer(buffer[:0])
	_, err = data.ReadFrom(file)
	return data.Bytes(), err
}
