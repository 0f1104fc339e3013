package floor

import (
	"strings"
	"testing"
)

func TestFaultsInDependenciesAndSources(t *testing.T) {
	for rules, want := range map[string]string{
		`deny = [{dependency = "left-pad"}]`:                 "npm:NAME or pypi:NAME",
		`deny = [{dependency = "image:node"}]`:               "npm:NAME or pypi:NAME",
		`deny = [{dependency = "npm:a@1.0.0"}]`:              "a name alone",
		`deny = [{dependency = "pypi:a*"}]`:                  "a whole name",
		`deny = [{dependency = "npm:a", package = "npm:b"}]`: "two rules",
		`allow = [{dependency = "npm:a"}]`:                   "no such key",
		`fetch.npm = "npm.example.com"`:                      "https://",
		`fetch.pypi = "https://me:pw@example.com/simple"`:    "no password",
		`fetch.image = "https://example.com"`:                "as an image's name begins",
		`fetch.min_age = 7`:                                  "hours or days",
		`proxy.except = ["example.com"]`:                     "url:",
	} {
		if _, err := read(t, "version = 1\n"+rules); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", rules, err)
		}
	}
}

func TestADependencyRuleAlsoNamesTheServersOwnPackage(t *testing.T) {
	f := floorOf(t, `deny = [{dependency = "NPM:a", versions = "<2"}]`)
	for _, c := range []struct {
		version        string
		unread, denied bool
	}{{"1.0.0", false, true}, {"2.0.0", false, false}, {"", true, false}, {"", false, true}} {
		if denied := f.Admit(Program{Mentions: []Mention{{"npm:a", c.version}}, Unread: c.unread}) != nil; denied != c.denied {
			t.Errorf("%+v: denied %v", c, denied)
		}
	}
}

func TestAuditModeFixesNoSource(t *testing.T) {
	f := floorOf(t, "mode = 'audit'\nfetch.npm = 'https://example.com/npm/'\nproxy.url = 'http://example.com:3128'")
	if s := f.Sources(); s.Registries != nil || s.ProxyVariables() != nil {
		t.Errorf("it fixes %+v", s)
	}
	if f.AdmitOrigins("npm", []string{"https://example.com/npm"}) != nil || f.AdmitOrigins("npm", []string{"https://example.com/npm2"}) == nil {
		t.Error("a line's own registry is misjudged")
	}
}
