package supervisor

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"stockade/interpose"
	"stockade/profiles"
	"stockade/supervisor/internal/admin"
	"stockade/supervisor/internal/attest"
	"stockade/supervisor/internal/audit"
	"stockade/supervisor/internal/floor"
)

var adminRoot = attest.Root{Dir: admin.Dir, Vet: admin.Check}

// signatures are the keys and manifests on this machine.
type signatures struct {
	theirs, all attest.Store // the administrator's, and those with the user's
	err         error
}

func (s *Store) signatures() *signatures {
	theirs, err := attest.Load(adminRoot)
	if err != nil {
		return &signatures{err: floor.Invalid(err)}
	}
	mine, err := attest.Load(attest.Root{Dir: s.account.Config})
	return &signatures{theirs, theirs.With(mine), err}
}

func (l *launch) loadTrust() error {
	if l.signatures == nil {
		l.signatures = l.store.signatures()
	}
	if l.signatures.err != nil {
		return l.signatures.err
	}
	return cmp.Or(l.listDependencies(), l.measure())
}

// measure finds out whether the administrator has signed the program, and
// takes its digest if a manifest or the floor goes by that.
func (l *launch) measure() (err error) {
	t := l.target
	known := l.signatures.all.Knows(t.SignedName())
	if known || l.inputs.Policy.NeedsDigest(t.Facts) {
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
func (l *launch) trustIn(found *signatures, tree string) *trust {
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

// currentTrust returns nil where no signature can matter.
func (l *launch) currentTrust() *trust {
	found := l.signatures
	if len(found.all.Keys) == 0 && found.err == nil && l.ruleState.trust.Load() == nil && l.spec.Settings.FirstUse != profiles.FirstUseSigned && !l.spec.Floor.Present {
		return nil
	}
	t := l.trustIn(found, l.target.Facts.Digest)
	t.broken = found.err
	return t
}

// followTrust implements [interpose.Options.Trust], which [launch.watchRules] keeps current.
func (l *launch) followTrust() func() interpose.Trust {
	l.ruleState.trust.Store(l.currentTrust())
	return func() interpose.Trust {
		if t := l.ruleState.trust.Load(); t != nil {
			return t
		}
		return nil
	}
}

// forSignature reports whether a reason to withhold is one that only a signer can remove.
func forSignature(reason string) bool {
	return reason == "unsigned" || strings.HasPrefix(reason, "signature_")
}
