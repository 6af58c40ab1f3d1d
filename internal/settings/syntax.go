package settings

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	hcl1 "github.com/hashicorp/hcl"
	"github.com/hashicorp/hcl/hcl/ast"
	"github.com/hashicorp/hcl/hcl/parser"

	"loam/internal/fsutil"
	"loam/internal/syntax"
)

// entry is one name with its value. HCL 1 and JSON have many spellings of a block, and all become this one:
// a label is an entry of its own, and a list of blocks is several entries.
type entry struct {
	name     string
	line     int // 0 in JSON, whose parser keeps no places
	block    bool
	children []entry
	value    any // a string, bool, number or []any, if it is no block
}

// lineError is an error on one line of a file.
type lineError struct {
	line    int
	message string
}

func (m lineError) Error() string { return m.message }

func (e entry) errorf(format string, args ...any) error {
	return lineError{e.line, fmt.Sprintf(format, args...)}
}

func isJSON(data []byte) bool { return bytes.HasPrefix(bytes.TrimSpace(data), []byte("{")) }

func parse(data []byte) (entries []entry, err error) {
	defer func() {
		if failure := recover(); failure != nil { // the library's way to refuse a literal
			entries, err = nil, fmt.Errorf("%v", failure)
		}
	}()
	if err := fsutil.CheckUTF8(data); err != nil {
		return nil, err
	}
	if isJSON(data) { // the library takes JSON that is cut short
		err := json.Unmarshal(data, new(struct{}))
		if wrong, ok := errors.AsType[*json.SyntaxError](err); ok {
			return nil, lineError{1 + bytes.Count(data[:wrong.Offset], []byte("\n")), wrong.Error()}
		}
	} else if diags := syntax.Check(data, ""); diags != nil {
		return nil, lineError{diags[0].Subject.Start.Line, strings.TrimSuffix(diags[0].Detail, ".")}
	}
	file, err := hcl1.ParseBytes(data)
	if placed, ok := errors.AsType[*parser.PosError](err); ok {
		return nil, lineError{placed.Pos.Line, placed.Err.Error()}
	} else if err != nil {
		return nil, err
	}
	return entriesOf(file.Node.(*ast.ObjectList)), nil
}

func entriesOf(list *ast.ObjectList) []entry {
	var entries []entry
	for _, item := range list.Items {
		entries = append(entries, nest(item.Keys, item.Val)...)
	}
	return entries
}

func nest(keys []*ast.ObjectKey, value ast.Node) []entry {
	e := entry{name: fmt.Sprint(keys[0].Token.Value()), line: keys[0].Pos().Line, block: true}
	if len(keys) > 1 {
		e.children = nest(keys[1:], value)
		return []entry{e}
	}
	switch value := value.(type) {
	case *ast.ObjectType:
		e.children = entriesOf(value.List)
	case *ast.LiteralType:
		e.block, e.value = false, value.Token.Value()
	case *ast.ListType:
		var blocks []entry
		items := []any{}
		for _, item := range value.List {
			if literal, ok := item.(*ast.LiteralType); ok {
				items = append(items, literal.Token.Value())
			} else {
				blocks = append(blocks, nest(keys, item)...)
			}
		}
		if len(blocks) > 0 {
			return blocks
		}
		e.block, e.value = false, items
	}
	return []entry{e}
}

func (e entry) text() (string, error) {
	text, ok := e.value.(string)
	if !ok {
		return "", e.errorf("%s must be a string in quotes", e.name)
	}
	return text, nil
}

func (e entry) flag() (bool, error) {
	switch fmt.Sprint(e.value) {
	case "true", "1":
		return true, nil
	case "false", "0":
		return false, nil
	}
	return false, e.errorf("%s must be true or false", e.name)
}

func (e entry) texts() ([]string, error) {
	items, ok := e.value.([]any)
	texts := make([]string, len(items))
	for i := 0; ok && i < len(items); i++ {
		texts[i], ok = items[i].(string)
	}
	if !ok {
		return nil, e.errorf("%s must be a list of strings", e.name)
	}
	return texts, nil
}

// each reads the entries of a block, and stops at the first lineError.
func (e entry) each(read func(entry) error) error {
	if !e.block {
		return e.errorf("%s must be a block", e.name)
	}
	for _, child := range e.children {
		if err := read(child); err != nil {
			return err
		}
	}
	return nil
}
