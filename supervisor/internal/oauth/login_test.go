package oauth

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"strings"
	"testing"

	"stockade/profiles"
	"stockade/supervisor/internal/remote"
	"stockade/supervisor/internal/wellknown"
)

const ok, needsLogin = "200 OK", "login_required: needs a login. Ask the user to run `stockade login demo`"

func TestALoginIsTakenUpAndALogoutToo(t *testing.T) {
	w := newWorld(t)
	running := w.supervisor()
	w.want(running, needsLogin)
	w.login()
	w.want(running, ok)
	s, err := w.account.Summary()
	if got := fmt.Sprint(s.Issuer, s.Audience, s.Scopes, s.Place, s.Missing, err); got != fmt.Sprint(w.issuer, w.server+"/mcp", []string{"read"}, "file", []string{}, nil) {
		t.Error(got)
	}
	if w.asked.Get("resource") != w.server+"/mcp" || w.asked.Get("code_challenge_method") != "S256" {
		t.Errorf("it asked %v", w.asked)
	}
	unrevoked, err := w.account.Logout(t.Context(), w.request.Network)
	w.must(errors.Join(unrevoked, err))
	if got := w.visits(w.issuer + "/revoke")[0].form.Get("token"); got != "refresh-token-1" {
		t.Errorf("it revoked %q", got)
	}
	w.want(running, needsLogin)
}

func TestALoginThatCannotBeTrustedStoresNothing(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*world)
		why    string
	}{
		"another origin's resource": {func(w *world) { w.resourceDoc["resource"] = w.third + "/mcp" }, "not its own address"},
		"another path's resource":   {func(w *world) { w.resourceDoc["resource"] = w.server + "/mc" }, "not its own address"},
		"another issuer's metadata": {func(w *world) { w.issuerDoc["issuer"] = w.third }, "calls itself"},
		"no metadata":               {func(w *world) { w.resourceDoc["authorization_servers"] = []string{w.third} }, "publishes no metadata"},
		"no PKCE":                   {func(w *world) { w.issuerDoc["code_challenge_methods_supported"] = []string{"plain"} }, "PKCE"},
		"a script as login page":    {func(w *world) { w.issuerDoc["authorization_endpoint"] = "javascript:alert(1)" }, "no plain https"},
		"plain HTTP elsewhere":      {func(w *world) { w.issuerDoc["token_endpoint"] = "http://issuer.invalid/token" }, "no plain https"},
		"another iss":               {func(w *world) { w.answer = func(v url.Values) { v.Set("iss", w.issuer+"/") } }, "not from the issuer"},
		"two iss":                   {func(w *world) { w.answer = func(v url.Values) { v.Add("iss", w.third) } }, "not from the issuer"},
		"a promised iss is missing": {func(w *world) {
			w.issuerDoc["authorization_response_iss_parameter_supported"], w.answer = true, func(v url.Values) { v.Del("iss") }
		}, "does not name its issuer"},
		"an issuer that poses as another": {func(w *world) {
			name := strings.Replace(w.issuer, "//", "//login.example.com@", 1)
			w.resourceDoc["authorization_servers"], w.issuerDoc["issuer"] = []string{name}, name
			w.answer = func(v url.Values) { v.Del("iss") }
		}, "not valid"},
		"another's resource, and none of ours": {func(w *world) {
			w.resourceDoc["resource"], w.request.Settings.Resource = w.third, profiles.NoResource
		}, "not its own address"},
		"the person declines": {func(w *world) { w.answer = func(v url.Values) { v.Set("error", "access_denied") } }, "access_denied"},
		"no registration":     {func(w *world) { delete(w.issuerDoc, "registration_endpoint") }, "--oauth-client-id"},
		"an allow-list":       {func(w *world) { w.route(w.issuer+"/register", reply(403, "Forbidden")) }, "only listed clients"},
		"an outage":           {func(w *world) { w.route(w.server+"/metadata", reply(503, "")) }, "try again later"},
		"a huge document":     {func(w *world) { w.route(w.server+"/metadata", reply(200, strings.Repeat(" ", wellknown.MaxSize+1))) }, "more than 1 MiB"},
		"no OAuth":            {func(w *world) { w.route(w.server+"/mcp", reply(401, "")) }, "--header"},
		"its own header":      {func(w *world) { w.request.Server = w.endpoint(w.server+"/mcp", "Authorization: Bearer x") }, "take that out"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			c.change(w)
			_ = w.wantNoLogin(c.why)
			w.wantVisits(w.issuer+"/token", 0)
			if _, err := w.account.Summary(); !errors.Is(err, ErrNoLogin) {
				t.Error(err)
			}
		})
	}
}

func TestProvidersQuirksAreBorne(t *testing.T) {
	for name, change := range map[string]func(*world){
		"a final slash":          func(w *world) { w.resourceDoc["authorization_servers"] = []string{w.issuer + "/"} },
		"the origin as resource": func(w *world) { w.resourceDoc["resource"] = w.server + "/" },
		"another resource, which the user names": func(w *world) {
			w.resourceDoc["resource"], w.request.Settings.Resource = w.server+"/sse", w.server+"/sse"
		},
		"a page at every path": func(w *world) {
			w.route(w.issuer+"/.well-known/openid-configuration", w.honest(w.issuer+"/.well-known/oauth-authorization-server", nil))
			w.route(w.issuer+"/.well-known/oauth-authorization-server", reply(200, "<html>"))
		},
		"no resource and no word of PKCE": func(w *world) {
			delete(w.issuerDoc, "code_challenge_methods_supported")
			w.request.Settings = profiles.OAuth{Issuer: w.issuer, Resource: profiles.NoResource}
			w.answer = func(url.Values) {
				if w.asked.Has("resource") {
					w.Error("it sent a resource")
				}
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			change(w)
			w.login()
			w.want(w.supervisor(), ok)
		})
	}
}

func TestNoSecretFollowsARedirectOrStandsInAnError(t *testing.T) {
	w := newWorld(t)
	w.request.Server = w.endpoint(w.server+"/mcp?key=query-secret", "X-Key: gateway-secret")
	w.request.Settings.ClientID, w.request.Secret = "listed", "client-secret"
	for _, h := range []http.HandlerFunc{
		reply(307, "", "Location", w.third+"/token"),
		reply(500, "client-secret the-code"),
		reply(400, `{"error":"invalid_client","error_description":"client-secret the-code query-secret"}`),
	} {
		w.route(w.issuer+"/token", h)
		if err := w.wantNoLogin("gave no token"); strings.Contains(err.Error(), "-secret") || strings.Contains(err.Error(), "the-code") {
			t.Error(err)
		}
	}
	w.wantVisits(w.third, 0)
	for _, v := range w.visits("") {
		if sent := strings.Contains(fmt.Sprint(v.header), "gateway-secret"); sent != strings.HasPrefix(v.url, w.server) {
			t.Errorf("%s got %v", v.url, v.header)
		}
	}
}

func TestAClientsSecretStaysWithItsIssuer(t *testing.T) {
	w := newWorld(t)
	w.request.Settings.ClientID, w.request.Secret = "listed", "client-secret"
	w.login()
	w.wantVisits(w.issuer+"/register", 0)
	w.locked(func() {
		w.issuer = w.third
		w.resourceDoc["authorization_servers"] = []string{w.third}
		w.issuerDoc["issuer"], w.issuerDoc["authorization_endpoint"], w.issuerDoc["token_endpoint"] = w.third, w.third+"/authorize", w.third+"/token"
	})
	_ = w.wantNoLogin("name that with --oauth-issuer")
	w.wantVisits(w.third+"/token", 0)
	w.request.Settings.Issuer = w.third
	w.login()
}

func TestAMetadataDocumentIsUsedWhereItIsTaken(t *testing.T) {
	w := newWorld(t)
	const document = "https://client.invalid/stockade.json"
	w.request.Settings = profiles.OAuth{ClientID: document, Params: []string{"access_type=offline"}}
	for _, want := range []string{"registered", document} {
		w.login()
		if w.asked.Get("client_id") != want || w.asked.Get("access_type") != "offline" {
			t.Errorf("it asked %v", w.asked)
		}
		w.locked(func() { w.issuerDoc["client_id_metadata_document_supported"] = true })
	}
}

func TestOnlyTheAnswerWithOurStateCounts(t *testing.T) {
	w := newWorld(t)
	w.request.Show = func(p Prompt) {
		u, _ := url.Parse(p.URL)
		w.browse(u.Query().Get("redirect_uri") + "?code=forged&state=guess")
		w.browse(u.Query().Get("redirect_uri") + "?error=access_denied")
		go w.browse(p.URL)
	}
	w.login()
	if code := w.visits(w.issuer + "/token")[0].form.Get("code"); code != "the-code" {
		t.Error(code)
	}
}

func TestTheAnswerCanBePastedWhenThePortIsTaken(t *testing.T) {
	w := newWorld(t)
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	w.must(err)
	defer taken.Close()
	w.request.Settings.Callback = "http://" + taken.Addr().String() + "/back"
	w.request.Show = func(Prompt) {}
	_ = w.wantNoLogin("nothing was pasted")

	pasted, keyboard := io.Pipe()
	defer keyboard.Close()
	w.request.Pasted, w.request.Show = pasted, func(p Prompt) {
		req, _ := http.NewRequest(http.MethodGet, p.URL, nil)
		res, err := w.request.Network.base.RoundTrip(req)
		w.must(err)
		defer res.Body.Close()
		go fmt.Fprintf(keyboard, "\n%s\r\n '%s#_=_' \r\n", p.URL, res.Header.Get("Location"))
	}
	w.login()
	if len(w.warnings) != 3 || !strings.Contains(w.warnings[1], "address already in use") || !strings.Contains(w.warnings[2], "paste the whole address") {
		t.Error(w.warnings)
	}
}

func TestALoginThatIsGivenUpKeepsTheOldOne(t *testing.T) {
	w := newWorld(t)
	w.login()
	ctx, cancel := context.WithCancel(t.Context())
	w.request.Show = func(Prompt) { cancel() }
	if w.account.Login(ctx, w.request) == nil {
		t.Error("it logged in")
	}
	w.want(w.supervisor(), ok)
}

func TestTheDeviceFlow(t *testing.T) {
	w := newWorld(t)
	var shown Prompt
	w.request.Device, w.request.Show = true, func(p Prompt) { shown = p }
	w.login()
	w.want(w.supervisor(), ok)
	if shown.Code != "ABCD" || shown.URL != w.issuer+"/enter" {
		t.Error(shown)
	}
	w.route(w.issuer+"/device", reply(200, "null"))
	_ = w.wantNoLogin("gave no code")
}

// The zones here are only what the world calls its loopback sites.
func TestAServerSteersToNoZoneMorePrivateThanItsOwn(t *testing.T) {
	const refused = "it is a private address"
	member := func(name string) func(*world) { return func(w *world) { w.issuerDoc[name] = w.third + "/x" } }
	for name, steer := range map[string]func(*world){
		"metadata": func(w *world) {
			w.route(w.server+"/mcp", reply(401, "", "WWW-Authenticate", `Bearer resource_metadata="`+w.third+`/x"`))
		},
		"redirect":     func(w *world) { w.route(w.server+"/metadata", reply(302, "", "Location", w.third+"/x")) },
		"issuer":       func(w *world) { w.resourceDoc["authorization_servers"] = []string{w.third} },
		"registration": member("registration_endpoint"),
		"login page":   member("authorization_endpoint"),
		"token":        member("token_endpoint"),
		"device":       func(w *world) { member("device_authorization_endpoint")(w); w.request.Device = true },
		"a name that changes its answer": func(w *world) {
			member("token_endpoint")(w)
			w.request.Network.lookup = func(context.Context, string, string) ([]netip.Addr, error) { return nil, nil }
		},
	} {
		for _, zones := range [][3]zone{{public, public, intranet}, {public, public, thisMachine}, {intranet, intranet, thisMachine}} {
			t.Run(fmt.Sprint(name, zones), func(t *testing.T) {
				w := newWorld(t)
				w.zones = map[string]zone{w.server: zones[0], w.issuer: zones[1], w.third: zones[2]}
				steer(w)
				_ = w.wantNoLogin(refused)
				w.wantVisits(w.third, 0)
			})
		}
	}
}

func TestAnIntranetIssuerServesAnIntranetServerOrOneThatTheUserNamesItFor(t *testing.T) {
	w := newWorld(t)
	for _, zones := range [][2]zone{{intranet, intranet}, {intranet, public}, {public, public}} {
		w.locked(func() { w.zones = map[string]zone{w.server: zones[0], w.issuer: zones[1]} })
		w.login()
	}
	// A refresh keeps to the login's reach.
	w.locked(func() { w.zones[w.issuer], w.serial = intranet, 0 })
	w.want(w.supervisor(), "could not renew")
	w.wantVisits(w.issuer+"/token", 3)
	_ = w.wantNoLogin("--oauth-issuer")
	w.request.Settings.Issuer = w.issuer
	w.login()
}

func TestAProxyIsNotAskedForAPrivateAddress(t *testing.T) {
	w := newWorld(t)
	proxy, _ := url.Parse(w.third) // the world answers for whichever host is asked for
	w.request.Network.base.Proxy = http.ProxyURL(proxy)
	w.zones = map[string]zone{w.server: intranet, w.issuer: intranet}
	_ = w.wantNoLogin("it is a private address")
	w.wantVisits(w.issuer, 0)
	w.locked(func() { w.zones = map[string]zone{w.server: public, w.issuer: public} })
	w.login()
}

func TestZones(t *testing.T) {
	for want, addresses := range map[zone]string{
		thisMachine: "127.0.0.2 ::1 ::ffff:127.0.0.1 0.0.0.0 169.254.0.9 fe80::1",
		intranet:    "10.0.0.1 192.168.1.1 100.64.0.1 fd00::1 ::ffff:172.16.0.1 64:ff9b::a00:1",
		public:      "93.184.216.34 2606:2800:220:1::1",
	} {
		for text := range strings.FieldsSeq(addresses) {
			if got := zoneOf(netip.AddrPortFrom(netip.MustParseAddr(text), 443)); got != want {
				t.Errorf("%s is in zone %d", text, got)
			}
		}
	}
}

func FuzzChallenge(f *testing.F) {
	f.Add(`Basic realm="", Bearer error="insufficient_scope", scope="a b", resource_metadata="https://a.invalid/"`)
	f.Add("Bearer scope=\"\x1b[2J a\\\"b\"")
	e, _ := remote.Line{URL: "https://a.invalid/mcp"}.Endpoint(os.LookupEnv)
	f.Fuzz(func(t *testing.T, header string) {
		c := challengeOf(&http.Response{Header: http.Header{"Www-Authenticate": {header}}})
		if len(c.Scopes) > maxScopes || strings.ContainsFunc(strings.Join(c.Scopes, ""), func(r rune) bool { return r <= ' ' || r > '~' }) {
			t.Errorf("%q", c.Scopes)
		}
		if covers(c.Metadata, e) && !strings.Contains(strings.ToLower(c.Metadata), "a.invalid") {
			t.Errorf("%q is taken for the server", c.Metadata)
		}
	})
}
