// Package egress is a sandbox's only way to the network. It runs in the
// supervisor, on sockets that were made inside.
//
// A stub resolver gives each name a stand-in address without a lookup. When
// the program connects, the address that it dialled tells the name. Only if
// that is granted does the gateway resolve it, and relay the bytes. A host
// with a secret or a rule goes to package intercept instead.
package egress

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"golang.org/x/net/http/httpproxy"
	"golang.org/x/time/rate"

	"stockade/profiles"
	"stockade/sandbox/internal/intercept"
	"stockade/sandbox/internal/netns"
)

// maxConnections bounds what one sandbox has open through its gateway, either way.
const maxConnections = 512

// A flood of blocks is reported at this rate, after this many.
const (
	reportsPerSecond = 20
	reportBurst      = 200
)

// The reasons for a [Block].
const (
	NotGranted     = "not_granted"
	PrivateAddress = "private_address"
	NameMismatch   = "name_mismatch"
	TooMany        = "too_many_connections"
)

// A Block is a refused connection; sandbox.Blocked explains the fields.
type Block struct {
	Host   string
	Port   uint16
	Reason string
	Grant  profiles.HostGrant

	Request, Rule, Secrets string
}

func (b *Block) Error() string { return b.Reason }

// Config is a gateway's policy.
type Config struct {
	Grants       []profiles.HostGrant
	PrivateNames bool // a name that is granted exactly may resolve to any address
	Proxy        httpproxy.Config
	Publish      []uint16
	Intercept    *intercept.Proxy // nil if no host has a secret or a rule
	// DialInside connects to a port of the sandbox's loopback.
	DialInside func(port uint16) (net.Conn, error)

	Connected func(host string, conn net.Conn) net.Conn // may be nil
	Blocked   func(Block)
	Trouble   func(message string) // for what the user must fix, other than a grant
}

// Ports returns the ports on which the sandbox's side must listen.
func (c *Config) Ports() []uint16 {
	ports := []uint16{80, 443}
	for _, grant := range c.Grants {
		if grant.Port != 0 && !slices.Contains(ports, grant.Port) {
			ports = append(ports, grant.Port)
		}
	}
	return ports
}

// A Gateway serves one sandbox.
type Gateway struct {
	Config
	sockets *netns.Sockets
	names   names
	slots   chan struct{}
	lookups chan struct{}
	reports *rate.Limiter

	readingRefusals sync.Mutex
	telling         sync.RWMutex // held for reading by the callbacks that no worker makes

	ctx     context.Context
	stop    context.CancelFunc
	workers sync.WaitGroup
}

// Serve serves the sockets, and owns them, until [Gateway.Close].
func Serve(sockets *netns.Sockets, config Config) *Gateway {
	g := &Gateway{
		Config: config, sockets: sockets,
		slots:   make(chan struct{}, maxConnections),
		lookups: make(chan struct{}, maxLookups),
		reports: rate.NewLimiter(reportsPerSecond, reportBurst),
	}
	g.ctx, g.stop = context.WithCancel(context.Background())
	if g.Intercept != nil {
		g.startIntercepting()
	}
	g.workers.Go(g.serveDNS)
	g.workers.Go(g.watchRefusals)
	for _, listener := range sockets.Listeners {
		g.workers.Go(func() { g.accept(listener, g.relayOut) })
	}
	return g
}

// Close ends every connection. No callback runs after it.
func (g *Gateway) Close() {
	g.Settle()
	g.telling.Lock()
	g.stop()
	g.telling.Unlock()
	g.sockets.Close()
	g.workers.Wait()
}

func (g *Gateway) report(block *Block) {
	if g.reports.Allow() {
		g.Blocked(*block)
	}
}

func (g *Gateway) accept(listener net.Listener, serve func(*net.TCPConn) error) {
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			time.Sleep(100 * time.Millisecond) // out of descriptors, for now
			continue
		}
		client := conn.(*net.TCPConn)
		select {
		case g.slots <- struct{}{}:
			g.workers.Go(func() {
				defer func() { <-g.slots }()
				defer context.AfterFunc(g.ctx, func() { _ = client.Close() })()
				g.finish(client, serve(client))
			})
		default:
			to := g.destination(localAddress(client))
			g.finish(client, &Block{Host: to.host, Port: to.port, Reason: TooMany})
		}
	}
}

// finish reports a block before the program can see its connection fail.
func (g *Gateway) finish(client *net.TCPConn, err error) {
	g.tell(err)
	if err != nil {
		_ = client.SetLinger(0) // a reset, so that it cannot pass for an empty answer
	}
	_ = client.Close()
}

// tell passes on those errors that the user can do something about.
func (g *Gateway) tell(err error) {
	_, ofProxy := errors.AsType[*proxyError](err)
	_, ofHost := errors.AsType[*intercept.UpstreamError](err)
	if block, ok := errors.AsType[*Block](err); ok {
		g.report(block)
	} else if (ofProxy || ofHost) && g.ctx.Err() == nil && g.reports.Allow() {
		g.Trouble(err.Error())
	}
}

func localAddress(conn *net.TCPConn) netip.AddrPort {
	return conn.LocalAddr().(*net.TCPAddr).AddrPort()
}
