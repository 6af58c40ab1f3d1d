// Package access owns the rules of who may do what: roles, patterns of workspaces, secrets and signatures.
// It stores nothing.
package access

import (
	"path"
	"slices"
	"strings"

	"loam/internal/server/refuse"
)

// Role is what a token may do in the workspaces of its scope.
type Role string

// The roles. Each but the last includes those before it.
const (
	Outputs Role = "outputs" // read the outputs, and no resource
	Read    Role = "read"    // read states and their history
	Write   Role = "write"   // lock, write, roll back, make workspaces, set variables, start and approve runs
	Admin   Role = "admin"   // change settings, delete what is not empty, and read the audit log
	Worker  Role = "worker"  // execute runs, and nothing else
)

// Roles lists the roles.
func Roles() []Role { return append(ladder(), Worker) }

func ladder() []Role { return []Role{Outputs, Read, Write, Admin} }

// ParseRole reads a role's name.
func ParseRole(text string) (Role, error) {
	if !slices.Contains(Roles(), Role(text)) {
		return "", refuse.Invalid.Errorf("there is no role %q; choose one of %v", text, Roles())
	}
	return Role(text), nil
}

// Includes reports whether r may do all that other may.
func (r Role) Includes(other Role) bool {
	rank := slices.Index(ladder(), other)
	return r == other || rank >= 0 && slices.Index(ladder(), r) > rank
}

// Name is a workspace's whole name.
type Name struct{ Organization, Workspace string }

func (n Name) String() string { return n.Organization + "/" + n.Workspace }

const (
	nameCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"
	maxName        = 90
)

// CheckName refuses a name that cannot be an organization's or a workspace's. The rule is HCP Terraform's.
func CheckName(noun, name string) error { return checkCharacters(noun, name, "") }

// CheckUser refuses a name that cannot be a user's.
func CheckUser(name string) error { return checkCharacters("user", name, ".@+") }

func checkCharacters(noun, name, further string) error {
	if name == "" || len(name) > maxName || strings.Trim(name, nameCharacters+further) != "" {
		return refuse.Invalid.Errorf("%.100q is no name for the %s: use 1 to %d letters, digits and characters of %q", name,
			noun, maxName, "-_"+further)
	}
	return nil
}

// Scope is a list of patterns with commas between, each WORKSPACE or ORGANIZATION/WORKSPACE, where * stands for any text.
type Scope string

// Everything is the scope of all workspaces.
const Everything Scope = "*"

// ParseScope reads a scope.
func ParseScope(text string) (Scope, error) {
	patterns := strings.Split(text, ",")
	for i := range patterns {
		patterns[i] = strings.TrimSpace(patterns[i])
		for _, part := range strings.SplitN(patterns[i], "/", 2) {
			if checkCharacters("pattern", part, "*") != nil {
				return "", refuse.Invalid.Errorf(`%.100q is no pattern of workspaces: `+
					`write names with * for any text and commas between, such as "dev-*,default/shared"`, text)
			}
		}
	}
	return ScopeOf(patterns), nil
}

// ScopeOf is the scope of patterns that are known to be good. Of none, it covers nothing.
func ScopeOf(patterns []string) Scope { return Scope(strings.Join(patterns, ",")) }

// Patterns lists the scope's patterns.
func (s Scope) Patterns() []string {
	return strings.FieldsFunc(string(s), func(r rune) bool { return r == ',' })
}

// Covers reports whether a pattern matches the workspace.
func (s Scope) Covers(name Name) bool { return s.matches(name.String()) }

// Includes reports whether s covers every workspace that other could ever cover. A pattern of other is matched as
// text, so that each * in it must fall within a * of s.
func (s Scope) Includes(other Scope) bool {
	for _, pattern := range other.Patterns() {
		if !s.matches(withOrganization(pattern)) {
			return false
		}
	}
	return true
}

func (s Scope) matches(text string) bool {
	for pattern := range strings.SplitSeq(string(s), ",") {
		matches, _ := path.Match(withOrganization(pattern), text) // ParseScope lets no malformed pattern through
		if matches {
			return true
		}
	}
	return false
}

func withOrganization(pattern string) string {
	if strings.Contains(pattern, "/") {
		return pattern
	}
	return "*/" + pattern
}

// Grant is a role in some workspaces.
type Grant struct {
	Role  Role
	Scope Scope
}

// Allows reports whether the grant holds the role in the workspace.
func (g Grant) Allows(role Role, name Name) bool {
	return g.Role.Includes(role) && g.Scope.Covers(name)
}

// IsGlobalAdmin reports whether the grant is an admin's in every workspace, which also manages users and organizations.
func (g Grant) IsGlobalAdmin() bool { return g.Role == Admin && g.Scope == Everything }

// Includes reports whether a holder of g may hand out other.
func (g Grant) Includes(other Grant) bool {
	return g.IsGlobalAdmin() || !other.IsGlobalAdmin() && g.Role.Includes(other.Role) && g.Scope.Includes(other.Scope)
}
