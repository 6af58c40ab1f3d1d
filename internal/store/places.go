package store

import (
	"errors"
	"path/filepath"
	"slices"

	"loam/internal/backend"
	"loam/internal/backend/local"
	"loam/internal/fsutil"
)

// releaseOneFolder is where the first release kept a remote state's journals and notes, in the working directory.
const releaseOneFolder = ".terraform.tfstate.loam"

// copiesDir holds, in a folder, the states that were replaced whole.
const copiesDir = "replaced/"

// places knows where loam's own files for one state lie: on this machine, and on the backend.
type places struct {
	slot                       backend.Slot
	disk                       fsutil.Disk
	workDir, stateDir, dataDir string
}

func (p places) onDisk() bool {
	_, is := p.slot.(backend.OnDisk)
	return is
}

// realLocation spells a location so that two spellings of one state are equal.
func (p places) realLocation(location string) string {
	if !p.onDisk() {
		return location
	}
	dir, err := filepath.EvalSymlinks(filepath.Dir(location))
	if err != nil {
		return location
	}
	return filepath.Join(dir, filepath.Base(location))
}

// identity is the same for two slots exactly if they are of one state, however its place was spelt.
func (p places) identity() string { return p.realLocation(p.slot.Location()) }

// folderName is a short name that belongs to this state alone.
func (p places) folderName() string { return digest([]byte(p.identity()))[:16] }

// folders lists where this machine keeps loam's files for the state, the best place first. Those of a remote
// state never lie among the user's own, where a copy, an archive or a commit would take them along.
func (p places) folders() []fsutil.Folder {
	var folders []fsutil.Folder
	if disk, ok := p.slot.(backend.OnDisk); ok {
		folders = append(folders, disk.Folder())
	}
	if p.stateDir != "" {
		path := filepath.Join(p.stateDir, p.folderName())
		folders = append(folders, fsutil.PrivateFolder(p.disk, path))
	}
	if p.dataDir != "" && !p.onDisk() {
		path := filepath.Join(p.dataDir, "loam", p.folderName())
		folders = append(folders, fsutil.PrivateFolder(p.disk, path))
	}
	return folders
}

// releaseOneDir is where the first release kept one kind of this state's files, if it is a remote state.
func (p places) releaseOneDir(kind string) string {
	return filepath.Join(p.workDir, releaseOneFolder, kind+"-"+p.folderName())
}

// shared is the place beside the state that every machine sees, or nil if the backend has none.
func (p places) shared() backend.SideFiles {
	if slot, ok := p.slot.(backend.HasSideFiles); ok {
		return impatient{slot.SideFiles()}
	}
	return nil
}

// remoteSideFiles is where other machines find this state's journals, or nil.
func (p places) remoteSideFiles() backend.SideFiles {
	if p.onDisk() {
		return nil
	}
	return p.shared()
}

// forSideFiles lists every place for a small file about the state, those that most machines see first.
func (p places) forSideFiles() []backend.SideFiles {
	var all []backend.SideFiles
	if remote := p.remoteSideFiles(); remote != nil {
		all = append(all, remote)
	}
	for _, folder := range p.folders() {
		all = append(all, local.SideFiles(folder))
	}
	return slices.Clip(all)
}

// besideLocalState reports whether the journal lies where every user of a local state sees it.
func (p places) besideLocalState(left *leftJournal) bool {
	return p.onDisk() && filepath.Dir(left.file) == p.folders()[0].Join(journalDir)
}

// SharedFiles is the place beside the state that every machine sees, or nil if the backend has none.
func (s *Store) SharedFiles() backend.SideFiles { return s.places.shared() }

// SideFilePlaces lists the places where another package may keep and find its small files about the state, the best first.
func (s *Store) SideFilePlaces() []backend.SideFiles {
	if s.places.onDisk() {
		return s.places.forSideFiles()
	}
	releaseOne := fsutil.PrivateFolder(s.options.Disk, s.places.releaseOneDir("state"))
	return append(s.places.forSideFiles(), local.SideFiles(releaseOne))
}

// KeepCopy saves content that is about to be replaced, on this machine, and returns the file's path.
func (s *Store) KeepCopy(name string, data []byte) (string, error) {
	failures := []error{errors.New("no folder of loam's can be written")}
	for _, folder := range s.places.folders() {
		err := folder.Write(copiesDir+name, data)
		if err == nil {
			return folder.Join(copiesDir + name), nil
		}
		failures = append(failures, err)
	}
	return "", errors.Join(failures...)
}
