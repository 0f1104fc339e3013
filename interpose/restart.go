package interpose

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"stockade/interpose/internal/client"
	"stockade/interpose/internal/raw"
	"stockade/interpose/internal/wire"
)

const (
	// restartGrace is how long a restart that a person ordered waits for the calls in flight.
	restartGrace = 10 * time.Second
	// rootsGrace is how long a server has to take in the host's roots, before it gets a call.
	rootsGrace, rootsPause = 2 * time.Second, 50 * time.Millisecond
)

var errRestarted = wire.Refuse("server_restarted", "The user has restarted the server.").WithCode(wire.CodeRefused)

// obeyRestarts restarts the server at each order, and reports how that went.
func (s *session) obeyRestarts(orders <-chan chan<- error) {
	for {
		select {
		case done := <-orders:
			s.act(func(c *msgContext) {
				done <- c.inOrder(&c.link.restart, maxHandshake, func(context.Context) error { return restart(c) })
			})
		case <-s.hostOpen.Done():
			return
		}
	}
}

// restart leaves a running server as it is if its new settings cannot be used.
func restart(c *msgContext) (err error) {
	var next, before *Options
	if !c.current.asleep { // or it may be starting, and no reload must come between another and its start
		before = c.session.Options
		if next, err = reload(c); err != nil {
			return err
		}
	}
	awaitCalls(c, restartGrace)
	wasAsleep := c.current.asleep
	retire(c, c.current, errRestarted) // without waiting behind a handshake that the server drags out
	return c.inOrder(&c.link.handshake, maxHandshake, func(ctx context.Context) error {
		retire(c, c.current, errRestarted) // it may have been starting
		// If it slept, or has woken or been recalled meanwhile: only the latest reload holds.
		if c.session.Options != before || c.recalled {
			if next, err = reload(c); err != nil {
				return err
			}
		}
		listsChanged(c)
		return startUnder(ctx, c, next, wasAsleep)
	})
}

// startUnder follows a server that we have ended with one under the next options.
// One that slept goes on sleeping, if it can.
func startUnder(ctx context.Context, c *msgContext, next *Options, wasAsleep bool) error {
	if adopt(c, next); wasAsleep && c.Snapshot != nil && !subscribed(c) {
		return nil
	}
	return reconnect(ctx, c)
}

// awaitCalls gives the requests in flight some time to finish.
func awaitCalls(c *msgContext, grace time.Duration) {
	for began := time.Now(); !c.open.idle() && time.Since(began) < grace && c.ctx.Err() == nil; {
		if !slices.ContainsFunc(c.open.all(), func(r *request) bool { return r.conn != nil && r.listen == nil }) {
			break // the others wait behind us
		}
		c.wait(func() { time.Sleep(tick / 10) })
	}
}

// listsChanged has the host told to list again: new settings may change what it gets.
func listsChanged(c *msgContext) {
	for _, shown := range c.shown {
		shown.changed = shown.fingerprint != 0 || c.link.listsOwed
	}
}

func reload(c *msgContext) (*Options, error) {
	if c.Options = c.session.Options; c.Reload == nil {
		return nil, nil
	}
	return waitFor(c, func() (*Options, error) { return c.Reload(c.ctx) })
}

// adopt makes the session, whose server is asleep, go by new options.
func adopt(c *msgContext, next *Options) {
	if next == nil {
		return
	}
	_ = c.inOrder(&c.ledger.loading, maxHandshake, func(context.Context) error { // whose holder has a shorter deadline
		if c.ledger.loaded = false; next.Settings.Scope != c.Settings.Scope {
			c.ledger.ledgerVersion = ledgerVersion{}
		}
		c.session.Options, c.Options, c.log.write = next, next, next.Log
		c.link.settings, c.state.Settings, c.state.Trust = &next.Settings, &next.Settings, nil
		c.current.catalog = c.current.catalog.Successor(next.Settings.Prefix)
		if c.link.era == legacy {
			c.link.hello.Set("capabilities", narrow(next, c.link.declared))
		}
		if c.recalled {
			listsChanged(c)
		}
		c.recalled, c.policy, c.policyEpoch = false, next.Policy, c.policyEpoch+1
		renewTrust(c.session)
		followRulings(c.session)
		return nil
	})
}

// retire ends a connection, and lets the session sleep until it needs another.
func retire(c *msgContext, conn *connection, why *wire.Refusal) {
	if conn.asleep || conn != c.current {
		return
	}
	conn.die(why)
	for r := range c.open.listens { // or the server would end them as it leaves
		delete(conn.sent, r.sentAs)
	}
	c.current, c.link.stateLost = newSleeping(conn.catalog, conn.opening), c.link.stateLost || conn.used
	go conn.close() //nolint:errcheck // its end is what matters
}

// comeBack starts a server again that has crashed, unless that can wait for a request.
func comeBack(c *msgContext) {
	if c.hostOpen.Err() == nil && c.link.revision != "" && (c.Settings.Restart && c.Snapshot == nil || c.Snapshot != nil && subscribed(c)) {
		_ = c.inOrder(&c.link.handshake, maxHandshake, func(ctx context.Context) error { return wake(ctx, c) }) // the next request tries again
	}
}

// wake starts a server that is asleep, under its settings as they are now. The
// caller holds the handshake lock.
func wake(ctx context.Context, c *msgContext) error {
	if !c.current.asleep {
		return nil
	}
	next, err := reload(c)
	if err != nil {
		err = startFailure(err).withCode(wire.CodeRefused)
	} else {
		adopt(c, next)
		err = reconnect(ctx, c)
	}
	c.link.failed, c.link.failedAt = err, time.Now()
	return err
}

// reconnect starts the server, and tells it what the host told the last one.
// Its catalog is empty, so each descriptor is listed and checked afresh.
func reconnect(ctx context.Context, c *msgContext) error {
	if c.link.era == legacy && c.link.revision != "" && !c.link.accepts(c.link.revision) {
		return wire.Refuse("unsupported_version", "The server's settings no longer accept this connection's revision of the protocol. Ask the user to reconnect it.").WithCode(wire.CodeRefused)
	}
	server, err := waitFor(c, c.start)
	if err != nil {
		return startFailure(err).withCode(wire.CodeRefused)
	}
	conn := newConnection(c.session, server, c.current.catalog.Successor(c.Settings.Prefix))
	conn.idPrefix = client.NewID().Text()
	c.conn, c.current, c.shutdown.progress = conn, conn, time.Now()
	if err := resume(ctx, c); err != nil {
		why := refusalOf(err).WithCode(wire.CodeRefused)
		retire(c, conn, why)
		return why
	}
	_, leave := conn.listing.enqueue() // calls wait for that
	go c.act(func(c *msgContext) {
		c.conn = conn
		awaitRoots(c)
		leave()
		compareLists(c)
	})
	return nil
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
	if chosen := opening.Get("protocolVersion").Text(); chosen != c.link.revision && (!c.link.provisional || !slices.Contains(c.link.accepted(legacy), chosen)) {
		return wire.Refuse("unsupported_version", "The server has restarted with another revision of the protocol. Ask the user to reconnect it.")
	}
	c.conn.opening = opening
	c.conn.completeHandshake(nil)
	for _, m := range c.link.settled {
		c.conn.out.Add(wire.Request(c.conn.client.UnawaitedID(), m.Method, m.Body).Line(), c.from)
	}
	return nil
}

// awaitRoots keeps a call from overtaking the roots that a legacy server asks
// for after its handshake, and by which the filesystem server, for one, goes.
func awaitRoots(c *msgContext) {
	if c.link.era != legacy || c.conn.opening == nil || !c.link.hello.Get("capabilities").Get("roots").Given() {
		return
	}
	ctx, cancel := context.WithTimeout(c.ctx, rootsGrace)
	defer cancel()
	c.wait(func() { _, _ = c.conn.client.Call(ctx, "ping", nil) }) // its question comes before the answer
	for waiting := c.conn.askedForRoots; waiting && ctx.Err() == nil; {
		waiting = len(c.asked) > 0
		c.wait(func() { time.Sleep(rootsPause) })
	}
}

// compareLists lists what the host has been shown, so that it hears of any difference.
func compareLists(c *msgContext) {
	for _, list := range c.conn.catalog.Lists {
		if r := c.shown[list.Kind].request; r != nil {
			_ = relist(c, r, list, func() bool { return list.Live != nil }) // a call reports it
		}
	}
	renewSnapshot(c)
}

// A failedStart stands in for a first server that did not start, as one that has ended.
type failedStart struct{ error }

func (failedStart) Read([]byte) (int, error)  { return 0, io.EOF }
func (failedStart) Write([]byte) (int, error) { return 0, io.ErrClosedPipe }
func (failedStart) Close() error              { return nil }
func (f failedStart) Ended() Refusal          { return startFailure(f.error) }

func startFailure(err error) Refusal {
	if why, ok := errors.AsType[*StartError](err); ok {
		return Refusal(*why)
	}
	return Refusal{"start_failed", err.Error()}
}
