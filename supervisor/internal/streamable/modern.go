package streamable

import (
	"net/http"
	"slices"

	"stockade/interpose"
	"stockade/supervisor/internal/mcpheader"
)

func hasEnvelope(m interpose.Message) bool {
	return m.Get("_meta", interpose.MetaVersion) != nil || m.Get("_meta", interpose.MetaCapabilities) != nil
}

// postModern checks a message in a fixed order: envelope, headers, version, method.
func (x *request) postModern() *problem {
	m := x.message
	if !isRequest(m) {
		return x.postNotification()
	}
	if !hasEnvelope(m) {
		return &problem{http.StatusBadRequest, interpose.CodeParams, "missing_meta",
			"a request needs the protocol version and client capabilities in _meta, or an " + mcpheader.Session + " from initialize"}
	}
	refusal, admitted := m.Gate(x.server.Settings)
	if !admitted && refusal.Code() == interpose.CodeParams {
		x.reject(http.StatusBadRequest, refusal)
		return nil
	}
	if failed := x.checkHeaders(); failed != nil {
		return failed
	}
	if m.Method() == "tools/call" && slices.Contains(x.server.Settings.Revisions, interpose.ModernRevision) {
		if failed := x.checkParamHeaders(); failed != nil {
			return failed
		}
	}
	if !admitted {
		x.reject(statusOf(refusal), refusal)
		return nil
	}

	l, failed := x.who.modernLink()
	if failed != nil {
		return failed
	}
	return x.relay(l, []interpose.Message{m}, func(m interpose.Message) error {
		if m.Method() != "" {
			return x.reply.event(m)
		}
		l.closeIfDead(m)
		return x.reply.finish(statusOf(m), m)
	})
}

// closeIfDead ends a link on the answer that says that its server has ended. A
// filter whose server never answered stays on, to say so to its one host. Here
// the next request deserves a new start.
func (l *link) closeIfDead(answer interpose.Message) {
	if reason := text(answer.Get("data", "reason")); reason == "server_exited" || reason == "out_of_memory" {
		l.close()
	}
}

// postNotification takes what has no session and wants no answer. The only
// such message is a cancellation, whose id could be any client's: it is closing
// the stream that cancels.
func (x *request) postNotification() *problem {
	method := x.message.Method()
	if x.Header[mcpheader.Method] != nil {
		if failed := x.compare(mcpheader.Method, func(header string) bool { return header == method }); failed != nil {
			return failed
		}
	}
	if method != "notifications/cancelled" {
		return &problem{http.StatusBadRequest, interpose.CodeInvalid, "no_session", "that message needs an " + mcpheader.Session + " from initialize"}
	}
	x.reply.w.WriteHeader(http.StatusAccepted)
	return nil
}

func statusOf(answer interpose.Message) int {
	switch answer.Code() {
	case interpose.CodeNoMethod:
		return http.StatusNotFound
	case interpose.CodeHeader, interpose.CodeCapability, interpose.CodeVersion:
		return http.StatusBadRequest
	}
	return http.StatusOK
}
