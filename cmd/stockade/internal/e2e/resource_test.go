package e2e

import (
	"bufio"
	"crypto/ed25519"
	_ "embed"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"stockade/cmd/stockade/internal/harness"
	"stockade/cmd/stockade/internal/puppet"
)

var (
	//go:embed testdata/resourceissuer.mjs
	resourceIssuer string
	//go:embed testdata/resourceclient.cjs
	resourceClient string
)

// A mint is an issuer of the test's own, which shares no code with the verifier.
type mint struct {
	url  string
	key  ed25519.PrivateKey
	down atomic.Bool
}

var base64URL = base64.RawURLEncoding.EncodeToString

func newMint(t *testing.T) *mint {
	_, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	m := &mint{key: private}
	server := httptest.NewUnstartedServer(m)
	m.url = "http://" + server.Listener.Addr().String()
	server.Start()
	t.Cleanup(server.Close)
	return m
}

func (m *mint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if m.down.Load() {
		w.WriteHeader(http.StatusBadGateway)
	} else if r.URL.Path == "/keys" {
		fmt.Fprintf(w, `{"keys":[{"kty":"OKP","crv":"Ed25519","x":%q}]}`, base64URL(m.key.Public().(ed25519.PublicKey)))
	} else {
		fmt.Fprintf(w, `{"issuer":%q,"jwks_uri":"%[1]s/keys"}`, m.url)
	}
}

func (m *mint) sign(audience, subject, scope string, life time.Duration) string {
	signed := base64URL([]byte(`{"alg":"EdDSA","typ":"at+jwt"}`)) + "." +
		base64URL(fmt.Appendf(nil, `{"iss":%q,"aud":%q,"sub":%q,"scope":%q,"exp":%d}`, m.url, audience, subject, scope, time.Now().Add(life).Unix()))
	return signed + "." + base64URL(ed25519.Sign(m.key, []byte(signed)))
}

func (m *mint) as(c caller, subject, scope string) caller {
	return c.as(m.sign(c.url, subject, scope, time.Hour))
}

func (c caller) metadataURL() string {
	return strings.Replace(c.url, "/mcp", "/.well-known/oauth-protected-resource/mcp", 1)
}

// wantChallenge reads the header as the Go SDK does.
func (r response) wantChallenge(status int, fault, scope string) response {
	r.t.Helper()
	challenges, err := oauthex.ParseWWWAuthenticate(r.want(status).Header.Values("WWW-Authenticate"))
	must(r.t, err)
	if len(challenges) != 1 || challenges[0].Params["error"] != fault || challenges[0].Params["scope"] != scope || challenges[0].Params["resource_metadata"] == "" {
		r.t.Errorf("want error %q and scope %q, got %v", fault, scope, challenges)
	}
	return r
}

func (c caller) wantTools(want ...string) {
	c.t.Helper()
	if got := c.post("tools/list", `{}`).want(200).next().Strings("result.tools.#.name"); !slices.Equal(got, want) {
		c.t.Errorf("tools %v, want %v", got, want)
	}
}

func TestServeChallengesForTheIssuersTokens(t *testing.T) {
	t.Parallel()
	r, m := newRig(t, withTools("write")), newMint(t)
	m.down.Store(true)
	c := listen(t, r.user, r.arguments("--issuer", m.url, "--require-scope", "mcp", "--tool-scope", "write=w")[1:]...)
	wantContains(t, c.process.Stderr(), "cannot be fetched")
	wantRefused(t, m.as(c, "ada", "mcp").post("tools/list", `{}`).want(503).next(), "issuer_unavailable")
	m.down.Store(false)

	for _, send := range []func(caller) response{
		func(c caller) response { return c.post("tools/list", `{}`) },
		func(c caller) response { return c.initialize(legacy) },
	} {
		wantContains(t, send(c.as("")).wantChallenge(401, "", "mcp").Header.Get("WWW-Authenticate"), c.metadataURL())
		send(c.as(alice)).wantChallenge(401, "invalid_token", "mcp")
		wantContains(t, send(c.as(m.sign("other", "ada", "mcp", time.Hour))).wantChallenge(401, "invalid_token", "mcp").next(), "audience is not "+c.url)
		expired := send(c.as(m.sign(c.url, "ada", "mcp", -time.Second))).wantChallenge(401, "invalid_token", "mcp")
		wantContains(t, expired.Header.Get("WWW-Authenticate"), `error_description="it has expired"`)
		wantRefused(t, send(m.as(c, "ada", "w")).wantChallenge(403, "insufficient_scope", "w mcp").next(), "insufficient_scope")
	}
	if started := r.server.Received(""); len(started) != 0 {
		t.Errorf("a refused request started the server: %v", started)
	}
	metadata, err := oauthex.GetProtectedResourceMetadata(t.Context(), c.metadataURL(), c.url, http.DefaultClient)
	must(t, err)
	wantContains(t, fmt.Sprint(metadata.AuthorizationServers, metadata.ScopesSupported), "["+m.url+"] [mcp w]")

	ada := m.as(c, "ada", "mcp w")
	for _, revision := range []string{modern, legacy} {
		transport := &mcp.StreamableClientTransport{Endpoint: c.url, HTTPClient: &http.Client{Transport: ada}}
		session, err := harness.NewClient(nil).Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: revision})
		must(t, err)
		if result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "write"}); err != nil || result.IsError {
			t.Errorf("%s: %v, %v", revision, result, err)
		}
		must(t, session.Close())
	}
	must(t, c.process.Process.Signal(syscall.SIGTERM))
	c.process.Wait()
	if seen := fmt.Sprint(r.server.Received(""), r.user.MustRun("log", "--json").Stdout, c.process.Stderr()); strings.Contains(seen, "eyJhbGci") {
		t.Errorf("a token was passed on: %s", seen)
	}
}

func TestServeGoesByTheScopesOfEachRequest(t *testing.T) {
	t.Parallel()
	r, m := newRig(t, withTools("write", "admin.reset")), newMint(t)
	// The prefix turns admin.reset into a name that only the filter can trace back.
	c := r.serve("--issuer", m.url, "--prefix", "p", "--tool-scope", "p_write=w", "--tool-scope", "admin.*=admin", "--implied-scope", "admin=w")
	reset := c.post("tools/list", `{}`).next().Strings("result.tools.#.name")[2] // a static token has no scopes to lack
	callReset := `{"name":"` + reset + `"}`
	session := m.as(c, "ada", "admin").openSession("2025-03-26")
	for _, c := range []caller{c, session} {
		m.as(c, "ada", "admin").wantTools("p_echo", "p_write", reset)
		m.as(c, "ada", "w").wantTools("p_echo", "p_write")
		weak := m.as(c, "ada", "other")
		weak.wantTools("p_echo")
		wantOK(t, weak.post("tools/call", `{"name":"p_echo"}`).next())
		wantRefused(t, weak.post("tools/call", `{"name":"p_write"}`).wantChallenge(403, "insufficient_scope", "w").next(), "insufficient_scope")
		wantRefused(t, m.as(c, "ada", "w").post("tools/call", callReset).wantChallenge(403, "insufficient_scope", "w admin").next(), "insufficient_scope")
	}
	weak := m.as(session, "ada", "")
	weak.do(http.MethodPost, "["+weak.body("tools/call", `{"name":"p_write"}`)+"]").wantChallenge(403, "insufficient_scope", "w")
	wantRefused(t, weak.do(http.MethodPost, "["+weak.body("tools/call", callReset)+"]").next(), "insufficient_scope")
	for _, c := range []caller{weak, m.as(c, "ada", "")} {
		c.do(http.MethodPost, message(`{"jsonrpc":"2.0","method":"tools/call","params":`+callReset+`}`))
		wantOK(t, c.post("tools/call", `{"name":"p_echo"}`).next())
	}
	if got := append(r.server.Received(`"name":"write"`), r.server.Received(`"name":"admin.reset"`)...); len(got) > 0 {
		t.Errorf("the server got %v", got)
	}

	// A task needs the scopes of the tool that started it.
	r.obey(puppet.OnCall("write", puppet.Result(taskCreated("task-1"))), puppet.On("tasks/get", puppet.Result(taskState("task-1", "working", `"statusMessage":"busy"`))))
	strong, weak := m.as(c, "ada", "w"), m.as(c, "ada", "")
	wantOK(t, strong.post("tools/call", `{"name":"p_write"}`).next())
	wantOK(t, strong.post("tasks/get", `{"taskId":"task-1"}`).next())
	weak.post("tasks/get", `{"taskId":"task-1"}`).wantChallenge(403, "insufficient_scope", "w")
	weak.post("subscriptions/listen", `{"notifications":{"taskIds":["task-1"]}}`).wantChallenge(403, "insufficient_scope", "w")
	r.obey(puppet.On("tasks/list", puppet.Result(`{"tasks":[{"taskId":"task-1"}]}`)))
	wantAt(t, m.as(session, "ada", "w").post("tasks/list", `{}`).next(), "result.tasks.#", "1")
	wantAt(t, m.as(session, "ada", "").post("tasks/list", `{}`).next(), "result.tasks.#", "0")
}

func TestServeKeepsSubjectsApart(t *testing.T) {
	t.Parallel()
	r, m := newAsker(t), newMint(t)
	r.user.WriteFile(userPolicy, "package stockade\ndeny contains input.principal if input.tool == \"other\"\n")
	static := r.serve("--issuer", m.url, "--tool-scope", "ask=a", "--tool-scope", "echo=e")
	subject := m.as(static, "alice", "a")
	wantContains(t, subject.post("tools/call", `{"name":"other"}`).next(), m.url+"#alice")

	r.asksOnce()
	redeem := retry(`{"name":"ask"}`, subject.post("tools/call", `{"name":"ask"}`).next().Get("result.requestState").Raw)
	session := subject.openSession(legacy)
	for _, other := range []caller{static, m.as(static, "../alice", "a")} {
		wantRefused(t, other.post("tools/call", redeem).next(), "state_mismatch")
		session.as(other.token).post("ping", `{}`).want(404)
	}
	m.as(static, "alice", "").post("tools/call", redeem).want(403)
	renewed := m.as(static, "alice", "a more")
	wantOK(t, renewed.post("tools/call", redeem).next())
	session.as(renewed.token).post("ping", `{}`).want(200)

	must(t, static.process.Process.Signal(syscall.SIGTERM))
	static.process.Wait()
	homes := r.user.Finish(r.user.Command("ls", r.user.Home+"/.local/state/stockade/principals")).Stdout
	if !strings.HasPrefix(homes, "alice\n") || strings.Count(homes, "subject_") != 2 {
		t.Errorf("want a HOME for each of three principals, got %s", homes)
	}
	rows := message(r.user.Run("report", "--json").Get(`authorization_matrix.rows.#(principal=="` + m.url + `#alice")#`).Raw)
	wantAt(t, rows, `#(tool%"*__ask").inbound|@ugly`, `{"issuer":"`+m.url+`","audience":"`+static.url+`","scopes":["a"]}`)
	wantAt(t, rows, `#(tool%"*__echo").inbound.missing_scopes|@ugly`, `["e"]`)
	wantContains(t, r.user.Run("report").Stdout, "Issuer: `"+m.url+"`", "`"+static.url+"` | `e`; it lacks `e`")
	r.user.MustRun("log", "--verify")
}

func TestServeEndsAStreamWithItsToken(t *testing.T) {
	t.Parallel()
	r, m := newRig(t, withTools("work")), newMint(t)
	r.obey(puppet.OnCall("work", puppet.Notify("notifications/progress", `{"progressToken":$TOKEN,"progress":1}`)))
	c := m.as(r.serve("--issuer", m.url), "ada", "")
	c.wantTools("echo", "work")
	session := c.openSession(legacy)
	session.wantTools("echo", "work")

	brief := m.sign(c.url, "ada", "", 6*time.Second)
	watch := session.as(brief).do(http.MethodGet, "").want(200)
	streams := []response{
		c.as(brief).post("subscriptions/listen", `{"notifications":{"resourceSubscriptions":["a:b"]}}`).want(200),
		session.as(brief).post("tools/call", `{"name":"work","_meta":{"progressToken":"p"}}`).want(200),
	}
	for _, stream := range streams {
		wantContains(t, stream.next().Method(), "notifications/")
		wantRefused(t, stream.next(), "token_expired")
	}
	wantAt(t, watch.next(), "@this", "")
	harness.Eventually(t, "both to be cancelled", func() bool { return len(r.server.Received("notifications/cancelled")) == 2 })
	session.as(brief).do(http.MethodGet, "").wantChallenge(401, "invalid_token", "")
	session.wantTools("echo", "work")
}

func TestServeBehindAProxy(t *testing.T) {
	t.Parallel()
	const public = "https://tools.example/memory/mcp"
	r, m := newRig(t, puppet.Script{}), newMint(t)
	c := r.serve("--issuer", m.url, "--audience", public)
	const path = "/.well-known/oauth-protected-resource/memory/mcp"
	wantContains(t, c.as("").post("tools/list", `{}`, "Host", "tools.example").Header.Get("WWW-Authenticate"), `"https://tools.example`+path+`"`)
	m.as(c, "ada", "").post("tools/list", `{}`).want(401)
	c = c.as(m.sign(public, "ada", "", time.Hour))
	c.post("tools/list", `{}`, "Host", "tools.example").want(200)
	c.post("tools/list", `{}`, "Host", "rebound.example").want(403)
	c.url = strings.TrimSuffix(c.url, "/mcp") + path
	wantAt(t, c.as("").do(http.MethodGet, "", "Host", "tools.example").want(200).next(), "resource", `"`+public+`"`)

	for want, flags := range map[string][]string{
		"not both":       {"--issuer", m.url, "--no-auth"},
		"need --issuer":  {"--no-auth", "--tool-scope", "a=b"},
		"--tool-scope":   {"--issuer", m.url, "--tool-scope", "a"},
		"another issuer": {"--issuer", m.url + "/"},
	} {
		if result := r.user.Run(r.server.Under("serve", append(flags, "--listen", "127.0.0.1:0")...)...); result.Status == 0 || !strings.Contains(result.Stderr, want) {
			t.Errorf("%v: want %q, got %+v", flags, want, result)
		}
	}
}

func TestServeWithARealIssuerAndClient(t *testing.T) {
	t.Parallel()
	r, node := newRig(t, withTools("write")), harness.Program(t, "node22")
	provider := r.user.Command(node, r.user.WriteFile("issuer.mjs", resourceIssuer), harness.Tool(t, "issuer/node_modules/oidc-provider/lib/index.js"))
	input, err := provider.StdinPipe()
	must(t, err)
	output, err := provider.StdoutPipe()
	must(t, err)
	must(t, provider.Start())
	t.Cleanup(func() { input.Close(); _ = provider.Wait() })
	issuer, found := "", false
	for lines := bufio.NewScanner(output); !found && lines.Scan(); {
		issuer, found = strings.CutPrefix(lines.Text(), "issuer ")
	}

	c := listen(t, r.user, r.arguments("--issuer", issuer, "--require-scope", "mcp", "--tool-scope", "write=write")[1:]...)
	client := r.user.Command(node, r.user.WriteFile("client.cjs", resourceClient), c.url, "mcp", "write")
	client.Env = append(client.Env, "NODE_PATH="+harness.Tool(t, "clients/node_modules"))
	result := r.user.Finish(client)
	if result.Get("before").Raw != `["echo"]` || result.Get("after").Raw != `["echo","write"]` || !message(result.Stdout).OK() {
		t.Errorf("want a step up to the tool, got %+v", result)
	}
	r.wantLogged(issuer + "#robot")

	post := func(path string, form url.Values) string {
		res, err := http.PostForm(strings.Replace(issuer, "//", "//robot:secret@", 1)+path, form)
		must(t, err)
		defer res.Body.Close()
		body, _ := io.ReadAll(res.Body)
		return message(body).Get("access_token").Str
	}
	robot := func() caller {
		return c.as(post("/token", url.Values{"grant_type": {"client_credentials"}, "scope": {"mcp"}, "resource": {c.url}}))
	}
	first := robot()
	session := first.openSession(legacy)
	post("/rotate", nil)
	second := robot()
	session.as(second.token).wantTools("echo")
	first.wantTools("echo")
	post("/rotate", nil) // which withdraws the first key
	session.as(robot().token).wantTools("echo")
	second.wantTools("echo")
	first.post("tools/list", `{}`).wantChallenge(401, "invalid_token", "mcp")
}

func TestServeKeepsTheCallersTokenFromARemoteServer(t *testing.T) {
	t.Parallel()
	site, m := newSite(t, true), newMint(t)
	c := listen(t, harness.NewUser(t), site.under("serve", "--issuer", m.url, "--tool-scope", "echo=e", "--header", "X-Key: ours")[1:]...)
	m.as(c, "ada", "").wantTools()
	wantOK(t, m.as(c, "ada", "e").post("tools/call", `{"name":"echo","arguments":{}}`).next())
	wantContains(t, site.seen("tools/call")[0].Header.Get("X-Key"), "ours")
	for _, v := range site.seen("") {
		if sent := fmt.Sprint(v.URL, v.Header, v.body); strings.Contains(sent, "eyJhbGci") {
			t.Errorf("the token was passed on: %s", sent)
		}
	}
	harness.Eventually(t, "a warning", func() bool { return strings.Contains(c.process.Stderr(), "your login") })
}
