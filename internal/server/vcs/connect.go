package vcs

import (
	"cmp"
	"context"
	"crypto/rand"
	"net/http"
	"path"
	"slices"
	"strings"

	"loam/internal/server/db"
	"loam/internal/server/refuse"
	"loam/internal/server/vcs/host"
	"loam/internal/server/workspaces"
)

// Asked is a connection as an admin asks for it.
type Asked struct {
	Host       db.HostKind
	Address    string
	Branch     string
	Directory  string
	AutoApply  bool
	Credential db.Credential // or zero, for the one that the repository has
	Server     string        // the name and port by which the admin knows this server
	// GlobalAdmin says that the admin is one of every workspace. A repository's credential serves all that are connected to
	// it, and the server sends requests to its address, so only such an admin chooses either.
	GlobalAdmin bool
}

// Connect connects a workspace to a branch, once the host has shown that branch. It sets the workspace's working
// directory, and its execution mode to remote.
func (s *Service) Connect(ctx context.Context, actor db.Actor, w db.Workspace, asked Asked) error {
	asked.Branch = strings.TrimSpace(asked.Branch)
	if asked.Branch == "" || !db.IsLabel(asked.Branch) || strings.Contains(asked.Branch, "..") {
		return refuse.Invalid.Errorf(`%.100q is no branch: give the name of one, such as "main"`, asked.Branch)
	}
	r, credential, err := s.repositoryFor(ctx, w, asked)
	if err != nil {
		return err
	}
	if err := s.tryBranch(ctx, r, credential, asked.Branch); err != nil {
		return err
	}
	_, err = workspaces.New(s.db).Update(ctx, actor, w.ID, func(settings *db.Settings) error {
		settings.ExecutionMode = db.Remote
		settings.WorkingDirectory = cleanDirectory(asked.Directory)
		return nil
	})
	if err != nil {
		return err
	}
	return s.db.ChangeWorkspace(ctx, w.ID, func(tx db.Session, w db.Workspace) error {
		if err := storeRepository(tx, &r, credential); err != nil {
			return err
		}
		err := tx.Connections().Put(db.Connection{
			Workspace: w.ID, Repository: r.ID, Branch: asked.Branch, AutoApply: asked.AutoApply, Server: db.Label(asked.Server),
		})
		if err != nil {
			return err
		}
		return tx.Audit().Record(actor, db.ActionConnect, w.Name, "%s, branch %q, auto-apply %t, new credential %t",
			r.Address, asked.Branch, asked.AutoApply, asked.Credential != db.Credential{})
	})
}

// cleanDirectory takes "./envs/prod/" for "envs/prod", and "." for the top.
func cleanDirectory(typed string) string {
	dir := path.Clean(strings.Trim(strings.ReplaceAll(typed, `\`, "/"), "/ "))
	if dir == "." {
		return ""
	}
	return dir
}

// repositoryFor returns the repository that is asked for, which has no ID if it is new, and the credential to use.
func (s *Service) repositoryFor(ctx context.Context, w db.Workspace, asked Asked) (db.Repository, db.Credential, error) {
	given := db.Credential{
		Token:  strings.TrimSpace(asked.Credential.Token),
		AppID:  strings.TrimSpace(asked.Credential.AppID),
		AppKey: strings.TrimSpace(asked.Credential.AppKey),
	}
	address, err := host.ParseAddress(asked.Host, asked.Address)
	if err != nil {
		return db.Repository{}, given, err
	}
	tables := s.db.Read(ctx)
	known, err := tables.Repositories().At(address.String())
	if err != nil && !refuse.Missing.Is(err) {
		return known, given, err
	}
	former, err := tables.Connections().Get(w.ID)
	if err != nil && !refuse.Missing.Is(err) {
		return known, given, err
	}
	keepsCredential := known.Host == asked.Host && given == db.Credential{}
	if keepsRepository := keepsCredential && former.Repository == known.ID; !keepsRepository && !asked.GlobalAdmin {
		return known, given, refuse.Denied.Errorf(
			"only an admin of every workspace may choose a workspace's repository, or give its credential")
	}
	if !keepsCredential {
		return db.Repository{ID: known.ID, Host: asked.Host, Address: address.String()}, given, nil
	}
	secrets, err := tables.Repositories().Secrets(known.ID)
	return known, secrets.Credential, err
}

func (s *Service) tryBranch(ctx context.Context, r db.Repository, credential db.Credential, branch string) error {
	h, err := s.open(ctx, r, credential)
	if err == nil {
		_, err = headOf(ctx, h, branch)
	}
	if err == nil || refuse.Invalid.Is(err) {
		return err
	}
	return refuse.Invalid.Errorf("the server cannot read %s (%s); check the host, the address, the branch, "+
		"and that the credential may read the repository", r.Address, describe(err))
}

// storeRepository adds a repository or sets its credential. Its webhook's secret is made once.
func storeRepository(tx db.Session, r *db.Repository, credential db.Credential) error {
	if err := tx.Serialize(); err != nil {
		return err
	}
	stored, err := tx.Repositories().At(r.Address)
	if err != nil && !refuse.Missing.Is(err) {
		return err
	}
	r.ID = stored.ID
	secrets, err := tx.Repositories().Secrets(r.ID)
	if err != nil && !refuse.Missing.Is(err) {
		return err
	}
	secrets.Credential = credential
	secrets.Webhook = cmp.Or(secrets.Webhook, rand.Text())
	return tx.Repositories().Put(r, secrets)
}

// Disconnect ends a workspace's connection. Its runs stay, and none applies by itself any more.
func (s *Service) Disconnect(ctx context.Context, actor db.Actor, id db.WorkspaceID) error {
	return s.db.ChangeWorkspace(ctx, id, func(tx db.Session, w db.Workspace) error {
		c, err := tx.Connections().Get(id)
		if err != nil {
			return err
		}
		if err := tx.Connections().Delete(id); err != nil {
			return err
		}
		if err := tx.Repositories().DeleteUnused(c.Repository); err != nil {
			return err
		}
		return tx.Audit().Record(actor, db.ActionDisconnect, w.Name, "branch %q", c.Branch)
	})
}

// Release asks for a run of a pull request's latest commit, which the caller names, or with the number 0 of the
// branch. It is how a held commit comes to run, and how a plan is made again.
func (s *Service) Release(ctx context.Context, actor db.Actor, id db.WorkspaceID, number int64, commit string) error {
	return s.db.ChangeWorkspace(ctx, id, func(tx db.Session, w db.Workspace) error {
		check, err := tx.Checks().Get(id, number)
		switch {
		case err != nil:
			return err
		case check.Commit == "" || check.Closed:
			return refuse.Missing.Errorf("the workspace knows of no open pull request or branch with the number %d", number)
		case check.Commit != commit:
			return refuse.Conflict.Errorf("the latest commit is %s and not %.64q; read that one, and release it if it is safe",
				check.Commit, commit)
		case check.State == db.CheckReleased:
			return nil
		}
		if check.State == db.CheckStarted {
			r, err := tx.Runs().Get(check.Run)
			if err != nil || r.Status.Cancelable() { // it is under way, so the request was sent twice
				return err
			}
		}
		check.State, check.Reason = db.CheckReleased, ""
		if err := tx.Checks().Put(check); err != nil {
			return err
		}
		if err := tx.Repositories().WakeFor(id); err != nil {
			return err
		}
		return tx.Audit().Record(actor, db.ActionReleaseCommit, w.Name, "%s of %s", commit, subject(number))
	})
}

// HookPath is where a repository's webhook is delivered.
func HookPath(id db.RepositoryID) string { return "/hooks/" + string(id) }

// Deliver takes a webhook. It calls read for the body only if the repository exists.
func (s *Service) Deliver(ctx context.Context, id db.RepositoryID, header http.Header, read func() ([]byte, error)) error {
	unsigned := refuse.Denied.Errorf("the delivery is not signed with the secret of a connected repository; " +
		"copy the webhook's address and secret from the workspace's Repository page")
	repositories := s.db.Read(ctx).Repositories()
	r, err := repositories.Get(id)
	if refuse.Missing.Is(err) {
		return unsigned
	}
	if err != nil {
		return err
	}
	secrets, err := repositories.Secrets(id)
	if err != nil {
		return err
	}
	body, err := read()
	if err != nil {
		return err
	}
	if !host.Signed(r.Host, secrets.Webhook, header, body) {
		return unsigned
	}
	return s.db.Transact(ctx, func(tx db.Session) error { return tx.Repositories().Wake(id) })
}

// Overview is how a workspace's connection stands.
type Overview struct {
	Connection    db.Connection
	Repository    db.Repository
	Checks        []db.Check // the branch's first, then those of the open pull requests
	WebhookSecret string     // for an admin
}

// Overview describes a workspace's connection, and refuses if it has none.
func (s *Service) Overview(ctx context.Context, id db.WorkspaceID, forAdmin bool) (o Overview, err error) {
	tables := s.db.Read(ctx)
	o.Connection, err = tables.Connections().Get(id)
	if err != nil {
		return o, err
	}
	o.Repository, err = tables.Repositories().Get(o.Connection.Repository)
	if err != nil {
		return o, err
	}
	o.Checks, err = tables.Checks().Current(id)
	o.Checks = slices.DeleteFunc(o.Checks, func(c db.Check) bool { return c.Closed })
	if err != nil || !forAdmin {
		return o, err
	}
	secrets, err := tables.Repositories().Secrets(o.Repository.ID)
	o.WebhookSecret = secrets.Webhook
	return o, err
}
