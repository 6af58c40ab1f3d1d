package web

import (
	"strconv"

	"loam/internal/server/access"
	"loam/internal/server/db"
	"loam/internal/server/gate"
	"loam/internal/server/refuse"
	"loam/internal/server/vcs"
)

func (s site) repositoryRoutes() []gate.Route {
	const path = workspacePath + "/repository"
	return []gate.Route{
		{Pattern: "GET " + path, Role: access.Read, Find: gate.ByName, Handle: s.repository},
		{Pattern: "POST " + path, Role: access.Admin, Find: gate.ByName, Handle: connect},
		{Pattern: "POST " + path + "/disconnect", Role: access.Admin, Find: gate.ByName, Handle: disconnect},
		{Pattern: "POST " + path + "/release", Role: access.Write, Find: gate.ByName, Handle: release},
	}
}

type repositoryView struct {
	vcs.Overview
	WebhookURL string
	Rows       []checkRow
}

type checkRow struct {
	db.Check
	Latest *db.Run
}

// overviewOf describes the workspace's connection. The result is zero if there is none.
func overviewOf(c *gate.Call) (vcs.Overview, error) {
	o, err := c.Repositories.Overview(c.Context(), c.Workspace.ID, c.Token.Allows(access.Admin, c.Workspace.Name))
	if refuse.Missing.Is(err) {
		return vcs.Overview{}, nil
	}
	return o, err
}

func (s site) repository(c *gate.Call) error {
	o, err := overviewOf(c)
	if err != nil {
		return err
	}
	view := repositoryView{Overview: o, WebhookURL: c.URL(vcs.HookPath(o.Repository.ID))}
	for _, check := range o.Checks {
		latest, err := optionalRun(c, check.Run)
		if err != nil {
			return err
		}
		view.Rows = append(view.Rows, checkRow{check, latest})
	}
	return render(s, c, "repository", "Repository of "+c.Workspace.Name.Workspace, view)
}

func backToRepository(c *gate.Call, err error) error {
	if err != nil {
		return err
	}
	return redirect(c, href(c.Workspace.Name)+"/repository")
}

func connect(c *gate.Call) error {
	form := c.R.PostFormValue
	return backToRepository(c, c.Repositories.Connect(c.Context(), c.Actor(), c.Workspace, vcs.Asked{
		Host: db.HostKind(form("host")), Address: form("address"), Branch: form("branch"), Directory: form("directory"),
		AutoApply: ticked(c, "auto"), Server: c.Host(), GlobalAdmin: c.Token.IsGlobalAdmin(),
		Credential: db.Credential{Token: form("token"), AppID: form("app"), AppKey: form("key")},
	}))
}

func disconnect(c *gate.Call) error {
	return backToRepository(c, c.Repositories.Disconnect(c.Context(), c.Actor(), c.Workspace.ID))
}

func release(c *gate.Call) error {
	number, err := strconv.ParseInt(c.R.PostFormValue("number"), 10, 64)
	if err != nil {
		return refuse.Malformed.Errorf("the form names no pull request")
	}
	commit := c.R.PostFormValue("commit")
	return backToRepository(c, c.Repositories.Release(c.Context(), c.Actor(), c.Workspace.ID, number, commit))
}
