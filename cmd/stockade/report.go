package main

import (
	"io"
	"os"
	"time"

	"github.com/spf13/pflag"

	"stockade/cmd/stockade/internal/report"
)

var reportCommand = command{
	name:    "report",
	usage:   []string{"[flags] [FILE...]", "[--package NAME] [--floor FOLDER] INVENTORY..."},
	summary: "write a threat model of your set-up, or merge inventories",
	about: "Writes, as Markdown, a threat model of the servers in your IDEs' configs, wrapped or not, and in each FILE, such as a project's config. " +
		"It reads the configs, the ledger and the log, and starts no server.\n\nIt exits with 1 if a finding is of high severity.\n\n" +
		"Given files from `stockade inventory`, it says instead who has a package, what is unprotected, and where the floor is stale.",
	example: "stockade report > threat-model.md",
	setup: func(flags *pflag.FlagSet) func(*call) error {
		since := flags.String("since", "30d", "read the log from this `TIME`: 2h, 7d, 2026-12-24 or RFC 3339")
		fleet := fleetFlags(flags)
		asJSON := jsonFlag(flags)
		return func(c *call) error {
			from, err := parseSince(*since, time.Now())
			if err != nil {
				return err
			}
			c.args = openFolders(c.args)
			if inventories := fleet.applies(c.args); inventories && flags.Changed("since") {
				return usagef("--since is for your own log, which an inventory does not have")
			} else if inventories {
				return fleet.report(c, *asJSON)
			}
			for _, file := range c.args {
				if _, err := os.Stat(file); err != nil {
					return err
				}
			}
			store, err := openStore()
			if err != nil {
				return err
			}
			ctx, stop := untilSignal()
			defer stop()
			r, err := report.Build(ctx, report.Input{Store: store, Survey: machineOf(store).Known(c.args...), Since: from, Parse: parseRun})
			if err != nil {
				return err
			}
			return c.out.result(*asJSON, r, r.Count(report.High) == 0, func() { c.out.write(styled(r.Markdown())) })
		}
	},
}

// parseRun reads the arguments of a wrapped entry as run would.
func parseRun(args []string) (settings map[string][]string, command []string, err error) {
	flags := pflag.NewFlagSet("run", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	layer := settingFlags(flags)
	declareURL(flags)
	if err := flags.Parse(args); err != nil {
		return layer.Set, nil, explainFlags(err, flags, false)
	}
	command, err = commandOf(flags, flags.Args())
	return layer.Set, command, err
}
