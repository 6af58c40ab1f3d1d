package backends

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/backend"
	"loam/internal/diag"
	"loam/internal/state"
	"loam/internal/store"
	"loam/internal/store/protection"
	"loam/internal/store/statemove"
)

// migrateWorkspace brings one workspace to the new backend.
func (m *migration) migrateWorkspace(ctx context.Context, p *workspacePair) (diags hcl.Diagnostics) {
	if p.needsCopy() {
		diags = m.createAndCopy(ctx, p)
	} else {
		diags = m.passOver(ctx, p)
	}
	if diags.HasErrors() {
		return diags
	}
	if !slices.Contains(m.existing, p.to) {
		m.existing = append(m.existing, p.to)
	}
	if m.fromImplied && !p.ours.IsBlank() {
		m.copied = append(m.copied, p.source.Location())
	}
	return diags
}

// passOver deals with a workspace that has nothing to copy.
func (m *migration) passOver(ctx context.Context, p *workspacePair) hcl.Diagnostics {
	// An earlier try may have died with its copy made and both locks held, and no later command here uses the source.
	for _, side := range []*store.Store{p.source, p.target} {
		if side == nil {
			continue
		}
		if err := side.Tidy(ctx, m.states.Access()); err != nil {
			return diag.FromErr("Cannot clear up after an earlier run in the workspace "+p.from, err)
		}
	}
	if p.target == nil {
		return m.states.Workspaces.create(ctx, m.target, p.to, nil)
	}
	if err := p.source.InFlight().CopyTo(ctx, p.target.InFlight()); err != nil {
		return diag.FromErr("Cannot copy the workspace "+p.from, err)
	}
	if p.ours.IsBlank() {
		return nil
	}
	if !p.targetIsAhead() { // protection can change while the state does not
		return diag.FromErr("Cannot copy the workspace "+p.from, protection.Merge(ctx, p.source, p.target, p.ours))
	}
	return diag.Warnf(diag.Nowhere(), "The new backend is ahead",
		"%s holds a later version of the workspace %s (serial %d against %d), and keeps it. "+
			"To go back to the older one, use `loam state push -force`.",
		p.target.Location(), p.from, p.theirs.Serial, p.ours.Serial)
}

func (m *migration) createAndCopy(ctx context.Context, p *workspacePair) (diags hcl.Diagnostics) {
	if p.target == nil {
		diags = m.create(ctx, p)
		if diags.HasErrors() {
			return diags
		}
	}
	if err := m.copy(ctx, p); err != nil {
		return diags.Extend(diag.FromErr("Cannot copy the workspace "+p.from, err))
	}
	m.options.Say("Copied the workspace %s to %s, and checked the copy.", p.from, p.target.Location())
	return diags
}

func (m *migration) create(ctx context.Context, p *workspacePair) (diags hcl.Diagnostics) {
	if creator, ok := m.target.(backend.Creator); ok {
		if err := creator.Create(ctx, p.to); err != nil {
			return diag.FromErr("Cannot create the workspace "+p.to, err)
		}
	}
	p.target, diags = m.states.workspaceStore(ctx, m.target, p.to)
	return diags
}

// copy writes the source's state to the target under both locks, and reads it back.
func (m *migration) copy(ctx context.Context, p *workspacePair) (err error) {
	access := m.states.Access()
	source, err := p.source.Open(ctx, access)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, source.Close(ctx)) }()
	access.Overwrite = true
	target, err := p.target.Open(ctx, access)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, target.Close(ctx)) }()

	ours, theirs := source.State(), target.State()
	if p.theirs != nil && !state.SameContent(theirs, p.theirs) {
		return fmt.Errorf("%s has changed since it was first read", p.target.Location())
	}
	if !theirs.IsBlank() && !state.SameContent(theirs, ours) {
		if err := m.keep(ctx, p, theirs); err != nil {
			return fmt.Errorf("keep the state that is to be replaced: %w", err)
		}
	}
	if err := statemove.CopyNotes(ctx, p.source, p.target); err != nil {
		return err
	}
	if err := p.source.InFlight().CopyTo(ctx, p.target.InFlight()); err != nil {
		return err
	}
	if err := protection.Copy(ctx, p.source, p.target, ours); err != nil {
		return err
	}
	if err := target.Replace(ctx, ours); err != nil {
		return err
	}
	copied, err := p.target.Read(ctx)
	if err != nil {
		return err
	}
	sameLineage := ours.Lineage == "" || copied.Lineage == ours.Lineage
	if !sameLineage || !state.SameContent(copied, ours) {
		return fmt.Errorf("%s does not give back what was written to it", p.target.Location())
	}
	return nil
}

// keep saves a state that the migration overwrites, encrypted if states are.
func (m *migration) keep(ctx context.Context, p *workspacePair, replaced *state.State) (err error) {
	codec, diags := m.states.StateCodec(ctx)
	if diags.HasErrors() {
		return diags
	}
	data := replaced.Encode()
	if codec != nil {
		data, err = codec.Seal(data)
		if err != nil {
			return err
		}
	}
	path, err := p.target.KeepCopy(fmt.Sprintf("%s.%d.backup", p.to, time.Now().UnixMilli()), data)
	if err != nil {
		return err
	}
	m.options.Say("The state that the workspace %s had there is kept in %s.", p.to, path)
	return nil
}

// retireLocalStates turns the files that were copied into their own backups, so that nobody takes them for current.
func (m *migration) retireLocalStates() (diags hcl.Diagnostics) {
	for _, path := range m.copied {
		err := m.states.options.Disk.Rename(path, path+".backup")
		diags = diags.Extend(diag.FromErr("The old local state is still in place", err))
	}
	return diag.AsWarnings(diags)
}
