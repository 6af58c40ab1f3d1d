package roots

import (
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"loam/internal/fsutil"
	"loam/internal/lang/config"
	"loam/internal/project"
	"loam/internal/project/variables"
)

// ownDataFolder lies in a root's directory, and holds a data directory for each root that has its own.
const ownDataFolder = ".loam-roots"

// tree is the directories below the top of a set. It finds the roots in them, and gives each its options.
type tree struct {
	base          project.Options
	files         *config.Files // of the top directory
	parsed        config.Parsed
	manifestReads []string // the absolute paths of the files that the functions of loam.hcl have read
}

// optionsFor makes a root behave as if the command had been run in its directory.
func (t *tree) optionsFor(spec Spec, dir fsutil.Dir) project.Options {
	o := t.base
	o.Dir, o.Cwd, o.Workspace = dir, "", spec.Workspace
	o.Files, o.DataDir = t.parsed.Files(string(dir)), t.dataDir(spec)
	if spec.OwnData { // other roots may share its directory
		o.States.ErroredLabel = url.QueryEscape(spec.Name)
	}
	o.VariableArgs = nil
	for _, name := range spec.VarFiles {
		o.VariableArgs = append(o.VariableArgs, variables.Arg{IsFile: true, Text: filepath.FromSlash(name), Automatic: true})
	}
	for _, arg := range t.base.VariableArgs {
		if arg.IsFile {
			arg.Text = t.fromTop(arg.Text)
		}
		arg.Shared = true
		o.VariableArgs = append(o.VariableArgs, arg)
	}
	o.States.BackendConfig = slices.Clone(spec.BackendConfig)
	for _, override := range t.base.States.BackendConfig {
		if !strings.Contains(override, "=") {
			override = t.fromTop(override)
		}
		o.States.BackendConfig = append(o.States.BackendConfig, override)
	}
	return o
}

// fromTop makes a path of the command line mean the same from every root.
func (t *tree) fromTop(path string) string {
	top, _ := t.base.Dir.Sub(".") // the roots were found in it
	return top.Join(path)
}

// dataDir is empty for the usual one. No two roots may share one, since it records the backend.
func (t *tree) dataDir(spec Spec) string {
	own := url.QueryEscape(spec.Name)
	if strings.Trim(own, ".") == "" {
		own = strings.ReplaceAll(own, ".", "%2E")
	}
	chosen := t.base.System.Getenv("TF_DATA_DIR")
	switch {
	case chosen != "" && !filepath.IsLocal(chosen):
		return filepath.Join(t.fromTop(chosen), ownDataFolder, own)
	case spec.OwnData:
		return filepath.Join(ownDataFolder, own)
	}
	return ""
}
