package plugin

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"loam/internal/addr"
	"loam/internal/provider"
	"loam/internal/provider/plugin/wire"
	"loam/internal/version"
)

// client is provider.Provider over a connection. Its calls about managed resources are in resource.go.
//
// A call ends when its context does, but for those that change something: their outcome must be heard.
type client struct {
	factory *factory
	conn    *connection
	schemas *schemas
	able    *wire.ServerCapabilities
	// accepted is the last configuration of which the process had nothing to say.
	accepted atomic.Pointer[cty.Value]
}

func ourCapabilities() *wire.ClientCapabilities {
	return &wire.ClientCapabilities{WriteOnlyAttributesAllowed: true, StorePlannedPrivate: true, ComputedBlocksAllowed: true}
}

// Stop ignores the answer: a provider that cannot stop goes on, and that is all that the answer could say.
func (c *client) Stop(ctx context.Context) {
	_ = c.conn.invoke(ctx, "StopProvider", &emptypb.Empty{}, &emptypb.Empty{})
}

func (c *client) Lost() bool { return c.conn.lost() }

func (c *client) Close() { c.conn.close() }

func (c *client) ValidateProvider(ctx context.Context, config cty.Value) hcl.Diagnostics {
	if last := c.accepted.Load(); last != nil && last.RawEquals(config) {
		return nil
	}
	k := c.begin(pieceKey{kind: kindConfig}, "configuration")
	encoded := k.encodeObject(config)
	name, verdicts := c.acceptanceOf(config, encoded.GetMsgpack())
	if verdicts != nil {
		if _, accepted := verdicts.Load(name); accepted {
			return k.diags
		}
	}
	k.send(ctx, "ValidateProviderConfig", &wire.ValidateProviderConfig_Request{Config: encoded},
		&wire.ValidateProviderConfig_Response{})
	if len(k.diags) > 0 {
		return k.diags
	}
	c.accepted.Store(&config)
	if verdicts != nil {
		verdicts.Store(name, nil)
	}
	return nil
}

func (c *client) Configure(ctx context.Context, config cty.Value) hcl.Diagnostics {
	k := c.begin(pieceKey{kind: kindConfig}, "configuration")
	k.send(ctx, "ConfigureProvider", &wire.ConfigureProvider_Request{
		TerraformVersion: version.Language, Config: k.encodeObject(config), ClientCapabilities: ourCapabilities(),
	}, &wire.ConfigureProvider_Response{})
	return k.diags
}

func (c *client) Validate(ctx context.Context, mode addr.Mode, typeName string, config cty.Value) hcl.Diagnostics {
	k := c.about(mode, typeName)
	encoded := k.encodeObject(config)
	var method string
	var request proto.Message
	switch mode {
	case addr.Managed:
		method, request = "ValidateResourceConfig", &wire.ValidateResourceConfig_Request{
			TypeName: typeName, Config: encoded, ClientCapabilities: ourCapabilities(),
		}
	case addr.Data:
		method, request = "ValidateDataResourceConfig", &wire.ValidateDataResourceConfig_Request{TypeName: typeName,
			Config: encoded}
	case addr.Ephemeral:
		method = "ValidateEphemeralResourceConfig"
		request = &wire.ValidateEphemeralResourceConfig_Request{TypeName: typeName, Config: encoded}
	case addr.Action:
		method, request = "ValidateActionConfig", &wire.ValidateActionConfig_Request{ActionType: typeName, Config: encoded}
	case addr.List:
		method, request = "ValidateListResourceConfig", &wire.ValidateListResourceConfig_Request{
			TypeName: typeName, Config: encoded, IncludeResourceObject: k.encode(cty.NilVal, cty.Bool),
			Limit: k.encode(cty.NilVal, cty.Number),
		}
	}
	k.send(ctx, method, request, &wire.ValidateResourceConfig_Response{}) // the five answers have one shape
	return k.diags
}

func (c *client) ReadData(ctx context.Context, typeName string, config, meta cty.Value) (cty.Value, hcl.Diagnostics) {
	k := c.about(addr.Data, typeName)
	var answer wire.ReadDataSource_Response
	k.send(ctx, "ReadDataSource", &wire.ReadDataSource_Request{
		TypeName: typeName, Config: k.encodeObject(config), ProviderMeta: k.encodeMeta(meta),
		ClientCapabilities: ourCapabilities(),
	}, &answer)
	value := k.decodeObject(answer.State)
	return value, k.diags
}

func (c *client) OpenEphemeral(
	ctx context.Context, typeName string, config cty.Value,
) (cty.Value, provider.Lease, hcl.Diagnostics) {
	k := c.about(addr.Ephemeral, typeName)
	var answer wire.OpenEphemeralResource_Response
	k.send(context.WithoutCancel(ctx), "OpenEphemeralResource", &wire.OpenEphemeralResource_Request{
		TypeName: typeName, Config: k.encodeObject(config), ClientCapabilities: ourCapabilities(),
	}, &answer)
	value := k.decodeObject(answer.Result)
	return value, provider.Lease{Private: answer.Private, RenewAt: decodeTime(answer.RenewAt)}, k.diags
}

func (c *client) RenewEphemeral(
	ctx context.Context, typeName string, lease provider.Lease,
) (provider.Lease, hcl.Diagnostics) {
	k := c.about(addr.Ephemeral, typeName)
	var answer wire.RenewEphemeralResource_Response
	k.send(context.WithoutCancel(ctx), "RenewEphemeralResource",
		&wire.RenewEphemeralResource_Request{TypeName: typeName, Private: lease.Private}, &answer)
	if answer.Private != nil {
		lease.Private = answer.Private
	}
	lease.RenewAt = decodeTime(answer.RenewAt)
	return lease, k.diags
}

func (c *client) CloseEphemeral(ctx context.Context, typeName string, lease provider.Lease) hcl.Diagnostics {
	k := c.about(addr.Ephemeral, typeName)
	k.send(context.WithoutCancel(ctx), "CloseEphemeralResource",
		&wire.CloseEphemeralResource_Request{TypeName: typeName, Private: lease.Private},
		&wire.CloseEphemeralResource_Response{})
	return k.diags
}

func decodeTime(m *timestamppb.Timestamp) time.Time {
	if m == nil {
		return time.Time{}
	}
	return m.AsTime()
}

func (c *client) PlanAction(ctx context.Context, typeName string, config cty.Value) hcl.Diagnostics {
	k := c.about(addr.Action, typeName)
	k.send(ctx, "PlanAction",
		&wire.PlanAction_Request{ActionType: typeName, Config: k.encodeObject(config), ClientCapabilities: ourCapabilities()},
		&wire.PlanAction_Response{})
	return k.diags
}

func (c *client) InvokeAction(ctx context.Context, typeName string, config cty.Value, progress func(string)) hcl.Diagnostics {
	k := c.about(addr.Action, typeName)
	var event wire.InvokeAction_Event
	completed := false
	request := &wire.InvokeAction_Request{
		ActionType: typeName, Config: k.encodeObject(config), ClientCapabilities: ourCapabilities(),
	}
	k.stream(context.WithoutCancel(ctx), "InvokeAction", request, &event, func() bool {
		if p := event.GetProgress(); p != nil {
			progress(p.Message)
		}
		k.report(event.GetCompleted().GetDiagnostics())
		completed = event.GetCompleted() != nil
		return !completed
	})
	if !completed && !k.failed() {
		k.unanswered("InvokeAction", errors.New("it never said that the action had ended"))
	}
	return k.diags
}

func (c *client) List(ctx context.Context, req provider.ListRequest, found func(provider.Listed)) hcl.Diagnostics {
	k, listed := c.about(addr.List, req.Type), c.about(addr.Managed, req.Type)
	var event wire.ListResource_Event
	var count int64
	request := &wire.ListResource_Request{
		TypeName: req.Type, Config: k.encodeObject(req.Config), IncludeResourceObject: req.IncludeResource, Limit: req.Limit,
	}
	k.stream(ctx, "ListResource", request, &event, func() bool {
		k.report(event.Diagnostic)
		if k.failed() || event.Identity == nil { // an event may carry diagnostics alone
			return !k.failed()
		}
		result := provider.Listed{DisplayName: event.DisplayName, Identity: listed.decodeIdentity(event.Identity)}
		if req.IncludeResource && event.ResourceObject != nil {
			result.Value = listed.schema.Block.Normalize(listed.decodeObject(event.ResourceObject))
		}
		if listed.failed() {
			return false
		}
		found(result)
		count++
		return count != req.Limit
	})
	return append(k.diags, listed.diags...)
}

func (c *client) Call(ctx context.Context, name string, args []cty.Value) (cty.Value, error) {
	f := c.schemas.Functions()[name]
	switch {
	case f == nil:
		return cty.NilVal, fmt.Errorf("the %s has no function %q", c.conn.name, name)
	case c.schemas.broken[name] != nil:
		return cty.NilVal, fmt.Errorf("the %s describes %s in a way that cannot be read: %w", c.conn.name, name,
			c.schemas.broken[name])
	case len(args) < len(f.Parameters) || len(args) > len(f.Parameters) && f.Variadic == nil:
		return cty.NilVal, fmt.Errorf("%s takes %d arguments, not %d", name, len(f.Parameters), len(args))
	}
	k := &call{client: c}
	request := &wire.CallFunction_Request{Name: name}
	for i, arg := range args {
		parameter := f.Variadic
		if i < len(f.Parameters) {
			parameter = &f.Parameters[i]
		}
		request.Arguments = append(request.Arguments, k.encode(arg, parameter.Type))
		if k.failed() {
			return cty.NilVal, function.NewArgError(i, errors.New(k.diags[0].Detail))
		}
	}
	var answer wire.CallFunction_Response
	if err := c.conn.invoke(ctx, "CallFunction", request, &answer); err != nil {
		return cty.NilVal, fmt.Errorf("the %s did not answer: %w", c.conn.name, err)
	}
	if problem := answer.Error; problem != nil {
		if i := problem.FunctionArgument; i != nil && *i >= 0 && *i < int64(len(args)) {
			return cty.NilVal, function.NewArgError(int(*i), errors.New(problem.Text))
		}
		return cty.NilVal, errors.New(problem.Text)
	}
	result, err := decodeValue(answer.Result, f.Return)
	if err != nil {
		return cty.NilVal, fmt.Errorf("the %s returned a result of the wrong type: %w", c.conn.name, err)
	}
	return result, nil
}
