package main

import (
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"stockade/supervisor"
)

var policyCommand = command{
	name:    "policy",
	usage:   []string{"check [flags] [PATH...]"},
	summary: "check a policy, and try it before it ships",
	about: "Reads each PATH: Rego, a policy.toml, or a folder of them. With none it reads what the administrator and the user have installed. " +
		"It then shows the decision on each input, and exits 1 if any is refused. It changes nothing.",
	example: "stockade policy check --log",
	setup: func(flags *pflag.FlagSet) func(*call) error {
		var trial supervisor.PolicyTrial
		flags.StringArrayVar(&trial.Inputs, "input", nil, "try the JSON inputs in this `FILE`")
		flags.BoolVar(&trial.Log, "log", false, "try the requests in the audit log, without their arguments")
		asJSON := jsonFlag(flags)
		return func(c *call) error {
			if len(c.args) == 0 || c.args[0] != "check" {
				return usagef("the one thing to do with a policy is `stockade policy check`")
			}
			store, err := openStore()
			if err != nil {
				return err
			}
			ctx, stop := untilSignal()
			defer stop()
			trial.Paths = c.args[1:]
			report, err := store.CheckPolicy(ctx, trial)
			if err != nil {
				return err
			}
			refused := slices.ContainsFunc(report.Cases, func(c supervisor.PolicyCase) bool { return c.Denied() || c.Error != "" })
			return c.out.result(*asJSON, report, !refused, func() { showPolicyReport(c.out, report) })
		}
	},
}

func showPolicyReport(t *terminal, report supervisor.PolicyReport) {
	if len(report.Files) == 0 {
		t.say("", "There is no Rego to check. It goes in ~/.config/stockade/policy.d, in files that end in .rego.")
	}
	for _, file := range report.Files {
		t.printf("%s %s\n", t.paint(green, "compiles"), file)
	}
	for _, warning := range report.Warnings {
		t.field(t.paint(yellow, "warning"), 9, sprintf("%s", warning))
	}
	for _, c := range report.Cases {
		colour, from := map[string]style{"allow": green, "ask": yellow, "deny": red, "error": red}[c.Verdict], c.From
		if c.Times > 1 {
			from += ", " + string(sprintf("%d times", c.Times))
		}
		t.field(t.paint(colour, "%s", c.Verdict), 9, sprintf("%s (%s)", strings.TrimSpace(c.Method+" "+c.Subject), from))
		why := slices.Concat(c.Deny, c.Ask, []string{c.Error})
		if c.Unallowed {
			why = append(why, "no rule allows it")
		}
		for _, line := range why {
			if line != "" {
				t.say("           ", "%s", line)
			}
		}
	}
}
