package streamable

import (
	"errors"
	"net/http"
	"slices"
	"time"

	"stockade/interpose"
)

// keepAliveEvery is well within the five minutes after which Node gives up.
const keepAliveEvery = 30 * time.Second

var (
	// errDone ends a request with nothing more to say: its client has left, or has its answer.
	errDone     = &problem{}
	errStopping = &problem{http.StatusServiceUnavailable, interpose.CodeRefused, "shutting_down", "it is shutting down"}
	errClosed   = &problem{http.StatusServiceUnavailable, interpose.CodeRefused, "server_exited", "the server has ended; try again"}
)

// relay sends messages down a link, and gives take whatever comes back for
// them until the last is answered. With no messages it watches the link.
func (x *request) relay(l *link, messages []interpose.Message, take func(interpose.Message) error) (failed *problem) {
	s, lines, waiting, failed := l.attach(messages, x.grant)
	if failed != nil {
		return failed
	}
	asks := slices.ContainsFunc(messages, isRequest)
	input := l.input
	var draining <-chan struct{}
	if s.watcher {
		input = nil
	}
	endless := s.watcher || x.message.Method() == "subscriptions/listen"
	if endless {
		draining = x.server.draining
	}
	defer func() {
		// In a session, a broken connection is not a cancellation.
		if unanswered := l.detach(s); (!l.legacy || failed == errExpired) && input == nil {
			l.cancel(unanswered)
		}
	}()

	var err error
	for _, m := range waiting {
		err = errors.Join(err, take(m))
	}
	ticker := time.NewTicker(keepAliveEvery)
	defer ticker.Stop()
	// No stream goes on, or begins, once its token has expired. A lone answer
	// still comes until the next tick, or any call near the end would fail.
	expiry, expired := x.grant.expiry(), errExpired
	if s.watcher {
		expired = nil
	}
	for err == nil {
		// Sending and receiving share one select, or a full filter and a
		// waiting message would each hold up the other.
		select {
		case input <- lines:
			if input = nil; !asks {
				x.reply.w.WriteHeader(http.StatusAccepted)
				return nil
			}
			s.finishOne()
		case m := <-s.out:
			if x.grant.expired() && (x.reply.streaming || m.Method() != "") {
				return expired
			}
			if x.forbid(l, m) {
				return errDone
			}
			err = take(m)
		case <-expiry:
			if endless || x.reply.streaming {
				return expired
			}
		case <-ticker.C:
			if x.grant.expired() {
				return expired
			}
			if asks || s.watcher {
				err = x.reply.keepAlive()
			}
		case <-x.Context().Done():
			return errDone
		case <-s.done:
			return nil
		case <-draining:
			if s.watcher {
				return nil
			}
			return errStopping
		case <-l.closed:
			if s.watcher || isClosed(s.done) {
				return nil
			}
			return errClosed
		}
	}
	return errDone
}

func (l *link) cancel(exchanges []*exchange) {
	for _, e := range exchanges {
		select {
		case l.input <- interpose.NewRequest(nil, "notifications/cancelled", []byte(`{"requestId":`+string(e.sentID)+`}`)).Line():
		case <-l.closed:
		}
	}
}
