package settings

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"loam/internal/fsutil"
)

// OCILogin is one way to sign in to an OCI registry. The zero value is anonymous.
type OCILogin struct {
	Username, Password        string
	AccessToken, RefreshToken string
	Helper                    string // NAME of the program docker-credential-NAME, which gives the rest
}

// ociRule is a login for the repositories under a prefix, HOST or HOST/PATH. An empty prefix stands for all.
type ociRule struct {
	prefix string
	login  OCILogin
}

func (r ociRule) covers(repository string) bool {
	return r.prefix == "" || strings.HasPrefix(repository+"/", r.prefix+"/")
}

// ociSettings is the oci_credentials blocks and the oci_default_credentials block.
type ociSettings struct {
	rules     []ociRule
	noAmbient bool
	files     []string // nil for the usual ones
}

// OCILogin returns the login with the longest prefix of a repository, which is written HOST/PATH.
// On a tie the CLI configuration wins, and then the earlier of Docker's and Podman's files.
func (s *Settings) OCILogin(repository string) (OCILogin, error) {
	rules := slices.Clone(s.oci.rules)
	for _, path := range s.dockerFiles() {
		more, err := readDockerFile(path)
		missing := errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
		if err != nil && (!missing || s.oci.files != nil) {
			return OCILogin{}, fmt.Errorf("read the OCI credentials in %s: %w", path, err)
		}
		rules = append(rules, more...)
	}
	repository = ociPrefix(repository)
	rules = slices.DeleteFunc(rules, func(rule ociRule) bool { return !rule.covers(repository) })
	if len(rules) == 0 {
		return OCILogin{}, nil
	}
	return slices.MaxFunc(rules, func(a, b ociRule) int { return cmp.Compare(len(a.prefix), len(b.prefix)) }).login, nil
}

// ociPrefix gives the one spelling of HOST or HOST/PATH. Docker may write a host as a URL, whose path means nothing.
func ociPrefix(text string) string {
	if _, address, isURL := strings.Cut(text, "://"); isURL {
		text, _, _ = strings.Cut(address, "/")
	}
	host, path, _ := strings.Cut(text, "/")
	host = strings.ToLower(host)
	if host == "index.docker.io" || host == "registry-1.docker.io" {
		host = "docker.io"
	}
	return strings.TrimSuffix(host+"/"+path, "/")
}

func (s *Settings) dockerFiles() []string {
	if s.oci.noAmbient {
		return nil
	}
	if s.oci.files != nil {
		return s.oci.files
	}
	sys := s.System
	first := under(sys.Home(), ".config")
	if sys.OS == "linux" {
		first = sys.Getenv("XDG_RUNTIME_DIR")
	}
	return given(
		under(first, "containers", "auth.json"),
		under(cmp.Or(sys.Getenv("XDG_CONFIG_HOME"), under(sys.Home(), ".config")), "containers", "auth.json"),
		under(sys.Home(), ".docker", "config.json"),
		under(sys.Home(), ".dockercfg"),
	)
}

// readDockerFile reads a file as `docker login` and `podman login` write it. Its errors quote nothing of it.
func readDockerFile(path string) ([]ociRule, error) {
	text, err := fsutil.ReadText(path)
	if err != nil || strings.TrimSpace(string(text)) == "" {
		return nil, err
	}
	var file struct {
		Auths map[string]struct {
			Auth          string `json:"auth"`
			Username      string `json:"username"`
			Password      string `json:"password"`
			IdentityToken string `json:"identitytoken"`
		} `json:"auths"`
		Helpers map[string]string `json:"credHelpers"`
		Store   string            `json:"credsStore"`
	}
	if err := json.Unmarshal(text, &file); err != nil {
		return nil, errors.New("it is not the JSON of Docker's configuration")
	}
	rules := []ociRule{{"", OCILogin{Helper: file.Store}}}
	for _, host := range slices.Sorted(maps.Keys(file.Helpers)) {
		rules = append(rules, ociRule{ociPrefix(host), OCILogin{Helper: file.Helpers[host]}})
	}
	for _, prefix := range slices.Sorted(maps.Keys(file.Auths)) {
		stored := file.Auths[prefix]
		login := OCILogin{Username: stored.Username, Password: stored.Password, RefreshToken: stored.IdentityToken}
		if stored.Auth != "" {
			pair, err := base64.StdEncoding.DecodeString(stored.Auth)
			var hasColon bool
			login.Username, login.Password, hasColon = strings.Cut(string(pair), ":")
			if err != nil || !hasColon {
				return nil, fmt.Errorf("the auth of %s is not USER:PASSWORD in base64", prefix)
			}
		}
		rules = append(rules, ociRule{ociPrefix(prefix), login})
	}
	// Docker leaves an empty entry for a host whose login is with a helper.
	return slices.DeleteFunc(rules, func(rule ociRule) bool { return rule.login == OCILogin{} }), nil
}

const helperArgument = "docker_credentials_helper"

func (o *ociSettings) readCredentials(block entry) error {
	if block.name == "" || strings.Contains(block.name, "://") || strings.ContainsAny(block.name, "@ ") {
		return block.errorf("the label of oci_credentials is a host with an optional path, such as example.com/team")
	}
	var login OCILogin
	fields := map[string]*string{
		"username": &login.Username, "password": &login.Password,
		"access_token": &login.AccessToken, "refresh_token": &login.RefreshToken, helperArgument: &login.Helper,
	}
	err := block.each(func(e entry) (err error) {
		if field, ok := fields[e.name]; ok {
			*field, err = e.text()
		}
		return err
	})
	if err != nil {
		return err
	}
	ways := given(login.Username+login.Password, login.AccessToken+login.RefreshToken, login.Helper)
	if len(ways) != 1 || (login.Username == "") != (login.Password == "") {
		return block.errorf("oci_credentials needs one of: username and password, access_token and refresh_token, or %s",
			helperArgument)
	}
	o.rules = append(o.rules, ociRule{ociPrefix(block.name), login})
	return nil
}

// readDefaults reads one argument of oci_default_credentials, which stands in the file at path.
func (o *ociSettings) readDefaults(path string, e entry) error {
	switch e.name {
	case "discover_ambient_credentials":
		discover, err := e.flag()
		o.noAmbient = !discover
		return err
	case "docker_style_config_files":
		files, err := e.texts()
		o.files = []string{}
		for _, file := range files {
			o.files = append(o.files, fsutil.Dir(filepath.Dir(path)).Join(file))
		}
		return err
	case helperArgument:
		helper, err := e.text()
		if helper != "" {
			o.rules = append(o.rules, ociRule{"", OCILogin{Helper: helper}})
		}
		return err
	}
	return nil
}
