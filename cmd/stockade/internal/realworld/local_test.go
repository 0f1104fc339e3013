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

func TestMemoryKeepsTheGraphThatItSavedBare(t *testing.T) {
	const command = "npx -y @modelcontextprotocol/server-memory"
	u := serverUser(t, "memory")
	bare := u.Attach(u.Command("/bin/sh", "-c", "exec "+command)).Open(harness.Legacy, `{}`)
	line{t: t}.call(bare, "create_entities", `{"entities":[{"name":"Ada","entityType":"person","observations":[]}]}`, "Ada")
	bare.Close()
	l := fetched(t, u, command)
	host := l.start()
	l.call(host, "read_graph", `{}`, "Ada")
	l.call(host, "delete_entities", `{"entityNames":["Ada"]}`, "deleted")
	host.Close()
	if graph := l.start().Call("read_graph", `{}`); !graph.OK() || strings.Contains(graph.Text(), "Ada") {
		t.Errorf("what was deleted is back: %s", graph)
	}
}

// Node is on this user's PATH, with which it would run npm to simplify a page.
func TestFetchSimplifiesAPage(t *testing.T) {
	s := readServers(t)["fetch"]
	install(t, "fetch", s.Line)
	r := s.prepare(t, "fetch")
	r.service.proxy(t, r.User)
	l := line{r.User, t, r.argv}
	for _, settings := range [][]string{nil, {"--env", "PATH", "--read", harness.Tool(t, "nodejs")}} {
		l.call(l.start(settings...), "fetch", `{"url":"https://wiki.example.com/tea"}`, `\n\nThis page is stubbed.`)
	}
}

func TestMongoDBFindsItsClusterBySRV(t *testing.T) {
	s := readServers(t)["mongodb"]
	install(t, "mongodb", s.Line)
	s.Line = strings.Replace(s.Line, "mongodb://localhost:27017", "mongodb+srv://db.shop.example/?tls=false&serverSelectionTimeoutMS=3000", 1)
	r := s.prepare(t, "mongodb")
	r.service.answerAllNames(t, r.User)
	l := line{r.User, t, r.argv}

	blocked := func(settings ...string) string {
		host := l.start(settings...)
		defer host.Close()
		return r.call(host, s.Calls[0]).Get("result.content").Raw
	}
	if said := blocked(); !strings.Contains(said, "db.shop.example:27017") {
		t.Errorf("with no grant: %s", said)
	}
	if said := blocked("--net", "db.shop.example:27017"); !strings.Contains(said, "node1.shop.example:27017") {
		t.Errorf("with the name alone: %s", said)
	}
	// As wrap proposes, and the address too, since this cluster's is private.
	host := l.start("--net", "db.shop.example:27017", "--net", "*.shop.example:27017", "--net", "127.0.0.1:27017")
	r.call(host, s.Calls[0])
	if found := r.call(host, s.Calls[1]); !strings.Contains(found.Get("result").Raw, s.Want) {
		t.Errorf("with its grants: %s", found)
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
