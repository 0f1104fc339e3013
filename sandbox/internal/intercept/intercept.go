// Package intercept ends TLS for the hosts that have a secret or a rule, and
// passes their requests on one by one. It runs in the supervisor.
//
// site.go has a request's way in order: target.go spells where it goes,
// rules.go decides whether it may, swap.go puts the real value in its one place,
// and response.go takes that out of the answer.
package intercept

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"slices"
	"sync"

	"stockade/profiles"
	"stockade/sandbox/internal/mask"
)

// What one sandbox can make the supervisor hold.
const (
	maxRequests    = 256 // at a time
	maxHeaderBytes = 64 << 10
	// Of HTTP/2's connections. Each stream holds its headers until the program
	// reads the answer, which may be after it has left maxRequests.
	maxMultiplexed = 16
	// A form is the one kind of body that is read before it is sent.
	maxForm       = 1 << 20
	smallForm     = 64 << 10
	maxLargeForms = 16 // at a time; others wait
)

// A Secret is a grant with its two values.
type Secret struct {
	profiles.SecretGrant
	Value, Placeholder string
}

// Config says what to intercept.
type Config struct {
	Secrets []Secret
	Rules   []profiles.RequestRule
	Masker  mask.Masker // for every secret
	Roots   []byte      // in PEM, to trust beside the machine's own
}

// A Network is a proxy's way out. Its functions are called from any goroutine.
type Network struct {
	Dial func(to profiles.HostGrant) (net.Conn, error)
	// PlainProxy returns the company's proxy, if Dial leads to one that expects whole requests.
	PlainProxy func(to profiles.HostGrant) *url.URL
	Refused    func(*Refusal)
	// Failed is told why a request got no answer. A cause other than Dial's is an [*UpstreamError].
	Failed func(error)
}

// A Proxy serves one sandbox.
type Proxy struct {
	Config
	// Authority is the certificate, in PEM, that the program must trust.
	Authority []byte

	leaf     tls.Certificate
	roots    func() *x509.CertPool
	network  Network
	server   *http.Server
	arrivals *queue

	requests, multiplexed, largeForms chan struct{} // an element for each that is under way

	mu    sync.Mutex
	sites map[profiles.HostGrant]*site
}

// New makes a proxy's certificates. Call [Proxy.Start] before it serves.
func New(config Config) (p *Proxy, err error) {
	p = &Proxy{
		Config: config, sites: map[profiles.HostGrant]*site{},
		requests: make(chan struct{}, maxRequests), multiplexed: make(chan struct{}, maxMultiplexed), largeForms: make(chan struct{}, maxLargeForms),
	}
	// Reading the machine's roots takes longer than a whole start may.
	p.roots = sync.OnceValue(func() *x509.CertPool {
		pool, err := x509.SystemCertPool()
		if err != nil {
			pool = x509.NewCertPool()
		}
		pool.AppendCertsFromPEM(config.Roots)
		return pool
	})
	var names []string
	for _, secret := range config.Secrets {
		for _, host := range secret.Hosts {
			names = append(names, host.Host)
		}
	}
	for _, rule := range config.Rules {
		names = append(names, rule.Host.Host)
	}
	if len(names) > 0 { // with none, nothing would constrain the authority
		p.Authority, p.leaf, err = certify(slices.Compact(slices.Sorted(slices.Values(names))))
	}
	return p, err
}

// Handles reports whether connections to this host are the proxy's.
func (p *Proxy) Handles(to profiles.HostGrant) bool {
	return p.Binds(to) || slices.ContainsFunc(p.Secrets, func(s Secret) bool { return slices.Contains(s.Hosts, to) })
}

// Binds reports whether this host has a rule.
func (p *Proxy) Binds(to profiles.HostGrant) bool {
	return slices.ContainsFunc(p.Rules, func(r profiles.RequestRule) bool { return r.Binds(to) })
}

// What net/http would log can quote a host's answer.
func silent() *log.Logger { return log.New(io.Discard, "", 0) }

// Start has the proxy serve until ctx ends. With a secret, it silences the
// standard logger, to which a transport quotes whatever follows an answer.
func (p *Proxy) Start(ctx context.Context, network Network) {
	type siteKey struct{}
	if len(p.Secrets) > 0 {
		log.SetOutput(io.Discard)
	}
	p.network, p.arrivals = network, newQueue()
	p.server = &http.Server{
		MaxHeaderBytes: maxHeaderBytes, ErrorLog: silent(),
		HTTP2:       &http.HTTP2Config{MaxConcurrentStreams: 100, MaxReadFrameSize: 16 << 10, MaxReceiveBufferPerConnection: 256 << 10},
		BaseContext: func(net.Listener) context.Context { return ctx },
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			if secured, ok := conn.(*tls.Conn); ok {
				conn = secured.NetConn()
			}
			return context.WithValue(ctx, siteKey{}, conn.(*client).site)
		},
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { r.Context().Value(siteKey{}).(*site).serve(w, r) }),
	}
	go func() { _ = p.server.Serve(p.arrivals) }() // until it is closed
	context.AfterFunc(ctx, func() {
		_, _ = p.arrivals.Close(), p.server.Close()
		p.mu.Lock()
		defer p.mu.Unlock()
		for _, s := range p.sites {
			s.transport.CloseIdleConnections()
		}
	})
}

func (p *Proxy) site(to profiles.HostGrant) *site {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.sites[to] == nil {
		p.sites[to] = p.newSite(to)
	}
	return p.sites[to]
}
