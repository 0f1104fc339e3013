package e2e

import (
	"strings"
	"testing"

	"stockade/cmd/stockade/internal/harness"
)

func TestWrapProposesALazyStartForLockedPackages(t *testing.T) {
	t.Parallel()
	const config = ".cursor/mcp.json"
	entries := hostConfig("node", []string{"npx", "-y", "demo"}, "python", []string{"uvx", "demo"}, "plain", []string{"true"},
		"mine", []string{"npx", "-y", "other"}, "earlier", []string{harness.Binary(t), "run", "--name", "earlier", "--", "npx", "-y", "demo"})
	for name, c := range map[string]struct {
		prepare func(*harness.User)
		lazy    string
	}{
		"one server's setting": {func(u *harness.User) { u.MustRun("grant", "mine", "--start", "eager") }, "node python"},
		"the user's settings":  {func(u *harness.User) { u.WriteFile(".config/stockade/config.toml", `start = "eager"`) }, ""},
		"the floor":            {func(u *harness.User) { u.Administered().Policy("[lock]\nstart = \"eager\"") }, ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u := harness.NewUser(t)
			u.WriteFile(config, entries)
			c.prepare(u)
			shown := u.MustRun("wrap", "--yes", "--no-inspect").Stdout
			var lazy []string
			for _, key := range []string{"node", "python", "plain", "mine", "earlier"} {
				if strings.Contains(strings.Join(harness.Message(u.ReadFile(config)).Strings("mcpServers."+key+".args"), " "), "--start lazy") {
					lazy = append(lazy, key)
				}
			}
			if strings.Join(lazy, " ") != c.lazy || strings.Contains(shown, "With `--start lazy`") != (c.lazy != "") {
				t.Errorf("lazy are %q, want %q:\n%s", lazy, c.lazy, shown)
			}
		})
	}
}
