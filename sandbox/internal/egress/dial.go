package egress

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"syscall"
	"time"

	"stockade/profiles"
)

const (
	dialTimeout = 30 * time.Second
	// Behind a proxy there may be no resolver that answers.
	lookupTimeout  = 2 * time.Second
	maxHeaderBytes = 256 << 10
)

// An upstream is a connection towards a destination.
type upstream struct {
	net.Conn
	// plainProxy is set if the far end is a proxy that expects whole HTTP
	// requests. Proxies seldom allow a tunnel to port 80.
	plainProxy *url.URL
}

// A proxyError is the company's proxy failing. It never holds the proxy's password.
type proxyError struct {
	proxy *url.URL
	to    destination
	err   error
}

func (e *proxyError) Error() string {
	return fmt.Sprintf("the proxy %s did not connect to %s: %v", e.proxy.Host, e.to, e.err)
}

func (g *Gateway) dial(to destination) (*upstream, error) {
	conn, err := g.connect(to)
	if err == nil && g.Connected != nil {
		conn.Conn = g.Connected(profiles.HostGrant{Host: to.host, Port: to.port}.String(), conn.Conn)
	}
	return conn, err
}

func (g *Gateway) connect(to destination) (*upstream, error) {
	ctx, cancel := context.WithTimeout(g.ctx, dialTimeout)
	defer cancel()
	target := &url.URL{Scheme: "https", Host: to.String()}
	if to.port == 80 {
		target.Scheme = "http"
	}
	proxy, err := g.Proxy.ProxyFunc()(target)
	if err != nil {
		return nil, err
	}
	if proxy != nil {
		conn, err := g.dialByProxy(ctx, proxy, to)
		// On other ports it may be a database's client, which would never have asked the proxy.
		if _, failed := errors.AsType[*proxyError](err); !failed || to.web() {
			return conn, err
		}
	}
	conn, err := g.dialDirect(ctx, to)
	return &upstream{Conn: conn}, err
}

// dialDirect checks each address on the very socket that is about to connect to
// it, so no second lookup can give another.
func (g *Gateway) dialDirect(ctx context.Context, to destination) (net.Conn, error) {
	dialer := net.Dialer{Control: func(_, address string, _ syscall.RawConn) error {
		resolved, err := netip.ParseAddrPort(address)
		if err != nil {
			return err
		}
		return g.checkAddress(to, resolved.Addr())
	}}
	return dialer.DialContext(ctx, "tcp", to.String())
}

func (g *Gateway) dialByProxy(ctx context.Context, proxy *url.URL, to destination) (*upstream, error) {
	// The proxy does its own lookup. Ours still catches most of what a server
	// can do where it chooses the name.
	if !g.exact(to) {
		lookup, cancel := context.WithTimeout(ctx, lookupTimeout)
		defer cancel()
		addresses, _ := net.DefaultResolver.LookupNetIP(lookup, "ip", to.host)
		for _, address := range addresses {
			if err := g.checkAddress(to, address); err != nil {
				return nil, err
			}
		}
	}
	conn, err := dialProxy(ctx, proxy)
	if err != nil {
		return nil, &proxyError{proxy, to, err}
	}
	if to.port == 80 {
		return &upstream{conn, proxy}, nil
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if err := tunnel(conn, proxy, to); err != nil {
		_ = conn.Close()
		return nil, &proxyError{proxy, to, err}
	}
	return &upstream{Conn: conn}, nil
}

func dialProxy(ctx context.Context, proxy *url.URL) (net.Conn, error) {
	switch proxy.Scheme {
	case "http":
		return new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(proxy.Hostname(), cmp.Or(proxy.Port(), "80")))
	case "https":
		return new(tls.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(proxy.Hostname(), cmp.Or(proxy.Port(), "443")))
	}
	return nil, errors.New("only http:// and https:// proxies are supported")
}

func tunnel(conn net.Conn, proxy *url.URL, to destination) error {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: to.String()}, Host: to.String(), Header: http.Header{}}
	authorize(request, proxy)
	if err := request.Write(conn); err != nil {
		return err
	}
	// Byte by byte, as what follows the answer belongs to the program.
	reader := bufio.NewReader(byteReader{io.LimitReader(conn, maxHeaderBytes)})
	response, err := http.ReadResponse(reader, request) //nolint:bodyclose // the body is the tunnel
	if err == nil && response.StatusCode/100 != 2 {
		err = fmt.Errorf("it answered %d %s", response.StatusCode, strings.ToLower(http.StatusText(response.StatusCode)))
	}
	return err
}

type byteReader struct{ io.Reader }

func (r byteReader) Read(p []byte) (int, error) { return r.Reader.Read(p[:min(1, len(p))]) }

func authorize(request *http.Request, proxy *url.URL) {
	if proxy.User != nil {
		password, _ := proxy.User.Password()
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(proxy.User.Username()+":"+password)))
	}
}
