package intercept

import (
	"bufio"
	"crypto/tls"
	"net"
	"slices"
	"sync"

	"stockade/profiles"
)

// Serve answers one connection of the program's to a host that the proxy
// [Proxy.Handles], and returns once that is closed.
func (p *Proxy) Serve(conn net.Conn, to profiles.HostGrant) {
	c := &client{Conn: conn, in: bufio.NewReaderSize(conn, 16), site: p.site(to), closed: make(chan struct{})}
	first, err := c.in.Peek(1)
	if err != nil {
		return
	}
	const handshakeRecord = 22
	if first[0] != handshakeRecord {
		p.arrivals.serve(c, c.closed)
		return
	}
	config := &tls.Config{Certificates: []tls.Certificate{p.leaf}, NextProtos: []string{"http/1.1"}, SessionTicketsDisabled: true}
	offered, multiplexed := false, false
	secured := tls.Server(c, &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		if hello.ServerName != "" && !c.site.isNamed(hello.ServerName) {
			refusal := c.site.refusal(NameMismatch)
			p.network.Refused(refusal)
			return nil, refusal
		}
		if multiplexed = slices.Contains(hello.SupportedProtos, "h2") && take(p.multiplexed); multiplexed {
			config.NextProtos = []string{"h2"}
		}
		offered = true
		return config, nil
	}})
	if secured.Handshake() == nil {
		p.arrivals.serve(secured, c.closed)
	}
	if multiplexed {
		<-p.multiplexed
	}
	// Some clients refuse a certificate in the handshake, and others hang up after it.
	// So do those that opened a connection to spare, but they have sent a request on another.
	if offered && !c.site.trusted.Load() {
		p.network.Refused(c.site.refusal(CertificateRefused))
	}
}

// take reports whether there was room for one more.
func take(places chan<- struct{}) bool {
	select {
	case places <- struct{}{}:
		return true
	default:
		return false
	}
}

// A client is the program's connection to a site.
type client struct {
	net.Conn
	in      *bufio.Reader
	site    *site
	closed  chan struct{}
	closing sync.Once
}

func (c *client) Read(p []byte) (int, error) { return c.in.Read(p) }

func (c *client) Close() error {
	defer c.closing.Do(func() { close(c.closed) })
	return c.Conn.Close()
}

// A queue is a listener for connections that another has accepted.
type queue struct {
	conns   chan net.Conn
	closed  chan struct{}
	closing sync.Once
}

func newQueue() *queue { return &queue{conns: make(chan net.Conn), closed: make(chan struct{})} }

// serve hands a connection over, and waits until it is done with.
func (q *queue) serve(conn net.Conn, done <-chan struct{}) {
	select {
	case q.conns <- conn:
		select {
		case <-done:
		case <-q.closed:
		}
	case <-q.closed:
	}
}

func (q *queue) Accept() (net.Conn, error) {
	select {
	case conn := <-q.conns:
		return conn, nil
	case <-q.closed:
		return nil, net.ErrClosed
	}
}

func (q *queue) Close() error {
	q.closing.Do(func() { close(q.closed) })
	return nil
}

func (q *queue) Addr() net.Addr { return &net.TCPAddr{} }
