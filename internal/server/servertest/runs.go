package servertest

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/go-tfe"

	bt "loam/internal/backend/backendtest"
	"loam/internal/server/access"
	"loam/internal/server/db"
	"loam/internal/worker/job"
)

// TFE is HashiCorp's client of the API, with the same token.
func (c Client) TFE() *tfe.Client {
	return bt.Must(tfe.NewClient(&tfe.Config{Address: c.URL, Token: string(c.Token), HTTPClient: c.HTTP}))
}

// Archive packs names and contents, which come in turn, as a tar.gz. A content that begins with "-> " is a link's target.
func Archive(files ...string) []byte {
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	out := tar.NewWriter(zipped)
	for i := 0; i < len(files); i += 2 {
		header, text := &tar.Header{Name: files[i], Mode: 0o644, Size: int64(len(files[i+1]))}, files[i+1]
		if target, isLink := strings.CutPrefix(text, "-> "); isLink {
			header.Typeflag, header.Linkname, header.Size, text = tar.TypeSymlink, target, 0, ""
		}
		bt.Must(0, out.WriteHeader(header))
		bt.Must(io.WriteString(out, text))
	}
	bt.Must(0, errors.Join(out.Close(), zipped.Close()))
	return packed.Bytes()
}

// StartRun uploads a main.tf, and starts a run of it.
func (c Client) StartRun(workspace db.WorkspaceID, main string, options tfe.RunCreateOptions) db.RunID {
	api, ctx := c.TFE(), context.Background()
	configuration := bt.Must(api.ConfigurationVersions.Create(ctx, string(workspace),
		tfe.ConfigurationVersionCreateOptions{AutoQueueRuns: new(false)}))
	bt.Must(0, api.ConfigurationVersions.UploadTarGzip(ctx, c.URL+bt.Must(url.Parse(configuration.UploadURL)).Path,
		bytes.NewReader(Archive("main.tf", main))))
	options.Workspace = &tfe.Workspace{ID: string(workspace)}
	options.ConfigurationVersion = &tfe.ConfigurationVersion{ID: configuration.ID}
	return db.RunID(bt.Must(api.Runs.Create(ctx, options)).ID)
}

// RemoteWorkspace is Workspace with the execution mode remote.
func (s *Server) RemoteWorkspace(name string) db.Workspace {
	return bt.Must(s.Workspaces.Update(context.Background(), db.Actor{User: "test"}, s.Workspace(name).ID,
		func(settings *db.Settings) error {
			settings.ExecutionMode = db.Remote
			return nil
		}))
}

// Run returns a run as it is now.
func (s *Server) Run(id db.RunID) db.Run {
	return bt.Must(s.DB.Read(context.Background()).Runs().Get(id))
}

// Await waits until something has come about.
func Await(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain for %s", what)
		}
	}
}

// Held is a job in the hands of a test that speaks as a worker.
type Held struct {
	job.Job
	Worker Client
	Inside Client // with the run's token
	Path   string
	logged int64
}

func asJSON[T any](value T) string { return string(bt.Must(json.Marshal(value))) }

// TryClaim asks for a job as the worker "w1". It returns nil if there is none.
func (c Client) TryClaim() *Held {
	c.T.Helper()
	h := &Held{Worker: c, Path: job.Path + rand.Text()}
	reply := c.Do(http.MethodPut, h.Path, asJSON(job.Claim{Worker: "w1"}))
	if reply.Status == http.StatusNoContent {
		return nil
	}
	if err := json.Unmarshal([]byte(reply.Body), &h.Job); err != nil {
		c.T.Fatalf("a claim got %d: %s", reply.Status, reply.Body)
	}
	h.Inside = c.With(access.Secret(h.Token))
	return h
}

// Claim waits for a job.
func (c Client) Claim() (h *Held) {
	c.T.Helper()
	Await(c.T, "a job", func() bool { h = c.TryClaim(); return h != nil })
	return h
}

// Say adds to the log, and reports whether the job is to stop.
func (h *Held) Say(text string) (stop bool) {
	h.Worker.T.Helper()
	reply := h.Worker.Want(http.StatusOK, http.MethodPost, h.Path+"/report",
		asJSON(job.Report{Offset: h.logged, Log: []byte(text)}))
	h.logged += int64(len(text))
	return reply.Body == asJSON(job.Orders{Stop: true})
}

// Succeed ends the job well. A plan's changes come as actions and addresses in turn.
func (h *Held) Succeed(changes ...string) {
	h.Worker.T.Helper()
	var result job.Result
	for i := 0; i < len(changes); i += 2 {
		result.Changes = append(result.Changes, job.Change{Action: job.Action(changes[i]), Address: changes[i+1]})
	}
	h.Finish(result)
}

// Finish ends the job with a result.
func (h *Held) Finish(result job.Result) {
	h.Worker.T.Helper()
	h.Worker.Want(http.StatusOK, http.MethodPost, h.Path+"/result", asJSON(result))
}

// Report says how far an apply has come.
func (h *Held) Report(progress ...job.Progress) {
	h.Worker.T.Helper()
	h.Worker.Want(http.StatusOK, http.MethodPost, h.Path+"/report", asJSON(job.Report{Offset: h.logged, Progress: progress}))
}

// Fail ends the job badly.
func (h *Held) Fail() {
	h.Worker.T.Helper()
	h.Finish(job.Result{Failed: true})
}
