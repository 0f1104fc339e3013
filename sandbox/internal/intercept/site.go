package intercept

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"stockade/profiles"
)

// A site is one host and port, with all that holds there.
type site struct {
	proxy     *Proxy
	to        profiles.HostGrant
	secrets   []Secret
	ruled     bool
	transport *http.Transport
	forward   *httputil.ReverseProxy

	trusted atomic.Bool // the program has sent a request over our TLS
	swapped atomic.Bool // a request has carried a placeholder in its place
}

func (p *Proxy) newSite(to profiles.HostGrant) *site {
	s := &site{proxy: p, to: to, ruled: p.Binds(to)}
	s.secrets = slices.DeleteFunc(slices.Clone(p.Secrets), func(secret Secret) bool { return !slices.Contains(secret.Hosts, to) })
	s.transport = &http.Transport{
		// Whatever a request says, it goes to this site.
		DialContext:     func(context.Context, string, string) (net.Conn, error) { return p.network.Dial(to) },
		Proxy:           func(*http.Request) (*url.URL, error) { return p.network.PlainProxy(to), nil },
		TLSClientConfig: &tls.Config{RootCAs: p.roots()}, TLSHandshakeTimeout: 30 * time.Second,
		ForceAttemptHTTP2: true, DisableCompression: true, MaxResponseHeaderBytes: 4 * maxHeaderBytes,
		MaxConnsPerHost: maxRequests, MaxIdleConnsPerHost: 16, IdleConnTimeout: 90 * time.Second,
		HTTP2: &http.HTTP2Config{MaxReceiveBufferPerStream: 1 << 20, SendPingTimeout: 30 * time.Second},
	}
	// A reverse proxy follows no redirect: the program gets it, and its next request is judged afresh.
	s.forward = &httputil.ReverseProxy{Rewrite: s.address, Transport: s, ErrorHandler: s.fail, ErrorLog: silent(), BufferPool: buffers{}}
	return s
}

func (s *site) serve(w http.ResponseWriter, r *http.Request) {
	if r.TLS != nil {
		s.trusted.Store(true)
	}
	if !take(s.proxy.requests) {
		s.fail(w, r, s.refusal(TooMany))
		return
	}
	defer func() { <-s.proxy.requests }()
	if r.Close {
		ctx, cancel := s.proxy.outlastHalfClose(r.Context())
		defer cancel()
		r = r.WithContext(ctx)
	}
	named := &url.URL{Host: r.Host}
	switch {
	case !s.isNamed(named.Hostname()), named.Port() != "" && named.Port() != strconv.Itoa(int(s.to.Port)):
		s.fail(w, r, s.refusal(NameMismatch))
	case r.TLS == nil && len(s.secrets) > 0 && s.to.Host != profiles.Localhost:
		s.fail(w, r, s.refusal(PlainHTTP))
	case r.URL.Opaque != "", strings.EqualFold(r.Method, http.MethodConnect), strings.EqualFold(r.Method, http.MethodTrace):
		s.fail(w, r, s.notAllowed(r.Method, "", "")) // a tunnel, and an echo
	default:
		s.forward.ServeHTTP(finalOnly{w}, r)
	}
}

// outlastHalfClose is for a connection's last request. Clients such as BusyBox's wget
// then shut their side and wait for the answer, which net/http takes for leaving.
func (p *Proxy) outlastHalfClose(request context.Context) (context.Context, func()) {
	const patience = 10 * time.Minute // one that did leave is noticed sooner, at the next write
	ctx, cancel := context.WithCancel(context.WithoutCancel(request))
	context.AfterFunc(request, func() {
		defer cancel()
		select {
		case <-time.After(patience):
		case <-p.arrivals.closed:
		case <-ctx.Done():
		}
	})
	return ctx, cancel
}

// RoundTrip gets the request as it will be sent, so nothing changes it after the checks.
func (s *site) RoundTrip(r *http.Request) (*http.Response, error) {
	form, err := s.readForm(r)
	if err != nil {
		return nil, err
	}
	if s.ruled {
		if err := s.allow(r, form); err != nil {
			return nil, err
		}
	}
	if len(s.secrets) == 0 {
		return s.transport.RoundTrip(r)
	}
	swap := swap{site: s, masker: s.proxy.Masker}
	if !swap.request(r, form) {
		return nil, s.refusal(ForeignCredential)
	}
	askForPlainAnswer(r.Header)
	response, err := s.transport.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	if swap.done {
		s.swapped.Store(true)
	} else if !s.swapped.Load() && wantsCredential(response) {
		s.proxy.network.Refused(s.refusal(SecretUnused))
	}
	if err := maskResponse(response, &swap.masker); err != nil {
		_ = response.Body.Close()
		return nil, &UpstreamError{fmt.Sprintf("an answer of %s was withheld: %v", s.to, err)}
	}
	return response, nil
}

// wantsCredential leaves out Basic's challenge, for which git waits before it sends one.
func wantsCredential(r *http.Response) bool {
	return (r.StatusCode == http.StatusUnauthorized || r.StatusCode == http.StatusForbidden) &&
		!strings.Contains(strings.ToLower(strings.Join(r.Header["Www-Authenticate"], " ")), "basic")
}

// fail reports before it answers. An error can quote the host, so the program never gets its text.
func (s *site) fail(w http.ResponseWriter, r *http.Request, err error) {
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		s.proxy.network.Refused(refusal)
		answer(w, http.StatusForbidden, refusal.Reason, "this request was not sent; `stockade status` says why")
		return
	}
	if distrust, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		err = &UpstreamError{fmt.Sprintf("the certificate of %s is not trusted, so nothing was sent: %v; name its authority's file in SSL_CERT_FILE", s.to, distrust.Err)}
	} else if alert, ok := errors.AsType[*net.OpError](err); ok && alert.Op == "remote error" { // as crypto/tls has it
		err = &UpstreamError{fmt.Sprintf("%s ended the connection with %q: if it wants a client certificate, use --env, and no rule on that host", s.to, alert.Err)}
	}
	if r.Context().Err() == nil {
		s.proxy.network.Failed(err)
	}
	answer(w, http.StatusBadGateway, "no_answer", "there is no usable answer from "+s.to.String())
}

// finalOnly drops informational answers, whose headers ReverseProxy would pass on unmasked.
type finalOnly struct{ http.ResponseWriter }

func (w finalOnly) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w finalOnly) WriteHeader(status int) {
	if status < http.StatusOK {
		return
	}
	if _, set := w.Header()["Content-Type"]; !set {
		w.Header()["Content-Type"] = nil // or net/http guesses one
	}
	w.ResponseWriter.WriteHeader(status)
}

// buffers spares each request an allocation that would cost more than the rest of it.
type buffers struct{}

type buffer [32 << 10]byte

var spareBuffers = sync.Pool{New: func() any { return new(buffer) }}

func (buffers) Get() []byte  { return spareBuffers.Get().(*buffer)[:] }
func (buffers) Put(b []byte) { spareBuffers.Put((*buffer)(b)) }
