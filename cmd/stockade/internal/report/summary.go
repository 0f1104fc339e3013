package report

import (
	"slices"

	"stockade/cmd/stockade/internal/wrapping"
)

// mostKinds keeps the summary to one screen.
const mostKinds = 4

// summary says how things stand, what is worst, and what to do about it.
func (r *Report) summary(p *page) {
	p.line("# MCP threat model for %s", r.User)
	protected := 0
	for _, s := range r.Trust.Servers {
		if s.Status == wrapping.Protected {
			protected++
		}
	}
	p.para("**%d of %s sandboxed and filtered. Findings: %d high, %d medium, %d low.**", protected, count(len(r.Trust.Servers), "server"), r.Count(High), r.Count(Medium), r.Count(Low))
	for _, lack := range r.lacks {
		p.line("%s", lack)
	}

	kinds := r.worst()
	if len(kinds) == 0 {
		p.para("Nothing is of high or medium severity.")
	} else {
		p.line("")
	}
	for _, alike := range kinds[:min(len(kinds), mostKinds)] {
		f, more := alike[0], Text("")
		if len(alike) > 1 {
			more = say(" and %d like it", len(alike)-1)
		}
		p.line("- **%s**: %s (%s%s)", Text(f.Severity), f.Title, Text(f.Ref), more)
	}
	if more := len(kinds) - mostKinds; more > 0 {
		p.line("- and %s of finding, below", count(more, "more kind"))
	}
	if len(r.Remediation) > 0 {
		p.para("Do first: %s", r.Remediation[0].Action)
	}
	p.para("The rest is the evidence. It ends with the fixes, ranked.")
}

// worst groups the findings that are not low by their kind, the high ones first.
func (r *Report) worst() (kinds [][]Finding) {
	for _, section := range r.sections() {
		for _, f := range section.Findings {
			i := slices.IndexFunc(kinds, func(alike []Finding) bool { return alike[0].ID == f.ID && alike[0].Severity == f.Severity })
			if i >= 0 {
				kinds[i] = append(kinds[i], f)
			} else if f.Severity != Low {
				kinds = append(kinds, []Finding{f})
			}
		}
	}
	slices.SortStableFunc(kinds, func(a, b []Finding) int { return b[0].Severity.weight() - a[0].Severity.weight() })
	return kinds
}
