package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"stockade/cmd/stockade/internal/wrapping"
	"stockade/interpose"
	"stockade/supervisor"
)

var statusCommand = command{
	name:    "status",
	usage:   []string{"[flags] [NAME]"},
	summary: "show what protects each server, and what needs you",
	about: "Shows whether each server runs, what confines it, what waits for your review and what was blocked. " +
		"With a NAME it adds that server's settings, and where each comes from.",
	example: "stockade status",
	servers: true,
	setup: func(flags *pflag.FlagSet) func(*call) error {
		asJSON := jsonFlag(flags)
		return withStore(nil, func(c *call, store *supervisor.Store) error { return status(c, store, *asJSON) })
	},
}

type statusReport struct {
	Version   int                 `json:"version"`
	Attention bool                `json:"attention"`
	Floor     string              `json:"floor"`
	Servers   []supervisor.Status `json:"servers"`
	// Unprotected counts the local servers in the user's IDE configs that run
	// outside a sandbox. It is left at 0 in a report on one server.
	Unprotected int `json:"unprotected"`
	// Unreadable lists the configs of which that cannot be told.
	Unreadable []wrapping.Fault `json:"unreadable_configs"`
}

func status(c *call, store *supervisor.Store, asJSON bool) error {
	names, err := c.servers(store)
	if err != nil {
		return err
	}
	report := statusReport{Version: jsonVersion, Floor: supervisor.FloorMode(), Servers: []supervisor.Status{}}
	report.Attention = report.Floor == "invalid"
	configs := machineOf(store).Known()
	for _, name := range names {
		st, err := store.Status(name)
		if err != nil {
			return unknownServer(store, name, err)
		}
		if unwrapped(st, configs) { // what it left on the disk still matters; what it waits for does not
			st.Secrets = st.Secrets[:0] // it has them all now
			st.Problems, st.Pending, st.Blocked, st.Paths, st.Attention = st.Problems[:0], st.Pending[:0], st.Blocked[:0], st.Paths[:0], len(st.Alerts) > 0
		}
		report.Servers, report.Attention = append(report.Servers, st), report.Attention || st.Attention
	}
	if len(c.args) > 0 {
		configs = &wrapping.Survey{Faults: []wrapping.Fault{}}
	}
	report.Unprotected, report.Unreadable = configs.Exposed(), configs.Faults
	if asJSON {
		return c.out.json(report)
	}
	showFloor(c.out, report.Floor)
	switch {
	case len(c.args) == 1:
		showServer(c.out, report.Servers[0])
	case len(names)+len(configs.Servers)+len(configs.Faults) == 0:
		c.out.say("", "No server has run under stockade yet, and none was found in your IDEs' configs. For a project's, run `stockade wrap FILE`.")
		return nil
	default:
		showTable(c.out, store, report.Servers, configs)
		showAllSecrets(c.out, report.Servers)
		showUnprotected(c.out, configs)
	}
	showNeeds(c.out, report)
	return nil
}

func showFloor(t *terminal, mode string) {
	if text, present := map[string]styled{
		"enforce": "The administrator's policy is in force.",
		"audit":   "The administrator's policy is in audit mode: it logs what it would refuse.",
		"invalid": t.paint(red, "The administrator's policy cannot be used, so no server starts:") + " see `stockade doctor`.",
	}[mode]; present {
		t.wrap("", "", text)
		t.printf("\n")
	}
}

func showServer(t *terminal, st supervisor.Status) {
	t.printf("%s\n", t.paint(bold, "%s", st.Name))
	state := styled("never started")
	if st.Running {
		state = liveState(t, st) + sprintf(" as process %s", strings.Trim(fmt.Sprint(st.PIDs), "[]"))
	} else if !st.LastStart.IsZero() {
		state = sprintf("stopped, last started %s", ago(st.LastStart))
	}
	t.field("  state", labelColumns, state)
	if st.Restarts > 0 || st.LastCause != "" {
		t.field("  restarts", labelColumns, sprintf("%d; last cause: %s", st.Restarts, cmp.Or(st.LastCause, "stopped by you, or for being idle")))
	}
	showOrigin(t, cmp.Or(st.Program, "unknown"), st.Package)
	if st.Sandbox != nil {
		showSandbox(t, *st.Sandbox)
	}
	showSecrets(t, st.Secrets)
	showLogin(t, st.Name, st.Login)
	var pinned []string
	for _, kind := range []interpose.Kind{interpose.KindTool, interpose.KindPrompt, interpose.KindTemplate} {
		if st.Pinned[kind] > 0 {
			pinned = append(pinned, count(st.Pinned[kind], string(kind)))
		}
	}
	if st.Pinned[interpose.KindInstructions] > 0 {
		pinned = append(pinned, "its instructions")
	}
	t.field("  pinned", labelColumns, sprintf("%s", cmp.Or(strings.Join(pinned, ", "), "nothing")))
	for _, warning := range st.Warnings {
		t.field(t.paint(yellow, "  warning"), labelColumns, sprintf("%s", warning))
	}
	for _, y := range st.Yielded {
		t.field("  withheld", labelColumns, sprintf("%s, which a review gave to %s; a --prefix would bring it back", y.Name, y.Owner))
	}
	for _, c := range st.Consents {
		span := "always"
		if !c.Until.IsZero() {
			span = "until " + c.Until.Local().Format("15:04")
		}
		if c.Resource != "" {
			span += ", in " + c.Resource
		}
		t.field("  allowed", labelColumns, sprintf("to act on what %s gave the model, %s", c.Source, span))
	}
	for _, b := range st.Blocked {
		if b.Ignored {
			t.field("  ignored", labelColumns, sprintf("%s, last blocked %s", strings.TrimSpace(b.Host+" "+b.Request), ago(b.Last)))
		}
	}
	showSettings(t, st.Settings)
}

func liveState(t *terminal, st supervisor.Status) styled {
	if st.State == "failed" {
		return t.paint(red, "failed")
	}
	return t.paint(green, "%s", st.State)
}

// showSettings has a row for each setting and source, and one for all the defaults.
func showSettings(t *terminal, settings supervisor.Settings) {
	t.printf("\n%s\n", t.paint(bold, "Settings"))
	const columns = 18
	var defaults []string
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		values := settings[key]
		var texts []string
		for i, v := range values {
			if v.Source == "default" {
				defaults = append(defaults, key+"="+v.Text)
				continue
			}
			texts = append(texts, tilde(v.Text))
			if lastOfSource := i+1 == len(values) || values[i+1].Source != v.Source; lastOfSource && key != "name" {
				t.field(sprintf("  %s", key), columns, sprintf("%s %s", strings.Join(texts, ", "), t.paint(dim, "(%s)", tilde(v.Source))))
				texts = nil
			}
		}
	}
	t.field("  defaults", columns, t.paint(dim, "%s", strings.Join(defaults, ", ")))
}
