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
func (x *request) relay(l *link, messages []interpose.Message, take func(interpose.Message) error) *problem {
	s, lines, waiting, failed := l.attach(messages)
	if failed != nil {
		return failed
	}
	asks := slices.ContainsFunc(messages, isRequest)
	input := l.input
	var draining <-chan struct{}
	if s.watcher {
		input = nil
	}
	if s.watcher || x.message.Method() == "subscriptions/listen" {
		draining = x.server.draining // these would never finish
	}
	defer func() {
		// In a session, a broken connection is not a cancellation.
		if unanswered := l.detach(s); !l.legacy && input == nil {
			l.cancel(unanswered)
		}
	}()

	var err error
	for _, m := range waiting {
		err = errors.Join(err, take(m))
	}
	ticker := time.NewTicker(keepAliveEvery)
	defer ticker.Stop()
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
			err = take(m)
		case <-ticker.C:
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
