package wrapping

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"stockade/cmd/stockade/internal/hostconfig"
	"stockade/profiles"
	"stockade/supervisor"
)

// newMachine returns a machine whose HOME holds these files, by path and text.
func newMachine(t *testing.T, files map[string]string) Machine {
	t.Helper()
	home := t.TempDir()
	store, err := supervisor.Open(home, os.Stderr)
	must(t, err)
	m := Machine{Self: home + "/bin/stockade", Store: store}
	m.Env = hostconfig.Env{Home: home, Lookup: func(name string) (string, bool) { return home, name == "HOME" }}
	files["bin/stockade"] = ""
	for path, text := range files {
		path = filepath.Join(home, path)
		must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		must(t, os.WriteFile(path, []byte(strings.ReplaceAll(text, "<HOME>", home)), 0o750))
	}
	return m
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func planned(t *testing.T, m Machine, known []string, paths ...string) *Survey {
	t.Helper()
	s := m.Survey(paths...)
	must(t, s.PlanWrap(known))
	if len(s.Faults) > 0 {
		t.Fatal(s.Faults)
	}
	return s
}

func TestProposedGrants(t *testing.T) {
	for _, c := range []struct{ file, entry, flags, note string }{
		{".cursor/mcp.json", `"command":"x","args":["postgresql://app:pw@localhost/shop","--api=https://api.example.com/v1"]`, "--net localhost:5432 --net api.example.com", ""},
		{".cursor/mcp.json", `"command":"x","args":["mongodb+srv://app:pw@cluster0.ab12c.mongodb.net/shop?w=1"]`, "--net cluster0.ab12c.mongodb.net:27017 --net *.ab12c.mongodb.net:27017", ""},
		{".cursor/mcp.json", `"command":"x","env":{"PGHOST":"db.example.com","MYSQL_HOST":"localhost","MYSQL_PORT":3307,"HOST":"0.0.0.0","OFF":null}`,
			"--env PGHOST --env MYSQL_HOST --env MYSQL_PORT --env HOST --net db.example.com:5432 --net localhost:3307", ""},
		{".cursor/mcp.json", `"command":"npx","args":["--registry","https://npm.example.com","x"],"env":{"HTTPS_PROXY":"http://proxy:3128","URL":"https://${input:host}/"}`, "--env HTTPS_PROXY --env URL --start lazy", ""},
		{".cursor/mcp.json", `"command":"x","args":["<HOME>/notes","--output-dir","<HOME>/shop"],"env":{"VAULT":"${userHome}/notes"}`, "--env VAULT --read ${userHome}/notes --write ~/shop", ""},
		{".cursor/mcp.json", `"command":"x","env":{"A":"<HOME>","B":"/","C":"/tmp","PATH":"<HOME>/bin"}`, "--env A --env B --env C --env PATH", ""},
		{".cursor/mcp.json", `"command":"x","env":{"KEYS":"~/.ssh"}`, "--env KEYS", "holds secrets"},
		{".cursor/mcp.json", `"command":"x","env":{"DATA":"<HOME>/.config"}`, "--env DATA", "holds secrets"},
		{".cursor/mcp.json", `"command":"x","args":["--output-dir=<HOME>/my shots"]`, "", "/my shots'`"},
		{".cursor/mcp.json", `"command":"x","env":{"HOME":"/srv"}`, "", "sets HOME"},
		{".cursor/mcp.json", `"command":"x","args":["--root=${workspaceFolder}"],"envFile":"${workspaceFolder}/.env"`, "--read ${workspaceFolder}", "from project to project"},
		{"shop/.vscode/mcp.json", `"command":"x","envFile":"${workspaceFolder}/.env","sandboxEnabled":true`, "--env DB --env TOKEN --net db.example.com:3306", "sandboxEnabled"},
		{"shop/.mcp.json", `"command":"python3","args":["server.py"]`, "--read .", ""},
		{"shop/.mcp.json", `"command":"npx","args":["tavily-mcp"]`, "--start lazy", ""},
		{".claude.json", `"command":"gopls","args":["mcp"]`, "--read .", ""},
		{".cursor/mcp.json", `"command":"gopls"`, "--read ${workspaceFolder}", ""},
		{".codeium/windsurf/mcp_config.json", `"command":"gopls"`, "", ""}, // it has no such variable
		{".gemini/settings.json", `"command":"x","cwd":"$HOME"`, "", ""},
		{".config/Claude/claude_desktop_config.json", `"command":"gopls"`, "", ""}, // it starts servers in /
	} {
		m := newMachine(t, map[string]string{
			c.file: `{"mcpServers":{"a":{` + c.entry + `}}}`, "notes/a.md": "", ".ssh/id": "", ".config/gh/hosts.yml": "",
			"shop/.env": "\ufeff# mine\r\nexport TOKEN='x y'\r\nDB=mysql://db.example.com/shop\r\n",
		})
		s := planned(t, m, nil, filepath.Join(m.Home, c.file)).Servers[0]
		var flags []string
		for _, f := range s.flags {
			if !slices.Contains([]string{"name", "scope", "collisions"}, f.name) {
				flags = append(flags, "--"+f.name, strings.Replace(f.value, m.Home, "~", 1))
			}
		}
		notes := strings.Join(s.Notes, "\n")
		if got := strings.Join(flags, " "); got != c.flags || !strings.Contains(notes, c.note) || (notes == "") != (c.note == "") {
			t.Errorf("%s\ngot  %s (%s)\nwant %s (%s)", c.entry, got, notes, c.flags, c.note)
		}
	}
}

func TestStatuses(t *testing.T) {
	for entry, want := range map[string]Status{
		`"command":"x","args":["docker"]`:                                          Unwrapped,
		`"command":"npx","args":["docker-mcp"]`:                                    Unwrapped,
		`"command":"/usr/bin/podman","args":["run","x"]`:                           Container,
		`"command":" docker ","args":["run","x"]`:                                  Container,
		`"command":"docker run -i x"`:                                              Container,
		`"command":"bash","args":["-c","cd /srv && exec docker run -i x"]`:         Container,
		`"command":"sh","args":["-c","exec docker run -e A=$(pass a) x"]`:          Container,
		`"command":"sudo","args":["-n","docker-compose","run","x"]`:                Container,
		`"command":"sh","args":["-c","serve --engine docker"]`:                     Unwrapped,
		`"command":"/mnt/c/node.exe"`:                                              Unwrappable,
		`"command":"<HOME>/bin/stockade","args":["run","--","x","--backend=none"]`: Protected,
		`"command":"<HOME>/bin/stockade","args":["run","--backend=none","--","x"]`: FilterOnly,
		`"command":"/gone/stockade","args":["run","--","x"]`:                       Moved,
		`"command":"/gone/st","args":["run","--name","a","--scope","b","--","x"]`:  Moved,
		`"command":"/bin/sh","args":["run","--name","a","--scope","b","--","x"]`:   Unwrapped,
		`"command":"uv","args":["run","--","x"]`:                                   Unwrapped,
		`"url":"https://example.com"`:                                              Remote,
		`"enabled":true,"settings":{}`:                                             Supplied,
	} {
		s := newMachine(t, map[string]string{".cursor/mcp.json": `{"mcpServers":{"a":{` + entry + `}}}`}).Survey()
		exposed := !slices.Contains([]Status{Protected, Remote, Supplied}, want)
		if got := s.Servers[0].Status; got != want || (s.Exposed() == 1) != exposed {
			t.Errorf("%s is %s, with %d exposed; want %s", entry, got, s.Exposed(), want)
		}
	}
}

func TestNamesAreUniqueAndLast(t *testing.T) {
	long := strings.Repeat("long-", 10)
	m := newMachine(t, map[string]string{
		".claude.json": `{"mcpServers":{"GitHub":{"command":"x"},"github!":{"command":"x"},"_github":{"command":"x"},"known":{"command":"x"},"日本":{"command":"x"},
			"` + long + `a":{"command":"x"},"` + long + `b":{"command":"x"}},"projects":{"/src/Café":{"mcpServers":{"github":{"command":"x"}}}}}`,
		".cursor/mcp.json": `{"mcpServers":{"github.com/a/b/files":{"command":"x"},"by hand":{"command":"<HOME>/bin/stockade","args":["run","--name","files","--","x"]}}}`,
	})
	const want = "github@claude-code github-claude-code@claude-code github-2@claude-code known-claude-code@claude-code server@claude-code " +
		"long-long-long-long-long-long-lo@claude-code long-long-long-long-claude-code@claude-code github-cafe@claude-code/cafe files-cursor@cursor"
	known := []string{"known"}
	for range 2 { // the second time, the ledger knows every name that the first gave
		s := planned(t, m, known)
		var got []string
		for _, server := range s.Planned() {
			if got, known = append(got, server.Name+"@"+server.Scope), append(known, server.Name); !profiles.ValidName(server.Name) {
				t.Errorf("%q is no name", server.Name)
			}
		}
		if strings.Join(got, " ") != want {
			t.Fatalf("got  %s\nwant %s", got, want)
		}
		must(t, s.Reserve())
	}
}

func TestThePlanMasksADefaultAndNotesAVariableThatIsNotPassed(t *testing.T) {
	m := newMachine(t, map[string]string{".claude.json": `{"mcpServers":{
		"a":{"command":"x","args":["${KEY:-hunter2}","${DIR:-/srv}"]},
		"b":{"command":"<HOME>/bin/stockade","args":["run","--env","OLD","--","x"],"env":{"OLD":"1","NEW":"1"}}}}`})
	s := planned(t, m, nil)
	if got := strings.Join(s.Servers[0].Before, " "); got != "x ${KEY:-***} ${DIR:-/srv}" {
		t.Errorf("the plan shows %s", got)
	}
	if notes := s.Servers[1].Notes; len(notes) != 1 || !strings.Contains(notes[0], "--env NEW") {
		t.Errorf("the notes are %q", notes)
	}
}
