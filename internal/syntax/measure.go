package syntax

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/dustin/go-humanize"

	"loam/internal/limit"
)

// excess is the place at which a text passes a limit.
type excess struct {
	offset          int
	problem, advice string
}

func (e *excess) Error() string { return fmt.Sprintf("at byte %d %s", e.offset, e.problem) }

func tooDeep(offset int) *excess {
	return &excess{
		offset, "the nesting passes the limit of " + humanize.Comma(limit.Nesting) + " levels",
		"Flatten it, or close what was left open.",
	}
}

func tooLarge() *excess {
	return &excess{0, "begins a text that is larger than the limit of " + humanize.IBytes(limit.SourceBytes), "Split it."}
}

// mode is what the scanner is inside. Where one byte ends that, it is the byte.
type mode byte

const (
	parentheses   mode = ')'
	brackets      mode = ']'
	braces        mode = '}'
	quotes        mode = '"'
	interpolation mode = '$'
	heredoc       mode = '<'
	bareTemplate  mode = 0
)

type level struct {
	mode       mode
	marker     []byte // that ends a heredoc
	operators  int    // since the last comma or argument
	directives int    // the if and for that are open in a template
}

// scanner follows HCL's modes without making tokens, which would double the time and the memory of parsing.
type scanner struct {
	src              []byte
	at               int
	levels           []level
	depth, operators int // of all levels
}

// measure finds the first place at which native syntax passes a limit.
func measure(src []byte, outermost mode) *excess {
	if len(src) > limit.SourceBytes {
		return tooLarge()
	}
	s := scanner{src: src, levels: append(make([]level, 0, 16), level{mode: outermost})}
	for s.at < len(src) {
		e := s.step()
		if e != nil {
			return e
		}
	}
	return nil
}

func (s *scanner) step() *excess {
	start := s.at
	switch top := s.top(); {
	case top.mode == quotes || top.mode == heredoc || top.mode == bareTemplate:
		s.text(top)
	case isDigit(s.src[start]):
		var e *excess
		s.at, e = number(s.src, start)
		return e
	default:
		s.code(top)
	}
	switch {
	case s.depth > limit.Nesting:
		return tooDeep(s.at - 1)
	case s.operators > limit.Operators:
		return &excess{start,
			"one expression passes the limit of " + humanize.Comma(limit.Operators) + " operators and indexes",
			"Put the operands in a list, for a function such as sum or contains."}
	}
	return nil
}

func (s *scanner) top() *level { return &s.levels[len(s.levels)-1] }

func (s *scanner) open(l level) { s.levels, s.depth = append(s.levels, l), s.depth+1 }

func (s *scanner) close() {
	if top := s.top(); len(s.levels) > 1 {
		s.levels, s.depth, s.operators = s.levels[:len(s.levels)-1], s.depth-1-top.directives, s.operators-top.operators
	}
}

// take passes over text if it comes next.
func (s *scanner) take(text string) bool {
	found := len(s.src)-s.at >= len(text) && string(s.src[s.at:s.at+len(text)]) == text
	if found {
		s.at += len(text)
	}
	return found
}

// line returns what is left of the line, without its end.
func (s *scanner) line() []byte {
	line, _, _ := bytes.Cut(s.src[s.at:], []byte("\n"))
	return line
}

func (s *scanner) code(top *level) {
	c := s.src[s.at]
	s.at++
	switch {
	case c == ' ':
	case isLetter(c):
		s.at += nameLength(s.src[s.at:])
	case c == ',', c == '\n' && top.mode == braces:
		s.operators, top.operators = s.operators-top.operators, 0
	case c == '#', c == '/' && s.take("/"):
		s.at += len(s.line())
	case c == '/' && s.take("*"):
		comment, _, closed := bytes.Cut(s.src[s.at:], []byte("*/"))
		s.at += len(comment)
		if closed {
			s.at += 2
		}
	case c == '"':
		s.open(level{mode: quotes})
	case c == '(':
		s.open(level{mode: parentheses})
	case c == '{':
		s.open(level{mode: braces})
	case c == '[':
		top.operators, s.operators = top.operators+1, s.operators+1
		s.open(level{mode: brackets})
	case c == '}' && top.mode == interpolation, c == byte(top.mode) && top.mode != interpolation:
		s.close()
	case c == '<' && s.take("<"):
		s.take("-")
		marker := s.src[s.at:][:nameLength(s.src[s.at:])]
		s.at += len(marker)
		if len(marker) > 0 && (s.take("\n") || s.take("\r\n")) {
			s.open(level{mode: heredoc, marker: marker})
		}
	case bytes.IndexByte([]byte("+-*/%<>!?"), c) >= 0, (c == '&' || c == '|' || c == '=') && s.take(string(c)):
		top.operators, s.operators = top.operators+1, s.operators+1
	}
}

// text reads a template up to its end, its next line or its next expression.
func (s *scanner) text(top *level) {
	if top.mode == heredoc && s.src[s.at-1] == '\n' && bytes.Equal(bytes.TrimSpace(s.line()), top.marker) {
		s.at += len(s.line())
		s.close()
		return
	}
	for s.at < len(s.src) {
		c := s.src[s.at]
		s.at++
		switch {
		case c == '\n':
			return
		case c == '\\' && top.mode == quotes:
			s.at++
		case c == '"' && top.mode == quotes:
			s.close()
			return
		case c == '$' && s.take("${"), c == '%' && s.take("%{"):
		case (c == '$' || c == '%') && s.take("{"):
			if c == '%' {
				s.directive(top)
			}
			s.open(level{mode: interpolation})
			return
		}
	}
}

func (s *scanner) directive(template *level) {
	rest := bytes.TrimLeft(s.src[s.at:], "~ \t\r\n")
	switch word := string(rest[:nameLength(rest)]); {
	case word == "if" || word == "for":
		template.directives, s.depth = template.directives+1, s.depth+1
	case (word == "endif" || word == "endfor") && template.directives > 0:
		template.directives, s.depth = template.directives-1, s.depth-1
	}
}

func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' || c == '_' || c >= 0x80 }

func nameLength(src []byte) (n int) {
	for n < len(src) && (isLetter(src[n]) || isDigit(src[n]) || src[n] == '-') {
		n++
	}
	return n
}

// number returns the end of the number that begins at start.
func number(src []byte, start int) (end int, _ *excess) {
	for end = start; end < len(src) && (isDigit(src[end]) || src[end] == '.'); {
		end++
	}
	digits := float64(end - start)
	if end+1 < len(src) && src[end]|0x20 == 'e' {
		first := end + 1
		if src[first] == '+' || src[first] == '-' {
			first++
		}
		for last := first; last < len(src) && isDigit(src[last]); last++ {
			end = last + 1
		}
		exponent, _ := strconv.ParseFloat(string(src[first:max(first, end)]),
			64) // 0 if there is none, infinite if too long
		digits += exponent
	}
	if digits > limit.Digits {
		return end, &excess{
			start, "a number passes the limit of " + humanize.Comma(limit.Digits) + " digits",
			"If it is meant as text, put it in quotes.",
		}
	}
	return end, nil
}

// measureJSON is measure for JSON, whose strings may be templates.
func measureJSON(src []byte, templates bool) (e *excess) {
	if templates && len(src) > limit.SourceBytes {
		return tooLarge()
	}
	for at, depth := 0, 0; at < len(src) && e == nil; {
		start := at
		at++
		switch c := src[start]; {
		case c == '[' || c == '{':
			depth++
			if depth > limit.Nesting {
				return tooDeep(start)
			}
		case c == ']' || c == '}':
			depth = max(0, depth-1)
		case isDigit(c):
			at, e = number(src, start)
		case c == '"':
			at = stringEnd(src, at)
			if templates {
				e = measureString(src[start:at])
				if e != nil {
					e.offset = start
				}
			}
		}
	}
	return e
}

func stringEnd(src []byte, at int) int {
	for ; at < len(src) && src[at] != '"' && src[at] >= ' '; at++ {
		if src[at] == '\\' {
			at++
		}
	}
	return min(at+1, len(src))
}

func measureString(quoted []byte) *excess {
	var text string
	if bytes.IndexByte(quoted, '\\') < 0 {
		return measure(quoted, bareTemplate)
	}
	if err := json.Unmarshal(quoted, &text); err != nil { // the parser says why
		return nil
	}
	return measure([]byte(text), bareTemplate)
}
