package plugin

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
)

const (
	keptLines = 60
	// longestLine is where a line is cut in two.
	longestLine = 64 << 10
)

// logLevel takes a value that names no level, such as 1, to ask for everything.
func logLevel() hclog.Level {
	setting := cmp.Or(os.Getenv("TF_LOG_PROVIDER"), os.Getenv("TF_LOG"), "off")
	return cmp.Or(hclog.LevelFromString(setting), hclog.Trace)
}

// output reads a provider's standard error. It passes logs on if they are wanted, and keeps what explains a crash.
type output struct {
	name    string
	sink    io.Writer
	level   hclog.Level
	serving atomic.Bool
	ended   chan struct{}

	mu       sync.Mutex
	kept     []string
	panicked bool
}

func newOutput(opts Options) *output {
	return &output{name: opts.Provider.Type, sink: opts.Log, level: logLevel(), ended: make(chan struct{})}
}

func (o *output) read(stderr io.ReadCloser) {
	defer close(o.ended)
	defer stderr.Close()
	for lines := bufio.NewReaderSize(stderr, longestLine); ; {
		line, err := lines.ReadSlice('\n')
		o.keep(line)
		o.log(line)
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return
		}
	}
}

// keep remembers the start of a panic, or else what a provider says before it serves. Its later logs may hold secrets.
func (o *output) keep(line []byte) {
	if len(line) == 0 || line[0] == '{' {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	fatal := bytes.HasPrefix(line, []byte("panic: ")) || bytes.HasPrefix(line, []byte("fatal error: "))
	if fatal && (!o.panicked || len(o.kept) == keptLines) {
		o.kept, o.panicked = nil, true
	}
	if len(o.kept) < keptLines && (o.panicked || !o.serving.Load()) {
		o.kept = append(o.kept, strings.TrimRight(string(line), "\r\n"))
	}
}

func (o *output) lastWords() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.panicked && o.serving.Load() {
		return ""
	}
	return strings.TrimSpace(strings.Join(o.kept, "\n"))
}

func (o *output) log(line []byte) {
	if o.sink == nil || len(bytes.TrimSpace(line)) == 0 {
		return
	}
	if level, text := parseLog(bytes.TrimSpace(line)); level >= o.level {
		fmt.Fprintf(o.sink, "%s [%s] provider.%s: %s\n", time.Now().Format("2006-01-02T15:04:05.000Z0700"),
			strings.ToUpper(level.String()), o.name, text)
	}
}

// parseLog reads a line of hclog's JSON, or of text that may name its level in brackets.
func parseLog(line []byte) (hclog.Level, string) {
	var entry struct {
		Level   string `json:"@level"`
		Message string `json:"@message"`
	}
	var fields map[string]json.RawMessage
	err := json.Unmarshal(line, &entry)
	if err == nil {
		err = json.Unmarshal(line, &fields)
	}
	if err != nil || entry.Level == "" {
		_, rest, _ := strings.Cut(string(line), "[")
		word, _, _ := strings.Cut(rest, "]")
		return cmp.Or(hclog.LevelFromString(word), hclog.Debug), string(line)
	}
	text := entry.Message
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if !strings.HasPrefix(name, "@") {
			text += " " + name + "=" + string(fields[name])
		}
	}
	return cmp.Or(hclog.LevelFromString(entry.Level), hclog.Debug), text
}
