package floor

import "testing"

func TestRulesByURL(t *testing.T) {
	for _, c := range []struct {
		rule, url      string
		allows, denies bool
	}{
		{"https://a.example", "https://A.example.:443/mcp?x=1", true, true},
		{"https://a.example", "https://a.example.evil.test/mcp", false, false},
		{"https://a.example", "https://a.example@evil.test/", false, false},
		{"https://a.example", "https://a.example:8443/", false, true},
		{"https://*.example.com", "https://a.b.example.com/mcp", true, true},
		{"https://*.example.com", "https://evil.test/.example.com", false, false},
		{"https://a.example/team", "https://a.example/team/mcp", true, true},
		{"https://a.example/team", "https://a.example/teams", false, false},
		{"https://a.example/team", "https://a.example/TEAM", false, true},
		{"https://a.example/team", "https://a.example/team/%2e%2e/other", false, true},
		{"https://a.example/team", "https://a.example/team/..;/other", false, true},
		{"http://localhost:8080", "http://localhost:9090", false, false},
		{"http://localhost:8080", "http://127.0.0.1:8080", false, true},
	} {
		r := rule{url: c.rule}
		if allows, denies := r.matches(Program{URL: c.url}), r.mayMatch(Program{URL: c.url}); allows != c.allows || denies != c.denies {
			t.Errorf("%s on %s: allows %v, denies %v", c.rule, c.url, allows, denies)
		}
		if bridge := (Program{Arguments: []string{"--silent", c.url}}); r.matches(bridge) || r.mayMatch(bridge) != c.denies {
			t.Errorf("%s on a program that is given %s", c.rule, c.url)
		}
	}
	// Node reads each of these as the rule's URL.
	for _, argument := range []string{
		"https:a.example/team", `https:\\a.example\team`, " https://a.exa\tmple/team", "https://a%2Eexample/team",
		"https://a.example/team/%zz", "https://a.example/team#%zz", "https://x y@a.example/team", "--url=https://a.example/team",
	} {
		p := Program{Arguments: []string{argument}}
		if !(rule{url: "https://a.example/team"}).mayMatch(p) || (rule{url: "https://b.example"}).mayMatch(p) {
			t.Errorf("a deny rule is wrong about %q", argument)
		}
	}
	for _, bad := range []string{"a.example", "ftp://a.example", "https://a.example/*", "https://a.example?x=1"} {
		if (&rule{url: bad}).check() == nil {
			t.Errorf("%s was taken", bad)
		}
	}
}
