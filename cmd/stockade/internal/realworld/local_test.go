package realworld

import (
	"slices"
	"strings"
	"testing"

	"stockade/cmd/stockade/internal/harness"
)

// A line is a server's command from its README, fetched for one user.
type line struct {
	*harness.User
	t    *testing.T
	argv []string
}

// fetched fetches a package, with no profile and so with no network for the
// server, and then goes offline.
func fetched(t *testing.T, u *harness.User, command string) line {
	t.Helper()
	l := line{u, t, strings.Fields(command)}
	// It need not start so, and has another name so that what it offers so pins nothing.
	r := u.Run(append([]string{"inspect", "--name", "fetching", "--profile", "none", "--"}, l.argv...)...)
	if !strings.Contains(r.Stderr, "locked to") {
		t.Fatalf("it was not fetched:\n%s", r.Stderr)
	}
	goOffline(t, u)
	return l
}

// start runs the line, and sees that all of its tools are offered.
func (l line) start(settings ...string) *harness.Host {
	l.t.Helper()
	host := l.Start(slices.Concat([]string{"run", "--name", "s"}, settings, []string{"--"}, l.argv)...).Open(harness.Legacy, `{}`)
	tools := host.Tools()
	if len(tools) == 0 || slices.Contains(tools, "stockade_notice_s") {
		l.t.Fatalf("it offers %v\n%s", tools, host.Stderr())
	}
	pkg := l.Run("status", "s", "--json").Get("servers.0.package")
	l.t.Logf("%s %s offers %d: %s", pkg.Get("name"), pkg.Get("version"), len(tools), strings.Join(tools, " "))
	return host
}

func (l line) call(host *harness.Host, tool, arguments, want string) {
	l.t.Helper()
	if answer := host.Call(tool, arguments); !answer.OK() || !strings.Contains(answer.Get("result").Raw, want) {
		l.t.Fatalf("%s gives %.1500s, want %q\n%s", tool, answer, want, host.Stderr())
	}
}

func TestMemoryOutlivesARestart(t *testing.T) {
	u := serverUser(t, "memory")
	l := fetched(t, u, "npx -y @modelcontextprotocol/server-memory")
	for _, env := range []string{"UNSET=", "MEMORY_FILE_PATH=" + u.Mkdir("graph") + "/mine.jsonl"} {
		u.Env = append(u.Env, env)
		host := l.start()
		l.call(host, "create_entities", `{"entities":[{"name":"Ada","entityType":"person","observations":[]}]}`, "Ada")
		host.Close()
		l.call(l.start(), "read_graph", `{}`, "Ada")
	}
	if !strings.Contains(u.ReadFile("graph/mine.jsonl"), "Ada") {
		t.Error("the graph is not where MEMORY_FILE_PATH says")
	}
}

// Its schemas hold the time of its start, so no pin fits the next one.
func TestCurrentsNeedsAutoApproval(t *testing.T) {
	u := serverUser(t, "currents")
	u.Env = append(u.Env, "CURRENTS_API_KEY="+token)
	l := fetched(t, u, "npx -y @currents/mcp")
	l.start("--profile", "currents").Close()
	again := l.Start(slices.Concat([]string{"run", "--name", "s", "--profile", "currents", "--"}, l.argv)...).Open(harness.Legacy, `{}`)
	if tools := again.Tools(); !slices.Contains(tools, "stockade_notice_s") {
		t.Errorf("nothing is held at the second start, so docs/servers.md is out of date: %v", tools)
	}
	again.Close()
	l.start("--profile", "currents", "--auto-approve", "all")
}
