package main

import (
	"slices"

	"github.com/spf13/pflag"

	"stockade/cmd/stockade/internal/wrapping"
	"stockade/supervisor"
)

var unwrapCommand = command{
	name:    "unwrap",
	usage:   []string{"[flags] [FILE...]"},
	summary: "give your IDEs their own commands back",
	about: "Takes stockade out of each command in your user-level configs, or in the files named, and keeps every other edit " +
		"that was made since. The servers' claims on tool names lapse. Their pins, grants and private HOMEs stay for the " +
		"next wrap; `stockade uninstall` deletes those and all else.",
	example: "stockade unwrap --dry-run",
	setup: func(flags *pflag.FlagSet) func(*call) error {
		e := editFlags(flags, "do not ask")
		check := flags.Bool("check", false, "change nothing, and exit with 1 if a server is still wrapped")
		all := flags.Bool("all", false, "take in the files that you wrapped by name too")
		everybody := flags.Bool("all-accounts", false, "as root, do that for every account, with its own privileges")
		return func(c *call) error {
			if *everybody {
				return e.unwrapAccounts(c, *check)
			} else if *all {
				return e.unwrapAll(c, *check)
			}
			return e.run(c, *check, func() error { return e.unwrap(*check) })
		}
	},
}

func (e *editing) unwrap(check bool) error {
	e.read()
	found := len(e.survey.Servers)
	if err := e.survey.PlanUnwrap(); err != nil {
		return err
	}
	if found > 0 && len(e.survey.Servers) == 0 {
		e.out.printf("No server is wrapped.\n")
	}
	if others := e.survey.WrappedElsewhere(); len(others) > 0 && len(e.args) == 0 {
		defer e.out.printf("Files that you wrapped by name are left as they are. To undo those too:\n  %s\n",
			"stockade unwrap "+supervisor.CommandLine(others...))
	}
	if check {
		showSurvey(e.out, e.survey)
		return e.finish(len(e.survey.Servers) == 0)
	}
	allDone := func() bool { return !slices.ContainsFunc(e.survey.Servers, (*wrapping.Server).Wrapped) }
	if agreed, err := e.agree("Unwrap", allDone); !agreed {
		return err
	}
	e.write("Unwrapped", false)
	for _, s := range e.survey.Planned() {
		if s.Name == "" {
			continue
		}
		// The way out must work with a damaged ledger too.
		if err := e.store.Release(s.Name); err != nil {
			e.err.errorf("%s keeps its tool names for up to 14 days: %v", s.Name, err)
		}
	}
	e.stored = e.store.Belongings()
	e.out.printf("\n")
	showBelongings(e.out, "Kept for the next wrap; `stockade uninstall` deletes it all", e.stored)
	return e.finish(allDone())
}
