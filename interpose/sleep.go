package interpose

import (
	"context"
	"io"
	"maps"
	"slices"
	"time"

	"stockade/interpose/internal/catalog"
	"stockade/interpose/internal/client"
	"stockade/interpose/internal/outbox"
	"stockade/interpose/internal/raw"
	"stockade/interpose/internal/wire"
)

var errAsleep = wire.Refuse("stopped", "The server is not running.").WithCode(wire.CodeRefused)

// newSleeping returns the connection of a session whose server is not running.
// What is sent on it goes nowhere, and its catalog is never that of a live one.
func newSleeping(cat *catalog.Catalog, opening raw.Object) *connection {
	conn := &connection{asleep: true, out: outbox.New(io.Discard), close: func() error { return nil }, ended: make(chan struct{}),
		client: client.New(func(*wire.Message) {}), catalog: cat, opening: opening, sent: map[wire.Key]*request{}}
	conn.client.Fail(errAsleep)
	close(conn.ended)
	return conn
}

// wakeFor finds the answer to a request that needs no server, or else starts
// the server. The requests that need it share one start.
func wakeFor(c *msgContext, r *request) error {
	if !c.conn.asleep {
		return nil
	}
	if r.standIn = answerWithoutServer(c, r); r.standIn != nil {
		return nil
	}
	err := c.inOrder(&c.link.handshake, maxHandshake, func(ctx context.Context) error {
		if r.standIn = fromSnapshot(c, r); r.standIn != nil || r.done {
			return nil
		}
		if c.link.failed != nil && r.arrived.Before(c.link.failedAt) {
			return c.link.failed
		}
		return wake(ctx, c)
	})
	// The link and the settings may have changed meanwhile.
	for _, check := range []func(*msgContext, *request) error{awaitInitializeFor, connect, checkEra} {
		if err == nil {
			err = check(c, r)
		}
	}
	if err == nil && c.conn.asleep != (r.standIn != nil) && !r.done {
		r.standIn = nil
		return wakeFor(c, r)
	}
	return err
}

func awaitInitializeFor(c *msgContext, _ *request) error { return awaitInitialize(c, maxHandshake) }

// answerWithoutServer is for what a server is told when it starts, or never needs.
func answerWithoutServer(c *msgContext, r *request) *wire.Message {
	switch {
	case r.Method == "ping",
		r.Method == "logging/setLevel" && c.conn.opening.Get("capabilities").Get("logging").Given(),
		r.Method == "subscriptions/listen" && c.Snapshot != nil && !wantsNews(r.Body.Get("notifications").Object()):
		return wire.Result(nil, raw.Object{})
	}
	return nil
}

// answerAsleep answers in the place of a sleeping server. That passes every check that a live one does.
func answerAsleep(c *msgContext, r *request) {
	if slices.Contains(renewed, r.Method) {
		c.link.fromSnapshot[r.Method] = r.template()
	}
	if r.listen == nil {
		serverAnswer(c, r.ID, r.standIn, nil)
		return
	}
	deliver(c, r, wire.Request(nil, "notifications/subscriptions/acknowledged", raw.Object{raw.Field("notifications", r.listen.grant(r.listen.wanted).Value())}))
	r.listen.oursAlone = true // whatever the server makes of it later
}

// wantsNews reports whether a listen is for more than changes of the lists.
func wantsNews(wanted raw.Object) bool {
	return len(wanted.Get("resourceSubscriptions").First(1))+len(wanted.Get("taskIds").First(1)) > 0
}

func subscribed(c *msgContext) bool {
	for r := range c.open.listens {
		if wantsNews(r.listen.wanted) {
			return true
		}
	}
	return slices.ContainsFunc(slices.Collect(maps.Values(c.link.settled)), func(m *wire.Message) bool { return m.Method == "resources/subscribe" })
}

// stopIfIdle lets a server sleep that has had nothing to do for Settings.IdleStop.
func stopIfIdle(c *msgContext) {
	conn, now := c.current, time.Now()
	if c.Settings.IdleStop == 0 || c.Settings.KeepsState || !c.Restart || conn.asleep {
		return
	}
	maps.DeleteFunc(conn.unfinished, func(_ string, expires time.Time) bool { return now.After(expires) })
	if !c.open.idle() || c.link.handshake.busy() || conn.listing.busy() || subscribed(c) || len(c.asked)+len(conn.unfinished)+len(conn.deferred) > 0 {
		conn.lastUsed = now
	} else if now.Sub(conn.lastUsed) > c.Settings.IdleStop {
		retire(c, conn, errAsleep)
	}
}

// trackUnfinished notes the rounds and tasks that the host may come back to.
func trackUnfinished(c *msgContext, r *request, res *raw.Object) error {
	if c.Settings.IdleStop == 0 || c.conn.asleep {
		return nil
	}
	open, task, status := c.conn.unfinished, "task "+r.task.id, res.Get("status").Text()
	if res.Get("resultType").Is("input_required") {
		open[binding(c, r, false)] = time.Now().Add(c.Settings.StateTTL)
	} else if r.round.number > 0 {
		delete(open, binding(c, r, false))
	}
	switch {
	case r.task.id == "":
	case r.Method == "tasks/result", status == "cancelled", r.modern && (status == "completed" || status == "failed"):
		delete(open, task)
	case r.Method == "tools/call":
		open[task] = r.task.Expires
	}
	return nil
}
