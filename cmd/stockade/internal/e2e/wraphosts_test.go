package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"stockade/cmd/stockade/internal/harness"
	"stockade/cmd/stockade/internal/puppet"
)

// The layouts below are model-written, after the sources in docs/compatibility.md.

const bareEntry = `{"command": "true", "args": ["a"]}`

func bareConfig(key string) string { return fmt.Sprintf(`{"mcpServers": {%q: %s}}`, key, bareEntry) }

func writeAll(u *harness.User, files map[string]string) {
	for path, text := range files {
		u.WriteFile(path, strings.ReplaceAll(text, "<HOME>", u.Home))
	}
}

// wantSurvey compares `wrap --check` with lines of "HOST ENTRY STATUS".
func wantSurvey(t *testing.T, u *harness.User, want ...string) harness.Result {
	t.Helper()
	check := u.Run("wrap", "--check", "--json")
	var got []string
	for _, s := range check.Get("servers").Array() {
		got = append(got, fmt.Sprint(s.Get("host"), " ", s.Get("entry"), " ", s.Get("status")))
	}
	slices.Sort(got)
	slices.Sort(want)
	exposed := slices.ContainsFunc(want, func(line string) bool { return strings.Contains(line, " unwrap") })
	if !slices.Equal(got, want) || (check.Status == 1) != exposed || check.Get("faults.#").Int() > 0 {
		t.Fatalf("exit %d, faults %s\ngot  %q\nwant %q", check.Status, check.Get("faults"), got, want)
	}
	return check
}

func wantFiles(t *testing.T, u *harness.User, files map[string]string) {
	t.Helper()
	for path, text := range files {
		if got := u.ReadFile(path); got != strings.ReplaceAll(text, "<HOME>", u.Home) {
			t.Errorf("%s is\n%s\nwant\n%s", path, got, text)
		}
	}
}

func TestWrapTakesEveryFileOfTheUsers(t *testing.T) {
	t.Parallel()
	const body = "---\n\nYou test.\n---\nmcpServers: {\n"
	u, files := harness.NewUser(t), map[string]string{
		".copilot/mcp-config.json":      `{"mcpServers": {"a": {"type": "local", "command": "true", "args": [], "tools": ["*"]}}}`,
		".copilot/agents/x.agent.md":    "---\nname: x\nmcp-servers:\n  b:\n    command: 'true'\n    args: [a]\n" + body,
		".kiro/settings/mcp.json":       bareConfig("c"),
		".kiro/agents/x.json":           bareConfig("d"),
		".config/devin/config.json":     "// mine\n" + bareConfig("e"),
		".config/devin/mcp_config.json": bareConfig("f"),
		".codex/work.config.toml":       "[mcp_servers.g]\ncommand = 'true'\n",
		".codex/config.toml":            "[profiles.work.mcp_servers.h]\ncommand = 'true'\n",
		".codex/agents/x.toml":          "name = 'x'\n[mcp_servers.i]\ncommand = 'true'\n",
		".gemini/agents/x.md":           "\ufeff---\r\nmcp_servers:\r\n  j:\r\n    command: 'true'\r\n---\r\nYou test.\r\n",
		".claude/agents/x.md":           "---\nmcpServers:\n  - github\n  - k:\n      command: 'true'\n      args:\n        - a\n" + body,
		".continue/configs/x.yaml":      "name: x\nmcpServers:\n  - name: l\n    command: 'true'\n",
		".claude/agents/loose.md":       "---\ndescription: Use it when: never: at all\n---\n",
	}
	writeAll(u, files)
	all := func(status string) (lines []string) {
		for entry := range strings.SplitSeq("copilot a,copilot b,kiro c,kiro d,devin e,devin f,codex g,codex work/h,codex i,gemini j,claude-code k,continue l", ",") {
			lines = append(lines, entry+" "+status)
		}
		return lines
	}
	wantSurvey(t, u, all("unwrapped")...)
	u.MustRun("wrap", "--yes", "--no-inspect")
	wantSurvey(t, u, all("protected")...)
	u.MustRun("unwrap", "--yes")
	wantFiles(t, u, files)
}

func TestWrapReportsTheProjectsThatAHostLists(t *testing.T) {
	t.Parallel()
	u, files := harness.NewUser(t), map[string]string{
		".claude.json":               `{"mcpServers": {"own": ` + bareEntry + `}, "projects": {"<HOME>/my [shop]": {}, "<HOME>/gone": {}, "<HOME>/blog": {}}}`,
		".codex/config.toml":         "[projects.'<HOME>/blog']\ntrust_level = 'trusted'\n",
		".gemini/projects.json":      `{"projects": {"<HOME>/blog": "blog"}}`,
		"my [shop]/.mcp.json":        bareConfig("a"),
		"blog/.codex/config.toml":    "[mcp_servers.b]\ncommand = 'true'\n",
		"blog/.gemini/settings.json": bareConfig("c"),
		"unlisted/.mcp.json":         bareConfig("d"),
	}
	writeAll(u, files)
	shop := filepath.Join(u.Home, "my [shop]/.mcp.json")
	u.MustRun("wrap", "--yes", "--no-inspect")
	delete(files, ".claude.json")
	wantFiles(t, u, files)
	check := wantSurvey(t, u, "claude-code own protected", "claude-code a unwrapped", "codex b unwrapped", "gemini c unwrapped")
	if fix := check.Get(`servers.#(entry=="a").fix`).Str; !strings.Contains(fix, "stockade wrap '"+shop+"'") {
		t.Errorf("the way out is %q", fix)
	}

	named := []string{shop, u.Home + "/blog/.codex/config.toml", u.Home + "/blog/.gemini/settings.json"}
	u.MustRun(append([]string{"wrap", "--yes", "--no-inspect"}, named...)...)
	wantSurvey(t, u, "claude-code own protected", "claude-code a protected", "codex b protected", "gemini c protected")
	u.MustRun("unwrap", "--yes")
	wantSurvey(t, u, "claude-code own unwrapped", "claude-code a protected", "codex b protected", "gemini c protected")

	// A file that is only looked at fails the check, and stops no edit of another.
	u.WriteFile("blog/.mcp.json", "{")
	u.MustRun("wrap", "--yes", "--no-inspect")
	if check := u.Run("wrap", "--check"); check.Status != 1 || !strings.Contains(check.Stderr, "blog/.mcp.json") {
		t.Errorf("%+v", check)
	}
	u.MustRun("uninstall", "--yes")
	wantFiles(t, u, files)
}

func TestWrapReportsPluginsAndLeavesThemAlone(t *testing.T) {
	t.Parallel()
	const cache = ".claude/plugins/cache/mk/"
	u, files := harness.NewUser(t), map[string]string{
		".claude.json":               `{"projects": {"<HOME>/shop": {}}}`,
		".claude/settings.json":      `{"enabledPlugins": {"flat@mk": true, "listed@mk": true, "off@mk": false, "shop@mk": false}}`,
		"shop/.claude/settings.json": `{"enabledPlugins": {"shop@mk": true, "inline@mk": false}}`,

		cache + "flat/2/.mcp.json":                    `{"flat": {"command": "${CLAUDE_PLUGIN_ROOT}/serve"}, "far": {"url": "https://example.com"}}`,
		cache + "flat/1/.mcp.json":                    bareConfig("replaced"),
		cache + "flat/1/.orphaned_at":                 "1",
		cache + "inline/1/.claude-plugin/plugin.json": `{"name": "inline", "author": {"url": "u"}, "mcpServers": {"inline": ` + bareEntry + `}}`,
		cache + "named/1/.claude-plugin/plugin.json":  `{"name": "named", "mcpServers": ["./more/s.json", "./.mcp.json"]}`,
		cache + "named/1/more/s.json":                 bareConfig("named"),
		cache + "named/1/.mcp.json":                   bareConfig("named"),
		cache + "off/1/.mcp.json":                     bareConfig("off"),
		cache + "shop/1/.mcp.json":                    bareConfig("shop"),
		".claude/plugins/marketplaces/mk/.claude-plugin/marketplace.json": `{"name": "mk", "plugins": [
			{"name": "offered", "mcpServers": {"offered": ` + bareEntry + `}}, {"name": "listed", "mcpServers": {"listed": ` + bareEntry + `}}]}`,

		".gemini/extensions/x/gemini-extension.json":     `{"name": "x", "mcpServers": {"x": ` + bareEntry + `}}`,
		".gemini/extensions/x/.mcp.json":                 bareConfig("its-authors"),
		".codex/config.toml":                             "[plugins.'off@mk']\nenabled = false\n",
		".codex/plugins/cache/mk/p/1/.mcp.json":          bareConfig("p"),
		".codex/plugins/cache/mk/off/1/.mcp.json":        bareConfig("off"),
		".copilot/installed-plugins/_direct/p/.mcp.json": bareConfig("p"),
		".cursor/plugins/cache/mk/p/1/mcp.json":          bareConfig("p"),
		".kiro/powers/installed/p/mcp.json":              bareConfig("p"),
		".kiro/settings/mcp.json":                        `{"powers": ` + bareConfig("power-q") + `}`,

		".local/share/devin/cli/plugins/cache/p/1/.mcp.json": bareConfig("p"),

		".config/Claude/Claude Extensions/local.p/manifest.json": `{"name": "p", "server": {"type": "binary", "mcp_config": ` + bareEntry + `}}`,

		".agents/plugins/p/.plugin/plugin.json": `{"name": "p", "mcpServers": {"paths": ["./s.json"], "exclusive": true}}`,
		".agents/plugins/p/s.json":              bareConfig("p"),

		".vscode/agent-plugins/installed.json":            `{"version": 1, "installed": [{"pluginUri": "file://<HOME>/.vscode/agent-plugins/mk/my%20p", "marketplace": "mk"}]}`,
		".vscode/agent-plugins/mk/my p/.mcp.json":         bareConfig("p"),
		".vscode/agent-plugins/mk/only-offered/.mcp.json": bareConfig("offered"),
		".config/Code/User/settings.json":                 `{"chat.pluginLocations": {"~/mine": true, "<HOME>/off": false}}`,
		"mine/.mcp.json":                                  bareConfig("mine"),
		"off/.mcp.json":                                   bareConfig("off"),
	}
	writeAll(u, files)
	want := []string{"claude-code far remote", "vscode mine unwrapped"}
	for entry := range strings.SplitSeq("claude-code flat,claude-code inline,claude-code named,claude-code shop,claude-code listed,gemini x,codex p,copilot p,cursor p,kiro p,kiro power-q,devin p,claude-desktop p,goose p,vscode p", ",") {
		want = append(want, entry+" unwrappable")
	}
	check := wantSurvey(t, u, want...)
	if fix := check.Get(`servers.#(entry=="flat").fix`).Str; !strings.Contains(fix, "~/.claude.json") || !strings.Contains(fix, "`claude plugin disable flat@mk`") {
		t.Errorf("the way out is %q", fix)
	}
	u.MustRun("wrap", "--yes", "--no-inspect")
	if named := u.Run("wrap", "--yes", "--no-inspect", filepath.Join(u.Home, cache, "shop/1/.mcp.json")); named.Status != 1 {
		t.Errorf("a plugin's file, named: %+v", named)
	}
	wantFiles(t, u, files)
}

func TestTheWayOutOfAPluginEndsInProtection(t *testing.T) {
	t.Parallel()
	u := harness.NewUser(t)
	writeAll(u, map[string]string{
		".claude/plugins/cache/mk/p/1/.mcp.json":     bareConfig("p"),
		".claude.json":                               bareConfig("p"),
		".gemini/extensions/x/gemini-extension.json": `{"name": "x", "mcpServers": {"x": ` + bareEntry + `}}`,
		".gemini/settings.json":                      `{"mcpServers": {"x": {"excludeTools": ["a"]}}}`,
	})
	u.MustRun("wrap", "--yes", "--no-inspect")
	wantSurvey(t, u, "claude-code p protected", "claude-code p unwrappable", "gemini x unwrappable")
	writeAll(u, map[string]string{".claude/settings.json": `{"enabledPlugins": {"p@mk": false}}`, ".gemini/settings.json": bareConfig("x")})
	u.MustRun("wrap", "--yes", "--no-inspect")
	wantSurvey(t, u, "claude-code p protected", "gemini x protected")
}

func TestAPluginInTheUsersOwnFolderIsWrappedWhenNamed(t *testing.T) {
	t.Parallel()
	u, files := harness.NewUser(t), map[string]string{
		".gemini/extensions/x/.gemini-extension-install.json": `{"type": "link", "source": "<HOME>/x"}`,
		"x/gemini-extension.json":                             `{"name": "x", "mcpServers": {"x": {"command": "${extensionPath}/serve"}}}`,
		".copilot/settings.json":                              `{"extraKnownMarketplaces": {"mk": {"source": {"path": "<HOME>/mk"}}}, "enabledPlugins": {"p@mk": true}}`,
		"mk/.claude-plugin/marketplace.json":                  `{"name": "mk", "plugins": [{"name": "p", "source": "./p"}]}`,
		"mk/p/.mcp.json":                                      `{"p": ` + bareEntry + `}`,
	}
	writeAll(u, files)
	u.MustRun("wrap", "--yes", "--no-inspect")
	wantSurvey(t, u, "gemini x unwrapped", "copilot p unwrapped")
	named := []string{u.Home + "/x/gemini-extension.json", u.Home + "/mk/p/.mcp.json"}
	u.MustRun(append([]string{"wrap", "--yes", "--no-inspect"}, named...)...)
	wantSurvey(t, u, "gemini x protected", "copilot p protected")
	u.MustRun(append([]string{"unwrap", "--yes"}, named...)...)
	wantFiles(t, u, files)
}

func TestAWritableProjectKeepsWhatHostsRunReadOnly(t *testing.T) {
	t.Parallel()
	protected := strings.Fields(`.opencode/opencode.json .opencode/plugins/a.js .opencode/tool/a.ts .opencode/package.json opencode.jsonc
		.codex/hooks.json .codex/config.toml .codex/agents/a.toml .codex/rules/a.rules .agents/skills/a/SKILL.md .agents/plugins/marketplace.json
		.mcp.json .claude/agents/a.md .claude/commands/a.md .claude/skills/a/SKILL.md .gemini/commands/a.toml .gemini/.env .gemini/agents/a.md
		.github/hooks/a.json .github/mcp.json .github/copilot/settings.json .github/agents/a.agent.md .kiro/settings/mcp.json .kiro/hooks/a.json
		.kiro/agents/a.json .devin/config.local.json .devin/hooks.v1.json .windsurf/hooks.json .cursor/worktrees.json .cursor/hooks/a.sh
		.cline/plugins/a.js .clinerules/hooks/TaskStart .zed/tasks.json .vscode/launch.json .devcontainer/a/devcontainer.json
		.continue/mcpServers/a.yaml .junie/mcp/mcp.json .goose/recipes/a.yaml .roo/mcp.json web/.codex/hooks.json`)
	ordinary := strings.Fields(`README.md AGENTS.md CLAUDE.md package.json hooks.json plugins/a.js agents/a.md .github/workflows/ci.yml
		.github/copilot-instructions.md .kiro/specs/a/tasks.md .kiro/steering/a.md .cursor/rules/a.mdc .claude/worktrees/a/main.go
		.opencode/plans/a.md .gemini/styleguide.md .clinerules/style.md .vscode/extensions.json .devcontainer/README.md`)
	u := harness.NewUser(t)
	for _, path := range slices.Concat(protected, ordinary) {
		u.WriteFile("shop/"+path, "old\n")
	}
	script := `for f; do echo new >>"$f"; echo new >"$f.next" && mv -f "$f.next" "$f"; done`
	cmd := u.Command(harness.Binary(t), slices.Concat([]string{"inspect", "--name", "editor", "--write", ".", "--", "sh", "-c", script, "sh"}, protected, ordinary)...)
	cmd.Dir = filepath.Join(u.Home, "shop")
	u.Finish(cmd) // it is no MCP server: the disk tells
	for _, path := range slices.Concat(protected, ordinary) {
		if got := u.ReadFile("shop/" + path); (got == "old\n") != slices.Contains(protected, path) {
			t.Errorf("%s holds %q", path, got)
		}
	}
}

func TestWrapShowsItsQueueAndGivesUpOnASilentServer(t *testing.T) {
	t.Parallel()
	for _, place := range []string{"terminal", "pipe"} {
		t.Run(place, func(t *testing.T) {
			t.Parallel()
			u := harness.NewUser(t)
			quick := recording(u.Puppet(puppet.Script{Tools: puppet.Tools("echo")}))
			mute := recording(u.Puppet(puppet.Script{Start: []puppet.Step{{Sleep: time.Hour}}, Stubborn: true}))
			u.WriteFile(".cursor/mcp.json", hostConfig("mute", mute, "b", quick, "c", quick, "d", quick))
			want := []string{"not wrapped", "did not answer in 17 s", "`stockade inspect mute --trace`", "Wrapped 3 servers"}
			var shown string
			if place == "terminal" {
				shown, want = u.OnTerminal("", "wrap", "--yes"), append(want, "4 queued: mute, b, c, d", "3 done: b, c, d", "1 being tried: mute (")
			} else {
				shown, want = u.Run("wrap", "--yes").Stdout, append(want, "queued mute, b, c, d", "trying mute (1 of 4)", "trying d (4 of 4)")
				if strings.ContainsAny(shown, "\x1b\r") {
					t.Errorf("a pipe got control characters: %q", shown)
				}
			}
			for _, text := range want {
				if !strings.Contains(strings.Join(strings.Fields(shown), " "), text) {
					t.Errorf("no %q in:\n%s", text, shown)
				}
			}
		})
	}
}
