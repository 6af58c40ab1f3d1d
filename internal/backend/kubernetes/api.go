package kubernetes

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"loam/internal/arguments"
	"loam/internal/backend"
	"loam/internal/rest"
)

// object is a Secret or a Lease. It has all that others may set on one, so that an update keeps it.
type object struct {
	Metadata  metadata          `json:"metadata"`
	Data      map[string][]byte `json:"data,omitempty"`
	Type      string            `json:"type,omitempty"`
	Immutable bool              `json:"immutable,omitempty"`
	Spec      struct {
		Holder string `json:"holderIdentity,omitempty"`
	} `json:"spec,omitzero"`
}

type metadata struct {
	Name        string            `json:"name"`
	Version     string            `json:"resourceVersion,omitempty"` // empty until the object is stored
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
	Owners      json.RawMessage   `json:"ownerReferences,omitempty"`
	Finalizers  []string          `json:"finalizers,omitempty"`
}

// with returns a copy of labels or annotations, with more of them.
func with(base, more map[string]string) map[string]string {
	all := make(map[string]string, len(base)+len(more))
	maps.Copy(all, base)
	maps.Copy(all, more)
	return all
}

// errStale says that an object was created, changed or deleted since it was read.
var errStale = errors.New("the object was changed by someone else")

// server is a client of one API server.
type server struct {
	web         *rest.Client
	origin      *url.URL
	credentials *credentials
}

func connect(config Config, host backend.Host) (*server, error) {
	where, who, err := config.access(host.Environment)
	if err != nil {
		return nil, err
	}
	if !strings.Contains(where.Server, "://") {
		where.Server = "https://" + where.Server
	}
	origin, err := url.Parse(where.Server)
	if err != nil || origin.Host == "" || origin.Scheme != "https" && origin.Scheme != "http" {
		return nil, arguments.Invalid("host",
			"(or the kubeconfig's server) must be a URL, such as https://cluster.example.com:6443")
	}
	where.Authority, err = where.Authority.orFile(where.AuthorityFile)
	if err != nil {
		return nil, fmt.Errorf("read the cluster's certificate authority: %w", err)
	}
	signer := &credentials{user: who, cluster: where, env: host.Environment}
	if _, err := signer.certificate(nil); err != nil {
		return nil, err
	}
	transport, err := newTransport(where, signer)
	if err != nil {
		return nil, err
	}
	retries := rest.Retries{Max: 5, Shortest: 250 * time.Millisecond, Longest: 4 * time.Second}
	return &server{rest.New(host.Carrier(transport), retries), origin, signer}, nil
}

func newTransport(where cluster, signer *credentials) (*http.Transport, error) {
	transport := rest.Transport()
	transport.TLSClientConfig = &tls.Config{
		InsecureSkipVerify: where.Insecure, ServerName: where.ServerName, GetClientCertificate: signer.certificate,
	}
	if len(where.Authority) > 0 {
		transport.TLSClientConfig.RootCAs = x509.NewCertPool()
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(where.Authority) {
			return nil, arguments.Invalid("cluster_ca_certificate",
				"(or the kubeconfig's certificate authority) holds no certificate; "+
					"give the PEM text itself, not a path or base64")
		}
	}
	if where.Proxy != "" {
		proxy, err := url.Parse(where.Proxy)
		if err != nil || proxy.Host == "" {
			return nil, arguments.Invalid("proxy_url", "(or the kubeconfig's proxy-url) must be a URL")
		}
		transport.Proxy = http.ProxyURL(proxy)
	}
	return transport, nil
}

// request is one call of the API.
type request struct {
	method     string
	path       string
	query      url.Values
	body       []byte
	accept     string
	answeredAt *time.Time // if it is set, it gets the time of the answer by the server's clock
}

// send makes a request, and reads its answer into the value that answer points to, if it is not nil.
func (s *server) send(ctx context.Context, r request, answer any) error {
	reply, err := s.sendOnce(ctx, r)
	if err == nil && reply.Has(http.StatusUnauthorized) && s.credentials.forget() {
		s.web.Close() // a connection keeps the certificate that it began with
		reply, err = s.sendOnce(ctx, r)
	}
	if err != nil {
		return err
	}
	if reply.Status >= http.StatusMultipleChoices {
		return explain(reply)
	}
	if r.answeredAt != nil {
		*r.answeredAt, _ = http.ParseTime(reply.Header.Get("Date")) // a missing one stays zero
	}
	if answer == nil {
		return nil
	}
	if err := json.Unmarshal(reply.Body, answer); err != nil {
		return fmt.Errorf("%s does not answer as a Kubernetes API server does: %w", rest.Public(s.origin), err)
	}
	return nil
}

func (s *server) sendOnce(ctx context.Context, r request) (*rest.Reply, error) {
	header, err := s.credentials.header(ctx)
	if err != nil {
		return nil, err
	}
	header.Set("Content-Type", "application/json")
	header.Set("Accept", r.accept+"application/json")
	address := s.origin.JoinPath(r.path)
	address.RawQuery = r.query.Encode()
	return s.web.Do(ctx, r.method, address, header, r.body)
}

// explain turns a refusal into an error, and marks those that callers tell apart.
func explain(reply *rest.Reply) error {
	var status struct{ Kind, Reason, Message string }
	err := json.Unmarshal(reply.Body, &status)
	if err != nil || status.Kind != "Status" {
		return reply // a proxy's, whose 404 says nothing about the object
	}
	switch status.Reason {
	case "NotFound":
		return fmt.Errorf("%s: %w", status.Message, fs.ErrNotExist)
	case "AlreadyExists", "Conflict":
		return fmt.Errorf("%w: %s", errStale, status.Message)
	case "Forbidden": // by a role, a quota or an admission policy
		return fmt.Errorf("%w: %s", backend.ErrDenied, status.Message)
	}
	return reply
}

// collection is the Secrets or the Leases of one namespace.
type collection struct {
	server *server
	path   string
}

func (c collection) get(ctx context.Context, name string) (object, error) {
	var found object
	err := c.server.send(ctx, request{method: http.MethodGet, path: c.path + "/" + name}, &found)
	return found, err
}

// age is how long ago an object was last changed, by the server's clock.
func (c collection) age(ctx context.Context, name string) (time.Duration, error) {
	var found struct {
		Metadata struct{ ManagedFields []struct{ Time time.Time } }
	}
	var now, changed time.Time
	get := request{method: http.MethodGet, path: c.path + "/" + name, answeredAt: &now}
	if err := c.server.send(ctx, get, &found); err != nil {
		return 0, err
	}
	for _, change := range found.Metadata.ManagedFields {
		if change.Time.After(changed) {
			changed = change.Time
		}
	}
	if now.IsZero() || changed.IsZero() {
		return 0, fmt.Errorf("the server does not say when %s was written", name)
	}
	return now.Sub(changed), nil
}

// The forms in which list can ask for objects.
const (
	whole        = ""
	metadataOnly = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,"
)

// list returns the objects that have all the labels, as they were at one moment.
func (c collection) list(ctx context.Context, labels map[string]string, form string) ([]object, error) {
	var terms []string
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		terms = append(terms, name+"="+labels[name])
	}
	query := url.Values{"labelSelector": {strings.Join(terms, ",")}}
	var found struct {
		Kind  string
		Items []object
	}
	err := c.server.send(ctx, request{method: http.MethodGet, path: c.path, query: query, accept: form}, &found)
	if err == nil && !strings.HasSuffix(found.Kind, "List") {
		err = fmt.Errorf("%s does not answer as a Kubernetes API server does", rest.Public(c.server.origin))
	}
	return found.Items, err
}

// save creates an object that has no version, and replaces one that still has its version.
// Otherwise it fails with errStale.
func (c collection) save(ctx context.Context, changed object) (object, error) {
	if changed.Metadata.Version == "" {
		return c.write(ctx, http.MethodPost, c.path, changed)
	}
	saved, err := c.overwrite(ctx, changed)
	if errors.Is(err, fs.ErrNotExist) {
		return object{}, errStale
	}
	return saved, err
}

// overwrite replaces an object that exists. If it is given no version, any will do.
func (c collection) overwrite(ctx context.Context, changed object) (object, error) {
	return c.write(ctx, http.MethodPut, c.path+"/"+changed.Metadata.Name, changed)
}

func (c collection) write(ctx context.Context, method, path string, changed object) (object, error) {
	body, err := json.Marshal(changed)
	if err != nil {
		return object{}, err
	}
	var saved object
	err = c.server.send(ctx, request{method: method, path: path, body: body}, &saved)
	return saved, err
}

// delete removes an object, which may be gone already. If it is given a version, the object must still have that.
func (c collection) delete(ctx context.Context, target metadata) error {
	var body []byte
	if target.Version != "" {
		body = fmt.Appendf(nil, `{"preconditions":{"resourceVersion":%q}}`, target.Version)
	}
	err := c.server.send(ctx, request{method: http.MethodDelete, path: c.path + "/" + target.Name, body: body}, nil)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
