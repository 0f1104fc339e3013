package streamable

import (
	"encoding/json"
	"net/http"
	"slices"
	"strconv"

	"stockade/interpose"
)

// maxBacklog bounds the bytes kept for a session that has no stream open.
const maxBacklog = 1 << 20

// An exchange is a request that waits for its answer.
type exchange struct {
	stream *stream
	// The id that the filter sees. Modern clients share a link, and each
	// counts from 1, so there it is our own, and serves as progress token too.
	sentID json.RawMessage
	serial int64
	// As the client spelled them.
	id, token json.RawMessage
	wantsLogs bool
}

var errRepeatedID = &problem{http.StatusBadRequest, interpose.CodeInvalid, "duplicate_id", "a request with that id is still open"}

func (l *link) repeatsID(messages []interpose.Message) bool {
	seen := map[string]bool{}
	for _, m := range messages {
		if id := interpose.IDKey(m.ID()); isRequest(m) {
			if seen[id] || l.open[id] != nil {
				return true
			}
			seen[id] = true
		}
	}
	return false
}

func isRequest(m interpose.Message) bool { return m.Method() != "" && m.ID() != nil }

// register notes a client's message, and returns it as the filter is to see
// it. The caller holds the lock.
func (l *link) register(m interpose.Message, s *stream) interpose.Message {
	if !isRequest(m) {
		// A cancelled request gets no answer, so nothing else would end its stream.
		if id := interpose.IDKey(m.Get("requestId")); m.Method() == "notifications/cancelled" && l.open[id] != nil {
			l.open[id].stream.finishOne()
			delete(l.open, id)
		}
		return m
	}
	l.lastID++
	e := &exchange{
		stream: s, sentID: m.ID(), serial: l.lastID,
		id: m.ID(), token: m.Get("_meta", "progressToken"), wantsLogs: m.Get("_meta", interpose.MetaLogLevel) != nil,
	}
	if !l.legacy {
		e.sentID = strconv.AppendInt(nil, e.serial, 10)
		m = m.WithID(e.sentID).Replace(e.sentID, "_meta", "progressToken")
	}
	l.open[interpose.IDKey(e.sentID)] = e
	s.pending.Add(1)
	return m
}

// route finds the stream for a message from the filter, puts the client's own
// ids back, and says whether that is the last of a request.
func (l *link) route(m interpose.Message) (to *stream, routed interpose.Message, last bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.legacy && m.Method() != "" {
		return l.routeInSession(m), m, false
	}
	var e *exchange
	switch m.Method() {
	case "":
		e, last = l.open[interpose.IDKey(m.ID())], true
	case "notifications/cancelled": // the server ends a subscription
		e, last = l.open[interpose.IDKey(m.Get("requestId"))], true
	case "notifications/progress":
		e = l.open[interpose.IDKey(m.Get("progressToken"))]
	case "notifications/message": // names no request
		e = l.newest(func(e *exchange) bool { return e.wantsLogs })
	default:
		e = l.open[interpose.IDKey(m.Get("_meta", interpose.MetaSubscription))]
	}
	if e == nil {
		return nil, m, false
	}
	if last {
		delete(l.open, interpose.IDKey(e.sentID))
	}
	switch m.Method() {
	case "":
		m = m.WithID(e.id)
	case "notifications/cancelled":
		m = m.Replace(e.id, "requestId")
	case "notifications/progress":
		m = m.Replace(e.token, "progressToken")
	}
	if !l.legacy {
		m = m.Replace(e.id, "_meta", interpose.MetaSubscription)
	}
	return e.stream, m, last
}

// routeInSession guesses, since stdio does not say which request a server's
// message is about. Every stream of a session leads to the same client.
func (l *link) routeInSession(m interpose.Message) *stream {
	var related *exchange
	switch token := interpose.IDKey(m.Get("progressToken")); {
	case token != "":
		related = l.newest(func(e *exchange) bool { return interpose.IDKey(e.token) == token })
	case isRequest(m), m.Method() == "notifications/message":
		related = l.newest(func(*exchange) bool { return true })
	}
	if related != nil {
		return related.stream
	}
	for _, s := range slices.Backward(l.streams) {
		if s.watcher {
			return s
		}
	}
	if related = l.newest(func(*exchange) bool { return true }); related != nil {
		return related.stream
	}
	l.hold(m)
	return nil
}

// hold keeps a message for the next stream, and forgets the oldest past a bound.
func (l *link) hold(m interpose.Message) {
	l.backlog = append(l.backlog, m)
	l.backlogSize += len(m.Line())
	for l.backlogSize > maxBacklog {
		l.backlogSize -= len(l.backlog[0].Line())
		l.backlog[0], l.backlog = interpose.Message{}, l.backlog[1:]
	}
}

func (l *link) newest(match func(*exchange) bool) (newest *exchange) {
	for _, e := range l.open {
		if match(e) && (newest == nil || e.serial > newest.serial) {
			newest = e
		}
	}
	return newest
}
