package profiles

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// settingsFor merges the profile of a launch over the defaults.
func settingsFor(t *testing.T, choice string, l Launch) Settings {
	t.Helper()
	layer, err := Profile(choice, l)
	if err != nil {
		t.Fatal(err)
	}
	s, err := Merge(layer)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// scratchHome makes a HOME that holds these folders (ending in a slash) and files.
func scratchHome(t *testing.T, paths ...string) string {
	t.Helper()
	home := t.TempDir()
	for _, path := range paths {
		dir, file := filepath.Split(home + "/" + path)
		err := os.MkdirAll(dir, 0o700)
		if err == nil && file != "" {
			err = os.WriteFile(dir+file, nil, 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return home
}

func TestEveryBuiltinProfile(t *testing.T) {
	if len(Builtins()) < 25 {
		t.Fatalf("only %d profiles", len(Builtins()))
	}
	for _, name := range Builtins() {
		p, err := named(name)
		if err != nil {
			t.Fatal(err)
		}
		if len(p.server.Packages)+len(p.server.ProposedFor) == 0 {
			t.Errorf("%s names no package", name)
		}
		for _, subject := range p.server.ProposedFor {
			if layer, _ := Profile("", Launch{Package: subject}); layer.Source != "" || Proposed(subject) != name || Summary(name) == "" {
				t.Errorf("%s gets %q unasked, and is offered %q: %q", subject, layer.Source, Proposed(subject), Summary(name))
			}
		}
		for _, pkg := range p.server.Packages {
			if layer, err := Profile("", Launch{Package: pkg}); err != nil || layer.Source != "profile "+name {
				t.Errorf("%s gets %q, %v; want %s", pkg, layer.Source, err, name)
			}
		}
		// A profile may widen the sandbox for its server, but weakens no guard.
		for setting := range p.layer.Set {
			if !slices.Contains([]string{"net", "env", "own", "keeps-state", "untrusted", "sensitive", "consequential", "resource-arg", "cross-resource"}, setting) &&
				(setting != "install-scripts" || len(p.server.Packages) > 0) {
				t.Errorf("%s sets %s", name, setting)
			}
		}
		for _, place := range slices.Concat(p.server.Read, p.server.Write, p.server.Beside, p.server.Net) {
			os.Expand(place, func(variable string) string {
				if _, ok := p.server.Defaults[variable]; !ok && !slices.Contains(p.layer.Set["env"], variable) {
					t.Errorf("%s grants from $%s, which its server never sees", name, variable)
				}
				return ""
			})
		}
	}
}

func TestOnlyTheExactPackageMatches(t *testing.T) {
	for pkg, want := range map[string]string{
		"npm:@modelcontextprotocol/server-github":   "profile github",
		"pypi:MCP_Server.Git":                       "profile git",
		"npm:mcp-server-git":                        "", // anyone may publish that name in the other registry
		"pypi:tavily-mcp":                           "",
		"npm:Tavily-MCP":                            "",
		"npm:@modelcontextprotocol/server-github-x": "",
		"npm:@evil/server-github":                   "",
		"api.github.com":                            "", // in quotes in a profile, but not as a package
		"":                                          "",
	} {
		if layer, err := Profile("", Launch{Package: pkg}); err != nil || layer.Source != want {
			t.Errorf("%q gets %q, %v; want %q", pkg, layer.Source, err, want)
		}
	}
	if layer, err := Profile("None", Launch{Package: "npm:tavily-mcp"}); err != nil || layer.Set != nil {
		t.Errorf("none gives %v, %v", layer, err)
	}
}

func TestGrantsFollowTheLaunch(t *testing.T) {
	home := scratchHome(t, "src/shop/", "My Notes/graph.jsonl", "graph.jsonl", ".ssh/", ".claude/graph.jsonl", ".config/graph.jsonl",
		".cache/ms-playwright/chromium-1200/", ".cache/ms-playwright/mcp-chrome-1/")
	for _, c := range []struct {
		profile, args, env string
		setting, want      string
	}{
		{"filesystem", ".|~/My Notes|~/.ssh|/no/such/folder", "", "write", "[~/src/shop ~/My Notes]"},
		{"playwright", "--output-dir=~/src|--config|~/My Notes", "", "write", "[~/src]"},
		{"playwright", "", "", "read", "[~/.cache/ms-playwright/chromium-1200]"},
		{"git", "-r|.", "", "write", "[~/src/shop]"},
		{"memory", "", "", "env", "[MEMORY_FILE_PATH=~/memory.jsonl]"},
		{"memory", "", "", "write", "[]"},
		{"memory", "", "MEMORY_FILE_PATH=~/My Notes/new.jsonl", "env", "[MEMORY_FILE_PATH]"},
		{"memory", "", "MEMORY_FILE_PATH=~/My Notes/new.jsonl", "write", "[~/My Notes]"},
		{"memory", "", "MEMORY_FILE_PATH=~/graph.jsonl", "write", "[~/graph.jsonl]"},
		{"memory", "", "MEMORY_FILE_PATH=/no-such-graph.jsonl", "write", "[]"},
		{"memory", "", "MEMORY_FILE_PATH=~/.config/graph.jsonl", "write", "[~/.config/graph.jsonl]"},
		{"memory", "", "MEMORY_FILE_PATH=~/.claude/graph.jsonl", "write", "[]"},
		{"postgres", "postgresql://app:p@ss@localhost/shop", "", "net", "[localhost:5432]"},
		{"gitlab", "", "", "net", "[gitlab.com]"},
		{"gitlab", "", "GITLAB_API_URL=https://git.example.com:8443/api/v4", "net", "[git.example.com:8443]"},
		{"jira", "", "ATLASSIAN_SITE_NAME=acme", "net", "[acme.atlassian.net]"},
		{"jira", "", "ATLASSIAN_SITE_NAME=*", "net", "[]"},
		{"jira", "", "", "net", "[]"},
		{"mcp-remote", "https://wiki.example.com/mcp|3334|--header|Origin: https://other.example", "", "net", "[wiki.example.com]"},
	} {
		s := settingsFor(t, c.profile, Launch{Args: strings.Split(c.args, "|"), Environ: []string{c.env}, Home: home, Dir: home + "/src/shop"})
		var got []string
		for _, v := range s.Values(c.setting) {
			if c.setting != "read" || strings.HasPrefix(v.Text, home) { // browsers of this machine aside
				got = append(got, strings.ReplaceAll(v.Text, home, "~"))
			}
		}
		if fmt.Sprint(got) != c.want {
			t.Errorf("%s %q %q: %s = %v, want %s", c.profile, c.args, c.env, c.setting, got, c.want)
		}
	}
}

func TestALinkInTheProjectGrantsNothing(t *testing.T) {
	home := scratchHome(t, "own/.playwright-mcp/", "cloned/", "bin/")
	if err := os.Symlink(home+"/bin", home+"/cloned/.playwright-mcp"); err != nil {
		t.Fatal(err)
	}
	for project, want := range map[string]int{"/own": 1, "/cloned": 0} {
		if got := settingsFor(t, "playwright", Launch{Home: home, Dir: home + project}).Write; len(got) != want {
			t.Errorf("in %s it may write %v", project, got)
		}
	}
}

func TestAProfileDoesNotGrantHomeAsTheWorkingFolder(t *testing.T) {
	home := scratchHome(t, "shop/")
	for dir, want := range map[string]int{home + "/shop": 1, home: 0, "/": 0} {
		if got := settingsFor(t, "eslint", Launch{Home: home, Dir: dir}).Read; len(got) != want {
			t.Errorf("in %s it may read %v", dir, got)
		}
	}
}

func TestProfileFile(t *testing.T) {
	home := scratchHome(t, "data/")
	for file, want := range map[string]string{
		"\ufeffnet = ['example.com']\r\n[server]\r\nwrite_from = ['--data']\r\n": "",
		"[server]\nwrite_form = ['*']\n":                                         `no key "write_form"`,
		"[server]\nwrite_from = 5\n":                                             "[server]",
		"nett = []\n":                                                            "did you mean net",
		"profile = 'github'\n":                                                   "another profile",
	} {
		if err := os.WriteFile(home+"/mine.toml", []byte(file), 0o600); err != nil {
			t.Fatal(err)
		}
		layer, err := Profile("~/mine.toml", Launch{Args: []string{"--data", "data"}, Home: home, Dir: home})
		if want == "" && (err != nil || !slices.Equal(layer.Set["write"], []string{home + "/data"})) ||
			want != "" && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("%q gives %v, %v; want %q", file, layer.Set, err, want)
		}
	}
	if _, err := Profile("githbu", Launch{}); err == nil || !strings.Contains(err.Error(), "did you mean github") {
		t.Errorf("a mistyped name gives %v", err)
	}
}

func TestHostsIn(t *testing.T) {
	for text, want := range map[string]string{
		"https://API.example.com/v1?next=https://other.example": "[api.example.com]",
		"http://127.0.0.1:3845/mcp":                             "[127.0.0.1:3845]",
		"postgresql+asyncpg://app:p%ss@[::1]/shop":              "[[::1]:5432]",
		"jdbc:mysql://db.example.com/shop":                      "[db.example.com:3306]",
		"mongodb://u:p@a.example:1,b.example/?x=1":              "[a.example:1 b.example:27017]",
		"mongodb+srv://u:p@cluster.example.net/":                "[]",
		"postgres://me:12/34@db.example.com/shop":               "[]",
		"https://public/":                                       "[]",
		"https://*.example.com":                                 "[]",
		"sqlite:///home/me/dev.db":                              "[]",
		"example.com":                                           "[]",
	} {
		if got := fmt.Sprint(HostsIn(text)); got != want {
			t.Errorf("%s gives %s, want %s", text, got, want)
		}
	}
}

func FuzzHostsIn(f *testing.F) {
	f.Add("mongodb://u:p@a.example:1,[::1]/?x=1")
	f.Add("mongodb://0\x80")
	f.Fuzz(func(t *testing.T, text string) {
		for _, g := range HostsIn(text) {
			if again, err := parseHostGrant(g.String()); err != nil || again != g || g.Host == Public || g.Host[0] == '*' {
				t.Fatalf("%q gives the grant %v", text, g)
			}
		}
	})
}

// A pattern that matches none of a server's real tools is a typing mistake,
// and leaves some tool without its label.
func TestLabelsNameRealTools(t *testing.T) {
	for _, name := range []string{"context7", "everything", "filesystem", "github", "gitlab", "google-maps", "kubernetes", "memory", "notion", "postgres", "tavily"} {
		file, err := os.ReadFile("../../shared/descriptors/" + name + ".json")
		if err != nil && os.Getenv("CI") != "true" {
			t.Skip(err)
		}
		var listed struct{ Tools []struct{ Name string } }
		if err := json.Unmarshal(file, &listed); err != nil {
			t.Fatal(err)
		}
		layer, _ := Profile(name, Launch{})
		for _, pattern := range slices.Concat(layer.Set["untrusted"], layer.Set["sensitive"], layer.Set["consequential"], layer.Set["own"]) {
			if !slices.ContainsFunc(listed.Tools, func(tool struct{ Name string }) bool { return Globs{pattern}.Match(tool.Name) }) {
				t.Errorf("%s has no tool %s", name, pattern)
			}
		}
	}
}

func TestAnEndlessProfileIsRefused(t *testing.T) {
	if _, err := Profile("/dev/zero", Launch{}); err == nil || !strings.Contains(err.Error(), "not a regular file") {
		t.Errorf("got %v", err)
	}
}
