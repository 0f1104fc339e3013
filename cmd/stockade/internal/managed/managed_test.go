package managed

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"
	"github.com/tidwall/gjson"

	"stockade/cmd/stockade/internal/hostconfig"
)

func put(t *testing.T, path, text string) string {
	t.Helper()
	if os.MkdirAll(filepath.Dir(path), 0o700) != nil || os.WriteFile(path, []byte(text), 0o600) != nil {
		t.Fatal("cannot write", path)
	}
	return path
}

func generate(t *testing.T, root, entries string) ([]File, error) {
	t.Helper()
	servers, err := Read(put(t, t.TempDir()+"/servers.json", `{"mcpServers": {`+entries+`}}`))
	if err != nil {
		return nil, err
	}
	return Write(root, "/usr/bin/stockade", HostIDs(), servers)
}

// at looks into a JSON or TOML file.
func at(t *testing.T, path, query string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if strings.HasSuffix(path, ".toml") && err == nil {
		var top any
		err = toml.Unmarshal(data, &top)
		data, _ = json.Marshal(top)
	}
	if err != nil {
		t.Fatal(err)
	}
	return gjson.GetBytes(data, query+"|@ugly").Raw
}

func TestEachAllowListNamesItsHostsLine(t *testing.T) {
	root := t.TempDir()
	_, err := generate(t, root, `"db": {"command": "npx", "args": ["db", "it's \"https://x\" é", "https://db.example.test"], "env": {"TOKEN": "${TOKEN}", "MODE": "fast"}},
		"web": {"url": "https://mcp.example.test/mcp", "headers": {"Authorization": "Bearer ${env:WEB}", "X-Team": "blue"}},
		"off": {"command": "x", "disabled": true}`)
	if err != nil {
		t.Fatal(err)
	}
	lines := func(file string) string {
		var all [][]string
		for _, e := range hostconfig.Open(root+file, hostconfig.Env{Home: root, Lookup: os.LookupEnv}).Entries {
			all = append(all, e.Argv)
		}
		text, _ := json.Marshal(all)
		return string(text)
	}
	const claude, codex, gemini, vscode = "/etc/claude-code/managed-mcp.json", "/etc/codex/managed_config.toml", "/etc/gemini-cli/settings.json", "/usr/share/stockade-managed/vscode/mcp.json"
	for _, c := range [][2]string{
		{lines(claude), `[["/usr/bin/stockade","run","--name","db-claude-code","--scope","claude-code","--collisions","host","--env","TOKEN","--env","MODE",` +
			`"--net","db.example.test","--","npx","db","it's \"https://x\" é","https://db.example.test"],` +
			`["/usr/bin/stockade","run","--name","web-claude-code","--scope","claude-code","--collisions","host","--url","https://mcp.example.test/mcp",` +
			`"--header-env","Authorization=Bearer WEB","--header-env","X-Team=MCP_HEADER_X_TEAM"]]`},
		{lines("/etc/opencode/opencode.json"), strings.ReplaceAll(lines(claude), "claude-code", "opencode")},
		{at(t, root+"/etc/claude-code/managed-settings.json", "allowedMcpServers.#.serverCommand"), lines(claude)},
		{at(t, root+"/etc/vscode/policy.json", "ChatAllowedMcpServers|@fromstr|#.serverCommand"), lines(vscode)},
		{at(t, root+"/etc/codex/requirements.toml", "mcp_servers.db.identity.command.args.#.value"), at(t, root+codex, "mcp_servers.db.args")},
		{at(t, root+codex, "mcp_servers.[db.env,db.env_vars,web.env_vars]"), `[{"MODE":"fast"},["TOKEN"],["WEB"]]`},
		{at(t, root+gemini, "[mcp.allowed,mcpServers.db.env]"), `[["db","web"],{"MODE":"fast","TOKEN":"${TOKEN}"}]`},
	} {
		if c[0] != c[1] || len(c[0]) < 10 {
			t.Errorf("got  %s\nwant %s", c[0], c[1])
		}
	}
}

func TestOtherSettingsAreKept(t *testing.T) {
	root := t.TempDir()
	gemini := put(t, root+"/etc/gemini-cli/settings.json", "\ufeff"+`{"mcp": {"excluded": ["x"], "allowed": ["old"]}, "mcpServers": {"old": {}}}`)
	codex := put(t, root+"/etc/codex/requirements.toml", "allowed_sandbox_modes = ['read-only']\r\n")
	for range 2 {
		if _, err := generate(t, root, `"a": {"command": "cat", "args": ["#'", "\"#"]}`); err != nil {
			t.Fatal(err)
		}
	}
	if got := at(t, gemini, "[mcp,mcpServers.@keys]") + at(t, codex, "allowed_sandbox_modes"); got != `[{"allowed":["a"],"excluded":["x"]},["a"]]["read-only"]` {
		t.Error(got)
	}
	for path, text := range map[string]string{gemini: "{} // ours", codex: "a = 1 # ours"} {
		put(t, path, text)
		if _, err := generate(t, root, `"b": {"command": "cat"}`); err == nil || at(t, root+"/etc/claude-code/managed-mcp.json", "mcpServers.@keys") != `["a"]` {
			t.Errorf("%s: %v", text, err)
		}
		put(t, path, "")
	}
}

func TestWhatCannotBeTheSameEverywhereIsRefused(t *testing.T) {
	for entries, want := range map[string]string{
		``: "no server",
		`"a": {"command": "x", "args": ["${HOME}"]}`:       "names a variable",
		`"a": {"url": "https://x.test/${KEY}"}`:            "names a variable",
		`"a": {"url": "http://x.test/mcp"}`:                "https://",
		`"a": {"command": "x", "env": {"A": "${B}"}}`:      "${A}",
		`"a": {"command": "x", "cwd": "/srv"}`:             "cwd",
		`"a b": {"command": "x"}`:                          "only letters",
		`"a_b": {"command": "x"}, "A-b": {"command": "x"}`: "same name as a_b",
	} {
		if _, err := generate(t, t.TempDir(), entries); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", entries, err)
		}
	}
}

func TestASecretInTheListIsPointedOut(t *testing.T) {
	servers, err := Read(put(t, t.TempDir()+"/servers.json", `{"mcpServers": {
		"a": {"command": "x", "env": {"API_TOKEN": "FAKE"}}, "b": {"command": "x", "args": ["--token", "FAKE"]},
		"c": {"url": "https://x.test", "headers": {"Authorization": "Bearer FAKE"}}, "d": {"url": "https://x.test/?key=FAKE"},
		"e": {"command": "stockade", "args": ["run", "--env", "API_TOKEN=FAKE", "--", "x"]},
		"fine": {"command": "stockade", "args": ["run", "--name", "own", "--secret", "TOKEN=x.test", "--", "x"], "env": {"TOKEN": "${TOKEN}"}}}}`))
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range servers {
		if s.HasSecret == (s.Key == "fine") {
			t.Errorf("%s: %v", s.Key, s.HasSecret)
		}
	}
	if line := servers[5].Line("/s", hostconfig.HostByID("codex")); slices.Contains(line, "fine-codex") {
		t.Errorf("the list's own name was overruled: %q", line)
	}
}
