package web

import (
	"net/url"

	"loam/internal/server/access"
	"loam/internal/server/db"
	"loam/internal/server/gate"
	"loam/internal/server/policy"
	"loam/internal/server/refuse"
	"loam/internal/server/runs"
)

const policiesPath = "/app/settings/policies"

func (s site) policyRoutes() []gate.Route {
	route := func(pattern string, handle func(*gate.Call) error) gate.Route {
		return gate.Route{Pattern: pattern, Role: access.Admin, Find: gate.GlobalAdmin, Handle: handle}
	}
	return []gate.Route{
		route("GET "+policiesPath, s.policies),
		route("POST "+policiesPath, createPolicy),
		route("GET "+policiesPath+"/{policy}", s.policy),
		route("POST "+policiesPath+"/{policy}", changePolicy),
		route("POST "+policiesPath+"/{policy}/delete", deletePolicy),
		route("POST "+workspacePath+"/runs/{run}/override", overridePolicies),
	}
}

type policyList struct {
	paged[db.Policy]
	New db.Policy // what the form begins with
}

func (s site) policies(c *gate.Call) error {
	list, err := c.Tables().Policies().List()
	if err != nil {
		return err
	}
	return render(s, c, "policies", "Policies", policyList{paginate(c, "page", list), db.Policy{Enforcement: db.Mandatory}})
}

// policyView is the page of one policy.
type policyView struct {
	db.Policy
	Checked   int           // the workspaces whose runs it checks
	Unchecked []access.Name // those that it covers, but whose plans run on their users' machines
}

func (s site) policy(c *gate.Call) error {
	p, err := c.Policies.Get(c.Context(), c.R.PathValue("policy"))
	if err != nil {
		return err
	}
	covered, err := c.Tables().Workspaces().List(p.Scope)
	if err != nil {
		return err
	}
	view := policyView{Policy: p}
	for _, w := range covered {
		if w.ExecutionMode == db.Remote {
			view.Checked++
		} else {
			view.Unchecked = append(view.Unchecked, w.Name)
		}
	}
	return render(s, c, "policy", "Policy "+p.Name, view)
}

func createPolicy(c *gate.Call) error { return savePolicy(c, c.R.PostFormValue("name"), false) }

func changePolicy(c *gate.Call) error { return savePolicy(c, c.R.PathValue("policy"), true) }

func savePolicy(c *gate.Call, name string, replace bool) error {
	_, err := c.Policies.Put(c.Context(), c.Actor(), db.Policy{
		Name: name, Scope: access.Scope(c.R.PostFormValue("workspaces")),
		Enforcement: db.Enforcement(c.R.PostFormValue("enforcement")), Rego: c.R.PostFormValue("rego"),
	}, replace)
	if err != nil {
		return err
	}
	return redirect(c, policiesPath+"/"+url.PathEscape(name))
}

func deletePolicy(c *gate.Call) error {
	if err := c.Policies.Delete(c.Context(), c.Actor(), c.R.PathValue("policy")); err != nil {
		return err
	}
	return redirect(c, policiesPath)
}

func overridePolicies(c *gate.Call) error {
	if err := gate.ByRun(c, access.Admin); err != nil {
		return err
	}
	if err := c.Runs.Override(c.Context(), c.Actor(), c.Run, c.R.PostFormValue("comment")); err != nil {
		return err
	}
	return redirect(c, runs.PagePath(c.Workspace.Name, c.Run.ID))
}

// policyResults is what a run's page says about policies.
type policyResults struct {
	policy.Check
	Outdated string // why a plan that waits for approval can no longer get it
}

func policyResultsOf(c *gate.Call) (policyResults, error) {
	check, err := runs.PolicyCheck(c.Tables(), c.Run)
	results := policyResults{Check: check}
	if err != nil || !c.Run.Status.Confirmable() {
		return results, err
	}
	err = runs.CheckPolicies(c.Tables(), c.Workspace, c.Run)
	if refuse.Conflict.Is(err) {
		results.Outdated = sentence(err.Error())
		return results, nil
	}
	return results, err
}

func policyStatus(r policy.Result) badge {
	class := green
	if r.Blocks() {
		class = red
	} else if r.Verdict() != policy.Passed || len(r.Warnings) > 0 {
		class = amber
	}
	return badge{string(r.Verdict()), class}
}
