package supervisor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"stockade/interpose"
	"stockade/profiles"
	"stockade/sandbox"
	"stockade/supervisor/internal/launches"
	"stockade/supervisor/internal/spec"
)

// An Inspection is a server as a host would get it.
type Inspection struct {
	Name    string   `json:"name"`
	Program string   `json:"program"`
	Package *Package `json:"package,omitempty"`
	// Stranger is set when another program is enrolled under the name.
	Stranger bool           `json:"stranger"`
	Sandbox  sandbox.Report `json:"sandbox"`
	// Arguments are the paths that it can read because its command names them.
	Arguments []string `json:"argument_paths"`
	Settings  Settings `json:"settings"`
	Secrets   []Secret `json:"secrets"`
	// Waiting counts the descriptors and programs that now wait for a review.
	Waiting int `json:"waiting"`
	// Unsigned counts the descriptors that lack a valid signature, and need one.
	Unsigned int `json:"unsigned"`
	// ProposedProfile is a built-in profile that suits it, and applies only if it is
	// asked for. It is set even if the server then fails.
	ProposedProfile string `json:"proposed_profile,omitempty"`
	// Trace is set under [Options.Trace], even if the server then fails.
	Trace *Trace `json:"trace,omitempty"`
	interpose.Inspection
}

// Inspect starts a server as [Store.Run] would, enrols it if it is new, lists
// what it offers, and makes the call if there is one.
func (s *Store) Inspect(ctx context.Context, opts Options, call *interpose.Call) (Inspection, error) {
	l := s.newLaunch(opts, false)
	defer l.close()
	var srv server
	err := l.prepare(ctx)
	if err == nil {
		plan := l.plan
		plan.Trace = opts.Trace && plan.Image == nil
		srv, err = l.start(ctx, plan)
	}
	if err != nil {
		l.failed(err)
		return Inspection{}, err
	}
	l.journal.reported = true
	l.started(srv)
	l.remember(srv.report(), "", launches.Life{}, nil)
	result := Inspection{
		Name: l.name, Program: l.target.Program.Identity, Package: l.target.Package, Stranger: l.programChanged, Sandbox: *srv.report(),
		Arguments: append([]string{}, l.plan.Named...), Settings: shown(l.spec.Settings), Secrets: l.secrets(), ProposedProfile: l.proposedProfile(),
	}
	filter, wait := l.filter(ctx, func() server { return srv })
	result.Inspection, err = interpose.Inspect(ctx, srv, filter, call)
	exit := srv.end()
	wait()
	if problem := l.stopped(exit); problem != "" {
		l.remember(srv.report(), problem, launches.Life{}, nil)
	}
	if local, isLocal := srv.(*process); opts.Trace && isLocal {
		result.Trace = l.trace(local, saysItWrites(call, result.Offers))
	}
	died := (exit.Exit != sandbox.Exit{} || l.journal.unanswered.Load()) && !exit.signalled
	if err != nil && ctx.Err() == nil && died && !errors.Is(err, interpose.ErrSilent) { // a silent one ends only when we hang up
		err = fmt.Errorf("before it had answered, the server %s%s", exit.how, l.likelyCure()) // the filter's wording is for a model
	}
	if err != nil {
		return result, err
	}
	for _, offer := range result.Offers {
		if forSignature(offer.Withheld) {
			result.Unsigned++
		}
	}
	entry, err := s.ledger.Entry(l.name)
	result.Waiting = len(slices.DeleteFunc(approvable(l.spec, entry.Pending), func(item Item) bool { return item.Kind == KindName || item.Kind == KindCall }))
	return result, err
}

// Recall returns the options with which a server was last started, for a
// caller with this environment. Secrets are not stored: a variable's value
// comes from environ, with a warning if it is not there, and a command that
// held a secret is recalled only if configured is that command.
func (s *Store) Recall(name string, environ, configured []string) (Options, error) {
	if err := s.mustKnow(name); err != nil {
		return Options{}, err
	}
	last, found := s.launches.Last(name)
	if !found {
		return Options{}, fmt.Errorf("there is no record of how %s is started: have its host start it once, or give its command, as in --name %s -- COMMAND", name, name)
	}
	hasSecret := func(text string) bool { return strings.Contains(text, profiles.Masked) }
	if slices.Equal(MaskCommand(configured), last.Command) {
		last.Command = configured
	} else if slices.ContainsFunc(last.Command, hasSecret) && IsRemote(last.Command) {
		return Options{}, fmt.Errorf("the URL or a header of %s holds a secret, which stockade does not store: give them, as in --name %s %s", name, name, CommandLine(last.Command...))
	} else if slices.ContainsFunc(last.Command, hasSecret) {
		return Options{}, fmt.Errorf("the command of %s holds a secret, which stockade does not store: give the command, as in --name %s -- %s",
			name, name, strings.Join(last.Command, " "))
	}
	flags := map[string][]string{}
	for word, values := range last.Flags {
		for _, value := range values {
			if word == "env" && hasSecret(value) {
				value = withoutValue(word, value)
				last.Passed = append(last.Passed, value)
			}
			flags[word] = append(flags[word], value)
		}
	}
	flags["name"] = []string{name}
	have := spec.VariablesOf(environ)
	if missing := slices.DeleteFunc(last.Passed, func(v string) bool { _, set := have[v]; return set }); len(missing) > 0 {
		s.stderr.Say(fmt.Sprintf("%s last ran with %s, which this terminal does not set, so it may behave differently", name, strings.Join(missing, ", ")))
	}
	return Options{Command: last.Command, Flags: profiles.Layer{Source: FromFlags, Set: flags}, Dir: last.Dir, Environ: environ}, nil
}

// Awaits reports whether a name has only been prepared for a command: it has
// settings and was never started, or a person has inspected that very command under it.
func (s *Store) Awaits(name string, command []string) bool {
	if last, found := s.launches.Last(name); found {
		return !last.Hosted && slices.Equal(last.Command, MaskCommand(command))
	}
	enrolled, err := s.ledger.Names()
	_, absent := os.Stat(s.account.ServerFile(name))
	return err == nil && absent == nil && !slices.Contains(enrolled, name)
}
