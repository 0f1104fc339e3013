package profiles

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestATokenGoesWhereItsLineSays(t *testing.T) {
	const usual = "[SENTRY_ACCESS_TOKEN=sentry.io,us.sentry.io,de.sentry.io"
	for variable, want := range map[string]string{
		"":                                   usual + "]",
		"SENTRY_HOST=acme.sentry.io":         usual + ",acme.sentry.io]",
		"SENTRY_HOST=notsentry.io":           "[SENTRY_ACCESS_TOKEN=notsentry.io]",
		"SENTRY_URL=http://127.0.0.1:9000":   "[SENTRY_ACCESS_TOKEN=localhost:9000]",
		"SENTRY_URL=http://sentry.test:9000": "[]",
		"SENTRY_URL=https://10.0.0.1":        "[]",
	} {
		if got := fmt.Sprint(ProvenTokens("sentry", Launch{Environ: []string{variable}})); got != want {
			t.Errorf("with %s: %s, want %s", variable, got, want)
		}
	}
}

func TestEachProfileThatPassesATokenSaysWhereItGoes(t *testing.T) {
	for _, name := range Builtins() {
		p, err := named(name)
		if err != nil {
			t.Fatal(err)
		}
		passed := p.layer.Set["env"]
		if p.server.Tokens == nil && slices.ContainsFunc(passed, func(v string) bool { return strings.HasSuffix(v, "_TOKEN") || strings.HasSuffix(v, "_KEY") }) {
			t.Errorf("%s does not", name)
		}
		for _, token := range p.server.Tokens {
			token.To = append(token.To, "a.example")
			if _, valid := token.grant(Launch{}); !valid || !slices.Contains(passed, token.Name) {
				t.Errorf("%s: %+v", name, token)
			}
		}
	}
}
