package supervisor

import (
	"cmp"
	"errors"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"stockade/interpose"
	"stockade/profiles"
	"stockade/sandbox"
	"stockade/supervisor/internal/audit"
	"stockade/supervisor/internal/floor"
	"stockade/supervisor/internal/fspath"
	"stockade/supervisor/internal/program"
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

// accountHome is not os/user's Current, which can fall back on HOME.
var accountHome = sync.OnceValue(func() string {
	if account, err := user.LookupId(strconv.Itoa(os.Getuid())); err == nil && filepath.IsAbs(account.HomeDir) {
		return filepath.Clean(account.HomeDir)
	}
	return ""
})

// scope narrows the floor to a program that starts in dir.
func (s *Store) scope(f floor.Floor, p floor.Program, dir string) floor.Scope {
	if !f.Present {
		return floor.Scope{}
	}
	return f.For(p, floor.Place{Account: accountHome(), Home: s.home, Dir: cmp.Or(dir, "/")})
}

// breaches lists all in the launch that the floor does not permit.
func (l *launch) breaches() []floor.Breach {
	scope := l.layers.floor
	if !scope.Present {
		return nil
	}
	if denied := scope.Admit(l.facts); denied != nil && !scope.Audit {
		return denied // its settings are beside the point
	}
	_, found, _ := l.layers.hold() // configure has seen any error
	_, set := program.Unwrap(l.request())
	if l.line != nil {
		set = slices.Concat(l.line.Loaded, l.line.Set)
	}
	for _, variable := range set {
		if b := scope.Forbids("env", profiles.Value{Text: variable, Source: "its command"}); b != nil {
			b.Yields = false // it is part of the command, and cannot be left out
			found = append(found, *b)
		}
	}
	return append(scope.Admit(l.facts), found...)
}

// refuseEarly keeps what is sure to be refused from being fetched.
func (l *launch) refuseEarly() error {
	if l.layers.floor.Audit {
		return nil
	}
	return l.enforce(slices.DeleteFunc(l.breaches(), func(b floor.Breach) bool { return b.Yields }))
}

// admit has the floor's last word on a program whose files are there.
func (l *launch) admit() error {
	if !l.facts.Unread {
		return nil
	}
	if err := l.examine(); err != nil {
		return err
	}
	if l.layers.floor.Present { // a grant may go by version or digest
		if err := l.configure(); err != nil {
			return err
		}
	}
	breaches, notes := l.breaches(), l.noteManifests()
	if len(breaches) > 0 && breaches[0].Rule == floor.Allow && notes != nil {
		breaches[0].Problem += " (" + notes[len(notes)-1] + ")"
	}
	return l.enforce(breaches)
}

// enforce logs breaches, and returns those that refuse the start.
func (l *launch) enforce(breaches []floor.Breach) error {
	for _, b := range breaches {
		r := audit.Record{Event: string(interpose.Refused), Reason: floorRefused, Subject: b.Rule, Message: b.Problem}
		if b.Setting == "" {
			r.Message, r.Digest = b.Problem+": "+cmp.Or(l.facts.String(), l.program.Identity), l.facts.Digest
		}
		switch {
		case l.layers.floor.Audit && b.Yields:
			r.Event, r.Reason = audit.WouldChange, ""
			l.journal.add(r)
		case l.layers.floor.Audit:
			r.Event = audit.WouldRefuse
			l.journal.add(r)
		case !b.Yields:
			l.journal.add(r)
		case b.Source != "default":
			l.warn("floor", "left out under "+b.Error())
		}
	}
	return refusalOf(l.layers.floor, breaches)
}

// warn says what a start lacks, and keeps that for status.
func (l *launch) warn(reason, message string) {
	l.alerted(sandbox.Alert{Kind: reason, Message: message})
}

// holdPlan takes out of the plan what the floor does not let the server read,
// and that it would get without a grant: paths in its arguments, and in the
// variables that name CA files.
func (l *launch) holdPlan() error {
	scope := l.layers.floor
	if !scope.Present {
		return nil
	}
	var breaches []floor.Breach
	shownAnyway := append([]string{"/usr", "/etc/ssl", "/etc/pki", "/etc/ca-certificates"}, l.plan.Program...)
	barred := func(path, source string) bool {
		b := scope.Forbids("read", profiles.Value{Text: path, Source: source})
		if b == nil || path == "" || slices.ContainsFunc(shownAnyway, func(dir string) bool { return fspath.Within(realPath(path), dir) }) {
			return false
		}
		breaches = append(breaches, *b)
		return !scope.Audit
	}
	l.plan.Named = slices.DeleteFunc(l.plan.Named, func(path string) bool { return barred(path, "its arguments") })
	l.plan.Env = slices.DeleteFunc(l.plan.Env, func(variable string) bool {
		name, paths, _ := strings.Cut(variable, "=")
		return slices.Contains(trustVariables, name) &&
			slices.ContainsFunc(filepath.SplitList(paths), func(path string) bool { return barred(path, name) })
	})
	return l.enforce(breaches)
}

// checkFloor is doctor's look at the administrator's files.
func (s *Store) checkFloor() Check {
	f, err := floor.Load()
	if err == nil {
		_, err = installedFloorRego()
	}
	switch {
	case err != nil:
		return Check{"floor", Broken, err.Error(), floorInvalid, "Ask the administrator to correct it: no server starts until then."}
	case !f.Present:
		return Check{Name: "floor", Status: Healthy, Detail: "there is no " + floor.File}
	}
	return Check{Name: "floor", Status: Healthy, Detail: floor.File + ", in " + FloorMode() + " mode"}
}

// refusalOf returns those of the breaches that refuse a start, if any do.
func refusalOf(scope floor.Scope, breaches []floor.Breach) error {
	breaches = slices.DeleteFunc(slices.Clone(breaches), func(b floor.Breach) bool { return b.Yields })
	if len(breaches) == 0 || scope.Audit {
		return nil
	}
	return floor.Refusal(breaches)
}

// bars reports whether a grant would be refused, and so is not worth proposing.
func (l layers) bars(setting, value string) bool {
	return !l.floor.Audit && l.floor.Forbids(setting, profiles.Value{Text: value}) != nil
}

// permit refuses, and logs, a value that a person may not give to a setting.
func (s *Store) permit(name string, scope floor.Scope, setting, value string) error {
	b := scope.Forbids(setting, profiles.Value{Text: value})
	if b == nil {
		return nil
	}
	return s.refuseCommand(name, scope, *b)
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
