package plugin

import (
	"crypto/sha256"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/zclconf/go-cty/cty"
)

// acceptance names a provider configuration of which a package, in one environment, had nothing to say.
type acceptance [sha256.Size]byte

// acceptanceOf returns the name of a configuration, and the set in which processes share their verdict on it.
// A provider on the legacy SDK checks all its schemas whenever it validates one, which can be a fifth of its work.
//
// A verdict stays in its project if it could depend on the directory.
// It stays with its process, and the set is nil, if the provider needs calls to set itself up.
func (c *client) acceptanceOf(config cty.Value, encoded []byte) (acceptance, *sync.Map) {
	f := c.factory
	switch {
	case !c.able.GetGetProviderSchemaOptional():
		return acceptance{}, nil
	case f.shared == nil || f.cache() == "" || f.namesAFile(config):
		return sha256.Sum256(encoded), &f.accepted
	}
	return sha256.Sum256(slices.Concat([]byte(f.cache()+"\n"), encoded)), &f.shared.accepted
}

// namesAFile reports whether a string of the configuration is the path of a file, as seen from the provider's directory,
// or the value of an environment variable is a relative path of one.
func (f *factory) namesAFile(config cty.Value) bool {
	for _, v := range cty.DeepValues(config) {
		if v.Type() == cty.String && v.IsKnown() && !v.IsNull() && f.findsFile(v.AsString()) {
			return true
		}
	}
	return slices.ContainsFunc(environment(f.Options), func(entry string) bool {
		_, value, _ := strings.Cut(entry, "=")
		return !filepath.IsAbs(value) && f.findsFile(value)
	})
}

func (f *factory) findsFile(path string) bool {
	if path == "" {
		return false
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(f.Dir, path)
	}
	_, err := os.Lstat(path)
	return err == nil
}
