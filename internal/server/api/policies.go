package api

import (
	"net/http"

	"loam/internal/server/access"
	"loam/internal/server/db"
	"loam/internal/server/gate"
)

// policyRoutes are loam's own, since a policy of HCP Terraform's has a query and belongs to sets.
func policyRoutes() []gate.Route {
	const path = leaseBase + "policies"
	return []gate.Route{
		{Pattern: "GET " + path, Role: access.Admin, Find: gate.GlobalAdmin, Handle: listPolicies},
		{Pattern: "GET " + path + "/{policy}", Role: access.Admin, Find: gate.GlobalAdmin, Handle: showPolicy},
		{Pattern: "PUT " + path + "/{policy}", Role: access.Admin, Find: gate.GlobalAdmin, Handle: putPolicy},
		{Pattern: "DELETE " + path + "/{policy}", Role: access.Admin, Find: gate.GlobalAdmin, Handle: deletePolicy},
	}
}

func listPolicies(c *gate.Call) error {
	list, err := c.Tables().Policies().List()
	if err != nil {
		return err
	}
	return gate.SendJSON(c, http.StatusOK, append([]db.Policy{}, list...))
}

func showPolicy(c *gate.Call) error {
	p, err := c.Policies.Get(c.Context(), c.R.PathValue("policy"))
	if err != nil {
		return err
	}
	return gate.SendJSON(c, http.StatusOK, p)
}

// putPolicy takes the Rego as the body, so that a file can be sent as it is.
func putPolicy(c *gate.Call) error {
	rego, err := c.Body(gate.SmallBody)
	if err != nil {
		return err
	}
	query := c.R.URL.Query()
	p, err := c.Policies.Put(c.Context(), c.Actor(), db.Policy{
		Name: c.R.PathValue("policy"), Scope: access.Scope(query.Get("workspaces")),
		Enforcement: db.Enforcement(query.Get("enforcement")), Rego: string(rego),
	}, true)
	if err != nil {
		return err
	}
	return gate.SendJSON(c, http.StatusOK, p)
}

func deletePolicy(c *gate.Call) error {
	name := c.R.PathValue("policy")
	if _, err := c.Policies.Get(c.Context(), name); err != nil {
		return err
	}
	if err := c.Policies.Delete(c.Context(), c.Actor(), name); err != nil {
		return err
	}
	return c.Status(http.StatusNoContent)
}
