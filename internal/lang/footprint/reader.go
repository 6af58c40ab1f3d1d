package footprint

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"loam/internal/fsutil"
	"loam/internal/lang/config"
	"loam/internal/mark"
)

// reader finds the paths that one module's expressions name.
type reader struct {
	*Footprint
	root   Root
	module *config.Module
}

var (
	// fileCall finds a call of a function that reads files, in text that is not parsed here.
	fileCall = regexp.MustCompile(`\b(template)?file\w*\s*\(`)
	// word is a run of characters that a path in a command line may have.
	word = regexp.MustCompile("[^\\s\"'`=,;:|&<>()]+")
	// quoted is an argument in quotes, which is how a command line spells a path with spaces.
	quoted = regexp.MustCompile(`"[^"\n]+"|'[^'\n]+'`)
)

// unknownText stands in a string for a part that only a plan can tell.
const unknownText = "\x00"

func (r reader) file(name string) {
	file, _ := r.root.Files.Parse(name) // it has been loaded
	body, isNative := file.Body.(*hclsyntax.Body)
	if !isNative {
		text := string(file.Bytes)
		r.everything = r.everything || fileCall.MatchString(text) || strings.Contains(text, "..")
		return
	}
	for _, block := range body.Blocks {
		// The paths in these name modules and states, which count by other rules.
		namesState := block.Type == "terraform" || block.Type == "data" && block.Labels[0] == "terraform_remote_state"
		_ = hclsyntax.VisitAll(block, func(node hclsyntax.Node) hcl.Diagnostics {
			if call, ok := node.(*hclsyntax.FunctionCallExpr); ok {
				r.call(call)
			}
			return nil
		})
		if !namesState {
			r.strings(block)
		}
	}
}

// call adds what a function reads. A path that is not known before the plan may be any.
func (r reader) call(call *hclsyntax.FunctionCallExpr) {
	name := strings.TrimPrefix(call.Name, "core::")
	if !strings.HasPrefix(name, "file") && !strings.HasPrefix(name, "template") || len(call.Args) == 0 {
		return
	}
	first := r.text(call.Args[0])
	if strings.Contains(first, unknownText) || call.ExpandFinal {
		r.everything = true
		return
	}
	switch {
	case name == "templatestring":
		r.everything = r.everything || fileCall.MatchString(first)
	case name == "templatefile":
		r.name(r.onDisk(first))
		template, err := fsutil.ReadSource(r.onDisk(first))
		unread := err != nil && !errors.Is(err, fs.ErrNotExist)
		r.everything = r.everything || unread || fileCall.Match(template)
	case name == "fileset" && len(call.Args) > 1:
		pattern := r.text(call.Args[1])
		r.everything = r.everything || strings.Contains(pattern, unknownText) || strings.Contains(pattern, "..")
		r.nameWithLinks(r.onDisk(path.Join(first, knownStart(pattern))))
	default:
		r.name(r.onDisk(first))
	}
}

// strings adds the paths that a block hands to providers and provisioners, which may read them.
func (r reader) strings(block *hclsyntax.Block) {
	var source hclsyntax.Node
	if block.Type == "module" && block.Body.Attributes["source"] != nil {
		source = block.Body.Attributes["source"].Expr
	}
	_ = hclsyntax.VisitAll(block, func(node hclsyntax.Node) hcl.Diagnostics {
		switch expr := node.(type) {
		case *hclsyntax.TemplateExpr:
			if node != source {
				r.paths(r.text(expr))
			}
		case *hclsyntax.FunctionCallExpr:
			if slices.Contains([]string{"format", "join", "abspath", "dirname"}, expr.Name) {
				r.paths(r.text(expr))
			}
			if slices.Contains([]string{"jsondecode", "yamldecode", "csvdecode"}, expr.Name) {
				r.pathsIn(expr)
			}
		case *hclsyntax.ScopeTraversalExpr:
			if expr.Traversal.RootName() == "var" && r.module.Parent == nil {
				r.pathsIn(expr)
			}
		}
		return nil
	})
}

// pathsIn adds the paths in a value that comes from outside the configuration.
func (r reader) pathsIn(expr hcl.Expression) {
	value, _ := r.module.StaticValue(expr) // after an error it is unknown
	for _, v := range cty.DeepValues(mark.Strip(value)) {
		if v.Type() == cty.String && v.IsKnown() && !v.IsNull() {
			r.paths(v.AsString())
		}
	}
}

// paths adds what a text may name: as a whole, since a path may have spaces, and with each of its words.
func (r reader) paths(text string) {
	text = strings.ReplaceAll(text, `\`, "/")
	for _, found := range word.FindAllString(text, -1) {
		r.path(found)
	}
	for _, whole := range append(quoted.FindAllString(text, -1), text) {
		start := knownStart(strings.Trim(whole, `"'`))
		if strings.Contains(start, " ") && !strings.Contains(start, "\n") {
			r.path(start)
		}
	}
}

// path adds a path that leads out of the root's directory or into another root's, or that is absolute.
func (r reader) path(found string) {
	climbs := slices.Contains(strings.Split(found, "/"), "..")
	switch start := knownStart(found); {
	case climbs && strings.Contains(found[len(start):], ".."):
		r.everything = true
	case climbs:
		r.nameWithLinks(r.onDisk(start))
	case filepath.IsAbs(start) && within(string(r.root.Dir), filepath.Clean(start)):
		// Such as "/" in a URL or a policy, which names no file.
	case filepath.IsAbs(start):
		r.name(start)
	case r.claimedBelow(string(r.root.Dir), r.onDisk(start)):
		r.nameWithLinks(r.onDisk(start))
	}
}

// nameWithLinks is name, and also adds what the links below a directory lead to.
// It does not search a directory above the root's, which may hold the whole disk.
func (r reader) nameWithLinks(path string) {
	known := r.named[filepath.Clean(path)]
	r.name(path)
	if known || within(string(r.root.Dir), path) {
		return
	}
	info, err := os.Stat(path)
	if err == nil && info.IsDir() {
		r.followLinks(path)
	}
}

// knownStart cuts a path before its first step that has a wildcard or an unknown part.
func knownStart(text string) string {
	if i := strings.IndexAny(text, unknownText+"*?[{$%"); i >= 0 {
		return text[:strings.LastIndex(text[:i], "/")+1]
	}
	return text
}

// text evaluates a string as far as it can be before a plan.
func (r reader) text(expr hclsyntax.Expression) string {
	if template, ok := expr.(*hclsyntax.TemplateExpr); ok {
		var whole strings.Builder
		for _, part := range template.Parts {
			whole.WriteString(r.text(part))
		}
		return whole.String()
	}
	value, diags := r.module.StaticValue(expr)
	value, err := convert.Convert(mark.Strip(value), cty.String)
	if diags.HasErrors() || err != nil || !value.IsKnown() || value.IsNull() {
		return unknownText
	}
	return value.AsString()
}

// onDisk resolves a path as functions and providers do: from the root's directory.
func (r reader) onDisk(name string) string {
	return r.root.Dir.Join(filepath.Clean(filepath.FromSlash(name)))
}
