package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"stockade/cmd/stockade/internal/report"
	"stockade/cmd/stockade/internal/wrapping"
	"stockade/supervisor"
)

// showTable has a row for each server that was started, or is wrapped and waits for that.
func showTable(t *terminal, store *supervisor.Store, servers []supervisor.Status, configs *wrapping.Survey) {
	servers = slices.Clone(servers)
	for _, s := range configs.Servers {
		known := slices.ContainsFunc(servers, func(st supervisor.Status) bool { return st.Name == s.Name })
		if s.Wrapped() && s.Name != "" && !known {
			servers = append(servers, supervisor.Status{Name: s.Name})
		}
	}
	if len(servers) == 0 {
		t.printf("No server runs under stockade yet.\n")
		return
	}
	slices.SortFunc(servers, func(a, b supervisor.Status) int { return strings.Compare(a.Name, b.Name) })

	rows := [][]styled{{"SERVER", "STATE", "SANDBOXED", "TOOLS", "GRANTS"}}
	var notes []styled
	for _, st := range servers {
		state, confined, tools, access := styled("stopped"), t.paint(green, "yes"), styled("-"), grantSummary(st.Settings)
		if st.Enrolled {
			offered, withheld := report.CountTools(store.Dossier(context.Background(), st.Name, nil))
			if tools = sprintf("%d", offered); withheld > 0 {
				tools += t.paint(yellow, " +%d withheld", withheld)
			}
		}
		switch {
		case st.Running:
			if state = liveState(t, st); st.Restarts > 0 {
				state += sprintf(" (%s)", count(st.Restarts, "restart"))
			}
		case unwrapped(st, configs):
			state, tools, st.Sandbox = t.paint(red, "unwrapped"), "-", nil
		case st.LastStart.IsZero():
			state = "not started"
		case len(st.Problems) > 0:
			state = t.paint(red, "failed")
		}
		switch {
		case st.Sandbox == nil:
			confined, access = "-", "-"
		case st.Sandbox.Backend == supervisor.RemoteBackend:
			confined = t.paint(green, "remote")
		case !st.Sandboxed:
			confined, access = t.paint(red, "no"), "everything"
			notes = append(notes, "no: filtered only, with all of your files and your network.")
		default:
			for _, gap := range supervisor.Gaps(*st.Sandbox) {
				confined = t.paint(green, "yes") + t.paint(yellow, "*")
				notes = append(notes, sprintf("* Sandboxed, but with %s: %s; see `stockade doctor`.", gap.Lack(), gap.Why))
			}
		}
		rows = append(rows, []styled{sprintf("%s", st.Name), state, confined, tools, sprintf("%s", access)})
	}
	t.table(rows)
	for i, note := range slices.Compact(slices.Sorted(slices.Values(notes))) {
		if i == 0 {
			t.printf("\n")
		}
		t.wrap("", "  ", note)
	}
}

// unwrapped reports whether a server is stopped, and its entry no longer starts stockade.
func unwrapped(st supervisor.Status, configs *wrapping.Survey) bool {
	entries := slices.DeleteFunc(slices.Clone(configs.Servers), func(s *wrapping.Server) bool { return s.Name != st.Name })
	return !st.Running && len(entries) > 0 && !slices.ContainsFunc(entries, (*wrapping.Server).Wrapped)
}

// grantSummary names a grant that is the only one of its kind, and counts the others.
func grantSummary(settings supervisor.Settings) string {
	var parts []string
	for _, g := range []struct{ setting, verb, noun string }{{"net", "", "host"}, {"write", "writes ", "path"}, {"read", "reads ", "path"}} {
		switch values := settings[g.setting]; len(values) {
		case 0:
		case 1:
			parts = append(parts, g.verb+tilde(values[0].Text))
		default:
			parts = append(parts, g.verb+count(len(values), g.noun))
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "no files, no network")
}

// showUnprotected lists the entries that no sandbox of ours confines, by reason.
func showUnprotected(t *terminal, survey *wrapping.Survey) {
	groups := []struct {
		status wrapping.Status
		why    string
	}{
		{wrapping.Unwrapped, "not wrapped"}, {wrapping.Moved, "binary moved"}, {wrapping.Unwrappable, "cannot wrap"},
		{wrapping.FilterOnly, "filter only"}, {wrapping.Container, "container"}, {wrapping.Remote, "remote"},
	}
	title := t.paint(yellow, "Not protected")
	if n := survey.Exposed(); n > 0 {
		title = t.paint(red, "Not protected: %s in your IDEs' configs", count(n, "local server"))
	}
	const columns = 16
	for _, group := range groups {
		var names, next []string
		for _, s := range survey.Servers {
			if s.Status == group.status {
				names = append(names, fmt.Sprintf("%s (%s)", clip(s.Key, 32), s.Entry.File.Host.Name))
				next = append(next, nextStep(s))
			}
		}
		if len(names) == 0 {
			continue
		}
		if title != "" {
			t.printf("\n%s\n", title)
			title = ""
		}
		t.field(sprintf("  %s", group.why), columns, sprintf("%s", someOf(names, 6)))
		for _, command := range slices.Compact(slices.Sorted(slices.Values(next))) {
			if command != "" {
				t.printf("%s%s\n", pad("", columns), t.paint(bold, "%s", command))
			}
		}
	}
	for _, fault := range survey.Faults {
		t.printf("\n")
		t.wrap("", "  ", sprintf("%s %s: %s", t.paint(red, "Cannot read"), tilde(fault.File), fault.Error))
	}
}

// nextStep returns the command that wraps an entry, or says why it cannot be.
func nextStep(s *wrapping.Server) string {
	switch {
	case s.Status == wrapping.Remote: // only a hint: some providers admit no client but the host
		return "wrap's --remote takes these in"
	case s.Status != wrapping.Unwrapped && s.Status != wrapping.Moved && s.Status != wrapping.Unwrappable:
		return ""
	case s.Entry.File.Discovered:
		return "stockade wrap"
	}
	return "stockade wrap " + supervisor.CommandLine(s.File)
}
