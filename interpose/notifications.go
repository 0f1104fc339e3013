package interpose

import (
	"cmp"
	"context"

	"stockade/interpose/internal/decide"
	"stockade/interpose/internal/wire"
)

func hostNotification(c *msgContext, m *wire.Message) {
	if m.Method == "notifications/cancelled" {
		hostCancels(c, m)
		return
	}
	waited := awaitHandshake(c, maxHandshake) // which may settle the era
	switch err := cmp.Or(waited, checkBatch(c), c.link.checkMethod(m.Method, hostNotifications[m.Method], c.link.era)); {
	case err != nil:
		c.log.failure(Dropped, m.Method, err)
	case m.Method == "notifications/initialized":
		c.current.completeHandshake(m)
	default:
		c.current.out.Add(m.Line(), c.from)
	}
}

func hostCancels(c *msgContext, m *wire.Message) {
	r := c.open.byID[wire.KeyOf(m.Body.Get("requestId"))]
	if r == nil {
		return
	}
	if r.atServer() {
		m.Body.Set("requestId", r.ID)
		r.conn.out.Add(m.Line(), c.from)
	}
	finish(c, r, nil)
}

func serverNotification(c *msgContext, m *wire.Message) {
	var shown *shownList
	for _, list := range c.conn.catalog.Lists {
		if list.Changed() == m.Method {
			list.Epoch++ // so that the next call lists again, whether or not the host is told
			shown = c.shown[list.Kind]
		}
	}
	limit := c.limits.changes
	switch m.Method {
	case "notifications/message":
		limit = c.limits.logs
		c.log.once("logging_used", m.Method, "")
	case "notifications/progress":
		limit = c.limits.progress
	case "notifications/cancelled", "notifications/subscriptions/acknowledged":
		limit = nil // each needs an open request
	}
	if limit != nil && !limit.Allow() {
		if shown != nil {
			shown.changed = true // late, but not lost
		}
		c.log.note(Dropped, "notification_flood", m.Method, "The server sends more than 200 notifications a second. The excess is not passed on.")
		return
	}
	if c.link.revision != "" && c.link.handshake.busy() { // we are holding the answer that it follows
		_ = awaitHandshake(c, maxHeld)
	}
	if c.link.era == undecided && m.Method != "notifications/message" {
		return // no host is listening yet
	}
	err := cmp.Or(checkBatch(c), c.link.checkMethod(m.Method, serverNotifications[m.Method], cmp.Or(c.link.era, legacy)))
	if err == nil && shown != nil && c.policy != nil { // which may keep a change from the host
		_, err = judge(c, policyInput(c, m.Method, m.Body.Value(), nil))
	}
	if err == nil {
		err = passNotification(c, m)
	}
	c.log.failure(Dropped, m.Method, err)
}

func passNotification(c *msgContext, m *wire.Message) error {
	switch {
	case m.Method == "notifications/cancelled":
		serverCancels(c, m)
	case m.Method == "notifications/progress":
		// Or it is late: after a cancellation, or after an answer that is still being judged.
		if r := c.open.byToken[wire.KeyOf(m.Body.Get("progressToken"))]; r == runningTask || r != nil && r.atServer() {
			c.tellHost(m)
		}
	case m.Method == "notifications/tasks/status":
		return passTaskStatus(c, m)
	case c.link.era == modern && m.Method != "notifications/message" && serverNotifications[m.Method] != 0:
		return publish(c, m)
	default:
		c.tellHost(m)
	}
	return nil
}

// passTaskStatus passes a legacy task's news in order. It can come before the task
// is bound to its tool, so it carries the labels of the whole server.
func passTaskStatus(c *msgContext, m *wire.Message) error {
	return c.inOrder(&c.conn.taskNews, maxHeld, func(context.Context) error {
		if err := scanData(c, &request{Message: m}, m); err != nil {
			return err
		}
		if err := releaseStatus(c, m.Body, decide.Labels(&c.Settings, "")); err != nil {
			return err
		}
		c.tellHost(m)
		return nil
	})
}

// serverCancels withdraws a legacy server's request, or ends a modern listen.
func serverCancels(c *msgContext, m *wire.Message) {
	id := m.Body.Get("requestId")
	if q := c.asked[wire.KeyOf(c.conn.hostID(id))]; q != nil && q.ours == nil {
		if m.Body.Set("requestId", q.hostID); q.sent {
			c.tellHost(m)
		}
		settle(c, q, nil)
	} else if r := c.conn.sent[wire.KeyOf(id)]; r != nil && r.listen != nil {
		c.tellHost(m)
		finish(c, r, r.listen.end(r)) // hosts may wait for either
	}
}
