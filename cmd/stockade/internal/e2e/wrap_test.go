package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"stockade/cmd/stockade/internal/harness"
	"stockade/cmd/stockade/internal/puppet"
)

// Each sample, where its host keeps it, with how many entries can be wrapped.
var hostSamples = []struct {
	sample, path string
	local        int
}{
	{"claude-code.user.json", ".claude.json", 3},
	{"claude-desktop.json", ".config/Claude/claude_desktop_config.json", 3},
	{"cline.json", ".cline/data/settings/cline_mcp_settings.json", 3},
	{"codex.toml", ".codex/config.toml", 3},
	{"continue.yaml", ".continue/config.yaml", 2},
	{"cursor.json", ".cursor/mcp.json", 3},
	{"gemini-cli.jsonc", ".gemini/settings.json", 2},
	{"goose.yaml", ".config/goose/config.yaml", 1},
	{"jetbrains-junie.json", ".junie/mcp/mcp.json", 2},
	{"opencode.jsonc", ".config/opencode/opencode.jsonc", 2},
	{"vscode.jsonc", ".vscode-server/data/User/mcp.json", 3},
	{"windsurf.json", ".codeium/windsurf/mcp_config.json", 2},
	{"zed.jsonc", ".config/zed/settings.json", 2},
	{"claude-code.project.json", "shop/.mcp.json", 2},
}

func TestWrapRoundTripsEverySample(t *testing.T) {
	t.Parallel()
	indent := regexp.MustCompile(`(?m)^ +`)
	for name, save := range map[string]func(string) string{
		"as it is": func(s string) string { return s },
		"on Windows": func(s string) string {
			return "\ufeff" + strings.NewReplacer("\ufeff", "", "\r\n", "\r\n", "\n", "\r\n").Replace(s)
		},
		"reindented": func(s string) string { return strings.TrimRight(indent.ReplaceAllString(s, "$0$0"), "\r\n") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u, original := harness.NewUser(t), map[string]string{}
			for _, s := range hostSamples {
				text, err := os.ReadFile(harness.Shared(t, "host-configs/"+s.sample))
				if err != nil {
					t.Fatal(err)
				}
				if original[s.path] = save(string(text)); name == "reindented" && strings.HasSuffix(s.path, ".yaml") {
					original[s.path] = strings.TrimRight(string(text), "\n") // there, indentation has meaning
				}
				u.WriteFile(s.path, original[s.path])
			}
			project := filepath.Join(u.Home, "shop/.mcp.json")
			shown := u.MustRun("wrap", "--dry-run").Stdout + u.MustRun("wrap", "--dry-run", "--json").Stdout
			shown += u.MustRun("wrap", "--yes", "--no-inspect").Stdout
			if strings.Contains(shown, "FAKE") || !strings.Contains(shown, "postgresql://app:***@localhost") {
				t.Errorf("the plan shows a secret, or no diff:\n%s", shown)
			}
			if u.ReadFile(project) != original["shop/.mcp.json"] {
				t.Error("a project's file was touched without being named")
			}
			u.MustRun("wrap", "--yes", "--no-inspect", project)

			var names []string
			wrapped := map[string]string{}
			for _, s := range hostSamples {
				wrapped[s.path] = u.ReadFile(s.path)
				check := u.Run("wrap", "--check", "--json", filepath.Join(u.Home, s.path))
				protected := check.Get(`servers.#(status=="protected")#.name`).Array()
				if len(protected) != s.local || check.Status != 0 {
					t.Errorf("%s: exit %d, want %d protected: %s", s.sample, check.Status, s.local, check.Stdout)
				}
				for _, name := range protected {
					if names = append(names, name.Str); slices.Index(names, name.Str) < len(names)-1 {
						t.Errorf("two entries are called %s", name.Str)
					}
				}
			}
			same := func(when string, want map[string]string) {
				for path, text := range want {
					if got := u.ReadFile(path); got != text {
						t.Errorf("%s, %s is\n%s\nwant\n%s", when, path, got, text)
					}
				}
			}
			u.MustRun("wrap", "--yes", "--no-inspect")
			same("wrapped twice", wrapped)
			if out := u.MustRun("unwrap", "--yes").Stdout; !strings.Contains(out, "stockade unwrap "+project) {
				t.Errorf("unwrap does not mention the project's file:\n%s", out)
			}
			u.MustRun("unwrap", "--yes", project)
			same("unwrapped", original)
		})
	}
}

// hostConfig spells a config of the common shape, from keys and commands in turn.
func hostConfig(entries ...any) string {
	var members []string
	for pair := range slices.Chunk(entries, 2) {
		argv := pair[1].([]string)
		args, _ := json.Marshal(argv[1:])
		members = append(members, fmt.Sprintf(`%q: {"command": %q, "args": %s}`, pair[0], argv[0], args))
	}
	return `{"mcpServers": {` + strings.Join(members, ",\n") + "}}\n"
}

// recording names the folder that a puppet writes in, as a real server's
// command would. It runs only if wrap proposes that grant.
func recording(p *harness.Puppet) []string { return append(p.Command(), "--log-dir", p.Dir) }

// startEntry starts an entry of a config as its host would.
func startEntry(u *harness.User, config, key string) *harness.Host {
	entry := harness.Message(gjson.Get(u.ReadFile(config), "mcpServers."+key).Raw)
	return u.Attach(u.Command(entry.Get("command").Str, entry.Strings("args")...)).Open(harness.Legacy, `{}`)
}

func TestWrapEnrolsAndSettlesCollisions(t *testing.T) {
	t.Parallel()
	const junie, cursor = ".junie/mcp/mcp.json", ".cursor/mcp.json"
	u := harness.NewUser(t)
	issues := u.Puppet(puppet.Script{Tools: puppet.Tools("create_issue")})
	shell := recording(u.Puppet(puppet.Script{Tools: puppet.Tools("bash")}))
	u.WriteFile(junie, hostConfig("work", recording(issues), "home", recording(issues), "shell", shell))
	u.WriteFile(cursor, hostConfig("a", recording(issues), "b", recording(issues)))
	u.MustRun("wrap", "--yes")

	// A neighbour that comes later, before any host has started the first.
	late := strings.TrimPrefix(hostConfig("late", recording(issues)), `{"mcpServers": {`)
	u.WriteFile(junie, strings.TrimSuffix(u.ReadFile(junie), "}}\n")+","+late)
	u.MustRun("wrap", "--yes")

	for _, c := range [][3]string{
		{junie, "late", "late_create_issue"}, {junie, "home", "home_create_issue"}, {junie, "work", "create_issue"},
		{junie, "shell", "shell_bash"}, {cursor, "a", "create_issue"}, {cursor, "b", "create_issue"},
	} {
		if status := u.Run("status", c[1], "--json").Get("servers.0"); !status.Get("enrolled").Bool() || status.Get("pending.#").Int() > 0 {
			t.Errorf("%s is not enrolled, or waits for a review: %s", c[1], status.Raw)
		}
		if host := startEntry(u, c[0], c[1]); !slices.Equal(host.Tools(), c[2:]) || !host.Call(c[2], `{}`).OK() {
			t.Errorf("%s offers %v, want %s", c[1], host.Tools(), c[2])
		}
	}

	rival := func() []string {
		return u.Start(issues.Run("--name", "rival", "--scope", "junie")...).Open(harness.Legacy, `{}`).Tools()
	}
	if slices.Contains(rival(), "create_issue") {
		t.Error("a wrapped server has no claim on its name")
	}
	u.MustRun("unwrap", "--yes")
	if !slices.Contains(rival(), "create_issue") {
		t.Error("an unwrapped server keeps its claim")
	}
}

func TestWrapYesApprovesNothing(t *testing.T) {
	t.Parallel()
	u := harness.NewUser(t)
	u.WriteFile(".config/stockade/config.toml", `first_use = "review"`)
	u.WriteFile(".cursor/mcp.json", hostConfig("notes", recording(u.Puppet(puppet.Script{Tools: puppet.Tools("echo")}))))
	if out := u.MustRun("wrap", "--yes").Stdout; !strings.Contains(out, "stockade review notes") {
		t.Errorf("wrap does not say what is held:\n%s", out)
	}
	if startEntry(u, ".cursor/mcp.json", "notes").Call("echo", `{}`).OK() {
		t.Error("a held tool can be called")
	}
}

func TestWrapLeavesWhatWouldBreak(t *testing.T) {
	t.Parallel()
	u := harness.NewUser(t)
	dies := recording(u.Puppet(puppet.Script{Start: []puppet.Step{{Stderr: "no licence for sesame-4711 \x1b[2J\n", Exit: 3}}}))
	works := recording(u.Puppet(puppet.Script{Tools: puppet.Tools("echo")}))
	config := u.WriteFile(".cursor/mcp.json", hostConfig(
		"dies", append(dies, "--token=sesame-4711"), "works", works, "asks", append(dies, "--token=sesame-4711", "${input:folder}")))
	u.WriteFile(".codex/config.toml", "[mcp_servers.a]\ncommand = npx\n")

	before := u.ReadFile(config)
	if r := u.Run("wrap"); r.Status != 1 || !strings.Contains(r.Stderr, "--yes") || u.ReadFile(config) != before {
		t.Errorf("with nobody to ask: %+v", r)
	}
	r := u.Run("wrap", "--yes")
	if r.Status != 1 || !strings.Contains(r.Stderr, "config.toml was left alone: line 2") || !strings.Contains(r.Stdout, "licence") ||
		!strings.Contains(r.Stdout, "--no-inspect") || strings.Contains(r.Stdout, "sesame") || strings.Contains(r.Stdout, "\x1b") {
		t.Errorf("got %+v", r)
	}
	if got := u.Run("wrap", "--check", "--json", config).Get("servers.#.status|@ugly").Raw; got != `["unwrapped","protected","protected"]` {
		t.Errorf("statuses are %s", got)
	}
}

func TestMovedBinaryIsFoundAndRepointed(t *testing.T) {
	t.Parallel()
	u := harness.NewUser(t)
	link := filepath.Join(u.Mkdir("old bin"), "stockade")
	if err := os.Symlink(harness.Binary(t), link); err != nil {
		t.Fatal(err)
	}
	config := u.WriteFile("shop/.mcp.json", hostConfig("notes", []string{"notes-mcp", "-v"}))
	u.Finish(u.Command(link, "wrap", "--yes", "--no-inspect", config))
	verdict := func() string { return u.Run("doctor", "--json").Get(`checks.#(name=="configs").cause`).Str }
	if !strings.Contains(u.ReadFile(config), link) || verdict() != "" {
		t.Fatalf("doctor says %q of %s", verdict(), u.ReadFile(config))
	}
	os.Remove(link)
	if verdict() != "binary_moved" || u.Run("wrap", "--check", config).Status != 1 {
		t.Errorf("a missing binary goes unnoticed: %q", verdict())
	}
	if u.MustRun("wrap", "--yes", config); verdict() != "" || strings.Count(u.ReadFile(config), `"run"`) != 1 {
		t.Errorf("doctor says %q of %s", verdict(), u.ReadFile(config))
	}
}
