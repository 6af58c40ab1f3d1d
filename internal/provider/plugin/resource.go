package plugin

import (
	"context"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/addr"
	"loam/internal/provider"
	"loam/internal/provider/plugin/wire"
	"loam/internal/provider/schema"
)

func (c *client) Upgrade(ctx context.Context, typeName string, stored provider.Stored) (provider.Object, hcl.Diagnostics) {
	k := c.about(addr.Managed, typeName)
	k.refuseNewer("schema", stored.Version, k.schema.Version)
	request := &wire.UpgradeResourceState_Request{
		TypeName: typeName, Version: stored.Version, RawState: &wire.RawState{Json: stored.JSON, Flatmap: stored.Flat},
	}
	var answer wire.UpgradeResourceState_Response
	answered := k.send(ctx, "UpgradeResourceState", request, &answer)
	if answered && k.failed() && stored.Version == k.schema.Version {
		// A provider may drop an attribute without a new schema version. Most then skip it in old objects, but not all.
		if pruned, changed := schema.Prune(stored.JSON, k.schema.Block.Type()); changed {
			k.diags, request.RawState.Json = nil, pruned
			k.send(ctx, "UpgradeResourceState", request, &answer)
		}
	}
	if k.failed() {
		return provider.Object{}, k.diags
	}
	object := provider.Object{
		Value: k.decodeObject(answer.UpgradedState), Private: stored.Private,
		Identity: k.upgradeIdentity(ctx, typeName, stored),
	}
	if !k.failed() && object.Value.IsNull() { // which would read as an object that is gone
		k.errorf("Provider lost an object",
			"The %s turned a stored %s into nothing. Report this to its maintainers, "+
				"and select the version that wrote the state.", c.conn.name, typeName)
	}
	return object, k.diags
}

func (k *call) upgradeIdentity(ctx context.Context, typeName string, stored provider.Stored) cty.Value {
	identity := k.schema.Identity
	if identity == nil || len(stored.Identity) == 0 {
		return cty.NilVal
	}
	if stored.IdentityVersion == identity.Version {
		if v, err := decodeValue(&wire.DynamicValue{Json: stored.Identity}, identity.Block.Type()); err == nil &&
			!v.IsNull() {
			return v
		} else if err == nil {
			return cty.NilVal
		}
	}
	k.refuseNewer("identity", stored.IdentityVersion, identity.Version)
	var answer wire.UpgradeResourceIdentity_Response
	k.send(ctx, "UpgradeResourceIdentity", &wire.UpgradeResourceIdentity_Request{
		TypeName: typeName, Version: stored.IdentityVersion, RawIdentity: &wire.RawState{Json: stored.Identity},
	}, &answer)
	return k.decodeIdentity(answer.UpgradedIdentity)
}

func (k *call) refuseNewer(what string, stored, current int64) {
	if stored > current && !k.failed() {
		k.errorf("Object written by a newer provider",
			"The state has this object at %s version %d, and the selected %s knows only up to %d. "+
				"Allow the newer version of the provider and run \"loam init -upgrade\".", what, stored, k.conn.name, current)
	}
}

func (c *client) Move(ctx context.Context, req provider.MoveRequest) (provider.Object, hcl.Diagnostics) {
	k := c.about(addr.Managed, req.Type)
	if !c.able.GetMoveResourceState() {
		k.errorf("Provider cannot move between types",
			"The %s cannot turn a %s into a %s. Use a removed block and an import block instead.", c.conn.name,
			req.FromType, req.Type)
	}
	request := &wire.MoveResourceState_Request{
		SourceProviderAddress: req.FromProvider.String(), SourceTypeName: req.FromType, SourceSchemaVersion: req.From.Version,
		SourceState: &wire.RawState{Json: req.From.JSON, Flatmap: req.From.Flat}, SourcePrivate: req.From.Private,
		SourceIdentitySchemaVersion: req.From.IdentityVersion, TargetTypeName: req.Type,
	}
	if len(req.From.Identity) > 0 {
		request.SourceIdentity = &wire.RawState{Json: req.From.Identity}
	}
	var answer wire.MoveResourceState_Response
	k.send(ctx, "MoveResourceState", request, &answer)
	object := k.object(answer.TargetState, answer.TargetPrivate, answer.TargetIdentity)
	if !k.failed() && object.Value.IsNull() {
		k.errorf("Provider lost an object",
			"The %s turned a %s into nothing, not into a %s. Use a removed block and an import block instead.",
			c.conn.name, req.FromType, req.Type)
	}
	return object, k.diags
}

func (k *call) object(value *wire.DynamicValue, private []byte, identity *wire.ResourceIdentityData) provider.Object {
	return provider.Object{Value: k.decodeObject(value), Private: private, Identity: k.decodeIdentity(identity)}
}

func (c *client) Read(
	ctx context.Context, typeName string, current provider.Object, meta cty.Value,
) (provider.Object, hcl.Diagnostics) {
	k := c.about(addr.Managed, typeName)
	var answer wire.ReadResource_Response
	k.send(ctx, "ReadResource", &wire.ReadResource_Request{
		TypeName: typeName, CurrentState: k.encodeObject(current.Value), Private: current.Private,
		CurrentIdentity: k.encodeIdentity(current.Identity),
		ProviderMeta:    k.encodeMeta(meta), ClientCapabilities: ourCapabilities(),
	}, &answer)
	if k.failed() { // an object that could not be read is not gone
		return current, k.diags
	}
	object := k.object(answer.NewState, answer.Private, answer.NewIdentity)
	object.Value = k.schema.Block.Normalize(object.Value)
	return object, k.diags
}

func (c *client) Plan(ctx context.Context, req provider.PlanRequest) (provider.Planned, hcl.Diagnostics) {
	k := c.about(addr.Managed, req.Type)
	if req.Proposed.IsNull() && !c.able.GetPlanDestroy() {
		return provider.Planned{Object: provider.Object{
			Value: cty.NullVal(k.schema.Block.Type()), Private: req.Prior.Private,
		}}, k.diags
	}
	var answer wire.PlanResourceChange_Response
	k.send(ctx, "PlanResourceChange", &wire.PlanResourceChange_Request{
		TypeName: req.Type, PriorState: k.encodeObject(req.Prior.Value), PriorPrivate: req.Prior.Private,
		PriorIdentity:    k.encodeIdentity(req.Prior.Identity),
		ProposedNewState: k.encodeObject(req.Proposed), Config: k.encodeObject(req.Config),
		PlannedPrivate: req.PlannedPrivate, ProviderMeta: k.encodeMeta(req.Meta), ClientCapabilities: ourCapabilities(),
	}, &answer)
	planned := provider.Planned{
		Object: k.object(answer.PlannedState, answer.PlannedPrivate, answer.PlannedIdentity), Legacy: answer.LegacyTypeSystem,
	}
	for _, path := range answer.RequiresReplace {
		planned.RequiresReplace = append(planned.RequiresReplace, decodePath(path))
	}
	return planned, k.diags
}

func (c *client) Apply(ctx context.Context, req provider.ApplyRequest) (provider.Applied, hcl.Diagnostics) {
	k := c.about(addr.Managed, req.Type)
	var answer wire.ApplyResourceChange_Response
	answered := k.send(context.WithoutCancel(ctx), "ApplyResourceChange", &wire.ApplyResourceChange_Request{
		TypeName: req.Type, PriorState: k.encodeObject(req.Prior), Config: k.encodeObject(req.Config),
		ProviderMeta: k.encodeMeta(req.Meta),
		PlannedState: k.encodeObject(req.Planned.Value), PlannedPrivate: req.Planned.Private,
		PlannedIdentity: k.encodeIdentity(req.Planned.Identity),
	}, &answer)
	if !answered {
		return provider.Applied{}, k.diags
	}
	applied := provider.Applied{
		Object: k.object(answer.NewState, answer.Private, answer.NewIdentity), Legacy: answer.LegacyTypeSystem,
	}
	return applied, k.diags
}

func (c *client) Import(ctx context.Context, typeName, id string, identity cty.Value) ([]provider.Imported, hcl.Diagnostics) {
	k := c.about(addr.Managed, typeName)
	if identity != cty.NilVal && k.schema.Identity == nil && !k.failed() {
		k.errorf("Resource type has no identity",
			"The %s cannot find a %s by identity. Import it by its ID.", c.conn.name, typeName)
	}
	var answer wire.ImportResourceState_Response
	k.send(ctx, "ImportResourceState", &wire.ImportResourceState_Request{
		TypeName: typeName, Id: id, Identity: k.encodeIdentity(identity), ClientCapabilities: ourCapabilities(),
	}, &answer)
	var found []provider.Imported
	for _, m := range answer.ImportedResources {
		each := c.about(addr.Managed, m.TypeName)
		if !each.failed() {
			found = append(found, provider.Imported{Type: m.TypeName, Object: each.object(m.State, m.Private, m.Identity)})
		}
		k.diags = append(k.diags, each.diags...)
	}
	if k.failed() {
		return nil, k.diags
	}
	return found, k.diags
}
