package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"stockade/cmd/stockade/internal/harness"
)

func TestWrapRemoteConvertsWhatConnects(t *testing.T) {
	t.Parallel()
	u, open, closed := harness.NewUser(t), newSite(t, false), newSite(t, false)
	open.intercept(func(w http.ResponseWriter, v visit) bool {
		wrong := v.Header.Get("Authorization") != "Bearer the-token"
		if wrong {
			w.WriteHeader(http.StatusUnauthorized)
		}
		return wrong
	})
	closed.intercept(func(w http.ResponseWriter, _ visit) bool { w.WriteHeader(http.StatusForbidden); return true })
	shut := fmt.Sprintf(`"shut": {"type": "http", "url": "%s/mcp"}`, closed.URL)
	before := fmt.Sprintf(`{"mcpServers": {
  "far": {"type": "http", "url": "%s/mcp?k=in-the-query", "headers": {"Authorization": "Bearer ${TOKEN}"}},
  %s, "plain": {"url": "http://example.com/mcp"}}}`, open.URL, shut)
	u.WriteFile(".claude.json", before)
	u.Env = append(u.Env, "TOKEN=the-token")

	u.MustRun("wrap", "--yes")
	u.MustRun("wrap", "--check")
	if check := u.Run("wrap", "--check", "--remote"); check.Status != 1 || !strings.Contains(check.Stdout, "3 servers") || u.ReadFile(".claude.json") != before {
		t.Fatalf("before --remote: %+v", check)
	}
	wrap := u.Run("wrap", "--remote", "--yes")
	wantContains(t, strings.Join(strings.Fields(wrap.Stdout), " "), "far (Claude Code): 1 tool", "403 Forbidden", "does not begin with https://", "Wrapped 1 server")
	after := u.ReadFile(".claude.json")
	if wrap.Status != 1 || !strings.Contains(after, shut) || strings.Contains(wrap.Stdout+wrap.Stderr, "in-the-query") {
		t.Fatalf("%+v\n%s", wrap, after)
	}

	// As the host would start it, and as a person would look at it.
	entry := harness.Message(gjson.Get(after, "mcpServers.far").Raw)
	cmd := u.Command(entry.Get("command").String(), entry.Strings("args")...)
	for name, value := range entry.Get("env").Map() {
		cmd.Env = append(cmd.Env, name+"="+strings.ReplaceAll(value.String(), "${TOKEN}", "the-token"))
	}
	mustEcho(t, u.Attach(cmd).Open(harness.Legacy, `{}`))
	u.MustRun("inspect", "far")
	for _, finding := range u.Run("report", "--json").Get(`@dig:findings|@flatten`).Array() {
		if finding.Get("server").String() == "far" && finding.Get("severity").String() == "high" {
			t.Errorf("a false alarm: %s", finding)
		}
	}

	u.MustRun("unwrap", "--yes")
	wantEqual(t, u.ReadFile(".claude.json"), before)
}

func TestEachHostsRemoteEntryComesBackByteForByte(t *testing.T) {
	t.Parallel()
	u := harness.NewUser(t)
	files := map[string]string{}
	for sample, path := range map[string]string{
		"claude-code.user.json": ".claude.json", "cline.json": ".cline/data/settings/cline_mcp_settings.json", "codex.toml": ".codex/config.toml",
		"continue.yaml": ".continue/config.yaml", "cursor.json": ".cursor/mcp.json", "gemini-cli.jsonc": ".gemini/settings.json",
		"goose.yaml": ".config/goose/config.yaml", "jetbrains-junie.json": ".junie/mcp/mcp.json", "opencode.jsonc": ".config/opencode/opencode.jsonc",
		"vscode.jsonc": ".config/Code/User/mcp.json", "windsurf.json": ".codeium/windsurf/mcp_config.json", "zed.jsonc": ".config/zed/settings.json",
	} {
		text, err := os.ReadFile(harness.Shared(t, filepath.Join("host-configs", sample)))
		if err != nil {
			t.Fatal(err)
		}
		files[path] = string(text)
	}
	writeAll(u, files)
	wrap := u.Run("wrap", "--remote", "--no-inspect", "--yes", "--json")
	remote := wrap.Get("servers.#(stdio==false)#").Array()
	converted := 0
	for _, s := range remote {
		if status := s.Get("status").String(); status == "protected" {
			converted++
		} else if status != "supplied" {
			t.Errorf("%s", s)
		}
	}
	if converted < len(files) || strings.Contains(wrap.Stdout, "FAKE-docs") {
		t.Errorf("%d were converted: %s", converted, wrap.Stdout)
	}
	u.MustRun("unwrap", "--yes")
	wantFiles(t, u, files)
}
