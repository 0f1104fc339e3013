package oauth

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// expire makes the stored token one that is due, or one that the server refuses.
func (w *world) expire(due bool) {
	l, err := w.account.load()
	w.must(err)
	if l.Access, l.Renewed = fmt.Sprint("stale-token-", time.Now().UnixNano()), time.Now(); due {
		l.RenewAt = time.Now().Add(-time.Second)
	}
	w.must(w.account.save(l, ""))
}

func TestSupervisorsWhoseTokenExpiresAtOnceMakeOneRefresh(t *testing.T) {
	w := newWorld(t)
	w.login()
	var all []*Transport
	for range 6 {
		all = append(all, w.supervisor())
	}
	for round := range 6 {
		w.expire(round%2 == 0)
		var calls sync.WaitGroup
		for _, s := range slices.Concat(all, all) {
			calls.Go(func() { w.want(s, ok) })
		}
		calls.Wait()
		w.wantVisits(w.issuer+"/token", round+2)
	}
}

func TestAnOutageOfTheIssuerLosesNothing(t *testing.T) {
	w := newWorld(t)
	w.login()
	s := w.supervisor()
	l, _ := w.account.load()
	l.RenewAt = time.Now()
	w.must(w.account.save(l, ""))
	w.route(w.issuer+"/token", reply(503, ""))
	w.want(s, ok) // it was only about to expire

	w.expire(true)
	for status, body := range map[int]string{
		500: `{"error":"oops","error_description":"refresh-token-1"}`, 429: `{"error":"limit"}`, 400: `{"error":"temporarily_unavailable"}`,
		403: "<html>refresh-token-1", 200: `{"access_token":"a\nb"}`,
	} {
		w.route(w.issuer+"/token", reply(status, body))
		w.want(s, "could not renew its login")
	}
	if log := strings.Join(w.warnings, "\n"); !strings.Contains(log, "oops") || strings.Contains(log, "-token-") {
		t.Error(log)
	}
	w.route(w.issuer+"/token", nil)
	w.want(s, ok)
}

func TestALoginThatTheIssuerHasEndedIsTriedOnce(t *testing.T) {
	w := newWorld(t)
	w.login()
	w.locked(func() { w.serial++ })
	running := w.supervisor()
	for _, s := range []*Transport{running, running, w.supervisor()} {
		w.want(s, needsLogin)
	}
	w.wantVisits(w.issuer+"/token", 2)
	if s, _ := w.account.Summary(); !s.Ended {
		t.Error(s)
	}
	w.login()
	w.want(running, ok)
}

func TestARequestIsSentAgainOnlyOnceAndOnlyAfterA401(t *testing.T) {
	w := newWorld(t)
	w.login()
	for _, c := range []struct {
		status int
		want   string
		sent   int
	}{{500, "500", 1}, {403, "403", 1}, {401, needsLogin, 2}} {
		w.route(w.server+"/mcp", reply(c.status, ""))
		before := len(w.visits(w.server + "/mcp"))
		w.want(w.supervisor(), c.want)
		w.wantVisits(w.server+"/mcp", before+c.sent)
	}
}

func TestWhyATokenWasRefusedIsForTheLogAlone(t *testing.T) {
	w := newWorld(t)
	w.login()
	w.route(w.server+"/mcp", func(rw http.ResponseWriter, r *http.Request) {
		reply(401, "", "WWW-Authenticate", `Bearer error_description="no-token-for-me: `+r.Header.Get("Authorization")+`"`)(rw, r)
	})
	w.want(w.supervisor(), "refused the last login's token")
	if log := strings.Join(w.warnings, "\n"); !strings.Contains(log, "no-token-for-me") || strings.Count(log, "-token-") != 1 {
		t.Error(log)
	}
}

func TestATokenGoesOnlyToItsEndpoint(t *testing.T) {
	w := newWorld(t)
	w.login()
	w.want(w.supervisor(), "404", w.third+"/mcp")
	for _, address := range []string{w.third + "/mcp", w.server + "/other"} { // under the same name
		w.request.Server = w.endpoint(address)
		w.want(w.supervisor(), "404")
	}
	for _, v := range append(w.visits(w.third), w.visits(w.server+"/other")...) {
		if v.header.Get("Authorization") != "" {
			t.Errorf("%s got the token", v.url)
		}
	}
}

func TestStepUpAsksForTheOldScopesAndTheNew(t *testing.T) {
	w := newWorld(t)
	w.issuerDoc["scopes_supported"] = []string{offlineAccess}
	w.login()
	s := w.supervisor()
	w.locked(func() { w.needs = "write" })
	w.want(s, "login_required: needs more access")
	if summary, _ := w.account.Summary(); !slices.Equal(summary.Missing, []string{"write"}) {
		t.Error(summary)
	}
	w.login()
	w.want(s, ok)
	if got := w.asked.Get("scope") + "; " + w.asked.Get("prompt"); got != "read offline_access write; consent" {
		t.Error(got)
	}
	w.locked(func() { w.asked.Set("scope", "read") }) // the issuer withholds it
	w.want(s, "remote_denied: wants a scope that its login asked for")

	w.request.Settings.Scopes = []string{"read"}
	w.login()
	if w.want(w.supervisor(), "remote_denied: wants a scope beyond"); w.asked.Get("scope") != "read" {
		t.Error(w.asked)
	}
}

func TestAFirst401ThatComesOnlyAtACallLeadsTheLogin(t *testing.T) {
	w := newWorld(t)
	w.want(w.supervisor(), needsLogin)
	w.route(w.server+"/mcp", reply(200, "{}")) // and its metadata is at no well-known address
	w.login()
	w.route(w.server+"/mcp", nil)
	w.want(w.supervisor(), ok)
}

func TestVersion1Opens(t *testing.T) {
	w := newWorld(t)
	fixture := func(name string) []byte {
		text, err := os.ReadFile("testdata/" + name)
		w.must(err)
		return []byte(strings.NewReplacer("SERVER", w.server, "ISSUER", w.issuer).Replace(string(text)))
	}
	var l login
	w.must(json.Unmarshal(fixture("login-v1.json"), &l))
	w.must(w.account.exclusively(func() error { return w.account.save(&l, "") }))
	w.must(os.WriteFile(w.account.challengePath(), fixture("challenge-v1.json"), 0o600))
	if s, err := w.account.Summary(); err != nil || s.Issuer != w.issuer || !slices.Equal(s.Missing, []string{"write"}) {
		t.Errorf("%+v, %v", s, err)
	}
	w.asked = url.Values{"resource": {w.server + "/mcp"}, "scope": {"read"}}
	w.want(w.supervisor(), ok)
	if got := w.visits(w.issuer + "/token")[0].header.Get("Authorization"); got != "Basic bGlzdGVkOmNsaWVudC1zZWNyZXQ=" {
		t.Error(got)
	}
	l.Version++
	w.must(w.account.save(&l, ""))
	w.want(w.supervisor(), "cannot read its login")
}

func TestRequestsThatWaitedThroughAFailedRenewalShareIt(t *testing.T) {
	w := newWorld(t)
	w.login()
	w.route(w.issuer+"/token", reply(503, ""))
	s, began := w.supervisor(), time.Now()
	l, err := s.current()
	w.must(err)
	for range 3 {
		if _, err := s.renew(l, began); err == nil {
			t.Error("it was renewed")
		}
	}
	w.wantVisits(w.issuer+"/token", 2)
}

func TestALoginInAKeyringOutOfReachIsAnErrorAndNoAnonymousCall(t *testing.T) {
	w := newWorld(t)
	w.login()
	index, err := os.ReadFile(w.account.store.Path())
	w.must(err)
	w.must(os.WriteFile(w.account.store.Path(), []byte(strings.Replace(string(index), `"place": "file"`, `"place": "keyring"`, 1)), 0o600))
	before := len(w.visits(""))
	w.want(w.supervisor(), "stockade login demo --store file")
	_ = w.wantNoLogin("no keyring answers")
	w.wantVisits("", before)
	w.request.Place = "file"
	w.login()
	w.want(w.supervisor(), ok)
}

func TestNoSecretIsNotedOrLogged(t *testing.T) {
	w := newWorld(t)
	w.request.Server = w.endpoint(w.server+"/mcp?key=query-secret", "X-Key: gateway-secret")
	w.login()
	w.route(w.server+"/mcp", reply(401, "", "WWW-Authenticate", `Bearer scope="write access-token-1", resource_metadata="`+w.server+`/metadata?key=query-secret"`))
	for _, h := range []http.HandlerFunc{
		reply(500, `{"error":"oops","error_description":"gateway-secret"}`),
		reply(200, `{"expires_in":"refresh-token-1"}`),
	} {
		w.route(w.issuer+"/token", h)
		w.want(w.supervisor(), "could not renew")
	}
	noted, _ := os.ReadFile(w.account.challengePath())
	if kept := fmt.Sprint(string(noted), w.warnings); !strings.Contains(kept, "write") || strings.Contains(kept, "-secret") || strings.Contains(kept, "-token-") {
		t.Error(kept)
	}
}
