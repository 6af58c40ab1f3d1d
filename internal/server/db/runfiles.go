package db

import (
	"loam/internal/server/refuse"
	"loam/internal/worker/job"
)

// RunFiles is the table of the archives, plans and variables of runs and configurations.
type RunFiles struct{ s Session }

// FileOwner is a RunID or a ConfigurationID.
type FileOwner interface{ owner() string }

func (id RunID) owner() string { return string(id) }

func (id ConfigurationID) owner() string { return string(id) }

// SealedRunFile is a file that is compressed and encrypted, and so ready to be stored.
type SealedRunFile struct {
	owner  string
	name   job.File
	sealed []byte
}

func runFilePlace(of FileOwner, name job.File) string {
	return "run file " + of.owner() + "/" + string(name)
}

// Seal prepares a file for Put. For a large file it is called outside a transaction.
func (t RunFiles) Seal(of FileOwner, name job.File, data []byte) SealedRunFile {
	return SealedRunFile{of.owner(), name, t.s.keys.seal(data, runFilePlace(of, name))}
}

// Put adds or replaces a file.
func (t RunFiles) Put(workspace WorkspaceID, file SealedRunFile) error {
	return t.s.exec(`INSERT INTO run_files (workspace_id, owner_id, name, sealed) VALUES ($1, $2, $3, $4)
		ON CONFLICT (owner_id, name) DO UPDATE SET sealed = excluded.sealed`, workspace, file.owner, file.name, file.sealed)
}

// Get reads a file.
func (t RunFiles) Get(of FileOwner, name job.File) ([]byte, error) {
	missing := refuse.Missing.Errorf("%s has no file %q, or has it no longer", of, name)
	sealed, err := first(t.s, column[[]byte], missing,
		`SELECT sealed FROM run_files WHERE owner_id = $1 AND name = $2`, of.owner(), name)
	if err != nil {
		return nil, err
	}
	return t.s.keys.open(nil, sealed, runFilePlace(of, name))
}

// Delete removes a file, which may be gone already.
func (t RunFiles) Delete(of FileOwner, name job.File) error {
	return t.s.exec(`DELETE FROM run_files WHERE owner_id = $1 AND name = $2`, of.owner(), name)
}

// DeleteOld removes a file from every run that ended before a time, and is no baseline.
func (t RunFiles) DeleteOld(name job.File, before Time) error {
	return t.s.exec(`DELETE FROM run_files WHERE name = $2 AND owner_id IN (
		SELECT id FROM runs WHERE ended BETWEEN 1 AND $1 AND id NOT IN (SELECT baseline_id FROM workspaces))`, before, name)
}
