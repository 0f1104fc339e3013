package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"stockade/interpose"
	"stockade/profiles"
	"stockade/supervisor"
)

var inspectCommand = command{
	name:    "inspect",
	usage:   []string{"[flags] [settings] -- COMMAND...", "[flags] [settings] --url URL", "[flags] [settings] NAME"},
	summary: "start a server as run would, and show what it offers",
	about: "Starts a server as run would, and shows its sandbox and all that it offers. A server seen for the first time is pinned. " +
		"NAME repeats that server's last start, with secrets taken from its entry in your IDE's config, or else from this terminal's variables.\n\n" +
		"It exits with 1 if anything is held for review or lacks a signature that it needs, or if the call fails.",
	example: "stockade inspect --call echo --args '{\"message\":\"hi\"}' -- \\\n  npx -y @modelcontextprotocol/server-everything",
	servers: true,
	setup: func(flags *pflag.FlagSet) func(*call) error {
		tool := flags.String("call", "", "call this `TOOL` once")
		arguments := flags.String("args", "{}", "the call's arguments, as a `JSON` object")
		trace := flags.Bool("trace", false, "show the files and hosts that it was refused, and propose grants")
		asJSON := jsonFlag(flags)
		settings := settingFlags(flags)
		return func(c *call) error {
			var toolCall *interpose.Call
			switch {
			case *tool == "" && flags.Changed("args"):
				return usagef("--args needs --call TOOL")
			case !json.Valid([]byte(*arguments)) || !strings.HasPrefix(strings.TrimSpace(*arguments), "{"):
				return usagef(`--args takes a JSON object in single quotes, as in '{"path":"README.md"}'`)
			case *tool != "":
				toolCall = &interpose.Call{Tool: *tool, Arguments: json.RawMessage(*arguments)}
			}
			return inspect(c, settings, toolCall, *trace, *asJSON)
		}
	},
}

func inspect(c *call, settings profiles.Layer, toolCall *interpose.Call, trace, asJSON bool) error {
	store, opts, err := c.target(settings)
	if err != nil {
		return err
	}
	ctx, stop := untilSignal()
	defer stop()
	opts.Trace = trace
	seen, err := store.Inspect(ctx, opts, toolCall)
	switch {
	case err != nil && seen.Trace == nil: // a trace matters most when the server has failed
		return err
	case asJSON:
		err = cmp.Or(err, c.out.json(seen))
	case err == nil:
		showInspection(c.out, seen, toolCall)
	}
	if seen.Trace != nil && !asJSON {
		showTrace(c.out, seen.Trace)
	}
	if err == nil && (seen.Failed || seen.Waiting+seen.Unsigned > 0) {
		return exitStatus(exitFailed)
	}
	return err
}

func showInspection(t *terminal, seen supervisor.Inspection, call *interpose.Call) {
	t.printf("%s\n", t.paint(bold, "%s", seen.Name))
	showOrigin(t, seen.Program, seen.Package)
	t.field("  protocol", labelColumns, sprintf("%s", seen.Revision))
	showSandbox(t, seen.Sandbox)
	showGrants(t, seen.Sandbox, seen.Settings, seen.Arguments)
	showSecrets(t, seen.Secrets)

	for _, kind := range []interpose.Kind{interpose.KindInstructions, interpose.KindTool, interpose.KindPrompt, interpose.KindTemplate, interpose.KindResource} {
		offers := slices.DeleteFunc(slices.Clone(seen.Offers), func(o interpose.Offer) bool { return o.Kind != kind })
		if len(offers) > 0 {
			showOffers(t, kind, offers)
		}
	}
	if seen.Result != nil {
		t.printf("\n%s\n", t.paint(bold, "Result"))
		showResult(t, seen.Result)
		suggestTool(t, call.Tool, seen.Offers)
	}
	if seen.Unsigned > 0 {
		t.printf("\n%s stockade verify\n", t.paint(yellow, "%s without a valid signature:", count(seen.Unsigned, "descriptor")))
	}
	if seen.Waiting > 0 {
		t.printf("\n")
		showWaiting(t, seen.Name, seen.Waiting)
	}
}

func showOffers(t *terminal, kind interpose.Kind, offers []interpose.Offer) {
	heading, columns := count(len(offers), string(kind)), 0
	if kind == interpose.KindInstructions {
		heading = "Instructions"
	}
	t.printf("\n%s\n", t.paint(bold, "%s", heading))
	for _, o := range offers {
		columns = min(max(columns, cells(sprintf("  %s  ", cmp.Or(o.Public, o.Name)))), t.columns/2)
	}
	for _, o := range offers {
		var about struct{ Description string }
		if json.Unmarshal(o.Body, &about) != nil {
			_ = json.Unmarshal(o.Body, &about.Description) // instructions are a string; anything else has no summary
		}
		text := t.paint(dim, "%s", clip(about.Description, t.columns-columns))
		if o.Withheld != "" {
			text = t.paint(yellow, "withheld: %s", whyWithheld(o.Withheld))
		}
		name := pad("  "+clip(cmp.Or(o.Public, o.Name), t.columns-2), columns)
		if cells(name) > columns {
			name += "\n" + pad("", columns)
		}
		t.printf("%s%s\n", name, text)
		showFindings(t, "    ", o.Findings)
		if len(o.Unchecked) > 0 {
			t.wrap(t.paint(yellow, "    not checked: "), "      ", sprintf("%s", clip(someOf(o.Unchecked, 6), 600)))
		}
	}
}

// whyWithheld words a reason, and keeps it for looking up.
func whyWithheld(reason string) string {
	if words, ok := map[string]string{
		"pin_new": "it is new", "pin_changed": "it has changed", "poisoned": "it looks like an attack",
		"name_collision": "another server has its name", "name_builtin": "hosts have a tool of its name",
	}[reason]; ok {
		return words + " (" + reason + ")"
	}
	return reason
}

// suggestTool answers a call of a tool that is not offered.
func suggestTool(t *terminal, tool string, offers []interpose.Offer) {
	var names []string
	for _, o := range offers {
		if o.Kind == interpose.KindTool {
			names = append(names, cmp.Or(o.Public, o.Name))
		}
	}
	if near := profiles.Suggest(tool, names); near != "" && !slices.Contains(names, tool) {
		t.say("  ", "Did you mean %s?", near)
	}
}

// showResult prints a result that is all text as text, and any other as JSON.
func showResult(t *terminal, result json.RawMessage) {
	var parsed struct {
		Content []struct{ Type, Text string }
	}
	_ = json.Unmarshal(result, &parsed) // what does not fit is shown as JSON
	var texts []string
	for _, part := range parsed.Content {
		if part.Type == "text" {
			texts = append(texts, part.Text)
		}
	}
	if len(texts) == 0 || len(texts) < len(parsed.Content) {
		var indented bytes.Buffer
		_ = json.Indent(&indented, result, "", "  ") // the filter has parsed it
		texts = []string{indented.String()}
	}
	for line := range strings.Lines(strings.Join(texts, "\n")) {
		t.printf("  %s\n", strings.TrimRight(line, "\r\n"))
	}
}
