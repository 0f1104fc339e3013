package interpose

import (
	"context"
	"slices"
	"time"

	"stockade/interpose/internal/decide"
)

// claimRenewal keeps the claims of a long-running server from lapsing.
const claimRenewal = 24 * time.Hour

// A ledgerCache says how good the session's copy of the standing is.
type ledgerCache struct {
	loading     fifoLock
	loaded      bool
	unannounced bool // something has changed since the host was last told
	noClaims    bool // for Inspect
	ledgerVersion
}

type ledgerVersion struct {
	generation uint64
	claims     []Claim
	claimedAt  time.Time // without the monotonic clock, which stops while a laptop sleeps
}

// refresh rereads the ledger if it has changed. On an ordinary call it has not.
func refresh(c *msgContext) error {
	l := &c.ledger
	current := func() bool {
		return l.loaded && l.generation == c.session.Ledger.Generation() && time.Since(l.claimedAt) < claimRenewal
	}
	if !l.loading.busy() && current() {
		return nil
	}
	return c.inOrder(&l.loading, maxHeld, func(context.Context) error {
		if current() {
			return nil
		}
		version, o := l.ledgerVersion, c.session.Options
		standing, err := waitFor(c, func() (Standing, error) { return version.load(o, l.noClaims) })
		if l.loaded = err == nil; l.loaded {
			l.ledgerVersion, l.unannounced, c.state = version, true, c.state.With(standing)
		}
		return ledgerRefusal(err)
	})
}

// load reads the standing and brings our claims into line with it. It reads
// again after claiming, so that of two rivals who start together, neither can
// miss the other. It needs no lock.
func (v *ledgerVersion) load(o *Options, noClaims bool) (Standing, error) {
	for {
		v.generation = o.Ledger.Generation() // first, so that a change during the read is seen later
		s, err := o.Ledger.Standing()
		claims := decide.Claims(&o.Settings, s)
		if err != nil || slices.Equal(claims, v.claims) && time.Since(v.claimedAt) < claimRenewal {
			return s, err
		}
		if v.claims, v.claimedAt = claims, time.Now().Round(0); !s.Enrolled || s.Stranger || noClaims {
			return s, nil
		}
		if err := o.Ledger.Claim(claims); err != nil {
			return s, err
		}
	}
}

// renewTrust lets a revocation or an expiry reach a running server.
func renewTrust(s *session) {
	if s.Trust == nil {
		return
	}
	if next := s.Trust(); next != s.state.Trust {
		s.state.Trust, s.ledger.unannounced = next, true
	}
}
