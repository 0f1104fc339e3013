package realworld

import (
	"encoding/json"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"stockade/cmd/stockade/internal/harness"
)

// A job is what a user wants of a server in their project, which PROJECT stands for.
type job struct {
	name, command string
	before        string      // a shell line that sets the scene
	calls         [][2]string // tools, with their arguments
	// after is a shell line that succeeds once the job is done. A job that only
	// reads has the server's last answer in ~/answer, to compare with the disk.
	after string
	// unasked is set if the job must also come right after `wrap --yes`, which grants nothing.
	unasked bool
	// writes is what its user answers when review asks whether to grant reading or writing.
	writes bool
}

const goModule = `printf 'module shop\n\ngo 1.22\n' >go.mod
printf 'package main\n\nimport "github.com/mitchellh/go-wordwrap"\n\nfunc main() { println(wordwrap.WrapString("green tea", 5)) }\n' >main.go
go get github.com/mitchellh/go-wordwrap@v1.0.1
`

var jobs = []job{{
	name: "git", command: "npx -y @cyanheads/git-mcp-server", unasked: true, writes: true,
	before: "echo more >>README.md",
	calls: [][2]string{
		{"git_add", `{"path":"PROJECT","paths":["."]}`},
		{"git_commit", `{"path":"PROJECT","message":"Say more"}`},
	},
	after: `test "$(git log -1 --format='%an %ae %s' --name-status | xargs)" = "Ada ada@work.example Say more M README.md"`,
}, {
	name: "desktop", command: "npx -y @wonderwhy-er/desktop-commander", unasked: true, writes: true,
	calls: [][2]string{{"write_file", `{"path":"PROJECT/plan.md","content":"ship it"}`}},
	after: `test "$(cat plan.md)" = "ship it"`,
}, {
	name: "repomix", command: "npx -y repomix --mcp", unasked: true,
	calls: [][2]string{
		{"pack_codebase", `{"directory":"PROJECT"}`},
		{"read_repomix_output", `{"outputId":"OUTPUT"}`},
	},
	after: `git ls-files -z | xargs -0 -n 1 sh -c 'grep -qF "$(cat "$0")" ~/answer'`,
}, {
	name: "sqlite", command: "npx -y mcp-server-sqlite-npx PROJECT/data/app.db",
	before: `mkdir data; sqlite3 data/app.db "pragma journal_mode=wal; create table orders (item)"`,
	calls:  [][2]string{{"write_query", `{"query":"INSERT INTO orders VALUES ('tea')"}`}},
	after:  `test "$(sqlite3 data/app.db 'pragma journal_mode; select * from orders' | xargs)" = "wal tea"`,
}, {
	name: "commands", command: "npx -y mcp-server-commands",
	before: goModule,
	calls:  [][2]string{{"run_command", `{"command":"go build -o shop ."}`}},
	after:  `test "$(./shop 2>&1 | tail -n 1)" = tea`,
}, {
	// The mistake shows only to one who has read the dependency.
	name: "gopls", command: "gopls mcp",
	before: goModule + `printf 'package main\n\nimport "github.com/mitchellh/go-wordwrap"\n\nvar id int = wordwrap.WrapString("", 1)\n' >id.go`,
	calls:  [][2]string{{"go_diagnostics", `{"files":["PROJECT/id.go"]}`}},
	after:  `grep -qF 'cannot use wordwrap.WrapString("", 1) (value of type string) as int' ~/answer`,
}}

// Each job starts from wrap, follows only what stockade prints, and gets one round of grants.
func TestJobs(t *testing.T) {
	for _, j := range jobs {
		t.Run(j.name+"/without its profile", func(t *testing.T) { newShop(t, j).finish("y\nn\n\n") }) // and the default access
		t.Run(j.name+"/with its profile", func(t *testing.T) { newShop(t, j).finish("y\ny\n") })
		if j.unasked {
			t.Run(j.name+"/unasked", func(t *testing.T) { newShop(t, j).finish("", "--yes") })
		}
	}
}

// A shop is a user with a git project, and the job's server in their host's config.
type shop struct {
	*harness.User
	job
	t       *testing.T
	granted bool
}

func newShop(t *testing.T, j job) *shop {
	s := &shop{User: userWithCache(t, "jobs-"+j.name), job: j, t: t}
	s.Dir = s.Mkdir("code/shop")
	s.Env = append(s.Env, "PATH="+strings.Join([]string{harness.Tool(t, "bin"), filepath.Dir(harness.Program(t, "go")), "/usr/local/bin:/usr/bin:/bin"}, ":"))
	s.WriteFile(".gitconfig", "[user]\nname = Ada\nemail = ada@home.example\n[includeIf \"gitdir:~/code/\"]\npath = .gitconfig-work\n")
	s.WriteFile(".gitconfig-work", "[user]\nemail = ada@work.example\n")
	s.WriteFile(s.Dir+"/README.md", "A shop for tea.\n")
	s.WriteFile(s.Dir+"/src/prices.txt", "Oolong costs 7.\n")
	s.mustShell("git init -q; git add .; git commit -qm First\n" + j.before)

	argv := strings.Fields(s.expand(j.command))
	entry, err := json.Marshal(map[string]any{"command": argv[0], "args": argv[1:]})
	must(t, err)
	s.WriteFile(".claude.json", s.expand(`{"projects":{"PROJECT":{"mcpServers":{"s":`+string(entry)+`}}}}`))
	return s
}

func (s *shop) expand(text string) string { return strings.ReplaceAll(text, "PROJECT", s.Dir) }

// shell runs a line in the project, as the user's terminal would.
func (s *shop) shell(line string) harness.Result {
	return s.Finish(s.Command("/bin/sh", "-ec", `stockade() { "$0" "$@"; }; `+line, harness.Binary(s.t)))
}

func (s *shop) mustShell(line string) {
	s.t.Helper()
	if r := s.shell(line); r.Status != 0 {
		s.t.Fatalf("%s:\n%s%s", line, r.Stdout, r.Stderr)
	}
}

// wrapped returns the entry's arguments, or nil if it is not wrapped.
func (s *shop) wrapped() (args []string) {
	for _, arg := range gjson.Get(s.ReadFile(".claude.json"), "projects.*.mcpServers.s.args").Array() {
		args = append(args, arg.String())
	}
	if len(args) == 0 || args[0] != "run" {
		return nil
	}
	return args
}

func (s *shop) finish(keys string, flags ...string) {
	wrap := func() string {
		screen := s.OnTerminal(keys+"\x04\x04", append([]string{"wrap"}, flags...)...)
		s.t.Log(screen)
		return strings.Join(strings.Fields(screen), " ")
	}
	if screen := wrap(); s.wrapped() == nil {
		s.grant(regexp.MustCompile("stockade grant s --[^`]+").FindString(screen))
		if wrap(); s.wrapped() == nil {
			s.t.Fatal("it is still not wrapped")
		}
	}
	goOffline(s.t, s.User)
	last, said := s.attempt()
	if s.shell(s.after).Status == 0 {
		return
	}
	s.t.Logf("the first attempt: %.2000s", said)
	s.grant(s.offered(last, said)...)
	if _, said = s.attempt(); s.shell(s.after).Status != 0 {
		s.t.Errorf("the job is not done: %.2000s\n%s", said, s.Run("status").Stdout)
	}
}

// attempt makes the calls until one fails or gets a note. It returns that call, and its answer.
func (s *shop) attempt() (last [2]string, said harness.Message) {
	host := s.Start(s.wrapped()...).Open(harness.Legacy, `{}`)
	defer host.Close()
	host.Tools()
	for _, call := range s.calls {
		last = [2]string{call[0], strings.ReplaceAll(s.expand(call[1]), "OUTPUT", said.Get("result.structuredContent.outputId").String())}
		if said = host.Call(last[0], last[1]); !said.OK() || pointsToReview(said) {
			break
		}
	}
	s.WriteFile("answer", said.Text())
	return last, said
}

func pointsToReview(said harness.Message) bool {
	return slices.ContainsFunc(said.Strings("result.content.#.text"), func(text string) bool {
		return strings.HasPrefix(text, "stockade:") && strings.Contains(text, "stockade review")
	})
}

// offered returns the grants of paths that review offers, or else the command that a trace of the call prints.
func (s *shop) offered(call [2]string, said harness.Message) (commands []string) {
	for _, path := range s.Run("review", "--json", "s").Get("paths").Array() {
		if grant := path.Get("grant_write"); grant.Exists() && s.writes {
			commands = append(commands, grant.String())
		} else if grant = path.Get("grant"); grant.Exists() {
			commands = append(commands, grant.String())
		}
	}
	if len(commands) > 0 {
		return commands
	}
	if s.unasked && said.OK() {
		s.t.Error("the job failed in silence, and review offers nothing")
	}
	screen := s.Run("inspect", "s", "--trace", "--call", call[0], "--args", call[1]).Stdout
	return regexp.MustCompile(`stockade grant .*`).FindAllString(screen, 1)
}

// grant is the one round: it runs commands as they were printed.
func (s *shop) grant(commands ...string) {
	s.t.Helper()
	line := strings.Join(commands, "\n")
	s.t.Log("granting: ", line)
	if line == "" || s.granted || strings.Contains(line, "/.git") || strings.Contains(line, "/.cache") {
		s.t.Fatal("no grant is offered, a wrong one, or one for a second round")
	}
	s.granted = true
	s.mustShell(line)
}
