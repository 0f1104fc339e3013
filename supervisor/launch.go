package supervisor

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"stockade/interpose"
	"stockade/profiles"
	"stockade/sandbox"
	"stockade/supervisor/internal/audit"
	"stockade/supervisor/internal/fetch"
	"stockade/supervisor/internal/fetch/trees"
	"stockade/supervisor/internal/floor"
	"stockade/supervisor/internal/launches"
	"stockade/supervisor/internal/ledger"
	"stockade/supervisor/internal/program"
)

// A launch is a server on its way from a command line to a sandbox plan. From
// one launch any number of copies can be started.
type launch struct {
	store *Store
	Options
	host   variables
	hosted bool // it serves a host, rather than a person's look

	name    string
	program *program.Program
	launched
	stranger bool // another program is enrolled under the name
	facts    floor.Program
	exits    []string // the links that lead out of its files, once it is measured
	layers   layers
	settings profiles.Settings
	plan     sandbox.Plan
	policy   interpose.Policy

	signatures signatures
	audited    sync.Map // the descriptors that a floor in audit mode has logged

	ledger  *ledger.Server
	journal *journal
	watch   watch
}

// newLaunch returns a launch that is not prepared yet. Close it when done.
func (s *Store) newLaunch(opts Options, hosted bool) *launch {
	l := &launch{store: s, Options: opts, host: variablesOf(opts.Environ), hosted: hosted}
	if names := opts.Flags.Set["name"]; len(names) > 0 && profiles.ValidName(names[len(names)-1]) {
		l.name = names[len(names)-1]
	}
	return l
}

// prepare takes a launch to its plan. That can mean waiting for a fetch.
func (l *launch) prepare(ctx context.Context) error {
	if err := l.settle(); err != nil {
		return err
	}
	if err := l.obtain(ctx); err != nil {
		return err
	}
	return l.arm()
}

// settle finds the name and the settings. It opens the journal however far it
// gets, so that a failure is logged too.
func (l *launch) settle() error {
	err := l.identify()
	if err == nil {
		err = l.configure()
	}
	if err != nil {
		l.journal = l.store.journal(l.name, l.store.logSettings(l.name, l.Flags), l.knownSecrets)
		return err
	}
	l.journal = l.store.journal(l.name, l.settings, l.possibleSecrets)
	return l.refuseEarly()
}

// arm makes the plan and the filter's rules for a program that has been found.
func (l *launch) arm() error {
	for _, step := range []func() error{l.admit, l.makePlan, l.holdPlan, l.label, l.loadPolicy} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// identify finds the program, and with it the name.
func (l *launch) identify() (err error) {
	if _, err := profiles.Merge(l.Flags); err != nil {
		return err
	}
	if err := l.findProgram(); err != nil {
		return err
	}
	l.name = cmp.Or(l.name, l.program.Name)
	l.glance()
	l.stranger, err = l.store.ledger.Arrive(l.name, l.program.Identity)
	return err
}

// configure merges the settings: once to learn the profile, and again with it.
func (l *launch) configure() (err error) {
	if l.layers, err = l.store.layers(l.name, l.Flags); err != nil {
		return err
	}
	l.layers.floor = l.store.scope(l.layers.floor.Floor, l.facts, l.Dir)
	if l.stranger {
		l.layers.stored = restrictions(l.layers.stored)
	}
	if l.settings, err = l.layers.merge(); err != nil {
		return err
	}
	l.layers.profile, err = profiles.Profile(l.settings.Profile, profiles.Launch{
		Package: l.packageName(), Args: l.program.Args,
		Environ: slices.Concat(l.Environ, l.typed().list()), Home: l.store.home, Dir: l.workingFolder(),
	})
	if err == nil && l.layers.profile.Source != "" {
		l.settings, err = l.layers.merge()
	}
	l.settings.Name = l.name
	l.ledger = l.store.ledger.Server(l.name, l.settings.Scope, l.program.Identity)
	return err
}

// knownSecrets is enough to mask in our own errors, which must still be able
// to name a script or a package.
func (l *launch) knownSecrets() []string {
	return slices.Concat(profiles.SecretsIn(l.Command), profiles.SecretsIn(l.granted().list()), []string{l.host[l.settings.SamplingKey]})
}

// possibleSecrets lists what must not reach the log even if the server repeats
// it. It errs widely: any granted value or argument that is no path or name.
func (l *launch) possibleSecrets() []string {
	texts := slices.Collect(maps.Values(l.granted()))
	for _, arg := range l.Command[1:] {
		if strings.HasPrefix(arg, "-") {
			_, arg, _ = strings.Cut(arg, "=")
		}
		texts = append(texts, arg)
	}
	return append(l.knownSecrets(), slices.DeleteFunc(texts, func(text string) bool {
		return len(text) < 8 || strings.ContainsAny(text[:1], "/~.") || strings.Contains(l.program.Identity, text) || text == l.name
	})...)
}

// started logs a start, and shows the server as running until end is called.
func (l *launch) started(report sandbox.Report) (end func()) {
	start := audit.Record{Event: audit.Start, Reason: "run", Subject: l.program.Identity, Message: l.grants()}
	if !l.hosted {
		start.Reason = "inspect"
	}
	l.journal.add(start)
	l.journal.unenforced(report)
	if l.stranger {
		l.journal.tell(audit.Record{
			Event: string(interpose.Held), Reason: "program_changed", Subject: l.program.Identity,
			Message: "another program is enrolled under this name, so this one gets neither its HOME nor its stored grants; see `stockade review " + l.name + "`",
		})
	}
	return l.remember(&report, "")
}

// grants sums up the plan for the log, with the names of variables only.
func (l *launch) grants() string {
	parts := []string{"backend=" + string(l.settings.Backend)}
	for _, word := range []string{"read", "write", "net", "publish", "env"} {
		for _, v := range l.settings.Values(word) {
			parts = append(parts, word+"="+withoutValue(word, v.Text))
		}
	}
	return strings.Join(parts, " ")
}

// withoutValue cuts a granted variable down to its name.
func withoutValue(setting, text string) string {
	if setting == "env" {
		text, _, _ = strings.Cut(text, "=")
	}
	return text
}

// remember stores the launch for status and for inspect by name.
func (l *launch) remember(report *sandbox.Report, problem string) (end func()) {
	if l.name == "" || l.Rehearsal {
		return func() {}
	}
	record := launches.Launch{
		Name: l.name, Time: time.Now().UTC(), PID: os.Getpid(), Hosted: l.hosted,
		Command: profiles.Mask(l.Command), Named: l.plan.Named, Dir: l.Dir, Flags: masked(l.Flags.Set),
		ProfileSource: l.layers.profile.Source, Profile: masked(l.layers.profile.Set), Implied: l.layers.implied.Set,
		Package: l.pkg, Facts: l.facts, Sandbox: report, Problem: l.journal.scrub(problem),
	}
	l.watch.mu.Lock()
	record.Warnings = slices.Clone(l.watch.warnings)
	l.watch.mu.Unlock()
	if l.program != nil {
		record.Program = l.program.Identity
	}
	for _, name := range l.settings.Env {
		if _, set := l.host[name]; set {
			record.Passed = append(record.Passed, name)
		}
	}
	end, err := l.store.launches.Record(record)
	if err != nil {
		l.store.stderr.Say("`stockade status` will not show this start: " + err.Error())
	}
	return end
}

func masked(set map[string][]string) map[string][]string {
	out := map[string][]string{}
	for name, values := range set {
		if out[name] = values; name == "env" || name == "sampling-endpoint" {
			out[name] = profiles.Mask(values)
		}
	}
	return out
}

// failed records why the server did not start, and words that for the host.
func (l *launch) failed(err error) interpose.Refusal {
	refusal := interpose.Refusal{Reason: cmp.Or(floorReason(err), "start_failed")}
	if errors.Is(err, ledger.ErrDamaged) || errors.Is(err, ledger.ErrLocked) || errors.Is(err, ledger.ErrNewer) || errors.Is(err, ledger.ErrSwapped) {
		refusal.Reason = "ledger_unavailable"
	}
	l.journal.add(audit.Record{Event: audit.Failed, Reason: refusal.Reason, Message: err.Error()})
	l.remember(nil, "it did not start: "+err.Error())()

	cause := l.journal.scrub(err.Error())
	if failure, ok := errors.AsType[*fetch.Error](err); ok {
		refusal.Reason, cause = "fetch_failed", "its package could not be fetched: "+failure.Cause+"; ask the user to run `stockade inspect "+l.name+"` in a terminal to see why"
	} else if l.quotesServer(err) {
		cause = "one of its files names a path that is missing or not granted; ask the user to run `stockade log` in a terminal"
	}
	refusal.Message = "Could not start " + cmp.Or(l.name, "this server") + ": " + cause
	return refusal
}

// quotesServer reports whether an error holds text from the server's own
// files, which the model must not be shown.
func (l *launch) quotesServer(err error) bool {
	if missing, ok := errors.AsType[*program.NotFoundError](err); ok {
		return !slices.ContainsFunc(l.Command, func(arg string) bool {
			return strings.Contains(arg, missing.Command) || missing.Command == l.store.absolute(l.Dir, []string{arg})[0]
		})
	}
	_, planted := errors.AsType[*program.PlantedError](err)
	_, unreadable := errors.AsType[*unreadableError](err)
	return planted || unreadable && !errors.Is(err, trees.ErrAltered)
}

func (l *launch) close() {
	l.releaseTree()
	l.saveNotes()
	l.journal.close()
	l.store.stderr.Flush()
}
