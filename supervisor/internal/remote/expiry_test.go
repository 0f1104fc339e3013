package remote

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"stockade/supervisor/internal/mcpheader"
)

// forgetAfterACall has one call accepted and left to answer, and the next turned away for its session.
func forgetAfterACall(t *testing.T, answer func(http.ResponseWriter, *http.Request)) (p peer, forget func()) {
	accepted := make(chan struct{})
	p = dialTo(t, httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch body, _ := io.ReadAll(r.Body); {
		case strings.Contains(string(body), "initialize"):
			w.Header().Set(mcpheader.Session, "s")
			_, _ = io.WriteString(w, `{"jsonrpc":"2.0","id":0,"result":{}}`)
		case strings.Contains(string(body), `"id":1,`):
			close(accepted)
			answer(w, r)
		default:
			w.WriteHeader(http.StatusNotFound)
		}
	})))
	p.say(`"id":0,`, "initialize", "")
	p.want("result")
	p.say(`"id":1,`, "tools/call", "")
	<-accepted
	return p, func() {
		p.say(`"id":2,`, "tools/call", "")
		p.want("session_expired")
		p.Failure([]byte("2"))
	}
}

func TestAForgottenSessionWithACallInFlightIsNotDrained(t *testing.T) {
	p, forget := forgetAfterACall(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	forget()
	if rest, _ := io.ReadAll(p.lines); len(rest) > 0 || p.Drained() || p.Ended().Reason != "session_expired" {
		t.Errorf("drained: %v, after %q and %v", p.Drained(), rest, p.Ended())
	}
}

func TestAForgottenSessionWaitsUntilTheFilterHasEachAnswer(t *testing.T) {
	forgotten := make(chan struct{})
	p, forget := forgetAfterACall(t, func(w http.ResponseWriter, _ *http.Request) {
		<-forgotten
		_, _ = io.WriteString(w, `{"jsonrpc":"2.0","id":1,"result":{"done":true}}`)
	})
	forget()
	close(forgotten)
	time.Sleep(100 * time.Millisecond) // a filter that is slow to read
	p.want(`"done":true`)
	if rest, _ := io.ReadAll(p.lines); len(rest) > 0 || !p.Drained() {
		t.Errorf("drained: %v, after %q", p.Drained(), rest)
	}
}
