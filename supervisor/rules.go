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

// awaitSettled waits until the rules are fit to be judged by: valid and no longer
// changing, or invalid for so long that no installation explains it. It returns
// their stamp, and their fault.
func (s *Store) awaitSettled(ctx context.Context) (stamp, error) {
	seen, fault, began := s.stamp(), faultInRules(), time.Now()
	lastChange, lastValid := began, began
	for {
		select {
		case <-ctx.Done():
			return seen, ctx.Err()
		case <-time.After(settlePoll):
		}
		if fault == nil {
			lastValid = time.Now()
		}
		if next := s.stamp(); next != seen {
			seen, fault, lastChange = next, faultInRules(), time.Now()
		}
		settled := time.Since(lastChange) >= quietFor || time.Since(began) >= maxSettling
		if fault == nil && settled || time.Since(lastValid) >= invalidFor {
			return seen, fault
		}
	}
}

// prepareSettled prepares a launch. If the administrator's rules were being installed
// just then, or changed during its fetch, it prepares one more under the new ones.
func (s *Store) prepareSettled(ctx context.Context, newLaunch func() *launch) (*launch, error) {
	prepare := func() (*launch, error) {
		l := newLaunch()
		l.ruleState.stamp = s.stamp() // first, so that a change during the reading is seen later
		return l, l.prepare(ctx)
	}
	l, err := prepare()
	if err != nil && !Forbidden(err) { // no rule is the cause
		return l, err
	}
	if floorReason(err) == floorInvalid && admin.TakeStamp().Age() < invalidFor {
		_, _ = s.awaitSettled(ctx) // a fault that lasts is the one in err, or the next launch finds it
	}
	if admin.TakeStamp() == l.ruleState.stamp.theirs {
		return l, err
	}
	l.close()
	return prepare()
}
