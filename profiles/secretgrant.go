package profiles

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
)

// MinSecret is the length of the shortest value that gets a placeholder. A
// shorter one would be found, and replaced, in answers that do not echo it.
const MinSecret = 8

// Stored begins a value of --env that names one of `stockade secret`.
const Stored = "stored:"

// A SecretGrant is one value of --secret: the server's variable holds a
// placeholder, which is swapped for the real value on the way to these hosts.
type SecretGrant struct {
	Name   string
	Hosts  []HostGrant // exact names, or localhost
	Places []Place     // at least one
}

// A Place is where a request carries a secret.
type Place struct {
	Kind string // InHeader, InQuery or InForm
	Name string // a header's is in lower case
}

// The kinds of [Place].
const (
	InHeader = "header"
	InQuery  = "query"
	InForm   = "form"
)

var defaultPlace = Place{InHeader, "authorization"}

// String returns the grant as --secret takes it.
func (g SecretGrant) String() string {
	var parts []string
	for _, host := range g.Hosts {
		parts = append(parts, host.String())
	}
	if !slices.Equal(g.Places, []Place{defaultPlace}) {
		for _, place := range g.Places {
			parts = append(parts, place.Kind+"="+place.Name)
		}
	}
	return g.Name + "=" + strings.Join(parts, ",")
}

// parseSecretGrant never quotes its text, where people will put the value by mistake.
func parseSecretGrant(s string) (SecretGrant, error) {
	const usage = "write NAME=HOST, as in GITHUB_TOKEN=api.github.com; the value stays in the variable, or in `stockade secret set`"
	name, rest, _ := strings.Cut(s, "=")
	if _, err := variableName(name); err != nil {
		return SecretGrant{}, errors.New(usage)
	}
	g := SecretGrant{Name: name}
	for part := range strings.SplitSeq(rest, ",") {
		part = strings.TrimSpace(part)
		if kind, field, isPlace := strings.Cut(part, "="); isPlace {
			place, err := parsePlace(strings.ToLower(kind), field)
			if err != nil {
				return SecretGrant{}, err
			}
			g.Places = appendNew(g.Places, place)
			continue
		}
		host, err := parseOneHost(part)
		switch {
		case errors.Is(err, errNotOneHost):
			return SecretGrant{}, err
		case err != nil, len(SecretsIn([]string{part})) > 0, !strings.Contains(host.Host, ".") && !strings.Contains(part, ":") && host.Host != Localhost:
			return SecretGrant{}, errors.New(usage)
		case host.Port == 80 && host.Host != Localhost:
			return SecretGrant{}, errors.New("a secret is not sent over plain HTTP, except to localhost")
		}
		g.Hosts = appendNew(g.Hosts, host)
	}
	if len(g.Hosts) == 0 {
		return SecretGrant{}, errors.New(usage)
	}
	if len(g.Places) == 0 {
		g.Places = []Place{defaultPlace}
	}
	return g, nil
}

func appendNew[T comparable](list []T, item T) []T {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

func parsePlace(kind, name string) (Place, error) {
	if kind != InHeader && kind != InQuery && kind != InForm || !madeOf(name, lower+upper+digits+"_.-") {
		return Place{}, errors.New("after the host, name the secret's place as header=NAME, query=NAME or form=NAME")
	}
	if kind == InHeader {
		name = strings.ToLower(name)
		if strings.HasPrefix(name, "content-") || slices.Contains([]string{"host", "connection", "upgrade", "transfer-encoding", "proxy-authorization"}, name) {
			return Place{}, fmt.Errorf("the header %s cannot carry a secret", name)
		}
	}
	return Place{kind, name}, nil
}

// isSecretGrant tells a value of --secret from the secret that it looks like.
func isSecretGrant(args []string, i int) bool {
	text, joined := strings.CutPrefix(args[i], "--secret=")
	if !joined && (i == 0 || args[i-1] != "--secret") {
		return false
	}
	_, err := parseSecretGrant(text)
	return err == nil
}

// Localhost is the one name of this machine's loopback in a [SecretGrant] or a [RequestRule].
const Localhost = "localhost"

var errNotOneHost = errors.New("name each host exactly: a wildcard, an address or public will not do")

func parseOneHost(s string) (HostGrant, error) {
	g, err := parseHostGrant(s)
	switch {
	case err != nil:
		return HostGrant{}, err
	case g.Host == "127.0.0.1", g.Host == "::1":
		g.Host = Localhost
	case g.Host == Public, g.Host[0] == '*', strings.Contains(g.Host, ":"), madeOf(g.Host, digits+"."):
		return HostGrant{}, errNotOneHost
	}
	return g, nil
}

var tokenPrefixes = sync.OnceValue(TokenPrefixes.Entries)

// TokenPrefix returns the well-known beginning of a token, such as "ghp_", or "".
func TokenPrefix(value string) (prefix string) {
	for _, known := range tokenPrefixes() {
		if strings.HasPrefix(value, known) && len(known) > len(prefix) && len(value)-len(known) >= MinSecret {
			prefix = known
		}
	}
	return prefix
}
