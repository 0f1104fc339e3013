package remote

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpproxy"

	"stockade/internal/files"
	"stockade/profiles"
)

const connectTimeout = 15 * time.Second

// NewTransport returns the way out to the network, under the proxy and the
// certificate authorities that a user's variables name.
func NewTransport(env map[string]string) (*http.Transport, error) {
	roots, err := authorities(env)
	if err != nil {
		return nil, err
	}
	either := func(name string) string { return cmp.Or(env[name], env[strings.ToLower(name)]) }
	all := either("ALL_PROXY")
	config := httpproxy.Config{HTTPProxy: cmp.Or(either("HTTP_PROXY"), all), HTTPSProxy: cmp.Or(either("HTTPS_PROXY"), all), NoProxy: either("NO_PROXY")}
	proxy := config.ProxyFunc()
	return &http.Transport{
		Proxy: func(r *http.Request) (*url.URL, error) { return proxy(r.URL) },
		OnProxyConnectResponse: func(_ context.Context, _ *url.URL, _ *http.Request, res *http.Response) error {
			if res.StatusCode != http.StatusOK {
				return Unreachable("the proxy answered " + status(res))
			}
			return nil
		},
		DialContext:            (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSClientConfig:        &tls.Config{RootCAs: roots},
		TLSHandshakeTimeout:    connectTimeout,
		ForceAttemptHTTP2:      true,
		HTTP2:                  &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
		MaxIdleConnsPerHost:    16,
		IdleConnTimeout:        55 * time.Second, // before most load balancers drop it under a call
		MaxResponseHeaderBytes: 256 << 10,
	}, nil
}

// authorities adds the files that the variables name to the system's, or returns nil if none is set.
func authorities(env map[string]string) (pool *x509.CertPool, err error) {
	for _, name := range profiles.CertificateVariables() {
		for _, path := range filepath.SplitList(env[name]) {
			if pool == nil {
				if pool, err = x509.SystemCertPool(); err != nil {
					return nil, fmt.Errorf("reading the system's certificate authorities: %w", err)
				}
			}
			paths := []string{path}
			if entries, err := os.ReadDir(path); err == nil {
				paths = nil
				for _, entry := range entries {
					paths = append(paths, filepath.Join(path, entry.Name()))
				}
			}
			for _, path := range paths {
				pem, _ := files.Read(path, 16<<20) // a stale variable trusts nobody more, as in curl's and Node's own lookups
				pool.AppendCertsFromPEM(pem)
			}
		}
	}
	return pool, nil
}

// Once keeps a transport from sending a request again by itself, as Go's does
// after some resets of an HTTP/2 stream, which the server may have acted on.
func Once(transport http.RoundTripper) http.RoundTripper { return once{transport} }

type once struct{ http.RoundTripper }

var errSent = errors.New("the request has been sent already")

func (o once) RoundTrip(req *http.Request) (*http.Response, error) {
	rewind := req.GetBody
	if rewind == nil {
		return o.RoundTripper.RoundTrip(req)
	}
	var sent atomic.Bool
	req = req.WithContext(httptrace.WithClientTrace(req.Context(), &httptrace.ClientTrace{WroteHeaders: func() { sent.Store(true) }}))
	req.GetBody = func() (io.ReadCloser, error) {
		if sent.Load() {
			return nil, errSent
		}
		return rewind()
	}
	res, err := o.RoundTripper.RoundTrip(req)
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "remote error" && sent.Load() { // an alert need not be the handshake's
		err = &Failure{cut, "broke off the TLS connection, as one does that wants a client certificate." + unknownEffect}
	}
	return res, err
}

// checkRedirect follows only what keeps the request as it is, and its headers where they belong.
func (e *Endpoint) checkRedirect(next *http.Request, via []*http.Request) error {
	switch {
	case !e.SameOrigin(next.URL):
		return &Failure{redirected, "redirects to another origin, where its headers must not go. Ask the user to check its URL, down to the final slash."}
	case next.Method != via[0].Method:
		return &Failure{redirected, "redirects in a way that drops the request (" + status(next.Response) + "). Ask the user to check its URL, down to the final slash."}
	case len(via) > 5:
		return &Failure{redirected, "redirects in a circle. Ask the user to check its URL."}
	}
	next.Header.Del("Referer")
	return nil
}
