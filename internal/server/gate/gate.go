// Package gate lets a request reach its handler: it knows the caller, checks the role that the route declares,
// limits bodies and failed logins, and turns errors into answers. It knows no protocol and no page.
package gate

import (
	"errors"
	"io"
	"log/slog"
	"net/http"
	"time"

	"loam/internal/server/access"
	"loam/internal/server/accounts"
	"loam/internal/server/db"
	"loam/internal/server/identity"
	"loam/internal/server/policy"
	"loam/internal/server/refuse"
	"loam/internal/server/runs"
	"loam/internal/server/states"
	"loam/internal/server/variables"
	"loam/internal/server/vcs"
	"loam/internal/server/workspaces"
)

// Services are the rules that handlers call, on one database.
type Services struct {
	DB           *db.DB
	Accounts     accounts.Service
	Workspaces   workspaces.Service
	Policies     policy.Service
	Variables    variables.Service
	States       *states.Service
	Runs         *runs.Service
	Repositories *vcs.Service // set by the server that watches them
}

// NewServices joins the services of a database.
func NewServices(d *db.DB, options runs.Options, log *slog.Logger) Services {
	stored := states.New(d, runs.AfterWrite)
	return Services{
		DB: d, Accounts: accounts.New(d), Workspaces: workspaces.New(d), Policies: policy.New(d), Variables: variables.New(d),
		States: stored, Runs: runs.New(d, stored, options, log),
	}
}

// Gate is what all routes share.
type Gate struct {
	Services
	Identity    *identity.Service
	BehindProxy bool  // so the X-Forwarded headers can be believed
	MaxState    int64 // the size of the largest state, in bytes
	// MemoryFits, if set, reports whether the process can take so many more bytes and stay within its limit.
	MemoryFits func(bytes int64) bool
	// Observe is told of each request as it ends. err is the server's own fault, if there was one.
	Observe func(c *Call, status int, took time.Duration, err error)

	failures failures
}

// LoginPage is where discovery sends the browser of a command that logs in.
const LoginPage = "/app/login"

// What a route may name in place of a role.
const (
	Public   access.Role = "public" // it needs no token
	AnyToken access.Role = "any"
)

// Route is one kind of request. Every route names a role, and no token has the empty one.
type Route struct {
	Pattern string // as http.ServeMux has them
	Role    access.Role
	// Find loads what the path names into the call, and checks that the role holds there.
	// It is nil for a route about no workspace.
	Find   func(*Call, access.Role) error
	Handle func(*Call) error
	// ForRuns opens a route that needs the role write to a run's token.
	ForRuns bool
}

// Group is the routes of one protocol, with its way of identifying callers and of refusing them.
type Group struct {
	Routes   []Route
	Identify func(*Call) error // calls Call.Authenticate
	Refuse   func(c *Call, refusal *refuse.Error, cause error)
}

// Mount adds a group's routes to a mux.
func (g *Gate) Mount(mux *http.ServeMux, group Group) {
	for _, route := range group.Routes {
		mux.HandleFunc(route.Pattern, func(w http.ResponseWriter, r *http.Request) { g.serve(w, r, group, route) })
	}
}

var serverFailure = &refuse.Error{
	Kind: http.StatusInternalServerError, Message: "the server failed, and its log says why; try again",
}

func (g *Gate) serve(w http.ResponseWriter, r *http.Request, group Group, route Route) {
	start := time.Now()
	answer := &recorder{ResponseWriter: w}
	c := &Call{Gate: g, W: answer, R: r}
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	err := c.handle(group, route)
	refusal, isRefusal := errors.AsType[*refuse.Error](err)
	if !isRefusal {
		refusal = serverFailure
	}
	if err != nil && answer.status == 0 {
		group.Refuse(c, refusal, err)
		defer linger(w, r)
	}
	if isRefusal || r.Context().Err() != nil {
		err = nil
	}
	g.Observe(c, max(answer.status, http.StatusOK), time.Since(start), err)
}

// lingerTime is how long a refused client may go on sending.
const lingerTime = 10 * time.Second

// linger sends a refusal at once, and then drops what is left of the request. To close a connection of HTTP/1 while
// the client still writes would reset it, and the client would report that in place of the refusal.
func linger(w http.ResponseWriter, r *http.Request) {
	if r.ProtoMajor > 1 || r.ContentLength == 0 {
		return
	}
	control := http.NewResponseController(w)
	if err := control.EnableFullDuplex(); err != nil {
		return
	}
	if err := control.Flush(); err != nil {
		return
	}
	if err := control.SetReadDeadline(time.Now().Add(lingerTime)); err != nil {
		return
	}
	_, _ = io.Copy(io.Discard, r.Body) // the answer is out, however this ends
}

func (c *Call) handle(group Group, route Route) error {
	if route.Role == Public {
		return route.Handle(c)
	}
	if err := group.Identify(c); err != nil {
		return err
	}
	if route.Role != AnyToken && !c.Token.Role.Includes(route.Role) {
		return refuse.Denied.Errorf("this needs the role %s, and the token of %s has the role %s",
			route.Role, c.Token.User, c.Token.Role)
	}
	if err := c.admitRun(route); err != nil {
		return err
	}
	if route.Find != nil {
		if err := route.Find(c, route.Role); err != nil {
			return err
		}
	}
	return route.Handle(c)
}

// recorder notes the status that a handler sends.
type recorder struct {
	http.ResponseWriter
	status int
}

func (r *recorder) WriteHeader(status int) {
	r.status = status
	r.ResponseWriter.WriteHeader(status)
}

func (r *recorder) Write(data []byte) (int, error) {
	r.status = max(r.status, http.StatusOK)
	return r.ResponseWriter.Write(data)
}

func (r *recorder) Unwrap() http.ResponseWriter { return r.ResponseWriter }

// ByID finds the workspace whose ID is the path's {workspace}.
func ByID(c *Call, role access.Role) (err error) {
	c.Workspace, err = c.Tables().Workspaces().Get(db.WorkspaceID(c.R.PathValue("workspace")))
	if err != nil {
		return err
	}
	return c.Require(role, c.Workspace.Name)
}

// InScope checks the path's {organization} and {name}, which need not be a workspace's yet.
func InScope(c *Call, role access.Role) error { return c.Require(role, c.PathName()) }

// ByName finds the workspace of the path's {organization} and {name}.
// The scope is checked first, so that a denied read never looks like a missing state.
func ByName(c *Call, role access.Role) (err error) {
	if err := InScope(c, role); err != nil {
		return err
	}
	c.Workspace, err = c.Tables().Workspaces().Named(c.PathName())
	return err
}

// ByVersion finds the version whose ID is the path's {version}, and its workspace.
func ByVersion(c *Call, role access.Role) (err error) {
	c.Version, err = c.Tables().Versions().Get(db.VersionID(c.R.PathValue("version")))
	if err != nil {
		return err
	}
	c.R.SetPathValue("workspace", string(c.Version.Workspace))
	return ByID(c, role)
}

// GlobalAdmin admits only an admin of every workspace.
func GlobalAdmin(c *Call, _ access.Role) error {
	if !c.Token.IsGlobalAdmin() {
		return refuse.Denied.Errorf("this needs an admin's token for the workspaces %q, and this one is for %q",
			access.Everything, c.Token.Scope)
	}
	return nil
}
