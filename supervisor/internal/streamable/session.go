package streamable

import (
	"net/http"
	"slices"

	"stockade/interpose"
	"stockade/supervisor/internal/mcpheader"
)

var errBatch = &problem{http.StatusBadRequest, interpose.CodeInvalid, "batch_refused", "only a session of revision " + interpose.BatchRevision + " takes batches"}

func isLegacy(revision string) bool { return revision < interpose.ModernRevision }

func (s *server) hasSessions() bool { return slices.ContainsFunc(s.Settings.Revisions, isLegacy) }

func (x *request) openSession() *problem {
	if !x.server.hasSessions() {
		refusal, _ := x.message.Gate(x.server.Settings)
		x.reject(http.StatusBadRequest, refusal)
		return nil
	}
	id, l, failed := x.who.newSession()
	if failed != nil {
		return failed
	}
	x.reply.header().Set(mcpheader.Session, id)
	agreed := false
	failed = x.relay(l, []interpose.Message{x.message}, func(m interpose.Message) error {
		if m.Method() != "" {
			return x.reply.event(m)
		}
		l.mu.Lock()
		l.revision = text(m.Get("protocolVersion"))
		l.mu.Unlock()
		if agreed = m.Get("protocolVersion") != nil; !agreed {
			x.reply.header().Del(mcpheader.Session)
		}
		return x.reply.finish(http.StatusOK, m)
	})
	if !agreed {
		l.close()
	}
	return failed
}

// session finds the request's session among those of its own principal.
func (x *request) session() (*link, *problem) {
	l := x.who.session(x.Header.Get(mcpheader.Session))
	if l == nil {
		return nil, &problem{http.StatusNotFound, interpose.CodeRefused, "unknown_session", "there is no such session; start one with initialize"}
	}
	if revision := x.Header.Get(mcpheader.Version); revision != "" && (!isLegacy(revision) || !slices.Contains(x.server.Settings.Revisions, revision)) {
		return nil, &problem{http.StatusBadRequest, interpose.CodeInvalid, "unsupported_version", mcpheader.Version + " names no revision that a session can have"}
	}
	return l, nil
}

func (x *request) postToSession(messages []interpose.Message, batch bool) *problem {
	l, failed := x.session()
	if failed != nil {
		return failed
	}
	l.mu.Lock()
	revision := l.revision
	l.mu.Unlock()
	if batch && revision != interpose.BatchRevision {
		return errBatch
	}
	answered := false
	failed = x.relay(l, messages, func(m interpose.Message) error {
		if answered = true; batch || m.Method() != "" {
			return x.reply.event(m)
		}
		return x.reply.finish(http.StatusOK, m)
	})
	if failed == nil && !answered && slices.ContainsFunc(messages, isRequest) {
		x.reply.stream() // It was cancelled: a stream may end with no answer.
	}
	return failed
}

func (x *request) watchSession() *problem {
	l, failed := x.session()
	if failed != nil {
		return failed
	}
	if !accepts(x.Header, typeEvents) {
		return &problem{http.StatusNotAcceptable, interpose.CodeInvalid, "wrong_accept", "Accept must admit " + typeEvents}
	}
	_ = x.reply.keepAlive() // sends the headers; relay notices if the client has left
	return x.relay(l, nil, x.reply.event)
}

func (x *request) endSession() *problem {
	l, failed := x.session()
	if failed == nil {
		l.close()
		x.reply.w.WriteHeader(http.StatusNoContent)
	}
	return failed
}
