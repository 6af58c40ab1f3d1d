package web

import (
	"slices"
	"strings"

	"loam/internal/server/access"
	"loam/internal/server/db"
	"loam/internal/server/gate"
)

func (s accountPages) auditRoutes() []gate.Route {
	return []gate.Route{
		{Pattern: "GET /app/audit", Role: access.Admin, Find: gate.GlobalAdmin, Handle: s.audit},
		{Pattern: "GET " + workspacePath + "/audit", Role: access.Admin, Find: gate.ByName, Handle: s.audit},
	}
}

// auditFilter is the form above the audit log.
type auditFilter struct {
	User, Workspace string
	Kind            db.Action
	Locks           bool // routine locks and unlocks are shown too
}

type auditView struct {
	auditFilter
	Kinds  []db.Action
	Events []db.Event
	Older  string // the address of the next page, if there is one
}

func (s accountPages) audit(c *gate.Call) error {
	filter := auditFilter{
		User: strings.TrimSpace(query(c, "user")), Workspace: strings.TrimSpace(query(c, "workspace")),
		Kind: db.Action(db.Label(query(c, "kind"))), Locks: query(c, "locks") != "",
	}
	asked := filter.query()
	asked.Before, asked.Limit = query(c, "before"), pageSize+1
	if c.Workspace.ID != "" {
		asked.Workspace = c.Workspace.Name
	}
	events, err := c.Tables().Audit().List(asked)
	if err != nil {
		return err
	}
	view := auditView{auditFilter: filter, Kinds: db.Actions(), Events: events}
	if len(events) > pageSize {
		view.Events = events[:pageSize]
		view.Older = withParameter(c, "before", events[pageSize-1].ID)
	}
	return render(s.site, c, "audit", "Audit log", view)
}

func (f auditFilter) query() db.EventQuery {
	asked := db.EventQuery{User: f.User}
	if organization, name, whole := strings.Cut(f.Workspace, "/"); whole {
		asked.Workspace = access.Name{Organization: organization, Workspace: name}
	} else if f.Workspace != "" {
		asked.Workspace = access.Name{Organization: "default", Workspace: f.Workspace}
	}
	switch {
	case f.Kind != "":
		asked.Actions = []db.Action{f.Kind}
	case !f.Locks:
		asked.Actions = slices.DeleteFunc(db.Actions(), func(action db.Action) bool {
			return action == db.ActionLock || action == db.ActionUnlock
		})
	}
	return asked
}
