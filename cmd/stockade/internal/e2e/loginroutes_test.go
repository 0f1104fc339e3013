package e2e

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"stockade/cmd/stockade/internal/harness"
)

// behindScopes has a site list its tools to any token, and demand the scope "write" of a call.
func behindScopes(site *remoteSite, issuer string) {
	site.intercept(func(w http.ResponseWriter, v visit) bool {
		_, token, _ := strings.Cut(v.Header.Get("Authorization"), ".")
		claims, _ := base64.RawURLEncoding.DecodeString(strings.Split(token, ".")[0])
		switch {
		case v.URL.Path != "/mcp":
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprintf(w, `{"resource":"%s/mcp","authorization_servers":[%q]}`, site.URL, issuer)
		case token == "":
			w.Header().Set("WWW-Authenticate", `Bearer scope="mcp"`)
			w.WriteHeader(http.StatusUnauthorized)
		case v.body.Method() == "tools/call" && !strings.Contains(message(claims).Get("scope").Str, "write"):
			w.Header().Set("WWW-Authenticate", `Bearer error="insufficient_scope", scope="write"`)
			w.WriteHeader(http.StatusForbidden)
		default:
			return false
		}
		return true
	})
}

func TestAStepUpWithTheManualsMetadataDocumentAtARealIssuer(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile(filepath.Join(harness.Root(), "docs/login.md"))
	must(t, err)
	document := message(regexp.MustCompile(`(?s)\{ "client_id".*?\}`).Find(manual))
	user, site := harness.NewUser(t), newSite(t, true)
	user.WriteFile(user.Dir+"/client.json", string(document))
	s := &service{t: t, user: user, issuer: user.Issuer(), url: site.URL + "/mcp"}
	behindScopes(site, s.issuer.URL)
	host := s.open(modern, "--oauth-client-id", document.Get("client_id").Str)
	host.Tools()

	s.login()
	wantContains(t, host.Call("echo", `{}`), "login_required", "stockade login notes")
	wantContains(t, user.MustRun("status", "notes").Stdout, "it wants", "write")
	s.login()
	wantOK(t, host.Call("echo", `{}`))
	wantContains(t, s.stored("scopes"), "mcp", "write")
	s.age()
	wantOK(t, host.Call("echo", `{}`))
	harness.Eventually(t, "a renewal", func() bool { return s.issuer.Events("granted refresh_token") > 0 })
	if s.issuer.Events("registered") > 0 {
		t.Error("it registered, and did not use the document")
	}
}

// onlyThrough gives a user no resolver, a wish for no proxy, and a floor that names this one.
func onlyThrough(user *harness.User, proxy *harness.Proxy) {
	admin := user.Administered()
	admin.Policy(fmt.Sprintf("proxy.url = %q", proxy.URL))
	admin.WriteFile("../etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files\n")
	user.Env = append(user.Env, "NO_PROXY=*")
}

// Only the entry names the sites' authority.
func TestALoginGoesThroughTheFloorsProxyFromFirstToLast(t *testing.T) {
	t.Parallel()
	user, site := harness.NewUser(t), unstartedSite(t, true)
	var issued atomic.Int32
	proxy := user.Proxy(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch r.Host + r.URL.Path {
		case "mcp.corp.test/.well-known/oauth-protected-resource/mcp":
			fmt.Fprint(w, `{"resource":"https://mcp.corp.test/mcp","authorization_servers":["https://login.corp.test"]}`)
		case "login.corp.test/.well-known/oauth-authorization-server":
			fmt.Fprintf(w, `{"issuer":%q,"authorization_endpoint":"%[1]s/authorize","token_endpoint":"%[1]s/token","revocation_endpoint":"%[1]s/revoke",
				"response_types_supported":["code"],"code_challenge_methods_supported":["S256"]}`, "https://login.corp.test")
		case "login.corp.test/token":
			fmt.Fprintf(w, `{"access_token":"access-%d","refresh_token":"refresh-%[1]d","token_type":"Bearer"}`, issued.Add(1))
		case "login.corp.test/revoke":
		default:
			if r.Header.Get("Authorization") == "Bearer access-2" { // so it has to be renewed
				site.ServeHTTP(w, r)
			} else {
				w.WriteHeader(http.StatusUnauthorized)
			}
		}
	}))
	onlyThrough(user, proxy)
	user.WriteFile(".cursor/mcp.json", fmt.Sprintf(`{"mcpServers": {"notes": {"command": %q, "env": {"NODE_EXTRA_CA_CERTS": %q},
		"args": ["run", "--name", "notes", "--oauth-client-id", "listed", "--url", "https://mcp.corp.test/mcp"]}}}`, harness.Binary(t), proxy.CA))

	s := &service{t: t, user: user}
	login, address := s.begin()
	asked, err := url.Parse(address)
	must(t, err)
	login.Send(asked.Query().Get("redirect_uri") + "?code=c&state=" + asked.Query().Get("state"))
	s.end(login)
	wantContains(t, user.MustRun("inspect", "notes").Stdout, "echo")
	wantAt(t, message(user.MustRun("logout", "notes", "--json").Stdout), "revoked", "true")
}

func TestServeFetchesKeysThroughTheFloorsProxy(t *testing.T) {
	t.Parallel()
	r, m := newRig(t, withTools()), newMint(t)
	m.url = "https://login.corp.test"
	proxy := r.user.Proxy(m)
	onlyThrough(r.user, proxy)
	r.user.Env = append(r.user.Env, "NODE_EXTRA_CA_CERTS="+proxy.CA)
	c := listen(t, r.user, r.arguments("--issuer", m.url)[1:]...)
	c.as(m.sign(c.url, "ada", "", time.Hour)).wantTools("echo")
}
