package kubernetes

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"loam/internal/arguments"
	"loam/internal/fsutil"
)

const pluginTimeout = 2 * time.Minute

// plugin is a program that prints an ExecCredential. Its output is never quoted.
type plugin struct {
	APIVersion   string     `yaml:"apiVersion"`
	Command      string     `yaml:"command"`
	Args         []string   `yaml:"args"`
	Env          []variable `yaml:"env"`
	InstallHint  string     `yaml:"installHint"`
	WantsCluster bool       `yaml:"provideClusterInfo"`
}

type variable struct{ Name, Value string }

// issued is what a plugin gives.
type issued struct {
	Token       string    `json:"token"`
	Certificate string    `json:"clientCertificateData"`
	PrivateKey  string    `json:"clientKeyData"`
	Expires     time.Time `json:"expirationTimestamp"`
}

// credentials signs a user's requests. Tokens are renewed, since an apply can outlast one.
type credentials struct {
	user    user
	cluster cluster
	env     arguments.Environment

	mu     sync.Mutex
	issued *issued // by the plugin
}

// header returns the headers that say who asks.
func (c *credentials) header(ctx context.Context) (http.Header, error) {
	header := http.Header{}
	token, err := c.token(ctx)
	switch {
	case err != nil:
		return nil, err
	case token != "":
		header.Set("Authorization", "Bearer "+token)
	case c.user.Username != "":
		header.Set("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(c.user.Username+":"+c.user.Password)))
	}
	if c.user.As != "" {
		header.Set("Impersonate-User", c.user.As)
	}
	if c.user.AsUID != "" {
		header.Set("Impersonate-Uid", c.user.AsUID)
	}
	for _, group := range c.user.AsGroups {
		header.Add("Impersonate-Group", group)
	}
	for name, values := range c.user.AsExtra {
		header[http.CanonicalHeaderKey("Impersonate-Extra-"+url.QueryEscape(name))] = values
	}
	return header, nil
}

func (c *credentials) token(ctx context.Context) (string, error) {
	if c.user.TokenFile != "" {
		text, err := fsutil.ReadText(c.user.TokenFile)
		return strings.TrimSpace(string(text)), err
	}
	if c.user.Token != "" || c.user.Exec == nil {
		return c.user.Token, nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.issued == nil || !c.issued.Expires.IsZero() && time.Now().After(c.issued.Expires) {
		fresh, err := c.runPlugin(ctx)
		if err != nil {
			return "", err
		}
		c.issued = fresh
	}
	return c.issued.Token, nil
}

// forget drops what the plugin gave, and reports whether there was anything.
func (c *credentials) forget() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	had := c.issued != nil
	c.issued = nil
	return had
}

// certificate returns the client's certificate for a new connection. It is empty if the user has none.
func (c *credentials) certificate(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
	certificate, err := c.user.Certificate.orFile(c.user.CertificateFile)
	if err != nil {
		return nil, err
	}
	key, err := c.user.PrivateKey.orFile(c.user.PrivateKeyFile)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(certificate) == 0 && c.issued != nil {
		certificate, key = pemData(c.issued.Certificate), pemData(c.issued.PrivateKey)
	}
	if len(certificate) == 0 && len(key) == 0 {
		return &tls.Certificate{}, nil
	}
	pair, err := tls.X509KeyPair(certificate, key)
	if err != nil {
		return nil, fmt.Errorf("the client's certificate and key must be a pair, as PEM text: %w", err)
	}
	return &pair, nil
}

func (c *credentials) runPlugin(ctx context.Context) (*issued, error) {
	program := c.user.Exec
	var request struct {
		APIVersion string `json:"apiVersion"`
		Kind       string `json:"kind"`
		Spec       struct {
			Interactive bool     `json:"interactive"`
			Cluster     *cluster `json:"cluster,omitempty"`
		} `json:"spec"`
	}
	request.APIVersion, request.Kind = program.APIVersion, "ExecCredential"
	if program.WantsCluster {
		request.Spec.Cluster = &c.cluster
	}
	info, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}

	ctx, cancel := context.WithTimeoutCause(ctx, pluginTimeout,
		errors.New("it gave no answer in "+pluginTimeout.String()))
	defer cancel()
	var complaints bytes.Buffer
	cmd := exec.CommandContext(ctx, program.Command, program.Args...)
	cmd.Dir, cmd.Stderr, cmd.WaitDelay = string(c.env.Dir), &complaints, time.Second
	cmd.Env = append(slices.Clone(c.env.System.EnvironIn(c.env.Dir)), "KUBERNETES_EXEC_INFO="+string(info))
	for _, v := range program.Env {
		cmd.Env = append(cmd.Env, v.Name+"="+v.Value)
	}
	output, err := cmd.Output()
	if errors.Is(err, exec.ErrNotFound) {
		complaints.WriteString(program.InstallHint)
	}
	if err != nil {
		return nil, fmt.Errorf("get credentials from %s: %w %s",
			program.Command, cmp.Or(context.Cause(ctx), err), bytes.TrimSpace(complaints.Bytes()))
	}
	var answer struct{ Status issued }
	err = json.Unmarshal(output, &answer)
	if err != nil || answer.Status.Token == "" && answer.Status.Certificate == "" {
		return nil, fmt.Errorf("%s must print an ExecCredential in JSON, with a token or a certificate", program.Command)
	}
	return &answer.Status, nil
}
