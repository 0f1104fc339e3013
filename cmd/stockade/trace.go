package main

import (
	"slices"

	"stockade/sandbox"
	"stockade/supervisor"
)

func showTrace(t *terminal, trace *supervisor.Trace) {
	t.printf("\n%s\n", t.paint(bold, "Refused"))
	if len(trace.Files)+len(trace.Hosts)+len(trace.Commands)+len(trace.AddOns) == 0 {
		t.say("  ", "Nothing. Add --call to see what a tool needs.")
	}
	for _, command := range trace.Commands {
		t.field("  run", labelColumns, sprintf("%s (not on its PATH)", command))
	}
	for _, name := range trace.AddOns {
		t.field("  load", labelColumns, sprintf("the native add-on of %s (its install script builds it, and was not run)", name))
	}
	for _, group := range byGrant(trace.Files) {
		file, note := group[0], whyNotProposed(t, group[0].Why)
		if len(group) > 1 {
			note = sprintf("and %d more in %s", len(group)-1, file.Grant)
		}
		label := styled("  read")
		if file.Write {
			label = "  write"
		}
		t.field(label, labelColumns, sprintf("%s %s", file.Path, note))
	}
	for _, host := range trace.Hosts {
		t.field("  connect", labelColumns, sprintf("%s %s", host.Host, whyNotProposed(t, trace.Unneeded[host.Host])))
	}
	if trace.Grant != "" {
		t.printf("\nThe server chose these, so keep only what its job needs:\n  %s\n", trace.Grant)
	}
}

// byGrant groups the files that one grant would cover.
func byGrant(files []sandbox.Denial) (groups [][]sandbox.Denial) {
	for _, file := range files {
		i := slices.IndexFunc(groups, func(group []sandbox.Denial) bool {
			return file.Grant != "" && group[0].Grant == file.Grant && group[0].Write == file.Write
		})
		if i < 0 {
			i, groups = len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], file)
	}
	return groups
}

func whyNotProposed(t *terminal, why string) styled {
	note := map[string]struct {
		colour style
		text   string
	}{
		sandbox.WhySecret:        {red, "(warning: a secret, so no grant is proposed)"},
		sandbox.WhyRunLater:      {red, "(warning: it would run outside the sandbox, so no grant is proposed)"},
		sandbox.WhyOwn:           {yellow, "(in stockade's own folders, which cannot be granted; have the server save elsewhere)"},
		sandbox.WhyTooWide:       {yellow, "(its folder is too wide to propose; make the file first, or have the server save elsewhere)"},
		sandbox.WhySystem:        {yellow, "(a system folder, so no grant is proposed)"},
		sandbox.WhyCache:         {yellow, "(a cache that your own builds trust, so no grant is proposed; have the server keep one in its HOME)"},
		supervisor.HostTelemetry: {dim, "(telemetry, so no grant is proposed)"},
		supervisor.HostStored:    {dim, "(not needed, if your own copies of its packages will do)"},
	}[why]
	return t.paint(note.colour, "%s", note.text)
}
