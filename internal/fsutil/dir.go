package fsutil

import (
	"os"
	"path/filepath"
)

// Dir is a directory at which relative paths begin. The zero value is the process's working directory.
type Dir string

// Join returns the path by which the process reaches a file that is named from the directory.
// An empty path names no file, and stays empty.
func (d Dir) Join(path string) string {
	if d == "" || path == "" || isRooted(path) {
		return path
	}
	return filepath.Join(string(d), path)
}

// isRooted is true of an absolute path, and on Windows also of \name and C:name.
func isRooted(path string) bool {
	return os.IsPathSeparator(path[0]) || filepath.VolumeName(path) != ""
}

// Abs returns the directory's absolute path.
func (d Dir) Abs() (string, error) { return filepath.Abs(string(d)) }

// Sub returns another directory, which is named from this one. Its path is absolute and has no links in it, so that
// ".." leads from it to where it would for a process that stood there.
func (d Dir) Sub(path string) (Dir, error) {
	if !isRooted(path + ".") {
		base, err := d.Abs()
		if err != nil {
			return "", err
		}
		path = base + string(filepath.Separator) + path // filepath.Join would take ".." before the links
	}
	resolved, err := filepath.EvalSymlinks(path + string(filepath.Separator)) // which a file does not pass
	return Dir(resolved), err
}

// SameFile reports whether two paths lead to one file or directory that exists.
func SameFile(a, b string) bool {
	first, err := os.Stat(a)
	second, other := os.Stat(b)
	return err == nil && other == nil && os.SameFile(first, second)
}
