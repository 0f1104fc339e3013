// Package netaddr tells the public internet from every other address.
package netaddr

import (
	"net"
	"net/netip"
	"slices"
	"sync"
)

// The special-purpose ranges of IANA's registries that netip has no method for.
var specialRanges = sync.OnceValue(func() (ranges []netip.Prefix) {
	for _, text := range []string{
		"0.0.0.0/8",
		"100.64.0.0/10",    // carriers, VPNs and one cloud's metadata service
		"168.63.129.16/32", // Azure's host agent, in no registry
		"192.0.0.0/24", "192.0.2.0/24", "192.88.99.0/24", "198.18.0.0/15", "198.51.100.0/24", "203.0.113.0/24", "240.0.0.0/4",
		"2001::/23", // holds Teredo
		"2002::/16", // 6to4
		"2001:db8::/32", "3fff::/20",
	} {
		ranges = append(ranges, netip.MustParsePrefix(text))
	}
	return ranges
})

// IsPublic reports whether an address is on the internet, and not this machine's own.
func IsPublic(address netip.Addr) bool {
	address = address.Unmap().WithZone("")
	if address.Is6() {
		bytes := address.As16()
		// A network with only IPv6 reaches IPv4 through NAT64.
		if netip.MustParsePrefix("64:ff9b::/96").Contains(address) {
			return IsPublic(netip.AddrFrom4([4]byte(bytes[12:])))
		}
		if !netip.MustParsePrefix("2000::/3").Contains(address) {
			return false
		}
	}
	return address.IsGlobalUnicast() && !address.IsPrivate() &&
		!slices.ContainsFunc(specialRanges(), func(p netip.Prefix) bool { return p.Contains(address) }) &&
		!IsThisMachine(address)
}

// IsThisMachine asks each time, as a laptop's addresses change.
func IsThisMachine(address netip.Addr) bool {
	own, err := net.InterfaceAddrs()
	return err != nil || slices.ContainsFunc(own, func(a net.Addr) bool {
		network, ok := a.(*net.IPNet)
		return ok && network.IP.Equal(address.AsSlice())
	})
}
