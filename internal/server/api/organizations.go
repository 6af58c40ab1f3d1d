package api

import (
	"net/http"
	"slices"
	"strings"

	"loam/internal/server/access"
	"loam/internal/server/db"
	"loam/internal/server/gate"
)

const organizationPath = base + "organizations/{organization}"

func organizationRoutes() []gate.Route {
	return []gate.Route{
		{Pattern: "POST " + base + "organizations", Role: access.Admin, Find: gate.GlobalAdmin, Handle: createOrganization},
		{Pattern: "GET " + organizationPath, Role: access.Outputs, Find: organizationExists, Handle: showOrganization},
		{
			Pattern: "GET " + organizationPath + "/entitlement-set", Role: access.Outputs, Find: organizationExists,
			Handle: entitlements,
		},
		{
			Pattern: "GET " + organizationPath + "/projects", Role: access.Outputs, Find: organizationExists,
			Handle: listProjects,
		},
		{
			Pattern: "POST " + organizationPath + "/projects", Role: access.Write, Find: organizationExists,
			Handle: createProject,
		},
	}
}

func organizationExists(c *gate.Call, _ access.Role) error {
	return c.Tables().Organizations().Check(c.R.PathValue("organization"))
}

type named struct {
	Name string `json:"name"`
}

func organization(name string) resource[named] {
	return resource[named]{Type: "organizations", ID: name, Attributes: named{name}}
}

func createOrganization(c *gate.Call) error {
	asked, err := receive[attributed[named]](c, gate.SmallBody)
	if err != nil {
		return err
	}
	err = c.Accounts.CreateOrganization(c.Context(), c.Actor(), asked.Attributes.Name)
	if err != nil {
		return err
	}
	return send(c, http.StatusCreated, organization(asked.Attributes.Name))
}

func showOrganization(c *gate.Call) error {
	return send(c, http.StatusOK, organization(c.R.PathValue("organization")))
}

// entitlements leaves it to each workspace's execution mode where its plans run.
func entitlements(c *gate.Call) error {
	return send(c, http.StatusOK, resource[map[string]bool]{
		Type: "entitlement-sets", ID: c.R.PathValue("organization"),
		Attributes: map[string]bool{"operations": true, "state-storage": true},
	})
}

func project(p db.Project) resource[named] {
	return resource[named]{Type: "projects", ID: string(p.ID), Attributes: named{p.Name}}
}

func listProjects(c *gate.Call) error {
	projects, err := c.Tables().Projects().List(c.R.PathValue("organization"))
	if err != nil {
		return err
	}
	if names := c.R.URL.Query().Get("filter[names]"); names != "" {
		projects = slices.DeleteFunc(projects, func(p db.Project) bool {
			return p.Name != names && !slices.Contains(strings.Split(names, ","), p.Name)
		})
	}
	return sendPage(c, projects, project)
}

func createProject(c *gate.Call) error {
	asked, err := receive[attributed[named]](c, gate.SmallBody)
	if err != nil {
		return err
	}
	made, err := c.Workspaces.EnsureProject(c.Context(), c.R.PathValue("organization"), asked.Attributes.Name)
	if err != nil {
		return err
	}
	return send(c, http.StatusCreated, project(made))
}
