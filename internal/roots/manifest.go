package roots

import (
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"loam/internal/backend"
	"loam/internal/diag"
	"loam/internal/fsutil"
	"loam/internal/lang/config"
	"loam/internal/lang/funcs"
	"loam/internal/mark"
)

// ManifestName is the file that declares the roots, in place of a search.
const ManifestName = "loam.hcl"

// manifest is loam.hcl while it is being read.
type manifest struct {
	top   fsutil.Dir
	scope *hcl.EvalContext
	roots []declared
	diags hcl.Diagnostics
}

// declared is one root with its place in the file.
type declared struct {
	Spec
	dir       fsutil.Dir
	at, after hcl.Range // of its block, and of its depends_on
}

// readManifest lists the roots that loam.hcl declares. It calls reading for each other file that it reads.
func readManifest(top fsutil.Dir, files *config.Files, reading func(path string)) ([]Spec, hcl.Diagnostics) {
	file, diags := files.Parse(ManifestName)
	if diags.HasErrors() {
		return nil, diags
	}
	content, diags := file.Body.Content(config.Schema("", "root name"))
	scope := &hcl.EvalContext{Functions: funcs.Table(funcs.Options{BaseDir: string(top), Reading: reading})}
	m := &manifest{top: top, scope: scope, diags: diags}
	for _, block := range content.Blocks {
		m.block(block)
	}
	if !m.diags.HasErrors() {
		m.checkNames()
	}
	if m.diags.HasErrors() {
		return nil, diag.Sorted(m.diags)
	}
	users := map[fsutil.Dir]int{}
	for _, root := range m.roots {
		users[root.dir]++
	}
	var specs []Spec
	for _, root := range m.roots {
		root.OwnData = root.OwnData || users[root.dir] > 1
		root.After = m.resolve(root, content.Blocks)
		specs = append(specs, root.Spec)
	}
	return specs, diag.Sorted(m.diags)
}

func (m *manifest) errorf(at hcl.Range, summary, detail string, args ...any) {
	m.diags = m.diags.Extend(diag.Errorf(at, summary, detail, args...))
}

// block adds the roots of one block: itself, or an instance for each key of its for_each.
func (m *manifest) block(block *hcl.Block) {
	content, diags := block.Body.Content(config.Schema("path for_each workspace var_files backend_config depends_on"))
	m.diags = m.diags.Extend(diags)
	forEach := content.Attributes["for_each"]
	if forEach == nil {
		m.add(block.Labels[0], block, arguments{m, content.Attributes, m.scope})
		return
	}
	members := m.members(forEach)
	for _, key := range slices.Sorted(maps.Keys(members)) {
		scope := m.scope.NewChild()
		each := cty.ObjectVal(map[string]cty.Value{"key": cty.StringVal(key), "value": members[key]})
		scope.Variables = map[string]cty.Value{"each": each}
		m.add(block.Labels[0]+"/"+key, block, arguments{m, content.Attributes, scope})
	}
}

// members evaluates a for_each: a map, an object, or a set or list of strings.
func (m *manifest) members(forEach *hcl.Attribute) map[string]cty.Value {
	value, diags := forEach.Expr.Value(m.scope)
	m.diags = m.diags.Extend(diags)
	value = mark.Strip(value)
	if diags.HasErrors() {
		return nil
	}
	if !value.IsNull() && (value.Type().IsMapType() || value.Type().IsObjectType()) {
		return value.AsValueMap()
	}
	keys, ok := stringsOf(value)
	if !ok || value.IsNull() {
		m.errorf(forEach.Expr.Range(), "Invalid for_each", "It must be a map, or a set of strings such as [\"dev\", \"prod\"].")
	}
	members := map[string]cty.Value{}
	for _, key := range keys {
		members[key] = cty.StringVal(key)
	}
	return members
}

func (m *manifest) add(name string, block *hcl.Block, given arguments) {
	label := block.Labels[0]
	root := declared{at: block.DefRange, after: given.place("depends_on", block.DefRange), Spec: Spec{
		Name: name, Block: label, Workspace: given.text("workspace", ""),
		Path:     path.Clean(filepath.ToSlash(given.text("path", label))),
		VarFiles: given.list("var_files"), BackendConfig: given.list("backend_config"), After: given.list("depends_on"),
	}}
	root.OwnData = name != label || root.Workspace != "" || len(root.BackendConfig) > 0
	if root.Workspace != "" && !backend.ValidWorkspace(root.Workspace) {
		m.errorf(given.place("workspace", root.at), "Invalid workspace name",
			"%q cannot be part of a path or URL. Use letters, digits, dashes, underscores and dots.", root.Workspace)
	}
	var err error
	root.dir, err = m.top.Sub(filepath.FromSlash(root.Path))
	if err != nil && !m.diags.HasErrors() {
		m.errorf(given.place("path", root.at), "A root has no directory",
			"The path of %s is %q, from the directory of %s: %s.", name, root.Path, ManifestName, err)
	}
	m.roots = append(m.roots, root)
}

// checkNames refuses names that cannot tell the roots apart, on a command line or on a disk that ignores case.
func (m *manifest) checkNames() {
	if len(m.roots) == 0 {
		m.errorf(diag.Nowhere(), "No roots found",
			"%s declares none. Add a root block, or remove the file so that the directories are searched.", ManifestName)
	}
	unfit := func(r rune) bool { return unicode.IsControl(r) || r == '*' }
	seen := map[string]declared{}
	for _, root := range m.roots {
		first, taken := seen[strings.ToLower(root.Name)]
		switch {
		case root.Block == "" || strings.HasSuffix(root.Name, "/") || strings.ContainsFunc(root.Name, unfit):
			m.errorf(root.at, "Invalid name of a root",
				"%q cannot be used. A name or key is not empty, and has no * and no control character.", root.Name)
		case taken:
			m.errorf(root.at, "Two roots have one name",
				"%s is declared on line %d too. Rename one.", first.Name, first.at.Start.Line)
		}
		seen[strings.ToLower(root.Name)] = root
	}
}

// resolve lists the roots that a depends_on names. The label of a block stands for all its instances.
func (m *manifest) resolve(root declared, blocks hcl.Blocks) (after []string) {
	for _, wanted := range root.After {
		found := slices.ContainsFunc(blocks, func(block *hcl.Block) bool { return block.Labels[0] == wanted })
		var names []string
		for _, other := range m.roots {
			names = append(names, other.Name)
			if other.Name == wanted || other.Block == wanted {
				after, found = append(after, other.Name), true
			}
		}
		if !found {
			m.errorf(root.after, "No such root", "%s depends on %q, which is not declared.%s",
				root.Name, wanted, diag.DidYouMean(wanted, names))
		}
	}
	return after
}

// arguments are those of a root block, for one of its instances.
type arguments struct {
	*manifest
	written hcl.Attributes
	each    *hcl.EvalContext
}

func (a arguments) place(name string, otherwise hcl.Range) hcl.Range {
	if a.written[name] == nil {
		return otherwise
	}
	return a.written[name].Expr.Range()
}

// value is null if the argument is not written, or has an error.
func (a arguments) value(name string) cty.Value {
	none := cty.NullVal(cty.DynamicPseudoType)
	if a.written[name] == nil {
		return none
	}
	value, diags := a.written[name].Expr.Value(a.each)
	a.diags = a.diags.Extend(diags)
	if diags.HasErrors() {
		return none
	}
	return mark.Strip(value)
}

func (a arguments) text(name, otherwise string) string {
	value, err := convert.Convert(a.value(name), cty.String)
	switch {
	case err != nil || !value.IsKnown() || value.RawEquals(cty.StringVal("")):
		a.errorf(a.written[name].Expr.Range(), "Invalid "+name, "It must be a string that is not empty.")
	case !value.IsNull():
		return value.AsString()
	}
	return otherwise
}

func (a arguments) list(name string) []string {
	texts, ok := stringsOf(a.value(name))
	if !ok {
		a.errorf(a.written[name].Expr.Range(), "Invalid "+name, "It must be a list of strings, in square brackets.")
	}
	return texts
}

func stringsOf(value cty.Value) (texts []string, ok bool) {
	list, err := convert.Convert(value, cty.List(cty.String))
	if err != nil || !list.IsWhollyKnown() {
		return nil, false
	}
	if list.IsNull() {
		return nil, true
	}
	for _, text := range list.AsValueSlice() {
		if text.IsNull() {
			return nil, false
		}
		texts = append(texts, text.AsString())
	}
	return texts, true
}
