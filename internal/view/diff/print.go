package diff

import (
	"bufio"
	"fmt"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"loam/internal/addr"
	"loam/internal/view/literal"
	"loam/internal/view/term"
)

// Form is where a line's sign goes.
type Form uint8

// The forms.
const (
	Signed Form = iota // just before the text, as people know it from Terraform
	Patch              // in the first column, where Markdown's diff highlighting looks for it
	Source             // nowhere: the text is valid HCL that gives the same values, unless something is hidden
)

// Printer writes differences. Each of its methods writes whole lines.
type Printer struct {
	Out *bufio.Writer
	term.Palette
	Form    Form
	Columns int // of the terminal, or 0

	column    int // where the value on the current line starts
	replacing bool
	inList    bool     // the current value is followed by a comma
	remarks   []string // for the end of the current line
}

// Change is an object before and after.
type Change struct {
	Before, After *Value
	Forces        []cty.Path // what makes a replacement necessary
	Replacing     bool
	Whole         bool // the attributes that stay are shown too
}

func (c Change) pair() pair { return newPair(member{}, c.Before, c.After, pathsOf(c.Forces)) }

// Block prints an object as a block. Its opening is all that comes before the brace.
func (p *Printer) Block(opening string, c Change) {
	p.replacing = c.Replacing
	p.write(opening, " ")
	if whole := c.pair(); whole.shape().container() {
		p.members(0, whole, c.Whole)
	} else {
		p.write("{}")
	}
	p.end()
}

// Assignment prints one named value, with its name padded to a width.
func (p *Printer) Assignment(name string, width int, before, after *Value) {
	c := newPair(member{}, before, after, nil)
	p.assignment(name, width, c.op, c)
}

// Reassignment prints a named value that is known to change, even if both sides read the same.
func (p *Printer) Reassignment(name string, width int, before, after *Value) {
	c := newPair(member{}, before, after, nil)
	if c.op == kept && !after.isSecret() {
		p.remark(term.Yellow, "only the type changes")
	}
	p.assignment(name, width, changed, c)
}

func (p *Printer) assignment(name string, width int, sign op, c pair) {
	p.replacing = false
	p.indent(0, sign)
	p.label(term.CleanLine(name), width)
	p.value(0, c)
	p.end()
}

func (p *Printer) label(name string, width int) {
	p.write(term.Pad(name, width), " = ")
	p.column += max(width, len(name)) + len(" = ")
}

func (p *Printer) write(parts ...string) {
	for _, part := range parts {
		_, _ = p.Out.WriteString(part) // the writer keeps its error for whoever flushes it
	}
}

func (p *Printer) remark(style term.Style, remark string) {
	remark = p.Paint(style, " # "+remark)
	if !slices.Contains(p.remarks, remark) {
		p.remarks = append(p.remarks, remark)
	}
}

func (p *Printer) end() {
	p.write(p.remarks...)
	p.write("\n")
	p.remarks = p.remarks[:0]
}

func (o op) style() term.Style {
	return [...]term.Style{term.Plain, term.Green, term.Red, term.Yellow}[o]
}

func (p *Printer) indent(depth int, o op) {
	step, sign := "    ", ""
	switch p.Form {
	case Source:
		step = "  "
	case Patch:
		p.write([...]string{"    ", "+   ", "-   ", "!   "}[o])
	default:
		sign = p.Paint(o.style(), [...]string{"    ", "  + ", "  - ", "  ~ "}[o])
	}
	for range depth {
		p.write(step)
	}
	p.write(sign)
	p.column = (depth + 1) * len(step)
}

func (p *Printer) newline(depth int, o op) {
	p.end()
	p.indent(depth, o)
}

func (p *Printer) hidden(depth, n int, noun string) {
	if n > 1 {
		noun += "s"
	}
	if n > 0 {
		p.newline(depth, kept)
		p.write(p.Paint(term.Dim, fmt.Sprintf("# (%d unchanged %s)", n, noun)))
	}
}

func (p *Printer) arrow() { p.write(p.Paint(term.Yellow, " -> ")) }

// remarkForces marks a pair that forces a replacement. If the cause is a member with a line of its own, that is marked.
func (p *Printer) remarkForces(c pair) {
	if len(c.forces) == 0 {
		return
	}
	if c.forces.here() || !c.forcedByShownMember() {
		p.remark(term.Red.Bold(), "forces replacement")
	}
}

// forcedByShownMember reports whether a member that gets its own line forces the replacement.
func (p pair) forcedByShownMember() bool {
	if p.op != changed || !p.before.container() || p.before.kind != p.after.kind {
		return false
	}
	if p.after.kind == set || p.before.secret || p.after.secret {
		return false
	}
	return slices.ContainsFunc(p.children(), func(child pair) bool { return len(child.forces) > 0 })
}

// value writes a pair from the current place on, and leaves its last line open.
func (p *Printer) value(depth int, c pair) {
	p.remarkForces(c)
	switch shape := c.shape(); {
	case c.before.isSecret() || c.after.isSecret():
		p.secret(c)
	case c.op == changed && (c.before.kind != c.after.kind || !shape.container() && shape.kind != text):
		p.transition(depth, c)
	case shape.kind == text:
		p.text(depth, c)
	case !shape.container():
		word, _ := brief(shape)
		if shape.kind == unknown {
			word = p.Paint(term.Dim, word)
		}
		p.write(word)
	case shape.named():
		p.members(depth, c, c.op != changed)
	default:
		p.elements(depth, c)
	}
}

func (p *Printer) transition(depth int, c pair) {
	if c.before.kind == text && c.after.kind == unknown && p.Columns > 0 {
		// The provider will choose a new value, so the old one says little. It is often a long hash.
		width := p.Columns - p.column - len(" -> "+literal.Unknown)
		p.write(term.Shorten(addr.Quote(c.before.text), max(width, briefWidth)))
	} else {
		p.value(depth, pair{before: c.before, op: removed})
	}
	p.arrow()
	p.value(depth, pair{after: c.after, op: added})
}

// secret hides both sides, since the one that is not sensitive tells much about the other.
func (p *Printer) secret(c pair) {
	p.write(p.Paint(term.Dim, literal.Sensitive))
	if c.op != changed {
		return
	}
	switch {
	case c.after.kind == unknown:
		p.arrow()
		p.write(p.Paint(term.Dim, literal.Unknown))
	case c.after.kind == null:
		p.arrow()
		p.write("null")
	case c.before.secret != c.after.secret:
		remark := "becomes sensitive"
		if c.before.secret {
			remark = "stops being sensitive"
		}
		if compare(c.before, c.after, false) {
			remark += "; the value is the same"
		}
		p.remark(term.Yellow, remark)
	}
}
