package main

import (
	"context"
	"time"

	"github.com/spf13/pflag"

	"stockade/supervisor"
)

var restartCommand = command{
	name:    "restart",
	usage:   []string{"[flags] NAME"},
	summary: "restart a server with its settings read again",
	about: "Restarts a server wherever it runs, and its hosts stay connected. It first waits up to 10 seconds for the calls in flight. " +
		"A server that sleeps gets its new settings, and sleeps on. If the new settings cannot be used, the server goes on as it is, and this exits with 1.",
	example: "stockade restart files",
	servers: true,
	setup: func(flags *pflag.FlagSet) func(*call) error {
		asJSON := jsonFlag(flags)
		return withStore(oneServer, func(c *call, store *supervisor.Store) error { return restart(c.out, store, c.args[0], *asJSON) })
	},
}

func restart(t *terminal, store *supervisor.Store, name string, asJSON bool) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	done := func() {}
	if !asJSON {
		done = t.waiting("Restarting " + name)
	}
	outcomes, err := store.Restart(ctx, name)
	if done(); err != nil {
		return err
	}
	if asJSON {
		err = t.json(outcomes)
	} else if len(outcomes) == 0 {
		t.say("", "%s is not running. Its next start reads its settings.", name)
	}
	for _, o := range outcomes {
		if o.Error != "" {
			err = exitStatus(exitFailed)
		}
		switch {
		case asJSON:
		case o.Error != "":
			t.wrap("", "  ", sprintf("%s %s in process %d: %s", t.paint(red, "Did not restart"), name, o.PID, forPerson(o.Error)))
		default:
			t.printf("%s %s in process %d. It is %s.\n", t.paint(green, "Restarted"), name, o.PID, o.State)
		}
	}
	return err
}

// offerRestart follows a change that counts from a server's next start.
func offerRestart(t *terminal, store *supervisor.Store, name string) error {
	switch st, _ := store.Status(name); { // one that is unknown is not running
	case !st.Running:
	case !t.canAsk() && st.State == "failed":
		t.printf("%s has stopped in a host. If it does not come back at the next request:\n  stockade restart %s\n", name, name)
	case !t.canAsk():
		t.printf("%s is still running as before. To restart it in place:\n  stockade restart %s\n", name, name)
	case t.ask(sprintf("Restart %s now? What it holds in memory is lost.", name), "no", "yes") == "yes":
		return restart(t, store, name, false)
	}
	return nil
}
