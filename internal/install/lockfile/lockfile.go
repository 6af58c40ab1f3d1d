// Package lockfile reads and writes .terraform.lock.hcl, in the form that Terraform and OpenTofu accept unchanged.
package lockfile

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	tfaddr "github.com/hashicorp/terraform-registry-address"
	svchost "github.com/hashicorp/terraform-svchost"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/addr"
	"loam/internal/diag"
	"loam/internal/fsutil"
	"loam/internal/install/release"
	"loam/internal/syntax"
)

// Name is the lock file's name in the working directory.
const Name = ".terraform.lock.hcl"

// OpenTofuRegistry is what a short address means to OpenTofu.
const OpenTofuRegistry = svchost.Hostname("registry.opentofu.org")

const (
	header       = "# Written by \"loam init\". Keep it in version control; \"loam init -upgrade\" moves the versions.\n"
	openTofuNote = "# A source address with no host means " + string(OpenTofuRegistry) + ".\n"
)

// File is a lock file.
type File struct {
	Entries map[addr.Provider]Entry
	// FromOpenTofu says that the directory's short addresses mean OpenTofuRegistry.
	FromOpenTofu bool
}

// Entry pins one provider.
type Entry struct {
	Version     release.Version
	Constraints string   // a note for people; the configuration's own decide
	Hashes      []string // sorted, with no repeats
}

// With returns the entry with more hashes.
func (e Entry) With(hashes ...string) Entry {
	e.Hashes = slices.Compact(slices.Sorted(slices.Values(slices.Concat(e.Hashes, hashes))))
	return e
}

// Providers lists the locked providers in order.
func (f *File) Providers() []addr.Provider {
	return slices.SortedFunc(maps.Keys(f.Entries), CompareProviders)
}

// CompareProviders orders providers by host, namespace and type.
func CompareProviders(a, b addr.Provider) int {
	return slices.Compare([]string{string(a.Hostname), a.Namespace, a.Type},
		[]string{string(b.Hostname), b.Namespace, b.Type})
}

// Equal reports whether two files pin the same versions and hashes. As with Terraform and OpenTofu,
// a difference in the constraints alone is no reason to write.
func (f *File) Equal(other *File) bool {
	return maps.EqualFunc(f.Entries, other.Entries, func(a, b Entry) bool {
		return a.Version == b.Version && slices.Equal(a.Hashes, b.Hashes)
	})
}

// Read reads the file at path. An absent file has no entries.
func Read(path string) (*File, hcl.Diagnostics) {
	data, err := fsutil.ReadSource(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return &File{}, diag.FromErr("Cannot read the lock file", err)
	}
	return Parse(data, path)
}

// Parse reads a lock file's text. The file that it returns is never nil.
func Parse(data []byte, name string) (*File, hcl.Diagnostics) {
	f := &File{Entries: map[addr.Provider]Entry{}}
	file, diags := syntax.Native(data, name)
	if !diags.HasErrors() {
		diags = f.decode(file.Body)
	}
	if diags.HasErrors() {
		return &File{}, diag.Amend(diags[:1], func(d *hcl.Diagnostic, _ *diag.Extra) {
			d.Detail = fmt.Sprintf("%s: %s\n\nMend %s or restore it from version control. "+
				"If you delete it, `loam init` chooses every version afresh.", d.Summary, d.Detail, name)
			d.Summary = "Invalid lock file"
		})
	}
	f.FromOpenTofu = f.cameFromOpenTofu(data)
	return f, nil
}

// cameFromOpenTofu goes by the writer that the comments name, or by the hosts if they name none.
func (f *File) cameFromOpenTofu(data []byte) bool {
	comments, _, _ := bytes.Cut(data, []byte("\nprovider "))
	switch {
	case bytes.Contains(comments, []byte(`"tofu init"`)),
		bytes.Contains(comments, []byte(strings.TrimSpace(openTofuNote))):
		return true
	case bytes.Contains(comments, []byte(` init"`)):
		return false
	}
	return OnlyOpenTofu(f.Providers())
}

// OnlyOpenTofu reports whether, of the two public registries, the providers use OpenTofu's alone.
func OnlyOpenTofu(providers []addr.Provider) bool {
	uses := func(host svchost.Hostname) bool {
		return slices.ContainsFunc(providers, func(p addr.Provider) bool { return p.Hostname == host && !p.IsLegacy() })
	}
	return uses(OpenTofuRegistry) && !uses(tfaddr.DefaultProviderRegistryHost)
}

func (f *File) decode(body hcl.Body) hcl.Diagnostics {
	content, diags := body.Content(&hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{
		{Type: "provider", LabelNames: []string{"address"}},
		{Type: "module", LabelNames: []string{"path"}}, // reserved by Terraform and OpenTofu, who pass over it too
	}})
	for _, block := range content.Blocks.OfType("provider") {
		p, err := addr.ParseProvider(block.Labels[0])
		if err != nil || !canBeLocked(p) || p.String() != block.Labels[0] {
			return diag.Errorf(block.LabelRanges[0], "Invalid provider address",
				"It must be whole and in lower case, as in example.com/namespace/type.")
		}
		if _, repeated := f.Entries[p]; repeated {
			return diag.Errorf(block.DefRange, "Repeated provider", "%s is locked twice.", p)
		}
		entry, more := decodeEntry(block.Body)
		f.Entries[p], diags = entry, append(diags, more...)
	}
	return diags
}

func decodeEntry(body hcl.Body) (entry Entry, diags hcl.Diagnostics) {
	content, diags := body.Content(&hcl.BodySchema{
		Attributes: []hcl.AttributeSchema{{Name: "version", Required: true}, {Name: "constraints"}, {Name: "hashes"}},
	})
	if diags.HasErrors() {
		return entry, diags
	}
	version := content.Attributes["version"].Expr
	var err error
	entry.Version, err = release.ParseVersion(literal(version))
	if err != nil || entry.Version.String() != literal(version) {
		return entry, diag.Errorf(version.Range(), "Invalid version", `It must be one whole version, such as "1.2.0".`)
	}
	if attribute := content.Attributes["constraints"]; attribute != nil {
		entry.Constraints = literal(attribute.Expr)
		if _, err := release.ParseConstraints(entry.Constraints); err != nil {
			return entry, diag.Errorf(attribute.Expr.Range(), "Invalid constraints", "%s.", err)
		}
	}
	if attribute := content.Attributes["hashes"]; attribute != nil {
		var items []hcl.Expression
		items, diags = hcl.ExprList(attribute.Expr)
		for _, item := range items {
			if strings.Index(literal(item), ":") < 1 {
				return entry, diag.Errorf(item.Range(), "Invalid hash",
					`It must be a string that begins with a scheme, such as "h1:".`)
			}
			entry.Hashes = append(entry.Hashes, literal(item))
		}
	}
	return entry.With(), diags
}

// literal returns a string's text, or "" for any other expression.
func literal(expr hcl.Expression) string {
	if template, ok := expr.(*hclsyntax.TemplateExpr); ok {
		value, diags := template.Value(nil)
		if !diags.HasErrors() && value.IsKnown() && value.Type() == cty.String {
			return value.AsString()
		}
	}
	return ""
}

// Encode returns the file's text.
func (f *File) Encode() []byte {
	quote := func(text string) []byte { return hclwrite.TokensForValue(cty.StringVal(text)).Bytes() }
	b := bytes.NewBufferString(header)
	if f.FromOpenTofu {
		b.WriteString(openTofuNote)
	}
	for _, p := range f.Providers() {
		entry := f.Entries[p]
		fmt.Fprintf(b, "\nprovider %s {\n", quote(p.String()))
		if entry.Constraints == "" {
			fmt.Fprintf(b, "  version = %s\n", quote(entry.Version.String()))
		} else {
			fmt.Fprintf(b, "  version     = %s\n  constraints = %s\n",
				quote(entry.Version.String()), quote(entry.Constraints))
		}
		if len(entry.Hashes) > 0 {
			b.WriteString("  hashes = [\n")
			for _, hash := range entry.Hashes {
				fmt.Fprintf(b, "    %s,\n", quote(hash))
			}
			b.WriteString("  ]\n")
		}
		b.WriteString("}\n")
	}
	return b.Bytes()
}

// Write replaces the file at path, or the one that path links to.
func (f *File) Write(path string) error {
	mode := fs.FileMode(0o644)
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	info, err := os.Stat(path)
	if err == nil {
		mode = info.Mode().Perm()
	}
	return fsutil.WriteAtomic(path, f.Encode(), mode)
}

// canBeLocked reports whether an address names a package that can be installed.
func canBeLocked(p addr.Provider) bool {
	return p.HasKnownNamespace() && !p.IsLegacy() && !p.IsBuiltIn()
}
