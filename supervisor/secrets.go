package supervisor

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"stockade/profiles"
	"stockade/supervisor/internal/keystore"
	"stockade/supervisor/internal/launches"
	"stockade/supervisor/internal/spec"
)

// A Secret is one that a server is started with, and whether the server can read it.
type Secret = launches.Secret

// InCommand is the name of a [Secret] that is no variable.
const InCommand = "(command line)"

// secretReader returns a [spec.Inputs.Secret] that asks the keyring once for each name.
func (s *Store) secretReader() func(name string) (string, error) {
	type answer struct {
		value string
		err   error
	}
	answers := map[string]answer{}
	return func(name string) (string, error) {
		a, known := answers[name]
		if !known {
			if a.value, a.err = keystore.Secrets(s.account.State).Get(name); errors.Is(a.err, keystore.ErrNotFound) {
				a.err = spec.ErrNotStored
			}
			answers[name] = a
		}
		return a.value, a.err
	}
}

// secrets lists those of --secret, and then what else is taken for one by its name or shape.
func (l *launch) secrets() []Secret {
	all, env := []Secret{}, spec.VariablesOf(l.plan.Env)
	var kept []string
	for _, grant := range l.plan.Secrets {
		i := slices.IndexFunc(all, func(s Secret) bool { return s.Name == grant.Name })
		if i < 0 {
			i, all = len(all), append(all, Secret{Name: grant.Name})
			kept = append(kept, strings.TrimSpace(env[grant.Name]))
		}
		for _, host := range grant.Hosts {
			if !slices.Contains(all[i].Hosts, host.String()) {
				all[i].Hosts = append(all[i].Hosts, host.String())
			}
		}
	}
	shows := func(texts ...string) bool {
		return slices.ContainsFunc(profiles.SecretsIn(texts), func(found string) bool {
			setting := len(found) < 6 || strings.Trim(found, "0123456789") == "" // as in MAX_TOKENS=4096
			return !setting && !slices.ContainsFunc(kept, func(value string) bool { return strings.Contains(found, value) || strings.Contains(value, found) })
		})
	}
	for _, name := range slices.Sorted(maps.Keys(l.spec.Granted)) {
		if shows(name + "=" + env[name]) {
			all = append(all, Secret{Name: name, Readable: true})
		}
	}
	if len(l.plan.Args) > 0 && shows(l.plan.Args[1:]...) {
		all = append(all, Secret{Name: InCommand, Readable: true})
	}
	return all
}

// secretsOf goes by the names of its variables for a start that recorded no secrets, as one of an earlier release.
func secretsOf(last launches.Launch) []Secret {
	if last.Secrets != nil {
		return last.Secrets
	}
	all := []Secret{}
	for _, name := range last.Passed {
		if last.Sandbox != nil && profiles.SecretsIn([]string{name + "=value"}) != nil {
			all = append(all, Secret{Name: name, Readable: true})
		}
	}
	return all
}

// ProposedSecrets returns the values of --secret that are known to work for a
// server, for the tokens that it would otherwise read. None grants a host or a
// variable that it does not have. It fetches and records nothing.
func (s *Store) ProposedSecrets(opts Options) (grants []profiles.SecretGrant) {
	l := s.newLaunch(opts, false)
	if l.identify(false) != nil || l.resolve() != nil || l.target == nil || l.spec.Settings.Backend == profiles.BackendNone {
		return nil
	}
	settings := l.spec.Settings
	launch := profiles.Launch{
		Package: l.spec.Profile.Package, Args: l.target.Program.Args, Dir: l.target.Dir(), Home: s.account.Home,
		Environ: slices.Concat(l.Environ, l.spec.Granted.List()),
	}
	for _, grant := range profiles.ProvenTokens(l.spec.Profile.Choice, launch) {
		value := cmp.Or(l.spec.Granted[grant.Name], profiles.Stored) // unset here, it may be set in the host
		granted := func(host profiles.HostGrant) bool {
			return slices.ContainsFunc(settings.Net, func(g profiles.HostGrant) bool { return g.Covers(host) })
		}
		switch {
		case len(value) < profiles.MinSecret && !strings.HasPrefix(value, profiles.Stored), l.spec.Bars("secret", grant.String()),
			slices.ContainsFunc(settings.Secrets, func(g profiles.SecretGrant) bool { return g.Name == grant.Name }),
			slices.ContainsFunc(grant.Hosts, func(host profiles.HostGrant) bool { return !granted(host) }):
		default:
			grants = append(grants, grant)
		}
	}
	return grants
}
