package apply

import (
	"slices"
	"sync"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/addr"
	"loam/internal/diag"
	"loam/internal/engine"
	"loam/internal/engine/event"
	"loam/internal/lang/eval"
	"loam/internal/lang/graph"
	"loam/internal/state"
)

func onDestroy(step *graph.Provisioner) bool { return step.OnDestroy }

func onCreate(step *graph.Provisioner) bool { return !step.OnDestroy }

func hasCreationSteps(resource *graph.Resource) bool {
	return slices.ContainsFunc(resource.Steps, onCreate)
}

func (a *applier) provisionNew(i *engine.Instance, self cty.Value) bool {
	scope := i.Module.ScopeWithOwn(i.Resource.Node, func() cty.Value { return a.valueOf(i.Resource, i.Addr.Group) })
	return a.provision(i.Addr.Current(), i.Resource.Steps, onCreate, eval.WithSelf(i.Each.In(scope), self))
}

// steps are destroy provisioners, with the module that they are written in.
type steps struct {
	list   []*graph.Provisioner
	module *graph.Module
}

// destroySteps finds the provisioners for the end of an object: its block's, or those of the removed block that covers it.
// A tainted object was never in use, and a deposed one has been replaced, so neither gets any.
func (a *applier) destroySteps(at addr.Object, resource *graph.Resource, object *state.Object) steps {
	if object.Tainted || at.Deposed != "" {
		return steps{}
	}
	if resource != nil {
		return steps{resource.Steps, resource.Node.Module}
	}
	if removed, module := a.Graph.Removal(at.Block()); removed != nil {
		return steps{module.Removed[removed], module}
	}
	return steps{}
}

func (a *applier) provisionOld(at addr.Object, s steps, self cty.Value) bool {
	if len(s.list) == 0 {
		return true
	}
	scope := eval.Instance{Key: at.Key}.In(a.Context(s.module))
	return a.provision(at, s.list, onDestroy, eval.WithSelf(scope, self))
}

func (a *applier) provision(
	at addr.Object, list []*graph.Provisioner, due func(*graph.Provisioner) bool, scope *hcl.EvalContext,
) bool {
	for _, step := range list {
		if !due(step) {
			continue
		}
		arguments, diags := engine.EvaluateProvisioner(a.interrupt, a.Engine, step, scope)
		if !diags.HasErrors() && !arguments.IsKnown() {
			diags = diag.Errorf(step.Range, "An argument is still unknown",
				"The provisioner refers to an object that has not been made.")
		}
		a.Report(diag.About(at, diags))
		if diags.HasErrors() {
			return false
		}
		ok := a.runProvisioner(at, step, arguments)
		if !ok {
			return false
		}
	}
	return true
}

func (a *applier) runProvisioner(at addr.Object, step *graph.Provisioner, arguments engine.Provisioning) bool {
	about := event.Event{Operation: event.Provision, Addr: at, Provisioner: step.Type}
	done := a.TrackEvent(about, cty.NilVal)
	say := func(line string) {
		output := about
		output.Kind, output.Text = event.Output, line
		a.Emit(output)
	}
	output := say
	if arguments.Secret {
		hidden := sync.OnceFunc(func() { say("(the output is hidden, because an argument is sensitive or ephemeral)") })
		output = func(string) { hidden() }
	}
	err := arguments.Run(a.interrupt, output)
	done(err == nil, cty.NilVal)
	if err == nil {
		return true
	}
	detail := err.Error()
	if arguments.Secret {
		detail = "The details are hidden, because an argument is sensitive or ephemeral"
	}
	diags := diag.About(at, diag.Errorf(step.Range, "The "+step.Type+" provisioner failed", "%s", detail))
	if step.ContinueOnFailure && a.interrupt.Err() == nil {
		diags = diag.AsWarnings(diags)
	}
	return a.Report(diags)
}
