package supervisor

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"golang.org/x/mod/semver"

	"stockade/supervisor/internal/attest"
	"stockade/supervisor/internal/fetch"
	"stockade/supervisor/internal/fetch/trees"
	"stockade/supervisor/internal/floor"
	"stockade/supervisor/internal/launches"
)

// dependenciesOf lists the tree that a server is locked to, and any other that it still runs from.
func (s *Store) dependenciesOf(name string, last launches.Launch, live []launches.Launch) []trees.Dependency {
	var running []string
	for _, l := range live {
		if l.Package != nil && l.State != launches.Failed {
			running = append(running, l.Package.Digest)
		}
	}
	if last.Package == nil && running == nil && last.Problem == "" { // a lock is then an earlier line's
		return nil
	}
	return s.packages().DependenciesOf(name, running)
}

// listDependencies reads the tree's dependencies, but only if a rule goes by them.
func (l *launch) listDependencies() error {
	if l.inputs.Policy.DeniedDependencies() == nil {
		return nil
	}
	return l.target.ListDependencies()
}

// fetcherUnderFloor returns a fetcher that keeps to the floor's rules, and builds signed trees.
func (l *launch) fetcherUnderFloor() *fetch.Fetcher {
	f, scope := l.fetcher(), l.spec.Floor
	if f.Sources = scope.Sources(); !scope.Audit {
		f.Denied = scope.DeniedDependencies()
	}
	if l.signatures == nil {
		l.signatures = l.store.signatures() // admit reports what cannot be read
	}
	f.Signed = signedTrees(l.signatures.theirs, l.target.Program.Identity, !scope.Audit)
	// A lock is exempt from the minimum age, and a user can sign any.
	if (scope.Signatures() == "" || scope.Audit) && f.Sources.MinAge == 0 {
		f.Signed = append(f.Signed, signedTrees(l.signatures.all, l.target.Program.Identity, false)...)
	}
	return f
}

// signedTrees returns what the valid manifests say of a program, the highest version first.
func signedTrees(store attest.Store, program string, binding bool) (signed []fetch.Signed) {
	valid := slices.DeleteFunc(slices.Clone(store.Manifests), func(m attest.Filed) bool {
		if m.Err != nil || m.Program != program {
			return true
		}
		status, _ := store.Keys.Check(m.Manifest, time.Now())
		return status != attest.Valid
	})
	slices.SortStableFunc(valid, func(a, b attest.Filed) int {
		return cmp.Or(semver.Compare("v"+b.ProgramVersion, "v"+a.ProgramVersion), b.Issued.Compare(a.Issued))
	})
	for _, m := range valid {
		signed = append(signed, fetch.Signed{Digest: m.Tree, Lockfile: m.Lock, Binding: binding})
	}
	return signed
}

// refusalOf turns a fetch that has met a denied dependency into the floor's refusal.
func (l *launch) refusalOf(err error) error {
	failure, ok := errors.AsType[*fetch.Error](err)
	if !ok || failure.Denied == nil {
		return err
	}
	return cmp.Or(l.enforce(l.spec.Floor.Denial(floor.Program{Dependencies: []floor.Mention{*failure.Denied}})), err)
}
