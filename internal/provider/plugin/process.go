package plugin

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"loam/internal/limit"
)

const (
	handshakeTimeout = 2 * time.Minute
	// exitWait is how long the end of a process may lag behind that of its connection.
	exitWait = 2 * time.Second
	// outputWait bounds the wait for a dead process's last words, since a child of it may hold the pipe open.
	outputWait = 200 * time.Millisecond
)

// Processes is the providers that are running. The zero value is ready for use.
type Processes struct{ running sync.Map }

// Kill ends every provider at once, with the programs that it runs. The providers themselves would also end with loam.
func (ps *Processes) Kill() {
	for p := range ps.running.Range {
		p.(*process).kill()
	}
}

// process is a running provider. It has a process group of its own, so that a signal to loam's lets its calls finish,
// and it is tied to loam, so that it dies however loam does.
type process struct {
	cmd       *exec.Cmd
	socketDir string
	output    *output
	exited    chan struct{}
	reported  atomic.Bool // its whole panic has been shown
}

// startProcess returns a provider and its first line.
func startProcess(ctx context.Context, opts Options, env []string) (*process, string, error) {
	p := &process{cmd: exec.Command(opts.Executable), output: newOutput(opts), exited: make(chan struct{})}
	var socketEnv []string
	p.socketDir, socketEnv = makeSocketDir()
	p.cmd.Dir = opts.Dir
	p.cmd.Env = slices.Concat(environment(opts), socketEnv, env)
	stdout, err := p.start(opts.Processes)
	if err != nil {
		os.Remove(p.socketDir)
		return nil, "", fmt.Errorf("%w; run loam init, and check that the package is for %s_%s and that its disk lets programs run",
			err, runtime.GOOS, runtime.GOARCH)
	}
	first := make(chan string, 1)
	go func() {
		defer stdout.Close()
		lines := bufio.NewReader(stdout)
		line, _ := lines.ReadSlice('\n')
		first <- string(line)
		_, _ = io.Copy(io.Discard, lines)
	}()
	select {
	case line := <-first:
		if line != "" {
			p.output.serving.Store(true)
			return p, line, nil
		}
		err = p.crash()
		if err == nil {
			err = errors.New("the program is not a provider: it closed its output")
		}
	case <-ctx.Done():
		err = context.Cause(ctx)
	case <-time.After(handshakeTimeout):
		err = fmt.Errorf("it said nothing for %s", handshakeTimeout)
	}
	p.stop(0)
	return nil, "", err
}

// start uses pipes of its own, because those of package exec make Wait outlast the process.
func (p *process) start(all *Processes) (*os.File, error) {
	stdout, theirStdout, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirStdout.Close()
	stderr, theirStderr, err := os.Pipe()
	if err != nil {
		stdout.Close()
		return nil, err
	}
	defer theirStderr.Close()
	go p.output.read(stderr)
	p.cmd.Stdout, p.cmd.Stderr = theirStdout, theirStderr
	started := make(chan error)
	go p.run(all, started)
	if err := <-started; err != nil {
		stdout.Close()
		return nil, err
	}
	return stdout, nil
}

func (p *process) run(all *Processes, started chan<- error) {
	defer close(p.exited)
	untie, err := startTied(p.cmd)
	if err == nil && all != nil {
		all.running.Store(p, nil)
		defer all.running.Delete(p)
	}
	started <- err
	if err == nil {
		_ = p.cmd.Wait() // crash reads the outcome
		untie()
	}
}

// ampleMemory is what a machine must have for providers to trade memory for speed.
const ampleMemory = 3500 << 20

// environment is loam's own, with what makes a provider serve, and serve fast. Of two values the later counts.
func environment(opts Options) []string {
	level := "off"
	if opts.Log != nil {
		level = logLevel().String()
	}
	var env []string
	if limit.MachineMemory() >= ampleMemory {
		env = append(env, "GOGC=400") // providers allocate much and keep little
	}
	own := "PROVIDER_" + strings.ToUpper(strings.ReplaceAll(opts.Provider.Type, "-", "_"))
	for _, logger := range []string{"SDK", "SDK_PROTO", "SDK_FRAMEWORK", "SDK_HELPER_SCHEMA", "SDK_MUX", "PROVIDER", own} {
		env = append(env, "TF_LOG_"+logger+"="+level)
	}
	if opts.Environ == nil {
		opts.Environ = os.Environ()
	}
	return append(append(env, opts.Environ...),
		"TF_PLUGIN_MAGIC_COOKIE=d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2",
		"PLUGIN_PROTOCOL_VERSIONS=6,5", "PLUGIN_MIN_PORT=10000", "PLUGIN_MAX_PORT=25000",
		// These are set if loam itself runs under a provider.
		"PLUGIN_CLIENT_CERT=", "PLUGIN_MULTIPLEX_GRPC=", "PLUGIN_UNIX_SOCKET_GROUP=",
	)
}

func within(limit time.Duration, done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	case <-time.After(limit):
		return false
	}
}

func (p *process) hasExited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

func (p *process) kill() {
	if !p.hasExited() {
		killGroup(p.cmd.Process)
	}
}

// stop waits for the process to end, and kills it when the grace is over.
func (p *process) stop(grace time.Duration) {
	if !within(grace, p.exited) {
		p.kill()
		<-p.exited
	}
	if p.output.sink != nil {
		within(outputWait, p.output.ended)
	}
	os.Remove(p.socketDir) // stays if the provider has left files in it
}

// crashError says how a provider ended when it should not have.
type crashError struct{ outcome, lastWords string }

func (e *crashError) Error() string {
	if e.lastWords == "" {
		return fmt.Sprintf("it ended without a word (%s); if the system killed it, it may have run out of memory", e.outcome)
	}
	return fmt.Sprintf("it ended (%s) and said:\n\n%s", e.outcome, e.lastWords)
}

// crash returns how the process has ended, or nil if it lives on. Of the calls that one panic fails, the first gets its
// stack.
func (p *process) crash() error {
	if !within(exitWait, p.exited) {
		return nil
	}
	within(outputWait, p.output.ended)
	words := p.output.lastWords()
	if p.reported.Swap(true) {
		words, _, _ = strings.Cut(words, "\n")
	}
	return &crashError{p.cmd.ProcessState.String(), words}
}
