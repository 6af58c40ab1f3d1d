package plugin

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

// cacheDir is the directory for all that is cached of one package, or empty if nothing may be.
// It holds the notes on the package's program, and a file of schemas for each environment.
func cacheDir(opts Options) string {
	if opts.Hash == "" || opts.CacheDir == "" || opts.Reattach != nil {
		return ""
	}
	return filepath.Join(opts.CacheDir, opts.Provider.Type+"-"+shortHash(opts.Hash)+".d")
}

// cachePath returns the file for a provider's schemas in its present environment, or "" if they cannot be cached.
//
// A provider may build its schemas from its environment, as azurerm does for the preview of its next major version.
// So the file's name covers every variable that the provider's program mentions.
func cachePath(opts Options) string {
	dir := cacheDir(opts)
	if dir == "" {
		return ""
	}
	values := variablesThatMayMatter(environment(opts))
	names, err := mentionedNames(dir, opts.Executable, slices.Sorted(maps.Keys(values)))
	if err != nil {
		return ""
	}
	var key strings.Builder
	for _, name := range names {
		fmt.Fprintf(&key, "%q=%q\n", name, valueInKey(name, values[name]))
	}
	return filepath.Join(dir, schemasPrefix+shortHash(key.String()))
}

// canCache reports whether a package's directory in the cache can be written, and makes it if need be.
func canCache(dir string) bool {
	file, err := createTemp(dir)
	if err != nil {
		return false
	}
	file.Close()
	return os.Remove(file.Name()) == nil
}

func shortHash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:16])
}

// variablesThatMayMatter maps the names in an environment to their values, without those that describe the session.
func variablesThatMayMatter(environment []string) map[string]string {
	values := map[string]string{}
	for _, entry := range environment {
		name, value, _ := strings.Cut(entry, "=")
		if runtime.GOOS == "windows" {
			name = strings.ToUpper(name) // Windows ignores case, and programs spell the names in capitals
		}
		if len(name) > 1 && !describesSession(name) {
			values[name] = value
		}
	}
	return values
}

// describesSession reports whether a variable says only where and how a command runs. Nearly every program mentions
// these names, and their values differ between directories, terminals and CI jobs, so they would defeat the cache.
func describesSession(name string) bool {
	switch name {
	case "PWD", "OLDPWD", "PATH", "HOME", "USER", "LOGNAME", "HOSTNAME", "SHELL", "SHLVL", "TERM", "COLUMNS", "LINES",
		"TMPDIR", "TMP", "TEMP", "USERNAME", "USERPROFILE", "COMPUTERNAME",
		"TF_CLI_CONFIG_FILE", "TF_DATA_DIR", "TF_PLUGIN_CACHE_DIR":
		return true
	}
	prefixes := []string{"TF_LOG", "TF_VAR_", "XDG_", "SSH_"}
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// valueInKey is what counts of a variable's value. A credential, or what names a CI job, changes all the time, and only
// its presence can change a schema. A switch that is merely named like one, such as X_USE_TOKEN=false, counts in full.
func valueInKey(name, value string) string {
	_, err := strconv.ParseBool(value)
	if err == nil || value == "" {
		return value
	}
	for word := range strings.SplitSeq(strings.ToUpper(name), "_") {
		switch word {
		case "SECRET", "TOKEN", "PASSWORD", "KEY", "APIKEY", "CREDENTIALS":
			return "a credential"
		case "BUILD", "JOB", "RUN", "PIPELINE", "COMMIT", "BRANCH", "WORKSPACE", "SESSION":
			return "a job"
		}
	}
	return value
}
