package spec

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"stockade/profiles"
	"stockade/sandbox"
	"stockade/supervisor/internal/floor"
	"stockade/supervisor/internal/program"
)

// ErrNotStored is what an [Inputs.Secret] returns for a name that has no value.
var ErrNotStored = errors.New("no such secret is stored")

// needsOfSecrets returns the variables and hosts that the secrets name, as layers to
// lay under all others. So they can be revoked, and the floor's caps hold for them.
func (r *resolver) needsOfSecrets(s profiles.Settings) (layers []profiles.Layer) {
	for i, value := range s.Values("secret") {
		if r.facts.Changed && value.Source == r.Stored.Source {
			continue // it still keeps a secret from another program, but grants that nothing
		}
		set := map[string][]string{"env": {s.Secrets[i].Name}}
		for _, host := range s.Secrets[i].Hosts {
			set["net"] = append(set["net"], host.String())
		}
		layers = append(layers, profiles.Layer{Source: value.Source, Set: set})
	}
	return layers
}

// readStored gives variables their values from `stockade secret`. Only a setting can ask
// for one: were a value to, a server could do it through an env file that it may write.
func (r *resolver) readStored() error {
	r.fromStore = Variables{}
	if r.Secret == nil {
		return nil
	}
	typed := r.typed()
	for _, v := range r.Settings.Values("env") {
		name, value, hasValue := strings.Cut(v.Text, "=")
		key, named := strings.CutPrefix(value, profiles.Stored)
		if !named {
			// A built-in profile's word is not enough to show a server what is stored.
			asked := !strings.HasPrefix(v.Source, "profile ") || slices.ContainsFunc(r.Settings.Secrets, func(g profiles.SecretGrant) bool { return g.Name == name })
			if key = name; hasValue || typed[name] != "" || !asked {
				continue
			}
		}
		switch stored, err := r.Secret(key); {
		case err == nil:
			r.fromStore[name] = stored
		case !errors.Is(err, ErrNotStored):
			return fmt.Errorf("cannot read the stored secret for %s: %w", name, err)
		case named:
			return fmt.Errorf("%s is to be the stored secret %q, and there is none: run `stockade secret set` with that name", name, key)
		}
	}
	return nil
}

// keepSecrets adds the secrets and rules to a plan, or refuses one that cannot hold them.
func (r *resolver) keepSecrets() error {
	if r.Plan == nil {
		return nil
	}
	plan, unconfined := r.Plan, r.Remote != nil || r.Plan.Backend == sandbox.None
	env := VariablesOf(plan.Env)
	if plan.Image != nil {
		env = r.Granted // some of an env file's are among the image's own
	}
	for i, grant := range r.Settings.Secrets {
		switch required := floor.IsLocked(r.Settings.Values("secret")[i]); {
		case r.Remote != nil:
			sent := slices.Contains(r.Remote.Variables, grant.Name)
			if !required || sent && !slices.Contains(grant.Hosts, r.Remote.Grant) {
				return fmt.Errorf("--secret %s cannot hold for a remote server, which is sent the real value of all that its --url and --header name: pass it with --env", grant)
			}
		case env[grant.Name] == "" && required:
		case env[grant.Name] == "":
			r.Warnings = append(r.Warnings, sandbox.Alert{Kind: sandbox.AlertGrantSkipped, Message: fmt.Sprintf(
				"the secret %s has no value, or is revoked: set it in the server's entry, or run `stockade secret set %[1]s`", grant.Name)})
		case unconfined:
			return fmt.Errorf("--secret %s needs a sandbox, or the server could read the real value: leave out --backend none, or pass it with --env", grant.Name)
		default:
			plan.Secrets = append(plan.Secrets, grant)
		}
	}
	for i, rule := range r.Settings.AllowRequest {
		reached := r.Remote != nil && rule.Binds(r.Remote.Grant) || r.Remote == nil && unconfined ||
			slices.ContainsFunc(plan.Net, func(g profiles.HostGrant) bool { return g.Host == profiles.Public || g.Names(rule.Host.Host) }) || rule.Host.Host == profiles.Localhost
		switch {
		case unconfined && (reached || !floor.IsLocked(r.Settings.Values("allow-request")[i])):
			return fmt.Errorf("--allow-request %q needs a sandbox, which a remote server and --backend none do without: take one of the two out", rule)
		case reached:
			plan.Requests = append(plan.Requests, rule)
		}
	}
	if len(plan.Requests) > 0 && slices.ContainsFunc(plan.Net, func(g profiles.HostGrant) bool { return g.Host == profiles.Public }) {
		r.Warnings = append(r.Warnings, sandbox.Alert{Kind: sandbox.AlertNetwork, Message: "with --net public, a server can get round --allow-request " +
			"by way of the host's address, though not with a --secret: grant hosts by name"})
	}
	r.warnOfWritableAuthorities()
	return nil
}

// warnOfWritableAuthorities is for the files by which we judge the host that gets a secret.
func (r *resolver) warnOfWritableAuthorities() {
	if len(r.Plan.Secrets) == 0 {
		return
	}
	env, writable := VariablesOf(r.Plan.Env), r.writable()
	for _, name := range profiles.CertificateVariables() {
		if env[name] != "" && program.Writable(env[name], r.Account.Home, writable) {
			r.Warnings = append(r.Warnings, sandbox.Alert{Kind: sandbox.AlertNetwork, Message: fmt.Sprintf(
				"the server can add an authority to %q, which %s names, and its holder could then pose as a secret's host: move it out of the writable folder", env[name], name)})
		}
	}
}
