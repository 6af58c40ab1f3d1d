package generate

import (
	"fmt"
	"path"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/rogpeppe/go-internal/txtar"
)

// remoteState is what every data source reads.
const remoteState = `{"version": 4, "terraform_version": "1.0.0", "serial": 1, "lineage": "remote", "resources": [],
 "outputs": {"stored": {"value": "oak", "type": "string"}}}
`

// A writer turns the modules into files. It draws no random numbers, so what was not edited stays the same.
type writer struct {
	variables variables
	files     []txtar.File
	manifest  []string // the entries of modules.json
	imports   source

	// These have the blocks whose input, and the modules of which an output, may be sensitive.
	sensitive        map[*block]bool
	sensitiveOutputs map[*module]bool
}

// A source is the text of a file. Its indentation is added at the end.
type source struct{ strings.Builder }

func (s *source) line(format string, args ...any) { fmt.Fprintf(s, format+"\n", args...) }

func write(root *module, values variables) []txtar.File {
	w := &writer{variables: values, sensitive: map[*block]bool{}, sensitiveOutputs: map[*module]bool{}}
	w.module(root, "", "")
	manifest := `{"Modules": [` + strings.Join(w.manifest, ", ") + "]}\n"
	return append(w.files,
		txtar.File{Name: "remote.json", Data: []byte(remoteState)},
		txtar.File{Name: ".terraform/modules/modules.json", Data: []byte(manifest)})
}

func (w *writer) module(m *module, key, from string) {
	w.manifest = append(w.manifest, fmt.Sprintf(`{"Key": %q, "Source": %q, "Dir": %q}`, key, from, m.dir))
	out := &source{}
	out.line("variable \"text\" { default = %q }", w.variables.text)
	out.line("variable \"size\" { default = %d }", w.variables.size)
	out.line("variable \"secret\" {\ndefault = %q\nsensitive = true\n}", w.variables.secret)
	for _, b := range m.blocks {
		switch b.kind {
		case resource:
			w.resource(out, b)
		case dataSource:
			w.dataSource(out, b)
		case local:
			out.line("locals { %s = %s }", b.name, w.textInput(b))
		case call:
			w.call(out, b, key)
		}
	}
	for _, o := range m.outputs {
		w.output(out, m, o)
	}
	for _, moved := range m.moves {
		out.line("moved {\nfrom = %s\nto = %s\n}", moved.from, moved.to)
	}
	for _, removed := range m.removals {
		out.line("removed {\nfrom = %s\nlifecycle { destroy = %t }\n}", removed.from, removed.destroy)
	}
	if m.caller == nil {
		out.WriteString(w.imports.String())
	}
	w.files = append(w.files, txtar.File{Name: path.Join(m.dir, "main.tf"), Data: hclwrite.Format([]byte(out.String()))})
}

func (w *writer) scope(b *block) *scope {
	return &scope{writer: w, module: b.module, visible: b.earlier(), owner: b}
}

// textInput writes the input of a block that takes a string.
func (w *writer) textInput(b *block) string {
	s := w.scope(b)
	written := s.text(b.input.parts[0])
	w.sensitive[b] = s.sensitive
	return written
}

func (w *writer) resource(out *source, b *block) {
	out.line("resource \"terraform_data\" %q {", b.name)
	w.metaArguments(out, b)
	if b.input.shape != absent {
		s := w.scope(b)
		out.line("input = %s", s.value(b.input))
		w.sensitive[b] = s.sensitive
	}
	if b.triggers.shape != absent {
		out.line("triggers_replace = %s", w.scope(b).value(b.triggers))
	}
	if arguments := w.lifecycle(b); arguments != "" {
		out.line("lifecycle {\n%s}", arguments)
	}
	out.line("}")
	if b.importID != "" {
		w.importBlock(b)
	}
}

func (w *writer) dataSource(out *source, b *block) {
	out.line("data \"terraform_remote_state\" %q {", b.name)
	w.metaArguments(out, b)
	out.line("backend = \"local\"\nconfig = { path = \"remote.json\" }")
	out.line("defaults = { given = %s }\n}", w.textInput(b))
}

func (w *writer) call(out *source, b *block, parentKey string) {
	from, key := "./"+b.child.dir, b.name
	if parentKey != "" {
		from, key = "../"+b.child.dir, parentKey+"."+b.name
	}
	size := strconv.Itoa(b.size)
	switch {
	case b.size < 0 && b.counted():
		size = "count.index"
	case b.size < 0:
		size = "var.size"
	}
	out.line("module %q {\nsource = %q", b.name, from)
	w.metaArguments(out, b)
	out.line("text = %s\nsecret = %s\nsize = %s\n}", w.textInput(b), w.scope(b).text(b.secret), size)
	w.module(b.child, key, from)
}

func (w *writer) output(out *source, m *module, o *output) {
	s := &scope{writer: w, module: m, visible: m.blocks}
	out.line("output %q {\nvalue = %s", o.name, s.value(o.value))
	if o.sensitive || (s.sensitive && m.caller == nil) {
		out.line("sensitive = true")
	}
	out.line("}")
	if o.sensitive || s.sensitive {
		w.sensitiveOutputs[m] = true
	}
}

func (w *writer) metaArguments(out *source, b *block) {
	e := b.expansion
	var elements []string
	switch b.repetition() {
	case countOfNumber:
		out.line("count = %d", e.size)
	case countOfVariable:
		out.line("count = var.size")
	case countOfBlock:
		out.line("count = length(%s)", e.over.address())
	case eachOfBlock:
		out.line("for_each = %s", e.over.address())
	case eachOfSet:
		for _, key := range e.keys {
			elements = append(elements, strconv.Quote(key))
		}
		out.line("for_each = toset([%s])", strings.Join(elements, ", "))
	case eachOfMap:
		s := &scope{writer: w, module: b.module, visible: b.earlier()}
		for _, key := range e.keys {
			elements = append(elements, fmt.Sprintf("%q = %s", key, s.text(e.element)))
		}
		out.line("for_each = { %s }", strings.Join(elements, ", "))
	}
	var dependencies []string
	for _, other := range b.dependsOn {
		if b.sees(other) {
			dependencies = append(dependencies, other.address())
		}
	}
	if len(dependencies) > 0 {
		out.line("depends_on = [%s]", strings.Join(dependencies, ", "))
	}
}

// lifecycle writes the arguments of that block. Its conditions always hold.
func (w *writer) lifecycle(b *block) string {
	l, out := b.lifecycle, &source{}
	if l.createBeforeDestroy != "" {
		out.line("create_before_destroy = %s", l.createBeforeDestroy)
	}
	if l.preventDestroy {
		out.line("prevent_destroy = true")
	}
	if l.ignoreChanges != "" {
		out.line("ignore_changes = %s", l.ignoreChanges)
	}
	if r := l.replaceTriggeredBy; r != nil && b.sees(r.target) {
		if instance, ok := w.scope(b).instance(*r); ok {
			out.line("replace_triggered_by = [%s%s]", instance, pick([]string{"", "", ".id", ".output", ".input"}, r.selector))
		} else if len(r.target.instances()) > 0 {
			out.line("replace_triggered_by = [%s]", r.target.address())
		}
	}
	if l.precondition != nil {
		// A condition must refer to something, hence the variable.
		out.line("precondition {\ncondition = %s != \"never${var.size}\"\nerror_message = \"Before.\"\n}",
			w.scope(b).text(l.precondition))
	}
	if l.postcondition {
		out.line("postcondition {\ncondition = self.id != \"\"\nerror_message = \"After.\"\n}")
	}
	return out.String()
}

// importBlock imports a resource in the last instance of its module: all of its instances, or the first.
func (w *writer) importBlock(b *block) {
	paths, instances := b.module.paths(), b.instances()
	if len(paths) == 0 || len(instances) == 0 {
		return
	}
	to := paths[len(paths)-1] + b.address()
	if len(instances) != 2 {
		w.imports.line("import {\nto = %s%s\nid = %q\n}", to, instances[0], b.importID)
		return
	}
	keys := strings.Join(instances, ", ")
	w.imports.line("import {\nfor_each = concat(%s)\nto = %s[each.value]\nid = \"%s-${each.key}\"\n}", keys, to, b.importID)
}
