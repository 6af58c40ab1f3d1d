package diag

import (
	"regexp"
	"strings"
	"sync"

	"github.com/hashicorp/hcl/v2"
)

var (
	plainWord = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\w./:@%+-]+$`) })
	// A message offers a command after a colon, or on an indented line of its own.
	offeredCommand = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(: |\n  )loam (state|import|force-unlock|workspace) `)
	})
)

// ShellWord makes one word of a path or a URL, for a command that the user may paste.
func ShellWord(word string) string {
	if plainWord().MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// Aimed makes the commands that diagnostics offer for one state begin with start, such as "loam -chdir=app".
// Without that, a command that is pasted in another directory would act on the state there.
func Aimed(diags hcl.Diagnostics, start string) hcl.Diagnostics {
	var aimed hcl.Diagnostics
	for _, d := range diags {
		copied := *d
		copied.Detail = offeredCommand().ReplaceAllStringFunc(d.Detail, func(offer string) string {
			return strings.Replace(offer, "loam", start, 1)
		})
		aimed = append(aimed, &copied)
	}
	return aimed
}
