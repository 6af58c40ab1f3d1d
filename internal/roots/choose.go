package roots

import (
	"context"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/diag"
)

// Choice narrows a command to some roots. The zero value is all of them.
type Choice struct {
	// Patterns match a root's name, or the label of its block. A * stands for any run of characters.
	Patterns []string
	// ChangedSince is a Git revision. It keeps to the roots that the changes since then touch, and their readers.
	ChangedSince string
}

// Choose narrows the set, for a command that takes each root by itself. The others become LeftOut.
func (s *Set) Choose(ctx context.Context, choice Choice) Reports {
	reports := s.choose(ctx, choice, choice.ChangedSince != "")
	s.dropLeftOut()
	return reports
}

// choose marks the roots that are left out. With survey, it also learns what every root reads, as far as it can.
func (s *Set) choose(ctx context.Context, choice Choice, survey bool) Reports {
	if reports := s.keepMatching(choice.Patterns); reports.HasErrors() {
		return reports
	}
	if survey {
		s.survey(ctx)
	}
	if choice.ChangedSince == "" {
		return nil
	}
	return s.tree.keepChanged(ctx, s.Roots, choice.ChangedSince)
}

func (s *Set) keepMatching(patterns []string) (reports Reports) {
	for _, root := range s.Roots {
		root.leftOut = len(patterns) > 0
	}
	for _, pattern := range patterns {
		found := false
		for _, root := range s.Roots {
			if root.Matches(pattern) {
				root.leftOut, found = false, true
			}
		}
		if !found {
			reports = append(reports, Report{Diagnostics: s.NoSuchRoot(pattern)})
		}
	}
	return reports
}

// NoSuchRoot is the error for a pattern or a name that matches no root.
func (s *Set) NoSuchRoot(pattern string) hcl.Diagnostics {
	return diag.Errorf(diag.Nowhere(), "No such root",
		"No root matches %q.%s A * stands for any run of characters, as in 'live/*'.",
		pattern, diag.DidYouMean(pattern, Names(s.Roots)))
}

// Matches reports whether a pattern of a Choice names the root. A path as a shell completes it, such as ./net/, does too.
func (r *Root) Matches(pattern string) bool {
	if pattern == "" {
		return false
	}
	quoted := regexp.QuoteMeta(strings.ToValidUTF8(path.Clean(filepath.ToSlash(pattern)), "?"))
	whole := regexp.MustCompile("^" + strings.ReplaceAll(quoted, `\*`, ".*") + "$")
	return pattern == r.Name || whole.MatchString(r.Name) || r.Block != "" && whole.MatchString(r.Block)
}

// Names lists the names of some roots.
func Names(roots []*Root) []string {
	names := make([]string, len(roots))
	for i, root := range roots {
		names[i] = root.Name
	}
	return names
}

// dropLeftOut moves the roots that are not chosen to LeftOut. Their states are then read as they are stored.
func (s *Set) dropLeftOut() {
	all := s.Roots
	s.Roots = nil
	for _, root := range all {
		if root.leftOut {
			s.LeftOut = append(s.LeftOut, root)
			continue
		}
		s.Roots = append(s.Roots, root)
		root.bridgeLeftOut()
	}
}

// bridgeLeftOut links a root to the chosen roots that it needs through others, so that their order still holds.
func (r *Root) bridgeLeftOut() {
	r.DependsOn = r.chosenAmong(r.DependsOn, (*Root).Before)
	links := r.formerly
	for block, sources := range r.reads {
		for _, source := range sources {
			links = append(links, link{block, source})
		}
		r.reads[block] = slices.DeleteFunc(sources, func(source *Root) bool { return source.leftOut })
	}
	r.formerly = nil
	for _, one := range links {
		for _, source := range r.chosenAmong([]*Root{one.source}, (*Root).everBefore) {
			r.formerly = append(r.formerly, link{one.block, source})
		}
	}
}

// chosenAmong replaces each root that is left out with those that come before it.
func (r *Root) chosenAmong(roots []*Root, before func(*Root) []*Root) (chosen []*Root) {
	seen := map[*Root]bool{}
	for queue := slices.Clone(roots); len(queue) > 0; queue = queue[1:] {
		switch root := queue[0]; {
		case seen[root]:
		case root.leftOut:
			queue = append(queue, slices.DeleteFunc(before(root), func(other *Root) bool { return other == r })...)
		default:
			chosen = append(chosen, root)
		}
		seen[queue[0]] = true
	}
	return chosen
}
