package supervisor

import (
	"os"
	"strings"
	"time"

	"stockade/interpose"
	"stockade/profiles"
	"stockade/sandbox"
	"stockade/supervisor/internal/audit"
	"stockade/supervisor/internal/launches"
)

// started logs a start.
func (l *launch) started(srv server) {
	start := audit.Record{Event: audit.Start, Reason: "run", Subject: l.target.Program.Identity, Message: l.grants()}
	l.lastStart, start.Digest = time.Now().UTC(), l.target.Facts.Digest
	if p := l.target.Package; p != nil {
		start.PackageVersion, start.Digest = p.Version, p.Digest
	}
	if !l.hosted {
		start.Reason = "inspect"
	}
	l.journal.add(start)
	l.journal.unenforced(*srv.report())
	l.watch.notePaths(srv.flawedGrants())
	if l.programChanged {
		l.journal.tell(audit.Record{
			Event: string(interpose.Held), Reason: "program_changed", Subject: l.target.Program.Identity,
			Message: "another program is enrolled under this name, so this one gets neither its HOME nor its stored grants; see `stockade review " + l.name + "`",
		})
	}
}

// grants sums up the plan for the log, with the names of variables only.
func (l *launch) grants() string {
	parts := []string{"backend=" + l.plan.Backend}
	for _, word := range []string{"read", "write", "net", "publish", "env", "secret", "allow-request"} {
		for _, v := range l.spec.Settings.Values(word) {
			parts = append(parts, word+"="+withoutValue(word, v.Text))
		}
	}
	return strings.Join(parts, " ")
}

// withoutValue cuts a granted variable down to its name.
func withoutValue(setting, text string) string {
	if setting == "env" {
		text, _, _ = strings.Cut(text, "=")
	}
	return text
}

// remember stores the launch for status and for inspect by name. Given a
// listing, it shows as live until that ends.
func (l *launch) remember(report *sandbox.Report, problem string, life launches.Life, listing *launches.Listing) {
	if l.name == "" || l.Rehearsal {
		return
	}
	record := launches.Launch{
		Name: l.name, Time: l.began, Started: l.lastStart, PID: os.Getpid(), Hosted: l.hosted,
		Command: MaskCommand(l.Command), Named: l.plan.Named, Dir: l.Dir, Flags: masked(l.Flags.Set),
		ProfileChoice: l.spec.Profile.Choice, ProfileSource: l.spec.Profile.Source, Profile: masked(l.spec.Profile.Set),
		Sandbox: report, Warnings: l.watch.warned(), Problem: l.journal.scrub(problem), Life: life,
	}
	if l.plan.Backend != "" {
		record.Secrets = l.secrets()
	}
	if t := l.target; t != nil {
		record.Program, record.Package, record.Facts = t.Program.Identity, t.Package, t.Facts
		record.Run = masked(t.RunSettings())
	}
	for _, name := range l.spec.Settings.Env {
		if _, set := l.inputs.Host[name]; set {
			record.Passed = append(record.Passed, name)
		}
	}
	if err := l.store.launches.Record(record, listing); err != nil {
		l.store.stderr.Say("`stockade status` will not show this start: " + err.Error())
	}
}

func masked(set map[string][]string) map[string][]string {
	out := map[string][]string{}
	for name, values := range set {
		if out[name] = values; name == "env" || name == "sampling-endpoint" {
			out[name] = profiles.Mask(values)
		} else if name == "secret" { // the value itself may stand there by mistake
			out[name] = nil
			for _, value := range values {
				out[name] = append(out[name], profiles.Mask([]string{"--secret", value})[1])
			}
		}
	}
	return out
}
