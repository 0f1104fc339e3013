package e2e

import (
	"fmt"
	"strings"
	"testing"

	"stockade/cmd/stockade/internal/harness"
)

func TestWrapProposesSecretsOnceAlsoForEarlierEntries(t *testing.T) {
	t.Parallel()
	const config, github = ".cursor/mcp.json", `"-y", "@modelcontextprotocol/server-github"`
	const token = `"GITHUB_PERSONAL_ACCESS_TOKEN": "` + realToken + `"`
	u := harness.NewUser(t)
	u.WriteFile(config, fmt.Sprintf(`{"mcpServers": {
  "new": {"command": "npx", "args": [%[1]s], "env": {%[2]s}},
  "earlier": {"command": %[3]q, "args": ["run", "--name", "earlier", "--env", "GITHUB_PERSONAL_ACCESS_TOKEN", "--", "npx", %[1]s], "env": {%[2]s}},
  "own": {"command": "npx", "args": ["-y", "@modelcontextprotocol/server-gitlab"],
    "env": {"GITLAB_API_URL": "https://git.example.test:8443/api/v4", "GITLAB_PERSONAL_ACCESS_TOKEN": "${env:AT_WORK}"}},
  "plain": {"command": "npx", "args": ["-y", "@modelcontextprotocol/server-gitlab"],
    "env": {"GITLAB_API_URL": "http://git.example.test/api/v4", "GITLAB_PERSONAL_ACCESS_TOKEN": "in-the-clear"}},
  "unknown": {"command": "npx", "args": ["-y", "demo"], "env": {%[2]s}}}}`, github, token, harness.Binary(t)))
	args := func(key string) string {
		return strings.Join(harness.Message(u.ReadFile(config)).Strings("mcpServers."+key+".args"), " ")
	}
	const kept, passed = "--secret GITHUB_PERSONAL_ACCESS_TOKEN=api.github.com", "--env GITHUB_PERSONAL_ACCESS_TOKEN"

	shown := flowing(u.MustRun("wrap", "--yes", "--no-inspect"))
	wantContains(t, shown, kept, "GITHUB_PERSONAL_ACCESS_TOKEN: the server cannot read it", "GITHUB_PERSONAL_ACCESS_TOKEN: the server can read it")
	for key, want := range map[string]string{
		"new": kept, "earlier": kept, "unknown": passed, "plain": "--env GITLAB_PERSONAL_ACCESS_TOKEN",
		"own": "--secret GITLAB_PERSONAL_ACCESS_TOKEN=git.example.test:8443,header=",
	} {
		if got := args(key); !strings.Contains(got, want) || strings.Count(got, "_ACCESS_TOKEN") != 1 {
			t.Errorf("%s is %s, want %s", key, got, want)
		}
	}
	if again := flowing(u.MustRun("wrap", "--yes", "--no-inspect")); !strings.Contains(again, "Nothing to wrap") || strings.Contains(shown+again, realToken) || strings.Contains(again, "note:") {
		t.Errorf("the second time: %s", again)
	}

	u.WriteFile(config, strings.NewReplacer(`"--secret"`, `"--env"`, "=api.github.com", "", "=git.example.test:8443,header=authorization,header=private-token", "").Replace(u.ReadFile(config)))
	wantContains(t, flowing(u.MustRun("wrap", "--yes", "--no-inspect")), "Nothing to wrap")
	wantContains(t, args("new")+args("earlier"), passed)
}
