package web

import (
	"slices"

	"loam/internal/server/access"
	"loam/internal/server/db"
	"loam/internal/server/gate"
)

func (s site) workerRoutes() []gate.Route {
	return []gate.Route{{Pattern: "GET /app/workers", Role: access.Read, Handle: s.workers}}
}

// workerRow is a worker with what it does.
type workerRow struct {
	db.Worker
	Silent bool      // it has a job, and has not been heard of lately
	Busy   bool      // it has a job, which may be in a workspace that the viewer cannot see
	Job    *namedRun // if the viewer may see it
}

type workerList struct {
	paged[workerRow]
	Waiting []namedRun // for a worker
}

// workers lists the workers that serve any of the viewer's workspaces, and the runs that wait for one.
func (s site) workers(c *gate.Call) error {
	names, err := workspaceNames(c)
	if err != nil {
		return err
	}
	unfinished, err := c.Tables().Runs().AllUnfinished()
	if err != nil {
		return err
	}
	var view workerList
	visible := map[db.RunID]*namedRun{}
	for _, r := range unfinished {
		name, inScope := names[r.Workspace]
		if !inScope {
			continue
		}
		visible[r.ID] = &namedRun{r, name}
		if r.Status == db.PlanQueued || r.Status == db.ApplyQueued {
			view.Waiting = append(view.Waiting, namedRun{r, name})
		}
	}
	rows, err := workerRows(c, visible)
	if err != nil {
		return err
	}
	rows = slices.DeleteFunc(rows, func(w workerRow) bool {
		return !c.Token.IsGlobalAdmin() && w.Job == nil && !coversAny(w.Scope, names)
	})
	view.paged = paginate(c, "page", rows)
	return render(s, c, "workers", "Workers", view)
}

// workerRows lists the workers that are connected or have a job.
func workerRows(c *gate.Call, visible map[db.RunID]*namedRun) ([]workerRow, error) {
	connected, err := c.Tables().Workers().Connected()
	if err != nil {
		return nil, err
	}
	jobs, err := c.Tables().Jobs().Claimed()
	if err != nil {
		return nil, err
	}
	var rows []workerRow
	for _, w := range connected {
		rows = append(rows, workerRow{Worker: w})
	}
	for _, j := range jobs {
		at := slices.IndexFunc(rows, func(w workerRow) bool { return w.Name == j.Worker && w.Token == j.WorkerToken })
		if at < 0 {
			at = len(rows)
			rows = append(rows, workerRow{Worker: db.Worker{Name: j.Worker, Token: j.WorkerToken}, Silent: true})
		}
		rows[at].Busy, rows[at].Job = true, visible[j.Run]
	}
	return rows, nil
}

func coversAny(scope access.Scope, names map[db.WorkspaceID]access.Name) bool {
	for _, name := range names {
		if scope.Covers(name) {
			return true
		}
	}
	return false
}
