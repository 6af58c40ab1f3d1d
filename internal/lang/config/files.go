package config

import (
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/diag"
	"loam/internal/fsutil"
	"loam/internal/syntax"
)

// Files reads and parses each file once. It is safe for concurrent use.
type Files struct {
	base     string
	parser   parser            // of configuration files
	snapshot map[string][]byte // nil when reading from disk

	mu      sync.Mutex
	parsed  map[string]func() (*hcl.File, hcl.Diagnostics)
	listed  map[string]func() ([]string, error)
	texts   map[string][]byte
	modular map[string]bool // the files that belong to a module
	added   map[string][]byte
}

// NewFiles reads from disk. Relative names start at base, the working directory; "" is that of the process.
func NewFiles(base string) *Files {
	return &Files{
		base:    base,
		parser:  syntax.File,
		parsed:  map[string]func() (*hcl.File, hcl.Diagnostics){},
		listed:  map[string]func() ([]string, error){},
		texts:   map[string][]byte{},
		modular: map[string]bool{},
		added:   map[string][]byte{},
	}
}

// SnapshotFiles reads from what Sources once returned, and never from disk.
func SnapshotFiles(base string, sources map[string][]byte) *Files {
	f := NewFiles(base)
	f.snapshot = map[string][]byte{}
	maps.Copy(f.snapshot, sources)
	return f
}

// Add makes a file that has not been read a part of its directory's module, whatever the disk holds.
func (f *Files) Add(name string, text []byte) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.added[name] = text
}

// Sources returns the text of every module's files by name, for a saved plan.
func (f *Files) Sources() map[string][]byte {
	f.mu.Lock()
	defer f.mu.Unlock()
	sources := maps.Clone(f.texts)
	maps.DeleteFunc(sources, func(name string, _ []byte) bool { return !f.modular[name] })
	return sources
}

// Texts returns every file that was read and that diagnostics may quote.
func (f *Files) Texts() map[string][]byte {
	f.mu.Lock()
	defer f.mu.Unlock()
	return maps.Clone(f.texts)
}

func (f *Files) conceal(name string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.texts, name)
}

// Parse reads a file as JSON if its name ends in .json, else as native syntax.
// The file is nil if it cannot be read; after a syntax error it holds what could be understood.
func (f *Files) Parse(name string) (*hcl.File, hcl.Diagnostics) {
	return f.parseOnce(name, f.parser)
}

// parser is one of package syntax's functions that parse a file.
type parser func(src []byte, name string) (*hcl.File, hcl.Diagnostics)

func (f *Files) parseOnce(name string, with parser) (*hcl.File, hcl.Diagnostics) {
	f.mu.Lock()
	parse, ok := f.parsed[name]
	if !ok {
		parse = sync.OnceValues(func() (*hcl.File, hcl.Diagnostics) { return f.parse(name, with) })
		f.parsed[name] = parse
	}
	f.mu.Unlock()
	file, diags := parse()
	return file, slices.Clip(diags)
}

func (f *Files) parse(name string, with parser) (*hcl.File, hcl.Diagnostics) {
	text, err := f.read(name)
	if err != nil {
		return nil, diag.Errorf(diag.Nowhere(), "Cannot read "+name, "%s.", err)
	}
	f.mu.Lock()
	f.texts[name] = text
	f.mu.Unlock()
	return with(text, name)
}

func (f *Files) read(name string) ([]byte, error) {
	f.mu.Lock()
	text, added := f.added[name]
	f.mu.Unlock()
	if added {
		return text, nil
	}
	if f.snapshot == nil {
		return fsutil.ReadSource(f.onDisk(name))
	}
	if text, ok := f.snapshot[name]; ok {
		return text, nil
	}
	return nil, os.ErrNotExist
}

func (f *Files) onDisk(name string) string {
	name = filepath.FromSlash(name)
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(f.base, name)
}

// moduleFiles returns, in order of name, the files that make up the module in dir.
func (f *Files) moduleFiles(dir string, query bool) ([]string, error) {
	f.mu.Lock()
	list, ok := f.listed[dir]
	if !ok {
		list = sync.OnceValues(func() ([]string, error) { return f.list(dir) })
		f.listed[dir] = list
	}
	f.mu.Unlock()
	all, err := list()

	f.mu.Lock()
	defer f.mu.Unlock()
	for name := range f.added {
		if i, listed := slices.BinarySearch(all, name); !listed && path.Dir(name) == dir {
			all = slices.Insert(slices.Clone(all), i, name)
		}
	}
	var names []string
	for _, name := range all {
		stem, ext := splitName(name)
		_, hasTwin := slices.BinarySearch(all, stem+strings.Replace(ext, ".tf", ".tofu", 1))
		hidden := hasTwin && (ext == ".tf" || ext == ".tf.json")
		if hidden || isQuery(name) && !query {
			continue
		}
		names = append(names, name)
		f.modular[name] = true
	}
	return names, err
}

func (f *Files) list(dir string) ([]string, error) {
	var names []string
	if f.snapshot != nil {
		for name := range f.snapshot {
			if _, ext := splitName(name); ext != "" && path.Dir(name) == dir {
				names = append(names, name)
			}
		}
		slices.Sort(names)
		return names, nil
	}
	entries, err := os.ReadDir(f.onDisk(dir))
	for _, entry := range entries {
		if _, ext := splitName(entry.Name()); ext != "" && !entry.IsDir() && !Ignored(entry.Name()) {
			names = append(names, path.Join(dir, entry.Name()))
		}
	}
	return names, err
}

// Ignored reports whether a file's base name is that of a hidden file or an editor's copy.
func Ignored(name string) bool {
	return strings.HasPrefix(name, ".") || strings.HasSuffix(name, "~") ||
		strings.HasPrefix(name, "#") && strings.HasSuffix(name, "#")
}

// splitName cuts off the extension of a configuration file. Any other file has none.
func splitName(name string) (stem, ext string) {
	for _, ext := range []string{".tf", ".tf.json", ".tofu", ".tofu.json", ".tfquery.hcl", ".tfquery.json"} {
		if stem, ok := strings.CutSuffix(name, ext); ok {
			return stem, ext
		}
	}
	return name, ""
}

func isQuery(name string) bool {
	_, ext := splitName(name)
	return strings.HasPrefix(ext, ".tfquery")
}

func isOverride(name string) bool {
	stem, _ := splitName(path.Base(name))
	return !isQuery(name) && (stem == "override" || strings.HasSuffix(stem, "_override"))
}
