// Package s3 is the s3 backend: a state is an object, locked by a second object, by a DynamoDB item, or by both.
package s3

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"io/fs"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"loam/internal/awsauth"
	"loam/internal/backend"
)

// Backend is one key in one bucket, with its workspaces.
type Backend struct {
	bucket *bucket
	table  *table // nil without dynamodb_table
}

// Open checks the arguments and finds the credentials.
func Open(ctx context.Context, config Config, host backend.Host) (backend.Backend, error) {
	if err := config.modernise(host.System.Getenv); err != nil {
		return nil, err
	}
	if err := config.check(); err != nil {
		return nil, err
	}
	b := &Backend{bucket: &bucket{config: &config}}
	if config.CustomerKey != "" {
		key, err := backend.CustomerKey("sse_customer_key", config.CustomerKey)
		if err != nil {
			return nil, err
		}
		if config.Encrypt { // as in Terraform and OpenTofu, whose objects could not be read otherwise
			b.bucket.algorithm = aws.String("AES256")
			b.bucket.key = aws.String(base64.StdEncoding.EncodeToString(key))
			b.bucket.keySum = aws.String(backend.Checksum(key))
		}
	}
	loaded, err := config.Load(ctx, awsauth.Endpoints{STS: config.Endpoints.STS, SSO: config.Endpoints.SSO})
	if err != nil {
		return nil, err
	}
	if host.Transport != nil {
		loaded.HTTPClient = &http.Client{Transport: host.Transport}
	}
	b.bucket.client = s3.NewFromConfig(loaded, func(o *s3.Options) {
		o.BaseEndpoint = awsauth.Endpoint(o.BaseEndpoint, config.Endpoints.S3)
		o.UsePathStyle = config.PathStyle
		o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
		o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
	})
	if config.Table != "" {
		b.table = newTable(config.Table, dynamodb.NewFromConfig(loaded, func(o *dynamodb.Options) {
			o.BaseEndpoint = awsauth.Endpoint(o.BaseEndpoint, config.Endpoints.DynamoDB)
		}))
	}
	return b, nil
}

func (b *Backend) workspacePrefix() string {
	return strings.TrimPrefix(*b.bucket.config.WorkspacePrefix+"/", "/")
}

// Workspaces gives the default one alone to credentials that may read the state but not list the bucket.
func (b *Backend) Workspaces(ctx context.Context) ([]string, error) {
	keys, err := b.bucket.List(ctx, b.workspacePrefix())
	if errors.Is(err, backend.ErrDenied) && b.workspacePrefix() == "env:/" {
		_, err = b.bucket.read(ctx, b.bucket.config.Key)
		if errors.Is(err, fs.ErrNotExist) {
			err = nil
		}
	}
	var names []string
	for _, key := range keys {
		name, rest, _ := strings.Cut(strings.TrimPrefix(key, b.workspacePrefix()), "/")
		if rest == b.bucket.config.Key && name != "" {
			names = append(names, name)
		}
	}
	return backend.Listing(names), err
}

// Slot returns the place of one workspace's state and lock.
func (b *Backend) Slot(_ context.Context, workspace string) (backend.Slot, error) {
	s := &slot{Backend: b, key: b.bucket.config.Key}
	if workspace != backend.DefaultWorkspace {
		s.key = b.workspacePrefix() + workspace + "/" + s.key
	}
	return s, nil
}

// Close has nothing to free.
func (b *Backend) Close() error { return nil }

type slot struct {
	*Backend
	key string
}

// path is how Terraform and OpenTofu name the state in lock records and in DynamoDB.
func (s *slot) path() string { return s.bucket.config.Bucket + "/" + s.key }

func (s *slot) Location() string {
	if endpoint := s.bucket.client.Options().BaseEndpoint; endpoint != nil {
		return "s3://" + s.path() + " at " + *endpoint
	}
	return "s3://" + s.path()
}

func (s *slot) SideFiles() backend.SideFiles {
	return backend.Under{Bucket: s.bucket, Prefix: s.key + backend.SideFilesSuffix}
}

func (s *slot) Age(ctx context.Context, name string) (time.Duration, error) {
	return s.bucket.age(ctx, s.key+backend.SideFilesSuffix+name)
}

func (s *slot) read(ctx context.Context) (backend.Stored, error) {
	stored, err := s.bucket.read(ctx, s.key)
	if errors.Is(err, fs.ErrNotExist) {
		return backend.Stored{}, nil
	}
	return stored, err
}

// Get looks several times at a state that does not match its digest, since a writer may be between the two.
func (s *slot) Get(ctx context.Context) (backend.Stored, error) {
	for pause := 100 * time.Millisecond; ; pause *= 3 {
		stored, err := s.read(ctx)
		if err != nil || s.table == nil {
			return stored, err
		}
		err = s.table.checkDigest(ctx, s.path(), stored)
		_, torn := errors.AsType[*backend.TornError](err)
		if !torn || pause > time.Second {
			return stored, err
		}
		time.Sleep(pause)
	}
}

func (s *slot) Put(ctx context.Context, write backend.Write) (backend.Version, error) {
	version, err := s.replace(ctx, write)
	if err == nil && s.table != nil {
		err = s.table.putDigest(ctx, s.path(), write.Data)
	}
	return version, err
}

func (s *slot) replace(ctx context.Context, write backend.Write) (backend.Version, error) {
	input := s.bucket.upload(s.key, write.Data, s.bucket.config.StateTags)
	input.IfMatch = awsauth.Optional(string(write.Replaces))
	if input.IfMatch == nil {
		input.IfNoneMatch = aws.String("*")
	}
	version, err := s.bucket.write(ctx, input)
	mayLackConditions := slices.Contains([]int{http.StatusNotImplemented, http.StatusBadRequest}, errorStatus(err))
	if !conditionFailed(err) && !mayLackConditions {
		return version, err
	}
	stored, readErr := s.read(ctx)
	switch {
	case readErr != nil:
		return "", errors.Join(err, readErr)
	case bytes.Equal(stored.Data, write.Data): // the answer to an earlier try was lost
		return stored.Version, nil
	case stored.Version != write.Replaces:
		return "", backend.ErrConflict
	case errorStatus(err) == http.StatusConflict: // another write is under way
		return "", err
	}
	// The condition holds, so this is a service that cannot check one, and that read has to stand in for it.
	return s.bucket.write(ctx, s.bucket.upload(s.key, write.Data, s.bucket.config.StateTags))
}

// Delete removes the digest before the state: the other order could leave a digest that no later state matches.
func (s *slot) Delete(ctx context.Context) error {
	if err := backend.Clear(ctx, s.SideFiles()); err != nil {
		return err
	}
	if s.table != nil {
		if err := s.table.deleteDigest(ctx, s.path()); err != nil {
			return err
		}
	}
	return s.bucket.Delete(ctx, s.key)
}
