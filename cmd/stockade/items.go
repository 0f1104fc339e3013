package main

import (
	"encoding/json"
	"slices"
	"strings"

	"stockade/interpose"
	"stockade/supervisor"
)

func headline(item supervisor.Item) string {
	switch item.Reason {
	case "pin_new":
		return "new " + string(item.Kind)
	case "pin_changed":
		return "changed " + string(item.Kind)
	case "poisoned":
		if item.Approved != nil {
			return "changed " + string(item.Kind) + " that looks poisoned"
		}
		return string(item.Kind) + " that looks poisoned"
	case "program_changed":
		return "another program under this name"
	case "needs_approval":
		return "held call"
	case "name_builtin":
		return strings.Join(append([]string{"name of a host's built-in tool"}, item.Rivals...), ", also claimed by ")
	case "name_collision":
		return "tool name also claimed by " + strings.Join(item.Rivals, " and ")
	}
	return string(item.Kind) + " (" + item.Reason + ")"
}

// showItems prints what waits for a decision. Contested names stand together.
func showItems(t *terminal, server string, items []supervisor.Item) {
	contested := false
	for i, item := range items {
		if item.Kind != supervisor.KindName || i == 0 || items[i-1].Kind != supervisor.KindName {
			t.printf("\n")
		}
		if item.Kind == supervisor.KindProgram {
			showProgram(t, item)
			continue
		}
		title := t.paint(yellow, "%s", headline(item))
		if item.Name != "" {
			title += ": " + t.paint(bold, "%s", item.Name)
		}
		t.wrap("", "  | ", title)
		if item.Program != "" {
			t.field("  offered by", labelColumns, sprintf("%s, which is not the enrolled program", item.Program))
		}
		if isCall(item) {
			showCall(t, item.Call)
			continue
		}
		if item.Kind == supervisor.KindName {
			contested = true
			continue
		}
		showDiff(t, item.Approved, item.Body)
		showFindings(t, "  ", item.Findings)
	}
	if contested {
		t.printf("\n")
		t.say("", "No server offers a contested name. Approving gives it to %s alone. To keep every server's tool instead, rename those of %s, and restart it:", server, server)
		t.printf("  stockade grant %s --prefix %s\n", server, server)
	}
}

func showProgram(t *terminal, item supervisor.Item) {
	var enrolled string
	_ = json.Unmarshal(item.Approved, &enrolled) // a program is always a string
	t.printf("%s\n", t.paint(yellow, "%s", headline(item)))
	t.wrap(t.paint(red, "  - "), t.paint(red, "  - "), sprintf("%s", enrolled))
	t.wrap(t.paint(green, "  + "), t.paint(green, "  + "), sprintf("%s", item.Name))
	t.say("  ", "Approving adopts it: from its next start it gets this server's HOME and stored grants, in place of the old program. "+
		"If they are two servers, give each its own --name instead.")
}

func showCall(t *terminal, call *interpose.HeldCall) {
	t.field("  why", labelColumns, sprintf("%s", strings.Join(call.Why, " ")))
	t.field("  arguments", labelColumns, sprintf("%s", call.Arguments))
}

func isCall(item supervisor.Item) bool { return item.Kind == supervisor.KindCall }

// showFindings prints each rule that matched, and the passage behind a margin.
func showFindings(t *terminal, indent styled, found []interpose.Finding) {
	for _, f := range found {
		label := t.paint(yellow, "weak finding")
		if f.Strong {
			label = t.paint(red, "strong finding")
		}
		t.wrap(indent+"! ", indent+"! ", sprintf("%s %s: %s", label, t.paint(bold, "%s", f.Rule), f.Summary))
		passage := styled(spellText(f.Passage))
		if f.Path != "" {
			passage = t.paint(dim, "%s:", strings.TrimPrefix(f.Path, "/")) + " " + passage
		}
		t.wrap(indent+"  | ", indent+"  | ", passage)
	}
}

func showApproved(t *terminal, server string, items []supervisor.Item) {
	if len(items) == 0 {
		return
	}
	t.printf("%s %s of %s.\n", t.paint(green, "Approved"), count(len(items), "item"), server)
	if slices.ContainsFunc(items, func(item supervisor.Item) bool { return item.Kind == supervisor.KindProgram }) {
		t.say("", "Restart it in its host to give it its HOME and stored grants.")
	}
	if slices.ContainsFunc(items, isCall) {
		t.say("", "Ask the model to make the call again.")
	}
}

func showWaiting(t *terminal, server string, n int) {
	t.printf("%s stockade review %s\n", t.paint(yellow, "%s for your review:", count(n, "item")), server)
}
