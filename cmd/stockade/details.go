package main

import (
	"cmp"
	"slices"
	"strings"

	"stockade/profiles"
	"stockade/sandbox"
	"stockade/supervisor"
)

// labelColumns is the width of the labels in a server's details.
const labelColumns = 13

func showOrigin(t *terminal, program string, pkg *supervisor.Package) {
	if pkg == nil || pkg.Name != program {
		t.field("  program", labelColumns, sprintf("%s", program))
	}
	if pkg != nil {
		t.field("  package", labelColumns, sprintf("%s %s", cmp.Or(pkg.Name, "version"), pkg.Version))
		t.field("  tree", labelColumns, t.paint(dim, "%.19s", pkg.Digest))
	}
}

func showSandbox(t *terminal, report sandbox.Report) {
	if report.Backend == sandbox.None {
		t.field("  sandbox", labelColumns, t.paint(red, "none:")+" filtered only, with all of your files and your network")
		return
	}
	if report.Backend == supervisor.RemoteBackend {
		t.field("  sandbox", labelColumns, "not needed: it runs elsewhere, and its messages are filtered")
		return
	}
	var enforced []string
	for _, layer := range report.Layers {
		if layer.Enforced {
			enforced = append(enforced, layer.Name)
		}
	}
	t.field("  sandbox", labelColumns, sprintf("%s: %s", t.paint(green, "%s", report.Backend), strings.Join(enforced, ", ")))
	for _, gap := range supervisor.Gaps(report) {
		t.field(t.paint(yellow, "  unenforced"), labelColumns, sprintf("%s: %s", strings.Join(gap.Layers, ", "), gap.Why))
	}
}

// showGrants prints what a confined server can reach.
func showGrants(t *terminal, report sandbox.Report, settings supervisor.Settings, named []string) {
	if report.Backend == sandbox.None {
		t.field("  reaches", labelColumns, t.paint(red, "all of your files and your network"))
		return
	}
	if report.Backend == supervisor.RemoteBackend {
		return
	}
	values := func(setting string, more ...string) (texts []string) {
		for _, v := range settings[setting] {
			texts = append(texts, tilde(v.Text))
		}
		for _, text := range more {
			texts = append(texts, tilde(text))
		}
		return slices.Compact(slices.Sorted(slices.Values(texts)))
	}
	row := func(label string, texts []string) {
		if len(texts) > 0 {
			t.field(sprintf("  %s", label), labelColumns, sprintf("%s", strings.Join(texts, ", ")))
		}
	}
	reads, writes := values("read", named...), values("write")
	if len(reads)+len(writes) == 0 {
		row("files", []string{"none of yours"})
	}
	row("reads", slices.DeleteFunc(reads, func(path string) bool { return slices.Contains(writes, path) }))
	row("writes", writes)
	row("network", []string{cmp.Or(strings.Join(values("net"), ", "), "none")})
	row("requests", values("allow_request"))
	row("variables", values("env"))
	showUnproven(t, settings)
}

// showUnproven warns that grants which look complete may not be.
func showUnproven(t *terminal, settings supervisor.Settings) {
	for _, values := range settings {
		for _, v := range values {
			if profiles.Unproven(v.Source) {
				t.field("  unproven", labelColumns, t.paint(yellow, "%s was never tried with its server, and may lack a grant", v.Source))
				return
			}
		}
	}
}
