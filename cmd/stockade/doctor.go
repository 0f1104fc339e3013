package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"stockade/cmd/stockade/internal/wrapping"
	"stockade/supervisor"
)

var doctorCommand = command{
	name:    "doctor",
	usage:   []string{"[flags]"},
	summary: "check that the sandbox starts, and say why not",
	about: "Starts a real sandbox and reports each of its layers, then checks your settings, the ledger, the audit log and the wrapped configs. " +
		"Each problem comes with its cause and a fix. It exits with 1 if a check fails, and with 0 if protection is only weaker.",
	example: "stockade doctor",
	setup: func(flags *pflag.FlagSet) func(*call) error {
		repair := flags.Bool("repair", false, "discard altered packages; rebuild a damaged ledger, and send every server to review")
		asJSON := jsonFlag(flags)
		return withStore(noArguments, func(c *call, store *supervisor.Store) error { return doctor(c.out, store, *repair, *asJSON) })
	},
}

type doctorReport struct {
	Version  int                `json:"version"`
	Stockade string             `json:"stockade"`
	OK       bool               `json:"ok"`
	Checks   []supervisor.Check `json:"checks"`
	Repaired []string           `json:"repaired,omitempty"`
}

func doctor(t *terminal, store *supervisor.Store, repair, asJSON bool) (err error) {
	report := doctorReport{Version: jsonVersion, Stockade: buildVersion()}
	if repair {
		if report.Repaired, err = store.Repair(); err != nil {
			return err
		}
	}
	ctx, stop := untilSignal()
	defer stop()
	report.Checks = append(store.Doctor(ctx), checkConfigs(machineOf(store).Known()))
	report.OK = !hasCheck(report.Checks, supervisor.Broken)
	return t.result(asJSON, report, report.OK, func() { showDoctor(t, report) })
}

func hasCheck(checks []supervisor.Check, status supervisor.Health) bool {
	return slices.ContainsFunc(checks, func(c supervisor.Check) bool { return c.Status == status })
}

func showDoctor(t *terminal, report doctorReport) {
	colours := map[supervisor.Health]style{supervisor.Healthy: green, supervisor.Weaker: yellow, supervisor.Broken: red}
	var fixes []string
	fixed := map[string][]string{}
	for _, check := range report.Checks {
		label := pad(t.paint(colours[check.Status], "%s", check.Status), 6) + sprintf("%s", check.Name)
		for line := range strings.SplitSeq(check.Detail, "\n") {
			t.field(label, 18, sprintf("%s", line))
			label = ""
		}
		if check.Fix != "" && fixed[check.Fix] == nil {
			fixes = append(fixes, check.Fix)
		}
		fixed[check.Fix] = append(fixed[check.Fix], check.Name)
	}
	for _, fix := range fixes {
		t.printf("\n%s\n", t.paint(bold, "To fix %s:", strings.Join(fixed[fix], ", ")))
		t.prose("  ", fix)
	}
	t.printf("\n")
	if len(report.Repaired) > 0 {
		t.say("", "The ledger was rebuilt. Start %s, then approve what each offers with `stockade review`.", strings.Join(report.Repaired, ", "))
	}
	switch {
	case !report.OK:
		t.printf("%s\n", t.paint(red, "Something needs fixing."))
	case hasCheck(report.Checks, supervisor.Weaker):
		t.printf("Servers can run here, with the gaps above.\n")
	default:
		t.printf("%s\n", t.paint(green, "All is well."))
	}
}

// checkConfigs is doctor's look at the entries that start stockade.
func checkConfigs(survey *wrapping.Survey) supervisor.Check {
	check := supervisor.Check{Name: "configs", Status: supervisor.Healthy}
	var wrapped int
	var details, fixes []string
	for _, s := range survey.Servers {
		if s.Wrapped() {
			wrapped++
		}
		if s.Status == wrapping.Moved {
			details = append(details, fmt.Sprintf("%s starts %s, which is not there", tilde(s.File), s.Entry.Argv[0]))
			fixes = append(fixes, "  stockade wrap "+supervisor.CommandLine(s.File))
		}
	}
	for _, fault := range survey.Faults {
		details = append(details, tilde(fault.File)+": "+fault.Error)
	}
	check.Detail = strings.Join(slices.Compact(details), "\n")
	switch {
	case fixes != nil:
		check.Status, check.Cause = supervisor.Broken, "binary_moved"
		check.Fix = "stockade has moved. Point the entries at this one:\n" + strings.Join(slices.Compact(fixes), "\n")
	case details != nil:
		check.Status, check.Cause, check.Fix = supervisor.Weaker, "config_unreadable", "Correct the file: until then, stockade cannot tell whether its servers are protected."
	default:
		check.Detail = count(wrapped, "wrapped server")
	}
	return check
}
