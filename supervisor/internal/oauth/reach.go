package oauth

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"sync"
	"syscall"

	"stockade/internal/netaddr"
	"stockade/profiles"
	"stockade/supervisor/internal/remote"
)

// A zone says how private an address is. Logins store these numbers.
type zone int

const (
	public zone = iota
	intranet
	thisMachine // or its link, where a cloud's metadata service is
)

func zoneOf(at netip.AddrPort) zone {
	switch ip := at.Addr().Unmap(); {
	case ip.IsLoopback(), ip.IsUnspecified(), ip.IsLinkLocalUnicast():
		return thisMachine
	case netaddr.IsPublic(ip):
		return public
	}
	return intranet
}

// A Network is the user's way out, with their proxy and certificate authorities.
type Network struct {
	base   *http.Transport
	lookup func(ctx context.Context, network, host string) ([]netip.Addr, error)
	zoneOf func(netip.AddrPort) zone
}

// Through returns the network behind a transport.
func Through(base *http.Transport) Network {
	return Network{base, net.DefaultResolver.LookupNetIP, zoneOf}
}

var errPrivate = errors.New("it is a private address, to which a more public server must not steer stockade; if you trust the issuer, name it with --oauth-issuer")

// A guard carries the requests whose addresses a server or its issuer chose.
// Once it has heard from one zone, it goes to no zone that is more private.
type guard struct {
	Network
	direct *http.Transport
	server *remote.Endpoint // if set, its origin gets its headers

	mu      sync.Mutex
	reach   zone
	vouched bool // the user has named the issuer, so reach stays as it is
}

func (n Network) guard(reach zone, server *remote.Endpoint) *guard {
	g := &guard{Network: n, direct: n.base.Clone(), server: server, reach: reach}
	g.direct.Proxy, g.direct.DialContext = nil, g.dial
	g.direct.DisableKeepAlives = true // so that every request is judged by today's reach
	return g
}

func (g *guard) limit() zone {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.reach
}

func (g *guard) heard(from zone) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.vouched {
		g.reach = min(g.reach, from)
	}
}

func (g *guard) vouch() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.reach, g.vouched = thisMachine, true
}

func (g *guard) admit(at netip.AddrPort) error {
	if g.zoneOf(at) > g.limit() {
		return errPrivate
	}
	return nil
}

// dial judges the very address that is connected to, so a name that changes its answer gains nothing.
func (g *guard) dial(ctx context.Context, network, to string) (net.Conn, error) {
	dialer := net.Dialer{Timeout: requestTimeout, Control: func(_, resolved string, _ syscall.RawConn) error {
		at, err := netip.ParseAddrPort(resolved)
		return errors.Join(err, g.admit(at))
	}}
	conn, err := dialer.DialContext(ctx, network, to)
	if err == nil {
		g.heard(g.zoneOf(conn.RemoteAddr().(*net.TCPAddr).AddrPort()))
	}
	return conn, err
}

// check is for an address that a proxy or a browser connects to. They may know
// a name that we cannot resolve.
func (g *guard) check(ctx context.Context, u *url.URL) error {
	grant, err := secureHost(u)
	if err != nil || g.limit() == thisMachine {
		return err
	}
	ips, _ := g.lookup(ctx, "ip", grant.Host)
	for _, ip := range ips {
		if err := g.admit(netip.AddrPortFrom(ip, grant.Port)); err != nil {
			return err
		}
	}
	return nil
}

func secureHost(u *url.URL) (profiles.HostGrant, error) {
	host, valid := remote.HostOf(u)
	if !valid || !profiles.SecureURL(u) || u.User != nil {
		return host, errors.New("it is no plain https address")
	}
	return host, nil
}

// RoundTrip implements [http.RoundTripper].
func (g *guard) RoundTrip(req *http.Request) (*http.Response, error) {
	if _, err := secureHost(req.URL); err != nil {
		return nil, err
	}
	req = req.Clone(req.Context())
	req.Header.Set("User-Agent", "stockade")
	req.Header.Del("Referer")
	if g.server != nil && g.server.SameOrigin(req.URL) { // a gateway's key, say
		for name, values := range g.server.Header {
			req.Header[name] = slices.Clone(values)
		}
	}
	if proxy, _ := g.base.Proxy(req); proxy == nil { // it fails only under CGI
		return g.direct.RoundTrip(req)
	}
	if err := g.check(req.Context(), req.URL); err != nil {
		return nil, err
	}
	g.heard(public) // only the proxy knows where it goes
	return g.base.RoundTrip(req)
}

// reader follows redirects, and is for requests that hold no credential.
func (g *guard) reader() *http.Client {
	return &http.Client{Transport: g, Timeout: requestTimeout}
}

// poster follows none, as a 307 would take the body along.
func (g *guard) poster() *http.Client {
	return &http.Client{Transport: g, Timeout: requestTimeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
}

// plain words a failed request by its host, since the rest of a URL can hold a key.
func plain(err error) error {
	failed, ok := errors.AsType[*url.Error](err)
	if !ok {
		return err
	}
	if err = failed.Err; errors.Is(err, errPrivate) {
		err = errPrivate
	}
	if u, _ := url.Parse(failed.URL); u != nil && u.Host != "" {
		return fmt.Errorf("%s: %w", u.Host, err)
	}
	return err
}
