package main

import (
	"errors"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"golang.org/x/term"

	"stockade/internal/files"
	"stockade/supervisor"
)

var secretCommand = command{
	name:    "secret",
	usage:   []string{"set [flags] NAME", "list [flags]", "remove NAME"},
	summary: "keep tokens out of your IDEs' configs",
	about: "Keeps named values in the desktop's keyring or, without one, in a file that only you can read. " +
		"`set` asks for the value, or reads it from stdin. Nothing prints a value again.",
	example: "stockade secret list",
	setup: func(flags *pflag.FlagSet) func(*call) error {
		place, asJSON := placeFlag(flags), jsonFlag(flags)
		return withStore(checkSecretLine, func(c *call, store *supervisor.Store) error {
			switch c.args[0] {
			case "set":
				return setSecret(c, store, *place, *asJSON)
			case "remove":
				if err := store.RemoveSecret(c.args[1]); err != nil {
					return err
				}
				return c.out.result(*asJSON, struct{}{}, true, func() { c.out.printf("Removed %s.\n", c.args[1]) })
			}
			all, err := store.StoredSecrets()
			if err != nil {
				return err
			}
			return c.out.result(*asJSON, all, true, func() { showStoredSecrets(c.out, all) })
		})
	},
}

func checkSecretLine(c *call) error {
	switch {
	case len(c.args) == 1 && c.args[0] == "list":
		return nil
	case len(c.args) > 2 && c.args[0] == "set":
		return usagef("give only the name: the value goes on stdin, since other users can read a command line")
	case len(c.args) != 2 || c.args[0] != "set" && c.args[0] != "remove":
		return usagef("say set NAME, list or remove NAME")
	}
	if err := supervisor.CheckSecretName(c.args[1]); err != nil {
		return usageError{err}
	}
	return nil
}

func placeFlag(flags *pflag.FlagSet) *supervisor.Place {
	var place supervisor.Place
	flags.Func("store", "where to keep it: `keyring|file`", func(value string) error {
		if place = supervisor.Place(value); place != supervisor.InKeyring && place != supervisor.InFile {
			return errors.New("say keyring or file")
		}
		return nil
	})
	return &place
}

// describePlace completes "It lies in".
func describePlace(place supervisor.Place, file string) string {
	if place == supervisor.InKeyring {
		return "the desktop's keyring"
	}
	return tilde(file) + ", which only you can read"
}

func setSecret(c *call, store *supervisor.Store, place supervisor.Place, asJSON bool) error {
	name := c.args[1]
	value, err := readSecret(c.err, name)
	if err != nil {
		return err
	} else if value == "" {
		return errors.New("the value is empty, so nothing was stored")
	}
	if place, err = store.SetSecret(name, value, place); err != nil {
		return err
	}
	stored := struct {
		Name  string           `json:"name"`
		Place supervisor.Place `json:"place"`
	}{name, place}
	return c.out.result(asJSON, stored, true, func() {
		c.out.say("", "Stored %s in %s.", name, describePlace(place, store.SecretsFile()))
	})
}

// readSecret drops the line ending that echo and editors add.
func readSecret(t *terminal, name string) (string, error) {
	stdin := int(os.Stdin.Fd())
	before, err := term.GetState(stdin)
	if err != nil {
		const slack = 8 // a byte order mark and a line ending
		data, err := io.ReadAll(io.LimitReader(os.Stdin, 2*supervisor.MaxSecret+slack))
		return strings.TrimRight(string(files.UTF8(data)), "\r\n"), err
	}
	ctx, stop := untilSignal()
	defer stop()
	t.printf("Value of %s (not shown): ", name)
	defer t.printf("\n")
	var typed []byte
	done := make(chan struct{})
	go func() {
		defer close(done)
		typed, err = term.ReadPassword(stdin)
	}()
	select {
	case <-done:
		return string(typed), err
	case <-ctx.Done(): // Ctrl-C would otherwise leave the echo off
		return "", errors.Join(errors.New("nothing was stored"), term.Restore(stdin, before))
	}
}

func showStoredSecrets(t *terminal, all []supervisor.StoredSecret) {
	if len(all) == 0 {
		t.say("", "No secret is stored. Add one with `stockade secret set NAME`.")
	}
	width := 0
	for _, e := range all {
		width = max(width, len(e.Name))
	}
	for _, e := range all {
		t.printf("%s  %s  set %s\n", pad(sprintf("%s", e.Name), width), pad(sprintf("%s", e.Place), 7), e.Changed.Local().Format(time.DateOnly))
	}
}
