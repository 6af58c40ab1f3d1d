package plan

import (
	"fmt"
	"strings"
	"sync"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"loam/internal/addr"
	"loam/internal/diag"
	"loam/internal/engine"
	"loam/internal/engine/change"
	"loam/internal/engine/event"
	"loam/internal/lang/config"
	"loam/internal/lang/eval"
	"loam/internal/lang/graph"
	"loam/internal/mark"
	"loam/internal/syntax"
)

// importing is one instance of an import block.
type importing struct {
	change.Import
	block  *config.Import // nil for the import command
	secret bool

	mayBeMissing bool // it is no error if the provider finds no object
}

// shown is what the plan says of the import.
func (w *importing) shown() *change.Import {
	if w.secret {
		return &change.Import{ID: "(sensitive value)", Generated: w.Generated}
	}
	return &w.Import
}

// imports is the part of a planner that carries out import blocks.
type imports struct {
	p *Planner

	mu     sync.Mutex
	wanted map[addr.Instance]*importing
}

func (im *imports) of(at addr.Instance) *importing {
	im.mu.Lock()
	defer im.mu.Unlock()
	return im.wanted[at]
}

// note evaluates an import block. Its target's block depends on it, and so finds what is noted here.
func (im *imports) note(m *eval.Module, n *graph.Node) bool {
	p := im.p
	expansion, ok := p.Expand(m, n)
	for _, each := range expansion.Instances {
		if !ok || m.Deferral(n) != nil {
			break
		}
		ok = im.noteInstance(m, n, each.In(m.Scope(n)))
	}
	importsNothingYet := len(expansion.Instances) == 0 || m.Deferral(n) != nil
	if ok && importsNothingYet && p.Graph.Resource(n.Import.Block) == nil {
		return p.Report(diag.Errorf(n.Import.To.Range(), "Import target is not declared",
			"The configuration has no block for %s. Add it, or remove this import block.", n.Import.Block))
	}
	return ok
}

func (im *imports) noteInstance(m *eval.Module, n *graph.Node, scope *hcl.EvalContext) bool {
	p := im.p
	for _, key := range graph.Keys(n.Import.To) {
		if deferImport(m, n, "address", key, scope) {
			return true
		}
	}
	reference, diags := eval.Address(n.Import.To, scope)
	p.Report(diags)
	if diags.HasErrors() {
		return false
	}
	target, err := addr.TargetOf(reference)
	if err != nil {
		return p.Report(diag.Errorf(n.Import.To.Range(), "Invalid import address", "%s.", err))
	}
	at := target.Instance()
	at.Module = m.Addr.Descend(at.Module.Steps()...)
	wanted := &importing{
		block: n.Import, Import: change.Import{Generated: p.options.Generated[at]}, mayBeMissing: p.options.CreateMissing,
	}
	if p.find(at) == nil { // otherwise the object has been imported already
		expr, argument := wanted.locator()
		if deferImport(m, n, argument, expr, scope) {
			return true
		}
		diags := wanted.evaluate(scope)
		p.Report(diags)
		if diags.HasErrors() {
			return false
		}
	}
	im.mu.Lock()
	other := im.wanted[at]
	im.wanted[at] = wanted
	im.mu.Unlock()
	if other != nil {
		return p.Report(diag.Errorf(n.Range, "Duplicate import",
			"%s is also the target of the import block at %s. Keep one of them.", at, other.block.Range))
	}
	return true
}

// deferImport leaves an import block to a later round if an apply will give one of its arguments.
func deferImport(m *eval.Module, n *graph.Node, argument string, expr hcl.Expression, scope *hcl.EvalContext) bool {
	value, diags := expr.Value(scope)
	if diags.HasErrors() || value.IsWhollyKnown() {
		return false
	}
	awaited := m.Awaited(n, syntax.References(expr))
	if len(awaited) > 0 {
		m.Defer(n, &eval.Deferral{Module: m, Node: n, Cause: eval.UnknownImport, Argument: argument, Values: awaited})
	}
	return len(awaited) > 0
}

// locator is the argument that says which object is meant.
func (w *importing) locator() (expr hcl.Expression, argument string) {
	if w.block.ID == nil {
		return w.block.Identity, "identity"
	}
	return w.block.ID, "id"
}

func (w *importing) evaluate(scope *hcl.EvalContext) hcl.Diagnostics {
	expr, argument := w.locator()
	marked, diags := expr.Value(scope)
	value := mark.Strip(marked)
	w.secret = mark.Sensitive.In(marked)
	fault := ""
	switch text, err := convert.Convert(value, cty.String); {
	case diags.HasErrors():
		return diags
	case value.IsNull():
		fault = "is null"
	case !value.IsWhollyKnown():
		fault = "is not known until apply, and it must be known while planning"
	case mark.Ephemeral.In(marked):
		fault = "is ephemeral, but it is stored in the plan"
	case w.block.ID == nil:
		w.Identity = value
	case err != nil || text.AsString() == "":
		fault = "must be a string that is not empty"
	default:
		w.ID = text.AsString()
	}
	if fault != "" {
		return diag.Errorf(expr.Range(), "Invalid import "+argument, "The %s %s.", argument, fault)
	}
	return diags
}

// check refuses an import to an instance that the configuration does not declare.
func (im *imports) check() {
	p := im.p
	for at, wanted := range im.wanted {
		r := p.resultOf(at.Group)
		declared := r != nil && r.keys[at.Key] || p.settled.has(at.Group)
		if !declared && p.selected.instance(at) && !p.deferrals.covers(at.Group) {
			p.Report(diag.Errorf(wanted.block.Range, "Import target is not declared",
				"The configuration has no instance %s. "+
					"Add its resource block, or have loam write one with plan -generate-config-out=FILE.", at))
		}
	}
}

// fetch imports and reads an object.
func (im *imports) fetch(i *engine.Instance, wanted *importing) (*engine.Actual, bool) {
	p := im.p
	found := &engine.Actual{Provider: i.Provider, Process: i.Process, Schema: i.Resource.Schema, Type: i.Addr.Type}
	hideImport(p, wanted, cty.NilVal)
	diags := importInto(p, found, i.Addr, wanted, p.Meta(i.Resource))
	if !diags.HasErrors() && found.Record == nil {
		found = absent(i)
	}
	if wanted.block != nil {
		diags = diag.Amend(diags, func(d *hcl.Diagnostic, _ *diag.Extra) { d.Subject = &wanted.block.Range })
	}
	return found, i.ReportAnswer(diags)
}

// hideImport keeps a sensitive ID or identity from being shown among the attributes of the object that it finds.
// A provider splits an ID such as "user:key" into attributes, so each string of the object that is part of it counts too.
func hideImport(p *Planner, wanted *importing, object cty.Value) {
	if !wanted.secret {
		return
	}
	secrets := []cty.Value{cty.StringVal(wanted.ID)}
	if wanted.Identity != cty.NilVal {
		secrets = []cty.Value{wanted.Identity}
	}
	if object != cty.NilVal {
		for _, text := range mark.Secrets(object.Mark(mark.Sensitive)) {
			if len(text) >= mark.Telling && strings.Contains(wanted.ID, text) {
				secrets = append(secrets, cty.StringVal(text))
			}
		}
	}
	p.HideCopies(secrets...)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.plan.Secrets = append(p.plan.Secrets, secrets...)
}

// importInto fills in an object that has only its provider, schema and type so far.
func importInto(
	p *Planner, found *engine.Actual, at addr.Instance, wanted *importing, meta cty.Value,
) (diags hcl.Diagnostics) {
	if wanted.Identity != cty.NilVal {
		wanted.Identity, diags = found.AsIdentity(wanted.Identity)
		if diags.HasErrors() {
			return diags
		}
	}
	var done func(bool, cty.Value)
	defer func() {
		hideImport(p, wanted, found.Value)
		done(!diags.HasErrors(), found.Marked)
	}()
	empty := *found
	diags = p.Read(found.Reading(at), func() (bool, hcl.Diagnostics) {
		if done == nil {
			started := event.Event{Operation: event.Import, Addr: at.Current(), Text: wanted.shown().ID}
			done = p.TrackEvent(started, cty.NilVal)
		}
		*found = empty
		diags := found.Import(p.ctx, at, wanted.ID, wanted.Identity, meta)
		return found.Record == nil, diags
	})
	if found.Record != nil || diags.HasErrors() && !isRefusedAsMissing(found, wanted, diags) {
		return diags
	}
	return wanted.explainMissing(at, diags)
}

// explainMissing reports an import that finds no object. Any error of the answer has only said so, and is quoted.
func (w *importing) explainMissing(at addr.Instance, answer hcl.Diagnostics) (diags hcl.Diagnostics) {
	finding := fmt.Sprintf("The provider finds no object for %s.", at)
	for _, d := range answer {
		if d.Severity == hcl.DiagError {
			finding += fmt.Sprintf(" It says: %s.", strings.TrimSuffix(wordsOf(d), "."))
		} else {
			diags = diags.Append(d)
		}
	}
	if w.mayBeMissing {
		return diags.Extend(diag.Warnf(diag.Nowhere(), "An import finds nothing, so the object is created",
			"%s If there should be one, check the ID or identity before you apply.", finding))
	}
	advice := ""
	if w.block != nil {
		advice = " To create what does not exist, add -import-missing=create."
	}
	return diags.Extend(diag.Errorf(diag.Nowhere(), "Nothing to import",
		"%s Check the ID or identity, and the provider's region or endpoint.%s", finding, advice))
}

// Import fills in an object from an ID or an identity that no import block gives.
func (p *Planner) Import(found *engine.Actual, at addr.Instance, what change.Import, meta cty.Value) hcl.Diagnostics {
	return importInto(p, found, at, &importing{Import: what}, meta)
}

// PendingImports lists the targets of the import blocks that have been evaluated, and that the state does not hold yet.
// Each comes with a function that imports it.
func (p *Planner) PendingImports() map[addr.Instance]func(*engine.Actual) hcl.Diagnostics {
	p.imports.mu.Lock()
	defer p.imports.mu.Unlock()
	pending := map[addr.Instance]func(*engine.Actual) hcl.Diagnostics{}
	for at, wanted := range p.imports.wanted {
		if p.find(at) == nil {
			pending[at] = func(found *engine.Actual) hcl.Diagnostics { return importInto(p, found, at, wanted, cty.NilVal) }
		}
	}
	return pending
}
