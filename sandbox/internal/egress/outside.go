package egress

import (
	"context"
	"net"
	"net/netip"

	"stockade/profiles"
)

// Dial connects the supervisor itself to a host and port, if a sandbox with this policy could.
func Dial(ctx context.Context, config Config, host profiles.HostGrant) (net.Conn, error) {
	g, to := &Gateway{Config: config, ctx: ctx}, destination{host: host.Host, port: host.Port}
	if host.Host == localhost { // as a sandbox's /etc/hosts has it
		host.Host = "127.0.0.1"
	}
	if address, err := netip.ParseAddr(host.Host); err == nil {
		to = addressed(address, host.Port)
	}
	if !g.granted(to) {
		return nil, to.notGranted()
	}
	conn, err := g.dial(to)
	if err != nil {
		return nil, err
	}
	return conn.Conn, nil
}
