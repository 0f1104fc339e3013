package main

import (
	"github.com/spf13/pflag"

	"stockade/supervisor"
)

var forgetCommand = command{
	name:    "forget",
	usage:   []string{"[flags] NAME"},
	summary: "drop a server's pins and tool names",
	about: "Drops a server's pins, its login, its claims on tool names and all that waits for it. Its next start is a first use, " +
		"and whatever program comes then gets its settings file and, without --data, its private HOME. " +
		"A server that is running keeps its pins until then, and what is held stays held.",
	example: "stockade forget files --data",
	servers: true,
	setup: func(flags *pflag.FlagSet) func(*call) error {
		data := flags.Bool("data", false, "also delete its private HOME")
		consents := flags.Bool("consents", false, "drop only what you allowed it at taint prompts, so that it asks again")
		asJSON := jsonFlag(flags)
		return withStore(oneServer, func(c *call, store *supervisor.Store) (err error) {
			name := c.args[0]
			var kept []string
			switch {
			case *consents && *data:
				return usagef("give --consents or --data, not both")
			case *consents:
				err = store.DropConsents(name)
			default:
				kept, err = store.Forget(name, *data)
			}
			if err != nil {
				return err
			}
			if *asJSON {
				return c.out.json(struct {
					Kept []string `json:"kept"`
				}{append([]string{}, kept...)})
			}
			if *consents {
				c.out.printf("Calls of %s will ask again.\n", name)
				return nil
			}
			c.out.printf("Forgot %s. Its next start is a first use.\n", name)
			for _, path := range kept {
				c.out.printf("Kept %s\n", path)
			}
			return nil
		})
	},
}
