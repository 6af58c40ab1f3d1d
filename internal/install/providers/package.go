package providers

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"loam/internal/addr"
	"loam/internal/fsutil"
	"loam/internal/install"
	"loam/internal/install/archive"
	"loam/internal/install/digest"
	"loam/internal/install/download"
	"loam/internal/install/release"
	"loam/internal/settings"
)

// Fetcher is what every command that fetches packages needs.
type Fetcher struct {
	Settings *settings.Settings
	Methods  Methods
	Memo     digest.Memo
	Report   install.Reporter
}

// sums are the hashes that were computed of one package.
type sums struct {
	content string // h1:
	zip     string // zh:, if it came packed
	folders string // h1: as some tools compute it from a zip, with its folders as empty files
}

// match checks the package against a list of hashes. An empty list asks nothing.
func (s sums) match(expected []string, whose string) error {
	matches := func(hash string) bool { return hash == s.content || hash == s.zip || hash == s.folders }
	if len(expected) == 0 || slices.ContainsFunc(expected, matches) {
		return nil
	}
	found := slices.DeleteFunc([]string{s.content, s.zip}, func(hash string) bool { return hash == "" })
	const indent = "\n            "
	return fmt.Errorf("the package matches no checksum that %s has for it.\n\n  expected: %s\n  found:    %s",
		whose, strings.Join(expected, indent), strings.Join(found, indent))
}

// matchLock checks an offered package against the lock file's hashes. Its error gives a command that takes
// the hashes from where the package came from, since those who use a mirror often cannot reach the registry.
func (s sums) matchLock(locked []string, o offer) error {
	err := s.match(locked, "the lock file")
	if err == nil {
		return nil
	}
	flags, caution := "-platform="+o.Platform, ""
	if o.lockFlag != "" {
		flags += " " + o.lockFlag
		caution = "That trusts the mirror; where the registry can be reached, leave the mirror's flag out. "
	}
	return fmt.Errorf("%w\n\nIf the lock file was made on another platform, or has only zh: hashes, "+
		"which cannot vouch for an unpacked package, run:\n\n  loam providers lock %s %s\n\n"+
		"%sIf neither is so, version %s has changed since it was locked: find out why before you remove its entry",
		err, flags, o.Provider, caution, o.Version)
}

// vouches reports whether one of the hashes is content, or is that of a zip that was seen to hold it.
func (f Fetcher) vouches(hashes []string, content string) bool {
	return content != "" && (slices.Contains(hashes, content) || slices.ContainsFunc(hashes, func(h string) bool {
		return strings.HasPrefix(h, digest.ZipScheme) && f.Memo.Content(h) == content
	}))
}

// withZip downloads the offered zip to path, unless it is on disk already, and calls read, which returns its sums.
// They are checked against those that the source states.
func (f Fetcher) withZip(
	ctx context.Context, o offer, path string, read func(zip *io.SectionReader) (sums, error),
) (found sums, err error) {
	unpack := func(zip *io.SectionReader) (err error) {
		found, err = read(zip)
		if err != nil {
			return fmt.Errorf("unpack %s from %s: %w", o.ZipName(), o.origin, err)
		}
		return nil
	}
	accept := func(zipHash string) error {
		found.zip = zipHash
		if err := found.match(o.stated, o.origin); err != nil {
			return err
		}
		f.Memo.NoteContent(found.zip, found.content)
		return nil
	}
	if o.url == nil {
		zipHash, err := f.Memo.ReadZip(o.zip, unpack)
		if err == nil {
			err = accept(zipHash)
		}
		return found, err
	}
	err = download.File(ctx, f.Settings, f.Report, download.Request{
		Name: fmt.Sprintf("%s/%s %s %s", o.Provider.Namespace, o.Provider.Type, o.Version, o.Platform),
		URL:  o.url, Open: o.open, Path: path,
		Verify: func(sum []byte) error {
			zipHash := digest.ZipHash(sum)
			if err := o.admitsZip(zipHash); err != nil {
				return err
			}
			if err := fsutil.ReadSections(path, unpack); err != nil {
				return err
			}
			return accept(zipHash)
		},
	})
	return found, err
}

// admitsZip checks a download before it is opened, where only the zip's own hash can vouch for it.
func (o offer) admitsZip(hash string) error {
	vouchesForContent := func(stated string) bool { return !strings.HasPrefix(stated, digest.ZipScheme) }
	if slices.ContainsFunc(o.stated, vouchesForContent) {
		return nil
	}
	return sums{zip: hash}.match(o.stated, o.origin)
}

// readZip hashes the files of a zip as it unpacks them to dir, or without unpacking if dir is "".
// A link in the zip becomes a file that holds its target, as it does for Terraform and OpenTofu, or the hashes would
// differ.
func readZip(ctx context.Context, zip *io.SectionReader, p addr.Provider, dir string) (sums, error) {
	files, folders := digest.Listing{}, digest.Listing{}
	err := archive.WalkZip(zip, func(e archive.Entry) error {
		content := interruptible{ctx, e.Content}
		switch {
		case e.Mode.IsDir():
			return folders.Add(e.Name+"/", content)
		case dir == "":
			return files.Add(e.Name, content)
		}
		mode := 0o644 | e.Mode.Perm()&0o111
		if isProgram(e.Name, p) { // a zip from Windows has no modes
			mode = 0o755
		}
		return create(filepath.Join(dir, filepath.FromSlash(e.Name)), mode, func(out io.Writer) error {
			return files.Add(e.Name, io.TeeReader(content, out))
		})
	})
	maps.Copy(folders, files)
	return sums{content: files.Hash(), folders: folders.Hash()}, err
}

// create writes a new file that the memo can vouch for. It is never an existing one, whose hash is taken already.
func create(path string, mode fs.FileMode, write func(io.Writer) error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	out, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	if err := write(out); err != nil {
		return errors.Join(err, out.Close())
	}
	return errors.Join(out.Sync(), out.Close(), digest.Backdate(path))
}

type interruptible struct {
	ctx context.Context
	io.Reader
}

func (r interruptible) Read(buffer []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.Reader.Read(buffer)
}

func isProgram(name string, p addr.Provider) bool {
	rest, ok := strings.CutPrefix(strings.ToLower(name), release.ProgramPrefix(p))
	return ok && (rest == "" || rest[0] == '_' || rest[0] == '.')
}

// Executable returns the whole path of the provider's program in a package.
func Executable(dir string, p addr.Provider) (string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return "", err
	}
	for _, entry := range entries {
		if !entry.IsDir() && isProgram(entry.Name(), p) {
			return filepath.Abs(filepath.Join(dir, entry.Name()))
		}
	}
	return "", fmt.Errorf("the package has no executable whose name begins with %s", release.ProgramPrefix(p))
}
