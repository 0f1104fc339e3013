package main

import (
	"reflect"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"stockade/interpose"
	"stockade/sandbox"
	"stockade/supervisor"
)

var reviewCommand = command{
	name:    "review",
	usage:   []string{"[flags] [NAME]"},
	summary: "go through what is held or was blocked, and decide",
	about: "Shows what waits for you: new and changed descriptors, another program under a known name, contested tool names, held calls, work that did not reach your files, and blocked hosts. " +
		"On a terminal it then asks. With no NAME it goes through every server. An approval reaches running servers at once.",
	example: "stockade review",
	servers: true,
	setup: func(flags *pflag.FlagSet) func(*call) error {
		asJSON := jsonFlag(flags)
		return withStore(nil, func(c *call, store *supervisor.Store) error {
			names, err := c.servers(store)
			if err != nil {
				return err
			}
			if *asJSON {
				return reviewJSON(c, store, names)
			}
			return review(c.out, store, names)
		})
	},
}

func waits(r supervisor.Review) bool {
	return len(r.Pending)+len(r.Alerts)+len(openBlocks(r.Blocked))+len(openPaths(r.Paths)) > 0 || r.Barred != ""
}

func reviewJSON(c *call, store *supervisor.Store, names []string) error {
	all := []supervisor.Review{}
	for _, name := range names {
		r, err := store.Review(name)
		if err != nil {
			return err
		}
		if len(c.args) == 1 {
			return c.out.json(r)
		}
		if waits(r) {
			all = append(all, r)
		}
	}
	return c.out.json(all)
}

func review(t *terminal, store *supervisor.Store, names []string) error {
	shown := false
	for _, name := range names {
		// Each in its turn: a decision on one server can settle another's names.
		r, err := store.Review(name)
		if err != nil {
			return err
		}
		if !waits(r) {
			continue
		}
		if shown {
			t.printf("\n")
		}
		shown = true
		t.printf("%s\n", t.paint(bold, "== %s ==", name))
		if r.Barred != "" {
			t.say("", "%s %s", t.paint(yellow, "You cannot approve its new descriptors:"), r.Barred)
		}
		if r.Local && slices.ContainsFunc(r.Pending, func(item supervisor.Item) bool { return strings.HasPrefix(item.Reason, "pin_") }) {
			t.say("", "If you are writing this server yourself, its changes need no review:")
			t.printf("  stockade grant %s --auto-approve all\n", name)
		}
		before, _ := store.Status(name) // the name is known
		for _, part := range []func(*terminal, *supervisor.Store, supervisor.Review) error{reviewAlerts, reviewPending, reviewPaths, reviewBlocks} {
			if err := part(t, store, r); err != nil {
				return err
			}
		}
		// A grant, or an adopted program's own settings; and only a restart finds a grant that has moved.
		moved := slices.ContainsFunc(openPaths(r.Paths), func(n supervisor.PathNote) bool { return n.Reason == sandbox.PathMoved })
		if after, _ := store.Status(name); moved || after.Program != before.Program || !reflect.DeepEqual(after.Settings, before.Settings) {
			if err := offerRestart(t, store, name); err != nil {
				return err
			}
		}
	}
	if !shown {
		t.printf("Nothing waits for review.\n")
	}
	return nil
}

func reviewAlerts(t *terminal, store *supervisor.Store, r supervisor.Review) error {
	for _, a := range r.Alerts {
		t.printf("\n")
		showAlert(t, a)
		if t.canAsk() && t.ask("  Have you read that file, and is it yours?", "no", "yes") == "yes" {
			if err := store.Acknowledge(r.Name, a); err != nil {
				return err
			}
		}
	}
	return nil
}

// reviewPending asks about each held call by itself, and then about the rest together.
func reviewPending(t *terminal, store *supervisor.Store, r supervisor.Review) error {
	if len(r.Pending) > 0 && !t.canAsk() {
		showItems(t, r.Name, r.Pending)
		t.printf("\nTo approve exactly this:\n  stockade approve %s --digest %s\n", r.Name, r.Digest)
		return nil
	}
	var rest []supervisor.Item
	for _, item := range r.Pending {
		if !isCall(item) {
			rest = append(rest, item)
		} else if err := askCall(t, store, r.Name, item); err != nil {
			return err
		}
	}
	if len(rest) == 0 {
		return nil
	}
	return askItems(t, store, r.Name, rest)
}

func askItems(t *terminal, store *supervisor.Store, server string, items []supervisor.Item) error {
	showItems(t, server, items)
	t.printf("\n")
	question, choices := styled("Approve it?"), []string{"no", "yes", "dismiss"}
	if len(items) > 1 {
		question, choices = sprintf("Approve all %d?", len(items)), append(choices, "each")
	}
	decided := map[string][]supervisor.Item{}
	if answer := t.ask(question, choices...); answer != "each" {
		decided[answer] = items
	} else {
		for _, item := range items {
			showItems(t, server, []supervisor.Item{item})
			answer := t.ask("Approve it?", choices[:3]...)
			decided[answer] = append(decided[answer], item)
		}
	}
	// A contested name is a state of affairs, which cannot be dismissed.
	dismissed := slices.DeleteFunc(slices.Clone(decided["dismiss"]), func(item supervisor.Item) bool { return item.Kind == supervisor.KindName })
	if err := store.Decide(server, decided["yes"], dismissed); err != nil {
		return err
	}
	showApproved(t, server, decided["yes"])
	if len(dismissed) > 0 {
		t.say("", "Dismissed %s. What is offered again will wait again.", count(len(dismissed), "item"))
	}
	if left := len(items) - len(decided["yes"]) - len(dismissed); left > 0 {
		t.printf("Still withheld: %s.\n", count(left, "item"))
	}
	return nil
}

// askCall lets a person decide on one held call, and how far a yes reaches.
func askCall(t *terminal, store *supervisor.Store, server string, item supervisor.Item) error {
	showItems(t, server, []supervisor.Item{item})
	choices := []string{"no", "call", "dismiss"}
	if call := item.Call; len(call.Sources) > 0 {
		choices = []string{"no", "call", "window", "today", "always", "dismiss"}
		t.say("  ", "Allow this call only, or anything from %s to %s: for a window of %.0f minutes, today (12 hours), or always. A window and today cover local data too.",
			strings.Join(call.Sources, ", "), interpose.SourceName(server, call.Resource), call.Window.Minutes())
	}
	items := []supervisor.Item{item}
	switch answer := t.ask("  Allow it?", choices...); answer {
	case "no":
		return nil
	case "dismiss":
		return store.Decide(server, nil, items)
	default:
		if err := store.Decide(server, items, nil); err != nil {
			return err
		}
		if err := store.Consent(server, items, interpose.Span(answer)); err != nil {
			return err
		}
	}
	showApproved(t, server, items)
	return nil
}

func reviewBlocks(t *terminal, store *supervisor.Store, r supervisor.Review) error {
	blocks := openBlocks(r.Blocked)
	if len(blocks) > 0 {
		t.printf("\n")
		t.say("", "%s The server chose these. Grant only a host that you expect it to use: it can send there all that it can read.", t.paint(yellow, "Blocked hosts."))
	}
	for _, b := range blocks {
		showBlock(t, b)
		if !t.canAsk() {
			continue
		}
		question, choices := styled("  Grant it?"), []string{"no", "yes", "dismiss"}
		if b.Grant == "" {
			question, choices = "  Keep showing it?", []string{"yes", "dismiss"}
		}
		switch answer := t.ask(question, choices...); {
		case answer == "dismiss":
			if err := store.Ignore(r.Name, b); err != nil {
				return err
			}
		case answer == "yes" && b.Grant != "":
			setting, value := "net", b.Net
			if b.Rule != "" {
				setting, value = "allow-request", b.Rule
			}
			if err := grantOne(t, store, r.Name, setting, value); err != nil {
				return err
			}
		}
	}
	return nil
}
