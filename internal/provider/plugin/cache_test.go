package plugin

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"loam/internal/addr"
	"loam/internal/provider"
)

func cached(t *testing.T, name string) Options {
	opts := options(name)
	opts.Hash, opts.CacheDir = "h1:"+name, filepath.Join(t.TempDir(), "schemas")
	return opts
}

func schemasOf(t *testing.T, opts Options) (provider.Factory, provider.Schemas) {
	t.Helper()
	f := New(opts)
	t.Cleanup(f.Close)
	s, err := f.Schemas(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return f, s
}

// describe reads every schema.
func describe(t *testing.T, opts Options) string {
	t.Helper()
	f, s := schemasOf(t, opts)
	defer f.Close()
	all := []any{s.Config(), s.Meta(), s.Functions(), s.(*schemas).capabilities().String()}
	for mode := addr.Managed; mode <= addr.List; mode++ {
		for _, name := range s.Types(mode) {
			all = append(all, name, s.Resource(mode, name))
		}
	}
	encoded, err := json.Marshal(all)
	if err != nil {
		t.Fatal(err)
	}
	return string(encoded)
}

func TestCacheNeedsNoProcess(t *testing.T) {
	opts := cached(t, modern)
	want := describe(t, opts)
	mentions(t, want, "modern_notify")
	opts.Executable = "missing"
	equal(t, describe(t, opts), want)
	opts.Hash = "h1:another"
	_, err := New(opts).Schemas(t.Context())
	mentions(t, err, "cannot start provider hashicorp/modern")
}

// Every later release must read this file, or give its own another version.
func TestFirstFormatStillOpens(t *testing.T) {
	opts := cached(t, modern)
	samples, _ := filepath.Glob("testdata/schemas-1/*")
	sample, err := os.ReadFile(samples[0])
	equal(t, err, nil)
	equal(t, os.WriteFile(cachePath(opts), sample, 0o600), nil)
	opts.Executable = "missing"
	mentions(t, describe(t, opts), "modern_notify")
	_, s := schemasOf(t, opts)
	equal(t, s.Resource(addr.Managed, "modern_thing").Block.Attributes["id"].Computed, true)
}

func TestDamagedCacheIsMended(t *testing.T) {
	opts := cached(t, modern)
	want := describe(t, opts)
	whole, _ := os.ReadFile(cachePath(opts))
	damaged := [][]byte{nil, whole[:len(whole)-1]}
	for _, at := range []int{0, len(cacheMagic), cacheHeadSize + 2, len(whole) / 2, len(whole) - 1} {
		flipped := bytes.Clone(whole)
		flipped[at] ^= 0x40
		damaged = append(damaged, flipped)
	}
	offline := opts
	offline.Executable = "missing"
	for _, content := range damaged {
		equal(t, os.WriteFile(cachePath(opts), content, 0o600), nil)
		equal(t, describe(t, opts), want)
		equal(t, describe(t, offline), want)
	}
	opts.CacheDir = filepath.Join(cachePath(opts), "under-a-file")
	equal(t, describe(t, opts), want)
}

func regionRequired(s provider.Schemas) bool { return s.Config().Block.Attributes["region"].Required }

func TestEachEnvironmentHasItsOwnSchemas(t *testing.T) {
	online := cached(t, legacy)
	offline := online
	offline.Executable = "missing" // so it is neither started nor searched again
	for _, opts := range []Options{online, offline} {
		for _, region := range []string{"", "north"} {
			t.Setenv("LEGACY_REGION", region)
			t.Setenv("NO_PROVIDER_READS_THIS", opts.Executable)
			t.Setenv("PWD", t.TempDir())
			f, s := schemasOf(t, opts)
			equal(t, regionRequired(s), region == "")
			f.Close()
		}
	}
}

func TestBehindAScriptEveryVariableCounts(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs a shell")
	}
	opts := cached(t, legacy)
	script := filepath.Join(t.TempDir(), "wrapper")
	equal(t, os.WriteFile(script, []byte("#!/bin/sh\nexec '"+opts.Executable+"'\n"), 0o700), nil)
	opts.Executable = script
	for _, region := range []string{"", "north"} {
		t.Setenv("LEGACY_REGION", region)
		f, s := schemasOf(t, opts)
		equal(t, regionRequired(s), region == "")
		f.Close()
	}
}

func TestOnlyThePresenceOfACredentialOrAJobCounts(t *testing.T) {
	equal(t, valueInKey("BUILD_ID", "41"), valueInKey("BUILD_ID", "42"))
	equal(t, valueInKey("AWS_SESSION_TOKEN", "one"), valueInKey("AWS_SESSION_TOKEN", "two"))
	equal(t, valueInKey("AWS_SESSION_TOKEN", "one") == valueInKey("AWS_SESSION_TOKEN", ""), false)
	equal(t, valueInKey("X_USE_TOKEN", "true") == valueInKey("X_USE_TOKEN", "false"), false)
	equal(t, valueInKey("KEYCLOAK_EDITION", "one") == valueInKey("KEYCLOAK_EDITION", "two"), false)
}

func TestSearchFindsWordsAcrossChunks(t *testing.T) {
	for size := 1; size < 30; size++ {
		found, err := search(strings.NewReader("CIxxARM_BETAxARM_ARM_END"), []string{"CI", "ARM_BETA", "ARM_END", "ARM_X"}, size)
		equal(t, err, nil)
		equal(t, fmt.Sprint(found), "map[ARM_BETA:true ARM_END:true CI:true]")
	}
}

func TestOldEnvironmentsAreDropped(t *testing.T) {
	dir := t.TempDir()
	for i := range environmentsKept + 3 {
		writeCache(filepath.Join(dir, fmt.Sprint(schemasPrefix, i)), table{})
	}
	left, _ := os.ReadDir(dir)
	equal(t, len(left), environmentsKept)
}

// A schema may depend on what no key can cover, such as a file.
func TestReloadReplacesAStaleCache(t *testing.T) {
	opts := cached(t, legacy)
	t.Setenv("LEGACY_REGION", "")
	describe(t, opts)
	stale := cachePath(opts)

	t.Setenv("LEGACY_REGION", "north")
	equal(t, os.Rename(stale, cachePath(opts)), nil)
	f, s := schemasOf(t, opts)
	equal(t, regionRequired(s), true)
	for _, want := range []bool{true, false} {
		changed, err := f.Reload(t.Context())
		equal(t, err, nil)
		equal(t, changed, want)
	}
	f.Close()
	_, s = schemasOf(t, opts)
	equal(t, regionRequired(s), false)
}

func FuzzReadIndex(f *testing.F) {
	var seed bytes.Buffer
	_ = table{{kindResource, "a"}: newPiece([]byte("schema")), {kind: kindConfig}: newPiece(nil)}.encode(&seed)
	f.Add(seed.Bytes())
	f.Fuzz(func(t *testing.T, data []byte) {
		index, ok := readIndex(bytes.NewReader(data), int64(len(data)))
		for _, p := range index {
			if ok && p.offset+p.size > int64(len(data)) {
				t.Fatal("a piece lies outside the file")
			}
		}
	})
}
