package interpose

import (
	"cmp"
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
	out     *outbox.Outbox
	reader  *reader
	close   func() error
	ended   chan struct{}  // closed once its requests have failed
	client  *client.Client // for requests of our own
	carrier Carrier        // nil for a local server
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

	opening       raw.Object // a legacy server's answer to initialize
	initialized   bool       // it has been told that the handshake is over
	heard         bool       // it has answered the host
	used          bool       // it has been called, and so may have state
	probe         *request   // the server/discover that is all it has been sent
	askedForRoots bool
	dead          *wire.Refusal // why it is gone
	asleep        bool          // there is no server; see newSleeping

	lastUsed   time.Time
	unfinished map[string]time.Time // its rounds and tasks, with their expiries
}

func newConnection(s *session, server Server, cat *catalog.Catalog) *connection {
	conn := &connection{out: outbox.New(server), close: sync.OnceValue(server.Close), ended: make(chan struct{}),
		catalog: cat, lastUsed: time.Now(), unfinished: map[string]time.Time{}, sent: map[wire.Key]*request{}, deferred: map[string]input.Ask{}}
	conn.carrier, _ = server.(Carrier)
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
	var crashed bool
	s.act(func(c *msgContext) {
		// Some servers exit on server/discover. Their hosts start them again, and so do we.
		probed := conn.probe != nil && conn.probe.atServer() && conn == s.current
		if crashed = conn == s.current; s.Restart || probed {
			retire(c, conn, why)
		}
		crashed = crashed && (conn.heard || conn.carrier == nil) // or one that forgets each session would be asked for ever
		if conn.die(why); probed {
			c.conn = conn
			keep(c, conn.probe, conn.probe.Method, wire.Error(nil, wire.CodeNoMethod, "Method not found", nil))
		}
	})
	conn.reader.parkedDone.Wait() // answers that are still being judged count
	s.act(func(c *msgContext) { conn.failRequests(c) })
	if crashed {
		go s.act(comeBack)
	}
}

// failRequests sends none again that the server may have had: it may have been done.
func (conn *connection) failRequests(c *msgContext) {
	final := conn == c.current
	for _, r := range c.open.all() {
		if final {
			refuse(c, r, conn.dead)
		} else if r.conn == conn && r.listen == nil {
			takeBack(conn, r)
			refuse(c, r, unsure(r, conn.dead))
		}
	}
	for _, q := range c.asked {
		if !final && q.conn == conn {
			withdraw(c, q)
		}
	}
	if final && conn.heard { // a host that has had no answer yet is told the cause until it gives up
		select {
		case c.over <- struct{}{}:
		default:
		}
	}
}

// unsure adds to the refusal of a request that the server may have acted on.
func unsure(r *request, why *wire.Refusal) *wire.Refusal {
	if why = new(*why); r.atServer() && !r.describes {
		why.Message += " It is unknown whether this request took effect. It was not sent again."
	}
	return why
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

// connect gives a request of the host's the connection that is current.
func connect(c *msgContext, r *request) error {
	if c.Options, c.conn, r.conn = c.session.Options, c.current, c.current; c.conn.dead != nil {
		return c.conn.dead
	}
	return nil
}
