package state

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"loam/internal/addr"
	"loam/internal/fsutil"
	"loam/internal/state/rawjson"
)

// The reasons for which Decode refuses. Its errors wrap one of them.
var (
	ErrDamaged   = errors.New("the state file is damaged")
	ErrFormat    = errors.New("loam reads state format versions 3 and 4")
	ErrEncrypted = errors.New("the state is encrypted in OpenTofu's format; " +
		"give its key in the encryption block or in TF_ENCRYPTION")
)

// Decode reads a state file of format 3 or 4, in UTF-8 or UTF-16. Only data of no bytes at all is an absent state.
// The objects hold slices of data, which must not change afterwards.
func Decode(data []byte) (*State, error) { return decodeInParts(data, partCount(len(data))) }

func decodeInParts(data []byte, parts int) (*State, error) {
	if len(data) == 0 {
		return New(), nil
	}
	data, err := fsutil.DecodeText(data)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	format, err := formatOf(data)
	if err != nil {
		return nil, err
	}
	d := newDecoder(data)
	d.ahead = decodeAhead(data, parts)
	s := d.state(format)
	for _, p := range d.ahead { // even after a fault, since the caller may then reuse data
		p.done.Wait()
	}
	if err := d.End(); err != nil {
		return nil, fmt.Errorf("%w at %w", ErrDamaged, err)
	}
	return s, nil
}

// DecodeObject reads what EncodeObject writes.
func DecodeObject(data []byte) (addr.Object, *Object, error) {
	d := newDecoder(data)
	d.removals = true
	d.resource()
	if len(d.found) != 1 {
		d.Failf(0, "exactly one object is needed")
	}
	if err := d.End(); err != nil {
		return addr.Object{}, nil, err
	}
	return d.found[0].Addr, d.found[0].Object, nil
}

// formatOf reads as far as the version, which is usually the first member.
func formatOf(data []byte) (uint64, error) {
	d := newDecoder(data)
	hint := ""
	for name := range d.fields() {
		switch string(name) {
		case "version":
			format := d.Uint(64)
			switch {
			case d.Err() != nil:
			case format > 4:
				return 0, fmt.Errorf("%w, and this is version %d; use the later release that wrote it", ErrFormat, format)
			case format < 3:
				return 0, fmt.Errorf("%w, and this is version %d; "+
					"have Terraform 0.11 rewrite it with its refresh command", ErrFormat, format)
			default:
				return format, nil
			}
		case "encrypted_data":
			return 0, ErrEncrypted
		case "format_version":
			hint = "; it looks like the output of show -json, and a state is what state pull prints"
		}
		d.Skip()
	}
	d.Failf(0, `it has no "version" to name its format%s`, hint)
	return 0, fmt.Errorf("%w at %w", ErrDamaged, d.Err())
}

// decoder reads one document. What repeats in it is parsed once and shared.
type decoder struct {
	valueReader
	found    []found
	ahead    map[int]*part
	removals bool // whether an object may be marked as removed

	words        map[string]string
	modules      map[string]addr.ModuleInstance
	providers    map[string]addr.ProviderInstance
	blocks       map[string]addr.Block
	dependencies map[string]*Dependencies
	sensitive    map[string][]cty.Path
}

// found is an object and where the document has it.
type found struct {
	Edit
	offset int
}

func newDecoder(data []byte) *decoder {
	return &decoder{valueReader: valueReader{Reader: rawjson.NewReader(data)}}
}

// memo returns what parse gave when it first saw the text.
func memo[T any](seen *map[string]T, text []byte, parse func(string) T) T {
	v, ok := (*seen)[string(text)]
	if !ok {
		if *seen == nil {
			*seen = map[string]T{}
		}
		key := string(text)
		v = parse(key)
		(*seen)[key] = v
	}
	return v
}

// parsed reads a string and parses it once.
func parsed[T any](d *decoder, seen *map[string]T, what string, parse func(string) (T, error)) T {
	at := d.Offset()
	return memo(seen, d.Text(), func(text string) T {
		v, err := parse(text)
		if err != nil {
			d.Failf(at, "%q is not the address of a %s", text, what)
		}
		return v
	})
}

// word reads a string that is likely to come again.
func (d *decoder) word() string {
	return memo(&d.words, d.Text(), func(text string) string { return text })
}

// fields is Members for the names that the format fixes. Terraform and OpenTofu read those in any case,
// so "Resources" must not pass for an unknown member.
func (d *decoder) fields() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for name := range d.Members() {
			if slices.ContainsFunc(name, func(c byte) bool { return 'A' <= c && c <= 'Z' }) {
				name = bytes.ToLower(name)
			}
			if !yield(name) {
				return
			}
		}
	}
}

// unmarshal reads a part that is too small or too rare to need speed.
func unmarshal[T any](d *decoder, what string) (v T) {
	at := d.Offset()
	raw := d.Raw()
	if err := json.Unmarshal(raw, &v); err != nil {
		d.Failf(at, "this does not have the form of %s", what)
	}
	return v
}

func (d *decoder) state(format uint64) *State {
	s := New()
	for name := range d.fields() {
		switch field := string(name); {
		case field == "terraform_version":
			s.Writer = string(d.Text())
		case field == "serial":
			s.Serial = d.Uint(64)
		case field == "lineage":
			s.Lineage = string(d.Text())
		case field == "outputs" && format == 4:
			s.Outputs = d.outputs()
		case field == "check_results":
			s.Checks = unmarshal[[]Check](d, "check results")
		case field == "resources" && format == 4:
			d.resources()
		case field == "modules" && format == 3:
			for range d.Elements() {
				d.moduleV3(s)
			}
		case field == "resources", field == "modules":
			d.Failf(d.Offset(), "format version %d has no %q, so the version is wrong", format, field)
		default:
			d.Skip()
		}
	}
	s.Objects = make(map[addr.Object]*Object, len(d.found))
	for i, f := range d.found {
		s.Objects[f.Addr] = f.Object
		if len(s.Objects) == i {
			d.Failf(f.offset, "%s is recorded twice; remove the duplicate", f.Addr)
			break
		}
	}
	return s
}
