package why

import (
	"maps"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"loam/internal/addr"
	"loam/internal/lang/config"
	"loam/internal/provider/schema"
)

// This file explains what a provider copies from its own block into its objects, such as default tags or a region.
// Nothing declares that, so a copy is known by its name and its value.

// setting is the part of a provider's block that a place in an object is copied from.
type setting struct {
	source
	address string
}

// providerSetting is nil if something is written for the place, or nothing in its provider's block gives it.
func (ac *accountant) providerSetting(e editing, all []path) *setting {
	leftToProvider := e.expr == nil && e.schema != nil && e.schema.Computed
	if !leftToProvider || e.change == nil || len(e.path) > 2 {
		return nil
	}
	settings, whole := ac.settingsOf(e.change.Provider), e.path[:1].in(e.values[after])
	if len(settings) == 0 || !whole.IsWhollyKnown() || e.copiesAnother(all) {
		return nil
	}
	for _, s := range settings {
		value := ac.eval.valueOf(s.source, after)
		if !isMapping(whole) {
			if slices.Equal(e.path, path{addr.Name(s.name)}) && gives(value, whole) {
				return &s.setting
			}
			continue
		}
		part, found := mapWithin(value, whole, nil)
		if found && (len(e.path) == 1 || gives(part.then(e.path[1]).in(value), e.path.in(e.values[after]))) {
			s.part = slices.Concat(part, e.path[1:])
			return &s.setting
		}
	}
	return nil
}

// namedSetting is a whole argument of a provider's block.
type namedSetting struct {
	setting
	name string
}

// settingsOf lists the arguments that are written for a provider.
func (ac *accountant) settingsOf(by addr.ProviderInstance) []namedSetting {
	return remember(ac.settings, by, func() (settings []namedSetting) {
		m, shape := ac.eval.module(by.Module.Unkeyed()), ac.objects.plan.Schemas[schema.Ref{Provider: by.Provider}]
		if m == nil || shape == nil {
			return nil
		}
		for local, block := range m.config.Providers {
			if local.Alias != by.Alias || m.config.Requirements[local.Name].Provider != by.Provider {
				continue
			}
			s := ac.eval.instanceScope(m, config.Repetition{ForEach: block.ForEach}, by.Key)
			arguments := ac.argumentsOf(block.Body, shape, block.Range)
			for _, name := range slices.Sorted(maps.Keys(arguments)) {
				address := m.addr.Qualify("provider." + local.String() + "." + name)
				settings = append(settings, namedSetting{setting{source{expr: arguments[name], scope: s}, address}, name})
			}
		}
		return settings
	})
}

// mapWithin finds, inside a value, a map that is not empty and whose keys another map has all of.
func mapWithin(value, other cty.Value, at path) (_ path, found bool) {
	keys := keysOf(value)
	isLacking := func(key addr.Key) bool {
		_, has := element(other, key)
		return !has && !path{key}.in(value).IsNull()
	}
	if len(keys) > 0 && !slices.ContainsFunc(keys, isLacking) {
		return at, true
	}
	if isSequence(value) {
		for i := range value.LengthInt() {
			keys = append(keys, addr.Index(i))
		}
	}
	for _, key := range keys {
		if inner, found := mapWithin(path{key}.in(value), other, at.then(key)); found {
			return inner, true
		}
	}
	return nil, false
}

// withoutEchoes takes from a refreshed object what only looks like a change made outside. When a default tag is edited,
// the provider no longer knows the stored one for its own, and its read lists that among the object's tags.
// Such an entry is new in a map that users write, and was already stored in one that the provider computes.
func withoutEchoes(shape *schema.Schema, stored, refreshed cty.Value) cty.Value {
	if shape == nil || !isMapping(stored) || !isMapping(refreshed) {
		return refreshed
	}
	wasComputed := func(key string, value cty.Value) bool {
		return slices.ContainsFunc(shape.Block.AttributeNames(), func(name string) bool {
			a := shape.Block.Attributes[name]
			return a.Computed && a.Type.IsMapType() && path{addr.Name(name), addr.Name(key)}.in(stored).RawEquals(value)
		})
	}
	attributes := refreshed.AsValueMap()
	for name, now := range attributes {
		if !isMapping(now) || !now.Type().IsMapType() {
			continue
		}
		was, entries := path{addr.Name(name)}.in(stored), now.AsValueMap()
		maps.DeleteFunc(entries, func(key string, value cty.Value) bool {
			_, had := element(was, addr.Name(key))
			return !had && wasComputed(key, value)
		})
		switch {
		case len(entries) == now.LengthInt():
		case gives(cty.ObjectVal(entries), was):
			attributes[name] = was
		default:
			attributes[name] = cty.ObjectVal(entries)
		}
	}
	return cty.ObjectVal(attributes)
}
