package streamable

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"stockade/profiles"
)

// Anonymous is the principal of every request when no token is asked for.
const Anonymous = "anonymous"

const minToken = 16

// Tokens maps a token's digest to its name. Looking up a digest takes a time
// that says nothing about the token.
type Tokens map[[sha256.Size]byte]string

// ParseTokens reads lines of a name and a token. Its errors quote neither,
// since the two may have been swapped.
func ParseTokens(text string) (Tokens, error) {
	tokens := Tokens{}
	for i, line := range strings.Split(strings.TrimPrefix(text, "\ufeff"), "\n") {
		fields := strings.Fields(line)
		if len(fields) > 2 && strings.HasPrefix(fields[2], "#") {
			fields = fields[:2]
		}
		if len(fields) == 0 || strings.HasPrefix(fields[0], "#") {
			continue
		}
		if err := tokens.add(fields); err != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		}
	}
	if len(tokens) == 0 {
		return nil, errors.New("it holds no token; write a line of a name, a space and a token")
	}
	return tokens, nil
}

func (t Tokens) add(fields []string) error {
	if len(fields) != 2 {
		return errors.New("write a name, a space and a token")
	}
	name, token := fields[0], fields[1]
	digest := sha256.Sum256([]byte(token))
	switch {
	case !profiles.ValidName(name) || name == Anonymous:
		return fmt.Errorf("a name is up to 32 lower-case letters, digits and hyphens, and not %q", Anonymous)
	case len(token) < minToken || !isPlain(token) || strings.ContainsAny(token, `"'`):
		return fmt.Errorf("a token is at least %d ASCII characters without quotes; `openssl rand -hex 32` makes one", minToken)
	case t[digest] != "":
		return errors.New("an earlier line has the same token; give each its own")
	}
	t[digest] = name
	return nil
}

// name returns a token's name, or "".
func (t Tokens) name(token string) string { return t[sha256.Sum256([]byte(token))] }

func bearer(header http.Header) string {
	scheme, token, _ := strings.Cut(header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}

// Listen binds a loopback address, and no other.
func Listen(address string) (net.Listener, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil || !isLoopback(host) {
		return nil, fmt.Errorf("%q is not a loopback address with a port, such as 127.0.0.1:8080", address)
	}
	if strings.EqualFold(host, "localhost") {
		host = "127.0.0.1" // whatever the resolver thinks
	}
	return net.Listen("tcp", net.JoinHostPort(host, port))
}

func isLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return err == nil && ip.IsLoopback() || strings.EqualFold(host, "localhost")
}

// isLocal turns away web pages. One that has rebound its own name to this
// machine shows in Host, and any other in Origin. The audience's host is the
// user's own, that of a proxy.
func (x *request) isLocal() bool {
	for _, origin := range x.Header.Values("Origin") {
		if u, err := url.Parse(origin); err != nil || !isLoopback(u.Hostname()) {
			return false
		}
	}
	_, proxied := x.server.Resource.isAt(x.Host)
	return proxied || isLoopback((&url.URL{Host: x.Host}).Hostname())
}
