package interpose

import (
	"context"
	"slices"
	"time"

	"stockade/profiles"
)

// standing is our copy of what the ledger says, good while the generation is.
type standing struct {
	Standing
	loading    gate
	loaded     bool
	generation uint64
	known      map[Pin]bool // the approved pins, without their digests
	claimed    []Claim
	claimedAt  time.Time
	reread     bool // since the host was last told
}

// claimRenewal keeps the claims of a long-running server from lapsing.
const claimRenewal = 24 * time.Hour

func (f *filter) current() bool {
	// Round drops the monotonic clock, which stops while a laptop sleeps.
	return f.loaded && f.generation == f.Ledger.Generation() && time.Since(f.claimedAt.Round(0)) < claimRenewal
}

// refresh rereads the ledger if it has changed. On an ordinary call it has not.
func (t *turn) refresh() error {
	if !t.loading.busy() && t.current() {
		return nil
	}
	return t.inOrder(&t.loading, time.Now(), func(context.Context) error {
		if t.current() {
			return nil
		}
		next := standing{claimed: t.claimed, claimedAt: t.claimedAt}
		if err := t.consult(func() error { return t.load(&next) }); err != nil {
			t.loaded = false
			return err
		}
		next.loading, next.loaded, next.reread = t.loading, true, true
		t.standing = next
		return nil
	})
}

// load reads the standing and brings our claims into line with it. It reads
// again after claiming, so that of two rivals who start together, neither can
// miss the other. It needs no lock.
func (f *filter) load(s *standing) error {
	read := func() (err error) {
		s.generation = f.Ledger.Generation() // first, so that a change during the read is seen later
		s.Standing, err = f.Ledger.Standing()
		return err
	}
	if err := read(); err != nil {
		return err
	}
	for {
		claims := f.claims(s.Standing)
		if slices.Equal(claims, s.claimed) && time.Since(s.claimedAt.Round(0)) < claimRenewal {
			break
		}
		if s.claimed, s.claimedAt = claims, time.Now(); !s.Enrolled || s.Stranger || f.inspecting {
			break
		}
		if err := f.Ledger.Claim(claims); err != nil {
			return err
		}
		if err := read(); err != nil {
			return err
		}
	}
	s.known = make(map[Pin]bool, len(s.Approved))
	for pin := range s.Approved {
		s.known[Pin{Kind: pin.Kind, Name: pin.Name}] = true
	}
	return nil
}

// changed reports whether another version of the descriptor is approved.
func (s *standing) changed(pin Pin) bool { return s.known[Pin{Kind: pin.Kind, Name: pin.Name}] }

// record deals with the entries that are not pinned: a signature or policy
// approves them, or they are put up for review.
func (t *turn) record(entries []*entry) (err error) {
	defer func() {
		for i := 0; err != nil && i < len(entries); i++ {
			entries[i].epoch = -1 // so that a call lists again, and is not sent to a review that lacks it
		}
	}()
	if err := t.judgeListed(entries); err != nil {
		return err
	}
	if err := t.refresh(); err != nil {
		return err
	}
	t.scanAhead(entries)
	approve, hold := map[Approver][]Descriptor{}, []Descriptor(nil)
	for _, e := range entries {
		switch reason := t.withheld(e); {
		case t.signed(e) && t.Approved[e.Pin] == "" && !t.Stranger && !e.twin:
			approve[BySignature] = append(approve[BySignature], e.Descriptor)
		case reason == poisoned:
			hold = append(hold, e.Descriptor)
		case reason != pinNew && reason != pinChanged:
		case t.approvesUnasked(e):
			approve[ByPolicy] = append(approve[ByPolicy], e.Descriptor)
		default:
			hold = append(hold, e.Descriptor)
		}
	}
	for by, descriptors := range approve {
		if err := t.consult(func() error { return t.Ledger.Approve(descriptors, by) }); err != nil {
			return err
		}
	}
	if len(hold) > 0 {
		if err := t.consult(func() error { return t.Ledger.Hold(hold) }); err != nil {
			return err
		}
	}
	if err := t.refresh(); err != nil {
		return err
	}
	for _, e := range entries {
		t.logWithheld(e)
	}
	return nil
}

func (f *filter) approvesUnasked(e *entry) bool {
	mode := f.Settings.AutoApprove
	return !f.Stranger && (mode == profiles.AutoApproveAll || mode == profiles.AutoApproveNew && !f.changed(e.Pin))
}
