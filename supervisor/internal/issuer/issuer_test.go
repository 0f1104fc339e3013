package issuer

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lestrrat-go/jwx/v3/jwa"
	"github.com/lestrrat-go/jwx/v3/jwk"
	"github.com/lestrrat-go/jwx/v3/jws"
	"golang.org/x/time/rate"

	"stockade/supervisor/internal/wellknown"
)

const audience = "https://tools.example/mcp"

type object = map[string]any

// A provider is an authorization server on loopback, and our view of it.
type provider struct {
	*Issuer
	t       *testing.T
	key     crypto.Signer
	pages   sync.Map // by path
	fetches atomic.Int64
}

func newProvider(t *testing.T) *provider {
	t.Parallel()
	p := &provider{t: t, key: newKey()}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/keys" {
			p.fetches.Add(1)
		}
		if page, ok := p.pages.Load(r.URL.Path); ok {
			fmt.Fprint(w, page)
		} else {
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(server.Close)
	p.Issuer = must(New(server.URL + "/realm"))
	p.describe("/realm/.well-known/openid-configuration", p.URL, server.URL+"/keys")
	p.publish(nil, p.key.Public())
	return p
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newKey() crypto.Signer { return must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)) }

func (p *provider) describe(path, issuer, keys string) {
	p.pages.Store(path, fmt.Sprintf(`{"issuer":%q,"jwks_uri":%q}`, issuer, keys))
}

func (p *provider) publish(members object, keys ...any) {
	set := []any{object{"kty": "future"}}
	for _, raw := range keys {
		key := must(jwk.Import(raw))
		for name, value := range members {
			must(0, key.Set(name, value))
		}
		set = append(set, key)
	}
	p.pages.Store("/keys", string(must(json.Marshal(object{"keys": set}))))
}

// sign makes an honest token with some changes, in which nil removes a member.
func (p *provider) sign(algorithm jwa.SignatureAlgorithm, key any, header, claims object) string {
	changed := func(honest, changes object) object {
		maps.Copy(honest, changes)
		maps.DeleteFunc(honest, func(_ string, value any) bool { return value == nil })
		return honest
	}
	protected := jws.NewHeaders()
	for name, value := range changed(object{"typ": "at+jwt"}, header) {
		must(0, protected.Set(name, value))
	}
	payload := must(json.Marshal(changed(object{"iss": p.URL, "aud": audience, "sub": "ada", "exp": in(time.Hour), "scope": "a b"}, claims)))
	return string(must(jws.Sign(payload, jws.WithKey(algorithm, key, jws.WithProtectedHeaders(protected)))))
}

func (p *provider) token(key any) string { return p.sign(jwa.ES256(), key, nil, nil) }

func in(d time.Duration) int64 { return time.Now().Add(d).Unix() }

// want takes "" for a token that passes.
func (p *provider) want(token, refusal string) {
	p.t.Helper()
	got, err := p.Verify(token, audience)
	switch {
	case refusal != "" && (err == nil || !strings.Contains(err.Error(), refusal)):
		p.t.Errorf("want %q, got %v", refusal, err)
	case refusal == "" && (err != nil || got.Principal != p.URL+"#ada" || strings.Join(got.Scopes, ",") != "a,b"):
		p.t.Errorf("got %+v, %v", got, err)
	}
}

func TestClaims(t *testing.T) {
	p := newProvider(t)
	plain := object{"typ": "JWT"}
	for name, c := range map[string]struct {
		header, claims object
		refusal        string
	}{
		"honest":             {},
		"media type":         {header: object{"typ": "application/AT+JWT"}},
		"several audiences":  {claims: object{"aud": []string{"other", audience}}},
		"clock ahead":        {claims: object{"iat": in(20 * time.Second), "nbf": in(20 * time.Second)}},
		"plain type":         {header: plain, claims: object{"typ": "Bearer"}},
		"scp as a string":    {header: plain, claims: object{"scope": nil, "scp": "a b"}},
		"scp as a list":      {header: object{"typ": nil}, claims: object{"scope": nil, "scp": []string{"a", "b"}}},
		"other issuer":       {nil, object{"iss": p.URL + "/"}, "its issuer"},
		"no issuer":          {nil, object{"iss": nil}, "its issuer"},
		"other audience":     {nil, object{"aud": audience + "/x"}, "its audience"},
		"no audience":        {nil, object{"aud": nil}, "its audience"},
		"expired":            {nil, object{"exp": in(-time.Second)}, "expired"},
		"expired at zero":    {nil, object{"exp": 0}, "expir"},
		"endless":            {nil, object{"exp": nil}, "no expiry"},
		"early":              {nil, object{"nbf": in(10 * time.Minute)}, "not valid yet"},
		"no subject":         {nil, object{"sub": nil}, "subject"},
		"long subject":       {nil, object{"sub": strings.Repeat("a", 256)}, "subject"},
		"escape in subject":  {nil, object{"sub": "a\x1b[2J"}, "subject"},
		"bad UTF-8":          {nil, object{"sub": "a\xff"}, "subject"},
		"ID token":           {plain, object{"scope": nil}, "not an access token"},
		"with a nonce":       {plain, object{"nonce": "n"}, "not an access token"},
		"with at_hash":       {plain, object{"at_hash": "h"}, "not an access token"},
		"with typ ID":        {plain, object{"typ": "ID"}, "not an access token"},
		"with token_use id":  {plain, object{"token_use": "id"}, "not an access token"},
		"logout token":       {object{"typ": "logout+jwt"}, nil, "not an access token"},
		"bound to a key":     {nil, object{"cnf": object{"jkt": "x"}}, "bound"},
		"critical extension": {object{"crit": []string{"x"}, "x": 1}, nil, "critical"},
	} {
		t.Run(name, func(t *testing.T) {
			p.t = t
			p.want(p.sign(jwa.ES256(), p.key, c.header, c.claims), c.refusal)
		})
	}
}

func TestOnlyTheIssuersPublicKeysVerify(t *testing.T) {
	p := newProvider(t)
	_, edwards, _ := ed25519.GenerateKey(nil)
	large, secret, stranger := must(rsa.GenerateKey(rand.Reader, 2048)), []byte(strings.Repeat("s", 32)), newKey()
	p.publish(nil, p.key.Public(), edwards.Public(), large.Public(), secret)
	p.want(p.sign(jwa.EdDSA(), edwards, nil, nil), "")
	p.want(p.sign(jwa.RS256(), large, nil, nil), "")
	p.want(p.sign(jwa.PS384(), large, nil, nil), "")

	p.want(p.sign(jwa.HS256(), secret, nil, nil), "must be signed with")
	parts := strings.Split(p.token(p.key), ".")
	p.want(base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none","typ":"at+jwt"}`))+"."+parts[1]+".", "signed")
	other := strings.Split(p.sign(jwa.ES256(), p.key, nil, object{"sub": "bob"}), ".")
	p.want(parts[0]+"."+other[1]+"."+parts[2], "issuer's keys")
	p.want(p.sign(jwa.ES256(), stranger, object{"jwk": must(jwk.Import(stranger.Public()))}, nil), "issuer's keys")
	p.want(fmt.Sprintf(`{"protected":%q,"payload":%q,"signature":%q}`, parts[0], parts[1], parts[2]), "not a signed JWT")
	p.want("opaque", "not a signed JWT")

	for _, members := range []object{{"use": "enc"}, {"alg": "PS256"}, {"kid": "other"}} {
		p.publish(members, large.Public())
		must(0, p.Refresh(t.Context()))
		p.want(p.sign(jwa.RS256(), large, object{"kid": "k"}, nil), "issuer's keys")
	}
}

func TestKeysRotate(t *testing.T) {
	p := newProvider(t)
	p.want(p.token(p.key), "")
	p.want(p.token(p.key), "")
	if n := p.fetches.Load(); n != 1 {
		t.Errorf("%d fetches for a known key", n)
	}
	next := newKey()
	p.publish(nil, next.Public())
	p.want(p.token(next), "")
	p.want(p.token(p.key), "issuer's keys")
}

func TestUnknownKeysCauseFewFetches(t *testing.T) {
	p := newProvider(t)
	p.refetches.SetLimit(rate.Every(time.Hour))
	forged := p.token(newKey())
	for range 50 {
		p.want(forged, "issuer's keys")
	}
	if n := p.fetches.Load(); n != refetchBurst {
		t.Errorf("%d fetches", n)
	}
	p.want(p.token(p.key), "")
}

func TestKeysLastThroughAnOutageButNotForever(t *testing.T) {
	p := newProvider(t)
	p.want(p.token(p.key), "")
	p.pages.Delete("/keys")
	if p.Refresh(t.Context()) == nil {
		t.Error("a refresh hid the outage")
	}
	p.want(p.token(p.key), "")
	p.keys.Store(&keys{p.keys.Load().set, time.Now().Add(-maxKeyAge)})
	if _, err := p.Verify(p.token(p.key), audience); !errors.Is(err, ErrUnavailable) {
		t.Errorf("old keys gave %v", err)
	}
	p.publish(nil, p.key.Public())
	p.want(p.token(p.key), "")
}

func TestDiscovery(t *testing.T) {
	p := newProvider(t)
	keys := strings.TrimSuffix(p.URL, "realm") + "keys"
	p.pages.Delete("/realm/.well-known/openid-configuration")
	for _, path := range []string{"/.well-known/oauth-authorization-server/realm", "/.well-known/openid-configuration/realm"} {
		for want, metadata := range map[string][2]string{
			"<nil>": {p.URL, keys}, "another issuer": {p.URL + "/", keys}, "over https": {p.URL, strings.Replace(keys, "http", "ftp", 1)},
			"not a set of keys": {p.URL, keys + "/page"}, "larger than": {p.URL, keys + "/large"},
		} {
			p.pages.Store("/keys/page", "<html>")
			p.pages.Store("/keys/large", strings.Repeat(" ", wellknown.MaxSize+1))
			p.describe(path, metadata[0], metadata[1])
			if err := p.Refresh(t.Context()); !strings.Contains(fmt.Sprint(err), want) {
				t.Errorf("%s: want %q, got %v", path, want, err)
			}
		}
		p.pages.Delete(path)
	}
	if _, err := (&Issuer{URL: "https://login.example"}).get(t.Context(), keys); err == nil {
		t.Error("an https issuer's keys came over plain HTTP")
	}
}

func TestIdentifiers(t *testing.T) {
	for identifier, want := range map[string]bool{
		"https://login.example/a/": true, "http://localhost:1": true, "http://[::1]:1": true,
		"http://login.example": false, "login.example": false, "https://login.example#a": false, "https://login.example?a": false, "https://u:p@login.example": false,
	} {
		if _, err := New(identifier); (err == nil) != want {
			t.Errorf("%s: %v", identifier, err)
		}
	}
}
