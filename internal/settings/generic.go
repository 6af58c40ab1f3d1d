package settings

import (
	"context"
	"errors"

	svchost "github.com/hashicorp/terraform-svchost"
)

// GenericHost stands, in the source of a module or provider, for the host of the configuration's cloud or remote backend.
const GenericHost svchost.Hostname = "localterraform.com"

// FindHost returns the host of a cloud or remote backend, and the token that its block gives, if any.
// The host is "" if the configuration has another backend.
type FindHost func(context.Context) (host svchost.Hostname, token string, err error)

// WithGenericHost returns the settings of one configuration, in which GenericHost means the host that find gives.
func (s *Settings) WithGenericHost(find FindHost) *Settings {
	own := *s
	own.generic = find
	return &own
}

// isAlias reports whether a host stands for another. A host block in the CLI configuration makes it an ordinary one.
func (s *Settings) isAlias(host svchost.Hostname) bool {
	_, described := s.services[host]
	return host == GenericHost && !described
}

func (s *Settings) resolveAlias(ctx context.Context) (host svchost.Hostname, token string, err error) {
	if s.generic != nil {
		host, token, err = s.generic(ctx)
	}
	if err == nil && (host == "" || host == GenericHost) {
		err = errors.New(string(GenericHost) + " stands for the host of a cloud or remote backend, " +
			"and this configuration has none; " +
			"write the registry's own name, or describe it in a host block of the CLI configuration")
	}
	return host, token, err
}
