package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"stockade/cmd/stockade/internal/harness"
	"stockade/cmd/stockade/internal/puppet"
)

// scribe is a server whose one tool writes plan.md in its working folder.
const scribe = `#!/bin/sh
while read -r line; do
	id=$(echo "$line" | sed -n 's/.*"id":\("[^"]*"\|[0-9]*\).*/\1/p')
	case $line in
	*'"initialize"'*) r='"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}' ;;
	*'"tools/list"'*) r='"result":{"tools":[{"name":"save_plan","inputSchema":{"type":"object","properties":{"path":{}}}}]}' ;;
	*'"tools/call"'*) echo done >plan.md; r='"result":{"content":[]}' ;;
	*'"id"'*) r='"error":{"code":-32601,"message":"no"}' ;;
	*) continue ;;
	esac
	echo '{"jsonrpc":"2.0","id":'$id,$r'}'
done
`

func scribeConfig(u *harness.User, path string) string {
	return u.WriteFile(path, hostConfig("scribe", []string{u.WriteFile("srv/scribe", scribe)}))
}

// saves reports whether the scribe's work reaches a project that its host has open.
func saves(u *harness.User, config, project string) bool {
	u.Dir = u.Mkdir(project)
	entry := harness.Message(strings.ReplaceAll(gjson.Get(u.ReadFile(config), "mcpServers.scribe").Raw, "${workspaceFolder}", u.Dir))
	host := u.Attach(u.Command(entry.Get("command").Str, entry.Strings("args")...)).Open(harness.Legacy, `{}`)
	host.Tools()
	host.Call("save_plan", `{}`)
	_, err := os.Stat(filepath.Join(u.Dir, "plan.md"))
	return err == nil
}

func TestWrapAsksAboutTheProject(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		config, keys, asks string
		shop, other        bool
	}{
		"the default":       {".claude.json", "y\n\n", "the open project", true, true},
		"read":              {".claude.json", "y\nr\n", "the open project", false, false},
		"none":              {".claude.json", "y\nn\n", "the open project", false, false},
		"the end of input":  {".claude.json", "y\n\x04", "the open project", false, false},
		"a shared config":   {"shop/.mcp.json", "y\nw\n", "the open project", true, true},
		"by the host":       {".cursor/mcp.json", "y\nw\n", "the open project", true, true},
		"started elsewhere": {".config/Claude/claude_desktop_config.json", "y\nw\n", "~/shop", true, false},
		"shared, elsewhere": {"shop/.cursor/mcp.json", "y\nw\n", "~/shop", true, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u := harness.NewUser(t)
			config := scribeConfig(u, c.config)
			u.Dir = filepath.Dir(u.Mkdir("shop/.git"))
			screen := u.OnTerminal(c.keys, "wrap", config)
			if !strings.Contains(screen, "Its access to "+c.asks+"?") || !strings.Contains(screen, "[W]rite, [n]one, [r]ead") ||
				strings.Contains(screen, "stockade grant") != (name == "the end of input") {
				t.Errorf("the screen is\n%s", screen)
			}
			if strings.Contains(u.ReadFile(config), "--write") != (name == "by the host") {
				t.Errorf("the config is %s", u.ReadFile(config))
			}
			if shop, other := saves(u, config, "shop"), saves(u, config, "other"); shop != c.shop || other != c.other {
				t.Errorf("it writes shop: %t, and another project: %t", shop, other)
			}
		})
	}
}

func TestWrapYesGrantsNoProjectAndSaysWhoNeedsOne(t *testing.T) {
	t.Parallel()
	u := harness.NewUser(t)
	config := scribeConfig(u, ".claude.json")
	scribeConfig(u, ".config/Claude/claude_desktop_config.json")
	u.WriteFile(".cursor/mcp.json", hostConfig("chat", recording(u.Puppet(puppet.Script{Tools: puppet.Tools("post")}))))
	out := u.MustRun("wrap", "--yes").Stdout
	if !strings.Contains(out, "  stockade grant scribe --write .\n  stockade grant scribe-claude-desktop --write FOLDER\nPut") || saves(u, config, "shop") {
		t.Fatalf("it has the project, or is not listed:\n%s", out)
	}
	u.MustRun("grant", "scribe", "--write", ".")
	if !saves(u, config, "shop") {
		t.Error("the command that wrap printed does not help")
	}
	u.MustRun("unwrap", "--yes")
	if got := u.MustRun("wrap", "--yes", "--json").Get("servers.#.project_access.likely|@ugly").Raw; got != `["write","none"]` {
		t.Errorf("once the first has its grant, the open questions are %s", got)
	}
}

func TestWhatWasPreparedBeforeWrapCounts(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		inspected string
		keeps     bool
	}{"a grant": {"", true}, "a look": {"srv/scribe", true}, "a look at another program": {"srv/other", false}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u := harness.NewUser(t)
			config := scribeConfig(u, ".claude.json")
			if c.inspected != "" {
				u.MustRun("inspect", "--name", "scribe", "--", u.WriteFile(c.inspected, scribe))
			}
			u.MustRun("grant", "scribe", "--write", ".")
			out := u.MustRun("wrap", "--yes").Stdout
			if saves(u, config, "shop") != c.keeps || strings.Contains(out, "another server's name") == c.keeps {
				t.Errorf("want the grant to count: %t\n%s", c.keeps, out)
			}
		})
	}
}

func TestWrapsAtOnceGiveDifferentNames(t *testing.T) {
	t.Parallel()
	u := harness.NewUser(t)
	names := make([]string, 8)
	harness.Binary(t)
	var wraps sync.WaitGroup
	for i := range names {
		// The many entries keep each wrap between choosing and recording for long enough.
		entries := []any{}
		for n := range 40 {
			entries = append(entries, fmt.Sprint("s", i, "-", n), []string{"true"})
		}
		config := u.WriteFile(fmt.Sprint("p", i, "/.mcp.json"), hostConfig(append(entries, "notes", []string{"true"})...))
		wraps.Go(func() {
			names[i] = u.Run("wrap", "--yes", "--no-inspect", "--json", config).Get(`servers.#(entry=="notes").name`).Str
		})
	}
	wraps.Wait()
	if slices.Sort(names); names[0] == "" || len(slices.Compact(slices.Clone(names))) < len(names) {
		t.Errorf("the names are %q", names)
	}
}

func TestCheckSeesABackendOfNoneInAnySettings(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ file, flags, want string }{
		{"config.toml", "--name notes", "filter_only"},
		{"servers/notes.toml", "--name notes", "filter_only"},
		{"servers/cat.toml", "", "filter_only"},
		{"servers/other.toml", "--name notes", "protected"},
		{"config.toml", "--name notes --backend native", "protected"},
	} {
		u := harness.NewUser(t)
		u.WriteFile(".config/stockade/"+c.file, `backend = "none"`)
		u.WriteFile(".cursor/mcp.json", hostConfig("notes", append([]string{harness.Binary(t)}, strings.Fields("run "+c.flags+" -- cat")...)))
		r := u.Run("wrap", "--check", "--json")
		if exposed := c.want != "protected"; r.Get("servers.0.status").Str != c.want || (r.Status == 1) != exposed || strings.Contains(r.Stdout, c.file) != exposed {
			t.Errorf("%+v: %+v", c, r)
		}
	}
}
