package interpose

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"stockade/interpose/internal/catalog"
	"stockade/interpose/internal/raw"
)

// The clock in these tests is simulated.

func TestInspectGivesUpOnASilentServer(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		mute, want string
		enrolled   bool
	}{
		{"initialize", "in 60 s", false},
		{"tools/list", "in 25 s", false}, // enrolment's own limit
		{"tools/list", "in 60 s", true},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := setup{fake: listing(echo), ledger: newMemory()}
			s.fake.mute, s.ledger.standing.Enrolled = c.mute, c.enrolled
			_, far := s.fake.start(t)
			_, err := Inspect(t.Context(), far, s.build(t, func(Event) {}), nil)
			if !errors.Is(err, ErrSilent) || !strings.Contains(err.Error(), c.want) {
				t.Errorf("%+v: got %v", c, err)
			}
			time.Sleep(time.Minute) // for the last timers
		})
	}
}

func TestInspectWaitsForASlowStartAndALongCall(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s := setup{fake: listing(echo), ledger: newMemory()}
		var capabilities raw.Value
		_, far := newEnd(t, func(e *end, m raw.Value) bool {
			result := s.fake.answer(m, &capabilities)
			switch m.Get("method").Text() {
			case "initialize":
				time.Sleep(55 * time.Second)
			case "tools/call":
				time.Sleep(time.Hour)
				result = said
			}
			if result != "" {
				e.answer(m, result)
			}
			return true
		})
		got, err := Inspect(t.Context(), far, s.build(t, func(Event) {}), &Call{Tool: "echo"})
		if err != nil || string(got.Result) != said {
			t.Errorf("got %+v, %v", got, err)
		}
		time.Sleep(time.Minute)
	})
}

func TestInspectStopsExaminingSchemasInTime(t *testing.T) {
	t.Parallel()
	late, cancel := context.WithCancel(t.Context())
	cancel()
	offers := make([]Offer, 1)
	if examineSchemas(late, []*catalog.Entry{catalog.NewEntry(KindTool, "echo", raw.Value(echo))}, offers); len(offers[0].Unchecked) != 1 {
		t.Errorf("got %q", offers[0].Unchecked)
	}
}
