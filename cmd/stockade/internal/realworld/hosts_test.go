package realworld

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"stockade/cmd/stockade/internal/harness"
)

const everything = `"-y", "@modelcontextprotocol/server-everything"`

// hostUser must have started stockade by the test's end.
func hostUser(t *testing.T) *harness.User {
	u := newUser(t)
	bin := u.Mkdir("bin") // the hosts need Node 22
	must(t, os.Symlink(harness.Program(t, "node22"), bin+"/node"))
	u.Env = append(u.Env, strings.Replace(u.Env[1], "PATH=", "PATH="+bin+":", 1))
	t.Cleanup(func() {
		if log := u.Run("log", "--json").Stdout; !strings.Contains(log, `"reason":"run"`) {
			t.Errorf("the host did not start stockade:\n%s", log)
		}
	})
	return u
}

// eachKind gives a host a wrapped config and no network: once with a local server, and once
// with a remote one, whose entry has URL for its address and sends the variable KEY.
func eachKind(t *testing.T, path, local, remote string, check func(*testing.T, *harness.User)) {
	t.Run("local", func(t *testing.T) {
		u := hostUser(t)
		u.WriteFile(path, local)
		u.MustRun("wrap", "--yes")
		u.MustRun("wrap", "--check")
		goOffline(t, u)
		check(t, u)
	})
	t.Run("remote", func(t *testing.T) {
		u := hostUser(t)
		harness.Binary(t) // while modules can still be fetched
		goOffline(t, u)
		u.Env = append(u.Env, "KEY="+siteKey)
		config := strings.Replace(remote, "URL", everythingBehindAKey(t, u), 1)
		u.WriteFile(path, config)
		u.MustRun("wrap", "--remote", "--yes")
		u.MustRun("wrap", "--check", "--remote")
		check(t, u)
		// With no key stockade would answer the handshake itself, and the host would still say connected.
		if status := u.MustRun("status", "--json"); status.Get("servers.0.attention").Bool() {
			t.Error(status.Stdout)
		}
		if u.MustRun("unwrap", "--yes"); u.ReadFile(path) != config {
			t.Errorf("unwrap gave back %s", u.ReadFile(path))
		}
	})
}

func host(t *testing.T, path string) string { return harness.Tool(t, "hosts/node_modules/"+path) }

func expect(t *testing.T, r harness.Result, text string) {
	t.Helper()
	if !strings.Contains(r.Stdout+r.Stderr, text) {
		t.Errorf("no %q in %+v", text, r)
	}
}

func TestHostInspector(t *testing.T) {
	eachKind(t, ".cursor/mcp.json", `{"mcpServers": {"s": {"command": "npx", "args": [`+everything+`], "env": {"COLOUR": "teal"}}}}`,
		`{"mcpServers": {"s": {"type": "http", "url": "URL", "headers": {"Authorization": "Bearer `+siteKey+`"}}}}`, func(t *testing.T, u *harness.User) {
			call := []string{"--cli", "--config", u.Home + "/.cursor/mcp.json", "--server", "s", "--method", "tools/call", "--tool-name"}
			expect(t, u.Finish(u.Command(host(t, ".bin/mcp-inspector"), append(call, "echo", "--tool-arg", "message=hi")...)), "Echo: hi")
			expect(t, u.Finish(u.Command(host(t, ".bin/mcp-inspector"), append(call, "get-env")...)), "teal")
		})
}

func TestHostGemini(t *testing.T) {
	eachKind(t, ".gemini/settings.json", "{\n  // mine\n"+`  "mcpServers": {"s": {"command": "npx", "args": [`+everything+"]}}\n}\n",
		`{"mcpServers": {"s": {"httpUrl": "URL", "headers": {"Authorization": "Bearer ${KEY}"}}}}`, func(t *testing.T, u *harness.User) {
			u.Env = append(u.Env, "GEMINI_CLI_TRUST_WORKSPACE=true")
			expect(t, u.Finish(u.Command(host(t, ".bin/gemini"), "mcp", "list")), "- Connected")
		})
}

func TestHostOpencode(t *testing.T) {
	eachKind(t, ".config/opencode/opencode.jsonc", `{"mcp": {"s": {"type": "local", "command": ["npx", `+everything+`],},},}`,
		`{"$schema": "https://opencode.ai/config.json", "mcp": {"s": {"type": "remote", "url": "URL", "headers": {"Authorization": "Bearer {env:KEY}"}}}}`,
		func(t *testing.T, u *harness.User) {
			programs, _ := filepath.Glob(host(t, "") + "/opencode-linux-*/bin/opencode")
			if len(programs) == 0 {
				t.Fatal("opencode has no build for this machine")
			}
			expect(t, u.Finish(u.Command(programs[0], "mcp", "list")), "connected")
		})
}

func TestHostCodex(t *testing.T) {
	eachKind(t, ".codex/config.toml", "[mcp_servers.s]\ncommand = 'npx'\nargs = ["+everything+"]\n",
		"[mcp_servers.s]\nurl = 'URL'\nbearer_token_env_var = 'KEY'\n", askCodex)
}

// `codex mcp list` only parses the config; its app server connects.
func askCodex(t *testing.T, u *harness.User) {
	cmd, out := u.Command(host(t, ".bin/codex"), "app-server"), &harness.Buffer{}
	in, err := cmd.StdinPipe()
	must(t, err)
	cmd.Stdout = out
	must(t, cmd.Start())
	_, err = io.WriteString(in, `{"id":1,"method":"initialize","params":{"clientInfo":{"name":"check","version":"0"}}}
{"method":"initialized"}
{"id":2,"method":"mcpServerStatus/list","params":{}}
`)
	must(t, err)
	harness.Eventually(t, "Codex's answer", func() bool { return strings.Contains(out.String(), `{"id":2,`) })
	in.Close()
	must(t, cmd.Wait())
	if text := out.String(); !strings.Contains(text, `"get-sum"`) || strings.Contains(text, "stockade_notice") {
		t.Errorf("Codex says %s", text)
	}
}
