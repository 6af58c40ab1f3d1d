package project

import (
	"context"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/fsutil"
	"loam/internal/git"
	"loam/internal/project/lazy"
)

// checkout finds out where a configuration stands in git.
type checkout struct {
	dir    fsutil.Dir
	config *Configuration

	found lazy.Value[revision]
}

// revision is the project's place in a git repository, and the commit that its configuration comes from.
type revision struct {
	prefix, commit string
}

// revision asks git once. It must come before an apply, which may change files itself.
func (c *checkout) revision(ctx context.Context) revision {
	found, _ := c.found.Get(func() (revision, hcl.Diagnostics) {
		if saved := c.config.saved; saved != nil {
			return revision{saved.RepositoryPath, saved.Commit}, nil
		}
		ctx := context.WithoutCancel(ctx)
		place := git.Find(ctx, c.dir.Join("."))
		return revision{place.Prefix, place.Describe(ctx, c.config.paths(ctx)...)}, nil
	})
	return found
}
