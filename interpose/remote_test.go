package interpose

import (
	"encoding/json"
	"strings"
	"testing"
)

// An expiring carrier ends as one does whose session the server has forgotten.
type expiring struct {
	Server
	drained bool
}

func (expiring) Ended() Refusal                          { return Refusal{Reason: ReasonExpired} }
func (expiring) Failure(json.RawMessage) (Refusal, bool) { return Refusal{}, false }
func (e expiring) Drained() bool                         { return e.drained }

// expireUnderACall ends the first session with a call unanswered.
func expireUnderACall(t *testing.T, drained bool) (*rig, *restarting) {
	u := &restarting{wrap: func(s Server) Server { return expiring{s, drained} }}
	r := u.run(t, func(o *Options) { o.Remote = true })
	r.legacy("2025-06-18", "{}").ask("tools/call", theCall)
	r.server.next()
	r.server.w.Close()
	return r, u
}

func TestACallThatItsCarrierNeverSentGoesToTheNextSession(t *testing.T) {
	r, u := expireUnderACall(t, true)
	select {
	case r.server = <-u.started:
	case answer := <-r.host.lines:
		t.Fatalf("the host got %s", answer)
	}
	call := r.server.next()
	for !call.Get("method").Is("tools/call") {
		call = r.server.next()
	}
	r.server.answer(call, said)
	if answer := r.nextAnswer(); answer.Get("result") == nil {
		t.Errorf("got %s", answer)
	}
}

func TestACallThatAForgottenSessionMayHaveRunIsNotSentAgain(t *testing.T) {
	r, _ := expireUnderACall(t, false)
	answer := r.nextAnswer()
	if r.refused(answer, ReasonExpired); !strings.Contains(string(answer), "unknown whether") {
		t.Errorf("got %s", answer)
	}
}
