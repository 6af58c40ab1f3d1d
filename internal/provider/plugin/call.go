package plugin

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"
	"github.com/zclconf/go-cty/cty/msgpack"
	"google.golang.org/protobuf/proto"

	"loam/internal/addr"
	"loam/internal/diag"
	"loam/internal/mark"
	"loam/internal/parts"
	"loam/internal/provider/plugin/wire"
	"loam/internal/provider/schema"
)

// call is one exchange with a provider. It gathers diagnostics, and sends nothing once it has an error.
type call struct {
	*client
	schema *schema.Schema // of the type that the call is about; never nil
	diags  hcl.Diagnostics
	sent   []sentValue
}

type sentValue struct {
	value   cty.Value
	encoded []byte
}

// about begins a call about a type.
func (c *client) about(mode addr.Mode, typeName string) *call {
	return c.begin(pieceKey{kindOfMode(mode), typeName}, mode.Noun())
}

func (c *client) begin(key pieceKey, noun string) *call {
	found := c.schemas.get(key)
	k := &call{client: c, schema: found.Schema}
	if found.Schema == nil {
		k.schema = &schema.Schema{Block: &schema.Block{}}
		k.errorf("Unknown "+noun+" type",
			"The %s has no %s type %q. Select a version of it that has.", c.conn.name, noun, key.name)
	} else if found.err != nil {
		k.errorf("Unusable provider schema",
			"The schema that the %s has for the %s %s cannot be read: %s.", c.conn.name, noun, key.name, found.err)
	}
	return k
}

func (k *call) errorf(summary, detail string, args ...any) {
	k.diags = append(k.diags, diag.Errorf(diag.Nowhere(), summary, detail, args...)...)
}

func (k *call) failed() bool { return k.diags.HasErrors() }

// response is an answer that may hold diagnostics.
type response interface {
	proto.Message
	GetDiagnostics() []*wire.Diagnostic
}

// send reports whether an answer came, with errors or without.
func (k *call) send(ctx context.Context, method string, request proto.Message, answer response) bool {
	if k.failed() {
		return false
	}
	if err := k.conn.invoke(ctx, method, request, answer); err != nil {
		k.unanswered(method, err)
		return false
	}
	k.report(answer.GetDiagnostics())
	if deferrable, ok := answer.(interface{ GetDeferred() *wire.Deferred }); ok && deferrable.GetDeferred() != nil {
		k.errorf("Provider put off its answer",
			"The %s deferred %s (%s), which loam had not allowed. Apply what its configuration depends on first, "+
				"with -target.",
			k.conn.name, method, deferrable.GetDeferred().Reason)
	}
	return true
}

// stream receives each answer of a call into event, then calls more, until that returns false or the answers end.
func (k *call) stream(ctx context.Context, method string, request, event proto.Message, more func() bool) {
	if k.failed() {
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := k.conn.open(ctx, k.conn.path(method), request)
	for err == nil {
		err = stream.RecvMsg(event)
		if err == nil && !more() {
			return
		}
	}
	if !errors.Is(err, io.EOF) {
		k.unanswered(method, k.conn.explain(ctx, err))
	}
}

func (k *call) unanswered(method string, err error) {
	if _, crashed := errors.AsType[*crashError](err); crashed {
		k.errorf("Provider crashed",
			"The %s did not live to answer %s. Run the command again, "+
				"and report this to the provider's maintainers if it recurs: %s", k.conn.name, method, err)
	} else {
		k.errorf("Provider gave no answer", "The %s did not answer %s: %s.", k.conn.name, method, err)
	}
}

func (k *call) report(messages []*wire.Diagnostic) {
	k.diags = append(k.diags, decodeDiagnostics(messages)...)
}

func decodeDiagnostics(messages []*wire.Diagnostic) (diags hcl.Diagnostics) {
	for _, m := range messages {
		d := &hcl.Diagnostic{
			Severity: hcl.DiagError, Summary: m.Summary, Detail: m.Detail, Extra: diag.Extra{Path: decodePath(m.Attribute)},
		}
		if m.Severity == wire.Diagnostic_WARNING {
			d.Severity = hcl.DiagWarning
		}
		diags = append(diags, d)
	}
	return diags
}

func decodePath(m *wire.AttributePath) cty.Path {
	var path cty.Path
	for _, step := range m.GetSteps() {
		switch s := step.Selector.(type) {
		case *wire.AttributePath_Step_AttributeName:
			path = path.GetAttr(s.AttributeName)
		case *wire.AttributePath_Step_ElementKeyString:
			path = path.IndexString(s.ElementKeyString)
		case *wire.AttributePath_Step_ElementKeyInt:
			path = path.IndexInt(int(s.ElementKeyInt))
		}
	}
	return path
}

// encode sends cty.NilVal as null.
func (k *call) encode(v cty.Value, ty cty.Type) *wire.DynamicValue {
	if k.failed() {
		return nil
	}
	if v == cty.NilVal {
		v = cty.NullVal(ty)
	}
	encoded, err := msgpack.Marshal(v, ty)
	if err != nil {
		k.errorf("Value does not fit the provider's schema", "A value cannot be sent to the %s: %s.",
			k.conn.name, atPath(err))
	}
	return &wire.DynamicValue{Msgpack: encoded}
}

func (k *call) decode(m *wire.DynamicValue, ty cty.Type) cty.Value {
	v, err := decodeValue(m, ty)
	if err != nil {
		k.errorf("Unreadable answer from the provider",
			"The %s returned a value that does not fit its own schema: %s. Report this to its maintainers.",
			k.conn.name, atPath(err))
		return cty.NilVal
	}
	return v
}

func decodeValue(m *wire.DynamicValue, ty cty.Type) (v cty.Value, err error) {
	defer func() { // cty panics on NaN, and on a collection whose dynamic elements differ in type
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	switch {
	case len(m.GetMsgpack()) > 0:
		return msgpack.Unmarshal(m.Msgpack, ty)
	case len(m.GetJson()) > 0:
		return ctyjson.Unmarshal(m.Json, ty)
	}
	return cty.NullVal(ty), nil
}

func atPath(err error) string {
	if inner, ok := errors.AsType[cty.PathError](err); ok && len(inner.Path) > 0 {
		return fmt.Sprintf("at %s, %s", mark.PathString(inner.Path), err)
	}
	return err.Error()
}

// encodeObject encodes a value of the call's type. Most plans propose the prior object, which needs no second encoding.
func (k *call) encodeObject(v cty.Value) *wire.DynamicValue {
	for _, sent := range k.sent {
		if parts.Alike(sent.value, v) {
			return &wire.DynamicValue{Msgpack: sent.encoded}
		}
	}
	m := k.encode(v, k.schema.Block.Type())
	if v != cty.NilVal {
		k.sent = append(k.sent, sentValue{v, m.GetMsgpack()})
	}
	return m
}

// decodeObject decodes a value of the call's type. Most answers repeat what was sent, and need no decoding.
func (k *call) decodeObject(m *wire.DynamicValue) cty.Value {
	ty := k.schema.Block.Type()
	for _, sent := range k.sent {
		if len(sent.encoded) > 0 && bytes.Equal(sent.encoded, m.GetMsgpack()) && sent.value.Type().Equals(ty) {
			return sent.value
		}
	}
	return k.decode(m, ty)
}

func (k *call) encodeIdentity(v cty.Value) *wire.ResourceIdentityData {
	if v == cty.NilVal || v.IsNull() || k.schema.Identity == nil {
		return nil
	}
	return &wire.ResourceIdentityData{IdentityData: k.encode(v, k.schema.Identity.Block.Type())}
}

func (k *call) decodeIdentity(m *wire.ResourceIdentityData) cty.Value {
	if m.GetIdentityData() == nil || k.schema.Identity == nil {
		return cty.NilVal
	}
	if v := k.decode(m.IdentityData, k.schema.Identity.Block.Type()); v != cty.NilVal && !v.IsNull() {
		return v
	}
	return cty.NilVal
}

func (k *call) encodeMeta(v cty.Value) *wire.DynamicValue {
	if meta := k.schemas.Meta(); meta != nil {
		return k.encode(v, meta.Block.Type())
	}
	return nil
}
