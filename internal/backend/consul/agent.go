package consul

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"loam/internal/backend"
	"loam/internal/rest"
)

// valueLimit is the size of the largest value that Consul takes by default.
const valueLimit = 512 << 10

// agent speaks Consul's HTTP API. It gives the whole key-value store as backend.SideFiles.
type agent struct {
	web    *rest.Client
	origin *url.URL
	place  string     // the agent's address or socket, for people
	scope  url.Values // the datacenter, namespace and partition
	header http.Header
}

// entry is a key with its value. It is the zero entry if the key does not exist.
type entry struct {
	Value       []byte
	Session     string // that holds the key as a lock
	LockIndex   uint64 // how often the key has been locked
	CreateIndex uint64
	ModifyIndex uint64
}

// send makes a request, and fails unless the answer has the status 200 or one of those that are expected.
func (a *agent) send(
	ctx context.Context, method, path string, query url.Values, body []byte, expected ...int,
) (*rest.Reply, error) {
	parameters := maps.Clone(a.scope)
	maps.Copy(parameters, query)
	address := *a.origin
	address.Path += "/v1/" + path
	address.RawQuery = parameters.Encode()
	reply, err := a.web.Do(ctx, method, &address, a.header, body)
	switch {
	case err != nil:
		return nil, err
	case reply.Has(http.StatusForbidden):
		return nil, fmt.Errorf("%w: %w", backend.ErrDenied, reply)
	case !reply.Has(http.StatusOK) && !reply.Has(expected...):
		return nil, reply
	}
	return reply, nil
}

// query reads from the leader. It leaves answer alone if there is no such key.
func (a *agent) query(ctx context.Context, key string, query url.Values, answer any) error {
	query.Set("consistent", "")
	reply, err := a.send(ctx, http.MethodGet, "kv/"+key, query, nil, http.StatusNotFound)
	if err != nil {
		return err
	}
	// Any other server's 404, such as a proxy's, says nothing about the key.
	if reply.Has(http.StatusNotFound) && reply.Header.Get("X-Consul-Index") != "" {
		return nil
	}
	return reply.Decode(answer)
}

func (a *agent) read(ctx context.Context, key string) (entry, error) {
	var found []entry
	if err := a.query(ctx, key, url.Values{}, &found); err != nil || len(found) == 0 {
		return entry{}, err
	}
	return found[0], nil
}

// keys lists the keys that begin with prefix, each only as far as the separator if there is one.
func (a *agent) keys(ctx context.Context, prefix, separator string) ([]string, error) {
	var keys []string
	err := a.query(ctx, prefix, url.Values{"keys": {""}, "separator": {separator}}, &keys)
	slices.Sort(keys)
	return keys, err
}

func (a *agent) List(ctx context.Context, prefix string) ([]string, error) {
	return a.keys(ctx, prefix, "")
}

func (a *agent) Get(ctx context.Context, key string) ([]byte, error) {
	found, err := a.read(ctx, key)
	if err == nil && found.ModifyIndex == 0 {
		err = fmt.Errorf("%s: %w", key, fs.ErrNotExist)
	}
	return found.Value, err
}

func (a *agent) Put(ctx context.Context, key string, data []byte) error {
	if len(data) > valueLimit {
		return &backend.TooLargeError{Name: key, Size: uint64(len(data)), Limit: valueLimit}
	}
	_, err := a.send(ctx, http.MethodPut, "kv/"+key, nil, data)
	return err
}

func (a *agent) Delete(ctx context.Context, key string) error {
	_, err := a.send(ctx, http.MethodDelete, "kv/"+key, nil, nil)
	return err
}

func (a *agent) deleteTree(ctx context.Context, prefix string) error {
	_, err := a.send(ctx, http.MethodDelete, "kv/"+prefix, url.Values{"recurse": {""}}, nil)
	return err
}

// operation is one step of a transaction.
type operation struct {
	Verb      string
	Key       string
	Value     []byte `json:",omitempty"`
	Flags     uint64 `json:",omitempty"`
	Index     uint64 `json:",omitempty"`
	Session   string `json:",omitempty"`
	Namespace string `json:",omitempty"`
	Partition string `json:",omitempty"`
}

// errRolledBack says that a condition of a transaction did not hold, so that none of its steps took effect.
var errRolledBack = errors.New("the transaction was rolled back")

// transact does all the operations or none. It returns the entries that they leave, without their values.
func (a *agent) transact(ctx context.Context, operations ...operation) ([]entry, error) {
	type step struct{ KV operation }
	var steps []step
	for _, op := range operations {
		op.Namespace, op.Partition = a.scope.Get("ns"), a.scope.Get("partition")
		steps = append(steps, step{op})
	}
	body, err := json.Marshal(steps)
	if err != nil {
		return nil, err
	}
	reply, err := a.send(ctx, http.MethodPut, "txn", nil, body, http.StatusConflict)
	if err != nil {
		return nil, err
	}
	var answer struct {
		Results []struct{ KV entry }
		Errors  []struct{ What string }
	}
	if err := json.Unmarshal(reply.Body, &answer); err != nil {
		return nil, reply
	}
	for _, problem := range answer.Errors {
		if strings.Contains(problem.What, "Permission denied") {
			return nil, fmt.Errorf("%w: %s", backend.ErrDenied, problem.What)
		}
	}
	if len(answer.Errors) > 0 {
		return nil, fmt.Errorf("%w: %s", errRolledBack, answer.Errors[0].What)
	}
	if len(answer.Results) == 0 { // each of loam's transactions has a step with a result
		return nil, reply
	}
	var entries []entry
	for _, result := range answer.Results {
		entries = append(entries, result.KV)
	}
	return entries, nil
}

func (a *agent) createSession(ctx context.Context) (string, error) {
	body := fmt.Appendf(nil, `{"Name":"loam state lock","TTL":%q,"LockDelay":%q}`, sessionLife, lockDelay)
	reply, err := a.send(ctx, http.MethodPut, "session/create", nil, body)
	if err != nil {
		return "", err
	}
	var session struct{ ID string }
	err = reply.Decode(&session)
	return session.ID, err
}

func (a *agent) renewSession(ctx context.Context, id string) error {
	_, err := a.send(ctx, http.MethodPut, "session/renew/"+id, nil, nil)
	return err
}

// endSession only tidies up: a session that is left ends by itself.
func (a *agent) endSession(ctx context.Context, id string) {
	_, _ = a.send(context.WithoutCancel(ctx), http.MethodPut, "session/destroy/"+id, nil, nil)
}
