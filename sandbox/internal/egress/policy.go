package egress

import (
	"net"
	"net/netip"
	"slices"
	"strconv"

	"stockade/internal/netaddr"
	"stockade/profiles"
	"stockade/sandbox/internal/netns"
)

const localhost = "localhost"

// A destination is where the program meant to connect.
type destination struct {
	host    string     // a name in lower case, or the address as text
	address netip.Addr // valid if it dialled an address rather than a name
	port    uint16
}

func (g *Gateway) destination(dialled netip.AddrPort) destination {
	address := dialled.Addr().Unmap().WithZone("")
	if name, ok := g.names.of(address); ok {
		return destination{host: name, port: dialled.Port()}
	}
	return addressed(address, dialled.Port())
}

func addressed(address netip.Addr, port uint16) destination {
	to := destination{address.String(), address, port}
	if to.host == "127.0.0.1" || to.host == "::1" || address == netns.Self {
		to.host = localhost
	}
	return to
}

func (to destination) String() string { return net.JoinHostPort(to.host, strconv.Itoa(int(to.port))) }

func (to destination) web() bool { return to.port == 80 || to.port == 443 }

func (to destination) notGranted() *Block {
	block := &Block{Host: to.host, Port: to.port, Reason: NotGranted}
	if to.host != profiles.Public { // as a grant, that name means every host
		block.Grant = profiles.HostGrant{Host: to.host, Port: to.port}
	}
	return block
}

func (c *Config) has(port uint16, matches func(profiles.HostGrant) bool) bool {
	return slices.ContainsFunc(c.Grants, func(g profiles.HostGrant) bool { return g.Opens(port) && matches(g) })
}

// named reports whether a grant names the destination, exactly or by wildcard.
func (c *Config) named(to destination) bool {
	if to.address.IsValid() {
		return c.exact(to) || c.inRange(to)
	}
	return c.has(to.port, func(g profiles.HostGrant) bool { return g.Names(to.host) })
}

func (c *Config) exact(to destination) bool {
	return c.has(to.port, func(g profiles.HostGrant) bool {
		if g.Host == "127.0.0.1" || g.Host == "::1" {
			return to.host == localhost
		}
		return g.Host == to.host && g.Host != profiles.Public
	})
}

func (c *Config) inRange(to destination) bool {
	return to.host != localhost && c.has(to.port, func(g profiles.HostGrant) bool { return g.Spans(to.address) }) && !netaddr.IsThisMachine(to.address)
}

func (c *Config) public(to destination) bool {
	return c.has(to.port, func(g profiles.HostGrant) bool { return g.Host == profiles.Public })
}

// granted decides before any lookup.
func (c *Config) granted(to destination) bool {
	return c.named(to) || c.public(to) && (!to.address.IsValid() || netaddr.IsPublic(to.address))
}

// checkAddress decides on an address that a granted destination resolved to.
func (c *Config) checkAddress(to destination, address netip.Addr) error {
	at := addressed(address.Unmap().WithZone(""), to.port)
	if netaddr.IsPublic(at.address) || c.exact(at) || c.inRange(at) || c.PrivateNames && c.exact(to) {
		return nil
	}
	return &Block{Host: to.host, Port: to.port, Reason: PrivateAddress, Grant: at.grant()}
}
