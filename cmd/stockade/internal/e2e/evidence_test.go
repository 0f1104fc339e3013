package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"stockade/cmd/stockade/internal/harness"
	"stockade/cmd/stockade/internal/puppet"
)

func logged(u *harness.User, event string) []gjson.Result {
	return gjson.Get(u.MustRun("log", "--json").Stdout, `..#(event=="`+event+`")#`).Array()
}

func TestTheLogSaysWhereAServerConnectedAndHowMuchWentEachWay(t *testing.T) {
	t.Parallel()
	u := harness.NewUser(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_, _ = io.CopyN(io.Discard, conn, 100_000)
			_, _ = conn.Write(make([]byte, 7000))
			defer conn.Close()
		}
	}()
	port := listener.Addr().(*net.TCPAddr).Port
	for range 2 {
		host := evaluator(t, u, "--net", fmt.Sprint("localhost:", port), "--net", "unused.example.test", "--env", "DB_HOST=localhost")
		for range 3 {
			wantEqual(t, host.Evaluate(fmt.Sprintf(`new Promise(done => { let n = 0; const c = require("net").connect(%d, "127.0.0.1")
				c.on("data", d => (n += d.length) == 7000 && done(n)).write(Buffer.alloc(100000)) })`, port)), "7000")
		}
		host.Close()
	}
	machine, _ := os.Hostname()
	connected, stops := logged(u, "connected"), logged(u, "stop")
	if len(connected) != 2 || len(stops) != 2 {
		t.Fatalf("of two starts: %v\n%v", connected, stops)
	}
	wantEqual(t, connected[1].Get("[subject,machine]").Raw, fmt.Sprintf(`["localhost:%d",%q]`, port, machine))
	wantEqual(t, stops[1].Get("bytes").Raw, `{"sent":300000,"received":21000}`)
	wantEqual(t, gjson.Get(u.MustRun("log", "--format", "ocsf").Stdout, "..#(class_uid==4001).dst_endpoint.port").Raw, fmt.Sprint(port))
}

func TestTheSupervisorsCommandLineHoldsNoArgument(t *testing.T) {
	t.Parallel()
	r := newRig(t, puppet.Script{})
	r.open(modern, noCapabilities, "--env", "KEY=hunter2-hunter2").settle()
	pid := r.user.MustRun("status", "--json", "demo").Get("servers.0.pids.0").Raw
	line, err := os.ReadFile("/proc/" + pid + "/cmdline")
	must(t, err)
	wantEqual(t, strings.TrimRight(string(line), "\x00"), harness.Binary(t)+"\x00run\x00--name\x00demo")
}

func TestARefusalDoesNotRewriteTheLastStart(t *testing.T) {
	r, admin := governed(t, "", puppet.Script{})
	r.open(modern, noCapabilities).Close()
	lastStart := func() string { return r.user.Run("status", "--json", "demo").Get("servers.0.last_start").Str }
	before := lastStart()
	r.rule(admin, "allow = []")
	r.wantNoStart("floor_refused")
	wantEqual(t, lastStart(), before)
	r.rule(admin, "")
	if r.open(modern, noCapabilities).Close(); lastStart() == before {
		t.Error("a start is not recorded")
	}
}

func TestWrappingAndUnwrappingAreLogged(t *testing.T) {
	t.Parallel()
	u := harness.NewUser(t)
	config := u.WriteFile(".cursor/mcp.json", `{"mcpServers":{"notes":{"command":"cat"}}}`)
	u.MustRun("wrap", "--dry-run")
	u.MustRun("wrap", "--yes", "--no-inspect")
	u.MustRun("unwrap", "--yes")
	for _, event := range []string{"wrapped", "unwrapped"} {
		if got := logged(u, event); len(got) != 1 || got[0].Get("server").Str != "notes" || got[0].Get("subject").Str != config {
			t.Errorf("%s: %v", event, got)
		}
	}
}

func TestTheLogHasARemoteServersTrafficToo(t *testing.T) {
	t.Parallel()
	u, s := harness.NewUser(t), newSite(t, true)
	host := u.Start("run", "--url", s.URL+"/mcp").Open(modern, noCapabilities)
	wantOK(t, host.Call("echo", `{"text":"`+strings.Repeat("a", 50_000)+`"}`))
	host.Close()
	wantEqual(t, fmt.Sprint(logged(u, "connected")[0].Get("subject")), strings.TrimPrefix(s.URL, "http://"))
	if bytes := logged(u, "stop")[0].Get("bytes"); bytes.Get("sent").Int() < 50_000 || bytes.Get("received").Int() < 50_000 {
		t.Errorf("bytes: %s", bytes)
	}
}

func TestTheLogNamesEachSiteThatIsAskedForAtAnAddress(t *testing.T) {
	t.Parallel()
	u := harness.NewUser(t)
	listener, err := net.Listen("tcp", "127.0.0.2:0")
	must(t, err)
	defer listener.Close()
	go http.Serve(listener, site) //nolint:errcheck // until it is closed
	address, port := listener.Addr().String(), listener.Addr().(*net.TCPAddr).Port
	host := evaluator(t, u, "--net", address)
	for _, name := range []string{"a.test", "b.test", "a.test"} {
		wantEqual(t, host.Evaluate(fmt.Sprintf(`new Promise(done => require("http").get("http://%s", {headers: {host: %q}}, r => r.on("data", d => done(""+d))))`, address, name)), "site "+name)
	}
	host.Close()
	wantEqual(t, gjson.Get(u.MustRun("log", "--json").Stdout, `..#(event=="connected")#.subject`).Raw, fmt.Sprintf(`[%q,"a.test:%d","b.test:%[2]d"]`, address, port))
}
