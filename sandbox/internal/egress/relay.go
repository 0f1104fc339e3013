package egress

import (
	"context"
	"errors"
	"io"
	"net"
	"time"
)

// relayOut carries one connection of the program's to where it was meant to go.
func (g *Gateway) relayOut(client *net.TCPConn) error {
	to := g.destination(localAddress(client))
	if !g.granted(to) {
		return to.notGranted()
	}
	if g.intercepts(to) {
		g.Intercept.Serve(client, to.grant())
		return nil
	}
	upstream, err := g.dial(to)
	if err != nil {
		return err
	}
	// The grant is of an address, whatever its names. But none of them may get round a rule.
	anyName := upstream.plainProxy == nil && (to.address.IsValid() || g.public(to))
	if anyName && to.host == localhost {
		return g.join(client, upstream.Conn, copyAll, copyAll)
	} else if anyName && (g.Intercept == nil || len(g.Intercept.Rules) == 0) {
		return g.join(client, upstream.Conn, watchNames(func(name string) { g.reached(destination{host: name, port: to.port}) }), copyAll)
	}
	check := g.nameCheck(to, upstream, anyName)
	return g.join(client, upstream.Conn, check.forward, check.back)
}

func (g *Gateway) nameCheck(to destination, upstream *upstream, anyName bool) *nameCheck {
	return &nameCheck{to: to, upstream: upstream, permits: func(name string) bool {
		if name == to.host {
			return true
		}
		claimed := destination{host: name, port: to.port}
		permitted := !g.hasRule(claimed) && (anyName || upstream.plainProxy == nil && g.named(claimed))
		if permitted {
			g.reached(claimed)
		}
		return permitted
	}}
}

// reached records a site that was asked for on a connection to another. Sites
// that share an address are reached through each other.
func (g *Gateway) reached(site destination) {
	if g.Connected != nil {
		g.Connected(site.grant().String(), nil)
	}
}

type copier func(dst io.Writer, src io.Reader) error

func copyAll(dst io.Writer, src io.Reader) error {
	_, err := io.Copy(dst, src)
	return err
}

// join copies both ways until both end or one fails, and then closes the server's side.
func (g *Gateway) join(client *net.TCPConn, server net.Conn, forward, back copier) error {
	defer server.Close()
	defer context.AfterFunc(g.ctx, func() { _ = server.Close() })()
	results := make(chan error, 2)
	run := func(move copier, dst, src net.Conn) {
		err := move(dst, src)
		if half, ok := dst.(interface{ CloseWrite() error }); ok && err == nil {
			_ = half.CloseWrite() // the peer may have gone first
		}
		results <- err
	}
	go run(forward, server, client)
	go run(back, client, server)
	err := <-results
	if _, blocked := errors.AsType[*Block](err); err != nil {
		// Wake the other direction, without a word to the client yet. After a
		// failed write, an answer such as a 413 may still be on its way.
		deadline := time.Now()
		if !blocked {
			deadline = deadline.Add(time.Second)
		}
		_, _ = client.SetDeadline(deadline), server.SetDeadline(deadline)
	}
	return errors.Join(err, <-results)
}
