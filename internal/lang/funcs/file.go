package funcs

import (
	"encoding/base64"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"loam/internal/limit"
)

// disk is the files that functions can read.
type disk struct {
	dir     string            // at which relative paths start
	reading func(path string) // optional
}

func expandHome(name string) (string, error) {
	rest, ok := strings.CutPrefix(name, "~")
	if !ok {
		return name, nil
	}
	if rest != "" && rest[0] != '/' && rest[0] != '\\' {
		return "", fmt.Errorf("%q names another user's home directory, and only ~ itself is expanded", name)
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, rest), err
}

func (d disk) join(name string) string {
	if filepath.IsAbs(name) {
		return filepath.Clean(name)
	}
	return filepath.Join(d.dir, ".", name)
}

// resolve gives the path of a file that is about to be read.
func (d disk) resolve(name string) (string, error) {
	name, err := expandHome(name)
	if err == nil && d.reading != nil {
		d.reading(d.join(name))
	}
	return d.join(name), err
}

func (d disk) absolute(name string) (string, error) {
	name, err := filepath.Abs(d.join(name))
	return filepath.ToSlash(name), err
}

// fileError names the file once, and as it was written, so that a sensitive name can be hidden.
func fileError(name string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("there is no file %q; it must exist before the run, and one that a resource writes is read "+
			"through that resource", name)
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("cannot read %q: %w", name, pathErr.Err)
	}
	return err
}

func (d disk) read(name string) ([]byte, error) {
	resolved, err := d.resolve(name)
	if err != nil {
		return nil, err
	}
	data, err := limit.ReadFile(resolved, limit.StringBytes)
	return data, fileError(name, err)
}

func (d disk) text(name string) (string, error) {
	data, err := d.read(name)
	if err == nil && !utf8.Valid(data) {
		return "", fmt.Errorf("%q is not UTF-8 text; read its bytes with filebase64, or its digest with a function "+
			"such as filesha256", name)
	}
	return string(data), err
}

func (d disk) base64(name string) (string, error) {
	data, err := d.read(name)
	return base64.StdEncoding.EncodeToString(data), err
}

func (d disk) hash(algorithm func() hash.Hash, spell func([]byte) string) function.Function {
	return onString("path", func(name string) (string, error) {
		resolved, err := d.resolve(name)
		if err != nil {
			return "", err
		}
		file, err := os.Open(resolved)
		if err != nil {
			return "", fileError(name, err)
		}
		defer file.Close()
		h := algorithm()
		_, err = io.Copy(h, file)
		return spell(h.Sum(nil)), fileError(name, err)
	})
}

func (d disk) exists(args []cty.Value) (cty.Value, error) {
	name := args[0].AsString()
	resolved, err := d.resolve(name)
	if err != nil {
		return cty.NilVal, err
	}
	info, err := os.Stat(resolved)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return cty.False, nil
	case err != nil:
		return cty.NilVal, fileError(name, err)
	case !info.Mode().IsRegular():
		return cty.NilVal, function.NewArgErrorf(0, "%q is a directory or a device, not a file", name)
	}
	return cty.True, nil
}

// leadsNowhere reports whether err is that of a symbolic link whose target does not exist, or that is part of a loop.
func leadsNowhere(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ELOOP)
}

func (d disk) glob(args []cty.Value) (cty.Value, error) {
	dir := path.Clean(filepath.ToSlash(args[0].AsString()))
	fixed, pattern := doublestar.SplitPattern(path.Join(dir, args[1].AsString()))
	root := os.DirFS(d.join(fixed))
	matches, err := doublestar.Glob(root, pattern)
	if err != nil {
		return cty.NilVal, function.NewArgErrorf(1, "%q is not a well-formed pattern", args[1].AsString())
	}
	var names []cty.Value
	for _, match := range matches {
		info, err := fs.Stat(root, match)
		if leadsNowhere(err) {
			continue
		}
		if err != nil {
			return cty.NilVal, fileError(match, err)
		}
		if !info.Mode().IsRegular() {
			continue
		}
		name, err := filepath.Rel(dir, path.Join(fixed, match))
		if err != nil {
			return cty.NilVal, err
		}
		names = append(names, cty.StringVal(filepath.ToSlash(name)))
	}
	if len(names) == 0 {
		return cty.SetValEmpty(cty.String), nil
	}
	return cty.SetVal(names), nil
}
