package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"stockade/cmd/stockade/internal/harness"
	"stockade/cmd/stockade/internal/puppet"
)

// Scripts rely on these members, so none may go, and the manual must name any that comes.
func TestComplianceOutputIsStableAndDocumented(t *testing.T) {
	t.Parallel()
	r := newRig(t, puppet.Script{})
	r.user.WriteFile(".cursor/mcp.json", fmt.Sprintf(`{"mcpServers":{"bare":{"command":%q}}}`, r.server.Command()[0]))
	r.user.WriteFile(myManifests+"broken.json", "{")
	r.open(legacy, noCapabilities).settle()
	page, err := os.ReadFile(filepath.Join(harness.Root(), "docs", "json.md"))
	must(t, err)
	for _, c := range []struct {
		command string
		status  int
		members map[string]string // by gjson path
	}{
		{"status", 0, map[string]string{
			"@this": "version attention floor servers unprotected unreadable_configs",
			"servers.0": "name program enrolled running pids last_start sandbox sandboxed attention problems warnings pinned pending " +
				"yielded blocked alerts settings",
			"servers.0.sandbox.layers.0":  "name enforced",
			"servers.0.settings.memory.0": "value source",
		}},
		{"doctor", 0, map[string]string{"@this": "version stockade ok checks", `checks.#(name=="signatures")`: "name status detail cause fix"}},
		{"wrap --check", 1, map[string]string{"@this": "version ok servers faults written", "servers.0": "file host entry stdio disabled status"}},
		{"verify", 1, map[string]string{"@this": "version ok signatures", "signatures.0": "file status detail"}},
	} {
		out := r.user.Run(append(strings.Fields(c.command), "--json")...)
		if out.Status != c.status || out.Get("version").Int() != 1 {
			t.Errorf("%s: status %d, version %s", c.command, out.Status, out.Get("version"))
		}
		for path, promised := range c.members {
			for _, name := range strings.Fields(promised) {
				if value := out.Get(path).Get(name); value.Type == gjson.Null {
					t.Errorf("%s: %s lacks %s", c.command, path, name)
				}
			}
			for name := range out.Get(path).Map() {
				if !strings.Contains(string(page), "`"+name+"`") && !strings.Contains(string(page), `"`+name+`"`) {
					t.Errorf("%s: docs/json.md does not name %s in %s", c.command, name, path)
				}
			}
		}
	}
}
