package hostconfig

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func parse(path string, data []byte, env Env) (*File, error) {
	return (&File{Path: path, env: env}).parse(data)
}

func TestDiscoverFindsEveryHostAndNoProject(t *testing.T) {
	home := t.TempDir() + "/[me] *"
	env := Env{home, func(name string) (string, bool) { return home + "/work", name == "CODEX_HOME" }}
	own := map[string]string{
		".claude.json": "claude-code",
		".config/Claude/claude_desktop_config.json":               "claude-desktop",
		".cursor/mcp.json":                                        "cursor",
		".config/Code/User/mcp.json":                              "vscode",
		".config/Code - Insiders/User/profiles/5552b383/mcp.json": "vscode",
		".vscode-server/data/User/mcp.json":                       "vscode",
		".codeium/windsurf/mcp_config.json":                       "windsurf",
		".config/zed/settings.json":                               "zed",
		".config/Code/User/globalStorage/saoudrizwan.claude-dev/settings/cline_mcp_settings.json": "cline",
		".cline/data/settings/cline_mcp_settings.json":                                            "cline",
		".gemini/settings.json":           "gemini",
		".codex/config.toml":              "codex",
		"work/config.toml":                "codex",
		".config/opencode/opencode.jsonc": "opencode",
		".junie/mcp/mcp.json":             "junie",
		".continue/config.yaml":           "continue",
		".continue/mcpServers/db.yaml":    "continue",
		".config/goose/config.yaml":       "goose",
	}
	shared := map[string]string{"shop/.mcp.json": "claude-code", "shop/.cursor/mcp.json": "cursor", "shop/.vscode/mcp.json": "vscode", "shop/opencode.jsonc": "opencode"}
	for project, files := range map[string]map[string]string{"": own, home + "/shop": shared} {
		for path, id := range files {
			path = home + "/" + path
			write(t, path, "")
			f := Open(path, env)
			if f.Err != nil || f.Host.ID != id || f.project != project {
				t.Fatalf("%s: %+v, %v", path, f.File, f.Err)
			}
			if found := slices.ContainsFunc(Discover(env), func(f Found) bool { return f.Path == path }); found != (project == "") {
				t.Errorf("%s: found = %v", path, found)
			}
		}
	}
}

func TestExpandFollowsTheHost(t *testing.T) {
	env := Env{"/h", func(name string) (string, bool) { return map[string]string{"A": "a"}[name], name == "A" }}
	const text = "~/ $A ${A} ${B:-b} ${env:A} {env:A} ${workspaceFolder} ${input:x} ${{ secrets.A }}"
	for id, want := range map[string]string{
		"claude-desktop": text,
		"claude-code":    "~/ $A a b ? {env:A} ? ? ?",
		"gemini":         "~/ a a b ? {env:A} ? ? ?",
		"vscode":         "/h/ $A ? ? a {env:A} /p ? ?",
		"opencode":       "~/ $A ${A} ${B:-b} ${env:A} a ${workspaceFolder} ${input:x} ${{ secrets.A }}",
		"continue":       "~/ $A ${A} ${B:-b} ${env:A} {env:A} ${workspaceFolder} ${input:x} ?",
	} {
		f := File{Host: hosts()[slices.IndexFunc(hosts(), func(h Host) bool { return h.ID == id })], env: env}
		if got := strings.ReplaceAll(f.Expand(text, "/p"), Unknown, "?"); got != want {
			t.Errorf("%s: got %s, want %s", id, got, want)
		}
	}
}

func TestFilesThatDoNotParse(t *testing.T) {
	merges := "a: &a {" + strings.Repeat("k: 1, ", 1000) + "}\n" + "b: {<<: [" + strings.Repeat("*a, ", 1000) + "]}"
	for _, c := range []struct{ name, text, want string }{
		{"a.json", "{\n\"a\": 1\n\"b\": 2}", "line 3"},
		{"a.json", "{\n\"token\": \"FAKE\\secret\"}", "line 2"},
		{"a.toml", "a = 1\na = 2\n", "line 2"},
		{"a.toml", "[a]\n\nb = FAKE\n", "line 3"},
		{"a.yaml", "```yaml\n", "line 1 has a Markdown fence"},
		{"a.yaml", "a:\n\tb: 1\n", "line 2 has a tab"},
		{"a.yaml", "a:\u00a0x\nb: 1\n", "line 1 has a no-break"},
		{"a.toml", "a = 1\rb = 2\r", "line 1 has a lone CR"},
		{"a.json", "{\n“a”: 1}", "line 2 has curly quotes"},
		{"a.yaml", "a: 1\n  b: 2\n", "line 2"},
		{"a.json", "\xff\xfe{\x00}\x00", "UTF-16"},
		{"a.json", strings.Repeat("[", 10<<20), "nested"},
		{"a.yaml", strings.Repeat("[", 500) + strings.Repeat("]", 500), "nested"},
		{"a.yaml", merges, "merge keys"},
		{"a.yaml", "a: &a {b: [" + strings.Repeat("x, ", 1000) + "]}\nc: &c [*a]\nd: [" + strings.Repeat("*c, ", 100) + "]", "line 3: its aliases"},
		{"a.toml", strings.Repeat("a.", 10_000) + "b = 1", "10,000 keys"},
		{"a.toml", "a = [" + strings.Repeat("{b = 1}, ", 10_000) + "]", "10,000 keys"},
		{"a.yaml", strings.Repeat("#\n", 1<<20), "1 MiB"},
		{"a.json", `{"mcpServers":[` + strings.Repeat(`{"url":""},`, 2001) + "]}", "2000"},
	} {
		_, err := parse("/nonexistent/"+c.name, []byte(c.text), noEnv)
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "FAKE") {
			t.Errorf("%.40q: got %v, want %q", c.text, err, c.want)
		}
	}
}

func TestATransportHidesNoCommand(t *testing.T) {
	for text, want := range map[string]string{
		`{"mcpServers":{"a":{"transport":{"type":"stdio","command":"x"}}}}`: "stdio [x]",
		`{"mcpServers":{"a":{"transport":{"type":"sse","url":"u"}}}}`:       "remote []",
		`{"mcpServers":{"a":{"command":"x","transport":{"type":"stdio"}}}}`: "stdio [x]",
		`{"command":"x","transport":{}}`:                                    "stdio [x]",
		`{"command":"x","transport":{"url":"u"}}`:                           "stdio []",
	} {
		f, err := parse("/nonexistent/a.json", []byte(text), noEnv)
		if err != nil || len(f.Entries) != 1 {
			t.Fatalf("%s: %+v, %v", text, f, err)
		}
		if got := fmt.Sprint(f.Entries[0].Kind, " ", f.Entries[0].Argv); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func TestADeviceIsNoConfig(t *testing.T) {
	if err := Open(os.DevNull, noEnv).Err; err == nil || !strings.Contains(err.Error(), "regular file") {
		t.Errorf("got %v", err)
	}
}
