package realworld

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"stockade/profiles"
)

// A placeholder keeps the separators of this ending, by which the service can tell one that was not swapped.
const markedToken = token + "-_0_-"

var tokenMark = regexp.MustCompile(`-_\d_-`)

// Each server with a proven token does its job with a placeholder, while its service demands the real value.
func TestSecrets(t *testing.T) {
	newUser(t) // skips, outside scripts/try-real
	servers, tried := readServers(t), map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(servers)) {
		s := servers[name]
		if s.SecretLine != "" {
			s.Line = s.SecretLine
		}
		s.Line = strings.ReplaceAll(s.Line, token, markedToken)
		env, argv := splitLine(strings.Fields(s.Line))
		profile := profileFor(name)
		grants := profiles.ProvenTokens(profile, profiles.Launch{Args: argv, Environ: env})
		if tried[profile] = true; len(grants) == 0 {
			continue
		}
		t.Run(name, func(t *testing.T) {
			install(t, name, s.Line)
			for _, backend := range []string{"native", "gvisor"} {
				t.Run(backend, func(t *testing.T) { s.prepare(t, name).workWithSecrets(profile, backend, grants) })
			}
		})
	}
	for _, profile := range profiles.Builtins() {
		if !tried[profile] && profiles.ProvenTokens(profile, profiles.Launch{}) != nil {
			t.Errorf("no server here proves the tokens of %s", profile)
		}
	}
}

// profileFor goes by the name of a server's table.
func profileFor(name string) string {
	if name == "brave-reference" {
		return "brave-search"
	}
	return name
}

func (r *run) workWithSecrets(profile, backend string, grants []profiles.SecretGrant) {
	r.service.proxy(r.t, r.User)
	args := append([]string{"run", "--name", "s", "--profile", profile, "--backend", backend}, r.words(r.Grants)...)
	var guarded []string
	for _, grant := range grants {
		args = append(args, "--secret", grant.String())
		for _, host := range grant.Hosts {
			guarded = append(guarded, host.String())
		}
	}
	r.service.guarded.Store(&guarded)
	r.work(r.Start(slices.Concat(args, []string{"--"}, r.argv)...))

	status, hosts := r.Run("status", "s", "--json").Get("servers.0"), r.service.hosts()
	if len(status.Get("secrets.#(readable==false)#").Array()) != len(grants) || status.Get("secrets.#(readable==true)").Exists() || len(status.Get("blocked.#.secrets").Array()) > 0 {
		r.t.Errorf("its secrets are %s, and its blocks %s", status.Get("secrets"), status.Get("blocked"))
	}
	if !slices.ContainsFunc(guarded, func(host string) bool { return hosts[host] }) {
		r.t.Errorf("the token came to none of %v: %v", guarded, hosts)
	}
	if stray := r.service.stray.Load(); stray != nil {
		r.t.Errorf("a placeholder reached a host:\n%.1000s", *stray)
	}
}

// turnsAway notes a placeholder in a request, and reports whether that lacks the real token where one is due.
func (s *service) turnsAway(host, request string) bool {
	guarded := s.guarded.Load()
	if guarded == nil {
		return false
	}
	if tokenMark.MatchString(strings.ReplaceAll(request, markedToken, "")) {
		s.stray.Store(&request)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.lines = append(s.lines, request)
	}
	return slices.Contains(*guarded, host) && !strings.Contains(request, markedToken)
}
