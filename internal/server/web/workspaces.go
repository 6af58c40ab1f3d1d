package web

import (
	"net/url"
	"slices"

	"loam/internal/server/access"
	"loam/internal/server/db"
	"loam/internal/server/gate"
	"loam/internal/server/runs"
)

// listRoutes are the lists that look across workspaces.
func (s site) listRoutes() []gate.Route {
	return []gate.Route{
		{Pattern: "GET " + home, Role: access.Outputs, Handle: s.workspaces},
		{Pattern: "GET /app/approvals", Role: access.Write, Handle: s.approvals},
	}
}

// workspaceRow is a workspace with what it needs attention for.
type workspaceRow struct {
	db.Workspace
	Open    *db.Run // the unfinished run that matters most
	Failed  *db.Run // its last result, if that is a failure
	Drifted *driftStatus
}

// statusFilter is one way to narrow the list of workspaces.
type statusFilter struct {
	name, words string
	picks       func(workspaceRow) bool
}

func statusFilters() []statusFilter {
	return []statusFilter{
		{"", "All", func(workspaceRow) bool { return true }},
		{"approval", "Needs approval", func(w workspaceRow) bool { return w.Open != nil && w.Open.Status.Undecided() }},
		{
			"failed", "Failed", func(w workspaceRow) bool {
				return w.Failed != nil || w.Drifted != nil && w.Drift.Verdict == db.CheckFailed
			},
		},
		{"drifted", "Drifted", func(w workspaceRow) bool { return w.Drifted != nil && w.Drift.Verdict == db.Drifted }},
		{"locked", "Locked", func(w workspaceRow) bool { return w.Lock != nil }},
	}
}

// filterLink chooses a statusFilter.
type filterLink struct {
	Words, Address string
	Count          int
	Current        bool
}

type workspaceList struct {
	paged[workspaceRow]
	Filter, Status, Host string
	Total                int
	Filters              []filterLink
}

func (s site) workspaces(c *gate.Call) error {
	rows, err := workspaceRows(c)
	if err != nil {
		return err
	}
	view := workspaceList{Filter: query(c, "filter"), Status: query(c, "status"), Host: c.Host(), Total: len(rows)}
	rows = slices.DeleteFunc(rows, func(w workspaceRow) bool { return !holdsAll(nameAndTags(w.Workspace), view.Filter) })
	shown := rows
	for _, filter := range statusFilters() {
		picked := slices.DeleteFunc(slices.Clone(rows), func(w workspaceRow) bool { return !filter.picks(w) })
		address := home + "?" + url.Values{"filter": {view.Filter}, "status": {filter.name}}.Encode()
		view.Filters = append(view.Filters, filterLink{filter.words, address, len(picked), filter.name == view.Status})
		if filter.name == view.Status {
			shown = picked
		}
	}
	view.paged = paginate(c, "page", shown)
	return render(s, c, "workspaces", "Workspaces", view)
}

func nameAndTags(w db.Workspace) string {
	text := w.Name.String()
	for key, value := range w.Tags {
		text += " " + key + "=" + value
	}
	return text
}

// workspaceRows lists the viewer's workspaces, with their runs if the viewer may read those.
func workspaceRows(c *gate.Call) ([]workspaceRow, error) {
	workspaces, err := c.Tables().Workspaces().List(c.Token.Reach(access.Outputs))
	if err != nil {
		return nil, err
	}
	rows := make([]workspaceRow, len(workspaces))
	for i, w := range workspaces {
		rows[i].Workspace = w
	}
	if !c.Token.Role.Includes(access.Read) {
		return rows, nil
	}
	open, err := openRuns(c)
	if err != nil {
		return nil, err
	}
	results, err := c.Tables().Runs().LastResults()
	if err != nil {
		return nil, err
	}
	failed := map[db.WorkspaceID]*db.Run{}
	for _, r := range results {
		if r.Status == db.Errored || r.BrokeOff() {
			failed[r.Workspace] = &r
		}
	}
	for i, w := range workspaces {
		if c.Token.Allows(access.Read, w.Name) {
			rows[i].Open, rows[i].Failed, rows[i].Drifted = open[w.ID], failed[w.ID], driftOf(c, w)
		}
	}
	return rows, nil
}

// openRuns picks in each workspace the oldest run that waits for approval, or else the oldest that could be applied.
func openRuns(c *gate.Call) (map[db.WorkspaceID]*db.Run, error) {
	unfinished, err := c.Tables().Runs().AllUnfinished()
	if err != nil {
		return nil, err
	}
	open := map[db.WorkspaceID]*db.Run{}
	for _, r := range unfinished {
		earlier := open[r.Workspace]
		mattersMore := earlier == nil || r.Status.Undecided() && !earlier.Status.Undecided()
		if r.Kind != db.Speculative && mattersMore {
			open[r.Workspace] = &r
		}
	}
	return open, nil
}

// workspaceNames maps the IDs of the workspaces whose runs the viewer may read to their names.
func workspaceNames(c *gate.Call) (map[db.WorkspaceID]access.Name, error) {
	workspaces, err := c.Tables().Workspaces().List(c.Token.Reach(access.Read))
	names := map[db.WorkspaceID]access.Name{}
	for _, w := range workspaces {
		names[w.ID] = w.Name
	}
	return names, err
}

// namedRun is a run on a page that is about no one workspace.
type namedRun struct {
	Run db.Run
	In  access.Name
}

// approvals lists the plans that the viewer may approve or override, the one that has waited longest first.
func (s site) approvals(c *gate.Call) error {
	workspaces, err := c.Tables().Workspaces().List(c.Token.Reach(access.Write))
	if err != nil {
		return err
	}
	byID := map[db.WorkspaceID]db.Workspace{}
	for _, w := range workspaces {
		byID[w.ID] = w
	}
	unfinished, err := c.Tables().Runs().AllUnfinished()
	if err != nil {
		return err
	}
	var waiting []namedRun
	for _, r := range unfinished {
		w, inScope := byID[r.Workspace]
		mayApprove := r.Status.Confirmable() && !runs.NeedsAnotherApprover(w, r, c.Token.User)
		mayOverride := r.Status == db.PolicyOverride && c.Token.IsGlobalAdmin()
		if inScope && (mayApprove || mayOverride) {
			waiting = append(waiting, namedRun{r, w.Name})
		}
	}
	slices.SortStableFunc(waiting, func(a, b namedRun) int { return a.Run.Last().Time.Compare(b.Run.Last().Time.Time) })
	return render(s, c, "approvals", "Approvals", paginate(c, "page", waiting))
}
