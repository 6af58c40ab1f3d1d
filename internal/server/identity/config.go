package identity

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/gohcl"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"loam/internal/server/access"
)

// Config is what the file of `loam serve -identity-file` says. The zero value turns everything off.
type Config struct {
	URL    string  // of this server: the issuer of its runs' tokens, and the audience of CI's
	SignIn *SignIn // or nil
	Rules  map[string]Rule
}

// SignIn says how people sign in.
type SignIn struct {
	Issuer, ClientID, ClientSecret string
	Scopes                         []string
	UserClaim, GroupsClaim         string
	Life                           time.Duration // of a sign-in, and so of every token that comes from it
	Groups                         map[string]access.Grants
}

// Rule says which CI jobs get a token, and what that may do.
type Rule struct {
	Issuer string
	Claims map[string]string // patterns, with * for any text
	Grant  access.Grant
	Life   time.Duration
}

const (
	defaultSignInLife = "24h"
	defaultRuleLife   = "1h"
)

type configFile struct {
	URL    string       `hcl:"url"`
	SignIn *signInBlock `hcl:"sign_in,block"`
	Rules  []ruleBlock  `hcl:"ci,block"`
}

type signInBlock struct {
	Issuer      string       `hcl:"issuer"`
	ClientID    string       `hcl:"client_id"`
	SecretFile  string       `hcl:"client_secret_file,optional"`
	Scopes      []string     `hcl:"scopes,optional"`
	UserClaim   string       `hcl:"user_claim,optional"`
	GroupsClaim string       `hcl:"groups_claim,optional"`
	Expires     string       `hcl:"expires,optional"`
	Groups      []groupBlock `hcl:"group,block"`
	Place       hcl.Range    `hcl:",def_range"`
}

type groupBlock struct {
	Name       string    `hcl:"name,label"`
	Role       string    `hcl:"role"`
	Workspaces string    `hcl:"workspaces"`
	Place      hcl.Range `hcl:",def_range"`
}

type ruleBlock struct {
	Name       string            `hcl:"name,label"`
	Issuer     string            `hcl:"issuer"`
	Claims     map[string]string `hcl:"claims"`
	Role       string            `hcl:"role"`
	Workspaces string            `hcl:"workspaces"`
	Expires    string            `hcl:"expires,optional"`
	Place      hcl.Range         `hcl:",def_range"`
}

// ReadConfig reads a file. With no name it returns the zero Config.
func ReadConfig(name string) (Config, error) {
	if name == "" {
		return Config{}, nil
	}
	text, err := os.ReadFile(name)
	if err != nil {
		return Config{}, err
	}
	parsed, diags := hclsyntax.ParseConfig(text, name, hcl.InitialPos)
	if diags.HasErrors() {
		return Config{}, diags
	}
	var file configFile
	diags = gohcl.DecodeBody(parsed.Body, nil, &file)
	if diags.HasErrors() {
		return Config{}, diags
	}
	config := Config{URL: strings.TrimSuffix(file.URL, "/"), Rules: map[string]Rule{}}
	own, err := url.Parse(config.URL)
	if err != nil || own.Host == "" || config.URL != "https://"+own.Host {
		return Config{}, fmt.Errorf("%s: the url %q must be https:// and this server's host, with no path", name, file.URL)
	}
	if file.SignIn != nil {
		config.SignIn, err = file.SignIn.read(filepath.Dir(name))
		if err != nil {
			return Config{}, err
		}
	}
	for _, block := range file.Rules {
		if _, twice := config.Rules[block.Name]; twice {
			return Config{}, fmt.Errorf("%s: there is a ci block %q already; give each its own name", block.Place, block.Name)
		}
		config.Rules[block.Name], err = block.read()
		if err != nil {
			return Config{}, fmt.Errorf("%s: %w", block.Place, err)
		}
	}
	return config, nil
}

func (b signInBlock) read(dir string) (*SignIn, error) {
	life, lifeErr := parseLife(cmp.Or(b.Expires, defaultSignInLife))
	secret, secretErr := readSecret(dir, b.SecretFile)
	if err := errors.Join(checkIssuer(b.Issuer), lifeErr, secretErr); err != nil {
		return nil, fmt.Errorf("%s: %w", b.Place, err)
	}
	signIn := &SignIn{
		Issuer: b.Issuer, ClientID: b.ClientID, ClientSecret: secret, Scopes: b.Scopes, Life: life,
		UserClaim: cmp.Or(b.UserClaim, "email"), GroupsClaim: cmp.Or(b.GroupsClaim, "groups"),
		Groups: map[string]access.Grants{},
	}
	if b.Scopes == nil {
		signIn.Scopes = []string{"email", "profile"}
	}
	if !slices.Contains(signIn.Scopes, "openid") {
		signIn.Scopes = append([]string{"openid"}, signIn.Scopes...)
	}
	for _, group := range b.Groups {
		if group.Name == "" {
			return nil, fmt.Errorf("%s: the group needs a name", group.Place)
		}
		grant, err := parseGrant(group.Role, group.Workspaces)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", group.Place, err)
		}
		signIn.Groups[group.Name] = append(signIn.Groups[group.Name], grant)
	}
	return signIn, nil
}

func readSecret(dir, name string) (string, error) {
	if name == "" {
		return "", nil
	}
	if !filepath.IsAbs(name) {
		name = filepath.Join(dir, name)
	}
	text, err := os.ReadFile(name)
	return strings.TrimSpace(strings.TrimPrefix(string(text), "\ufeff")), err
}

func (b ruleBlock) read() (Rule, error) {
	grant, grantErr := parseGrant(b.Role, b.Workspaces)
	life, lifeErr := parseLife(cmp.Or(b.Expires, defaultRuleLife))
	err := errors.Join(access.CheckName("ci block", b.Name), checkIssuer(b.Issuer), checkOwner(b.Claims), grantErr, lifeErr)
	if err != nil {
		return Rule{}, err
	}
	if grant.IsGlobalAdmin() {
		return Rule{}, errors.New("an admin of every workspace can make tokens that never expire; " +
			"give CI a lower role or fewer workspaces")
	}
	return Rule{Issuer: b.Issuer, Claims: b.Claims, Grant: grant, Life: life}, nil
}

// checkOwner refuses a rule that a stranger's repository could meet. GitHub and GitLab sign tokens for everyone.
func checkOwner(patterns map[string]string) error {
	owners := []string{
		"repository", "repository_id", "repository_owner", "repository_owner_id",
		"project_path", "project_id", "namespace_path", "namespace_id", "sub",
	}
	for _, name := range owners {
		if patterns[name] != "" && !strings.Contains(patterns[name], "*") {
			return nil
		}
	}
	return fmt.Errorf("anyone's job could have these claims; add one of %s, with no *", strings.Join(owners, ", "))
}

func parseGrant(role, workspaces string) (access.Grant, error) {
	parsed, roleErr := access.ParseRole(role)
	scope, scopeErr := access.ParseScope(workspaces)
	if parsed == access.Worker {
		roleErr = errors.New("the role worker is only for the tokens of `loam serve token create`")
	}
	return access.Grant{Role: parsed, Scope: scope}, errors.Join(roleErr, scopeErr)
}

func parseLife(text string) (time.Duration, error) {
	life, err := time.ParseDuration(text)
	if err != nil || life < time.Minute {
		return 0, fmt.Errorf(`expires must be a minute or more, written as "30m" or "72h", and not %q`, text)
	}
	return life, nil
}

// checkIssuer refuses an issuer whose keys someone on the way could replace.
func checkIssuer(issuer string) error {
	parsed, err := url.Parse(issuer)
	if err == nil && parsed.Host != "" {
		address, _ := netip.ParseAddr(parsed.Hostname()) // a name gives the zero address, which is not loopback
		if parsed.Scheme == "https" || parsed.Scheme == "http" && address.IsLoopback() {
			return nil
		}
	}
	return fmt.Errorf("the issuer %q must be a URL that begins with https://", issuer)
}
