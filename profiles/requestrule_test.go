package profiles

import (
	"strings"
	"testing"

	"stockade/internal/urlpath"
)

func TestRequestRules(t *testing.T) {
	for rule, paths := range map[string]struct{ allowed, refused string }{
		"get API.example.com/repos/acme/*": {
			allowed: `/repos/acme/ /repos/acme/shop/issues/1 /repos/%61cme/shop //repos/./acme//x /repos/other/../acme/x
				/repos/acme/shop/compare/a...b /repos/acme/shop/contents/src%2Fa%20b.go /repos/acme/100%25`,
			refused: `/repos/acme /repos/acme2/x /repos/Acme/x /repos/acme/../other /repos/acme/%2e%2E/other /repos/acme/.. /repos/acme%2Fx
				/repos/acme/..%2Fother /repos/acme/x%2F..%2F..%2Fother /repos/acme/..%5Cother /repos/acme/..;/other /repos/acme/%252e%252e/other
				/repos/acme/%25252525252e%2e/other /repos/acme/..%00/other /repos/acme/..%20/other /repos/acme/.%09./other /repos/acme/%c0%ae%c0%ae/other /repos/acme/%zz *`,
		},
		"* api.example.com/repos/*/issues": {
			allowed: `/repos/a/issues /repos/a%20b/issues`,
			refused: `/repos/a/b/issues /repos/issues /repos//issues /repos/a/issues/1 /repos/a%2Fhooks/issues /repos/a%3F/issues /repos/a;x/issues /repos/a%252Fb/issues`,
		},
		"GET api.example.com/projects/acme%2f*/x": {allowed: `/projects/acme%2Fshop/x`, refused: `/projects/acme/shop/x /projects/acme%2Fa%2Fb/x`},
		"GET api.example.com/a[b]/%2A":            {allowed: `/a[b]/* /a%5Bb%5D/%2a`, refused: `/ab/* /a[b]/c`},
	} {
		r, err := ParseRequestRule(rule)
		if again, _ := ParseRequestRule(r.String()); err != nil || again != r {
			t.Fatalf("%s: %v, and read back as %v", rule, err, again)
		}
		for want, list := range map[bool]string{true: paths.allowed, false: paths.refused} {
			for path := range strings.FieldsSeq(list) {
				_, canonical, ok := urlpath.Clean(path)
				if got := ok && r.Allows("GET", HostGrant{"api.example.com", 443}, canonical); got != want {
					t.Errorf("%s allows %s: %v", rule, path, got)
				}
			}
		}
	}
	r, _ := ParseRequestRule("GET a.example/*")
	if r.Allows("POST", r.Host, "/") || r.Allows("GET", HostGrant{"a.example", 80}, "/") || !r.Binds(HostGrant{"a.example", 80}) || r.Binds(HostGrant{"a.example", 22}) {
		t.Error("the method or the port does not count")
	}
	for _, bad := range []string{"", "GET", "a.example/x", "GET a.example", "GET https://a.example/x", "GET *.example/x", "GET public/x", "GET 10.0.0.1/x", "GET a.example/x?y", "GET a.example/a/../b"} {
		if _, err := ParseRequestRule(bad); err == nil {
			t.Errorf("%q is taken for a rule", bad)
		}
	}
}

func TestSecretGrants(t *testing.T) {
	for text, want := range map[string]string{
		"T=API.example.com:443":                          "T=api.example.com",
		"T=127.0.0.1:80":                                 "T=localhost:80",
		"T=a.example, b.example:8443,Header=X-Key":       "T=a.example,b.example:8443,header=x-key",
		"T=a.example,header=Authorization,form=apiToken": "T=a.example,header=authorization,form=apiToken",
	} {
		if g, err := parseSecretGrant(text); err != nil || g.String() != want {
			t.Errorf("%s: %v, %v", text, g, err)
		}
	}
	for _, bad := range []string{
		"T", "T=", "=a.example", "T=public", "T=*.example.com", "T=10.0.0.1", "T=[2001:db8::1]:443", "T=a.example:80", "T=header=x", "T=a.example,body=x",
		"T=a.example,header=Host", "T=ghp_hunter2hunter2hunter2", "T=hunter2", "T=https://me:hunter2@a.example", "T=hunter2!",
	} {
		if _, err := parseSecretGrant(bad); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", bad, err)
		}
	}
}
