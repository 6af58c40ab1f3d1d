package web

import (
	"net/url"
	"slices"

	"loam/internal/server/access"
	"loam/internal/server/db"
	"loam/internal/server/gate"
	"loam/internal/server/refuse"
	"loam/internal/worker/job"
)

const setsPath = "/app/settings/variable-sets"

func (s site) variableSetRoutes() []gate.Route {
	route := func(pattern string, handle func(*gate.Call) error) gate.Route {
		return gate.Route{Pattern: pattern, Role: access.Admin, Find: gate.GlobalAdmin, Handle: handle}
	}
	return []gate.Route{
		route("GET "+setsPath, s.variableSets),
		route("POST "+setsPath, createVariableSet),
		route("GET "+setsPath+"/{set}", s.variableSet),
		route("POST "+setsPath+"/{set}", changing(shareVariableSet)),
		route("POST "+setsPath+"/{set}/delete", deleteVariableSet),
		route("POST "+setsPath+"/{set}/variables", changing(saveSharedVariable)),
		route("POST "+setsPath+"/{set}/variables/delete", changing(deleteSharedVariable)),
	}
}

// namedSet returns the set that the path names.
func namedSet(c *gate.Call) (db.VariableSet, error) {
	sets, err := c.Variables.Sets(c.Context())
	if err != nil {
		return db.VariableSet{}, err
	}
	name := c.R.PathValue("set")
	at := slices.IndexFunc(sets, func(set db.VariableSet) bool { return set.Name == name })
	if at < 0 {
		return db.VariableSet{}, refuse.Missing.Errorf("there is no variable set %.100q", name)
	}
	return sets[at], nil
}

func toSet(c *gate.Call, name string) error { return redirect(c, setsPath+"/"+url.PathEscape(name)) }

// changing makes a handler of a change to the set that the path names.
func changing(change func(*gate.Call, db.VariableSet) error) func(*gate.Call) error {
	return func(c *gate.Call) error {
		set, err := namedSet(c)
		if err != nil {
			return err
		}
		if err := change(c, set); err != nil {
			return err
		}
		return toSet(c, set.Name)
	}
}

func (s site) variableSets(c *gate.Call) error {
	sets, err := c.Variables.Sets(c.Context())
	if err != nil {
		return err
	}
	return render(s, c, "variable-sets", "Variable sets", paginate(c, "page", sets))
}

type variableSetView struct {
	db.VariableSet
	paged[variableRow]
}

func (s site) variableSet(c *gate.Call) error {
	set, err := namedSet(c)
	if err != nil {
		return err
	}
	return render(s, c, "variable-set", "Variable set "+set.Name, variableSetView{set, variableRows(c, set.Variables)})
}

func createVariableSet(c *gate.Call) error {
	scope, err := access.ParseScope(c.R.PostFormValue("workspaces"))
	if err != nil {
		return err
	}
	set, err := c.Variables.CreateSet(c.Context(), c.Actor(), db.VariableSet{Name: c.R.PostFormValue("name"), Scope: scope})
	if err != nil {
		return err
	}
	return toSet(c, set.Name)
}

func shareVariableSet(c *gate.Call, set db.VariableSet) error {
	return c.Variables.UpdateSet(c.Context(), c.Actor(), set.ID, func(set *db.VariableSet) (err error) {
		set.Scope, err = access.ParseScope(c.R.PostFormValue("workspaces"))
		return err
	})
}

func deleteVariableSet(c *gate.Call) error {
	set, err := namedSet(c)
	if err == nil {
		err = c.Variables.DeleteSet(c.Context(), c.Actor(), set.ID, false)
	}
	if err != nil && !refuse.Missing.Is(err) { // as when the form is sent twice
		return err
	}
	return redirect(c, setsPath)
}

// idInSet returns the ID of a set's variable, or nothing if it has none of that name and category.
func idInSet(set db.VariableSet, key string, category job.Category) db.VariableID {
	at := slices.IndexFunc(set.Variables, func(v db.Variable) bool { return v.Key == key && v.Category == category })
	if at < 0 {
		return ""
	}
	return set.Variables[at].ID
}

func saveSharedVariable(c *gate.Call, set db.VariableSet) error {
	asked := askedVariable(c)
	id := idInSet(set, asked.Key, asked.Category)
	_, err := c.Variables.PutInSet(c.Context(), c.Actor(), set.ID, id, func(v *db.Variable) {
		fillVariable(v, asked, false)
	})
	return err
}

func deleteSharedVariable(c *gate.Call, set db.VariableSet) error {
	id := idInSet(set, c.R.PostFormValue("key"), job.Category(c.R.PostFormValue("category")))
	err := c.Variables.DeleteFromSet(c.Context(), c.Actor(), set.ID, id)
	if refuse.Missing.Is(err) { // as when the form is sent twice
		return nil
	}
	return err
}
