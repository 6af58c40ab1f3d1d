// Package worker is `loam worker`: it takes jobs from a server, one at a time, and has a child process of loam do each in a
// directory and an environment of its own. It knows the server only by its API, and keeps nothing from one job to the next.
package worker

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"time"

	"loam/internal/fsutil"
	"loam/internal/rest"
	"loam/internal/settings"
	"loam/internal/worker/job"
	"loam/internal/worker/sandbox"
)

// TokenVariable names the environment variable that holds a worker's token.
const TokenVariable = "LOAM_WORKER_TOKEN"

// Options configures a worker.
type Options struct {
	Server  *url.URL
	Secret  string // the worker's token
	Name    string
	Dir     string // absolute; each run gets a directory in it
	Program string // loam itself
	System  settings.System
	Pass    []string // further names of environment variables that runs inherit
	Once    bool     // end after one job
	Log     *slog.Logger

	Unconfined bool           // run with all the rights of the worker's user
	Allowed    sandbox.Access // further paths that confined runs may use

	confinement *confinement // nil if Unconfined
}

// isBareHTTPS reports whether an address has a host, and neither a user nor a path.
func isBareHTTPS(address *url.URL) bool {
	hasPath := address.Path != "" && address.Path != "/"
	return address.Scheme == "https" && address.Host != "" && address.User == nil && !hasPath
}

// ParseServer reads a server's address.
func ParseServer(text string) (*url.URL, error) {
	address, err := url.Parse(text)
	if err != nil || !isBareHTTPS(address) {
		return nil, fmt.Errorf("%q is no server's address, such as https://loam.example.com:8443", text)
	}
	return &url.URL{Scheme: address.Scheme, Host: address.Host}, nil
}

const pollPause = 500 * time.Millisecond

// Work takes jobs until ctx ends, and then finishes the job that it has. It outlasts a server that is away, and
// fails if one turns it down.
func Work(ctx context.Context, options Options) error {
	if err := os.MkdirAll(options.Dir, fsutil.PrivateDir); err != nil {
		return err
	}
	if err := sandbox.HideProcess(); err != nil {
		return err
	}
	if !options.Unconfined {
		confined, err := newConfinement(&options)
		if err != nil {
			return err
		}
		options.confinement = confined
	}
	c := newClient(options)
	defer c.rest.Close()
	options.Log.Info("waiting for runs", "server", options.Server.String(), "name", options.Name, "dir", options.Dir,
		"confined", !options.Unconfined)
	for {
		options.removeAbandoned()
		server := held{c, job.ID(rand.Text())}
		given, err := options.awaitJob(ctx, server)
		if given == nil {
			return err
		}
		options.work(context.WithoutCancel(ctx), server, given)
		if options.Once {
			return nil
		}
	}
}

// awaitJob asks for a job until it gets one. It returns none when ctx ends, or when the server turns the worker down.
func (o *Options) awaitJob(ctx context.Context, server held) (*job.Job, error) {
	wasAway := false
	for ctx.Err() == nil {
		// A claim that is cut off could take a job without our knowing.
		given, err := server.claim(context.WithoutCancel(ctx), server.id, o.Name)
		_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
		switch {
		case given != nil:
			return given, nil
		case untrusted:
			return nil, fmt.Errorf("%w; if the server has a certificate of its own making, set SSL_CERT_FILE to its "+
				"ca.pem", err)
		case refused(err):
			return nil, fmt.Errorf("%w; a worker needs the address of `loam serve`, "+
				"and in %s a token from `loam serve token create -role worker`", err, TokenVariable)
		case err != nil && !wasAway:
			o.Log.Warn("cannot reach the server, and will keep trying", "error", err)
		}
		wasAway = err != nil
		pause(ctx, pollPause)
	}
	return nil, nil
}

// refused reports whether the server has answered, and would answer the same again.
func refused(err error) bool {
	status := rest.StatusOf(err)
	return status != 0 && status < http.StatusInternalServerError && status != http.StatusRequestTimeout &&
		status != http.StatusTooManyRequests
}

func pause(ctx context.Context, length time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(length):
	}
}

// work does one job, and tells the server how it went.
func (o *Options) work(ctx context.Context, server held, given *job.Job) {
	log := o.Log.With("run", given.RunID, "phase", given.Phase, "workspace", given.Organization+"/"+given.Workspace)
	log.Info("started")
	alive, lose := context.WithCancelCause(ctx)
	defer lose(nil)
	wanted, stop := context.WithCancel(alive)
	defer stop()
	t := &task{Options: o, Job: given, server: server, alive: alive, wanted: wanted, output: newTranscript(given)}
	finishing := make(chan struct{})
	reported := make(chan struct{})
	go func() {
		defer close(reported)
		lose(t.output.relay(alive, server, given.Term, stop, finishing))
	}()

	result, err := t.do()
	if err != nil && !errors.Is(err, errReported) {
		fmt.Fprintf(t.output, "\nError: %s\n", err)
	}
	t.output.end()
	close(finishing)
	<-reported
	result.Failed = err != nil
	lost := server.finish(ctx, result)
	if lost != nil {
		log.Warn("the server did not take the result", "error", lost)
		return
	}
	log.Info("finished", "failed", err != nil)
}
