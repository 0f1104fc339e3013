package main

import (
	"cmp"
	"slices"
	"strings"

	"stockade/cmd/stockade/internal/wrapping"
	"stockade/sandbox"
	"stockade/supervisor"
)

// showSurvey lists each file's entries, with a diff of those that are to change.
// The diff is of command lines and not of the file, whose neighbouring lines and
// comments may hold secrets that no pattern would find.
func showSurvey(t *terminal, survey *wrapping.Survey) {
	for i, s := range survey.Servers {
		if i == 0 || survey.Servers[i-1].File != s.File {
			t.printf("%s (%s)\n", t.paint(bold, "%s", tilde(s.File)), s.Entry.File.Host.Name)
		}
		title := sprintf("%s", s.Key)
		if s.Project != "" && !strings.HasPrefix(s.File, s.Project+"/") {
			title += sprintf(" in %s", tilde(s.Project))
		}
		if s.Plugin != "" {
			title += sprintf(" of %s", s.Plugin)
		}
		if s.Disabled {
			title += " (disabled)"
		}
		switch {
		case s.After != nil:
			t.say("  ", "%s", t.paint(bold, "%s", title))
			showChange(t, s.Before, s.After)
		case s.Status == wrapping.Protected && s.Reason == "":
			t.wrap("  ", "    ", sprintf("%s: %s", title, t.paint(green, "protected")))
		default:
			t.wrap("  ", "    ", sprintf("%s: %s: %s", title, protection(t, s), s.Reason))
		}
		for _, secret := range s.Secrets {
			t.say("    ", "%s", wordSecret(t, secret))
		}
		if s.Fix != "" {
			t.say("    ", "%s", s.Fix)
		}
		showNotes(t, "    ", s.Notes)
		if i+1 == len(survey.Servers) || survey.Servers[i+1].File != s.File {
			t.printf("\n")
		}
	}
}

func protection(t *terminal, s *wrapping.Server) styled {
	switch {
	case s.Status == wrapping.Protected:
		return t.paint(yellow, "stays wrapped")
	case s.Stdio:
		return t.paint(red, "not protected")
	}
	return t.paint(yellow, "not protected")
}

// showChange prints the words that go, those that come, and the end that stays.
func showChange(t *terminal, before, after []string) {
	kept := 0
	for kept < min(len(before), len(after)) && before[len(before)-1-kept] == after[len(after)-1-kept] {
		kept++
	}
	showCommand(t, red, "-", before[:len(before)-kept])
	showCommand(t, green, "+", after[:len(after)-kept])
	showCommand(t, plain, " ", after[len(after)-kept:])
}

// showCommand prints one part of a diff. It breaks lines only before a flag or
// between arguments.
func showCommand(t *terminal, colour style, sign string, argv []string) {
	var pieces []string
	for i, word := range argv {
		isValue := i > 0 && strings.HasPrefix(argv[i-1], "--") && argv[i-1] != "--" && !strings.HasPrefix(word, "-")
		word = supervisor.CommandLine(word)
		if isValue || i > 0 && word == "--" {
			pieces[len(pieces)-1] += " " + word
		} else {
			pieces = append(pieces, word)
		}
	}
	if len(pieces) == 0 {
		return
	}
	line := sprintf("%s %s", sign, pieces[0])
	for _, piece := range pieces[1:] {
		if next := sprintf(" %s", piece); 2+cells(line)+cells(next) > t.columns {
			t.printf("  %s\n", t.paint(colour, "%s", line))
			line = sprintf("%s  %s", sign, next)
		} else {
			line += next
		}
	}
	t.printf("  %s\n", t.paint(colour, "%s", line))
}

func showNotes(t *terminal, indent styled, notes []string) {
	for _, note := range notes {
		t.wrap(indent+t.paint(yellow, "note: "), indent+"  ", sprintf("%s", note))
	}
}

// showTrial says what a server is allowed, or why it is not wrapped after all.
func showTrial(t *terminal, s *wrapping.Server, notes []string) {
	title := sprintf("%s (%s)", t.paint(bold, "%s", cmp.Or(s.Name, s.Key)), s.Entry.File.Host.Name)
	switch trial := s.Trial; {
	case s.Status == wrapping.Unwrappable:
		t.wrap("", "  ", sprintf("%s: %s: %s", title, t.paint(red, "not wrapped"), forPerson(s.Reason)))
	case trial == nil:
		t.printf("%s: %s\n", title, t.paint(yellow, "not pinned yet"))
	default:
		t.printf("%s: %s\n", title, t.paint(green, "%s", count(len(trial.Tools), "tool")))
		if pkg := trial.Package; pkg != nil && pkg.Name != "" {
			t.field("  package", labelColumns, sprintf("%s %s", pkg.Name, pkg.Version))
		}
		showGrants(t, trial.Sandbox, trial.Settings, trial.Named)
		showSecrets(t, s.Secrets)
		if trial.Held > 0 {
			t.say("  ", "%s; see `stockade review %s`", t.paint(yellow, "%s held", count(trial.Held, "item")), s.Name)
		}
	}
	showNotes(t, "  ", notes)
	for _, line := range s.Stderr {
		t.wrap("  | ", "  |   ", sprintf("%s", line))
	}
	if s.Fix != "" {
		t.say("  ", "%s", s.Fix)
	}
	t.printf("\n")
}

// showWeakness says, once for all servers, what their sandboxes did not enforce.
func showWeakness(t *terminal, servers []*wrapping.Server) {
	var lines []styled
	for _, s := range servers {
		if s.Trial == nil || s.Trial.Sandbox.Backend == sandbox.None {
			continue
		}
		for _, gap := range supervisor.Gaps(s.Trial.Sandbox) {
			lines = append(lines, sprintf("%s: %s", strings.Join(gap.Layers, ", "), gap.Why))
		}
	}
	for _, line := range slices.Compact(slices.Sorted(slices.Values(lines))) {
		t.wrap("", "  ", sprintf("%s %s; see `stockade doctor`", t.paint(yellow, "Not enforced:"), line))
		t.printf("\n")
	}
}

func showExposed(t *terminal, survey *wrapping.Survey) {
	if n := survey.Exposed(); n > 0 {
		t.printf("%s\n", t.paint(red, "Not protected: %s, as shown above.", count(n, survey.Noun())))
	}
}
