package supervisor

import (
	"cmp"
	"context"
	"time"

	"stockade/supervisor/internal/admin"
	"stockade/supervisor/internal/attest"
	"stockade/supervisor/internal/floor"
)

// A change is acted on within five seconds, of which a server's stop sequence
// can take two. A package's files do not arrive at once, so it has to settle first.
const (
	rulesPoll   = time.Second
	settlePoll  = 250 * time.Millisecond
	quietFor    = 750 * time.Millisecond // after which it has settled
	maxSettling = 2 * time.Second        // after which valid files count as they are
	invalidFor  = 3 * time.Second        // after which invalid ones do
)

// A stamp changes with the administrator's files, and with the user's keys and manifests.
type stamp struct {
	theirs admin.Stamp
	mine   string
}

func (s *Store) stamp() stamp {
	return stamp{admin.TakeStamp(), attest.Stamp(attest.Root{Dir: s.account.Config})}
}

// faultInRules returns what would stop every start.
func faultInRules() error {
	_, err := floor.Load()
	_, inRego := installedFloorRego()
	_, inKeys := attest.Load(adminRoot)
	return cmp.Or(err, inRego, floor.Invalid(inKeys))
}

// awaitSettled returns the stamp of rules that are fit to be judged by, and the
// fault in them if that has lasted.
func (s *Store) awaitSettled(ctx context.Context) (last stamp, fault error) {
	began := time.Now()
	var changed, valid time.Time
	for valid = began; ; {
		if next := s.stamp(); next != last {
			if fault == nil {
				valid = time.Now()
			}
			last, changed, fault = next, time.Now(), faultInRules()
		}
		if fault == nil && (time.Since(changed) >= quietFor || time.Since(began) >= maxSettling) || fault != nil && time.Since(valid) >= invalidFor {
			return last, fault
		}
		select {
		case <-ctx.Done():
			return last, ctx.Err()
		case <-time.After(settlePoll):
		}
	}
}

// prepareSettled prepares a launch, and another if the rules were being
// installed meanwhile, or have changed during its fetch.
func (s *Store) prepareSettled(ctx context.Context, newLaunch func() *launch) (*launch, error) {
	for again := true; ; again = false {
		l := newLaunch()
		l.ruleState.stamp = s.stamp() // first, so that a change during the reading is seen later
		err := l.prepare(ctx)
		if again && floorReason(err) == floorInvalid && admin.TakeStamp().Age() < invalidFor {
			_, _ = s.awaitSettled(ctx) // the next launch finds out the same
		}
		if !again || !Forbidden(err) && err != nil || admin.TakeStamp() == l.ruleState.stamp.theirs {
			return l, err
		}
		l.close()
	}
}
