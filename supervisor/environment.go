package supervisor

import (
	"maps"
	"slices"
	"strings"

	"stockade/profiles"
	"stockade/supervisor/internal/fetch/launcher"
	"stockade/supervisor/internal/program"
)

// trustVariables name the files of a company's certificate authority.
var trustVariables = []string{"SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO"}

// variables is an environment by name.
type variables map[string]string

// variablesOf takes the last value of each name, and skips bare names.
func variablesOf(lists ...[]string) variables {
	v := variables{}
	for _, pair := range slices.Concat(lists...) {
		if name, value, ok := strings.Cut(pair, "="); ok {
			v[name] = value
		}
	}
	return v
}

func (v variables) list() []string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(v)) {
		pairs = append(pairs, name+"="+v[name])
	}
	return pairs
}

// granted returns the variables that --env passes.
func (l *launch) granted() variables {
	if l.line == nil {
		return l.typed()
	}
	return variablesOf(l.line.Loaded, l.typed().list())
}

// typed returns those of them that no server can have chosen.
func (l *launch) typed() variables {
	env := variablesOf(l.settings.Env)
	if l.line != nil {
		env = variablesOf(l.line.Set, l.settings.Env)
	}
	for _, name := range l.settings.Env {
		if value, set := l.host[name]; set {
			env[name] = value
		}
	}
	return env
}

// environment returns all that the server gets. With no sandbox that is the
// caller's own: the server could read it from /proc anyway.
func (l *launch) environment() variables {
	env := variables{"PATH": program.SystemPath, "HOME": l.store.home, "USER": l.store.user, "LOGNAME": l.store.user}
	for name, value := range l.host {
		locale := name == "LANG" || name == "LANGUAGE" || name == "TZ" || isLocaleCategory(name)
		if locale || slices.Contains(trustVariables, name) || l.settings.Backend == profiles.BackendNone {
			env[name] = value
		}
	}
	if l.settings.Backend != profiles.BackendNone {
		maps.Copy(env, l.gitIdentity())
	}
	maps.Copy(env, l.granted())
	if l.tree != nil {
		maps.DeleteFunc(env, launcher.HoldsToken)
	}
	env["PATH"] = strings.Join(append(slices.Clone(l.program.Path), env["PATH"]), ":")
	return env
}

// isLocaleCategory does not go by the prefix: people pass secrets through ssh as LC_*.
func isLocaleCategory(name string) bool {
	category, ok := strings.CutPrefix(name, "LC_")
	return ok && slices.Contains(strings.Fields(
		"ALL ADDRESS COLLATE CTYPE IDENTIFICATION MEASUREMENT MESSAGES MONETARY NAME NUMERIC PAPER TELEPHONE TIME"), category)
}
