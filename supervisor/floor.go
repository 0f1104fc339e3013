package supervisor

import (
	"cmp"
	"errors"

	"stockade/interpose"
	"stockade/profiles"
	"stockade/supervisor/internal/admin"
	"stockade/supervisor/internal/audit"
	"stockade/supervisor/internal/floor"
	"stockade/supervisor/internal/spec"
)

// The reasons for which the administrator's files stop a start.
const (
	floorRefused = "floor_refused"
	floorInvalid = "floor_invalid"
)

// Forbidden reports whether an error is the word of the administrator's policy,
// or a fault in it.
func Forbidden(err error) bool { return floorReason(err) != "" }

func floorReason(err error) string {
	if _, ok := errors.AsType[floor.Refusal](err); ok {
		return floorRefused
	}
	if _, ok := errors.AsType[floor.InvalidError](err); ok {
		return floorInvalid
	}
	return ""
}

// FloorMode returns "none", "audit", "enforce" or "invalid".
func FloorMode() string {
	switch f, err := floor.Load(); {
	case err != nil:
		return "invalid"
	case !f.Present:
		return "none"
	case f.Audit:
		return "audit"
	}
	return "enforce"
}

// enforce logs breaches, and returns those that refuse the start.
func (l *launch) enforce(breaches []floor.Breach) error {
	for _, b := range breaches {
		r := audit.Record{Event: string(interpose.Refused), Reason: floorRefused, Subject: b.Rule, Message: b.Problem}
		if b.Setting == "" {
			r.Message, r.Digest = b.Problem+": "+cmp.Or(l.target.Facts.String(), l.target.Program.Identity), l.target.Facts.Digest
		}
		switch {
		case l.spec.Floor.Audit && b.Yields:
			r.Event, r.Reason = audit.WouldChange, ""
			l.journal.add(r)
		case l.spec.Floor.Audit:
			r.Event = audit.WouldRefuse
			l.journal.add(r)
		case !b.Yields:
			l.journal.add(r)
		case b.Source != "default":
			l.watch.warn("floor", "left out under "+b.Error())
		}
	}
	return spec.Spec{Floor: l.spec.Floor, Breaches: breaches}.Refusal()
}

// checkFloor is doctor's look at the administrator's files.
func (s *Store) checkFloor() Check {
	f, err := floor.Load()
	if err == nil {
		_, err = installedFloorRego()
	}
	switch stray := strayFiles(admin.Dir); {
	case err != nil:
		return Check{"floor", Broken, err.Error(), floorInvalid, "Ask the administrator to correct it: no server starts until then."}
	case stray != nil:
		return Check{"floor", Broken, stray.Error(), "floor_mistaken", "Ask the administrator to correct it. Servers still start."}
	case !f.Present:
		return Check{Name: "floor", Status: Healthy, Detail: "there is no " + floor.File}
	}
	return Check{Name: "floor", Status: Healthy, Detail: floor.File + ", in " + FloorMode() + " mode"}
}

// permit refuses, and logs, a value that a person may not give to a setting.
func (s *Store) permit(name string, scope floor.Scope, setting, value string) error {
	if b := scope.Forbids(setting, profiles.Value{Text: value}); b != nil {
		return s.refuseCommand(name, scope, *b)
	}
	return nil
}

// refuseCommand logs a breach in what a person typed. In audit mode that is all.
func (s *Store) refuseCommand(name string, scope floor.Scope, b floor.Breach) error {
	r := audit.Record{Event: audit.WouldRefuse, Reason: floorRefused, Subject: b.Rule, Message: b.Problem}
	if scope.Audit {
		return s.record(name, r)
	}
	r.Event = string(interpose.Refused)
	return errors.Join(floor.Refusal{b}, s.record(name, r))
}
