package scopes

import (
	"strings"
	"testing"
)

func TestWhatATokenLacks(t *testing.T) {
	rules, err := Parse([]string{"mcp"}, []string{"write_*=write", "*_all=bulk"}, []string{"admin=owner", "owner=write", "owner=admin"})
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ granted, tool, want string }{
		{"mcp", "read", ""}, {"", "read", "mcp"}, {"MCP mcp:x", "read", "mcp"},
		{"mcp", "WRITE_a/b", "write"}, {"mcp write", "write_all", "bulk"},
		{"mcp admin", "write_file", ""}, {"mcp admin", "write_all", "bulk"},
	} {
		if got := strings.Join(rules.Missing(rules.Held(strings.Fields(c.granted)), c.tool), " "); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestMistakesNameTheirFlag(t *testing.T) {
	for _, c := range []struct {
		required, tools, implied []string
		want                     string
	}{
		{required: []string{"a b"}, want: "repeat the flag"}, {required: []string{`a"`}, want: "--require-scope"},
		{tools: []string{"write"}, want: "--tool-scope"}, {tools: []string{"[=a"}, want: "--tool-scope"}, {tools: []string{"=a"}, want: "--tool-scope"},
		{implied: []string{"a="}, want: "--implied-scope"}, {required: []string{strings.Repeat("a", 9000)}, want: "8 KiB"},
	} {
		if _, err := Parse(c.required, c.tools, c.implied); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("want %q, got %v", c.want, err)
		}
	}
}
