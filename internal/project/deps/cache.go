package deps

import (
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/diag"
	"loam/internal/fsutil"
	"loam/internal/install/cache"
)

// CachedPackage is a package in the shared store or the plugin cache.
type CachedPackage struct {
	cache.Item
	tree cache.Tree
}

// CachedPackages lists the shared store, then the plugin cache.
func (in *Installed) CachedPackages() ([]CachedPackage, hcl.Diagnostics) {
	s, diags := in.project.Settings()
	if diags.HasErrors() {
		return nil, diags
	}
	dirs := in.packageDirs(s)
	trees := []cache.Tree{dirs.store}
	if !fsutil.SameFile(dirs.store.Root, dirs.pluginCache.Root) {
		trees = append(trees, dirs.pluginCache)
	}
	var packages []CachedPackage
	for _, tree := range trees {
		for _, item := range tree.List() {
			packages = append(packages, CachedPackage{item, tree})
		}
	}
	return packages, diags
}

// PruneCache removes the packages that were last used before a time, unless it is a dry run.
// It returns them, and those that it left because a command is using them.
func (in *Installed) PruneCache(before time.Time, dryRun bool) (removed, inUse []CachedPackage, diags hcl.Diagnostics) {
	packages, diags := in.CachedPackages()
	for _, pkg := range packages {
		if pkg.LastUsed.After(before) {
			continue
		}
		var err error
		if !dryRun {
			err = pkg.tree.Remove(pkg.Item)
		}
		switch {
		case err == nil:
			removed = append(removed, pkg)
		case errors.Is(err, cache.ErrInUse):
			inUse = append(inUse, pkg)
		default:
			diags = diags.Extend(diag.FromErr(fmt.Sprintf("Cannot remove %s", pkg.Package), err))
		}
	}
	if !dryRun && !diags.HasErrors() {
		s, _ := in.project.Settings()
		in.packageDirs(s).store.Memo.Prune(before)
	}
	return removed, inUse, diags
}
