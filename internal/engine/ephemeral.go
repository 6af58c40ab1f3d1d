package engine

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/addr"
	"loam/internal/engine/event"
	"loam/internal/lang/eval"
	"loam/internal/lang/graph"
	"loam/internal/mark"
	"loam/internal/provider"
)

// lease is an open ephemeral resource.
type lease struct {
	*Instance
	provider.Lease
	stop     chan struct{}
	renewing sync.WaitGroup
}

func (r *Pass) openEphemeral(m *eval.Module, n *graph.Node) (cty.Value, bool) {
	expansion, ok := r.Expand(m, n)
	if !ok {
		return cty.NilVal, false
	}
	unknown := cty.DynamicVal.Mark(mark.Ephemeral)
	if m.Deferral(n) != nil {
		return unknown, true
	}
	m.Expect(n)
	value, ok := r.Collect(n, expansion, func(each eval.Instance) (cty.Value, bool) {
		i, ok := r.Instance(m, n.Resource, each)
		if !ok || !i.CheckPreconditions() {
			return cty.NilVal, false
		}
		value, ok := r.open(i)
		return value, ok && i.CheckPostconditions(value)
	})
	if why := r.DeferredByProvider(addr.Group{Module: m.Addr, Resource: n.Resource.Addr}); why != nil {
		m.Defer(n, why)
		return unknown, true
	}
	return value.Mark(mark.Ephemeral), ok
}

func (r *Pass) open(i *Instance) (cty.Value, bool) {
	config, ok := i.Config()
	if !ok || !config.Value.IsWhollyKnown() {
		return cty.UnknownVal(i.Resource.Schema.Block.Type()).Mark(mark.Ephemeral), ok
	}
	var (
		value   cty.Value
		granted provider.Lease
		diags   hcl.Diagnostics
		done    func(bool, cty.Value)
	)
	r.Engine.options.Guard.Narrowly(r.ctx, r.slots, func() (reliable bool) {
		defer r.timeCall(i.Addr)()
		if done == nil {
			done = r.Track(event.Open, i.Addr.Current(), cty.NilVal)
		}
		value, granted, diags = i.Process.OpenEphemeral(r.ctx, i.Addr.Type, config.Value)
		return !diags.HasErrors() || i.Process.Lost()
	})
	done(!diags.HasErrors(), cty.NilVal)
	i.ReportRedacted(diags)
	if diags.HasErrors() {
		return cty.NilVal, false
	}
	l := &lease{Instance: i, Lease: granted, stop: make(chan struct{})}
	if !l.RenewAt.IsZero() {
		l.renewing.Go(l.keepRenewing)
	}
	r.mu.Lock()
	r.leases = append(r.leases, l)
	r.mu.Unlock()
	if value == cty.NilVal || value.IsNull() {
		return cty.NilVal, i.ReportProtocolError("Provider opened nothing", fmt.Errorf("the value of %s is null", i.Addr))
	}
	return Marked(i.Resource.Schema, value, config.Sensitive).Mark(mark.Ephemeral), true
}

// call renews or closes the lease, and reports how that went. It takes no slot: a lease must not lapse behind slow work.
func (l *lease) call(operation event.Operation, attempt func() hcl.Diagnostics) (ok bool) {
	done := l.pass.Track(operation, l.Addr.Current(), cty.NilVal)
	var diags hcl.Diagnostics
	l.pass.Engine.options.Guard.Promptly(l.pass.ctx, func() (reliable bool) {
		diags = attempt()
		return !diags.HasErrors() || l.Process.Lost()
	})
	ok = l.ReportRedacted(diags)
	done(ok, cty.NilVal)
	return ok
}

func (l *lease) keepRenewing() {
	for !l.RenewAt.IsZero() {
		select {
		case <-l.stop:
			return
		case <-time.After(time.Until(l.RenewAt)):
		}
		var renewed provider.Lease
		ok := l.call(event.Renew, func() (diags hcl.Diagnostics) {
			renewed, diags = l.Process.RenewEphemeral(l.pass.ctx, l.Addr.Type, l.Lease)
			return diags
		})
		if !ok {
			return
		}
		l.Lease = renewed
	}
}

// closeLeases closes the newest first, since a resource is opened after those that it uses.
func (r *Pass) closeLeases() {
	for _, l := range slices.Backward(r.leases) {
		close(l.stop)
		l.renewing.Wait()
		l.call(event.Close, func() hcl.Diagnostics {
			return l.Process.CloseEphemeral(context.WithoutCancel(r.ctx), l.Addr.Type, l.Lease)
		})
	}
	r.leases = nil
}
