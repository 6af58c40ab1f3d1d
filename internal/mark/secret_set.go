package mark

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"
)

// SecretSet recognises copies of secrets by their content. It is for secrets that no mark follows, such as the
// sensitive outputs of another state: marking those would make loam refuse configurations that Terraform accepts.
// The zero value is empty, and so is a nil one. It is safe for concurrent use.
type SecretSet struct {
	parts Censor // the secrets that are long enough to be recognised inside a longer text

	mu      sync.RWMutex
	whole   map[string]bool // texts that are secret when they stand alone
	keySets map[string]bool // the keys of each secret map or object, joined by joinKeys
}

// tellingLine is the length from which one line of a longer secret is recognised alone.
const tellingLine = 16

// Add makes every string and number in the values a secret, and the keys of their maps and objects.
func (s *SecretSet) Add(values ...cty.Value) {
	for _, value := range values {
		for _, v := range cty.DeepValues(Strip(value)) {
			if text, ok := textOf(v); ok {
				s.AddText(text)
				s.addDecoded(text)
			}
			keys := keysOf(v)
			s.AddKeys(keys)
			if v.Type().IsMapType() { // an object's names are usually words of the language, such as "name"
				s.addWhole(keys...)
			}
		}
	}
}

// addDecoded adds the strings in a text that is a JSON object or array, the form in which most secret stores keep them.
func (s *SecretSet) addDecoded(text string) {
	text = strings.TrimSpace(text)
	if !strings.HasPrefix(text, "{") && !strings.HasPrefix(text, "[") {
		return
	}
	var document ctyjson.SimpleJSONValue
	if err := json.Unmarshal([]byte(text), &document); err != nil {
		return
	}
	for _, v := range cty.DeepValues(document.Value) {
		if v.Type() == cty.String {
			s.Add(v)
		}
	}
}

// AddText makes a string, or a number in digits, a secret.
func (s *SecretSet) AddText(text string) {
	if s == nil {
		return
	}
	s.addWhole(text)
	parts := []string{text, strings.TrimSpace(text)}
	for line := range strings.Lines(text) { // a template may indent each line
		line = strings.TrimSpace(line)
		if len(line) >= tellingLine {
			parts = append(parts, line)
		}
	}
	s.parts.Learn(slices.DeleteFunc(parts, func(part string) bool { return part == "" }))
}

func (s *SecretSet) addWhole(texts ...string) {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.whole == nil {
		s.whole = map[string]bool{}
	}
	for _, text := range texts {
		if text != "" {
			s.whole[text] = true
		}
	}
}

// AddKeys makes a secret of every map or object that has exactly these keys.
func (s *SecretSet) AddKeys(keys []string) {
	if s == nil || len(keys) == 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.keySets == nil {
		s.keySets = map[string]bool{}
	}
	s.keySets[joinKeys(keys)] = true
}

func joinKeys(keys []string) string { return strings.Join(slices.Sorted(slices.Values(keys)), "\x00") }

// Empty reports whether the set has no secret.
func (s *SecretSet) Empty() bool {
	if s == nil {
		return true
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	return len(s.whole) == 0 && len(s.keySets) == 0
}

// InText reports whether a string, or a number in digits, is a secret or holds one.
func (s *SecretSet) InText(text string) bool {
	if s.Empty() {
		return false
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.whole[text] || s.parts.finds(text)
}

// InKeys reports whether the keys of a map or object would give a secret away.
func (s *SecretSet) InKeys(keys []string) bool {
	if s.Empty() || len(keys) == 0 {
		return false
	}
	if slices.ContainsFunc(keys, s.InText) {
		return true
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.keySets[joinKeys(keys)]
}

// Redact replaces each secret in a message.
func (s *SecretSet) Redact(message string) string {
	if s.Empty() {
		return message
	}
	return s.parts.Hide(message)
}

// Mark returns v with the mark Sensitive on every part that holds a secret. The result is only for showing.
func (s *SecretSet) Mark(v cty.Value) cty.Value { return s.mark(v, true) }

// MarkAttributes is Mark for a resource's object, whose own attribute names come from a schema and are no secret.
func (s *SecretSet) MarkAttributes(object cty.Value) cty.Value { return s.mark(object, false) }

func (s *SecretSet) mark(value cty.Value, withRoot bool) cty.Value {
	if s.Empty() || value.Type() == cty.NilType {
		return value
	}
	var paths []cty.Path
	for path, v := range cty.DeepValues(Strip(value)) {
		if len(path) == 0 && !withRoot {
			continue
		}
		text, isText := textOf(v)
		if isText && s.InText(text) || s.InKeys(keysOf(v)) {
			paths = append(paths, path.Copy())
		}
	}
	return Sensitive.At(value, paths)
}

// textOf returns a string, or a number in digits.
func textOf(v cty.Value) (string, bool) {
	switch {
	case !v.IsKnown() || v.IsNull():
		return "", false
	case v.Type() == cty.String:
		return v.AsString(), true
	case v.Type() == cty.Number:
		return v.AsBigFloat().Text('f', -1), true
	}
	return "", false
}

// keysOf returns the keys of a map or object, and nil for any other value.
func keysOf(v cty.Value) []string {
	hasKeys := v.Type().IsMapType() || v.Type().IsObjectType()
	if !hasKeys || !v.IsKnown() || v.IsNull() {
		return nil
	}
	return slices.Collect(maps.Keys(v.AsValueMap()))
}
