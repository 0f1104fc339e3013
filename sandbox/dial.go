package sandbox

import (
	"context"
	"errors"
	"net"

	"stockade/profiles"
	"stockade/sandbox/internal/egress"
)

// ErrNotGranted is from [Dial].
var ErrNotGranted = errors.New("no network grant covers it")

// Dial connects to a host in the place of a program with these grants and
// variables: only where its sandbox would have, and through the same proxy.
func Dial(ctx context.Context, grants []profiles.HostGrant, env []string, host profiles.HostGrant) (net.Conn, error) {
	conn, err := egress.Dial(ctx, egress.Config{Grants: grants, Proxy: proxyConfig(env)}, host)
	if _, blocked := errors.AsType[*egress.Block](err); blocked {
		return nil, ErrNotGranted
	}
	return conn, err
}
