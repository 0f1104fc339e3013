package main

import (
	"errors"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"stockade/cmd/stockade/internal/wrapping"
	"stockade/supervisor"
)

var uninstallCommand = command{
	name:    "uninstall",
	usage:   []string{"[flags] [FILE...]"},
	summary: "unwrap everything, and delete all that stockade stored",
	about: "Unwraps every config that stockade knows, and each FILE. Then it deletes servers' own data, fetched packages, backups, secrets, logins, pins, the log " +
		"and your settings. It lists all that first, and asks. Your keys, manifests and Rego stay, and so does the program. Quit your IDEs first.",
	example: "stockade uninstall --dry-run",
	setup: func(flags *pflag.FlagSet) func(*call) error {
		e := editFlags(flags, "do not ask")
		return func(c *call) error { return e.run(c, false, e.uninstall) }
	},
}

func (e *editing) uninstall() error {
	e.survey = machineOf(e.store).Known(e.args...)
	if err := e.survey.PlanUnwrap(); err != nil {
		return err
	}
	shown := e.store.Belongings()
	e.stored = shown
	showSurvey(e.out, e.survey)
	showBelongings(e.out, "To be deleted", shown)
	showKept(e.out, shown)
	if *e.asJSON && !*e.dryRun {
		showBelongings(e.err, "To be deleted", shown)
	}
	if *e.dryRun {
		e.out.printf("Nothing was changed.\n")
		return e.finish(true)
	}
	if err := e.store.Idle(); err != nil {
		return errors.New("nothing was changed: " + err.Error())
	}
	if err := refuseWhileWatched(); err != nil {
		return err
	}
	question := styled("Delete all this for good?")
	if n := len(e.survey.Planned()); n > 0 {
		question = sprintf("Unwrap %s, and delete all this for good?", count(n, "server"))
	}
	if err := e.confirm(question); err != nil {
		return err
	}
	e.written = e.survey.Write()
	// A server that is still wrapped needs its data, and a config that was not read may hold one.
	if len(e.survey.Faults) > 0 || slices.ContainsFunc(e.survey.Servers, (*wrapping.Server).Wrapped) {
		e.err.errorf("nothing was deleted, since not every config could be unwrapped: put that right, and run this again")
		return e.finish(false)
	}
	err := e.store.Erase(shown)
	e.stored = e.store.Belongings()
	for i := range e.written {
		e.written[i].Backup = ""
	}
	if err != nil {
		e.err.errorf("%v", err)
	}
	done := !slices.ContainsFunc(e.stored, func(b supervisor.Belonging) bool { return b.Kind != supervisor.Foreign })
	if done {
		e.out.say("", "%s Last, remove the program, %s, in the way that you installed it.", e.out.paint(green, "Unwrapped and deleted."), tilde(ownPath()))
	} else {
		showBelongings(e.out, "Not deleted", e.stored)
	}
	return e.finish(done)
}

// showBelongings has a row for each server's data, and one for each other kind.
func showBelongings(t *terminal, title string, all []supervisor.Belonging) {
	t.printf("%s\n", t.paint(bold, "%s", title))
	row := func(bytes int64, text styled) { t.field(sprintf("%9s", size(bytes)), 11, text) }
	for _, b := range all {
		if b.Kind == supervisor.ServerData {
			row(b.Bytes, sprintf("%s %s", t.paint(yellow, "the data of %s:", filepath.Base(b.Path)), tilde(b.Path)))
		}
	}
	for _, group := range []struct{ kind, what string }{
		{supervisor.Packages, "fetched packages"}, {supervisor.Backups, "backups of your IDEs' configs, with any tokens in them"},
		{supervisor.AuditLog, "the audit log"}, {supervisor.Records, "pins and other records"}, {supervisor.Preference, "your settings and grants"},
		{supervisor.Keystore, "stored secrets and logins, also those in the keyring"},
	} {
		var bytes int64
		var place string
		for _, b := range all {
			if b.Kind != group.kind {
				continue
			}
			if bytes += b.Bytes; place == "" {
				place = b.Path
			}
			for !strings.HasPrefix(b.Path+"/", place+"/") {
				place = filepath.Dir(place)
			}
		}
		if bytes > 0 {
			row(bytes, sprintf("%s: %s", group.what, t.paint(dim, "%s", tilde(place))))
		}
	}
	t.printf("\n")
}

func showKept(t *terminal, all []supervisor.Belonging) {
	kept := slices.DeleteFunc(slices.Clone(all), func(b supervisor.Belonging) bool { return b.Kind != supervisor.Foreign })
	if len(kept) == 0 {
		return
	}
	t.printf("%s\n", t.paint(bold, "Yours, and so kept"))
	for _, b := range kept {
		t.printf("  %s\n", tilde(b.Path))
	}
	t.printf("\n")
}

const watchUnit = "stockade-wrap.path"

// refuseWhileWatched is for uninstall, which deletes the notes that keep that unit from wrapping everything again.
func refuseWhileWatched() error {
	if exec.Command("systemctl", "--user", "--quiet", "is-active", watchUnit).Run() == nil {
		return errors.New("nothing was changed, since " + watchUnit + " would wrap your servers again: first run `systemctl --user mask --now " + watchUnit + "`")
	}
	return nil
}
