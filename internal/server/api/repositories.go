package api

import (
	"cmp"
	"net/http"

	"loam/internal/server/access"
	"loam/internal/server/db"
	"loam/internal/server/gate"
	"loam/internal/server/vcs"
)

func repositoryRoutes() []gate.Route {
	const path = leaseBase + "workspaces/{workspace}/repository"
	return []gate.Route{
		{Pattern: "GET " + path, Role: access.Read, Find: gate.ByID, Handle: showRepository},
		{Pattern: "PUT " + path, Role: access.Admin, Find: gate.ByID, Handle: connectRepository},
		{Pattern: "DELETE " + path, Role: access.Admin, Find: gate.ByID, Handle: disconnectRepository},
		{Pattern: "POST " + path + "/release", Role: access.Write, Find: gate.ByID, Handle: releaseCommit},
		{Pattern: "POST " + vcs.HookPath("{repository}"), Role: gate.Public, Handle: takeWebhook},
	}
}

type connection struct {
	Host      db.HostKind `json:"host"`
	Address   string      `json:"address"`
	Branch    string      `json:"branch"`
	Directory string      `json:"directory"`
	AutoApply bool        `json:"auto-apply"`
}

type connectionStatus struct {
	connection
	WebhookURL    string     `json:"webhook-url,omitempty"`
	WebhookSecret string     `json:"webhook-secret,omitempty"`
	Looked        db.Time    `json:"last-read,omitzero"`
	Trouble       string     `json:"trouble,omitempty"`
	Checks        []db.Check `json:"checks"`
}

func showRepository(c *gate.Call) error {
	isAdmin := c.Token.Allows(access.Admin, c.Workspace.Name)
	o, err := c.Repositories.Overview(c.Context(), c.Workspace.ID, isAdmin)
	if err != nil {
		return err
	}
	status := connectionStatus{
		connection: connection{
			o.Repository.Host, o.Repository.Address, o.Connection.Branch, c.Workspace.WorkingDirectory, o.Connection.AutoApply,
		},
		Looked: o.Repository.Looked, Trouble: o.Repository.Trouble, Checks: append([]db.Check{}, o.Checks...),
	}
	if isAdmin {
		status.WebhookURL, status.WebhookSecret = c.URL(vcs.HookPath(o.Repository.ID)), o.WebhookSecret
	}
	return gate.SendJSON(c, http.StatusOK, status)
}

func connectRepository(c *gate.Call) error {
	// A directory that is left out stays as it is, since a wrong one would plan to destroy everything.
	asked, err := gate.ReadJSON[struct {
		connection
		db.Credential
		Directory *string `json:"directory"`
	}](c, gate.SmallBody)
	if err != nil {
		return err
	}
	err = c.Repositories.Connect(c.Context(), c.Actor(), c.Workspace, vcs.Asked{
		Host: asked.Host, Address: asked.Address, Branch: asked.Branch, AutoApply: asked.AutoApply,
		Directory:  *cmp.Or(asked.Directory, &c.Workspace.WorkingDirectory),
		Credential: asked.Credential, Server: c.Host(), GlobalAdmin: c.Token.IsGlobalAdmin(),
	})
	if err != nil {
		return err
	}
	if err := gate.ByID(c, access.Admin); err != nil { // its directory may have changed
		return err
	}
	return showRepository(c)
}

func disconnectRepository(c *gate.Call) error {
	if err := c.Repositories.Disconnect(c.Context(), c.Actor(), c.Workspace.ID); err != nil {
		return err
	}
	return c.Status(http.StatusNoContent)
}

func releaseCommit(c *gate.Call) error {
	asked, err := gate.ReadJSON[struct {
		Number int64  `json:"number"`
		Commit string `json:"commit"`
	}](c, gate.SmallBody)
	if err != nil {
		return err
	}
	if err := c.Repositories.Release(c.Context(), c.Actor(), c.Workspace.ID, asked.Number, asked.Commit); err != nil {
		return err
	}
	return c.Status(http.StatusAccepted)
}

// maxDelivery is the size of the largest webhook that GitHub sends.
const maxDelivery = 25 << 20

func takeWebhook(c *gate.Call) error {
	read := func() ([]byte, error) { return c.Body(maxDelivery) }
	if err := c.Repositories.Deliver(c.Context(), db.RepositoryID(c.R.PathValue("repository")), c.R.Header, read); err != nil {
		return err
	}
	return c.Status(http.StatusAccepted)
}
