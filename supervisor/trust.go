package supervisor

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"stockade/interpose"
	"stockade/profiles"
	"stockade/supervisor/internal/admin"
	"stockade/supervisor/internal/attest"
	"stockade/supervisor/internal/audit"
	"stockade/supervisor/internal/floor"
)

// trustPoll is how soon a running server hears of a revocation or an expiry.
const trustPoll = time.Second

var adminRoot = attest.Root{Dir: admin.Dir, Vet: admin.Check}

// signatures are the keys and manifests on this machine.
type signatures struct {
	theirs, all attest.Store // the administrator's, and those with the user's
	stamp       string
}

func (s *Store) roots() []attest.Root { return []attest.Root{adminRoot, {Dir: s.account.Config}} }

func (s *Store) signatures() (found signatures, err error) {
	found.stamp = attest.Stamp(s.roots()...) // first, so that a change during the reading is seen later
	if found.theirs, err = attest.Load(adminRoot); err != nil {
		return found, floor.Invalid(err)
	}
	mine, err := attest.Load(attest.Root{Dir: s.account.Config})
	found.all = found.theirs.With(mine)
	return found, err
}

// loadTrust finds out whether the administrator has signed the program, and
// takes its digest if a manifest or the floor goes by that.
func (l *launch) loadTrust() (err error) {
	if l.signatures, err = l.store.signatures(); err != nil {
		return err
	}
	t := l.target
	known := l.signatures.all.Knows(t.SignedName())
	if known || l.spec.Floor.NeedsDigest(t.Facts) {
		err = t.Measure(l.store.packages())
	}
	t.Facts.Signed = known && l.signatures.theirs.About(t.SignedName(), t.Facts.Digest, time.Now()).Signed
	return err
}

// A trust is one moment's answer to the filter, with the floor's part in it.
type trust struct {
	*attest.Trust
	broken  error         // why the keys could not be read again
	advice  string        // for whatever is withheld
	audited *attest.Trust // what would count, were the floor enforced
	launch  *launch
}

// trustIn takes only the administrator's keys where the floor requires
// signatures: a user could otherwise sign for themselves.
func (l *launch) trustIn(found signatures, tree string) *trust {
	scope, now := l.spec.Floor, time.Now()
	t := &trust{Trust: found.all.About(l.target.SignedName(), tree, now), launch: l}
	t.advice = strings.TrimSpace(fmt.Sprintf("Ask the user to run `stockade status %s` in a terminal. %s", l.name, scope.Help))
	rule := scope.Signatures()
	if rule == "" {
		return t
	}
	strict := found.theirs.About(l.target.SignedName(), tree, now)
	strict.ManifestsOnly = scope.ManifestsOnly
	if scope.Audit {
		t.audited = strict
	} else {
		t.Trust, t.advice = strict, "That is under "+scope.Breach(rule, onlySignatures).Error()
	}
	return t
}

// Vouch implements [interpose.Trust].
func (t *trust) Vouch(d interpose.Descriptor) interpose.Voucher {
	if t.broken != nil {
		return interpose.Voucher{Fault: "signature_unreadable", Why: "the trusted keys can no longer be read. Ask the user to run `stockade doctor` in a terminal."}
	}
	if t.audited != nil && t.audited.Vouch(d).Covers == "" {
		t.launch.wouldWithhold(d.Pin)
	}
	v := t.Trust.Vouch(d)
	if v.Fault != "" {
		v.Why += ". "
	}
	v.Why += t.advice
	return v
}

func (l *launch) wouldWithhold(pin interpose.Pin) {
	if _, told := l.audited.Load(pin); told {
		return
	}
	r := decision(l.name, audit.WouldRefuse, "unsigned", pin)
	r.Subject, r.Message = l.spec.Floor.Signatures(), r.Subject+" is not signed by the administrator"
	if l.journal.note(r) { // which also bounds the set
		l.audited.Store(pin, true)
	}
}

// noteManifests says, and returns, why manifests that seem to be about the program do not count.
func (l *launch) noteManifests() []string {
	notes := l.trustIn(l.signatures, l.target.Facts.Digest).Notes
	if notes != nil && l.target.Exits != nil && l.trustIn(l.signatures, l.target.Facts.WithoutExits).Signed {
		notes = append(notes, fmt.Sprintf("its manifest does not cover the link %q, which leads out of the signed files: remove the link, or sign the program again", l.target.Exits[0]))
	}
	for _, note := range notes {
		l.watch.warn("manifest", note)
	}
	return notes
}

// followTrust implements [interpose.Options.Trust], until ctx ends. Where no
// signature can matter, it costs nothing.
func (l *launch) followTrust(ctx context.Context, tasks *sync.WaitGroup) func() interpose.Trust {
	if len(l.signatures.all.Keys) == 0 && l.spec.Settings.FirstUse != profiles.FirstUseSigned && !l.spec.Floor.Present {
		return nil
	}
	var current atomic.Pointer[trust]
	current.Store(l.trustIn(l.signatures, l.target.Facts.Digest))
	tasks.Go(func() {
		ticker := time.NewTicker(trustPoll)
		defer ticker.Stop()
		for stamp := l.signatures.stamp; ; {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
			}
			was := current.Load()
			if was.broken == nil && !was.Lapsed(time.Now()) && stamp == attest.Stamp(l.store.roots()...) {
				continue
			}
			found, err := l.store.signatures()
			if stamp = found.stamp; err != nil && was.broken != nil {
				continue
			}
			// The digest is that of the start: what runs is not what lies there now.
			next := l.trustIn(found, l.target.Facts.Digest)
			next.broken = err
			current.Store(next)
		}
	})
	return func() interpose.Trust { return current.Load() }
}

// forSignature reports whether a reason to withhold is one that only a signer can remove.
func forSignature(reason string) bool {
	return reason == "unsigned" || strings.HasPrefix(reason, "signature_")
}
