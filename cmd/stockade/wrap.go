package main

import (
	"context"
	"errors"
	"os"

	"github.com/spf13/pflag"
)

var wrapCommand = command{
	name:    "wrap",
	usage:   []string{"[flags] [FILE...]"},
	summary: "put the servers of your IDEs behind stockade",
	about: "Finds the user-level configs of your IDEs and agents, or takes the files named, and shows how each local server's " +
		"command would change. If you agree, it fetches and starts each server once, asks what it may do in your project, backs the files up and edits them. " +
		"A project's files are touched only when named. `stockade unwrap` undoes it.",
	example: "stockade wrap --dry-run",
	setup: func(flags *pflag.FlagSet) func(*call) error {
		e := editFlags(flags, "do not ask; this approves nothing that is held, and grants no project")
		noInspect := flags.Bool("no-inspect", false, "only edit: fetch and start nothing")
		onlyNew := flags.Bool("new", false, "leave alone an entry that was unwrapped")
		check := flags.Bool("check", false, "change nothing, and exit with 1 if a local server is unprotected")
		flags.BoolVar(&e.remote, "remote", false, "take in the entries that are URLs too; one that cannot connect is left as it is")
		return func(c *call) error {
			if *check {
				return e.run(c, true, e.check)
			}
			return e.run(c, false, func() error { return e.wrap(!*noInspect, *onlyNew) })
		}
	},
}

func (e *editing) check() error {
	e.read()
	showSurvey(e.out, e.survey)
	showExposed(e.out, e.survey)
	if e.survey.Exposed()+len(e.survey.Faults) == 0 && len(e.survey.Servers) > 0 {
		e.out.printf("%s\n", e.out.paint(green, "Every %s is protected.", e.survey.Noun()))
	}
	return e.finish(e.survey.Exposed()+len(e.survey.Faults) == 0)
}

func (e *editing) wrap(inspect, onlyNew bool) error {
	if e.read(); onlyNew {
		e.survey.OnlyNew()
	}
	known, err := e.store.Names()
	if err == nil {
		err = e.survey.PlanWrap(known)
	}
	if err != nil {
		return err
	}
	allDone := func() bool { return !e.survey.Unfinished() }
	if agreed, err := e.agree("Wrap", allDone); !agreed {
		return err
	}
	if err := e.survey.Reserve(); err != nil {
		return err
	}
	if inspect {
		for again := true; again; again = !*e.yes && e.askProfiles() {
			if err := e.enrol(); err != nil {
				return err
			}
		}
		if !*e.yes {
			e.askProjects()
		}
	}
	e.write("Wrapped", true)
	showExposed(e.out, e.survey)
	showLacking(e.out, e.survey.Servers)
	return e.finish(allDone())
}

func (e *editing) enrol() error {
	ctx, stop := untilSignal()
	defer stop()
	if !*e.yes {
		defer ignoreKeys(os.Stdin)()
	}
	e.out.printf("\nFetching and starting each server once, in its sandbox.\n\n")
	progress, hide := showProgress(ctx, e.out)
	err := e.survey.Enrol(ctx, progress)
	if hide(); errors.Is(err, context.Canceled) {
		return errors.New("interrupted: no config was changed")
	} else if err != nil {
		return err
	}
	showWeakness(e.out, e.survey.Planned())
	return e.survey.Reserve()
}
