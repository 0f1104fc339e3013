package profiles

import (
	"slices"
	"strings"
)

// A token is one of a profile's [server] tokens: where its server sends a variable.
// It changes no start. It is what `wrap` makes a --secret of.
type token struct {
	Name string   `toml:"name"`
	To   []string `toml:"to"`
	// ToFrom are places as in net_from. A host there that is not one of To, or below one, replaces them all.
	ToFrom []string `toml:"to_from"`
	In     []string `toml:"in"`
	// Proven is set once scripts/try-real has seen the server work with a placeholder.
	Proven bool `toml:"proven"`
}

// ProvenTokens returns the secrets that are known to work, by the profile that [Profile] chooses.
func ProvenTokens(choice string, launch Launch) (grants []SecretGrant) {
	p, _ := choose(choice, launch) // Profile reports the error
	if p == nil {
		return nil
	}
	for _, t := range p.server.Tokens {
		if g, ok := t.grant(launch); ok && t.Proven {
			grants = append(grants, g)
		}
	}
	return grants
}

func (t token) grant(l Launch) (SecretGrant, bool) {
	own, elsewhere := []string{}, false
	for _, value := range l.at(t.ToFrom) {
		if !strings.Contains(value, "://") {
			value = "https://" + value
		}
		hosts := HostsIn(value)
		if len(hosts) != 1 {
			return SecretGrant{}, false
		}
		if host, _ := parseOneHost(hosts[0].String()); host.Host != Localhost && !strings.HasPrefix(strings.ToLower(value), "https:") {
			return SecretGrant{}, false
		}
		own = append(own, hosts[0].String())
		elsewhere = elsewhere || !slices.ContainsFunc(t.To, func(usual string) bool { return strings.HasSuffix("."+hosts[0].String(), "."+usual) })
	}
	if !elsewhere {
		own = slices.Concat(t.To, own)
	}
	g, err := parseSecretGrant(t.Name + "=" + strings.Join(slices.Concat(own, t.In), ","))
	return g, err == nil
}
