package report

import (
	"slices"
	"strings"

	"stockade/cmd/stockade/internal/wrapping"
	"stockade/profiles"
	"stockade/supervisor"
)

// A Remedy is a fix, with all that it would close.
type Remedy struct {
	Fix
	Closes []string `json:"closes"` // the refs of findings
	OnPath bool     `json:"on_attack_path"`

	leverage int
}

// remediation ranks fixes by the weight of what they close. A gap on the attack
// path counts as one more high finding.
func (b *builder) remediation() {
	all, at := []Remedy{}, map[Text]int{}
	for _, section := range b.sections() {
		for _, f := range section.Findings {
			if f.Fix == nil {
				continue
			}
			if _, known := at[f.Fix.Action]; !known {
				r := Remedy{Fix: *f.Fix}
				if p := b.AttackPath; p != nil && slices.Contains(p.Fixes, r.Fix) {
					r.OnPath, r.leverage = true, High.weight()
				}
				at[r.Action], all = len(all), append(all, r)
			}
			r := &all[at[f.Fix.Action]]
			r.Closes, r.leverage = append(r.Closes, f.Ref), r.leverage+f.Severity.weight()
		}
	}
	slices.SortStableFunc(all, func(x, y Remedy) int { return y.leverage - x.leverage })
	b.Remediation = all[:min(len(all), 3)]
}

// change is the fix that gives a setting another value, in the place that wins.
func (s *server) change(key, value string) *Fix {
	flag := "--" + strings.ReplaceAll(key, "_", "-") + "=" + value
	action := say("Run %s, and restart the server.", supervisor.CommandLine("stockade", "grant", s.Name, flag))
	if slices.ContainsFunc(s.known.Settings[key], func(v profiles.Value) bool { return v.Source == supervisor.FromFlags }) {
		action = say("Start %s with %s%s.", s.Name, flag, s.where())
	}
	return &Fix{action, byUser, say("After a restart, %s shows %s as %s.", "stockade status "+s.Name, key, value)}
}

func (s *server) where() Text {
	if s.entry == nil {
		return ""
	}
	return say(" in %s", s.File)
}

func (s *server) review() *Fix {
	return &Fix{say("Run %s, and decide on each item.", "stockade review "+s.Name), byUser, "Nothing waits, and the log records each decision."}
}

// protect is the fix that brings a server behind the filter and the sandbox.
func (s *server) protect() *Fix {
	switch s.Status {
	case wrapping.Protected:
		return nil
	case wrapping.FilterOnly:
		return s.change("backend", "native")
	case wrapping.Unwrapped, wrapping.Moved, wrapping.Remote:
		file := ""
		if s.Status == wrapping.Remote {
			file = " --remote"
		}
		if !s.entry.Entry.File.Discovered {
			file += " " + supervisor.CommandLine(s.File)
		}
		return &Fix{say("Run %s, and restart the hosts.", "stockade wrap"+file), byUser,
			say("%s lists no entry as unwrapped, and the log has a `start` for each.", "stockade wrap --check"+file)}
	}
	return &Fix{say("Replace %s%s by a local command that stockade can wrap, or remove it.", s.Name, s.where()), byUser, say("%s is `protected` in the next report, or gone.", s.Name)}
}

func (s *server) dropConsents() *Fix {
	return &Fix{say("Run %s.", "stockade forget "+s.Name+" --consents"), byUser, say("%s lists no consent.", "stockade status "+s.Name)}
}
