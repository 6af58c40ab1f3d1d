package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"loam/internal/addr"
	"loam/internal/diag"
	"loam/internal/engine/propose"
	"loam/internal/parts"
	"loam/internal/provider"
	"loam/internal/provider/schema"
	"loam/internal/state"
)

// Actual is a real object as its provider sees it now. Its value is null if it is gone.
type Actual struct {
	provider.Object
	Marked   cty.Value     // the value, with its sensitive parts marked
	Record   *state.Object // what the state would hold of it; nil if it is gone
	Provider addr.ProviderInstance
	Process  provider.Provider
	Schema   *schema.Schema
	Type     string

	thinned bool // the last read found it gone, or a part of it
}

// Connect returns an object that has its provider and schema, and no value yet. If the provider cannot be
// configured, that has been reported, and it returns nil with no diagnostics.
func (r *Pass) Connect(at addr.Object, by addr.ProviderInstance) (*Actual, hcl.Diagnostics) {
	process, ok := r.Provider(by, at)
	if !ok {
		return nil, nil
	}
	s, diags := r.SchemaOf(r.ctx, by.Provider, at)
	if diags.HasErrors() {
		return nil, diags
	}
	return &Actual{Provider: by, Process: process, Schema: s, Type: at.Type}, nil
}

// SchemaOf finds the schema of an object that may have no block.
func (e *Engine) SchemaOf(ctx context.Context, by addr.Provider, at addr.Object) (*schema.Schema, hcl.Diagnostics) {
	schemas, diags := e.Schemas(ctx, by)
	if diags.HasErrors() {
		return nil, diags
	}
	if s := schemas.Resource(at.Mode, at.Type); s != nil {
		return s, nil
	}
	return nil, diag.Errorf(diag.Nowhere(), "Unknown type in the state",
		"The state has %s, but this release of %s has no type %q. "+
			"Go back to a release that has it, or forget the object with loam state rm.", at, by.ForDisplay(), at.Type)
}

// StoredForm is an object of the state as a provider is given it.
func StoredForm(o *state.Object) provider.Stored {
	return provider.Stored{
		Version: o.SchemaVersion, JSON: o.Attributes, Flat: o.Flat, Private: o.Private,
		IdentityVersion: o.IdentityVersion, Identity: o.Identity,
	}
}

// Read asks the provider what the object is now.
func (a *Actual) Read(ctx context.Context, meta cty.Value, sensitive []cty.Path) hcl.Diagnostics {
	now, diags := a.Process.Read(ctx, a.Type, a.Object, meta)
	diags = RedactDiagnostics(diags, a.Marked)
	if diags.HasErrors() {
		return diags
	}
	if now.Value == cty.NilVal || !now.Value.IsKnown() {
		cause := fmt.Errorf("the answer for a %s is neither a value nor null", a.Type)
		return ProtocolError(a.Provider, "Provider read no object", cause)
	}
	if !now.Value.IsWhollyKnown() {
		return ProtocolError(a.Provider, "Provider left values unknown", errors.New("every value must be known after a read"))
	}
	hasIdentity := now.Identity != cty.NilVal && !now.Identity.IsNull() && now.Identity.IsWhollyKnown()
	if !hasIdentity && !now.Value.IsNull() {
		now.Identity = a.Identity
	}
	// Numbers that are equal may differ in precision, which arithmetic shows.
	if parts.Alike(now.Value, a.Value) && a.Marked != cty.NilVal {
		now.Value = a.Value // so that only one copy stays in memory
		a.thinned = false
	} else {
		a.thinned = lacksPartOf(now.Value, a.Value)
		now.Value = propose.WithoutWriteOnly(a.Schema.Block, now.Value)
		a.Marked = Marked(a.Schema, now.Value, sensitive)
	}
	a.Object = now
	return diags
}

// Encode sets Record to base with the object in it, unless the object is gone.
func (a *Actual) Encode(base state.Object) hcl.Diagnostics {
	if a.Value.IsNull() {
		return nil
	}
	record, err := Encode(a.Schema, provider.Object{Value: a.Marked, Private: a.Private, Identity: a.Identity}, base)
	if err != nil {
		return ProtocolError(a.Provider, "Provider's object cannot be stored", err)
	}
	a.Record = record
	return nil
}

// Import finds and reads the object that an ID or an identity names. If there is none, Record stays nil.
func (a *Actual) Import(ctx context.Context, at addr.Instance, id string, identity, meta cty.Value) hcl.Diagnostics {
	objects, diags := a.Process.Import(ctx, a.Type, id, identity)
	if diags.HasErrors() {
		return diags
	}
	for _, other := range objects {
		if other.Type != a.Type {
			diags = diags.Extend(diag.Warnf(diag.Nowhere(), "Import finds an object of another type",
				"With %s, the provider finds a %s. That is not imported; give it a block and an import of its own.", at, other.Type))
		}
	}
	objects = slices.DeleteFunc(objects, func(o provider.Imported) bool { return o.Type != a.Type })
	if len(objects) > 1 {
		return diag.Errorf(diag.Nowhere(), "Import finds several objects",
			"The provider finds %d objects for %s, and an instance holds one.", len(objects), at)
	}
	if len(objects) == 0 || objects[0].Value.IsNull() {
		return diags
	}
	a.Object = objects[0].Object
	diags = diags.Extend(a.Read(ctx, meta, nil))
	if diags.HasErrors() {
		return diags
	}
	return diags.Extend(a.Encode(state.Object{Provider: a.Provider}))
}

// AsIdentity converts what an import block gives to the identity of the object's type.
func (a *Actual) AsIdentity(given cty.Value) (cty.Value, hcl.Diagnostics) {
	const invalid = "Invalid import identity"
	if a.Schema.Identity == nil {
		return given, diag.Errorf(diag.Nowhere(), invalid, "The type %s has no identity. Import it by id.", a.Type)
	}
	block := a.Schema.Identity.Block
	required := func(name string) bool { return block.Attributes[name].Required }
	optional := slices.DeleteFunc(slices.Clone(block.AttributeNames()), required)
	identity, err := convert.Convert(given, cty.ObjectWithOptionalAttrs(block.Type().AttributeTypes(), optional))
	if err != nil {
		return given, diag.Errorf(diag.Nowhere(), invalid, "This is no identity of a %s: %s.", a.Type, err)
	}
	return identity, nil
}
