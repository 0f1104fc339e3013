package interpose

import (
	"cmp"
	"context"
	"time"

	"stockade/interpose/internal/wire"
)

func (t *turn) hostNotification(m *wire.Message) {
	if m.Method == "notifications/cancelled" {
		t.cancelRequest(m)
		return
	}
	waited := t.awaitHandshake(maxHandshake) // which may settle the era
	switch err := cmp.Or(waited, t.checkBatch(), t.checkMethod(hostNotifications, m.Method, t.era)); {
	case err != nil:
		t.logDropped(m.Method, err)
	case m.Method == "notifications/initialized":
		t.completeHandshake(m)
	default:
		t.tellServer(m)
	}
}

func (t *turn) serverNotification(m *wire.Message) {
	changed := t.noteChange(m.Method)
	limit := t.changes
	switch m.Method {
	case "notifications/message":
		limit = t.logs
		t.noteOnce("logging_used", m.Method, "")
	case "notifications/progress":
		limit = t.progressNotes
	case "notifications/cancelled", "notifications/subscriptions/acknowledged":
		limit = nil // each needs an open request
	}
	if limit != nil && !limit.Allow() {
		if changed != nil {
			changed.owed = true // late, but not lost
		}
		t.logNoise(Dropped, "notification_flood", m.Method, "The server sends more than 200 notifications a second. The excess is not passed on.")
		return
	}
	if t.revision != "" && t.handshake.busy() { // we are holding the answer that it follows
		_ = t.awaitHandshake(maxHeld)
	}
	if t.era == undecided && m.Method != "notifications/message" {
		return // no host is listening yet
	}
	err := cmp.Or(t.checkBatch(), t.checkMethod(serverNotifications, m.Method, cmp.Or(t.era, legacy)))
	if err == nil {
		err = t.judgeChange(m.Method, m.Body)
	}
	if err == nil {
		err = t.passNotification(m)
	}
	if err != nil {
		t.logDropped(m.Method, err)
	}
}

// noteChange makes the next call list again, whether or not the host is told.
func (t *turn) noteChange(method string) *shelf {
	for _, s := range t.shelves {
		if s.changed() == method {
			s.epoch++
			return s
		}
	}
	return nil
}

func (t *turn) passNotification(m *wire.Message) error {
	switch {
	case m.Method == "notifications/cancelled":
		t.serverCancels(m)
	case m.Method == "notifications/progress":
		// Or it is late: after a cancellation, or after an answer that is still being judged.
		if r := t.tokens[wire.KeyOf(m.Body.Get("progressToken"))]; r == runningTask || r != nil && t.atServer(r) {
			t.tellHost(m)
		}
	case m.Method == "notifications/tasks/status":
		return t.passTaskStatus(m)
	case t.era == modern && m.Method != "notifications/message" && serverNotifications[m.Method] != 0:
		return t.publish(m)
	default:
		t.tellHost(m)
	}
	return nil
}

// passTaskStatus passes a legacy task's news in order. It can come before the task
// is bound to its tool, so it carries the labels of the whole server.
func (t *turn) passTaskStatus(m *wire.Message) error {
	return t.inOrder(&t.taskNews, time.Now(), func(context.Context) error {
		if err := t.scanData(&request{Message: m}, m); err != nil {
			return err
		}
		if err := t.releaseStatus(m.Body, Labels(t.Settings, "")); err != nil {
			return err
		}
		t.tellHost(m)
		return nil
	})
}

// serverCancels withdraws a legacy server's request, or ends a modern listen.
func (t *turn) serverCancels(m *wire.Message) {
	key := wire.KeyOf(m.Body.Get("requestId"))
	if q := t.asked[key]; q != nil && q.ours == nil {
		if q.sent {
			t.tellHost(m)
		}
		t.settle(q, nil)
	} else if r := t.sent[key]; r != nil && r.listen != nil {
		t.tellHost(m)
		t.finish(r, r.listen.end(r)) // hosts may wait for either
	}
}
