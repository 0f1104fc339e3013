package fetching

import (
	"os"
	"testing"

	"stockade/cmd/stockade/internal/harness"
	"stockade/cmd/stockade/internal/puppet"
)

func TestUpdateSaysThatALineFixesItsVersion(t *testing.T) {
	r := quickRig(t, puppet.Tool("add", "Adds numbers."))
	r.publish(nodePackage("demo", "2.0.0", ""))
	r.serve("bunx demo@1.0.0").Tools()
	wantText(t, r.MustRun("update", "demo").Stdout, "!up to date", "stays at npm:demo 1.0.0", "asks for demo@1.0.0")
}

func TestWrapProposesAProfile(t *testing.T) {
	harness.Program(t, "bun")
	r := newRig(t, "")
	// It starts only with what its profile grants.
	server := nodePackage("repomix", "1.0.0", "", puppet.Tool("pack", "Packs the codebase."))
	server["server.js"] += `;require("fs").readFileSync("notes")`
	r.publish(server)
	r.WriteFile("shop/notes", "mine")
	config := r.WriteFile("shop/.mcp.json", `{"mcpServers": {"pack": {"command": "bunx", "args": ["repomix"]}}}`)

	wantText(t, r.Run("wrap", "--yes", config).Stdout, "not wrapped", "stockade grant pack --profile repomix Then wrap again")
	wantText(t, r.OnTerminal("y\nn\n\x04", "wrap", config), "Use it?", "!Wrapped")
	wantText(t, r.OnTerminal("y\n\x04", "wrap", config), "Use it?", "!Wrapped")
	wantText(t, r.OnTerminal("y\n\n\x04", "wrap", config), "Use it?", "Wrapped 1 server", "!Its access", "!--profile")

	wantText(t, r.MustRun("uninstall", "--yes").Stdout, "fetched packages", "!Yours")
	if _, err := os.Stat(r.Home + "/.cache/stockade"); err == nil {
		t.Error("uninstall leaves the cache")
	}
}
