package fsutil

import (
	"io"
	"os"
)

// ReadSections opens a file for as long as read takes what parts of it it likes.
func ReadSections(path string, read func(file *io.SectionReader) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	return read(io.NewSectionReader(file, 0, info.Size()))
}
