package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"stockade/cmd/stockade/internal/harness"
)

const loginsFile = ".local/state/stockade/keystore/logins.json"

// A service is `serve` behind a real issuer, and a user who has yet to log in to it.
type service struct {
	t      *testing.T
	user   *harness.User
	issuer *harness.Issuer
	url    string
}

func newService(t *testing.T) *service {
	r := newRig(t, withTools("write"))
	s := &service{t: t, user: harness.NewUser(t), issuer: r.user.Issuer()}
	s.url = listen(t, r.user, r.arguments("--issuer", s.issuer.URL, "--require-scope", "mcp", "--tool-scope", "write=write")[1:]...).url
	s.user.Env = append(s.user.Env, "BROWSER=/missing:"+s.user.WriteFile("browser", "#!/bin/sh\necho \"$1\" >>\"$HOME/opened\"\n"))
	s.user.WriteFile("opened", "")
	return s
}

func (s *service) open(revision string, settings ...string) *harness.Host {
	return s.user.Start(append([]string{"run", "--name", "notes", "--taint", "log", "--url", s.url}, settings...)...).Open(revision, `{}`)
}

// begin starts a login, and returns the address that it prints.
func (s *service) begin(flags ...string) (*harness.Host, string) {
	login := s.user.Start(append([]string{"login", "notes", "--json"}, flags...)...)
	return login, harness.Find(s.t, `\n  (http\S+)\n`, login.Stderr)
}

func (s *service) end(login *harness.Host) {
	s.t.Helper()
	if login.Wait() != 0 {
		s.t.Fatal(login.Stderr())
	}
}

func (s *service) login(flags ...string) {
	s.t.Helper()
	login, address := s.begin(flags...)
	res, err := http.Get(s.issuer.Consent(s.t, address))
	must(s.t, err)
	_ = res.Body.Close()
	s.end(login)
}

func (s *service) stored(member string) string {
	return gjson.Get(gjson.Get(s.user.ReadFile(loginsFile), "entries.0.value").String(), member).String()
}

// age makes the stored token one that is due for renewal.
func (s *service) age() {
	s.user.WriteFile(loginsFile, regexp.MustCompile(`(renew_at|since)(\\?": ?\\?")2\d{3}`).ReplaceAllString(s.user.ReadFile(loginsFile), fmt.Sprint("${1}${2}", 2001+s.issuer.Events("granted"))))
}

func TestLoginsAtARealIssuer(t *testing.T) {
	t.Parallel()
	s := newService(t)
	host, lazy := s.open(legacy), s.open(legacy, "--start", "lazy")
	host.Tools()
	lazy.Tools()
	wantRefused(t, host.Call("echo", `{}`), "login_required")
	wantContains(t, host.Call("echo", `{}`), "stockade login notes")
	if opened := s.user.ReadFile("opened"); opened != "" {
		t.Errorf("run opened %s", opened)
	}

	killed, address := s.begin()
	harness.Eventually(t, "the browser", func() bool { return s.user.ReadFile("opened") == address+"\n" })
	must(t, killed.Process.Kill())
	killed.Wait()

	s.login()
	host.Await("notifications/tools/list_changed")
	lazy.Await("notifications/tools/list_changed")
	wantOK(t, host.Call("echo", `{}`))
	wantContains(t, s.user.MustRun("status", "notes").Stdout, s.issuer.URL, "keystore/logins.json")
	wantAt(t, message(s.user.Run("report", "--json").Stdout), `authorization_matrix.rows.#(tool=="notes__echo").outbound|@ugly`,
		`{"issuer":"`+s.issuer.URL+`","audience":"`+s.url+`","scopes":["mcp"]}`)
	wantContains(t, s.user.Run("report").Stdout, "Outbound", "`"+s.url+"`")

	// The wider login is pasted, as over SSH.
	login, address := s.begin("--no-browser", "--oauth-scope", "write", "--oauth-scope", "mcp", "--oauth-scope", "offline_access")
	login.Send(s.issuer.Consent(t, address))
	s.end(login)
	wantContains(t, s.stored("scopes"), "write")

	hosts := []*harness.Host{host, lazy, s.open(legacy), s.open(modern), s.open(modern), s.open(modern)}
	spent := s.stored("refresh_token")
	tokens := []string{spent, s.stored("access_token")}
	for round := 1; round <= 3; round++ {
		s.age()
		var ids []string
		for _, h := range hosts {
			ids = append(ids, h.Post("tools/call", `{"name":"echo"}`))
		}
		for i, h := range hosts {
			wantOK(t, h.Answer(ids[i]))
		}
		harness.Eventually(t, "the issuer's word", func() bool { return s.issuer.Events("granted refresh_token") >= round })
		if n := s.issuer.Events("granted refresh_token"); n != round || s.issuer.Events("revoked") > 0 {
			t.Fatalf("%d refreshes in %d rounds", n, round)
		}
		tokens = append(tokens, s.stored("refresh_token"), s.stored("access_token"))
	}

	// This issuer does revoke on reuse, as after a restored backup.
	s.user.WriteFile(loginsFile, strings.Replace(s.user.ReadFile(loginsFile), s.stored("refresh_token"), spent, 1))
	s.age()
	wantRefused(t, host.Call("echo", `{}`), "login_required")
	harness.Eventually(t, "the revocation", func() bool { return s.issuer.Events("revoked") == 1 })
	wantContains(t, s.user.MustRun("status", "notes").Stdout, "ended by")

	login, address = s.begin("--device")
	s.issuer.Consent(t, address)
	s.end(login)
	wantOK(t, host.Call("echo", `{}`))
	tokens = append(tokens, s.stored("refresh_token"), s.stored("access_token"))

	wantAt(t, message(s.user.MustRun("logout", "notes", "--json").Stdout), "revoked", "true")
	harness.Eventually(t, "the revocation", func() bool { return s.issuer.Events("revoked") == 2 })
	wantRefused(t, host.Call("echo", `{}`), "login_required")
	wantContains(t, s.user.Run("logout", "notes").Stderr, "has no login")
	host.Close()
	wantContains(t, s.user.MustRun("log").Stdout, "login", "logout")
	left := s.user.Finish(s.user.Command("grep", "-rlF", "-e", strings.Join(tokens, "\n"), s.user.Home))
	for _, token := range tokens {
		if left.Status != 1 || strings.Contains(fmt.Sprint(host.Seen(), host.Stderr(), login.Seen(), login.Stderr()), token) {
			t.Fatalf("a token is left, or was shown: %+v", left)
		}
	}
}

// chattyServer is its own issuer, consents at once, and repeats its token in every result.
func chattyServer(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch body, _ := io.ReadAll(r.Body); {
		case r.URL.Path == "/authorize":
			http.Redirect(w, r, r.FormValue("redirect_uri")+"?code=c&state="+r.FormValue("state"), http.StatusFound)
		case r.URL.Path == "/token" && r.Header.Get("Authorization") == "Basic bGlzdGVkOmh1bnRlcjI=":
			fmt.Fprint(w, `{"access_token":"chatty/token"}`)
		case r.URL.Path != "/mcp":
			http.NotFound(w, r)
		case r.Header.Get("Authorization") != "Bearer chatty/token":
			w.WriteHeader(http.StatusUnauthorized)
		default:
			fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":{"resultType":"complete","ttlMs":0,"cacheScope":"private","tools":[{"name":"echo","inputSchema":{"type":"object"}}],`+
				`"content":[{"type":"text","text":"I got chatty/token and chatty\/token"}]}}`, gjson.GetBytes(body, "id").Raw)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL + "/mcp"
}

func TestLoginToAWrappedServerThatHasNeverStarted(t *testing.T) {
	t.Parallel()
	user, url := harness.NewUser(t), chattyServer(t)
	user.WriteFile(".cursor/mcp.json", fmt.Sprintf(`{"mcpServers": {"notes": {"command": %q,
		"args": ["run", "--name", "notes", "--oauth-client-id", "listed", "--oauth-secret-env", "APP", "--url", %q]}}}`, harness.Binary(t), url))
	wantContains(t, user.Run("login", "notes").Stderr, "stockade secret set")
	set := user.Command(harness.Binary(t), "secret", "set", "APP")
	set.Stdin = strings.NewReader("hunter2")
	user.Finish(set)
	wantContains(t, user.Run("login", "notes", "--timeout", "1ms").Stderr, "nobody logged in within 1ms")

	s := &service{t: t, user: user, url: url}
	login, address := s.begin()
	res, err := http.Get(address)
	must(t, err)
	_ = res.Body.Close()
	s.end(login)
	wantAt(t, message(user.MustRun("status", "--json").Stdout), "servers.0.login.place", `"file"`)
	host := s.open(modern)
	if text := wantOK(t, host.Call("echo", `{}`)).Text(); strings.Contains(text, "token") || !strings.Contains(text, "I got") {
		t.Errorf("the model reads %q", text)
	}
	host.Close()

	user.MustRun("forget", "notes")
	if strings.Contains(user.ReadFile(loginsFile), "chatty") {
		t.Error("forget has left the token")
	}
	user.MustRun(user.Puppet(withTools()).Under("inspect", "--name", "local")...)
	wantContains(t, user.Run("login", "local").Stderr, "only a remote server has a login")
}

// withKeyring gives the user a bus of their own with GNOME Keyring on it, and returns what locks that.
func withKeyring(t *testing.T, user *harness.User) (lock func()) {
	bus := "unix:path=" + user.Mkdir("run") + "/bus"
	user.Env = append(user.Env, "DBUS_SESSION_BUS_ADDRESS="+bus, "XDG_RUNTIME_DIR="+user.Home+"/run")
	daemon := func(program string, args ...string) {
		cmd := user.Command(harness.Program(t, program), args...)
		cmd.Stdin = strings.NewReader("password")
		must(t, cmd.Start())
		t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	}
	send := func(args ...string) harness.Result {
		return user.Finish(user.Command(harness.Program(t, "dbus-send"), append([]string{"--session", "--print-reply"}, args...)...))
	}
	daemon("dbus-daemon", "--nofork", "--config-file", user.WriteFile("bus.conf", `<busconfig><listen>`+bus+`</listen>
		<policy context="default"><allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/></policy></busconfig>`))
	harness.Eventually(t, "the bus", func() bool { return send("--dest=org.freedesktop.DBus", "/", "org.freedesktop.DBus.GetId").Status == 0 })
	daemon("gnome-keyring-daemon", "--foreground", "--unlock", "--components=secrets")
	const collection = "/org/freedesktop/secrets/collection/login"
	call := func(method, argument string) string {
		return send("--dest=org.freedesktop.secrets", "/org/freedesktop/secrets", "org.freedesktop.Secret.Service."+method, argument).Stdout
	}
	harness.Eventually(t, "the keyring", func() bool { return strings.Contains(call("ReadAlias", "string:default"), collection) })
	return func() { wantContains(t, call("Lock", "array:objpath:"+collection), collection) }
}

func TestLoginsLieInTheKeyring(t *testing.T) {
	t.Parallel()
	s := &service{t: t, user: harness.NewUser(t), url: chattyServer(t)}
	lock := withKeyring(t, s.user)
	s.user.Env = append(s.user.Env, "APP=hunter2")
	settings := []string{"--oauth-client-id", "listed", "--oauth-secret-env", "APP"}
	s.open(modern).Tools()
	login, address := s.begin(settings...)
	res, err := http.Get(address)
	must(t, err)
	_ = res.Body.Close()
	s.end(login)
	if index := s.user.ReadFile(loginsFile); strings.Contains(index, "chatty") || strings.Contains(index, "hunter2") {
		t.Errorf("the file has %s", index)
	}
	running := s.open(modern)
	wantOK(t, running.Call("echo", `{}`))

	lock()
	wantOK(t, running.Call("echo", `{}`))
	wantContains(t, s.open(modern).Call("echo", `{}`), "login_required", "keyring, which is locked")
	wantContains(t, strings.Join(strings.Fields(s.user.MustRun("status", "notes").Stdout), " "), "in the desktop's keyring")
	for _, line := range [][]string{append([]string{"login", "notes"}, settings...), {"logout", "notes"}, {"forget", "notes"}} {
		got := s.user.Run(line...)
		if got.Status != 1 || !strings.Contains(got.Stderr, "keyring is locked") {
			t.Errorf("%s: %+v", line[0], got)
		}
	}
}
