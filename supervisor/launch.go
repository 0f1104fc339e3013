package supervisor

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"stockade/internal/files"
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
	"stockade/supervisor/internal/remote"
	"stockade/supervisor/internal/spec"
	"stockade/supervisor/internal/target"
)

// A launch is a server on its way from a command line to a sandbox plan. From
// one launch any number of copies can be started.
type launch struct {
	store *Store
	Options
	hosted bool     // it serves a host, rather than a person's look
	hidden []string // files of ours beyond the usual
	began  time.Time

	name           string
	inputs         spec.Inputs
	target         *target.Target
	programChanged bool // another program is enrolled under the name
	spec           spec.Spec
	plan           sandbox.Plan // the spec's, which reports to watch
	policy         rego
	ruleState      *ruleState

	remote *remote.Options       // set in place of a plan, for a server that runs elsewhere
	health func(*remote.Failure) // as in remote.Options
	hangUp func()                // closes its idle connections

	signatures *signatures // nil until they are read
	audited    sync.Map    // the descriptors that a floor in audit mode has logged

	ledger    *ledger.Server
	journal   *journal
	watch     *watch
	traffic   *traffic
	lastStart time.Time // zero until its server has run
}

// newLaunch returns a launch that is not prepared yet. Close it when done.
func (s *Store) newLaunch(opts Options, hosted bool) *launch {
	return &launch{store: s, Options: opts, hosted: hosted, began: time.Now().UTC(), hangUp: func() {}, ruleState: newRuleState()}
}

// prepare takes a launch to its plan. That can mean waiting for a fetch.
func (l *launch) prepare(ctx context.Context) error {
	return l.prepareWith(ctx, func(ctx context.Context) error { return l.obtainOrStandIn(ctx, l.needsNoLogin) })
}

func (l *launch) prepareWith(ctx context.Context, obtain func(context.Context) error) error {
	if err := l.open(); err != nil {
		return err
	}
	if err := obtain(ctx); err != nil {
		return err
	}
	return l.admit()
}

// open finds the name and the settings. It opens the journal however far it
// gets, so that a failure is logged too.
func (l *launch) open() error {
	err := l.identify(true)
	l.inputs.Secret = l.store.secretReader()
	invalid := l.resolve()
	secrets := l.possibleSecrets
	if err = cmp.Or(err, invalid); err != nil {
		secrets = l.knownSecrets
	} else {
		l.bindLedger()
	}
	l.journal = l.store.journal(l.name, l.spec.Settings, secrets)
	l.traffic = newTraffic(l.journal)
	l.watch = &watch{journal: l.journal, ledger: l.ledger}
	if err != nil || l.spec.Floor.Audit {
		return err
	}
	// What is sure to be refused is not fetched.
	return l.enforce(slices.DeleteFunc(slices.Clone(l.spec.Breaches), func(b floor.Breach) bool { return b.Yields }))
}

// identify finds the program, and with it the name and the settings files. With
// arrive, another program than the enrolled one is put up for review.
func (l *launch) identify(arrive bool) (err error) {
	if names := l.Flags.Set["name"]; len(names) > 0 && profiles.ValidName(names[len(names)-1]) {
		l.name = names[len(names)-1]
	}
	if _, err = profiles.Merge(l.Flags); err == nil && len(l.Command) > 0 {
		env := spec.VariablesOf(l.Environ, l.Flags.Set["env"]).List()
		l.target, err = target.Find(program.Request{Argv: l.Command, Dir: l.Dir, Home: l.store.account.Home, Env: env}, l.Flags.Set["env"])
	} else if err == nil && arrive {
		err = errors.New("there is no command")
	}
	if l.target != nil {
		l.nameAsContainer()
		if l.name = cmp.Or(l.name, l.target.Program.Name); arrive {
			l.programChanged, err = l.store.ledger.Arrive(l.name, l.target.Program.Identity)
		}
	}
	l.inputs = spec.Read(l.store.account, l.name, l.Flags, l.Environ)
	return err
}

func (l *launch) resolve() (err error) {
	l.spec, err = spec.Resolve(l.inputs, l.facts())
	return err
}

func (l *launch) facts() spec.Facts {
	facts := spec.Facts{Dir: l.Dir, Changed: l.programChanged, Profile: l.spec.Profile, Target: l.target}
	if l.target != nil {
		facts.Program, facts.Run = l.target.Facts, l.target.RunSettings()
	}
	return facts
}

// admit resolves again, now that the program's files are there, and has the
// floor's last word. Only this spec starts a server.
func (l *launch) admit() error {
	l.target.Examine()
	if err := l.loadTrust(); err != nil {
		return err
	}
	if err := l.resolve(); err != nil {
		return err
	}
	l.bindLedger()
	breaches, notes := slices.Clone(l.spec.Breaches), l.noteManifests()
	if len(breaches) > 0 && breaches[0].Rule == floor.Allow && notes != nil {
		breaches[0].Problem += " (" + notes[len(notes)-1] + ")"
	}
	if err := l.enforce(breaches); err != nil {
		return err
	}
	for _, warning := range l.spec.Warnings {
		l.watch.alerted(warning)
	}
	l.plan = *l.spec.Plan
	l.plan.Own = slices.Concat(l.plan.Own, l.hidden)
	l.plan.Connected = l.traffic.connected
	l.plan.Blocked, l.plan.Alert, l.plan.Repository = l.watch.blocked, l.watch.alerted, l.mayShowRepository
	ready := l.keepSavedData
	if l.spec.Remote != nil {
		ready = func() error { return l.connectTo(l.spec.Remote) }
	}
	if err := ready(); err != nil {
		return err
	}
	return l.loadPolicy()
}

// knownSecrets is enough to mask in our own errors, which must still be able
// to name a script or a package.
func (l *launch) knownSecrets() []string {
	var sent []string
	if l.remote != nil {
		sent = l.remote.Endpoint.Secrets()
	}
	for _, grant := range l.spec.Settings.Secrets {
		sent = append(sent, l.spec.Granted[grant.Name])
	}
	return slices.Concat(sent, profiles.SecretsIn(l.Command), profiles.SecretsIn(l.spec.Granted.List()), []string{l.inputs.Host[l.spec.Settings.SamplingKey]})
}

// possibleSecrets lists what must not reach the log even if the server repeats
// it. It errs widely: any granted value or argument that is no path or name.
func (l *launch) possibleSecrets() []string {
	var texts []string
	for _, value := range l.spec.Granted {
		texts = append(texts, value)
	}
	for _, arg := range l.Command[1:] {
		if strings.HasPrefix(arg, "-") {
			_, arg, _ = strings.Cut(arg, "=")
		}
		if l.spec.Granted[arg] == "" { // as in `docker run -e NAME`, which only names a variable
			texts = append(texts, arg)
		}
	}
	return append(l.knownSecrets(), slices.DeleteFunc(texts, func(text string) bool {
		return len(text) < 8 || strings.ContainsAny(text[:1], "/~.") || strings.Contains(l.target.Program.Identity, text) || text == l.name || l.isGrantedHost(text)
	})...)
}

// isGrantedHost keeps a host in the log that is also an argument, or a variable's value.
func (l *launch) isGrantedHost(text string) bool {
	return slices.ContainsFunc(l.spec.Settings.Net, func(g profiles.HostGrant) bool { return g.Names(text) || g.String() == text })
}

// failed records why the server did not start, and words that for the host.
func (l *launch) failed(err error) interpose.Refusal {
	refusal := interpose.Refusal{Reason: cmp.Or(floorReason(err), "start_failed")}
	if errors.Is(err, ledger.ErrDamaged) || errors.Is(err, ledger.ErrLocked) || errors.Is(err, ledger.ErrNewer) || errors.Is(err, ledger.ErrSwapped) {
		refusal.Reason = "ledger_unavailable"
	}
	l.journal.add(audit.Record{Event: audit.Failed, Reason: refusal.Reason, Message: err.Error()})
	l.remember(nil, "it did not start: "+err.Error(), launches.Life{}, nil)

	cause := l.journal.scrub(err.Error())
	if failure, ok := errors.AsType[*fetch.Error](err); ok {
		refusal.Reason, cause = "fetch_failed", "its package could not be fetched: "+failure.Cause+"; ask the user to run `stockade inspect "+l.name+"` in a terminal to see why"
	} else if _, ok := errors.AsType[*sandbox.Error](err); ok && l.plan.Image != nil { // which can quote the image's command, links and files
		cause = "its image did not start in the sandbox; ask the user to run `stockade log` in a terminal to see why"
	} else if l.quotesServer(err) {
		cause = "one of its files names a path that is missing or not granted; ask the user to run `stockade log` in a terminal"
	} else if l.quotesWritable(err) {
		cause = "the sandbox cannot be set up, because of a path in a folder that it may write to; ask the user to run `stockade status " + l.name + "` in a terminal"
	}
	refusal.Message = "Could not start " + cmp.Or(l.name, "this server") + ": " + cause
	return refusal
}

// quotesServer reports whether an error holds text from the server's own
// files, which the model must not be shown.
func (l *launch) quotesServer(err error) bool {
	if missing, ok := errors.AsType[*program.NotFoundError](err); ok {
		return !slices.ContainsFunc(l.Command, func(arg string) bool {
			return strings.Contains(arg, missing.Command) || missing.Command == files.Abs(arg, l.store.account.Home, l.Dir)
		})
	}
	_, planted := errors.AsType[*program.PlantedError](err)
	_, unreadable := errors.AsType[*target.UnreadableError](err)
	return planted || unreadable && !errors.Is(err, trees.ErrAltered)
}

// quotesWritable reports whether the sandbox's error names a path that a server may have chosen.
func (l *launch) quotesWritable(err error) bool {
	text := strings.Replace(err.Error(), l.plan.Path+": ", "", 1)
	return slices.ContainsFunc(l.plan.Write, func(grant string) bool {
		folder := strings.TrimSuffix(filepath.Base(files.Real(grant)), "/") + "/"
		quoted := strconv.Quote(folder)
		return strings.Contains(text, folder) || strings.Contains(text, quoted[1:len(quoted)-1])
	})
}

func (l *launch) close() {
	if l.target != nil && l.target.Tree != nil {
		l.fetcher().Release(l.name, l.target.Tree)
	}
	l.hangUp()
	l.watch.save()
	l.journal.close()
	l.store.stderr.Flush()
}
