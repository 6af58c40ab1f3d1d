package api

import (
	"net/http"
	"strings"

	"loam/internal/server/access"
	"loam/internal/server/db"
	"loam/internal/server/gate"
	"loam/internal/server/refuse"
	"loam/internal/server/runs"
)

// policyCheckRoutes give the results of all of a run's policies as one policy check, which clients print.
func policyCheckRoutes() []gate.Route {
	const path = base + "policy-checks/{check}"
	return []gate.Route{
		{Pattern: "GET " + runPath + "/policy-checks", Role: access.Read, Find: gate.ByRun, Handle: listPolicyChecks},
		{Pattern: "GET " + path, Role: access.Read, Find: byPolicyCheck, Handle: showPolicyCheck},
		{Pattern: "GET " + path + "/output", Role: access.Read, Find: byPolicyCheck, Handle: policyCheckOutput},
		{Pattern: "POST " + path + "/actions/override", Role: access.Admin, Find: gate.GlobalAdmin, Handle: overridePolicyCheck},
	}
}

const policyCheckPrefix = "polchk-"

// policyCheckIDs lists the ID of a run's policy check, if it has one. That is the run's own, with another prefix.
func policyCheckIDs(r db.Run) []string {
	if !r.Policies.Checked() {
		return nil
	}
	return []string{policyCheckPrefix + strings.TrimPrefix(string(r.ID), "run-")}
}

func byPolicyCheck(c *gate.Call, role access.Role) error {
	c.R.SetPathValue("run", "run-"+strings.TrimPrefix(c.R.PathValue("check"), policyCheckPrefix))
	if err := gate.ByRun(c, role); err != nil {
		return err
	}
	if !c.Run.Policies.Checked() {
		return refuse.Missing.Errorf("no policy has checked %s", c.Run.ID)
	}
	return nil
}

type policyCheckAttributes struct {
	Status string `json:"status"`
	Scope  string `json:"scope"`
	Result struct {
		Result   bool `json:"result"`
		Passed   int  `json:"passed"`
		Failed   int  `json:"total-failed"`
		Blocking int  `json:"soft-failed"`
		Advisory int  `json:"advisory-failed"`
	} `json:"result"`
	Actions     map[string]bool `json:"actions"`
	Permissions map[string]bool `json:"permissions"`
}

func policyCheck(c *gate.Call, id string) resource[policyCheckAttributes] {
	tally := c.Run.Policies
	attributes := policyCheckAttributes{
		Status: "passed", Scope: "organization",
		Actions:     map[string]bool{"is-overridable": c.Run.Status == db.PolicyOverride},
		Permissions: map[string]bool{"can-override": c.Token.IsGlobalAdmin() && asksFirst(c)},
	}
	if c.Run.Override() != nil {
		attributes.Status = "overridden"
	} else if tally.Blocking > 0 {
		attributes.Status = "soft_failed"
	}
	result := &attributes.Result
	result.Result, result.Failed = tally.Blocking == 0, tally.Blocking+tally.Advisory
	result.Passed, result.Blocking, result.Advisory = tally.Passed, tally.Blocking, tally.Advisory
	return resource[policyCheckAttributes]{
		Type: "policy-checks", ID: id, Attributes: attributes, Relationships: relationships{"run": related("runs", c.Run.ID)},
	}
}

// asksFirst reports whether the client would ask its user before it overrides a run's policies. Under -auto-approve
// Terraform and OpenTofu override whatever they may, and only their cloud block tells that the flag was given.
func asksFirst(c *gate.Call) bool {
	isPeer := c.R.Header.Get("Terraform-Version") != "" && !strings.HasPrefix(c.R.UserAgent(), "loam/")
	return !isPeer || c.R.Header.Get("X-Terraform-Integration") == "cloud" && !c.Run.AutoApply
}

func listPolicyChecks(c *gate.Call) error {
	return sendAll(c, policyCheckIDs(c.Run), func(id string) resource[policyCheckAttributes] { return policyCheck(c, id) })
}

func showPolicyCheck(c *gate.Call) error {
	return send(c, http.StatusOK, policyCheck(c, policyCheckIDs(c.Run)[0]))
}

func policyCheckOutput(c *gate.Call) error {
	check, err := runs.PolicyCheck(c.Tables(), c.Run)
	if err != nil {
		return err
	}
	return c.Send(http.StatusOK, "text/plain; charset=utf-8", []byte(strings.Join(check.Lines(true), "\n")+"\n"))
}

func overridePolicyCheck(c *gate.Call) error {
	if err := byPolicyCheck(c, access.Admin); err != nil {
		return err
	}
	reason, err := receiveComment(c)
	if err != nil {
		return err
	}
	if err := c.Runs.Override(c.Context(), c.Actor(), c.Run, reason); err != nil {
		return err
	}
	if err := byPolicyCheck(c, access.Admin); err != nil { // as it is now
		return err
	}
	return showPolicyCheck(c)
}
