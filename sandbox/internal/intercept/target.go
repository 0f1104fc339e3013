package intercept

import (
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"stockade/internal/urlpath"
	"stockade/profiles"
)

func plainName(name string) string { return strings.ToLower(strings.TrimSuffix(name, ".")) }

func (s *site) isNamed(name string) bool {
	name = plainName(name)
	return name == s.to.Host || s.to.Host == profiles.Localhost && (name == "127.0.0.1" || name == "::1" || profiles.OutsideContainer(name) == profiles.Localhost)
}

// address spells a request's target so that the host reads it as the checks will.
func (s *site) address(r *httputil.ProxyRequest) {
	out, named := r.Out, &url.URL{Host: r.In.Host}
	port := strconv.Itoa(int(s.to.Port))
	out.URL.Scheme, out.URL.Host, out.URL.User = "https", net.JoinHostPort(plainName(named.Hostname()), port), nil
	if r.In.TLS == nil {
		out.URL.Scheme = "http"
	}
	// A front end gives a spelling that it does not know to its default site.
	if out.Host = out.URL.Host; named.Port() == "" {
		out.Host = strings.TrimSuffix(out.Host, ":"+port)
	}
	// With one of these in it, net/url would spell the path anew, and %2F as a slash.
	out.URL.RawPath = urlpath.EscapeIf(out.URL.RawPath, func(c byte) bool { return c <= ' ' || c > '~' || strings.IndexByte("\"#<>\\^`{|}", c) >= 0 })
	// ReverseProxy has dropped any field with a semicolon.
	out.URL.RawQuery = urlpath.EscapeIf(r.In.URL.RawQuery, func(c byte) bool { return c == ' ' || c == '#' })
	out.Trailer = nil
	for name := range out.Header {
		if reroutes(name) {
			delete(out.Header, name)
		}
	}
	// In another protocol, such as h2c, requests would pass unseen. Declined, a client carries on.
	if !opensWebSocket(out) {
		out.Header.Del("Upgrade")
		out.Header.Del("Connection")
	}
}

func opensWebSocket(r *http.Request) bool {
	return r.Method == http.MethodGet && strings.EqualFold(r.Header.Get("Upgrade"), "websocket")
}

// reroutes knows the headers that some hosts believe over the request's own host,
// path and length. The transport writes the true ones itself.
func reroutes(header string) bool {
	header = foldHeader(header)
	return strings.HasPrefix(header, "x-forwarded-") || strings.HasPrefix(header, "x-original-") ||
		slices.Contains([]string{"host", "x-host", "x-http-host-override", "x-rewrite-url", "content-length", "transfer-encoding"}, header)
}

// foldHeader makes one name of those that a host behind CGI cannot tell apart.
func foldHeader(name string) string { return strings.ReplaceAll(strings.ToLower(name), "_", "-") }
