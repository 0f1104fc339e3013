package e2e

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"stockade/cmd/stockade/internal/harness"
)

// mayImport is the layering: which other top folders each may use.
var mayImport = map[string][]string{
	"cmd":        {"supervisor", "interpose", "sandbox", "profiles", "internal"},
	"supervisor": {"interpose", "sandbox", "profiles", "internal"},
	"interpose":  {"profiles", "internal"},
	"sandbox":    {"profiles", "internal"},
	"profiles":   {"internal"},
	"internal":   {},
}

// mustNotImport keeps each folder to its job.
var mustNotImport = []struct{ folder, prefix, why string }{
	{"interpose", "os/exec", "the filter starts no process"},
	{"interpose", "stockade/internal/files", "the filter opens no file"},
	{"interpose", "go.etcd.io/bbolt", "the supervisor owns what is stored"},
	{"profiles", "os/exec", "profiles are data"},
	{"cmd", "go.etcd.io/bbolt", "the supervisor owns what is stored"},
	{"", "github.com/modelcontextprotocol/go-sdk/mcp", "JSON-RPC is parsed in one place"},
	{"", "github.com/modelcontextprotocol/go-sdk/jsonrpc", "JSON-RPC is parsed in one place"},
	{"", "github.com/tidwall/gjson", "it is lenient, and for tests only"},
	{"", "stockade/cmd/stockade/internal/harness", "it is for tests only"},
	{"", "stockade/cmd/stockade/internal/puppet", "it is for tests only"},
}

func TestProductKeepsItsLayers(t *testing.T) {
	t.Parallel()
	harness.Binary(t) // Makes a change to any source run this test again.
	list := exec.Command("go", "list", "-deps", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./cmd/stockade")
	list.Dir = harness.Root()
	output, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	checked := map[string]bool{}
	for line := range strings.Lines(string(output)) {
		fields := strings.Fields(line)
		importer, from := fields[0], topFolder(fields[0])
		if from == "" {
			continue
		}
		checked[from] = true
		for _, imported := range fields[1:] {
			if to := topFolder(imported); to != "" && to != from && !slices.Contains(mayImport[from], to) {
				t.Errorf("%s imports %s, but %s may use only %v", importer, imported, from, mayImport[from])
			}
			for _, rule := range mustNotImport {
				if (rule.folder == "" || rule.folder == from) && strings.HasPrefix(imported, rule.prefix) {
					t.Errorf("%s imports %s: %s", importer, imported, rule.why)
				}
			}
		}
	}
	if len(checked) != len(mayImport) {
		t.Errorf("the product is made of %v, want each of %v", checked, mayImport)
	}
}

func topFolder(importPath string) string {
	rest, ours := strings.CutPrefix(importPath, "stockade/")
	if !ours {
		return ""
	}
	folder, _, _ := strings.Cut(rest, "/")
	return folder
}
