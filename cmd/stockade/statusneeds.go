package main

import (
	"slices"
	"strings"

	"stockade/sandbox"
	"stockade/supervisor"
)

// showNeeds answers "does anything need me?", each thing with its command.
func showNeeds(t *terminal, report statusReport) {
	if !report.Attention && report.Unprotected+len(report.Unreadable) == 0 {
		t.printf("\n%s\n", t.paint(green, "Nothing needs you."))
	}
	const mostBlocks = 3
	shared := sharedProblems(report.Servers)
	for _, problem := range shared {
		t.printf("\n%s\n", t.paint(yellow, "Every server needs you"))
		t.say("  ", "%s", forPerson(problem))
	}
	for _, st := range report.Servers {
		st.Problems = slices.DeleteFunc(slices.Clone(st.Problems), func(problem string) bool { return slices.Contains(shared, problem) })
		if len(st.Problems)+len(st.Pending)+len(st.Alerts)+len(openBlocks(st.Blocked))+len(openPaths(st.Paths)) == 0 {
			continue
		}
		t.printf("\n%s\n", t.paint(yellow, "%s needs you", st.Name))
		for _, problem := range st.Problems {
			t.say("  ", "%s", forPerson(problem))
		}
		if slices.ContainsFunc(st.Problems, func(problem string) bool { return strings.HasPrefix(problem, "its last run") }) {
			t.printf("    stockade inspect %s --trace\n", st.Name)
		}
		for _, line := range pendingSummary(st.Pending) {
			t.say("  ", "%s", line)
		}
		for _, a := range st.Alerts {
			showAlert(t, a)
		}
		if len(st.Pending)+len(st.Alerts) > 0 {
			t.printf("    stockade review %s\n", st.Name)
		}
		paths := openPaths(st.Paths)
		for _, n := range paths[:min(len(paths), mostBlocks)] {
			showPath(t, n)
		}
		if len(paths) > 0 {
			t.printf("  To grant or dismiss %s:\n    stockade review %s\n", count(len(paths), "path"), st.Name)
		}
		blocks := openBlocks(st.Blocked)
		for _, b := range blocks[:min(len(blocks), mostBlocks)] {
			showBlock(t, b)
		}
		if len(blocks) > mostBlocks {
			t.printf("  and %s:\n    stockade review %s\n", count(len(blocks)-mostBlocks, "other host"), st.Name)
		}
	}
}

// sharedProblems returns what all of several servers report, as they do a damaged ledger.
func sharedProblems(servers []supervisor.Status) []string {
	if len(servers) < 2 {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(servers[0].Problems), func(problem string) bool {
		return slices.ContainsFunc(servers, func(st supervisor.Status) bool { return !slices.Contains(st.Problems, problem) })
	})
}

// pendingSummary words what waits, in a line for each reason.
func pendingSummary(items []supervisor.Item) (lines []styled) {
	const mostNames = 4
	names := map[string][]string{}
	var order []string
	for _, item := range items {
		what := headline(item)
		if names[what] == nil {
			order = append(order, what)
		}
		names[what] = append(names[what], string(clip(item.Name, 64)))
	}
	for _, what := range order {
		lines = append(lines, sprintf("%s", strings.TrimSuffix(what+": "+someOf(names[what], mostNames), ": ")))
	}
	return lines
}

func openBlocks(blocks []supervisor.Block) []supervisor.Block {
	return slices.DeleteFunc(slices.Clone(blocks), func(b supervisor.Block) bool { return b.Ignored })
}

func showBlock(t *terminal, b supervisor.Block) {
	if showRefusal(t, b) {
		return
	}
	if b.Grant == "" {
		t.say("  ", "blocked %s: %s (%s), which no grant would let through", ago(b.Last), b.Host, b.Reason)
		return
	}
	why := ""
	if b.Reason == sandbox.BlockedPrivate {
		why = ", which leads to an address that is not public"
	}
	t.say("  ", "blocked %s: %s%s", ago(b.Last), b.Host, why)
	t.printf("    %s\n", b.Grant)
}

func showAlert(t *terminal, a supervisor.Alert) {
	t.wrap("  ", "    ", sprintf("%s %s: %s", t.paint(red, "alert"), ago(a.Time), a.Message))
}
