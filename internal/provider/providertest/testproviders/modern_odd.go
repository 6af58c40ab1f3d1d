package main

import (
	"context"
	"log"
	"os"

	p "github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6/tf6server"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"
	"github.com/zclconf/go-cty/cty/msgpack"
)

// odd is the provider modern with no SDK between it and the protocol, so that it can give answers that an SDK would stop.
type odd struct {
	p.ProviderServer // nil, for the calls that no test makes
	cloud            *cloud
	quirk            string
}

var (
	oddDisks = cty.List(cty.EmptyObject)
	oddType  = cty.Object(map[string]cty.Type{"name": cty.String, "password": cty.String, "ratio": cty.Number, "disk": oddDisks})
)

func serveOdd(c *cloud) {
	server := func() p.ProviderServer { return odd{cloud: c, quirk: os.Getenv("MODERN_ODD")} }
	if err := tf6server.Serve("example.com/test/modern", server); err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func decodeOdd(v *p.DynamicValue) cty.Value { return must(msgpack.Unmarshal(v.MsgPack, oddType)) }

func encodeOdd(v cty.Value) *p.DynamicValue {
	return &p.DynamicValue{MsgPack: must(msgpack.Marshal(v, oddType))}
}

func with(object cty.Value, name string, value cty.Value) cty.Value {
	values := object.AsValueMap()
	values[name] = value
	return cty.ObjectVal(values)
}

// measured gives an object the ratio 0.1 as a float64 has it, which is not quite what the state's text says.
func measured(object cty.Value) cty.Value { return with(object, "ratio", cty.NumberFloatVal(0.1)) }

func (odd) GetProviderSchema(context.Context, *p.GetProviderSchemaRequest) (*p.GetProviderSchemaResponse, error) {
	thing := &p.Schema{Block: &p.SchemaBlock{
		Attributes: []*p.SchemaAttribute{
			{Name: "name", Type: tftypes.String, Required: true},
			{Name: "password", Type: tftypes.String, Optional: true, WriteOnly: true},
			{Name: "ratio", Type: tftypes.Number, Computed: true},
		},
		BlockTypes: []*p.SchemaNestedBlock{{TypeName: "disk", Nesting: p.SchemaNestedBlockNestingModeList, Block: &p.SchemaBlock{}}},
	}}
	return &p.GetProviderSchemaResponse{
		Provider: &p.Schema{Block: &p.SchemaBlock{}}, ResourceSchemas: map[string]*p.Schema{"modern_thing": thing, "modern_part": thing},
	}, nil
}

func (odd) GetResourceIdentitySchemas(
	context.Context, *p.GetResourceIdentitySchemasRequest,
) (*p.GetResourceIdentitySchemasResponse, error) {
	return &p.GetResourceIdentitySchemasResponse{}, nil
}

func (odd) ValidateProviderConfig(context.Context, *p.ValidateProviderConfigRequest) (*p.ValidateProviderConfigResponse, error) {
	return &p.ValidateProviderConfigResponse{}, nil
}

func (o odd) ConfigureProvider(context.Context, *p.ConfigureProviderRequest) (*p.ConfigureProviderResponse, error) {
	return &p.ConfigureProviderResponse{}, o.cloud.configure("")
}

func (odd) ValidateResourceConfig(context.Context, *p.ValidateResourceConfigRequest) (*p.ValidateResourceConfigResponse, error) {
	return &p.ValidateResourceConfigResponse{}, nil
}

func (o odd) UpgradeResourceState(_ context.Context, req *p.UpgradeResourceStateRequest) (*p.UpgradeResourceStateResponse, error) {
	object := must(ctyjson.Unmarshal(req.RawState.JSON, oddType))
	switch o.quirk {
	case "leak":
		object = with(object, "password", cty.StringVal("leaked"))
	case "unknown-upgrade":
		object = with(object, "name", cty.UnknownVal(cty.String))
	}
	return &p.UpgradeResourceStateResponse{UpgradedState: encodeOdd(object)}, nil
}

func (o odd) ReadResource(_ context.Context, req *p.ReadResourceRequest) (*p.ReadResourceResponse, error) {
	object := measured(decodeOdd(req.CurrentState))
	if o.quirk == "unknown-read" {
		object = with(object, "name", cty.UnknownVal(cty.String))
	}
	return &p.ReadResourceResponse{NewState: encodeOdd(object), Private: req.Private}, nil
}

func (o odd) PlanResourceChange(_ context.Context, req *p.PlanResourceChangeRequest) (*p.PlanResourceChangeResponse, error) {
	object := decodeOdd(req.ProposedNewState)
	if password := object.GetAttr("password"); !password.IsNull() {
		if err := o.cloud.log("proposed %s", password.AsString()); err != nil {
			return nil, err
		}
	}
	answer := &p.PlanResourceChangeResponse{
		PlannedState:   encodeOdd(measured(with(object, "password", cty.NullVal(cty.String)))),
		PlannedPrivate: []byte(object.GetAttr("name").AsString()),
	}
	if o.quirk == "missing-path" {
		answer.RequiresReplace = append(answer.RequiresReplace, tftypes.NewAttributePath().WithAttributeName("disk").WithElementKeyInt(5))
	}
	return answer, nil
}

func (o odd) ApplyResourceChange(_ context.Context, req *p.ApplyResourceChangeRequest) (*p.ApplyResourceChangeResponse, error) {
	object := decodeOdd(req.PlannedState)
	answer := &p.ApplyResourceChangeResponse{Private: req.PlannedPrivate}
	var err error
	switch {
	case o.quirk == "unknown-apply":
		object = cty.UnknownVal(oddType)
	case o.quirk == "leak":
		object = with(decodeOdd(req.PriorState), "password", cty.StringVal("leaked"))
		answer.Diagnostics = []*p.Diagnostic{{Severity: p.DiagnosticSeverityError, Summary: "Refused"}}
	case object.IsNull():
		err = o.cloud.log("delete with the private data of %s", req.PlannedPrivate)
	default:
		object = with(object, "disk", cty.NullVal(oddDisks))
	}
	answer.NewState = encodeOdd(object)
	return answer, err
}

func (odd) ImportResourceState(_ context.Context, req *p.ImportResourceStateRequest) (*p.ImportResourceStateResponse, error) {
	object := encodeOdd(with(must(ctyjson.Unmarshal([]byte("{}"), oddType)), "name", cty.StringVal(req.ID)))
	return &p.ImportResourceStateResponse{ImportedResources: []*p.ImportedResource{
		{TypeName: "modern_thing", State: object}, {TypeName: "modern_part", State: object},
	}}, nil
}
