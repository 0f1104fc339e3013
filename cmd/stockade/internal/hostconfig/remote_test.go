package hostconfig

import (
	"slices"
	"strings"
	"testing"
)

func convert(t *testing.T, name, text string, change func(*Entry) Change) (string, Change) {
	t.Helper()
	f, err := (&File{Path: "/nonexistent/" + name, Host: hostCalled(name), env: noEnv}).parse([]byte(text))
	if err != nil {
		t.Fatalf("%v in\n%s", err, text)
	}
	c := change(f.Entries[0])
	if c.Err() != nil {
		return "", c
	}
	out, err := f.Apply([]Change{c})
	if err != nil {
		t.Fatalf("%v in\n%s", err, text)
	}
	return string(out), c
}

func hostCalled(file string) Host {
	return hosts()[slices.IndexFunc(hosts(), func(h Host) bool { return strings.HasPrefix(file, h.ID+".") })]
}

func localize(e *Entry) Change { return e.Localize([]string{"/S", "run"}) }

func delocalize(was Spelling) func(*Entry) Change {
	return func(e *Entry) Change {
		var headers []string
		for i, word := range e.Argv {
			if word == "--header-env" {
				headers = append(headers, e.Argv[i+1])
			}
		}
		return e.Delocalize(headers, was)
	}
}

func TestRemoteEntriesBecomeLocalAndComeBack(t *testing.T) {
	for _, c := range []struct {
		name, before, after string
		usual               bool // it comes back without a record too
	}{
		{"claude-code.json",
			`{"mcpServers":{"a":{"type":"http","url":"https:\/\/x","headers":{"X-Key":"${K}" /* why */}}}}`,
			`{"mcpServers":{"a":{"type":"stdio","command":"/S", "args":["run", "--url", "https:\/\/x", "--header-env", "X-Key=MCP_HEADER_X_KEY"],"env":{"MCP_HEADER_X_KEY":"${K}" /* why */}}}}`, true},
		{"cline.json",
			`{"mcpServers":{"a":{"transport":{"type":"sse","url":"u/sse"}}}}`,
			`{"mcpServers":{"a":{"transport":{"type":"stdio","command":"/S", "args":["run", "--url", "u/sse"]}}}}`, true},
		{"opencode.json",
			`{"mcp":{"a":{"type":"remote","url":"u","headers":{"A":"{env:B}"}}}}`,
			`{"mcp":{"a":{"type":"local","command":["/S", "run", "--url", "u", "--header-env", "A=MCP_HEADER_A"],"environment":{"MCP_HEADER_A":"{env:B}"}}}}`, true},
		{"codex.toml",
			"[mcp_servers.a]\r\nurl = 'u' # why\r\nbearer_token_env_var = 'T'\r\n[mcp_servers.a.http_headers]\r\nA = 'b'\r\n",
			"[mcp_servers.a]\r\ncommand = \"/S\" # why\r\nargs = [\"run\", \"--url\", 'u', \"--header-env\", \"A=MCP_HEADER_A\", \"--header-env\", \"Authorization=Bearer T\"]\r\nenv_vars = [\"T\"]\r\n[mcp_servers.a.env]\r\nMCP_HEADER_A = 'b'\r\n", false},
		{"codex.toml",
			"[mcp_servers.a]\nurl = 'u'\nenv_http_headers = { A = 'B' }\n",
			"[mcp_servers.a]\ncommand = \"/S\"\nargs = [\"run\", \"--url\", 'u', \"--header-env\", \"A=B\"]\nenv_vars = [\"B\"]\n", false},
		{"goose.yaml",
			"extensions:\n  a:\n    type: streamable_http\n    uri: https://x\n    envs: {}\n    headers:\n      A: b\n",
			"extensions:\n  a:\n    type: stdio\n    cmd: /S\n    args: [run, --url, \"https://x\", --header-env, \"A=MCP_HEADER_A\"]\n    headers: {}\n    envs:\n      MCP_HEADER_A: b\n", false},
		{"continue.yaml",
			"mcpServers:\n  - url: 'u'\n    requestOptions:\n      headers:\n        A: b\n    name: a\n",
			"mcpServers:\n  - command: /S\n    args: [run, --url, 'u', --header-env, \"A=MCP_HEADER_A\"]\n    env:\n        MCP_HEADER_A: b\n    name: a\n", false},
	} {
		after, change := convert(t, c.name, c.before, localize)
		if after != c.after {
			t.Errorf("%v:\n%s\nwant\n%s", change.Err(), after, c.after)
			continue
		}
		if back, undo := convert(t, c.name, after, delocalize(change.Spelling)); back != c.before {
			t.Errorf("%v:\n%s\nwant\n%s", undo.Err(), back, c.before)
		}
		if back, _ := convert(t, c.name, after, delocalize(Spelling{})); c.usual && back != c.before {
			t.Errorf("with no record:\n%s\nwant\n%s", back, c.before)
		}
	}
}

func TestWhatOnlyAHostCanDoKeepsAnEntryRemote(t *testing.T) {
	for _, more := range []string{`"oauth":{"clientId":"a"}`, `"headersHelper":"x"`, `"headers":{"A":"1","a":"2"}`, `"headers":{"A":"1"},"env":{"B":"2"}`, `"httpUrl":"v"`} {
		if _, c := convert(t, "cursor.json", `{"mcpServers":{"a":{"url":"u",`+more+`}}}`, localize); c.Err() == nil {
			t.Errorf("an entry with %s was converted", more)
		}
	}
}

func TestAVariableAddedSinceIsNotMadeAHeader(t *testing.T) {
	after, change := convert(t, "cursor.json", `{"mcpServers":{"a":{"url":"u","headers":{"A":"1"}}}}`, localize)
	after = strings.Replace(after, `"1"`, `"1","HTTPS_PROXY":"http://me:secret@proxy"`, 1)
	if back, undo := convert(t, "cursor.json", after, delocalize(change.Spelling)); undo.Err() == nil {
		t.Error(back)
	}
}
