package config

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/addr"
	"loam/internal/diag"
)

// TestFile is a .tftest.hcl file, or one of its other forms.
type TestFile struct {
	Name      string               // relative to the working directory, with forward slashes
	OpenTofu  bool                 // it was written for OpenTofu: so its name says, or the directory's registry
	Declared  map[string]*Variable // the variable blocks, for values that come from outside
	Variables hcl.Attributes
	Providers map[ProviderName]*TestProvider
	Overrides []*Override
	Runs      []*TestRun
}

// TestProvider is a provider or mock_provider block of a test file.
type TestProvider struct {
	*Provider
	Mock *Mock // nil for a real one
}

// Mock is what a mock_provider answers with.
type Mock struct {
	During    During
	Defaults  map[addr.Resource]*Override // by mode and type, with no name and no Target
	Overrides []*Override
}

// During says when made-up values become known. It is empty where a block does not say.
type During string

// The values of override_during.
const (
	DuringPlan  During = "plan"
	DuringApply During = "apply"
)

// Override gives the values of a resource or data source, or the outputs of a module.
type Override struct {
	Target addr.Target
	Values hcl.Expression
	During During
	Range  hcl.Range
}

// TestRun is a run block.
type TestRun struct {
	Name     string
	Apply    bool
	Parallel bool
	StateKey string  // runs of one file with the same key share a state
	Module   *Module // what it runs; nil if that could not be loaded
	Call     *Call   // its module block, if it has one

	RefreshOnly bool
	SkipRefresh bool
	Targets     []addr.Pattern
	Replace     []addr.Instance

	Variables hcl.Attributes
	Providers map[ProviderName]ProviderRef // from the module's name to the file's; nil passes all of the file's
	Overrides []*Override
	Asserts   []*Condition
	Expected  []ExpectedFailure
	Range     hcl.Range
}

// ExpectedFailure is an entry of expect_failures. An address with no key covers every instance.
type ExpectedFailure struct {
	Address string
	Range   hcl.Range
}

// TestModules lists the modules that the module blocks of the tests bring in, one for each directory.
func (m *Module) TestModules() []*Module {
	var modules []*Module
	for _, file := range m.Tests {
		for _, run := range file.Runs {
			if run.Call != nil && run.Module != nil &&
				!slices.ContainsFunc(modules, func(other *Module) bool { return other.Dir == run.Module.Dir }) {
				modules = append(modules, run.Module)
			}
		}
	}
	return modules
}

// TestFiles lists the test files of the working directory and of dir, in order.
func (f *Files) TestFiles(dir string) ([]string, error) {
	var names []string
	for _, dir := range slices.Compact([]string{".", cleanDir(dir)}) {
		found, err := f.withExtension(dir, "test")
		if err != nil && !errors.Is(err, fs.ErrNotExist) && !f.isFile(dir) {
			return nil, err
		}
		names = append(names, found...)
	}
	slices.Sort(names)
	return names, nil
}

func (f *Files) isFile(name string) bool {
	info, err := os.Stat(f.onDisk(name))
	return err == nil && !info.IsDir()
}

// withExtension lists the files of a kind: for "test", *.tftest.hcl, *.tftest.json, and the .tofutest forms, which hide
// those.
func (f *Files) withExtension(dir, kind string) ([]string, error) {
	entries, err := os.ReadDir(f.onDisk(dir))
	var names []string
	for _, entry := range entries {
		for _, syntax := range []string{".hcl", ".json"} {
			name, tofu := entry.Name(), ".tofu"+kind+syntax
			stem, plain := strings.CutSuffix(name, ".tf"+kind+syntax)
			if !entry.IsDir() && !Ignored(name) &&
				(strings.HasSuffix(name, tofu) || plain && !f.isFile(path.Join(dir, stem+tofu))) {
				names = append(names, path.Join(dir, name))
			}
		}
	}
	return names, err
}

// readTests fills in the root module's Tests.
func (l *loader) readTests(root *Module) {
	names, err := l.Files.TestFiles(l.TestDir)
	l.report(diag.FromErr("Cannot look for test files", err))
	for _, name := range names {
		parsed, diags := l.Files.Parse(name)
		l.report(diags)
		if diags.HasErrors() {
			continue
		}
		d := &testDecoder{decoder{module: newModule(root.Dir, root.early), registry: l.DefaultRegistry}}
		file := d.testFile(name, parsed.Body, l.Files)
		file.OpenTofu = strings.Contains(path.Base(name), ".tofutest.") || l.DefaultRegistry == "registry.opentofu.org"
		root.Tests = append(root.Tests, file)
		l.report(d.diags)
		if d.diags.HasErrors() {
			continue
		}
		for _, run := range file.Runs {
			run.Module = root
			if run.Call != nil {
				run.Module = l.testModule(root, file, run)
			}
		}
	}
}

// testModule loads a run's module as a root of its own. It is installed under the key that Terraform and OpenTofu give it.
func (l *loader) testModule(root *Module, file *TestFile, run *TestRun) *Module {
	stem := strings.TrimSuffix(strings.TrimSuffix(file.Name, ".tftest.hcl"), ".tftest.json")
	key := addr.Module{}.Child("test." + strings.ReplaceAll(stem, "/", ".") + "." + run.Name)
	request, diags := root.request(run.Call)
	request.Path = key
	l.report(diags)
	if diags.HasErrors() {
		return nil
	}
	options := l.Options
	options.Dir, diags = l.Locate(request)
	l.report(diags)
	if diags.HasErrors() {
		return nil
	}
	if _, err := l.Files.moduleFiles(cleanDir(options.Dir), false); err != nil {
		l.report(diag.Errorf(run.Call.SourceRange, "Cannot read the module of run "+run.Name,
			"%s. The source is relative to the working directory, not to the test file.", err))
		return nil
	}
	options.TestDir, options.Query = "", false
	options.Locate = func(request ModuleRequest) (string, hcl.Diagnostics) {
		request.Path = key.Unkeyed().Descend(request.Path.Unkeyed().Steps()...).Module()
		return l.Locate(request)
	}
	module, diags := Load(options)
	l.report(diags)
	if run.StateKey == "" {
		run.StateKey = "\x00" + run.Call.Source // which no state_key can spell by chance
	}
	return module
}
