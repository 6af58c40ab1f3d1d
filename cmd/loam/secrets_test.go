package main

import (
	"bytes"
	"compress/gzip"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/klauspost/compress/zstd"
	"github.com/rogpeppe/go-internal/testscript"

	"loam/internal/view/term"
)

// noleak ARG... is loam ARG..., but its output must not match $SECRETS, nor hold a control character or a Go stack.
func noleak(ts *testscript.TestScript, negated bool, args []string) {
	if err := ts.Exec("loam", args...); negated != (err != nil) {
		ts.Fatalf("the command ended with %v", err)
	}
	output := ts.ReadFile("stdout") + ts.ReadFile("stderr")
	if found := regexp.MustCompile(ts.Getenv("SECRETS") + `|goroutine \d`).FindString(output); found != "" {
		ts.Fatalf("the output shows %q", found)
	}
	if !term.Safe(output) {
		ts.Fatalf("the output has a control character: %q", output)
	}
}

// holders TEXT prints the files under $WORK that hold the text, compressed or not.
func holders(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) != 1 {
		ts.Fatalf("usage: holders TEXT")
	}
	out, top := ts.Stdout(), ts.Getenv("WORK")
	ts.Check(fs.WalkDir(os.DirFS(top), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		data, _ := os.ReadFile(filepath.Join(top, name)) // a running apply may have removed it
		if slices.ContainsFunc(append(unpacked(data), data), func(text []byte) bool { return strings.Contains(string(text), args[0]) }) {
			_, err = io.WriteString(out, name+"\n")
		}
		return err
	}))
}

// unpacked returns what each gzip or zstd stream in data holds, wherever it begins.
func unpacked(data []byte) (texts [][]byte) {
	for at := range data {
		var r io.Reader
		var err error
		switch rest := data[at:]; {
		case bytes.HasPrefix(rest, []byte("\x1f\x8b\x08")):
			r, err = gzip.NewReader(bytes.NewReader(rest))
		case bytes.HasPrefix(rest, []byte("\x28\xb5\x2f\xfd")):
			r, err = zstd.NewReader(bytes.NewReader(rest), zstd.WithDecoderConcurrency(1))
		default:
			continue
		}
		if err == nil {
			text, _ := io.ReadAll(r) // other data may follow the stream
			texts = append(texts, text)
		}
	}
	return texts
}
