package db

import (
	"slices"
	"strings"

	"loam/internal/server/refuse"
)

// SideFiles is the table of the files that loam's client puts beside a state, which are the parts of its journals.
// The table and its routes in the API have the released name "shelf".
type SideFiles struct{ s Session }

// SealedSideFile is a file that is compressed and encrypted, and so ready to be stored.
type SealedSideFile struct {
	workspace WorkspaceID
	name      string
	sealed    []byte
}

func sideFilePlace(id WorkspaceID, name string) string { return "file " + string(id) + "/" + name }

// Names lists in order the names of a workspace's files that begin with prefix.
func (t SideFiles) Names(id WorkspaceID, prefix string) ([]string, error) {
	names, err := all(t.s, column[string], `SELECT name FROM shelf WHERE workspace_id = $1`, id)
	slices.Sort(names) // not by the database, whose order depends on its locale
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, prefix) }), err
}

// Get reads a file.
func (t SideFiles) Get(w Workspace, name string) ([]byte, error) {
	missing := refuse.Missing.Errorf("%s has no file %.200q", w.Name, name)
	sealed, err := first(t.s, column[[]byte], missing,
		`SELECT sealed FROM shelf WHERE workspace_id = $1 AND name = $2`, w.ID, Label(name))
	if err != nil {
		return nil, err
	}
	return t.s.keys.open(nil, sealed, sideFilePlace(w.ID, name))
}

// Seal prepares a file for Put. It is called outside a transaction.
func (t SideFiles) Seal(id WorkspaceID, name string, data []byte) SealedSideFile {
	return SealedSideFile{id, name, t.s.keys.seal(data, sideFilePlace(id, name))}
}

// Put adds or replaces a file.
func (t SideFiles) Put(file SealedSideFile) error {
	return t.s.exec(`INSERT INTO shelf (workspace_id, name, sealed) VALUES ($1, $2, $3)
		ON CONFLICT (workspace_id, name) DO UPDATE SET sealed = excluded.sealed`, file.workspace, file.name, file.sealed)
}

// Delete removes a file, which may be gone already.
func (t SideFiles) Delete(id WorkspaceID, name string) error {
	return t.s.exec(`DELETE FROM shelf WHERE workspace_id = $1 AND name = $2`, id, name)
}
