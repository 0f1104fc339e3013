package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"stockade/profiles"
	"stockade/supervisor"
)

var grantCommand = command{
	name:    "grant",
	usage:   []string{"NAME [flags] [settings]"},
	summary: "add to a server's settings",
	about: "Writes settings into ~/.config/stockade/servers/NAME.toml, and keeps your comments. They count from the server's next start, and on a terminal it offers to restart a server that runs. " +
		"A relative path is taken from here, except that . stays as it is: the folder in which the server is started, each time, unless that is HOME or above.",
	example: "stockade grant github --net api.github.com",
	servers: true,
	setup:   editSetup("Granted", grant),
}

var revokeCommand = command{
	name:    "revoke",
	usage:   []string{"NAME [flags] [settings]"},
	summary: "take from a server's settings",
	about: "Takes settings out of ~/.config/stockade/servers/NAME.toml, and keeps your comments. What a profile or config.toml grants goes into " +
		"that file's [revoke] table. It counts from the server's next start. It exits with 1 if the value stays in force, as a flag in the IDE's config does.",
	example: "stockade revoke github --net api.github.com",
	servers: true,
	setup:   editSetup("Revoked", (*supervisor.Store).Revoke),
}

type editFunc func(store *supervisor.Store, name, dir string, settings profiles.Layer) (supervisor.Edit, error)

// grant refuses a profile that does not exist, which would otherwise show only at the next start.
func grant(store *supervisor.Store, name, dir string, settings profiles.Layer) (supervisor.Edit, error) {
	for _, profile := range settings.Set["profile"] {
		if _, err := profiles.Profile(profile, profiles.Launch{Home: store.Home(), Dir: dir}); err != nil {
			return supervisor.Edit{}, usageError{err}
		}
	}
	return store.Grant(name, dir, settings)
}

func editSetup(verb string, edit editFunc) func(*pflag.FlagSet) func(*call) error {
	return func(flags *pflag.FlagSet) func(*call) error {
		isNew := flags.Bool("new", false, "NAME is not a typing mistake, but a server yet to be started")
		asJSON := jsonFlag(flags)
		settings := settingFlags(flags, "name")
		check := func(c *call) error {
			if len(settings.Set) == 0 {
				return cmp.Or(oneServer(c), usagef("give a setting, such as --net HOST or --read PATH"))
			}
			return cmp.Or(oneServer(c), checkSettings(settings))
		}
		return withStore(check, func(c *call, store *supervisor.Store) error {
			name := c.args[0]
			if err := checkName(c, store, name, *isNew); err != nil {
				return err
			}
			dir, err := os.Getwd()
			if err != nil {
				return err
			}
			result, err := edit(store, name, dir, settings)
			if err != nil {
				return err
			}
			if *asJSON {
				err = c.out.json(result)
			} else {
				showEdit(c.out, verb, result)
				if slices.ContainsFunc(result.Changes, func(change supervisor.Change) bool { return change.Changed }) {
					err = offerRestart(c.out, store, name)
				}
			}
			if slices.ContainsFunc(result.Changes, func(change supervisor.Change) bool { return change.Overruled != "" }) {
				return exitStatus(exitFailed)
			}
			return err
		})
	}
}

// checkName lets settings be written ahead of a first start, but not for what
// looks like a slip of the fingers.
func checkName(c *call, store *supervisor.Store, name string, isNew bool) error {
	known, err := allNames(store)
	if err != nil || slices.Contains(known, name) {
		return err
	}
	if near := profiles.Suggest(name, known); near != "" && !isNew {
		return fmt.Errorf("there is no server %q; did you mean %s? If not, add --new", name, near)
	}
	if !profiles.ValidName(name) {
		return usagef("%q cannot be a server's name; `stockade status` lists them", name)
	}
	if !isNew {
		c.err.errorf("no server called %s has been started yet; the first that is will get these settings", name)
	}
	return nil
}

func showEdit(t *terminal, verb string, edit supervisor.Edit) {
	changed := false
	for _, change := range edit.Changes {
		changed = changed || change.Changed
		switch {
		case change.Overruled != "":
			t.wrap("", "  ", sprintf("%s %s %s: %s", t.paint(yellow, "No effect on"), change.Setting, change.Value, whyOverruled(change)))
		case change.Changed:
			t.printf("%s %s %s\n", t.paint(green, "%s", verb), change.Setting, change.Value)
		default:
			t.printf("Already so: %s %s\n", change.Setting, change.Value)
		}
		if verb == "Granted" && (change.Setting == "read" || change.Setting == "write") && filepath.Base(change.Value) == ".git" {
			t.say("", "%s without the folder around it, git takes every file for deleted, and would commit that. Grant that folder too.", t.paint(yellow, "Warning:"))
		}
	}
	if changed {
		t.printf("Saved in %s\n", tilde(edit.File))
	}
}

func whyOverruled(change supervisor.Change) string {
	if change.Overruled == supervisor.FromFlags {
		return "the server's command line decides this. Change --" + change.Setting + " in your IDE's config."
	}
	if rule, ok := strings.CutPrefix(change.Overruled, "floor "); ok {
		return "the administrator's rule " + rule + " decides this."
	}
	return "it comes from " + change.Overruled + ". Grant another value instead."
}
