package ledger

import (
	"fmt"
	"os"
	"slices"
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
	wantConsents(owner, 2) // the source, and local data
	wantConsents(other, 0)
	f.ok(other.Hold(nil))
	f.ok(f.Decide("a", f.pending("a", "program_changed /bin/other"), nil))
	wantConsents(other, 0)
}

func TestAYesForTodayLastsAWorkingDayAndAWindowDoesNotShortenIt(t *testing.T) {
	f := newFixture(t)
	s := f.enrol("a", "default")
	call := interpose.HeldCall{Need: interpose.Need{Sources: []string{"web"}}, Window: time.Hour}
	f.ok(s.Consent(call, interpose.ForToday))
	f.ok(s.Consent(call, interpose.ForWindow))
	got, want := f.standing(s).Consents, f.now.Wall.Add(12*time.Hour)
	if len(got) != 2 || !got[0].Until.Equal(want) || !got[1].Until.Equal(want) {
		t.Errorf("got %v, want the source and local data until %v", got, want)
	}
}

func TestStoredResourcesStayReadable(t *testing.T) {
	f := newFixture(t)
	f.ok(os.CopyFS(f.dir, os.DirFS("testdata/v1-resources")))
	f.ok(f.Check())
	s := f.Server("a", "default", "/bin/a")
	st := f.standing(s)
	want := interpose.Exposure{Server: "a", Resource: "acme/private", Principal: "ann", Label: interpose.Sensitive,
		Until: f.now.Wall.Add(time.Hour), Local: true, Workspace: interpose.Workspace{Dir: "/home/ann/shop", Host: 42}, Here: true}
	if len(st.Exposures) != 1 || st.Exposures[0] != want {
		t.Errorf("exposures: %+v", st.Exposures)
	}
	for _, source := range []string{"a:acme/private", interpose.LocalData} {
		if !slices.Contains(st.Consents, interpose.Consent{Source: source, Resource: "acme/public", Principal: "ann", Until: want.Until}) {
			t.Errorf("consents: %+v", st.Consents)
		}
	}
	task, _, _ := s.Task("task")
	e, _ := f.Entry("a")
	if held := e.Pending[0].Call; held.Resource != "acme/public" || task.Resource != "acme/private" {
		t.Errorf("call %+v, task %+v", held, task)
	}
}

func TestExposuresByResourceAreBoundedAndNoneIsEvicted(t *testing.T) {
	f := newFixture(t)
	s, want := f.enrol("a", "default"), []string{""}
	for i := range maxResources + 5 {
		f.ok(s.Expose(interpose.Exposure{Server: "a", Resource: fmt.Sprint(i), Label: interpose.Sensitive, Until: f.now.Wall.Add(time.Hour)}))
		if i < maxResources {
			want = append(want, fmt.Sprint(i))
		}
	}
	var got []string
	for _, e := range f.standing(s).Exposures {
		got = append(got, e.Resource)
	}
	if slices.Sort(want); !slices.Equal(slices.Sorted(slices.Values(got)), want) {
		t.Errorf("on record: %q", got)
	}
}
