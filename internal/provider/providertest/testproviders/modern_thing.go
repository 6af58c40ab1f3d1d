package main

import (
	"context"
	"encoding/json"
	"path/filepath"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/list"
	listschema "github.com/hashicorp/terraform-plugin-framework/list/schema"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/identityschema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringdefault"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
)

// thing is the resource and the list resource modern_thing.
type thing struct{ *cloud }

type thingIdentity struct {
	ID string `tfsdk:"id"`
}

// attributes is a configuration, plan or state.
type attributes interface {
	GetAttribute(ctx context.Context, at path.Path, target any) diag.Diagnostics
}

func textAt(ctx context.Context, from attributes, name string) types.String {
	var value types.String
	from.GetAttribute(ctx, path.Root(name), &value) // null, if the whole object is
	return value
}

func thingFaults(ctx context.Context, from attributes) faults {
	get := func(name string) string { return textAt(ctx, from, name).ValueString() }
	return faults{get("name"), get("fail_on"), get("panic_on"), get("wait_on"), ctx.Done()}
}

func thingObject(ctx context.Context, from attributes) object {
	return object{textAt(ctx, from, "name").ValueString(), textAt(ctx, from, "value").ValueStringPointer()}
}

func setThing(
	ctx context.Context, set func(context.Context, path.Path, any) diag.Diagnostics, id string, o object,
) diag.Diagnostics {
	diags := set(ctx, path.Root("id"), id)
	diags.Append(set(ctx, path.Root("name"), o.Name)...)
	diags.Append(set(ctx, path.Root("value"), o.Value)...)
	return diags
}

func (thing) Metadata(_ context.Context, _ resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = "modern_thing"
}

func (thing) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	text := schema.StringAttribute{Optional: true}
	resp.Schema = schema.Schema{
		Version: 1,
		Attributes: map[string]schema.Attribute{
			"id": schema.StringAttribute{
				Computed: true, PlanModifiers: []planmodifier.String{stringplanmodifier.UseStateForUnknown()},
			},
			"name": schema.StringAttribute{
				Required: true, PlanModifiers: []planmodifier.String{stringplanmodifier.RequiresReplace()},
			},
			"value": text, "fail_on": text, "panic_on": text, "wait_on": text,
			"secret":   schema.StringAttribute{Optional: true, Sensitive: true},
			"password": schema.StringAttribute{Optional: true, WriteOnly: true},
			"settings": schema.SingleNestedAttribute{Optional: true, Attributes: map[string]schema.Attribute{
				"size":  schema.Int64Attribute{Optional: true},
				"token": schema.StringAttribute{Optional: true, Sensitive: true},
			}},
			"rules": schema.ListNestedAttribute{Optional: true,
				NestedObject: schema.NestedAttributeObject{Attributes: map[string]schema.Attribute{
					"port": schema.Int64Attribute{Required: true},
					"protocol": schema.StringAttribute{
						Optional: true, Computed: true, Default: stringdefault.StaticString("tcp"),
					},
				}}},
		},
		Blocks: map[string]schema.Block{"disk": schema.ListNestedBlock{NestedObject: schema.NestedBlockObject{
			Attributes: map[string]schema.Attribute{"size": schema.Int64Attribute{Required: true}},
		}}},
	}
}

func (thing) IdentitySchema(_ context.Context, _ resource.IdentitySchemaRequest, resp *resource.IdentitySchemaResponse) {
	resp.IdentitySchema.Attributes = map[string]identityschema.Attribute{
		"id": identityschema.StringAttribute{RequiredForImport: true},
	}
}

func (thing) ValidateConfig(ctx context.Context, req resource.ValidateConfigRequest, resp *resource.ValidateConfigResponse) {
	if strings.Contains(textAt(ctx, req.Config, "name").ValueString(), "/") {
		resp.Diagnostics.AddAttributeError(path.Root("name"), "Bad name", "A name has no slash.")
	}
}

func (t thing) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	failed(&resp.Diagnostics, t.step("plan", thingFaults(ctx, req.Plan)))
	if speaksNextProtocol() {
		planDefaultDisk(ctx, req, resp)
	}
}

func (t thing) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	o := thingObject(ctx, req.Plan)
	id, err := t.create(o, thingFaults(ctx, req.Plan))
	failed(&resp.Diagnostics, err)
	if id == "" {
		return
	}
	if password := textAt(ctx, req.Config, "password"); !password.IsNull() {
		failed(&resp.Diagnostics, t.log("password of %d bytes", len(password.ValueString())))
	}
	if label := textAt(ctx, req.ProviderMeta, "label"); !label.IsNull() {
		failed(&resp.Diagnostics, t.log("meta %s", label.ValueString()))
	}
	resp.State.Raw = req.Plan.Raw
	resp.Diagnostics.Append(setThing(ctx, resp.State.SetAttribute, id, o)...)
	resp.Diagnostics.Append(resp.Identity.Set(ctx, thingIdentity{id})...)
	resp.Diagnostics.Append(resp.Private.SetKey(ctx, "made", []byte("true"))...)
}

func (t thing) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	id := textAt(ctx, req.State, "id").ValueString()
	o, err := t.read(id, thingFaults(ctx, req.State))
	resp.Diagnostics.Append(resp.Identity.Set(ctx, thingIdentity{id})...)
	switch {
	case failed(&resp.Diagnostics, err):
	case o == nil:
		resp.State.RemoveResource(ctx)
	default:
		resp.Diagnostics.Append(setThing(ctx, resp.State.SetAttribute, id, *o)...)
	}
}

func (t thing) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	id := textAt(ctx, req.State, "id").ValueString()
	if !failed(&resp.Diagnostics, t.update(id, thingObject(ctx, req.Plan), thingFaults(ctx, req.Plan))) {
		resp.State.Raw = req.Plan.Raw
		resp.Diagnostics.Append(resp.Identity.Set(ctx, thingIdentity{id})...)
	}
}

func (t thing) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	failed(&resp.Diagnostics, t.delete(textAt(ctx, req.State, "id").ValueString(), thingFaults(ctx, req.State)))
}

// ImportState fails if the ID begins with "fail:", with the rest of it for an error.
func (thing) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	if words, fails := strings.CutPrefix(req.ID, "fail:"); fails {
		resp.Diagnostics.AddError("Cannot import", words)
		return
	}
	resource.ImportStatePassthroughWithIdentity(ctx, path.Root("id"), path.Root("id"), req, resp)
}

// restore fills a state from the JSON of an older or foreign object, and returns its ID.
func restore(ctx context.Context, stored []byte, state *tfsdk.State, diags *diag.Diagnostics) string {
	var old struct {
		ID, Name    string
		Text, Value *string
	}
	failed(diags, json.Unmarshal(stored, &old))
	if old.Text != nil {
		old.Value = old.Text
	}
	state.Raw = tftypes.NewValue(state.Schema.Type().TerraformType(ctx), nil)
	diags.Append(setThing(ctx, state.SetAttribute, old.ID, object{old.Name, old.Value})...)
	return old.ID
}

func (thing) UpgradeState(context.Context) map[int64]resource.StateUpgrader {
	return map[int64]resource.StateUpgrader{0: {StateUpgrader: func(
		ctx context.Context, req resource.UpgradeStateRequest, resp *resource.UpgradeStateResponse,
	) {
		restore(ctx, req.RawState.JSON, &resp.State, &resp.Diagnostics)
	}}}
}

func (thing) MoveState(context.Context) []resource.StateMover {
	return []resource.StateMover{{StateMover: func(
		ctx context.Context, req resource.MoveStateRequest, resp *resource.MoveStateResponse,
	) {
		if req.SourceTypeName == "legacy_thing" {
			id := restore(ctx, req.SourceRawState.JSON, &resp.TargetState, &resp.Diagnostics)
			resp.Diagnostics.Append(resp.TargetIdentity.Set(ctx, thingIdentity{id})...)
		}
	}}}
}

func (thing) ListResourceConfigSchema(
	_ context.Context, _ list.ListResourceSchemaRequest, resp *list.ListResourceSchemaResponse,
) {
	resp.Schema.Attributes = map[string]listschema.Attribute{"prefix": listschema.StringAttribute{Optional: true}}
}

func (t thing) List(ctx context.Context, req list.ListRequest, stream *list.ListResultsStream) {
	files, _ := filepath.Glob(t.path(textAt(ctx, req.Config, "prefix").ValueString() + "*.json")) // a bad pattern finds nothing
	stream.Results = func(yield func(list.ListResult) bool) {
		for _, file := range files {
			id := strings.TrimSuffix(filepath.Base(file), ".json")
			result := req.NewListResult(ctx)
			if o, err := t.find(id); !failed(&result.Diagnostics, err) {
				result.DisplayName = o.Name
				result.Diagnostics.Append(result.Identity.Set(ctx, thingIdentity{id})...)
				result.Diagnostics.Append(setThing(ctx, result.Resource.SetAttribute, id, *o)...)
			}
			if !yield(result) {
				return
			}
		}
	}
}
