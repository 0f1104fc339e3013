package e2e

import (
	"encoding/pem"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"stockade/cmd/stockade/internal/harness"
)

func mustEcho(t *testing.T, host *harness.Host) {
	t.Helper()
	if answer := host.Call("echo", `{"message":"hi"}`); !answer.OK() || !strings.Contains(answer.Text(), "hi") {
		t.Fatalf("echo: %s", answer.Brief())
	}
}

func mustFail(t *testing.T, answer harness.Message, reason, words string) {
	t.Helper()
	if answer.Reason() != reason || !strings.Contains(string(answer), words) {
		t.Errorf("got %s, want %s and %q", answer.Brief(), reason, words)
	}
}

func TestRemoteServerInEachRevision(t *testing.T) {
	t.Parallel()
	user := harness.NewUser(t)
	for _, revision := range []string{"2024-11-05", "2025-03-26", "2025-06-18", harness.Legacy, harness.Modern} {
		s := newSite(t, revision == harness.Modern)
		host := user.Start("run", "--url", s.URL+"/mcp", "--scope", "s"+revision).Open(revision, `{}`)
		host.Tools()
		mustEcho(t, host)
		if got := s.seen("tools/call")[0].Header.Get("Mcp-Protocol-Version"); got != revision {
			t.Errorf("the call of %s says %q", revision, got)
		}
		s.offer("echo", "Changed.", `{"type":"object"}`)
		host.Tools()
		mustFail(t, host.Call("echo", `{}`), "pin_changed", "")
		if status := host.Close(); status != 0 || len(s.seen("tools/call")) != 1 {
			t.Errorf("%s: status %d, %d calls", revision, status, len(s.seen("tools/call")))
		}
		if ended, begun := len(s.seen("DELETE")), len(s.seen(`"initialize"`)); revision != harness.Modern && ended < begun {
			t.Errorf("%s: %d of %d sessions were ended", revision, ended, begun)
		}
	}
}

func TestServerEverythingOverHTTPAndSSE(t *testing.T) {
	t.Parallel()
	for transport, path := range map[string]string{"streamableHttp": "/mcp", "sse": "/sse"} {
		t.Run(transport, func(t *testing.T) {
			t.Parallel()
			user := harness.NewUser(t)
			host := user.Start("run", "--url", everythingAt(t, user, transport)+path)
			probe := host.Request("server/discover", harness.Envelope(`{}`, harness.Modern, `{}`))
			if probe.Code() != -32601 {
				t.Errorf("a probe of the modern era: %s", probe.Brief())
			}
			mustEcho(t, host.Open(harness.Legacy, `{"elicitation":{}}`))

			long := host.Request("tools/call", `{"name":"trigger-long-running-operation","arguments":{"duration":0.02,"steps":2},"_meta":{"progressToken":7}}`)
			if !long.OK() || host.Count("notifications/progress") == 0 {
				t.Errorf("%d notifications of progress, and %s", host.Count("notifications/progress"), long.Brief())
			}
			id := host.Post("tools/call", `{"name":"trigger-elicitation-request","arguments":{}}`)
			host.Reply(host.Await("elicitation/create"), `{"action":"decline"}`)
			if answer := host.Answer(id); !strings.Contains(answer.Text(), "declined") {
				t.Errorf("after a question: %s", answer.Brief())
			}
		})
	}
}

func TestRemoteFailuresNameTheirCauseAndAreNotSentAgain(t *testing.T) {
	t.Parallel()
	s, elsewhere := newSite(t, false), newSite(t, false)
	host := harness.NewUser(t).Start(s.run("--header", "X-Key: 0123456789")...).Open(harness.Legacy, `{}`)
	mustEcho(t, host)
	reply := func(code int, body string, header ...string) func(http.ResponseWriter, visit) {
		return func(w http.ResponseWriter, _ visit) {
			for pair := range slices.Chunk(header, 2) {
				w.Header().Set(pair[0], pair[1])
			}
			w.WriteHeader(code)
			_, _ = io.WriteString(w, body)
		}
	}
	for _, c := range []struct {
		reason, words string
		answer        func(http.ResponseWriter, visit)
	}{
		{"remote_failed", "500 Internal Server Error", reply(500, "PLANTED")},
		{"remote_failed", "HTML page", reply(200, "<html>PLANTED</html>", "Content-Type", "text/html")},
		{"remote_failed", "no JSON-RPC answer", reply(202, "")},
		{"remote_failed", "no JSON-RPC answer", reply(200, `{"jsonrpc":"2.0","id":"other","result":{}}`)},
		{"remote_rate_limited", "in 7 s", reply(429, "PLANTED", "Retry-After", "7")},
		{"remote_denied", "401 Unauthorized", reply(401, "PLANTED")},
		{"remote_cut", "not sent again", reply(200, `data: {"jsonrpc":"2.0","id`, "Content-Type", "text/event-stream")},
		{"remote_cut", "not sent again", func(http.ResponseWriter, visit) { panic(http.ErrAbortHandler) }},
		{"too_large", "64 MiB", reply(200, strings.Repeat(" ", 64<<20+1), "Content-Type", "application/json")},
		{"remote_redirect", "another origin", reply(307, "", "Location", elsewhere.URL+"/PLANTED")},
		{"remote_redirect", "drops the request", reply(302, "", "Location", "/PLANTED")},
	} {
		before := len(s.seen("tools/call"))
		s.onCall(c.answer)
		mustFail(t, host.Call("echo", `{}`), c.reason, c.words)
		if sent := len(s.seen("tools/call")) - before; sent != 1 {
			t.Errorf("%s: the call was sent %d times", c.words, sent)
		}
	}
	if host.Count("PLANTED") > 0 || len(elsewhere.seen("")) > 0 {
		t.Errorf("the host got the server's text %d times, and the other origin %d requests", host.Count("PLANTED"), len(elsewhere.seen("")))
	}
	s.intercept(func(w http.ResponseWriter, v visit) bool {
		if v.URL.Path == "/mcp" {
			http.Redirect(w, v.Request, "/mcp/", http.StatusTemporaryRedirect)
		}
		return v.URL.Path == "/mcp"
	})
	mustEcho(t, host)
}

func TestAForgottenSessionGetsOneHandshakeAndItsPinsChecked(t *testing.T) {
	t.Parallel()
	s := newSite(t, false)
	s.intercept(func(w http.ResponseWriter, v visit) bool { // so that no stream tells of the change
		if v.Method == http.MethodGet {
			w.WriteHeader(http.StatusMethodNotAllowed)
		}
		return v.Method == http.MethodGet
	})
	host := harness.NewUser(t).Start(s.run()...).Open(harness.Legacy, `{}`)
	mustEcho(t, host)
	handshakes := func(during func()) int {
		before := len(s.seen(`"initialize"`))
		during()
		return len(s.seen(`"initialize"`)) - before
	}
	for range 6 { // more often than a process may crash
		s.restart(false)
		if n := handshakes(func() {
			ids := []string{host.Post("tools/call", `{"name":"echo"}`), host.Post("tools/call", `{"name":"echo"}`), host.Post("tools/list", `{}`)}
			for _, id := range ids {
				if answer := host.Answer(id); !answer.OK() {
					t.Fatalf("after the server's restart: %s", answer.Brief())
				}
			}
		}); n != 1 {
			t.Fatalf("%d handshakes", n)
		}
	}

	s.restart(false)
	s.offer("echo", "Changed.", `{"type":"object"}`)
	mustFail(t, host.Call("echo", `{"n":"stale"}`), "pin_changed", "")
	if sent := len(s.seen("stale")); sent != 1 { // the one that met the 404
		t.Errorf("the call of a changed tool was sent %d times", sent)
	}

	s.intercept(func(w http.ResponseWriter, v visit) bool {
		if v.Header.Get("Mcp-Session-Id") != "" {
			w.WriteHeader(http.StatusNotFound)
		}
		return v.Header.Get("Mcp-Session-Id") != ""
	})
	if n := handshakes(func() { mustFail(t, host.Request("tools/list", `{}`), "session_expired", "forgotten") }); n != 1 {
		t.Errorf("a server that forgets every session got %d handshakes", n)
	}
}

func TestALoginIsPickedUpWithoutARestart(t *testing.T) {
	t.Parallel()
	s, user := newSite(t, false), harness.NewUser(t)
	s.intercept(func(w http.ResponseWriter, _ visit) bool { w.WriteHeader(http.StatusUnauthorized); return true })
	if seen := user.Run(s.under("inspect")...); seen.Status != 1 || !strings.Contains(seen.Stderr, "stockade login site") {
		t.Errorf("inspect: %+v", seen)
	}
	host := user.Start(s.run()...).Open(harness.Legacy, `{}`)
	if list := host.Request("tools/list", `{}`); !strings.Contains(list.Get("result.tools.0.description").String(), "stockade login site") {
		t.Errorf("before the login: %s", list.Brief())
	}
	for range 6 {
		mustFail(t, host.Call("echo", `{}`), "login_required", "stockade login site")
	}
	if status := user.Run("status", "--json", "site"); !strings.Contains(status.Get("servers.0.problems").Raw, "stockade login site") {
		t.Errorf("status: %s", status.Stdout)
	}

	s.intercept(nil)
	host.Call("stockade_notice_site", `{}`)
	host.Await("notifications/tools/list_changed")
	if tools := host.Tools(); !slices.Equal(tools, []string{"echo"}) {
		t.Errorf("after the login: %v", tools)
	}
	mustEcho(t, host)
	if status := user.Run("status", "--json", "site"); status.Get("servers.0.attention").Bool() {
		t.Errorf("status: %s", status.Stdout)
	}
}

func TestArgumentsAreRepeatedInHeaders(t *testing.T) {
	t.Parallel()
	s := newSite(t, true) // which refuses a call whose headers differ from its body
	s.offer("query", "Asks.", `{"type":"object","properties":{"region":{"type":"string","x-mcp-header":"Region"},
		"deep":{"type":"object","properties":{"n":{"type":"integer","x-mcp-header":"N"}}}}}`)
	host := harness.NewUser(t).Start(s.run("--prefix", "p_")...).Open(harness.Modern, `{}`)
	if answer := host.Call("p_query", `{"region":"Zürich\r\nX: 1","deep":{"n":42}}`); !answer.OK() {
		t.Fatal(answer.Brief())
	}
	h := s.seen("tools/call")[0].Header
	if got := fmt.Sprint(h["Mcp-Name"], h["Mcp-Param-Region"], h["Mcp-Param-N"]); got != "[query] [=?base64?WsO8cmljaA0KWDogMQ==?=] [42]" {
		t.Error(got)
	}
}

func TestSecretsOfARemoteServerStayOutOfSight(t *testing.T) {
	t.Parallel()
	secrets := []string{"from-a-variable", "typed-in-place", "in-the-query", "a1b2c3d4e5f6a7b8c9", "the-password"}
	s, user := newSite(t, false), harness.NewUser(t)
	user.Env = append(user.Env, "KEY="+secrets[0])
	url := strings.Replace(s.URL, "//", "//me:"+secrets[4]+"@", 1) + "/" + secrets[3] + "/mcp?k=" + secrets[2]
	host := user.Start("run", "--name", "site", "--url", url, "--header", "X-Key: ${KEY}", "--header", "X-Team: "+secrets[1]).Open(harness.Legacy, `{}`)
	mustEcho(t, host)
	call := s.seen("tools/call")[0]
	_, password, _ := call.BasicAuth()
	if got := []string{call.Header.Get("X-Key"), call.Header.Get("X-Team"), call.FormValue("k"), strings.Split(call.URL.Path, "/")[1], password}; !slices.Equal(got, secrets) {
		t.Errorf("the server got %v", got)
	}
	s.onCall(func(w http.ResponseWriter, v visit) {
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"error":{"code":1,"message":"bad: %s"}}`, v.body.ID(), secrets)
	})
	host.Call("echo", `{}`)
	s.onCall(func(w http.ResponseWriter, v visit) {
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":{"content":[{"type":"text","text":%q}]}}`, v.body.ID(), secrets[0])
	})
	host.Call("echo", `{}`)
	s.Listener.Close()
	s.CloseClientConnections()
	harness.Eventually(t, "a refused connection", func() bool { return host.Call("echo", `{}`).Reason() == "remote_unreachable" })
	host.Close()

	shown := fmt.Sprint(host.Seen(), host.Stderr(), user.Run("status", "site"), user.Run("log"), user.Run("report"), user.Run("inspect", "site"))
	_ = filepath.WalkDir(user.Home, func(path string, _ fs.DirEntry, _ error) error {
		content, _ := os.ReadFile(path)
		shown += string(content)
		return nil
	})
	for _, secret := range secrets {
		if i := strings.Index(shown, secret); i >= 0 {
			t.Errorf("shown or stored: %q", shown[max(0, i-200):i+len(secret)])
		}
	}
}

func TestRemoteServerBehindAProxyAndAPrivateAuthority(t *testing.T) {
	t.Parallel()
	s, user := unstartedSite(t, true), harness.NewUser(t)
	s.EnableHTTP2 = true
	s.StartTLS()
	var tunnels atomic.Int32
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		far, err := net.Dial("tcp", s.Listener.Addr().String())
		if err != nil || r.Host != "example.com:443" {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		tunnels.Add(1)
		near, _, _ := http.NewResponseController(w).Hijack()
		_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(far, near); far.Close() }()
		_, _ = io.Copy(near, far)
		near.Close()
	}))
	defer proxy.Close()
	user.Env = append(user.Env, "https_proxy="+proxy.URL, "http_proxy="+proxy.URL)
	for url, words := range map[string]string{
		"https://example.com/mcp": "unknown authority", "https://other.example/mcp": "the proxy answered 403", "http://example.com/mcp": "must begin with https://",
	} {
		if seen := user.Run("inspect", "--url", url); seen.Status == 0 || !strings.Contains(seen.Stderr, words) {
			t.Errorf("%s: %+v", url, seen)
		}
	}
	authority := user.WriteFile("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw})))
	user.Env = append(user.Env, "NODE_EXTRA_CA_CERTS="+authority)
	mustEcho(t, user.Start("run", "--url", "https://example.com/mcp").Open(harness.Modern, `{}`))
	if tunnels.Load() < 2 || s.seen("tools/call")[0].ProtoMajor != 2 {
		t.Errorf("%d tunnels, and %s", tunnels.Load(), s.seen("tools/call")[0].Proto)
	}
}

func TestCommandsWorkOnARemoteServer(t *testing.T) {
	t.Parallel()
	s, user := newSite(t, false), harness.NewUser(t)
	if seen := user.MustRun(s.under("inspect", "--json", "--call", "echo")...); seen.Get("program").String() != "url:"+s.URL+"/mcp" ||
		seen.Get("settings.untrusted.0.value").String() != "*" || seen.Get("settings.consequential.0.value").String() != "*" {
		t.Errorf("inspect: %s", seen.Stdout)
	}
	user.MustRun("revoke", "site", "--consequential", "*")
	if seen := user.MustRun("inspect", "--json", "site"); seen.Get("settings.consequential").Exists() {
		t.Errorf("after revoke: %s", seen.Stdout)
	}

	lazy := func() *harness.Host {
		host := user.Start(s.run("--start", "lazy")...).Open(harness.Legacy, `{}`)
		host.Tools()
		return host
	}
	lazy().Close()
	before := len(s.seen(""))
	host := lazy()
	if sent := len(s.seen("")) - before; sent > 0 {
		t.Errorf("a lazy start sent %d requests", sent)
	}
	mustEcho(t, host)
	before = len(s.seen(`"initialize"`))
	user.MustRun("restart", "site")
	if mustEcho(t, host); len(s.seen(`"initialize"`)) != before+1 {
		t.Error("a restart opened no new session")
	}

	s.offer("echo", "Changed.", `{"type":"object"}`)
	// Not the first list_changed, which may be the restart's.
	harness.Eventually(t, "the changed tool to be held", func() bool { return host.Call("echo", `{}`).Reason() == "pin_changed" })
	user.Approve("site")
	mustEcho(t, host)
	host.Close()

	if seen := user.Run(newSite(t, false).under("inspect", "--json")...); !seen.Get("stranger").Bool() {
		t.Errorf("another URL under the name: %+v", seen)
	}
}

func TestASignedRemoteServerNeedsNoReview(t *testing.T) {
	t.Parallel()
	s, user := newSite(t, true), harness.NewUser(t)
	keys := user.Mkdir(".config/stockade/keys")
	user.MustRun("keygen", "team")
	user.WriteFile(keys+"/team.pub", user.ReadFile(user.Dir+"/team.pub"))
	user.WriteFile(".config/stockade/manifests/site.json", user.MustRun(s.under("sign", "--key", "team.key")...).Stdout)
	s.offer("later", "Is not signed.", `{"type":"object"}`)
	host := user.Start(s.run("--first-use", "signed")...).Open(harness.Modern, `{}`)
	mustEcho(t, host)
	mustFail(t, host.Call("later", `{}`), "unsigned", "")
	wantContains(t, user.Run("update", "site").Stderr, "only its operator updates")
}

func TestTheFloorJudgesRemoteServers(t *testing.T) {
	t.Parallel()
	s, user := newSite(t, true), harness.NewUser(t)
	user.Env = append(user.Env, "AWS_KEY=0123456789")
	admin := user.Administered()
	rule := func(kind, url string) string { return fmt.Sprintf("[[%s]]\nurl = %q\n", kind, url) }
	for policy, refused := range map[string]string{
		rule("allow", s.URL):                                    "",
		rule("allow", s.URL+"/other"):                           "not among those allowed",
		rule("deny", s.URL+"/mcp"):                              "denied",
		"[[allow]]\npackage = 'npm:x'\n":                        "not among those allowed",
		"[cap]\nnet = ['example.com']\n":                        "cap.net",
		"[cap]\nnet = ['example.com']\n" + rule("allow", s.URL): "",
		"[cap]\nenv = ['*', '!AWS_*']\n":                        "cap.env",
	} {
		admin.Policy(policy)
		before := len(s.seen(""))
		seen := user.Run(s.under("inspect", "--header", "X-Key: ${AWS_KEY}")...)
		if reached := len(s.seen("")) > before; reached != (refused == "") || (seen.Status == 0) != reached || !strings.Contains(seen.Stderr, refused) {
			t.Errorf("%s: reached %v, %+v", policy, reached, seen)
		}
	}
}

func TestASettingCannotMoveAURLThatHasBeenJudged(t *testing.T) {
	t.Parallel()
	allowed, other, user := newSite(t, true), newSite(t, true), harness.NewUser(t)
	user.Env = append(user.Env, "BASE="+allowed.URL)
	user.Administered().Policy(fmt.Sprintf("[[allow]]\nurl = %q\n", allowed.URL))
	line := []string{"--name", "site", "--url", "${BASE}/mcp"}
	host := user.Start(append([]string{"run"}, line...)...).Open(harness.Legacy, `{}`)
	mustEcho(t, host)
	host.Close()
	if seen := user.Run("grant", "site", "--env", "BASE="+other.URL); seen.Status != 0 {
		t.Fatalf("%+v", seen)
	}
	if seen := user.Run(append([]string{"inspect"}, line...)...); len(other.seen("")) > 0 || !strings.Contains(seen.Stderr, "another value") {
		t.Errorf("%d requests went round the floor: %+v", len(other.seen("")), seen)
	}
}
