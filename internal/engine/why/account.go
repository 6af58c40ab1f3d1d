package why

import (
	"cmp"
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"loam/internal/addr"
	"loam/internal/engine/change"
	"loam/internal/lang/config"
)

// accountant explains why objects change: it finds the places that do, and has the tracer follow what is written for them.
type accountant struct {
	objects *objects
	eval    *evaluator
	tracer  *tracer

	bodies   map[hcl.Body]map[string]hclsyntax.Expression
	accounts map[*change.Resource]*account
	reads    map[*instance]*account
	settings map[addr.ProviderInstance][]namedSetting
}

// newAccountant finds only the changes of other objects behind a change, unless suspects is set.
func newAccountant(input Input, suspects bool) *accountant {
	objects := indexObjects(input.Plan)
	ac := &accountant{
		objects:  objects,
		eval:     newEvaluator(input, objects),
		bodies:   map[hcl.Body]map[string]hclsyntax.Expression{},
		accounts: map[*change.Resource]*account{},
		reads:    map[*instance]*account{},
		settings: map[addr.ProviderInstance][]namedSetting{},
	}
	ac.tracer = &tracer{
		objects: objects, eval: ac.eval, accountant: ac, suspects: suspects,
		traced: map[asked]*Step{}, variables: map[name]*Step{}, wholes: map[askedOfName]*Step{},
	}
	return ac
}

// account is the explanation of one change.
type account struct {
	action *Step // why the object comes, goes or is replaced, beside its arguments
	edits  []edit
	own    bool // the changes of other objects do not explain all of it
	drift  bool // it undoes a change made outside

	whole, forcing *Step
}

// edit is one place in an object that changes.
type edit struct {
	path path
	step *Step // an Argument
}

// behind returns the part of an account that explains a new value at a path.
func (a *account) behind(r *change.Resource, at path) *Step {
	if len(at) == 0 {
		return a.whole
	}
	var steps []*Step
	for _, e := range a.edits {
		if e.path.overlaps(at) {
			steps = append(steps, e.step)
		}
	}
	copiesInput := r.Addr.Type == "terraform_data" && at[0] == addr.Name("output")
	switch {
	case len(steps) > 0:
		return join(steps...)
	case r.Action.IsReplace() && !copiesInput: // what the provider computes is new because the object is
		return cmp.Or(a.forcing, a.whole)
	}
	return a.whole
}

func removes(r *change.Resource) bool { return r.Action == change.Delete || r.Action == change.Forget }

// object is the step that enters a change, by way of one of its attributes.
func (ac *accountant) object(r *change.Resource, attribute string, from *Step) *Step {
	step := &Step{Kind: Object, Address: r.Addr.String(), Attribute: attribute, Change: r, from: from}
	if block := ac.eval.root.config.Resource(r.Addr.Block()); block != nil {
		step.At = block.Range
	}
	return step
}

func drifted(drift *change.Resource, attribute string) *Step {
	if drift.Action == change.Delete {
		return &Step{Kind: Drift, Address: drift.Addr.String(), Note: "deleted outside"}
	}
	return &Step{Kind: Drift, Address: drift.Addr.String(), Attribute: attribute, Note: "changed outside"}
}

func forced(r *change.Resource, note string) *Step {
	return &Step{Kind: Forced, Address: r.Addr.String(), Note: note}
}

func destroying() *Step { return &Step{Kind: Forced, Note: "the plan was made with -destroy"} }

func (ac *accountant) account(r *change.Resource) *account {
	a := ac.accounts[r]
	if a != nil {
		return a
	}
	a = &account{}
	ac.accounts[r] = a // while it is empty, it ends a cycle
	block, m := ac.eval.root.config.Resource(r.Addr.Block()), ac.eval.module(r.Addr.Module)
	i := ac.objects.instances(r.Addr.Group).byKey[r.Addr.Key]
	switch {
	case r.Addr.Deposed != "":
		a.action, a.own = forced(r, r.Reason.Describe(r.Addr)), true
	case ac.objects.plan.Mode == change.Destroy:
		a.action, a.own = destroying(), true
	case removes(r) || block == nil || m == nil:
		a.action = ac.removal(r.Addr.Instance, a)
	case r.Action == change.Create && i.drift != nil:
		a.action, a.drift = drifted(i.drift, ""), true
	case r.Action == change.Create:
		a.action = ac.creation(r.Addr.Instance, block, a)
	case r.Action == change.NoOp:
		a.own = true
	default:
		s := ac.eval.instanceScope(m, block.Repetition, r.Addr.Key)
		ac.accountForArguments(a, ac.objects.decode(i), block, s)
		a.action = ac.force(r, i, block, s, a)
	}
	if r.Import != nil || r.Moved() {
		a.action, a.own = join(a.action, ac.refactoring(r)), true
	}
	a.close()
	switch {
	case a.whole != nil:
	case r.Action == change.Read:
		a.whole, a.own = &Step{Kind: Data, Address: r.Addr.String(), At: block.Range, Note: "read during the apply"}, true
	default:
		const note = "no argument differs: its provider asks for the change, or other values are sensitive"
		a.whole, a.own = written(block.Range, note), true
	}
	return a
}

func (a *account) close() {
	all, forcing := []*Step{a.action}, []*Step{a.action}
	for _, e := range a.edits {
		all = append(all, e.step)
		if e.step.Forces {
			forcing = append(forcing, e.step)
		}
	}
	a.whole, a.forcing = join(all...), join(forcing...)
}

// accountForRead explains the arguments with which a data source was read for the plan, where they are not the stored ones.
func (ac *accountant) accountForRead(i *instance) *account {
	a := ac.reads[i]
	if a == nil {
		a = &account{}
		ac.reads[i] = a
		block := ac.eval.root.config.Resource(i.addr.Block())
		ac.accountForArguments(a, i, block, ac.eval.instanceScope(ac.eval.module(i.addr.Module), block.Repetition, i.addr.Key))
		a.close()
	}
	return a
}

// force explains a replacement or a late read that no argument asks for.
func (ac *accountant) force(r *change.Resource, i *instance, block *config.Resource, s *scope, a *account) *Step {
	var step *Step
	if i.prior != nil && i.prior.Tainted {
		step, a.own = forced(r, change.ReplaceTainted.Describe(r.Addr)), true
	}
	switch r.Reason {
	case change.ReplaceByRequest:
		step, a.own = forced(r, change.ReplaceByRequest.Describe(r.Addr)), true
	case change.ReplaceByTriggers:
		for _, expr := range block.ReplaceTriggeredBy {
			trigger := Step{Kind: Forced, Address: r.Addr.String(), At: expr.Range(), Note: "replace_triggered_by"}
			step = join(step, through(trigger, ac.tracer.trace(ac.eval.native(expr), s, question{})))
		}
		if step == nil {
			step, a.own = forced(r, "replace_triggered_by"), true
		}
	case change.ReadPending:
		step = ac.pending(block, s)
	}
	return step
}

// pending leads to the changes that a data source waits for.
func (ac *accountant) pending(block *config.Resource, s *scope) (step *Step) {
	follow := func(m *module, references []hcl.Traversal) {
		for _, reference := range references {
			root, rest := reference.RootName(), pathOf(reference[1:])
			if len(rest) > 0 && root != "var" && root != "local" {
				step = join(step, ac.tracer.traceReference(root, m.scope, question{path: rest[:1]}))
			}
		}
	}
	follow(s.module, block.DependsOn)
	for _, name := range slices.Sorted(maps.Keys(ac.bodies[block.Body])) {
		references := slices.Clone(ac.eval.references(ac.bodies[block.Body][name]))
		follow(s.module, slices.DeleteFunc(references, func(r hcl.Traversal) bool { return r.RootName() == "module" }))
	}
	for m := s.module; m.caller != nil; m = m.caller.module {
		follow(m.caller.module, m.config.Call.DependsOn)
	}
	return step
}
