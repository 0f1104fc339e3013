package oauth

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/oauth2"

	"stockade/supervisor/internal/remote"
)

func TestMain(m *testing.M) {
	_ = os.Setenv("DBUS_SESSION_BUS_ADDRESS", "disabled:")
	os.Exit(m.Run())
}

// A world is a server, its issuer and a third site, all on loopback, which are
// honest until a test changes them. The issuer revokes on reuse.
type world struct {
	*testing.T
	account                *Account
	request                Request
	server, issuer, third  string
	resourceDoc, issuerDoc map[string]any

	mu       sync.Mutex
	zones    map[string]zone             // by address; the rest is this machine
	routes   map[string]http.HandlerFunc // by URL, in place of the honest one
	answer   func(url.Values)            // edits what the browser brings back
	seen     []visit
	warnings []string
	asked    url.Values // at the last login
	serial   int        // of the tokens that are good
	life     int        // of the next token, in seconds
	needs    string     // the scope that the server wants
}

type visit struct {
	url    string
	header http.Header
	form   url.Values
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	w := &world{T: t, account: For(t.TempDir(), "demo"), zones: map[string]zone{}, routes: map[string]http.HandlerFunc{}, life: 3600, needs: "read"}
	for _, address := range []*string{&w.server, &w.issuer, &w.third} {
		site := httptest.NewServer(w)
		t.Cleanup(site.Close)
		*address = site.URL
	}
	w.resourceDoc = map[string]any{"resource": w.server + "/mcp", "authorization_servers": []string{w.issuer}}
	w.issuerDoc = map[string]any{
		"issuer": w.issuer, "authorization_endpoint": w.issuer + "/authorize", "token_endpoint": w.issuer + "/token", "revocation_endpoint": w.issuer + "/revoke",
		"registration_endpoint": w.issuer + "/register", "device_authorization_endpoint": w.issuer + "/device", "code_challenge_methods_supported": []string{"S256"},
	}
	base, err := remote.NewTransport(nil)
	w.must(err)
	w.request = Request{Server: w.endpoint(w.server + "/mcp"), Network: Network{base, onlyLiterals, w.zoneOf}}
	w.request.Pasted, w.request.Warn = strings.NewReader(""), w.warn
	w.request.Show = func(p Prompt) { go w.browse(p.URL) }
	return w
}

func onlyLiterals(_ context.Context, _, host string) ([]netip.Addr, error) {
	ip, err := netip.ParseAddr(host)
	return []netip.Addr{ip}, err
}

func (w *world) locked(fn func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	fn()
}

func (w *world) zoneOf(at netip.AddrPort) (z zone) {
	w.locked(func() {
		var set bool
		if z, set = w.zones["http://"+at.String()]; !set {
			z = thisMachine
		}
	})
	return z
}

func (w *world) warn(text string) { w.locked(func() { w.warnings = append(w.warnings, text) }) }

func (w *world) route(address string, h http.HandlerFunc) { w.locked(func() { w.routes[address] = h }) }

func (w *world) endpoint(address string, headers ...string) *remote.Endpoint {
	e, err := remote.Line{URL: address, Headers: headers}.Endpoint(os.LookupEnv)
	w.must(err)
	return e
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) browse(address string) {
	if res, err := http.Get(address); err == nil {
		_ = res.Body.Close()
	}
}

func reply(status int, body string, header ...string) http.HandlerFunc {
	return func(rw http.ResponseWriter, _ *http.Request) {
		rw.Header().Set("Content-Type", "application/json")
		for pair := range slices.Chunk(header, 2) {
			rw.Header().Set(pair[0], pair[1])
		}
		rw.WriteHeader(status)
		_, _ = io.WriteString(rw, body)
	}
}

func (w *world) ServeHTTP(rw http.ResponseWriter, r *http.Request) {
	_ = r.ParseForm()
	address := "http://" + r.Host + r.URL.Path
	var h http.HandlerFunc
	w.locked(func() {
		w.seen = append(w.seen, visit{address, r.Header, r.Form})
		if h = w.routes[address]; h == nil {
			h = w.honest(address, r)
		}
	})
	h(rw, r)
}

func (w *world) honest(address string, r *http.Request) http.HandlerFunc {
	asJSON := func(doc any) http.HandlerFunc { text, _ := json.Marshal(doc); return reply(200, string(text)) }
	switch address {
	case w.server + "/mcp":
		if r.Header.Get("Authorization") != fmt.Sprint("Bearer access-token-", w.serial) {
			return reply(401, "", "WWW-Authenticate", `Bearer realm="", scope="read", resource_metadata="`+w.server+`/metadata"`)
		} else if !slices.Contains(strings.Fields(w.asked.Get("scope")), w.needs) {
			return reply(403, "", "WWW-Authenticate", `Bearer error="insufficient_scope", scope="`+w.needs+`"`)
		}
		return reply(200, "{}")
	case w.server + "/metadata":
		return asJSON(w.resourceDoc)
	case w.issuer + "/.well-known/oauth-authorization-server":
		return asJSON(w.issuerDoc)
	case w.issuer + "/register":
		return reply(201, `{"client_id":"registered"}`)
	case w.issuer + "/revoke":
		return reply(200, "")
	case w.issuer + "/device":
		w.asked = r.Form
		return reply(200, `{"device_code":"device-code","user_code":"ABCD","verification_uri":"`+w.issuer+`/enter","interval":1}`)
	case w.issuer + "/authorize":
		answer := url.Values{"code": {"the-code"}, "state": r.Form["state"], "iss": {w.issuer}}
		if w.asked = r.Form; w.answer != nil {
			w.answer(answer)
		}
		return reply(302, "", "Location", r.Form.Get("redirect_uri")+"?"+answer.Encode())
	case w.issuer + "/token":
		good := map[string]bool{
			"authorization_code": oauth2.S256ChallengeFromVerifier(r.Form.Get("code_verifier")) == w.asked.Get("code_challenge"),
			"refresh_token":      r.Form.Get("refresh_token") == fmt.Sprint("refresh-token-", w.serial),
			deviceGrant:          true,
		}[r.Form.Get("grant_type")]
		if w.serial++; !good || r.Form.Get("resource") != w.asked.Get("resource") {
			return reply(400, `{"error":"invalid_grant"}`)
		}
		return reply(200, fmt.Sprintf(`{"access_token":"access-token-%d","refresh_token":"refresh-token-%[1]d","expires_in":%d}`, w.serial, w.life))
	}
	return http.NotFound
}

// visits returns the requests for addresses that begin so.
func (w *world) visits(prefix string) (all []visit) {
	w.locked(func() {
		all = slices.DeleteFunc(slices.Clone(w.seen), func(v visit) bool { return !strings.HasPrefix(v.url, prefix) })
	})
	return all
}

func (w *world) wantVisits(prefix string, n int) {
	w.Helper()
	if got := w.visits(prefix); len(got) != n {
		w.Errorf("want %d requests for %s, got %v", n, prefix, got)
	}
}

func (w *world) login() { w.Helper(); w.must(w.account.Login(w.Context(), w.request)) }

func (w *world) wantNoLogin(why string) error {
	w.Helper()
	err := w.account.Login(w.Context(), w.request)
	if err == nil || !strings.Contains(err.Error(), why) {
		w.Fatalf("want %q, got %v", why, err)
	}
	return err
}

// supervisor returns a transport that shares only files with the others.
func (w *world) supervisor() *Transport {
	r := w.request
	return &Transport{Account: w.account, Server: r.Server, Network: r.Network, Next: r.Network.base, Warn: w.warn, FixedScopes: r.Settings.Scopes != nil}
}

// want makes a call, which ends in a status or in a failure's reason and text.
func (w *world) want(t *Transport, want string, address ...string) {
	w.Helper()
	req, _ := http.NewRequest(http.MethodPost, cmp.Or(append(address, t.Server.URL.String())...), strings.NewReader("{}"))
	res, err := t.RoundTrip(req)
	got := fmt.Sprint(err)
	if f, ok := errors.AsType[*remote.Failure](err); ok {
		got = f.Reason + ": " + f.Predicate
	} else if err == nil {
		got = res.Status
		_ = res.Body.Close()
	}
	if !strings.Contains(got, want) || strings.Contains(got, "-token-") {
		w.Errorf("want %q, got %q", want, got)
	}
}
