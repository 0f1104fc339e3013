package supervisor

import (
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"stockade/internal/files"
	"stockade/interpose"
	"stockade/supervisor/internal/admin"
	"stockade/supervisor/internal/audit"
	"stockade/supervisor/internal/floor"
	"stockade/supervisor/internal/policy"
)

const floorRego = admin.Dir + "/policy.d"

// installedRego reads the administrator's Rego and the user's.
func (s *Store) installedRego() ([]policy.Source, error) {
	theirs, err := adminRego()
	if err != nil {
		return nil, err
	}
	mine, err := s.userRego()
	return []policy.Source{theirs, mine}, err
}

func adminRego() (policy.Source, error) {
	source, err := policy.Read(floorRego, admin.Check)
	return source, floor.Invalid(err)
}

func (s *Store) userRego() (policy.Source, error) {
	return policy.Read(filepath.Join(s.account.Config, "policy.d"), files.Present)
}

// installedFloorRego returns nil if the administrator has none.
func installedFloorRego() (*policy.Policy, error) {
	source, err := adminRego()
	if err != nil {
		return nil, err
	}
	compiled, err := policy.Compile(source)
	return compiled, floor.Invalid(err)
}

// loadPolicy compiles the installed Rego, if there is any.
func (l *launch) loadPolicy() (err error) {
	if err := l.loadFloorRego(); err != nil {
		return err
	}
	source, err := l.store.userRego()
	if err != nil {
		return err
	}
	l.policy.mine, err = policy.Compile(source)
	return err
}

func (l *launch) loadFloorRego() (err error) {
	r := &l.policy
	if r.source, err = adminRego(); err != nil {
		return err
	}
	r.launch = l
	r.theirs, err = policy.Compile(r.source)
	return floor.Invalid(err)
}

// rego asks the administrator's rules and then the user's. Either may be nil.
type rego struct {
	theirs, mine *policy.Policy
	source       policy.Source // of theirs
	launch       *launch
}

func (r rego) orNil() interpose.Policy {
	if r.theirs == nil && r.mine == nil {
		return nil
	}
	return r
}

// same reports whether the administrator's part decides, and words that, as it did before.
func (r rego) same(before rego) bool {
	a, b := r.launch.spec.Floor, before.launch.spec.Floor
	return maps.Equal(r.source, before.source) && (r.theirs == nil || a.Audit == b.Audit && a.Help == b.Help)
}

// Counts implements [interpose.Policy].
func (r rego) Counts() bool {
	return r.theirs != nil && r.theirs.Counts() || r.mine != nil && r.mine.Counts()
}

// Judge implements [interpose.Policy].
func (r rego) Judge(ctx context.Context, in interpose.PolicyInput) (d interpose.Decision, err error) {
	in.Program, in.Package = r.launch.target.Program.Identity, r.launch.target.Facts.Package
	if r.theirs != nil {
		d, err = r.judgeAsFloor(ctx, in)
	}
	if err != nil || r.mine == nil {
		return d, err
	}
	mine, err := r.mine.Judge(ctx, in)
	d.Deny, d.Ask, d.Labels = append(d.Deny, mine.Deny...), append(d.Ask, mine.Ask...), append(d.Labels, mine.Labels...)
	d.Unallowed = d.Unallowed || mine.Unallowed
	return d, err
}

func (r rego) judgeAsFloor(ctx context.Context, in interpose.PolicyInput) (interpose.Decision, error) {
	l := r.launch
	d, err := r.theirs.Judge(ctx, in)
	if !l.spec.Floor.Audit {
		if d.Denied() {
			d.Help = strings.TrimSpace("That is the administrator's rule, in " + floorRego + ". " + l.spec.Floor.Help)
		}
		return d, err
	}
	record := audit.Record{
		Event: audit.WouldRefuse, Reason: "policy_denied", Subject: "policy.d", Method: in.Method, Tool: in.QualifiedName,
		Message: strings.Join(slices.Concat(d.Deny, d.Ask), "; "),
	}
	switch {
	case err != nil:
		record.Reason, record.Message = "policy_error", err.Error()
	case !d.Denied() && len(d.Ask) > 0:
		record.Reason = "needs_approval"
	case !d.Denied():
		return interpose.Decision{}, nil
	}
	l.journal.note(record)
	return interpose.Decision{}, nil
}
