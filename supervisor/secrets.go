package supervisor

import (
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

// secrets returns those of the launch's plan.
func (l *launch) secrets() []Secret {
	return l.describeSecrets(l.plan.Secrets, spec.VariablesOf(l.plan.Env), l.plan.Args)
}

// describeSecrets lists those of --secret, and then what else is taken for one by its name or shape.
func (l *launch) describeSecrets(grants []profiles.SecretGrant, env spec.Variables, argv []string) []Secret {
	all := []Secret{}
	var kept []string
	for _, grant := range grants {
		if env[grant.Name] == "" {
			continue
		}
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
		return slices.ContainsFunc(likelySecrets(texts), func(found string) bool {
			return !slices.ContainsFunc(kept, func(value string) bool { return strings.Contains(found, value) || strings.Contains(value, found) })
		})
	}
	for _, name := range slices.Sorted(maps.Keys(l.spec.Granted)) {
		if shows(name + "=" + env[name]) {
			all = append(all, Secret{Name: name, Readable: true})
		}
	}
	if len(argv) > 0 && shows(argv[1:]...) {
		all = append(all, Secret{Name: InCommand, Readable: true})
	}
	return all
}

// HoldsSecret reports whether arguments, or NAME=VALUE pairs, seem to hold a secret.
func HoldsSecret(texts ...string) bool { return len(likelySecrets(texts)) > 0 }

// likelySecrets leaves out what is only masked to be safe, as in MAX_TOKENS=4096.
func likelySecrets(texts []string) []string {
	return slices.DeleteFunc(profiles.SecretsIn(texts), func(found string) bool { return len(found) < 6 || strings.Trim(found, "0123456789") == "" })
}

// secretsOf returns those that a start recorded. Earlier releases recorded none,
// so for their starts it goes by the names of the variables.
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

// A ProposedSecret is a --secret that is known to work for a server.
type ProposedSecret struct {
	profiles.SecretGrant
	Set bool // its variable has a value already
}

// ForecastSecrets returns the secrets that a start with these options would have, and a
// --secret for each token that could be kept from it. None of those grants a host
// that it does not have. It fetches, records and unlocks nothing.
func (s *Store) ForecastSecrets(opts Options) (secrets []Secret, proposed []ProposedSecret) {
	l := s.newLaunch(opts, false)
	if l.identify(false) != nil || l.target == nil || l.target.Remote != nil {
		return nil, nil
	}
	stored, _ := s.StoredSecrets() // a start reports that
	l.inputs.Secret = func(name string) (string, error) {
		if !slices.ContainsFunc(stored, func(e StoredSecret) bool { return e.Name == name }) {
			return "", spec.ErrNotStored
		}
		return "the-stored-value-of-" + name, nil
	}
	if l.resolve() != nil {
		return nil, nil
	}
	settings, granted := l.spec.Settings, l.spec.Granted
	secrets = l.describeSecrets(settings.Secrets, granted, l.Command)
	if settings.Backend == profiles.BackendNone {
		return secrets, nil
	}
	unreached := func(host profiles.HostGrant) bool {
		return !slices.ContainsFunc(settings.Net, func(g profiles.HostGrant) bool {
			return g.Covers(host) || host.Host == profiles.Localhost && g == profiles.HostGrant{Host: "127.0.0.1", Port: host.Port}
		})
	}
	for _, grant := range profiles.ProvenTokens(l.spec.Profile.Choice, profiles.Launch{
		Package: l.spec.Profile.Package, Args: l.target.Program.Args, Dir: l.target.Dir(), Home: s.account.Home,
		Environ: slices.Concat(l.Environ, granted.List()),
	}) {
		value := granted[grant.Name]
		has := slices.ContainsFunc(settings.Secrets, func(g profiles.SecretGrant) bool { return g.Name == grant.Name })
		if !has && (value == "" || len(value) >= profiles.MinSecret) && !l.spec.Bars("secret", grant.String()) && !slices.ContainsFunc(grant.Hosts, unreached) {
			proposed = append(proposed, ProposedSecret{grant, value != ""})
		}
	}
	return secrets, proposed
}
