package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"stockade/cmd/stockade/internal/harness"
)

func TestAFIFOInAFilesPlaceIsRefusedAtOnce(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ fifo, line string }{
		{"p.toml", "run --profile FIFO -- cat"},
		{myConfig, "run -- cat"},
		{".config/stockade/servers/cat.toml", "run --name cat -- cat"},
		{".config/stockade/servers/cat.toml", "grant cat --net example.com"},
		{"p.rego", "policy check FIFO"},
		{"team.key", "sign --key FIFO -- cat"},
		{"manifest.json", "verify FIFO"},
		{"mcp.json", "wrap --check FIFO"},
	} {
		t.Run(c.line, func(t *testing.T) {
			t.Parallel()
			user := harness.NewUser(t)
			fifo := user.WriteFile(c.fifo, "")
			must(t, os.Remove(fifo))
			must(t, syscall.Mkfifo(fifo, 0o644))
			result := user.Run(strings.Fields(strings.Replace(c.line, "FIFO", fifo, 1))...)
			if result.Status <= 0 {
				t.Errorf("status %d", result.Status)
			}
			wantContains(t, strings.Join(strings.Fields(result.Stdout+result.Stderr), " "), filepath.Base(fifo), "not a regular file")
		})
	}
}
