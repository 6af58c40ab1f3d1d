package settings

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	svchost "github.com/hashicorp/terraform-svchost"

	"loam/internal/fsutil"
)

// credential is a token with the variable or file that gave it; the origin is "" for the helper's.
type credential struct {
	token, origin string
}

type tokenDocument struct {
	Token string `json:"token"`
}

// Token returns the token for a host, or "" if there is none: from TF_TOKEN_*, else from a credentials block
// or the credentials file, else from the credentials helper.
func (s *Settings) Token(ctx context.Context, host svchost.Hostname) (string, error) {
	if s.isAlias(host) {
		actual, token, err := s.resolveAlias(ctx)
		if token != "" || err != nil {
			return token, err
		}
		host = actual
	}
	if found, ok := s.tokenInEnvironment(host); ok {
		return found.token, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if found, ok := s.tokens[host]; ok || s.helper == nil {
		return found.token, nil
	}
	answer, err := s.helper.run(ctx, "get", host, nil)
	if err != nil {
		return "", err
	}
	var document tokenDocument
	if err := json.Unmarshal(answer, &document); err != nil {
		return "", fmt.Errorf("the credentials helper %q did not answer with a JSON object", s.helper.name)
	}
	s.tokens[host] = credential{token: document.Token}
	return document.Token, nil
}

// tokenInEnvironment reads TF_TOKEN_HOST, where "__" stands for a hyphen and "_" for a dot.
func (s *Settings) tokenInEnvironment(host svchost.Hostname) (credential, bool) {
	for _, variable := range slices.Backward(s.System.Environ) {
		name, token, _ := strings.Cut(variable, "=")
		if spelled, ok := strings.CutPrefix(name, "TF_TOKEN_"); ok && token != "" {
			spelled = strings.ReplaceAll(strings.ReplaceAll(spelled, "__", "-"), "_", ".")
			named, err := svchost.ForComparison(svchost.ForDisplay(spelled))
			if err == nil && named == host {
				return credential{token, name}, true
			}
		}
	}
	return credential{}, false
}

// PinnedToken names the variable or hand-written file whose token for host wins over any that StoreToken keeps.
// It returns "" if there is none.
func (s *Settings) PinnedToken(host svchost.Hostname) string {
	if found, ok := s.tokenInEnvironment(host); ok {
		return found.origin
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if origin := s.tokens[host].origin; origin != s.System.CredentialsFile() {
		return origin
	}
	return ""
}

// StoreToken keeps a host's token, with the credentials helper if there is one, and says where.
func (s *Settings) StoreToken(ctx context.Context, host svchost.Hostname, token string) (where string, err error) {
	document, err := json.Marshal(tokenDocument{token})
	if err != nil {
		return "", err
	}
	return s.changeToken(ctx, "store", host, document)
}

// ForgetToken removes what StoreToken kept, and says from where.
func (s *Settings) ForgetToken(ctx context.Context, host svchost.Hostname) (where string, err error) {
	return s.changeToken(ctx, "forget", host, nil)
}

func (s *Settings) changeToken(ctx context.Context, verb string, host svchost.Hostname, document []byte) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	path := s.System.CredentialsFile()
	origin := s.tokens[host].origin
	if origin == "" || origin == path {
		delete(s.tokens, host)
	}
	if s.helper != nil && (origin == "" || origin != path) { // a token in the file would hide the helper's
		_, err := s.helper.run(ctx, verb, host, document)
		return fmt.Sprintf("the credentials helper %q", s.helper.name), err
	}
	if path == "" {
		return "", errors.New("there is no home directory to keep credentials in; set HOME")
	}
	data, err := editCredentialsFile(path, host, document)
	if err != nil {
		return "", fmt.Errorf("update %s: %w", path, err)
	}
	return path, s.reloadTokens(path, data)
}

func (s *Settings) reloadTokens(path string, data []byte) error {
	entries, err := parse(data)
	for _, e := range entries {
		if e.name == "credentials" {
			err = errors.Join(err, s.readSetting(path, e))
		}
	}
	return err
}

// editCredentialsFile sets or, given nil, removes one host's entry, keeps all else, and returns the new content.
func editCredentialsFile(path string, host svchost.Hostname, document json.RawMessage) ([]byte, error) {
	top, hosts := map[string]json.RawMessage{}, map[string]json.RawMessage{}
	data, err := fsutil.ReadText(path)
	if errors.Is(err, fs.ErrNotExist) && document == nil {
		return nil, nil
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if len(bytes.TrimSpace(data)) > 0 {
		err := json.Unmarshal(data, &top)
		if err != nil || top == nil {
			return nil, errors.New("it does not hold a JSON object")
		}
	}
	if raw, ok := top["credentials"]; ok {
		err := json.Unmarshal(raw, &hosts)
		if err != nil || hosts == nil {
			return nil, errors.New(`its "credentials" is not a JSON object`)
		}
	}
	for name := range hosts {
		named, _ := ParseHost(name)
		if named == host {
			delete(hosts, name)
		}
	}
	if document != nil {
		hosts[host.ForDisplay()] = document
	}
	top["credentials"], err = json.Marshal(hosts)
	if err != nil {
		return nil, err
	}
	data, err = json.MarshalIndent(top, "", "  ")
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Dir(path), fsutil.PrivateDir); err != nil {
		return nil, err
	}
	return data, fsutil.WriteAtomic(path, append(data, '\n'), fsutil.PrivateFile)
}

// helper is a credentials_helper block: a program that keeps tokens.
type helper struct {
	name   string
	args   []string
	system System
}

func (h *helper) run(ctx context.Context, verb string, host svchost.Hostname, input []byte) ([]byte, error) {
	program, err := h.find()
	if err != nil {
		return nil, err
	}
	var stderr bytes.Buffer
	command := exec.CommandContext(ctx, program, append(slices.Clone(h.args), verb, string(host))...)
	command.Env, command.Stdin, command.Stderr = h.system.Environ, bytes.NewReader(input), &stderr
	answer, err := command.Output()
	if err != nil {
		return nil, fmt.Errorf("the credentials helper %q could not %s the token for %s (%w): %s",
			h.name, verb, host.ForDisplay(), err, bytes.TrimSpace(stderr.Bytes()))
	}
	return answer, nil
}

func (h *helper) find() (string, error) {
	base, plugins := "terraform-credentials-"+h.name, under(h.system.ConfigDir(), "plugins")
	for _, dir := range given(plugins, under(plugins, h.system.Platform())) {
		entries, _ := os.ReadDir(dir) // either may be absent
		for _, entry := range slices.Backward(entries) {
			if name := strings.TrimSuffix(entry.Name(), ".exe"); name == base || strings.HasPrefix(name, base+"_v") {
				return filepath.Join(dir, entry.Name()), nil
			}
		}
	}
	return "", fmt.Errorf("the CLI configuration names the credentials helper %q; put the program %s in %s",
		h.name, base, plugins)
}
