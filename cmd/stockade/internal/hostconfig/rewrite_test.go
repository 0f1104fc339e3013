package hostconfig

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

var (
	noEnv = Env{Home: "/nonexistent", Lookup: func(string) (string, bool) { return "", false }}
	front = []string{"/bin/S", "run", "--"}
)

// edit applies a change to each stdio entry that can take it.
func edit(t testing.TB, name, text string, change func(i int, e *Entry) Change) string {
	t.Helper()
	f, err := parse("/nonexistent/"+name, []byte(text), noEnv)
	if err != nil {
		t.Fatalf("%v in\n%s", err, text)
	}
	var changes []Change
	for i, e := range f.Entries {
		if e.Kind == Stdio && e.Fault == nil {
			if c := change(i, e); c.Entry != nil && c.Err() == nil {
				changes = append(changes, c)
			}
		}
	}
	out, err := f.Apply(changes)
	if err != nil {
		t.Fatalf("%v in\n%s", err, text)
	}
	return string(out)
}

func wrapAll(t testing.TB, name, text string) (string, map[int]Spelling) {
	t.Helper()
	was := map[int]Spelling{}
	return edit(t, name, text, func(i int, e *Entry) Change {
		was[i] = e.Spelling()
		return e.Prefix(front)
	}), was
}

func unwrapAll(t testing.TB, name, text string, was map[int]Spelling) string {
	t.Helper()
	return edit(t, name, text, func(i int, e *Entry) Change {
		if len(e.Argv) <= len(front) || !slices.Equal(e.Argv[:len(front)], front) {
			return Change{}
		}
		return e.Strip(len(front), was[i])
	})
}

var layouts = []struct{ name, before, after string }{
	{"a.json",
		`{"mcpServers":{"a":{"command":"\/x\u00e9","args":["1"]}}}`,
		`{"mcpServers":{"a":{"command":"/bin/S","args":["run", "--", "\/x\u00e9", "1"]}}}`},
	{"a.json",
		"{\"servers\": {\"a\": {\n\t\"command\": \"x\", // why\n\t\"args\": [ // first\n\t\t\"1\",\n\t],\n}}} // end",
		"{\"servers\": {\"a\": {\n\t\"command\": \"/bin/S\", // why\n\t\"args\": [ // first\n\t\t\"run\",\n\t\t\"--\",\n\t\t\"x\",\n\t\t\"1\",\n\t],\n}}} // end"},
	{"a.json",
		"{\"mcpServers\" : {\"a\" : {\n  \"command\" : \"npx 'a b' c\"\n}}}",
		"{\"mcpServers\" : {\"a\" : {\n  \"command\" : \"/bin/S\",\n  \"args\" : [\"run\", \"--\", \"npx\", \"a b\", \"c\"]\n}}}"},
	{"a.json",
		`{"mcpServers":{"a":{"args":[ /* none */ ],"command":"/opt/My Tools/x"},"b":{"command":"y","args":null}}}`,
		`{"mcpServers":{"a":{"args":["run", "--", "/opt/My Tools/x" /* none */ ],"command":"/bin/S"},"b":{"command":"/bin/S","args":["run", "--", "y"]}}}`},
	{"a.json",
		"// old Mac\r" + `{"servers":{"a":{"command":"x"}}}`,
		"// old Mac\r" + `{"servers":{"a":{"command":"/bin/S", "args":["run", "--", "x"]}}}`},
	{"no-extension",
		`{"mcp":{"a":{"type":"local","command":["x","{env:A}"]}}}`,
		`{"mcp":{"a":{"type":"local","command":["/bin/S", "run", "--", "x","{env:A}"]}}}`},
	{"no-extension",
		"# mine\n[mcp_servers.a]\n  command='x' # why\n[mcp_servers.b]\nargs = [\n  '1', # one\n]\ncommand = \"\"\"y\"\"\"",
		"# mine\n[mcp_servers.a]\n  command=\"/bin/S\" # why\n  args=[\"run\", \"--\", 'x']\n[mcp_servers.b]\nargs = [\n  \"run\",\n  \"--\",\n  \"\"\"y\"\"\",\n  '1', # one\n]\ncommand = \"/bin/S\""},
	{"a.toml",
		"[mcp_servers]\na.command = 'x'\nb = { command = 'y', env = {} }\n",
		"[mcp_servers]\na.command = \"/bin/S\"\na.args = [\"run\", \"--\", 'x']\nb = { command = \"/bin/S\", args = [\"run\", \"--\", 'y'], env = {} }\n"},
	{"no-extension",
		"mcpServers:\n- command: ${{ secrets.X }} # é\n  name: a\n- {name: é, command: 'it''s', args: [8080]}\n",
		"mcpServers:\n- command: /bin/S # é\n  args: [run, \"--\", \"${{ secrets.X }}\"]\n  name: a\n- {name: é, command: /bin/S, args: [run, \"--\", 'it''s', 8080]}\n"},
	{"a.yml",
		"extensions:\n  a:\n    args:\n    - >-\n      folded\n    cmd: x\n  b:\n    args:\n    cmd: no\n  c:\n    cmd: z\n    args: [] # none",
		"extensions:\n  a:\n    args:\n    - run\n    - \"--\"\n    - x\n    - >-\n      folded\n    cmd: /bin/S\n  b:\n    args: [run, \"--\", \"no\"]\n    cmd: /bin/S\n  c:\n    cmd: /bin/S\n    args: [run, \"--\", z] # none"},
}

func TestLayoutSurvives(t *testing.T) {
	for _, c := range layouts {
		for _, save := range []func(string) string{
			func(s string) string { return s },
			func(s string) string { return "\ufeff" + strings.ReplaceAll(s, "\n", "\r\n") },
		} {
			wrapped, was := wrapAll(t, c.name, save(c.before))
			if wrapped != save(c.after) {
				t.Errorf("wrapped:\n%q\nwant\n%q", wrapped, save(c.after))
			}
			if back := unwrapAll(t, c.name, wrapped, was); back != save(c.before) {
				t.Errorf("unwrapped:\n%q\nwant\n%q", back, save(c.before))
			}
		}
	}
}

func TestUnwrapAfterOthersEdited(t *testing.T) {
	_, was := wrapAll(t, "a.json", `{"mcpServers":{"a":{"command":"npx old"}}}`)
	for _, c := range []struct {
		name, text, want string
		was              map[int]Spelling
	}{
		{"a.json", `{"mcpServers":{"a":{"command":"/bin/S","args":["run","--","npx","new"]}}}`, `{"mcpServers":{"a":{"command":"npx","args":["new"]}}}`, was},
		{"a.json", `{"mcpServers":{"a":{"command":"/bin/S","args":["run","--","npx","old","-v"]}}}`, `{"mcpServers":{"a":{"command":"npx old","args":["-v"]}}}`, was},
		{"a.json", `{"mcpServers":{"a":{"command":"/bin/S", /* c */ "args":["run","--","x",]}}}`, `{"mcpServers":{"a":{"command":"x", /* c */ "args":[]}}}`, nil},
		{"a.json", `{"mcpServers":{"a":{"args":["run","--","x"],"command":"/bin/S"}}}`, `{"mcpServers":{"a":{"args":[],"command":"x"}}}`, nil},
		// Goose rewrites its file, and rejects an entry without args.
		{"a.yaml", "extensions:\n  a:\n    args:\n    - run\n    - --\n    - x\n    cmd: /bin/S\n", "extensions:\n  a:\n    args: []\n    cmd: x\n", nil},
	} {
		if got := unwrapAll(t, c.name, c.text, c.was); got != c.want {
			t.Errorf("got  %s\nwant %s", got, c.want)
		}
	}
}

func TestWhatCannotBeEdited(t *testing.T) {
	for text, want := range map[string]string{
		"mcpServers:\n  a: &a {command: x}\n  b: *a\n":                          "anchor",
		"base: &b {args: [one]}\nmcpServers:\n  a:\n    <<: *b\n    command: x": "anchor",
		"mcpServers:\n  a:\n    command: >-\n      x\n":                         "folded",
		`{"mcpServers":{"a":{"command":"x","command":"y"}}}`:                    "twice",
		`{"mcpServers":{"a":{"command":"x","args":"-y z"}}}`:                    "not a list",
		`{"mcpServers":{"a":{"command":"cd /srv && x"}}}`:                       "shell",
		`{"mcpServers":{"a":{"command":"KEY=1 x"}}}`:                            "shell",
		`{"mcpServers":{"a":{"command":"x","transport":{"command":"y"}}}}`:      "keep one",
		`{"command":"x","env":{` + strings.Repeat(`"A":"",`, 1001) + `}}`:       "1000 variables",
		`{"mcpServers":{"a":{"command":""}}}`:                                   "empty",
	} {
		f, err := parse("/nonexistent/config", []byte(text), noEnv)
		if err != nil || len(f.Entries) == 0 {
			t.Fatalf("%s: %v", text, err)
		}
		for _, e := range f.Entries {
			if err = e.Fault; err == nil {
				err = e.Prefix(front).Err()
			}
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got %v, want %q", text, err, want)
			}
		}
	}
}

// Whatever parses is either refused or comes back byte for byte.
func FuzzWrapThenUnwrap(f *testing.F) {
	for _, c := range layouts {
		f.Add(c.before)
	}
	f.Fuzz(func(t *testing.T, text string) {
		file, err := parse("/nonexistent/config", []byte(text), noEnv)
		if err != nil || strings.Contains(text, front[0]) {
			return
		}
		var changes []Change
		was := map[int]Spelling{}
		for i, e := range file.Entries {
			if e.Kind == Stdio && e.Fault == nil && e.Prefix(front).Err() == nil {
				changes, was[i] = append(changes, e.Prefix(front)), e.Spelling()
			}
		}
		wrapped, err := file.Apply(changes)
		if err != nil {
			return
		}
		if back := unwrapAll(t, "config", string(wrapped), was); back != text {
			t.Fatalf("%q\nwrapped %q\ncame back as %q", text, wrapped, back)
		}
	})
}

// No text, as a path or a variable's name may hold, can leave its quotes.
func FuzzAnyWordStaysOneWord(f *testing.F) {
	for _, word := range []string{"", "a b", `"], "x": ["`, "no", "1e3", "~", "a\n# b", "\\u0000", "\x7f\u2028\ufeff\U000e0041"} {
		f.Add(word)
	}
	f.Fuzz(func(t *testing.T, word string) {
		if !utf8.ValidString(word) {
			return
		}
		for _, c := range layouts {
			// Apply reads the file back, and fails unless the entry holds these words.
			edit(t, c.name, c.before, func(_ int, e *Entry) Change { return e.Prefix([]string{"/bin/S", word}) })
		}
	})
}

func TestAnEditThatReadsBackOtherwiseIsRefused(t *testing.T) {
	f, err := parse("/nonexistent/a.json", []byte(`{"mcpServers":{"a":{"command":"/bin/S","args":["run","--","x"]}}}`), noEnv)
	if err != nil {
		t.Fatal(err)
	}
	if data, err := f.Apply([]Change{f.Entries[0].Strip(len(front), Spelling{Words: []string{"x"}, Command: `"y"`})}); err == nil {
		t.Errorf("a wrong record made %s", data)
	}
}
