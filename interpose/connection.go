package interpose

import (
	"cmp"
	"context"
	"io"
	"slices"
	"sync"
	"time"

	"stockade/interpose/internal/catalog"
	"stockade/interpose/internal/client"
	"stockade/interpose/internal/input"
	"stockade/interpose/internal/outbox"
	"stockade/interpose/internal/raw"
	"stockade/interpose/internal/wire"
)

// A connection is all that belongs to one run of the server, and ends with it.
type connection struct {
	out    *outbox.Outbox
	reader *reader
	close  func() error
	ended  chan struct{}  // closed once its requests have failed
	client *client.Client // for requests of our own
	// idPrefix goes before the ids of the server's requests, on all connections
	// but the first, so that a late answer cannot reach a later server.
	idPrefix string

	catalog  *catalog.Catalog
	listing  fifoLock              // held while we enrol or list
	sent     map[wire.Key]*request // by the id that the server was given
	taskNews fifoLock              // keeps a legacy server's task notifications in order
	// deferred holds the input requests that the host runs as tasks, by task
	// id: their answers come as those to tasks/result.
	deferred map[string]input.Ask

	opening     raw.Object    // a legacy server's answer to initialize
	initialized bool          // it has been told that the handshake is over
	heard       bool          // it has answered the host
	dead        *wire.Refusal // why it is gone
}

func newConnection(s *session, server Server) *connection {
	conn := &connection{out: outbox.New(server), close: sync.OnceValue(server.Close), ended: make(chan struct{}),
		catalog: catalog.New(s.Settings.Prefix), sent: map[wire.Key]*request{}, deferred: map[string]input.Ask{}}
	conn.client = client.New(func(m *wire.Message) {
		s.act(func(*msgContext) {
			if m.Body.Get("cursor") == nil { // a further page buys no time: the server says how many there are
				s.shutdown.progress = time.Now()
			}
			conn.out.Add(m.Line(), wire.Host)
		})
	})
	conn.reader = startReader(s, conn, server, wire.Server, fromServer)
	go conn.awaitEnd(s, server)
	return conn
}

// awaitEnd waits for the server to end, and fails what it left unanswered.
func (conn *connection) awaitEnd(s *session, server Server) {
	defer close(conn.ended)
	select {
	case <-conn.reader.eof:
	case <-conn.out.Broken(): // it has closed its stdin, so it is of no more use
		_ = conn.close()
	case <-s.ctx.Done():
	}
	select {
	case <-conn.reader.eof:
	case <-s.ctx.Done():
		_ = conn.close() // it may have started while the session was ending
		return
	}
	why := server.Ended().withCode(wire.CodeRefused)
	s.act(func(*msgContext) { conn.die(why) })
	conn.reader.parkedDone.Wait() // answers that are still being judged count
	s.act(func(c *msgContext) {
		for _, r := range s.open.byID {
			if !s.Restart || r.conn == conn && r.listen == nil { // it is never sent again: it may have been done
				refuse(c, r, why)
			}
		}
		for _, q := range s.asked {
			if s.Restart && q.conn == conn {
				withdraw(c, q)
			}
		}
	})
}

// hostID is the id under which the host sees a request of the server's.
func (conn *connection) hostID(id raw.Value) raw.Value {
	if conn.idPrefix == "" {
		return id
	}
	return raw.String(conn.idPrefix + raw.Value(wire.KeyOf(id)).Digest())
}

func (conn *connection) die(why *wire.Refusal) {
	conn.dead = cmp.Or(conn.dead, why)
	conn.client.Fail(why)
}

// completeHandshake tells a legacy server, once, that the link is open. We do
// it before the host if enrolment has to list what the server offers.
func (conn *connection) completeHandshake(m *wire.Message) {
	if conn.opening != nil && !conn.initialized {
		conn.initialized = true
		conn.out.Add(cmp.Or(m, wire.Request(nil, "notifications/initialized", nil)).Line(), wire.Host)
	}
}

// connect gives a request of the host's a live connection. If the server has
// ended and may restart, the requests that need it share one start.
func connect(c *msgContext, r *request) (err error) {
	if c.current.dead != nil && c.Restart {
		err = c.inOrder(&c.link.handshake, maxHandshake, func(ctx context.Context) error {
			if c.current.dead != nil && !r.done {
				reconnect(ctx, c)
			}
			return nil
		})
		err = cmp.Or(err, awaitInitialize(c, maxHandshake))
	}
	if c.conn, r.conn = c.current, c.current; err == nil && c.conn.dead != nil {
		return c.conn.dead
	}
	return err
}

// reconnect starts the server again, and tells it what the host told the last
// one. Its catalog is empty, so each descriptor is listed and checked afresh.
func reconnect(ctx context.Context, c *msgContext) {
	var server Server
	old := c.current
	c.wait(func() {
		_ = old.close()
		server = orFailure(c.start())
	})
	conn := newConnection(c.session, server)
	conn.idPrefix = client.NewID().Text()
	c.conn, c.current = conn, conn
	if err := resume(ctx, c); err != nil {
		conn.die(refusalOf(err).WithCode(wire.CodeRefused))
		c.wait(func() { _ = conn.close() })
	}
}

func resume(ctx context.Context, c *msgContext) error {
	for r := range c.open.listens {
		r.conn, r.Body = c.conn, raw.Object{raw.Field("notifications", r.listen.wanted.Value()), raw.Field("_meta", r.meta.Value())}
		send(c, r)
	}
	if c.link.era != legacy || c.link.revision == "" {
		return nil
	}
	hello := slices.Clone(c.link.hello)
	hello.Set("protocolVersion", raw.String(c.link.revision))
	opening, err := waitFor(c, func() (raw.Object, error) { return c.conn.client.Call(ctx, "initialize", hello) })
	if err != nil {
		return err
	}
	if !opening.Get("protocolVersion").Is(c.link.revision) {
		return wire.Refuse("unsupported_version", "The server has restarted with another revision of the protocol. Ask the user to reconnect it.")
	}
	c.conn.opening = opening
	c.conn.completeHandshake(nil)
	for _, m := range c.link.settled { // nobody waits for the answers
		c.conn.out.Add(wire.Request(client.NewID(), m.Method, m.Body).Line(), c.from)
	}
	return nil
}

// A failedStart stands in for a server that did not start, as one that has ended.
type failedStart struct{ error }

func (failedStart) Read([]byte) (int, error)  { return 0, io.EOF }
func (failedStart) Write([]byte) (int, error) { return 0, io.ErrClosedPipe }
func (failedStart) Close() error              { return nil }
func (f failedStart) Ended() Refusal          { return Refusal{"start_failed", f.Error()} }

func orFailure(server Server, err error) Server {
	if err != nil {
		return failedStart{err}
	}
	return server
}
