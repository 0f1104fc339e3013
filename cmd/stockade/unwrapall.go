package main

import (
	"encoding/json"
	"errors"
	"os"
	"slices"

	"stockade/cmd/stockade/internal/accounts"
	"stockade/cmd/stockade/internal/wrapping"
	"stockade/supervisor"
)

// An unwrapping is how one account fared. All but its name is that account's word.
type unwrapping struct {
	Account string `json:"account"`
	OK      bool   `json:"ok"`
	Error   string `json:"error,omitempty"`
	Servers []struct {
		File   string          `json:"file"`
		Entry  string          `json:"entry"`
		Status wrapping.Status `json:"status"`
		Reason string          `json:"reason,omitempty"`
	} `json:"servers,omitempty"`
	Faults []wrapping.Fault `json:"faults,omitempty"`
}

// unwrapAccounts has each account unwrap its own files, with its own privileges.
func (e *editing) unwrapAccounts(c *call, check bool) error {
	if os.Geteuid() != 0 || len(c.args) > 0 {
		return usagef("--all-accounts is for root, and takes no FILE")
	}
	mode := "--yes"
	if e.call, e.out = c, c.out; check {
		mode = "--check"
	} else if *e.dryRun {
		mode = "--dry-run"
	} else if *e.asJSON && !*e.yes {
		return usagef("with --json nothing can be asked, so pass --yes or --dry-run")
	} else if err := e.confirm("Unwrap the servers of every account?"); err != nil {
		return err
	}
	ctx, stop := untilSignal()
	defer stop()
	users, err := accounts.List(ctx)
	if err != nil {
		return err
	}
	all := accounts.Each(users, func(user accounts.Account) (u unwrapping) {
		answer, err := user.Run(ctx, "unwrap", "--all", "--json", mode)
		if err == nil && (len(answer) > 1<<20 || json.Unmarshal(answer, &u) != nil) {
			u, err = unwrapping{}, errors.New("its answer cannot be read")
		}
		if u.Account, u.Error = user.Name, ""; err != nil {
			u.Error = err.Error()
		} else if !user.Login && len(u.Servers) == 0 && len(u.Faults) == 1 && u.Faults[0].File == user.Home { // a service has no home to speak of
			u.OK, u.Faults = true, nil
		}
		return u
	})
	all = slices.DeleteFunc(all, func(u unwrapping) bool { return u.OK && len(u.Servers) == 0 })
	ok := !slices.ContainsFunc(all, func(u unwrapping) bool { return !u.OK })
	return c.out.result(*e.asJSON, struct {
		Version  int          `json:"version"`
		OK       bool         `json:"ok"`
		Accounts []unwrapping `json:"accounts"`
	}{jsonVersion, ok, all}, ok, func() { showUnwrappings(c.out, all) })
}

func showUnwrappings(t *terminal, all []unwrapping) {
	if len(all) == 0 {
		t.printf("No account has a wrapped server.\n")
	}
	for _, u := range all {
		t.printf("%s\n", t.paint(bold, "%s", u.Account))
		for _, s := range u.Servers {
			state := t.paint(green, "unwrapped")
			if (&wrapping.Server{Status: s.Status}).Wrapped() {
				state = t.paint(yellow, "wrapped") + sprintf(" %s", s.Reason)
			}
			t.wrap("  ", "    ", sprintf("%s in %s: %s", s.Entry, s.File, state))
		}
		for _, fault := range u.Faults {
			t.wrap("  ", "    ", sprintf("%s %s: %s", t.paint(red, "left alone:"), fault.File, fault.Error))
		}
		if u.Error != "" {
			t.wrap("  ", "    ", sprintf("%s %s", t.paint(red, "failed:"), u.Error))
		}
	}
}

// unwrapAll is for an account that may never have used stockade, and then makes nothing in its HOME.
func (e *editing) unwrapAll(c *call, check bool) error {
	store, err := supervisor.OpenToRead(os.Getenv("HOME"))
	if err != nil {
		return err
	}
	survey := machineOf(store).Known(c.args...)
	if err := survey.PlanUnwrap(); err != nil {
		return err
	}
	if _, err := os.Stat(store.Home() + "/."); err != nil {
		survey.Faults = []wrapping.Fault{{File: store.Home(), Error: "it cannot be entered: " + errors.Unwrap(err).Error()}}
	}
	if len(survey.Servers) > 0 {
		c.args = append(c.args, survey.Files()...)
		return e.run(c, check, func() error { return e.unwrap(check) })
	}
	if e.call, e.survey, e.written = c, survey, []wrapping.Written{}; !*e.asJSON {
		c.out.printf("No server is wrapped.\n")
	}
	return e.finish(true)
}
