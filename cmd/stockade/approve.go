package main

import (
	"slices"

	"github.com/spf13/pflag"

	"stockade/interpose"
	"stockade/supervisor"
)

var approveCommand = command{
	name:    "approve",
	usage:   []string{"NAME --digest DIGEST"},
	summary: "approve from a script exactly what review showed",
	about: "Approves everything that `stockade review --json NAME` listed as pending, if that is still exactly what waits. " +
		"It never grants a blocked host.",
	example: "stockade review --json files > waiting.json\nstockade approve files --digest \"$(jq -r .digest waiting.json)\"",
	servers: true,
	setup: func(flags *pflag.FlagSet) func(*call) error {
		digest := flags.String("digest", "", "the `DIGEST` that review showed")
		span := flags.String("for", "call", "how far the approval of a held call reaches: `call|window|today|always`")
		asJSON := jsonFlag(flags)
		check := func(c *call) error {
			switch err := oneServer(c); {
			case err != nil:
				return err
			case *digest == "":
				return usagef("give --digest, or decide on a terminal with `stockade review %s`", c.args[0])
			case !slices.Contains([]string{"call", "window", "today", "always"}, *span):
				return usagef("--for takes call, window, today or always")
			}
			return nil
		}
		return withStore(check, func(c *call, store *supervisor.Store) error {
			name := c.args[0]
			approved, err := store.Approve(name, *digest)
			if err == nil {
				err = store.Consent(name, approved, interpose.Span(*span))
			}
			switch {
			case err != nil:
				return err
			case *asJSON:
				return c.out.json(struct {
					Approved []supervisor.Item `json:"approved"`
				}{approved})
			case len(approved) == 0:
				c.out.printf("Nothing waits for review.\n")
			}
			showApproved(c.out, name, approved)
			return nil
		})
	},
}
