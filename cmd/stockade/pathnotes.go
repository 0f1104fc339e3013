package main

import (
	"slices"

	"stockade/profiles"
	"stockade/sandbox"
	"stockade/supervisor"
)

func openPaths(notes []supervisor.PathNote) []supervisor.PathNote {
	return slices.DeleteFunc(slices.Clone(notes), func(n supervisor.PathNote) bool { return n.Ignored })
}

// pathProblems has, for each reason, a label and what happened to the path.
var pathProblems = map[string][2]string{
	sandbox.PathNotSaved:   {"not saved", "went to the server's private space, not to your disk"},
	sandbox.PathHidden:     {"hidden", "is not shown to the server"},
	sandbox.PathReadOnly:   {"not written", "is read-only for the server"},
	sandbox.PathProtected:  {"not changed", "runs outside the sandbox, so it is read-only for the server; make that change yourself"},
	sandbox.PathMoved:      {"moved", "was moved or replaced while the server ran, and the server kept the old one; restart it, and look there for its work"},
	sandbox.PathNoWorkTree: {"unsafe grant", "is shown without its work tree, so a commit would delete every file"},
	sandbox.PathDatabase:   {"not written", "needs a journal beside it, in a folder that the server may not write to"},
	sandbox.PathMounted:    {"not renamed", "cannot be renamed over, or into from another grant; one grant of the folder around them can"},
}

func showPath(t *terminal, n supervisor.PathNote) {
	problem := pathProblems[n.Reason]
	t.wrap("  ", "    ", sprintf("%s %s: %s %s", problem[0], ago(n.Last), tilde(n.Path), problem[1]))
	switch {
	case n.GrantWrite != "":
		t.printf("    %s\n", n.Grant)
		t.printf("    %s   # if it has to change files there\n", n.GrantWrite)
	case n.Grant != "":
		t.printf("    %s\n", n.Grant)
	case n.Needs != "":
		t.say("    ", "Your administrator lets no server have %s.", tilde(n.Needs))
	case n.Why == sandbox.WhyTooWide && n.Reason == sandbox.PathMounted:
		t.say("    ", "That folder is too wide to propose. Move what the server works on into a folder of its own, and grant that with --write.")
	case n.Why == sandbox.WhyTooWide:
		t.say("    ", "Its folder is too wide to propose. Have the server work in a folder of its own (`cwd` in its host's entry), and grant that with --write.")
	case n.Why != "" && n.Reason != sandbox.PathProtected:
		t.say("    ", "%s", whyNotProposed(t, n.Why))
	}
}

func reviewPaths(t *terminal, store *supervisor.Store, r supervisor.Review) error {
	var granted []string
	for i, n := range openPaths(r.Paths) {
		if i == 0 {
			t.printf("\n")
			t.say("", "%s The server chose these. Grant only a folder that you expect it to work in.", t.paint(yellow, "Your files."))
		}
		if slices.Contains(granted, n.Needs) {
			continue
		}
		if showPath(t, n); !t.canAsk() {
			continue
		}
		var access string
		switch {
		case n.GrantWrite != "":
			access = t.ask(sprintf("  Grant %s?", tilde(n.Needs)), "no", "read", "write", "dismiss")
		case n.Grant != "":
			if access = t.ask("  Grant it?", "no", "yes", "dismiss"); access == "yes" && n.Write {
				access = "write"
			} else if access == "yes" {
				access = "read"
			}
		default:
			access = t.ask("  Keep showing it?", "yes", "dismiss")
		}
		var err error
		switch access {
		case "dismiss":
			err = store.IgnorePath(r.Name, n)
		case "write":
			granted = append(granted, n.Needs)
			fallthrough
		case "read":
			err = grantOne(t, store, r.Name, access, n.Needs)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func grantOne(t *terminal, store *supervisor.Store, name, setting, value string) error {
	edit, err := store.Grant(name, "/", profiles.Layer{Set: map[string][]string{setting: {value}}})
	if err == nil {
		showEdit(t, "Granted", edit)
	}
	return err
}
