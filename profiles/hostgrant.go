package profiles

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/idna"
)

// Public is the Host of a grant of any public address.
const Public = "public"

// A HostGrant is one value of --net.
type HostGrant struct {
	Host string // a lower-case ASCII name, "*." and a name, an address, a range of them, or [Public]
	Port uint16 // 0 only with Public, where it means 80 and 443
}

// String returns the grant as --net takes it.
func (g HostGrant) String() string {
	if g.Port == 0 || g.Port == 443 && g.Host != Public {
		return g.Host
	}
	return net.JoinHostPort(g.Host, strconv.Itoa(int(g.Port)))
}

// Names reports whether the grant names this host, which is in lower case,
// exactly or by its wildcard. "*.example.com" does not name example.com, and
// [Public] names nothing: it goes by address.
func (g HostGrant) Names(host string) bool {
	if suffix, ok := strings.CutPrefix(g.Host, "*"); ok {
		return len(host) > len(suffix) && strings.HasSuffix(host, suffix)
	}
	return g.Host != Public && g.Host == host
}

// Opens reports whether the grant covers this port.
func (g HostGrant) Opens(port uint16) bool {
	return g.Port == port || g.Port == 0 && (port == 80 || port == 443)
}

// Covers reports whether the grant lets through all that other does.
func (g HostGrant) Covers(other HostGrant) bool {
	local := other.Host == "localhost" || net.ParseIP(other.Host) != nil
	if theirs, isRange := other.addresses(); isRange {
		mine, _ := g.addresses()
		return g.Opens(other.Port) && mine.Contains(theirs.Addr()) && mine.Bits() <= theirs.Bits()
	}
	address, _ := netip.ParseAddr(other.Host)
	return g.Opens(other.Port) && (g.Names(other.Host) || g.Spans(address) || g.Host == Public && !local)
}

func (g HostGrant) addresses() (r netip.Prefix, isRange bool) {
	r, err := netip.ParsePrefix(g.Host)
	return r, err == nil
}

// Spans reports whether the grant is a range with this address in it. No range
// has loopback or link-local addresses, or a cloud's metadata service: those are granted one by one.
func (g HostGrant) Spans(address netip.Addr) bool {
	r, _ := g.addresses()
	if !r.Contains(address) {
		return false
	}
	if bytes := address.As16(); netip.MustParsePrefix("64:ff9b::/96").Contains(address) { // NAT64
		address = netip.AddrFrom4([4]byte(bytes[12:]))
	}
	return address.IsGlobalUnicast() && !slices.Contains(metadataServices, address.String())
}

// metadataServices are those that are not link-local: Alibaba's, Azure's host agent, two of AWS, Google's and Oracle's.
var metadataServices = []string{"100.100.100.200", "168.63.129.16", "fd00:ec2::254", "fd00:ec2::23", "fd20:ce::254", "fd00:c1::a9fe:a9fe"}

// parseRange reads 10.0.0.0/8 or [fd00::/8], with or without a port.
func parseRange(s string) (HostGrant, error) {
	host, portText, err := net.SplitHostPort(s)
	if err != nil {
		host, portText = strings.Trim(s, "[]"), "443"
	}
	r, err := netip.ParsePrefix(host)
	switch {
	case err != nil: // not quoted: a URL can hold a password
		return HostGrant{}, errors.New("write a host or a range, as in api.example.com, localhost:5432 or 10.0.0.0/8, not a URL")
	case r != r.Masked():
		return HostGrant{}, fmt.Errorf("%s does not begin its range: write %s, or the address alone", r, r.Masked())
	case r.Addr().Is4In6() || !r.Addr().IsGlobalUnicast() && !r.Addr().IsUnspecified():
		return HostGrant{}, fmt.Errorf("%s is no range of a network: grant its addresses one by one", r)
	}
	n, err := port(portText)
	return HostGrant{r.String(), n}, err
}

func parseHostGrant(s string) (HostGrant, error) {
	if strings.ContainsAny(s, "/@") {
		return parseRange(s)
	}
	host, portText, err := net.SplitHostPort(s)
	if err != nil {
		if strings.EqualFold(s, Public) {
			return HostGrant{Host: Public}, nil
		}
		host, portText = strings.TrimSuffix(strings.TrimPrefix(s, "["), "]"), "443"
	}
	n, err := port(portText)
	if err != nil {
		return HostGrant{}, err
	}
	if addr, err := netip.ParseAddr(host); err == nil && addr.Zone() == "" {
		return HostGrant{addr.Unmap().String(), n}, nil
	}
	name, wild := strings.CutPrefix(strings.TrimSuffix(host, "."), "*.")
	lookup := idna.New(idna.MapForLookup(), idna.StrictDomainName(false), idna.CheckHyphens(false), idna.VerifyDNSLength(true))
	if name, err = lookup.ToASCII(name); err == nil {
		_, err = lookup.ToASCII(name) // of broken UTF-8 it makes a name that it then refuses
	}
	// C libraries read a name that ends in a number, such as 0x7f.1, as an address.
	last := name[strings.LastIndexByte(name, '.')+1:]
	if err != nil || !madeOf(name, lower+digits+"._-") || last == "" || madeOf(last, digits) || strings.HasPrefix(last, "0x") {
		return HostGrant{}, fmt.Errorf("%q is not a host name, *.domain, address or public", s)
	}
	if wild {
		name = "*." + name
	}
	return HostGrant{name, n}, nil
}

// HostsIn returns the grants that a client needs to use this URL, such as
// localhost:5432 for postgres://me@localhost/shop. It returns none for other text.
func HostsIn(text string) []HostGrant {
	scheme, rest, ok := strings.Cut(strings.TrimPrefix(text, "jdbc:"), "://")
	scheme, driver, _ := strings.Cut(strings.ToLower(scheme), "+") // postgresql+asyncpg
	end := strings.IndexAny(rest+"/", "/?#")
	authority := rest[:end]
	// An SRV name is not the host. And where a password holds a slash, what looks
	// like the host is a piece of that password.
	if !ok || driver == "srv" || !strings.Contains(authority, "@") && strings.Contains(authority, ":") && strings.Contains(rest[end:], "@") {
		return nil
	}
	// Database URLs list several hosts and carry unescaped passwords, both of
	// which url.Parse refuses, so it sees one host at a time.
	var grants []HostGrant
	for host := range strings.SplitSeq(authority[strings.LastIndexByte(authority, '@')+1:], ",") {
		u, err := url.Parse(scheme + "://" + host)
		if err != nil || u.Scheme != scheme || strings.Contains(host, "*") {
			continue
		}
		port := cmp.Or(u.Port(), usualPorts[scheme])
		if g, err := parseHostGrant(net.JoinHostPort(u.Hostname(), port)); err == nil && g.Host != Public {
			grants = append(grants, g)
		}
	}
	return grants
}

// usualPorts is by scheme.
var usualPorts = map[string]string{
	"https": "443", "wss": "443", "http": "80", "ws": "80",
	"postgres": "5432", "postgresql": "5432",
	"mysql": "3306", "mariadb": "3306",
	"sqlserver": "1433", "mssql": "1433",
	"mongodb": "27017",
	"redis":   "6379", "rediss": "6379",
	"bolt": "7687", "neo4j": "7687",
}

// SecureURL reports whether u is https, or http that stays on this machine.
func SecureURL(u *url.URL) bool {
	host := strings.ToLower(u.Hostname())
	addr, _ := netip.ParseAddr(host)
	return u.Scheme == "https" && host != "" || u.Scheme == "http" && (host == "localhost" || addr.IsLoopback())
}

// ClusterOf returns what a mongodb+srv URL needs: its name, for the records, and the
// hosts that those may name. A driver takes only hosts in that name's parent domain.
func ClusterOf(text string) []HostGrant {
	rest, ok := strings.CutPrefix(text, "mongodb+srv://")
	grants := HostsIn("mongodb://" + rest)
	if !ok || len(grants) != 1 {
		return nil
	}
	domain := grants[0].Host
	if strings.Count(domain, ".") > 1 {
		_, domain, _ = strings.Cut(domain, ".")
	}
	if hosts, err := parseHostGrant("*." + domain + ":" + usualPorts["mongodb"]); err == nil {
		grants = append(grants, hosts)
	}
	return grants
}
