package ledger

import (
	"fmt"
	"testing"
	"time"

	"stockade/interpose"
)

func TestAnApprovedCallPassesOnceAndWithinTheHour(t *testing.T) {
	f := newFixture(t)
	s := f.enrol("a", "default")
	take := func(binding string, want bool) {
		t.Helper()
		if got, err := s.TakeApproval(binding); err != nil || got != want {
			t.Errorf("TakeApproval(%s) = %v, %v", binding, got, err)
		}
	}
	for _, binding := range []string{"soon", "late"} {
		f.ok(s.HoldCall(interpose.HeldCall{Target: "x", Binding: binding}))
		take(binding, false)
		f.ok(f.Decide("a", f.pending("a", "needs_approval x"), nil))
	}
	take("another", false)
	take("soon", true)
	take("soon", false)
	f.wait(callLife)
	take("late", false)
}

func TestHeldCallsAreBounded(t *testing.T) {
	f := newFixture(t)
	s, oneMore := f.enrol("a", "default"), interpose.HeldCall{Target: "x", Binding: "one more"}
	for i := range maxCalls {
		f.ok(s.HoldCall(interpose.HeldCall{Binding: fmt.Sprint(i)}))
	}
	if s.HoldCall(oneMore) == nil {
		t.Error("there was room for one more")
	}
	f.wait(callLife)
	f.ok(s.HoldCall(oneMore))
	f.pending("a", "needs_approval x")
}

func TestConsentStaysWithItsProgram(t *testing.T) {
	f := newFixture(t)
	owner, other := f.enrol("a", "default"), f.Server("a", "default", "/bin/other")
	call := interpose.HeldCall{Need: interpose.Need{Sources: []string{"web"}}, Window: time.Hour}
	wantConsents := func(s *Server, want int) {
		t.Helper()
		if got := f.standing(s).Consents; len(got) != want {
			t.Errorf("%s has %v", s.program, got)
		}
	}
	f.ok(other.Consent(call, interpose.ForWindow))
	wantConsents(owner, 0)
	f.ok(owner.Consent(call, interpose.ForWindow))
	wantConsents(owner, 1)
	wantConsents(other, 0)
	f.ok(other.Hold(nil))
	f.ok(f.Decide("a", f.pending("a", "program_changed /bin/other"), nil))
	wantConsents(other, 0)
}
