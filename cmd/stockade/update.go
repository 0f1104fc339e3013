package main

import (
	"slices"

	"github.com/spf13/pflag"

	"stockade/profiles"
	"stockade/supervisor"
)

var updateCommand = command{
	name:    "update",
	usage:   []string{"[flags] NAME", "[flags] [settings] -- COMMAND..."},
	summary: "move a fetched package to a newer version, or back",
	about: "Fetches what the server's npx or uvx line stands for today, shows how its version and descriptors differ, and asks before switching. " +
		"With no terminal, or with --json, it only shows, and exits with 1 if there is something to move to. " +
		"A running server keeps its version and its tools until it is restarted.",
	example: "stockade update files",
	servers: true,
	setup: func(flags *pflag.FlagSet) func(*call) error {
		yes := flags.BoolP("yes", "y", false, "switch without asking, and hold changed descriptors for review")
		back := flags.Bool("rollback", false, "go back to the previous version and its pins, with no fetch and no review")
		asJSON := jsonFlag(flags)
		settings := settingFlags(flags)
		return func(c *call) error {
			if *back {
				return rollback(c, settings, *asJSON)
			}
			return update(c, settings, *yes, *asJSON)
		}
	},
}

func update(c *call, settings profiles.Layer, yes, asJSON bool) error {
	store, opts, err := c.target(settings)
	if err != nil {
		return err
	}
	ctx, stop := untilSignal()
	defer stop()
	u, err := store.Update(ctx, opts, func(u supervisor.Update) supervisor.Consent {
		stop() // so that Ctrl-C ends the question
		if !asJSON {
			showUpdate(c.out, u)
		}
		switch {
		case yes:
			return supervisor.Switch
		case !asJSON && c.out.canAsk() && c.out.ask(updateQuestion(u), "no", "yes") == "yes":
			return supervisor.Approve
		}
		return supervisor.Stay
	})
	if err != nil {
		return err
	}
	if asJSON {
		err = c.out.json(u)
	} else if showUpdated(c.out, u); u.Switched {
		err = offerRestart(c.out, store, u.Name)
	}
	if err == nil && !u.Current() && !u.Switched {
		return exitStatus(exitFailed)
	}
	return err
}

func rollback(c *call, settings profiles.Layer, asJSON bool) error {
	store, opts, err := c.target(settings)
	if err != nil {
		return err
	}
	r, err := store.Rollback(opts)
	if err != nil {
		return err
	} else if asJSON {
		return c.out.json(r)
	}
	t := c.out
	showMove(t, r.Name, r.From, r.To)
	t.printf("\n")
	t.say("", "%s %s. The same command undoes that.", t.paint(green, "Rolled back"), r.Name)
	if !r.PinsRestored {
		t.say("", "The ledger has no pins from that version, so whatever differs from today's will wait for a review.")
	}
	if r.Waiting > 0 {
		showWaiting(t, r.Name, r.Waiting)
	}
	return offerRestart(t, store, r.Name)
}

func updateQuestion(u supervisor.Update) styled {
	clean := slices.DeleteFunc(slices.Clone(u.Changes), func(item supervisor.Item) bool { return item.Reason == "poisoned" })
	if len(clean) == 0 {
		return "Switch?"
	}
	return sprintf("Switch, and approve %s?", count(len(clean), "change"))
}

func showMove(t *terminal, name string, from, to *supervisor.Package) {
	t.printf("%s\n", t.paint(bold, "%s", name))
	if from != nil {
		t.wrap(t.paint(red, "  - "), "    ", sprintf("%s", from.String()))
	}
	t.wrap(t.paint(green, "  + "), "    ", sprintf("%s", to.String()))
}

func showUpdate(t *terminal, u supervisor.Update) {
	showMove(t, u.Name, u.From, u.To)
	if u.From != nil && u.From.Version == u.To.Version && u.To.Image == "" {
		t.say("  ", "The version is the same: its dependencies or its files differ.")
	}
	showItems(t, u.Name, u.Changes)
	t.printf("\n")
	for _, pin := range u.Removed {
		t.wrap("", "  | ", t.paint(yellow, "removed %s", string(pin.Kind))+sprintf(" %s", pin.Name))
	}
	if u.Unlisted != "" {
		t.say("", "With no network and no write access the new version did not list what it offers: %s. After a switch, whatever differs will wait for a review.", u.Unlisted)
	} else if len(u.Changes)+len(u.Removed) == 0 {
		t.printf("No descriptor changes.\n")
	}
}

func showUpdated(t *terminal, u supervisor.Update) {
	switch {
	case u.Current() && len(u.Fixed) > 0:
		t.say("", "%s stays at %s.", u.Name, u.To.String())
	case u.Current():
		t.say("", "%s is up to date: %s.", u.Name, u.To.String())
	case !u.Switched:
		t.say("", "%s stays as it is. To switch, answer yes on a terminal, or add --yes.", u.Name)
	default:
		t.say("", "%s %s.", t.paint(green, "Switched"), u.Name)
		if u.From != nil {
			t.say("", "To go back: stockade update %s --rollback", u.Name)
		}
		if u.Waiting > 0 {
			showWaiting(t, u.Name, u.Waiting)
		}
	}
	if len(u.Fixed) > 0 {
		t.say("", "Its line asks for %s, so no release beyond that was looked for. To move on, change the line in your IDE's config.", someOf(u.Fixed, 4))
	}
}
