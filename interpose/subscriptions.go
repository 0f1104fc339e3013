package interpose

import (
	"bytes"
	"context"
	"slices"
	"strings"

	"stockade/interpose/internal/raw"
	"stockade/interpose/internal/wire"
)

// topics maps a change notification to the member of a listen that asks for it.
var topics = map[string]string{
	"notifications/tools/list_changed":     "toolsListChanged",
	"notifications/prompts/list_changed":   "promptsListChanged",
	"notifications/resources/list_changed": "resourcesListChanged",
}

// ourTopics are those that an approval gives us something to say about.
var ourTopics = []string{"toolsListChanged", "promptsListChanged"}

// A subscription is the state of one subscriptions/listen.
type subscription struct {
	wanted  raw.Object
	granted raw.Object // nil until it is acknowledged
	// oursAlone is set if the server granted nothing, so that only we publish.
	oursAlone bool
	tasks     fifoLock
}

func listen(c *msgContext, r *request) error {
	wanted := raw.Value(bytes.Clone(r.Body.Get("notifications"))).Object()
	for _, id := range wanted.Get("taskIds").Items() {
		if _, err := findTaskFor(c, r, id); err != nil || r.done {
			return err
		}
	}
	r.listen, c.open.listens[r] = &subscription{wanted: wanted}, true
	return nil
}

// grant returns what both sides agree to, with our own topics, which we have
// advertised whatever the server did.
func (s *subscription) grant(offered raw.Object) raw.Object {
	s.granted, s.oursAlone = raw.Object{}, true
	for _, want := range s.wanted {
		theirs := offered.Get(want.Name)
		switch {
		case want.Value.IsArray() && theirs.IsArray():
			offers := map[string]bool{}
			for _, item := range theirs.Texts() {
				offers[item] = true
			}
			s.granted.Set(want.Name, raw.Strings(slices.DeleteFunc(want.Value.Texts(), func(item string) bool { return !offers[item] })))
			s.oursAlone = false
		case want.Value.IsTrue() && (theirs.IsTrue() || slices.Contains(ourTopics, want.Name)):
			s.granted.Set(want.Name, raw.True)
			s.oursAlone = s.oursAlone && !theirs.IsTrue()
		}
	}
	return s.granted
}

func (s *subscription) end(r *request) *wire.Message {
	res := raw.Object{raw.Text("resultType", "complete")}
	res.Put(r.id, "_meta", wire.MetaSubscription)
	return wire.Result(r.id, res)
}

// keepListening keeps a listen open that the server has no use for, if the host
// wants what we publish ourselves.
func keepListening(c *msgContext, r *request, answer *wire.Message) bool {
	s := r.listen
	if s == nil || !slices.ContainsFunc(ourTopics, func(topic string) bool { return s.wanted.Get(topic).IsTrue() }) {
		return false
	}
	if s.granted == nil && (!answer.Failed || answer.Code() == wire.CodeNoMethod) {
		deliver(c, r, wire.Request(nil, "notifications/subscriptions/acknowledged", raw.Object{raw.Field("notifications", s.grant(nil).Value())}))
	}
	return s.oursAlone
}

var errUnsubscribed = wire.Refuse("not_subscribed", "The server sent a notification that no acknowledged subscription has asked for.")

// publish passes a modern notification on the listen that it names.
func publish(c *msgContext, m *wire.Message) error {
	r := c.conn.sent[wire.KeyOf(m.Body.Get("_meta").Get(wire.MetaSubscription))]
	if r == nil || r.listen == nil {
		return nil // as after a cancellation, or from a server that tells everyone
	}
	switch s := r.listen; {
	case m.Method == "notifications/subscriptions/acknowledged" && s.granted != nil && c.conn.idPrefix != "":
		return nil // the host has had that of an earlier connection
	case m.Method == "notifications/subscriptions/acknowledged" && s.granted == nil:
		m.Body.Set("notifications", s.grant(m.Body.Get("notifications").Object()).Value())
	case !s.covers(m):
		return errUnsubscribed
	case m.Method == "notifications/tasks":
		// One at a time, or a task could be seen to finish before it has asked.
		return c.inOrder(&s.tasks, maxHeld, func(context.Context) error { return publishTask(c, r, m) })
	}
	deliver(c, r, m)
	return nil
}

func publishTask(c *msgContext, listen *request, m *wire.Message) error {
	if err := scanData(c, listen, m); err != nil {
		return err
	}
	ref, err := findTask(c, m.Body.Get("taskId"))
	if err != nil {
		return err
	}
	if err := screenTaskBody(c, listen, ref, &m.Body); err != nil || listen.done {
		return err
	}
	deliver(c, listen, m)
	return nil
}

func (s *subscription) covers(m *wire.Message) bool {
	switch m.Method {
	case "notifications/tasks":
		return slices.Contains(s.granted.Get("taskIds").Texts(), m.Body.Get("taskId").Text())
	case "notifications/resources/updated": // which may be about a part of the resource
		uri := m.Body.Get("uri").Text()
		return slices.ContainsFunc(s.granted.Get("resourceSubscriptions").Texts(), func(wanted string) bool {
			rest, ok := strings.CutPrefix(uri, wanted)
			return ok && (rest == "" || strings.HasSuffix(wanted, "/") || strings.ContainsAny(rest[:1], "/?#"))
		})
	}
	topic, ok := topics[m.Method]
	return ok && s.granted.Get(topic).IsTrue()
}

func deliver(c *msgContext, r *request, m *wire.Message) {
	m.Body.Put(r.id, "_meta", wire.MetaSubscription)
	c.tellHost(m)
}

// broadcast sends a notification of our own to whoever is listening for it.
func broadcast(c *msgContext, m *wire.Message) {
	if c.link.era == legacy {
		c.tellHost(m)
	}
	for r := range c.open.listens {
		if r.listen.covers(m) {
			deliver(c, r, m)
		}
	}
}
