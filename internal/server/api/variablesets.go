package api

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"loam/internal/server/access"
	"loam/internal/server/db"
	"loam/internal/server/gate"
	"loam/internal/server/refuse"
)

const setPath = base + "varsets/{set}"

// variableSetRoutes speak of a set's patterns as HCP Terraform's API does: as "global", or as a list of workspaces.
func variableSetRoutes() []gate.Route {
	routes := []gate.Route{
		{Pattern: "GET " + workspacePath + "/varsets", Role: access.Read, Find: gate.ByID, Handle: listWorkspaceSets},
	}
	for pattern, handle := range map[string]func(*gate.Call) error{
		"GET " + organizationPath + "/varsets":                 listSets,
		"POST " + organizationPath + "/varsets":                createSet,
		"GET " + setPath:                                       showSet,
		"PATCH " + setPath:                                     updateSet,
		"DELETE " + setPath:                                    deleteSet,
		"POST " + setPath + "/relationships/workspaces":        changeSetWorkspaces,
		"DELETE " + setPath + "/relationships/workspaces":      changeSetWorkspaces,
		"GET " + setPath + "/relationships/vars":               listSetVariables,
		"POST " + setPath + "/relationships/vars":              setSetVariable,
		"GET " + setPath + "/relationships/vars/{variable}":    showSetVariable,
		"PATCH " + setPath + "/relationships/vars/{variable}":  setSetVariable,
		"DELETE " + setPath + "/relationships/vars/{variable}": deleteSetVariable,
	} {
		routes = append(routes, gate.Route{Pattern: pattern, Role: access.Admin, Find: gate.GlobalAdmin, Handle: handle})
	}
	return routes
}

func setID(c *gate.Call) db.VariableSetID { return db.VariableSetID(c.R.PathValue("set")) }

// globalScope is what "global" means for a set: its organization's workspaces, or all if it was made on the page.
func globalScope(set db.VariableSet) access.Scope {
	if set.Organization == "" {
		return access.Everything
	}
	return access.Scope(set.Organization + "/*")
}

func isGlobal(set db.VariableSet) bool { return set.Scope.Includes(globalScope(set)) }

type setAttributes struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Global      bool   `json:"global"`
	Priority    bool   `json:"priority"`
}

// variableSet describes a set. It names only those of its workspaces that are among the visible ones.
func variableSet(set db.VariableSet, visible []db.Workspace) resource[setAttributes] {
	global := isGlobal(set)
	var workspaces []db.WorkspaceID
	for _, w := range visible {
		if !global && set.Scope.Covers(w.Name) {
			workspaces = append(workspaces, w.ID)
		}
	}
	var ids []db.VariableID
	for _, v := range set.Variables {
		ids = append(ids, v.ID)
	}
	return resource[setAttributes]{
		Type: "varsets", ID: string(set.ID),
		Attributes: setAttributes{Name: set.Name, Description: set.Description, Global: global},
		Relationships: relationships{
			"organization": related("organizations", set.Organization),
			"workspaces":   relatedAll("workspaces", workspaces), "vars": relatedAll("vars", ids),
		},
	}
}

// includedWith returns the variables and the workspaces of sets, as far as the query asks for them.
func includedWith(c *gate.Call, sets []db.VariableSet, visible []db.Workspace) ([]json.RawMessage, error) {
	asked := strings.Split(c.R.URL.Query().Get("include"), ",")
	var included []json.RawMessage
	for _, w := range visible {
		listed := slices.ContainsFunc(sets, func(set db.VariableSet) bool {
			return !isGlobal(set) && set.Scope.Covers(w.Name)
		})
		if !listed || !slices.Contains(asked, "workspaces") {
			continue
		}
		text, err := json.Marshal(workspace(c, w))
		if err != nil {
			return nil, err
		}
		included = append(included, text)
	}
	if !slices.Contains(asked, "vars") {
		return included, nil
	}
	for _, set := range sets {
		for _, v := range set.Variables {
			text, err := json.Marshal(variable(v))
			if err != nil {
				return nil, err
			}
			included = append(included, text)
		}
	}
	return included, nil
}

func sendSet(c *gate.Call, status int, set db.VariableSet) error {
	visible, err := c.Tables().Workspaces().List(c.Token.Reach(access.Read))
	if err != nil {
		return err
	}
	included, err := includedWith(c, []db.VariableSet{set}, visible)
	if err != nil {
		return err
	}
	return sendDocument(c, status, struct {
		Data     resource[setAttributes] `json:"data"`
		Included []json.RawMessage       `json:"included,omitempty"`
	}{variableSet(set, visible), included})
}

// sendSets answers with one page of the sets that a test picks, and whose names hold the query's q.
func sendSets(c *gate.Call, picks func(db.VariableSet) bool) error {
	sets, err := c.Variables.Sets(c.Context())
	if err != nil {
		return err
	}
	sets = slices.DeleteFunc(sets, func(set db.VariableSet) bool {
		return !picks(set) || !strings.Contains(strings.ToLower(set.Name), strings.ToLower(c.R.URL.Query().Get("q")))
	})
	visible, err := c.Tables().Workspaces().List(c.Token.Reach(access.Read))
	if err != nil {
		return err
	}
	number, size := askedPage(c)
	shown := cutPage(sets, number, size)
	answer := pageOf(shown, number, size, len(sets), func(set db.VariableSet) resource[setAttributes] {
		return variableSet(set, visible)
	})
	answer.Included, err = includedWith(c, shown, visible)
	if err != nil {
		return err
	}
	return sendDocument(c, http.StatusOK, answer)
}

func listSets(c *gate.Call) error {
	if err := organizationExists(c, access.Admin); err != nil {
		return err
	}
	return sendSets(c, func(set db.VariableSet) bool {
		return set.Organization == "" || set.Organization == c.R.PathValue("organization")
	})
}

func listWorkspaceSets(c *gate.Call) error {
	return sendSets(c, func(set db.VariableSet) bool { return set.Scope.Covers(c.Workspace.Name) })
}

func showSet(c *gate.Call) error {
	set, err := c.Variables.Set(c.Context(), setID(c))
	if err != nil {
		return err
	}
	return sendSet(c, http.StatusOK, set)
}

// setRequest is the body that makes or changes a set. What is nil stays as it is.
type setRequest struct {
	Attributes struct {
		Name        *string `json:"name"`
		Description *string `json:"description"`
		Global      *bool   `json:"global"`
		Priority    bool    `json:"priority"`
	} `json:"attributes"`
	Relationships struct {
		Workspaces *document[[]reference] `json:"workspaces"`
		Parent     document[reference]    `json:"parent"`
		Projects   document[[]reference]  `json:"projects"`
		Stacks     document[[]reference]  `json:"stacks"`
		Variables  document[[]reference]  `json:"vars"`
	} `json:"relationships"`
}

// receiveSet returns the edit that a request asks for. It refuses by name what the set would otherwise silently not do.
func receiveSet(c *gate.Call) (func(*db.VariableSet) error, error) {
	asked, err := receive[setRequest](c, gate.SmallBody)
	if err != nil {
		return nil, err
	}
	given, links := asked.Attributes, asked.Relationships
	switch {
	case given.Priority:
		return nil, refuse.Invalid.Errorf("variable sets on loam's server do not support priority; " +
			"a workspace's own variable always wins")
	case len(links.Projects.Data)+len(links.Stacks.Data) > 0 || links.Parent.Data.Type == "projects":
		return nil, refuse.Invalid.Errorf("variable sets on loam's server do not support projects or stacks; name workspaces")
	case len(links.Variables.Data) > 0:
		return nil, refuse.Invalid.Errorf("a set's variables are added one by one, under its relationships/vars")
	}
	var names []string
	if links.Workspaces != nil {
		names, err = workspaceNames(c, links.Workspaces.Data)
	}
	return func(set *db.VariableSet) error {
		assign(&set.Name, given.Name)
		assign(&set.Description, given.Description)
		wasGlobal := isGlobal(*set)
		global := wasGlobal
		assign(&global, given.Global)
		switch {
		case global && len(names) > 0:
			return refuse.Invalid.Errorf("a global set covers every workspace, so it cannot name some")
		case global && !wasGlobal:
			set.Scope = globalScope(*set)
		case !global && (wasGlobal || links.Workspaces != nil):
			set.Scope = access.ScopeOf(names)
		}
		return nil
	}, err
}

func createSet(c *gate.Call) error {
	if err := organizationExists(c, access.Admin); err != nil {
		return err
	}
	edit, err := receiveSet(c)
	if err != nil {
		return err
	}
	set := db.VariableSet{Organization: c.R.PathValue("organization")}
	if err := edit(&set); err != nil {
		return err
	}
	set, err = c.Variables.CreateSet(c.Context(), c.Actor(), set)
	if err != nil {
		return err
	}
	return sendSet(c, http.StatusCreated, set)
}

func updateSet(c *gate.Call) error {
	edit, err := receiveSet(c)
	if err != nil {
		return err
	}
	if err := c.Variables.UpdateSet(c.Context(), c.Actor(), setID(c), edit); err != nil {
		return err
	}
	return showSet(c)
}

func deleteSet(c *gate.Call) error {
	if err := c.Variables.DeleteSet(c.Context(), c.Actor(), setID(c), true); err != nil {
		return err
	}
	return c.Status(http.StatusNoContent)
}

// changeSetWorkspaces adds or removes whole names. It cannot take a workspace out of a pattern.
func changeSetWorkspaces(c *gate.Call) error {
	references, err := receive[[]reference](c, gate.SmallBody)
	if err != nil {
		return err
	}
	names, err := workspaceNames(c, references)
	if err != nil {
		return err
	}
	err = c.Variables.UpdateSet(c.Context(), c.Actor(), setID(c), func(set *db.VariableSet) error {
		kept := slices.DeleteFunc(set.Scope.Patterns(), func(pattern string) bool { return slices.Contains(names, pattern) })
		if c.R.Method == http.MethodPost {
			set.Scope = access.ScopeOf(append(kept, names...))
			return nil
		}
		set.Scope = access.ScopeOf(kept)
		for _, name := range names {
			if set.Scope.Includes(access.Scope(name)) {
				return refuse.Invalid.Errorf("the set covers %s by a pattern of %q; change that on the set's page",
					name, set.Scope)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return c.Status(http.StatusNoContent)
}
