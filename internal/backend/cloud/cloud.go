// Package cloud keeps states behind HCP Terraform's API, for the cloud block and the remote backend.
// It assumes only what that API documents. A server that also offers loam's own service gets leases, the journal
// and the history.
package cloud

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/go-tfe"
	svchost "github.com/hashicorp/terraform-svchost"

	"loam/internal/backend"
	"loam/internal/turn"
	"loam/internal/version"
)

// Backend is some workspaces of one organization.
type Backend struct {
	hostname     svchost.Hostname
	organization string
	token        string // from the block; else the user's credentials give it
	cloudBlock   bool   // and not the remote backend
	selection
	host backend.Host

	mu         turn.Mutex
	connection *connection
}

// Limits implements backend.Limited.
func (b *Backend) Limits() backend.Limits {
	return backend.Limits{Only: b.alias, NoDefault: b.alias != backend.DefaultWorkspace}
}

// Workspaces implements backend.Backend. A workspace that the configuration names is made if it is missing.
func (b *Backend) Workspaces(ctx context.Context) ([]string, error) {
	if b.only != "" {
		return []string{b.alias}, b.Create(ctx, b.alias)
	}
	c, err := b.connect(ctx)
	if err != nil {
		return nil, err
	}
	options := tfe.WorkspaceListOptions{Search: b.prefix, Tags: strings.Join(b.tags, ","), TagBindings: b.bindings()}
	if b.project != "" {
		project, err := b.findProject(ctx, c)
		if err != nil || project == nil {
			return nil, err
		}
		options.ProjectID = project.ID
	}
	workspaces, err := allPages(func(page tfe.ListOptions) (*tfe.WorkspaceList, error) {
		options.ListOptions = page
		return c.api.Workspaces.List(ctx, b.organization, &options)
	})
	if err != nil {
		return nil, c.explain("list the workspaces of "+b.organization, err)
	}
	var names []string
	for _, w := range workspaces {
		if name, ok := strings.CutPrefix(w.Name, b.prefix); ok && name != "" {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// Create implements backend.Creator.
func (b *Backend) Create(ctx context.Context, workspace string) error {
	_, err := b.Slot(ctx, workspace)
	return err
}

// Slot implements backend.Backend. It makes a workspace that is missing, unless states are only read.
func (b *Backend) Slot(ctx context.Context, workspace string) (backend.Slot, error) {
	name, err := b.nameOnServer(workspace)
	if err != nil {
		return nil, err
	}
	c, err := b.connect(ctx)
	if err != nil {
		return nil, err
	}
	w, err := b.openWorkspace(ctx, c, name)
	if err != nil {
		return nil, err
	}
	plain := &slot{
		connection:    c,
		environment:   b.host.Environment,
		organization:  b.organization,
		workspace:     w,
		cloudBlock:    b.cloudBlock,
		ignoreVersion: b.host.IgnoreRemoteVersion,
		renderer:      b.host.Renderer,
	}
	if err := plain.findWhereItRuns(ctx); err != nil {
		return nil, err
	}
	if c.own != nil {
		return &leasedSlot{slot: plain}, nil
	}
	return plain, nil
}

func (b *Backend) nameOnServer(workspace string) (string, error) {
	if b.only != "" && (workspace == b.alias || workspace == backend.DefaultWorkspace) {
		return b.only, nil
	}
	return b.prefix + workspace, b.Limits().Check(workspace)
}

// openWorkspace reads a workspace. Unless states are only read, it also creates or tags it as the configuration asks.
func (b *Backend) openWorkspace(ctx context.Context, c *connection, name string) (*tfe.Workspace, error) {
	what := fmt.Sprintf(" the workspace %s/%s", b.organization, name)
	w, err := c.api.Workspaces.Read(ctx, b.organization, name)
	if errors.Is(err, tfe.ErrResourceNotFound) && !b.host.ReadOnly {
		w, err = b.create(ctx, c, name)
		return w, c.explain("create"+what, err)
	}
	if err != nil || b.host.ReadOnly {
		return w, c.explain("read"+what, err)
	}
	err = b.tag(ctx, c, w)
	return w, c.explain("tag"+what, err)
}

func (b *Backend) create(ctx context.Context, c *connection, name string) (*tfe.Workspace, error) {
	project, err := b.ensureProject(ctx, c)
	if err != nil {
		return nil, err
	}
	options := tfe.WorkspaceCreateOptions{Name: &name, Project: project, Tags: b.plainTags(), TagBindings: b.bindings()}
	w, err := c.api.Workspaces.Create(ctx, b.organization, options)
	if err != nil {
		return nil, err
	}
	// A server that lacks this version keeps its default, which the check before a write then reports.
	pinned, err := c.api.Workspaces.UpdateByID(ctx, w.ID, tfe.WorkspaceUpdateOptions{TerraformVersion: new(version.Language)})
	if err == nil {
		w = pinned
	}
	return w, nil
}

// ensureProject returns the configured project, which it makes if need be, or nil if none is configured.
func (b *Backend) ensureProject(ctx context.Context, c *connection) (*tfe.Project, error) {
	if b.project == "" {
		return nil, nil
	}
	project, err := b.findProject(ctx, c)
	if err != nil || project != nil {
		return project, err
	}
	return c.api.Projects.Create(ctx, b.organization, tfe.ProjectCreateOptions{Name: b.project})
}

// findProject returns the configured project, or nil if the server has none of that name.
func (b *Backend) findProject(ctx context.Context, c *connection) (*tfe.Project, error) {
	projects, err := allPages(func(page tfe.ListOptions) (*tfe.ProjectList, error) {
		return c.api.Projects.List(ctx, b.organization, &tfe.ProjectListOptions{ListOptions: page, Name: b.project})
	})
	if err != nil {
		return nil, c.explain("find the project "+b.project, err)
	}
	for _, project := range projects {
		if strings.EqualFold(project.Name, b.project) {
			return project, nil
		}
	}
	return nil, nil
}

// tag gives a workspace the tags that it lacks, so that the backend lists it from now on.
func (b *Backend) tag(ctx context.Context, c *connection, w *tfe.Workspace) error {
	lacks := func(tag string) bool { return !slices.Contains(w.TagNames, tag) }
	if slices.ContainsFunc(b.tags, lacks) {
		return c.api.Workspaces.AddTags(ctx, w.ID, tfe.WorkspaceAddTagsOptions{Tags: b.plainTags()})
	}
	if len(b.values) == 0 {
		return nil
	}
	present, err := c.api.Workspaces.ListTagBindings(ctx, w.ID)
	if err != nil {
		return err
	}
	missing := slices.DeleteFunc(b.bindings(), func(want *tfe.TagBinding) bool {
		same := func(tag *tfe.TagBinding) bool { return tag.Key == want.Key && tag.Value == want.Value }
		return slices.ContainsFunc(present, same)
	})
	if len(missing) == 0 {
		return nil
	}
	_, err = c.api.Workspaces.AddTagBindings(ctx, w.ID, tfe.WorkspaceAddTagBindingsOptions{TagBindings: missing})
	return err
}

func (s selection) plainTags() (tags []*tfe.Tag) {
	for _, name := range s.tags {
		tags = append(tags, &tfe.Tag{Name: name})
	}
	return tags
}

func (s selection) bindings() (tags []*tfe.TagBinding) {
	for _, key := range slices.Sorted(maps.Keys(s.values)) {
		tags = append(tags, &tfe.TagBinding{Key: key, Value: s.values[key]})
	}
	return tags
}

// Close implements backend.Backend. A lease that is still held is no longer renewed.
func (b *Backend) Close() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.connection != nil {
		b.connection.close()
	}
	return nil
}
