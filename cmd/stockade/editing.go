package main

import (
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"stockade/cmd/stockade/internal/wrapping"
	"stockade/supervisor"
)

// An editing is one run of wrap, unwrap or uninstall.
type editing struct {
	*call
	out                 *terminal // for a person: under --json it shows nothing, and cannot ask
	dryRun, yes, asJSON *bool
	remote              bool

	store   *supervisor.Store
	survey  *wrapping.Survey
	written []wrapping.Written
	stored  []supervisor.Belonging // what is left in stockade's folders
}

func editFlags(flags *pflag.FlagSet, yes string) *editing {
	return &editing{
		dryRun: flags.Bool("dry-run", false, "show the plan, and change nothing"),
		yes:    flags.BoolP("yes", "y", false, yes),
		asJSON: jsonFlag(flags),
	}
}

// run does the work when its turn has come. A check or a dry run does not wait.
func (e *editing) run(c *call, check bool, work func() error) (err error) {
	e.call, e.out, e.written = c, c.out, []wrapping.Written{}
	if *e.asJSON {
		e.out = &terminal{w: io.Discard, columns: c.out.columns}
	}
	if e.store, err = openStore(); err != nil {
		return err
	}
	if !check && !*e.dryRun {
		lock, err := machineOf(e.store).Lock(func() { e.err.errorf("waiting for another wrap or unwrap to finish") })
		if err != nil {
			return err
		}
		defer lock.Close()
	}
	return work()
}

func (e *editing) read() {
	e.survey = machineOf(e.store).Survey(e.args...)
	if e.remote {
		e.survey.IncludeRemote()
	}
	if len(e.survey.Servers)+len(e.survey.Faults) == 0 {
		e.out.say("", "Found no MCP server. Name a project's config, or one in an unusual place, as a FILE.")
	}
}

// agree shows the plan, and reports whether to go on. If not, the command is over.
func (e *editing) agree(verb string, allDone func() bool) (bool, error) {
	planned := len(e.survey.Planned())
	showSurvey(e.out, e.survey)
	if slices.ContainsFunc(e.survey.Servers, (*wrapping.Server).GoesLazy) {
		e.out.say("", "With `--start lazy`, your IDE gets a server's tools at once, and the server runs only when it is first used.")
		e.out.printf("\n")
	}
	if planned > 0 && *e.dryRun {
		e.out.printf("This would %s %s. Nothing was changed.\n", strings.ToLower(verb), count(planned, "server"))
	} else if planned == 0 && len(e.survey.Servers) > 0 {
		e.out.printf("Nothing to %s.\n", strings.ToLower(verb))
	}
	if planned == 0 || *e.dryRun {
		return false, e.finish(*e.dryRun || allDone())
	}
	err := e.confirm(sprintf("%s %s?", verb, count(planned, "server")))
	return err == nil, err
}

// confirm returns the error that ends the command, unless the user agrees.
func (e *editing) confirm(question styled) error {
	switch {
	case *e.yes:
		return nil
	case !e.out.canAsk():
		return errors.New("nothing was changed: there is no terminal to ask on, so pass --yes, or --dry-run to only look")
	case e.out.ask(question, "no", "yes") == "yes":
		return nil
	}
	e.out.printf("Nothing was changed.\n")
	return exitStatus(exitFailed)
}

func (e *editing) write(verb string, wrapped bool) {
	e.written = e.survey.Write()
	if len(e.written) == 0 {
		return
	}
	for _, w := range e.written {
		e.out.printf("Wrote %s\n%s\n", tilde(w.File), e.out.paint(dim, "  backup: %s", tilde(w.Backup)))
	}
	for _, s := range e.survey.Planned() {
		if err := e.store.LogWrapping(s.Name, s.File, s.Key, wrapped); err != nil {
			e.err.errorf("%v", err)
		}
	}
	e.out.printf("\n")
	e.out.say("", "%s Restart your IDE for that to take effect.", e.out.paint(green, "%s %s.", verb, count(len(e.survey.Planned()), "server")))
}

// finish reports the files that failed, and ends the command.
func (e *editing) finish(ok bool) error {
	ok = ok && !e.survey.Failed()
	for _, fault := range e.survey.Faults {
		e.err.errorf("%s was left alone: %s", tilde(fault.File), fault.Error)
	}
	report := struct {
		Version int  `json:"version"`
		OK      bool `json:"ok"`
		*wrapping.Survey
		Written []wrapping.Written     `json:"written"`
		Stored  []supervisor.Belonging `json:"stored,omitzero"`
	}{jsonVersion, ok, e.survey, e.written, e.stored}
	return e.call.out.result(*e.asJSON, report, ok, func() {})
}
