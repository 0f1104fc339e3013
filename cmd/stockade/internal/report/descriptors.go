package report

import (
	"bytes"
	"maps"
	"slices"

	"stockade/interpose"
	"stockade/profiles"
	"stockade/supervisor"
)

func (b *builder) descriptors() {
	pinned := 0
	for _, s := range b.filtered() {
		pinned += len(s.known.Approved)
		b.waiting(s)
		b.approved(s)
		if mode := s.known.Effective.AutoApprove; mode != profiles.AutoApproveNone {
			b.Descriptors.add(Finding{ID: "auto_approve", Severity: Medium, Server: s.Name, Title: say("%s can add to or change what it tells the model without a review", s.Name),
				Evidence: s.setting("auto_approve"), Fix: s.change("auto_approve", "none")})
		}
	}
	b.Descriptors.Coverage = say("What is held for review, and %s, scanned again with today's rules. The scan is a heuristic: a clean result proves nothing.",
		count(pinned, "approved descriptor")) + b.blindSpot()
}

func (s *server) subject(p interpose.Pin) Text {
	switch p.Kind {
	case interpose.KindTool:
		return say("tool %s", s.Name+"__"+p.Name)
	case interpose.KindInstructions:
		return say("instructions of %s", s.Name)
	}
	return say("%s %s of %s", Text(p.Kind), p.Name, s.Name)
}

func passages(found []interpose.Finding) (evidence []Evidence) {
	for _, f := range found {
		if f.Strong && f.Path != "" {
			evidence = append(evidence, from("ledger", "rule %s (%s) at %s: %s", f.Rule, Text(f.Summary), f.Path, f.Passage)...)
		} else if f.Strong {
			evidence = append(evidence, from("ledger", "rule %s (%s): %s", f.Rule, Text(f.Summary), f.Passage)...)
		}
	}
	return evidence
}

func (b *builder) waiting(s *server) {
	var unknown []Evidence
	for _, item := range s.known.Waiting {
		f := Finding{ID: item.Reason, Severity: Medium, Server: s.Name, Fix: s.review()}
		switch item.Reason {
		case "poisoned":
			f.Severity, f.Title = High, say("Poisoned and held: the %s", s.subject(item.Pin))
			f.Evidence = append(passages(item.Findings), from("ledger", "digest %s, held since %s", item.Digest, item.Since)...)
			f.Assumptions = []Text{"The wording is taken to be hostile. If it is, distrust the server's other tools too."}
			f.Fix = &Fix{say("Remove %s, or if the passages are harmless, approve them in %s.", s.Name, "stockade review "+s.Name), byUser,
				say("The entry is gone and %s has been run, or the log has an `approved` for that digest.", "stockade forget "+s.Name)}
			if item.Approved != nil {
				f.Evidence = append(f.Evidence, from("ledger", "an earlier version was approved; this one changes %s", changes(item))...)
			}
		case "pin_changed":
			f.Title = say("Changed since it was approved, and held: the %s", s.subject(item.Pin))
			f.Evidence = from("ledger", "digest %s, held since %s, changes %s", item.Digest, item.Since, changes(item))
		case "program_changed":
			f.Severity, f.Title = High, say("Another program has run under the name %s", s.Name)
			f.Evidence = from("ledger", "%s is enrolled, and %s ran at %s", s.Program, item.Name, item.Since)
		case "pin_new":
			unknown = append(unknown, from("ledger", "the %s, held since %s", s.subject(item.Pin), item.Since)...)
			continue
		default:
			continue
		}
		b.Descriptors.add(f)
	}
	if unknown != nil {
		b.Descriptors.add(Finding{ID: "pin_new", Severity: Medium, Server: s.Name, Title: say("%s offers %s that nobody has approved", s.Name, count(len(unknown), "descriptor")),
			Evidence: unknown, Fix: s.review()})
	}
}

// changes names the members that differ, and spells out those that decide what a host allows.
func changes(item supervisor.Item) Text {
	was, now := members(item.Approved), members(item.Body)
	var parts []Text
	for _, key := range differing(was, now) {
		switch old, next := members(was[key]), members(now[key]); key {
		case "annotations":
			for _, hint := range differing(old, next) {
				parts = append(parts, say("the annotation %s from %s to %s", hint, orAbsent(old[hint]), orAbsent(next[hint])))
			}
		case "inputSchema", "outputSchema":
			part := say("the schema %s", key)
			if names := differing(members(old["properties"]), members(next["properties"])); names != nil {
				part += say(" (at %s)", names)
			}
			parts = append(parts, part)
		default:
			parts = append(parts, code(key))
		}
	}
	return join(parts[:min(len(parts), 12)], ", ", "its text")
}

func differing[Value ~[]byte](was, now map[string]Value) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(was)), maps.Keys(now))
	keys = slices.DeleteFunc(keys, func(key string) bool { return bytes.Equal(was[key], now[key]) }) // both are canonical
	return slices.Compact(slices.Sorted(slices.Values(keys)))
}

func orAbsent(v []byte) Text {
	if v == nil {
		return "absent"
	}
	return code(string(v))
}

func (b *builder) approved(s *server) {
	var unread, weak []Evidence
	for _, a := range s.known.Approved {
		if _, offered := interpose.Exposed(s.known.Effective, a.Name); a.Kind == interpose.KindTool && !offered {
			continue
		}
		switch found := a.Findings(); {
		case len(found) > 0 && found[0].Strong:
			b.Descriptors.add(Finding{ID: "poison_approved", Severity: High, Server: s.Name, Title: say("Looks poisoned, and is approved: the %s", s.subject(a.Pin)),
				Evidence:    append(passages(found), from("ledger", "digest %s, approved at %s by %s", a.Digest, a.At, a.By)...),
				Assumptions: []Text{"The server still offers this version. Whoever approved it may have judged the wording harmless."},
				Fix: &Fix{say("Unless that exception is meant, run %s: its next start holds it again.", "stockade forget "+s.Name), byUser,
					"The digest is no longer approved in the next report."}})
		case len(found) > 0:
			weak = append(weak, from("ledger", "the %s, rule %s: %s", s.subject(a.Pin), found[0].Rule, found[0].Passage)...)
		}
		if a.By == interpose.ByPolicy {
			unread = append(unread, from("ledger", "the %s, at %s, after %s", s.subject(a.Pin), a.At, count(a.Earlier, "earlier version"))...)
		}
	}
	if unread != nil {
		b.Descriptors.add(Finding{ID: "approved_unread", Severity: Low, Server: s.Name, Title: say("`--auto-approve` has let in %s of %s", count(len(unread), "descriptor"), s.Name), Evidence: unread})
	}
	if weak != nil {
		b.Descriptors.add(Finding{ID: "weak_findings", Severity: Low, Server: s.Name, Title: say("%s has wording that is worth a look, and that honest servers use too", s.Name), Evidence: weak})
	}
}
