package e2e

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	landlock "github.com/landlock-lsm/go-landlock/landlock/syscall"

	"stockade/cmd/stockade/internal/harness"
	"stockade/cmd/stockade/internal/puppet"
)

// filesIn lists what is in a folder, with when each was last changed.
func filesIn(t *testing.T, dir string) (list string) {
	t.Helper()
	must(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil {
			list += fmt.Sprintln(path, info.Mode(), info.ModTime())
		}
		return err
	}))
	return list
}

func entryFor(command []string, more string) string {
	args, _ := json.Marshal(command[1:])
	return fmt.Sprintf(`{"command": %q, "args": %s%s}`, command[0], args, more)
}

func TestAnInventoryCoversEveryAccountAndLeavesNoTrace(t *testing.T) {
	t.Parallel()
	m := harness.NewMachine(t)
	ada, bob, cy := m.User("ada"), m.User("bob"), m.User("cy")
	m.Passwd("daemon:x:1:1::/nonexistent:/usr/sbin/nologin")
	m.Passwd("away:x:61100:61100::/home/away:/bin/bash")
	m.WriteFile("stockade/policy.toml", "version = 1\n[[deny]]\npackage = 'npm:bad'\n")
	m.WriteFile("machine-id", "0123456789abcdef0123456789abcdef\n")
	m.WriteFile("codex/managed_config.toml", "[mcp_servers.shared]\ncommand = 'uvx'\nargs = ['Shared_Tool==1.2']\n")

	server := ada.Puppet(puppet.Script{Tools: puppet.Tools("echo")})
	line := server.Run("--name", "demo", "--net", "a.example.test", "--env", "KEY=FAKE-1")
	ada.WriteFile(".cursor/mcp.json", fmt.Sprintf(`{"mcpServers": {"demo": %s, "later": %s, "web": %s}}`, entryFor(append([]string{harness.Binary(t)}, line...), ""),
		entryFor([]string{harness.Binary(t), "run", "--name", "later", "--secret", "TOKEN=api.example.test", "--", "npx", "bad"}, `, "env": {"TOKEN": "FAKE-13"}`),
		entryFor([]string{harness.Binary(t), "run", "--name", "web", "--url", "https://web.example.test/${env:PART}", "--header", "X-Key: FAKE-14"}, "")))
	ada.Env = append(ada.Env, "PART=FAKE")
	host := ada.Start(line...).Open(legacy, noCapabilities)
	host.Tools()
	host.Close()
	if abi, _ := landlock.LandlockGetABIVersion(); abi > 0 { // status would sweep this away
		ada.WriteFile(".local/state/stockade/launches/running/demo.dead", "")
	}
	bob.WriteFile(".claude.json", `{"mcpServers": {
		"npm": {"command": "npx", "args": ["-y", "@scope/bad@1.0.16", "FAKE-2"], "env": {"KEY": "FAKE-3"}},
		"shell": {"command": "sh", "args": ["-c", "KEY=FAKE-4 npx -y buried@latest | tee log"]},
		"line": {"command": "KEY=FAKE-5 server"},
		"registry": {"command": "npx", "args": ["--registry", "https://me:FAKE-6@npm.example.test/?k=FAKE-7", "private"]},
		"image": {"command": "docker", "args": ["run", "-i", "-e", "KEY=FAKE-8", "mcp/fetch:1"]},
		"default": {"url": "https://mcp.example.test/${A}/${B:-FAKE-15}"},
		"web": {"url": "https://me:FAKE-9@mcp.example.test/mcp?key=FAKE-10", "headers": {"X-Key": "FAKE-11"}}}}`)
	// Root would read this, and bob cannot.
	closed := m.Root.WriteFile("closed.json", `{"mcpServers": {"FAKE-12": {"command": "x"}}}`)
	must(t, os.Chmod(closed, 0o640))
	must(t, os.Symlink(closed, bob.Mkdir(".cursor")+"/mcp.json"))

	homes := func() string {
		return filesIn(t, ada.Home) + filesIn(t, bob.Home) + filesIn(t, cy.Home) + filesIn(t, m.Root.Home)
	}
	before, starts := homes(), len(server.Received("initialize"))
	out := m.Root.MustRun("inventory", "--json")
	if after := homes(); after != before || len(server.Received("initialize")) != starts {
		t.Errorf("it started a server, or changed a HOME from\n%s\nto\n%s", before, after)
	}
	if strings.Contains(out.Stdout+ada.MustRun("inventory", "--json").Stdout, "FAKE") || strings.Contains(out.Stdout, "0123456789abcdef") {
		t.Errorf("it holds a secret:\n%s", out.Stdout)
	}
	inv := message(out.Stdout)
	wantAt(t, inv, "[format,version,whole,floor.mode,accounts.#.name]|@ugly", `["stockade-inventory",1,true,"enforce",["root","ada","bob","cy","away"]]`)
	wantAt(t, inv, "system.servers.0.[host,status,asks]|@ugly", `["codex","unwrapped",["pypi:shared-tool@1.2"]]`)
	wantAt(t, inv, "accounts.1.servers.0.[name,status,grants.net,grants.env]|@ugly", `["demo","protected",["a.example.test"],["KEY"]]`)
	wantContains(t, inv.Get("accounts.1.servers.0").Raw, "last_start", server.Dir)
	wantContains(t, inv.Get("accounts.1.servers.1.refused").Str, "denied")
	wantAt(t, inv, "accounts.1.servers.[1.grants.secret,2.status]|@ugly", `[["TOKEN=api.example.test"],"protected"]`)
	wantContains(t, inv.Get("accounts.1.servers.2.program").Str, "url:https://web.example.test/")
	wantContains(t, inv.Get("accounts.2.servers").Raw, `"npm:@scope/bad@1.0.16"`, `"npm:buried"`, `"npm:private"`, "mcp/fetch", "mcp.example.test/mcp")
	wantContains(t, inv.Get("accounts.2.unreadable").Raw, "permission denied")
	wantAt(t, inv, "accounts.3.[servers,unreadable]|@ugly", "[[],[]]")
	wantContains(t, inv.Get("accounts.4.unreadable").Raw, "cannot be entered")
	wantAt(t, message(bob.MustRun("inventory", "--json").Stdout), "[whole,accounts.#.name]|@ugly", `[false,["bob"]]`)

	file := filepath.Join(m.Root.Dir, "inventory.json")
	m.Root.MustRun("inventory", "--output", file)
	if info, err := os.Stat(file); err != nil || info.Mode() != 0o600 {
		t.Errorf("others can read it: %v, %v", info, err)
	}
	found := m.Root.Run("report", "--package", "@scope/bad", "--floor", m.Etc+"/stockade", file)
	wantContains(t, found.Stdout, "bob", "npm:@scope/bad@1.0.16", "Stale floor: 0", "away@")
	m.WriteFile("stockade/keys/revoked/old.pub", "")
	wantAt(t, message(m.Root.Run("report", "--json", "--floor", m.Etc+"/stockade", file).Stdout), "stale.#", "1")
	wantAt(t, message(m.Root.Run("report", "--json", filepath.Dir(file)).Stdout), "machines", "1")
}

func TestWrapChecksTheSystemWideFilesAndLeavesThem(t *testing.T) {
	t.Parallel()
	m := harness.NewMachine(t)
	ada := m.User("ada")
	ada.MustRun("wrap", "--check")
	m.WriteFile("claude-code/managed-mcp.json", `{"mcpServers": {"a": {"command": "cat"}}}`)
	m.WriteFile("codex/config.toml", "[mcp_servers.b]\ncommand = 'cat'\n")
	gemini := m.WriteFile("gemini-cli/settings.json", `{"mcpServers": {"c": {"command": "cat"}}}`)
	check := ada.Run("wrap", "--check", "--json")
	if hosts := check.Get("servers.#.host").Raw; check.Status != 1 || hosts != `["claude-code","gemini","codex"]` {
		t.Errorf("status %d for %s", check.Status, hosts)
	}
	wantAt(t, message(ada.Run("wrap", "--check", "--json", "/etc/gemini-cli/settings.json").Stdout), "servers.0.host", `"gemini"`)
	wantAt(t, message(m.Root.MustRun("wrap", "--yes", "--no-inspect", "--json").Stdout), "written", "[]")
	if strings.Contains(m.Root.ReadFile(gemini), "stockade") {
		t.Error("wrap edited a file that was not named")
	}
}

func TestRootUnwrapsEveryAccountAsThatAccount(t *testing.T) {
	t.Parallel()
	m := harness.NewMachine(t)
	ada, bob, cy := m.User("ada"), m.User("bob"), m.User("cy")
	m.Passwd("daemon:x:1:1::/nonexistent:/usr/sbin/nologin")
	const plain = `{"mcpServers": {"a": {"command": "cat"}}}`
	ada.WriteFile(".cursor/mcp.json", plain)
	ada.MustRun("wrap", "--yes", "--no-inspect")
	project := bob.WriteFile("shop/.mcp.json", plain)
	bob.MustRun("wrap", "--yes", "--no-inspect", project)
	wrapped := ada.ReadFile(".cursor/mcp.json")

	if ada.Run("unwrap", "--all-accounts", "--yes").Status != 2 || m.Root.Run("unwrap", "--all-accounts").Status != 1 || m.Root.Run("unwrap", "--all-accounts", "--check").Status != 1 {
		t.Error("it needs root and consent, and its check fails while a server is wrapped")
	}
	if m.Root.MustRun("unwrap", "--all-accounts", "--dry-run"); ada.ReadFile(".cursor/mcp.json") != wrapped {
		t.Fatal("a file has changed already")
	}
	untouched := filesIn(t, cy.Home)
	wantContains(t, m.Root.MustRun("unwrap", "--all-accounts", "--yes").Stdout, "ada", "bob", project)
	if ada.ReadFile(".cursor/mcp.json") != plain || bob.ReadFile(project) != plain || filesIn(t, cy.Home) != untouched {
		t.Error("not every config is as it was")
	}
	m.Root.MustRun("unwrap", "--all-accounts", "--check")

	// What the path unit runs takes a new entry, and does not undo an unwrap.
	ada.WriteFile(".cursor/mcp.json", `{"mcpServers": {"a": {"command": "cat"}, "b": {"command": "cat"}}}`)
	wantAt(t, message(ada.MustRun("wrap", "--yes", "--no-inspect", "--new", "--json").Stdout), "servers.#.status", `["unwrapped","protected"]`)
	ada.MustRun("wrap", "--yes", "--no-inspect")
	ada.WriteFile(".cursor/mcp.json", plain) // as a host does that had the file open
	wantAt(t, message(ada.MustRun("wrap", "--yes", "--no-inspect", "--new", "--json").Stdout), "servers.#.status", `["protected"]`)

	// A link to a file of root's gets no more than its owner could do.
	roots := m.Root.WriteFile("roots.json", wrapped)
	must(t, os.Symlink(roots, cy.Mkdir(".cursor")+"/mcp.json"))
	if out := m.Root.Run("unwrap", "--all-accounts", "--yes"); out.Status != 1 || m.Root.ReadFile(roots) != wrapped {
		t.Errorf("%+v", out)
	}
}

func TestUninstallWaitsForThePathUnitToStop(t *testing.T) {
	t.Parallel()
	user := harness.NewUser(t)
	user.Env = append(user.Env, "PATH="+filepath.Dir(user.WriteFile("bin/systemctl", "#!/bin/sh\n")))
	wantContains(t, user.Run("uninstall", "--yes").Stderr, "mask --now stockade-wrap.path")
	user.WriteFile("bin/systemctl", "#!/bin/sh\nexit 3\n")
	user.MustRun("uninstall", "--yes")
}

func TestManagedLinesAreTheSameEverywhereAndRun(t *testing.T) {
	t.Parallel()
	m := harness.NewMachine(t)
	ada := m.User("ada")
	server := ada.Puppet(puppet.Script{Tools: puppet.Tools("echo")})
	list := m.Root.WriteFile("servers.json", fmt.Sprintf(`{"mcpServers": {"demo": %s}}`, entryFor(append([]string{"stockade"}, server.Run()...), "")))
	m.Root.MustRun("managed", "--output", filepath.Dir(m.Etc), "--binary", harness.Binary(t), list)

	// Another user, who already has a server of that name, gets the same bytes.
	ada.WriteFile(".config/stockade/servers/demo.toml", "")
	ada.MustRun("managed", "--output", ada.Dir, "--binary", harness.Binary(t), list)
	config := m.Root.ReadFile(m.Etc + "/claude-code/managed-mcp.json")
	if other := ada.ReadFile(ada.Dir + "/etc/claude-code/managed-mcp.json"); other != config {
		t.Errorf("%s\nis not\n%s", other, config)
	}
	wantAt(t, message(ada.MustRun("wrap", "--check", "--json").Stdout), "servers.#.name", `["demo-claude-code","demo-gemini","demo-codex","demo-opencode"]`)
	host := ada.Start(message(config).Strings("mcpServers.demo.args")...).Open(modern, noCapabilities)
	wantOK(t, host.Call("echo", `{}`))
	wantAt(t, message(m.Root.MustRun("inventory", "--json").Stdout), "[system.servers.#,accounts.1.servers.#.[name,running]]|@ugly", `[4,[["demo-claude-code",true]]]`)
}
