package diag

import (
	"regexp"
	"strings"
	"sync"

	"github.com/hashicorp/hcl/v2"
)

var (
	plainWord = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\w./:@%+-]+$`) })
	// These are the ways in which a message leads up to a command that acts on one state.
	offeredCommand = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile("(: |\n  |[`\"]|\\b(?:with|use) )loam (state|import|force-unlock|workspace|plan|apply|destroy)\\b")
	})
)

// ShellWord makes one word of a path or a URL, for a command that the user may paste.
func ShellWord(word string) string {
	if plainWord().MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// Aim is what leads a command to one state from where the user stands. Without it, a command that a message offers
// would act on the state of the user's directory. The zero value is that directory, as it is.
type Aim struct {
	Dir                string // for -chdir
	DataDir, Workspace string // for TF_DATA_DIR and TF_WORKSPACE
}

// String is how such a command begins, as in "loam -chdir=app".
func (a Aim) String() string {
	var words []string
	if a.DataDir != "" {
		words = append(words, "TF_DATA_DIR="+ShellWord(a.DataDir))
	}
	if a.Workspace != "" {
		words = append(words, "TF_WORKSPACE="+ShellWord(a.Workspace))
	}
	words = append(words, "loam")
	if a.Dir != "" {
		words = append(words, "-chdir="+ShellWord(a.Dir))
	}
	return strings.Join(words, " ")
}

// Text aims the commands that a text of loam's own offers.
func (a Aim) Text(text string) string {
	if a == (Aim{}) {
		return text
	}
	return offeredCommand().ReplaceAllStringFunc(text, func(offer string) string {
		return strings.Replace(offer, "loam", a.String(), 1)
	})
}

// Diagnostics is Text for each diagnostic, but for those with a place in a file, which may quote the user.
func (a Aim) Diagnostics(diags hcl.Diagnostics) (aimed hcl.Diagnostics) {
	for _, d := range diags {
		copied := *d
		if d.Subject == nil {
			copied.Detail = a.Text(d.Detail)
		}
		aimed = append(aimed, &copied)
	}
	return aimed
}
