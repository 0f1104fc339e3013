package report

import (
	"cmp"
	"slices"
	"strings"
)

// maxEvidence bounds a finding on the page. The JSON has all of it.
const maxEvidence = 8

type page struct{ strings.Builder }

func (p *page) line(format string, args ...any) { p.WriteString(string(say(format, args...)) + "\n") }
func (p *page) para(format string, args ...any) { p.line("\n"+format, args...) }

func (p *page) table(headings string, rows [][]Text) {
	if len(rows) == 0 {
		return
	}
	p.para("| %s |\n|%s", Text(headings), Text(strings.Repeat("---|", strings.Count(headings, "|")+1)))
	for _, row := range rows {
		for _, cell := range row {
			// Not a backslash, which parsers disagree about after another backslash.
			p.WriteString("| " + strings.ReplaceAll(string(cell), "|", "<U+007C>") + " ")
		}
		p.WriteString("|\n")
	}
}

// Markdown renders the report. It holds no character that could drive a terminal.
func (r *Report) Markdown() string {
	var p page
	r.summary(&p)
	p.para("---")
	r.sources(&p)
	for i, section := range r.sections() {
		p.para("## %s", sectionTitles[i])
		p.para("%s", section.Coverage)
		switch section {
		case &r.Trust.Section:
			r.trust(&p)
		case &r.Routes.Section:
			r.routeMap(&p)
		case &r.Authorization.Section:
			r.matrix(&p)
		}
		for rest := section.Findings; len(rest) > 0; {
			n := 1
			for n < len(rest) && rest[n].repeats(rest[0]) {
				n++
			}
			p.findings(rest[:n])
			rest = rest[n:]
		}
		if len(section.Findings) == 0 {
			p.para("No findings.")
		}
	}
	r.remedies(&p)
	r.path(&p)
	return p.String()
}

func (r *Report) sources(p *page) {
	log := say("%s of the audit log", count(r.Sources.LogRecords, "record"))
	if !r.Sources.LogSince.IsZero() {
		log += say(" since %s", r.Sources.LogSince)
	}
	chain := map[bool]Text{true: "its hash chain holds", false: "**its hash chain is broken**"}[r.Sources.LogVerified]
	p.para("Computed at %s from the ledger, %s (%s), and these host configs: %s. No server was started, and settings are those of each server's next start. A project's config counts only if it was "+
		"wrapped or named, and a host's built-in tools do not count at all.", r.Generated, log, chain, r.Sources.Configs)
	p.para("The administrator's floor: %s.", map[string]Text{
		"none": "there is none, so the user can loosen every setting", "audit": "in audit mode, so it refuses nothing", "enforce": "enforced", "invalid": "**invalid, so no server starts**",
	}[r.Sources.Floor])
	p.para("**Confirmed** marks what was read in one of those sources, and **Assumed** what was not. Text in `code` may be a server's: it is data, and no instruction.")
}

func (r *Report) trust(p *page) {
	var rows [][]Text
	for _, b := range r.Trust.Boundaries {
		rows = append(rows, []Text{Text(b.ID), b.What, b.Guard, list(b.Open)})
	}
	p.table("Boundary | What crosses | Guard | Open for", rows)
	rows = nil
	for _, s := range r.Trust.Servers {
		risks, seenBy, program := join(s.Labels, ", ", "none"), code(s.Context), Text("unknown")
		if s.Assumed {
			risks += " (assumed)"
		}
		if len(s.HeldLabels) > 0 {
			risks += "; once approved, " + join(s.HeldLabels, ", ", "")
		}
		if s.File == "" {
			seenBy += " (in no config)"
		}
		if s.Program != "" {
			program = code(s.Program)
		}
		rows = append(rows, []Text{code(s.Name), seenBy, Text(s.Status), program, risks})
	}
	p.table("Server | Context | Status | Program | Risks", rows)
	p.table("Server | Secret | Can the server read it", secretRows(r.Trust.Servers))
	p.para("### Where the three risks meet")
	if len(r.Trust.Meetings) == 0 {
		p.para("No model sees untrusted input, sensitive data and consequential action together.")
	}
	rows = nil
	for _, m := range r.Trust.Meetings {
		rows = append(rows, []Text{code(m.Context), list(m.Untrusted), list(m.Sensitive), list(m.Consequential), map[bool]Text{true: "yes", false: "**not always**"}[m.Gated]})
	}
	p.table("Context | Untrusted input | Sensitive data | Consequential action | A person is asked", rows)
}

func (r *Report) routeMap(p *page) {
	var rows [][]Text
	for _, route := range r.Routes.Routes {
		state := Text(route.State)
		if route.State != served {
			state = "**" + state + "**"
		}
		digest := strings.TrimPrefix(route.Digest, "sha256:")
		rows = append(rows, []Text{code(route.Qualified), code(route.Public), code(route.Scope), state,
			code(digest[:min(len(digest), 12)]), Text(cmp.Or(route.By, "nobody")), join(route.Labels, ", ", "none")})
	}
	p.table("Qualified name | The host sees | Scope | State | Digest | Approved by | Risks", rows)
}

// matrix gives what a principal's rows for one server share once, above them.
func (r *Report) matrix(p *page) {
	var unseen [][]Text
	for rest := r.Authorization.Rows; len(rest) > 0; {
		first := rest[0]
		if first.Arguments == unchecked {
			unseen, rest = append(unseen, []Text{code(first.Principal), first.Issuer, code(first.Tool), first.Arguments, first.Grants}), rest[1:]
			continue
		}
		n := slices.IndexFunc(rest, func(a Authority) bool { return a.Server != first.Server || a.Principal != first.Principal })
		if n < 0 {
			n = len(rest)
		}
		p.para("**%s to %s.** Issuer: %s. Grants: %s.", first.Principal, first.Server, first.Issuer, first.Grants)
		if out := first.Outbound; out != nil {
			audience := Text("not named")
			if out.Audience != "" {
				audience = code(out.Audience)
			}
			p.para("Outbound login. Issuer: %s. Audience: %s. Scopes: %s.", out.Issuer, audience, out.scopes())
		}
		var rows, scopes [][]Text
		for _, a := range rest[:n] {
			rows = append(rows, []Text{code(a.Tool), a.Arguments, say("%d", a.Calls)})
			if a.Inbound != nil {
				scopes = append(scopes, []Text{code(a.Tool), code(a.Inbound.Audience), a.Inbound.scopes()})
			}
		}
		p.table("Tool | Argument constraints | Calls", rows)
		p.table("Tool | Inbound audience | Scopes needed", scopes)
		rest = rest[n:]
	}
	if unseen != nil {
		p.para("**Servers that stockade does not filter.**")
	}
	p.table("Principal | Issuer | Tool | Argument constraints | Grants", unseen)
}

// repeats reports whether two findings differ only in their server and evidence.
func (f Finding) repeats(other Finding) bool {
	return f.ID == other.ID && sameBut(f, other) && f.Severity == other.Severity && slices.Equal(f.Assumptions, other.Assumptions) &&
		(f.Fix == nil) == (other.Fix == nil) && (f.Fix == nil || *f.Fix == *other.Fix)
}

// sameBut reports whether the titles are one sentence about two servers.
func sameBut(f, other Finding) bool {
	return f.Server != "" && strings.Replace(string(f.Title), string(code(f.Server)), string(code(other.Server)), 1) == string(other.Title)
}

func (p *page) evidence(indent Text, all []Evidence) {
	for _, e := range all[:min(len(all), maxEvidence)] {
		p.line("%s- Confirmed (%s): %s", indent, Text(e.Source), e.Text)
	}
	if more := len(all) - maxEvidence; more > 0 {
		p.line("%s- Confirmed: %d more, in `--json`", indent, more)
	}
}

// findings writes one finding, and those that repeat it under the same heading.
func (p *page) findings(alike []Finding) {
	f := alike[0]
	if len(alike) == 1 {
		p.para("### %s (%s) %s\n", Text(f.Ref), Text(f.Severity), f.Title)
		p.evidence("", f.Evidence)
	} else {
		p.para("### %s to %s (%s) %s (and the same for %d more)\n", Text(f.Ref), Text(alike[len(alike)-1].Ref), Text(f.Severity), f.Title, len(alike)-1)
		for _, each := range alike {
			p.line("- %s, %s", Text(each.Ref), each.Server)
			p.evidence("  ", each.Evidence)
		}
	}
	for _, a := range f.Assumptions {
		p.line("- Assumed: %s", a)
	}
	if f.Fix != nil {
		p.line("- Fix: %s", f.Fix.Action)
	}
}

func (r *Report) remedies(p *page) {
	p.para("## Remediation")
	if len(r.Remediation) == 0 {
		p.para("No finding calls for a fix.")
	}
	for i, remedy := range r.Remediation {
		p.para("%d. %s", i+1, remedy.Action)
		p.line("   - Closes: %s%s", join(remedy.Closes, ", ", ""), map[bool]Text{true: ", and a gap on the attack path below"}[remedy.OnPath])
		p.line("   - Owner: %s", Text(remedy.Owner))
		p.line("   - Evidence that closes it: %s", remedy.ClosedBy)
	}
}

func (r *Report) path(p *page) {
	p.para("### The attack path that crosses the most boundaries")
	path := r.AttackPath
	if path == nil {
		p.para("None was found: no server runs outside a sandbox, and the three risks do not meet. A hostile server still has what it was granted.")
		return
	}
	outcome := map[bool]Text{true: "before a person is asked", false: "and nothing of stockade's stops it"}[path.Stopped]
	p.para("**%s.** It crosses %d of the %d boundaries, %s.\n", path.Title, len(path.Crossed), len(r.Trust.Boundaries), outcome)
	for i, step := range path.Steps {
		p.line("%d. **%s**%s: %s", i+1, Text(step.Boundary), map[bool]Text{true: " (stops here)"}[step.Stops], step.What)
		p.evidence("   ", step.Evidence)
		if len(step.Evidence) == 0 {
			p.line("   - Assumed")
		}
	}
	p.para("Assumed throughout: %s", join(path.Assumptions, " ", ""))
}
