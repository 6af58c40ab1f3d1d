// Package funcs holds the language's built-in functions. It knows values and marks, and nothing of modules or providers.
//
// Which results are unknown, and which parts of them are marked, shows in a plan.
// So each function follows Terraform and OpenTofu there too, even where it could know more.
package funcs

import (
	"maps"
	"time"

	"github.com/zclconf/go-cty/cty/function"
)

// corePrefix gives each built-in function a second name, which no provider's function can have.
const corePrefix = "core::"

// Options is what the functions know of the run.
type Options struct {
	BaseDir  string                       // relative paths start here; "" is the current directory
	Reading  func(path string)            // if set, is told of each file that a function opens or looks for
	Planning bool                         // functions that give a new result each time give an unknown one
	PlanTime time.Time                    // plantimestamp is unknown if this is zero
	Console  bool                         // adds type, whose result is a capsule of a cty.Type
	Extra    map[string]function.Function // by full name, such as provider::aws::arn_parse; templates see them too
}

// Table returns every function by name. The functions are safe for concurrent use,
// and are meant to be called by HCL, which decodes some of their arguments in a way of its own.
func Table(options Options) map[string]function.Function {
	table := make(map[string]function.Function, 256+len(options.Extra))
	register(table, builtins(options, table))
	if options.Console {
		register(table, []builtin{{"type", typeOf(), "The type of a value."}})
	}
	maps.Copy(table, options.Extra)
	return table
}

type builtin struct {
	name     string
	function function.Function
	about    string
}

func register(table map[string]function.Function, rows []builtin) {
	for _, row := range rows {
		table[row.name], table[corePrefix+row.name] = row.function, row.function
	}
}
