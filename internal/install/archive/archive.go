// Package archive reads zip and tar files, and unpacks them so that nothing lands outside the folder given.
package archive

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"compress/bzip2"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/klauspost/compress/flate"
	"github.com/ulikunitz/xz"

	"loam/internal/fsutil"
)

// What an archive may unpack to.
const (
	MaxBytes   = 4 << 30
	MaxEntries = 200_000
)

// Format is the file extension that an archive's kind is known by.
type Format string

// Zip is the format of provider packages.
const Zip Format = "zip"

// FormatOf returns the format that a file name's ending stands for, or "".
func FormatOf(name string) Format {
	for _, ending := range []Format{Zip, "tar", "tar.gz", "tgz", "tar.bz2", "tbz2", "tar.xz", "txz"} {
		if strings.HasSuffix(name, "."+string(ending)) {
			return ending
		}
	}
	return ""
}

// Entry is one member of an archive.
type Entry struct {
	Name     string      // clean, with slashes, and inside the archive
	Mode     fs.FileMode // of a file, a directory or a symbolic link
	HardLink string      // the earlier entry that this one repeats, if any
	Content  io.Reader   // of a symbolic link, its target
}

// Walk calls visit for each entry. It fails at an entry that would leave the folder, or pass the limits.
func Walk(file string, format Format, visit func(Entry) error) error {
	return fsutil.ReadSections(file, func(source *io.SectionReader) error {
		if format == Zip {
			return WalkZip(source, visit)
		}
		return WalkTar(source, format, visit)
	})
}

type walker struct {
	visit   func(Entry) error
	bytes   uint64
	entries int
}

// admit counts an entry by the size that it declares, which both readers hold it to, and cleans its name.
func (w *walker) admit(name string, size uint64) (string, error) {
	w.entries++
	w.bytes += min(size, MaxBytes+1)
	if w.bytes > MaxBytes || w.entries > MaxEntries {
		return "", fmt.Errorf("the archive unpacks past the limit of %s and %d entries",
			humanize.IBytes(MaxBytes), MaxEntries)
	}
	clean := cleaned(name)
	if !filepath.IsLocal(clean) {
		return "", fmt.Errorf("the archive's entry %q would land outside its folder", name)
	}
	return clean, nil
}

func cleaned(name string) string { return path.Clean(strings.ReplaceAll(name, `\`, "/")) }

// WalkZip is Walk for a zip that is open already.
func WalkZip(source *io.SectionReader, visit func(Entry) error) error {
	w := walker{visit: visit}
	reader, err := zip.NewReader(source, source.Size())
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return err
	}
	reader.RegisterDecompressor(zip.Deflate, flate.NewReader)
	names := make([]string, len(reader.File))
	for i, member := range reader.File { // all are checked before any is unpacked
		names[i], err = w.admit(member.Name, member.UncompressedSize64)
		if err != nil {
			return err
		}
	}
	for i, member := range reader.File {
		mode := member.Mode()
		if strings.HasSuffix(member.Name, `\`) {
			mode |= fs.ModeDir
		}
		content, err := member.Open()
		if err == nil {
			err = errors.Join(w.visit(Entry{Name: names[i], Mode: mode, Content: content}), content.Close())
		}
		if err != nil {
			return fmt.Errorf("%s: %w", names[i], err)
		}
	}
	return nil
}

func decompress(r io.Reader, format Format) (io.Reader, error) {
	switch format {
	case "tar.gz", "tgz":
		return gzip.NewReader(r)
	case "tar.bz2", "tbz2":
		return bzip2.NewReader(r), nil
	case "tar.xz", "txz":
		return xz.NewReader(r)
	}
	return r, nil
}

// WalkTar is Walk for a tar archive that is not a file.
func WalkTar(source io.Reader, format Format, visit func(Entry) error) error {
	w := walker{visit: visit}
	plain, err := decompress(bufio.NewReader(source), format)
	if err != nil {
		return fmt.Errorf("it is no %s archive: %w", format, err)
	}
	reader := tar.NewReader(plain)
	sizes := map[string]uint64{} // a hard link counts as its file again, since a module is copied
	for {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			_, err = io.Copy(io.Discard, io.LimitReader(plain, 1<<20)) // the compressor's checksum comes last
			return err
		} else if err != nil && !errors.Is(err, tar.ErrInsecurePath) {
			return err
		}
		if header.Typeflag == tar.TypeXGlobalHeader {
			continue
		}
		entry := Entry{Mode: header.FileInfo().Mode(), Content: reader}
		entry.Name, err = w.admit(header.Name, uint64(header.Size))
		switch {
		case err != nil:
		case header.Typeflag == tar.TypeSymlink:
			entry.Content = strings.NewReader(header.Linkname)
		case header.Typeflag == tar.TypeLink:
			sizes[entry.Name] = sizes[cleaned(header.Linkname)]
			entry.HardLink, err = w.admit(header.Linkname, sizes[entry.Name])
		default:
			sizes[entry.Name] = uint64(header.Size)
		}
		if err != nil {
			return err
		}
		if err := w.visit(entry); err != nil {
			return fmt.Errorf("%s: %w", entry.Name, err)
		}
	}
}

// Unpack writes an archive's files into dir. A symbolic link is kept only if it leads to something inside.
func Unpack(file string, format Format, dir string) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	links := map[string]string{} // made last, so that nothing is written through one
	err = Walk(file, format, func(e Entry) error {
		if e.Mode.IsDir() {
			return root.MkdirAll(e.Name, 0o777)
		}
		if err := root.MkdirAll(path.Dir(e.Name), 0o777); err != nil {
			return err
		}
		switch {
		case e.HardLink != "":
			return root.Link(e.HardLink, e.Name)
		case e.Mode&fs.ModeSymlink != 0:
			target, err := io.ReadAll(io.LimitReader(e.Content, 4096))
			links[e.Name] = string(target)
			return err
		case !e.Mode.IsRegular():
			return nil
		}
		out, err := root.OpenFile(e.Name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o644|e.Mode.Perm()&0o111)
		if err != nil {
			return err
		}
		_, err = io.Copy(out, e.Content)
		return errors.Join(err, out.Close())
	})
	if err != nil {
		return err
	}
	return makeLinks(root, links)
}

func makeLinks(root *os.Root, links map[string]string) error {
	for name, target := range links {
		if err := root.Symlink(target, name); err != nil {
			return err
		}
	}
	for name := range links {
		if _, err := root.Stat(name); err != nil {
			if err := root.Remove(name); err != nil {
				return err
			}
		}
	}
	return nil
}
