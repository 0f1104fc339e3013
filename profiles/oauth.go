package profiles

import (
	"errors"
	"net/url"
	"slices"
	"strings"
)

// OAuth holds the settings of a remote server's login. Most servers need none.
type OAuth struct {
	ClientID  string
	SecretEnv string // the name of the variable or the stored secret that holds the client's secret
	Callback  string
	Scopes    []string
	Issuer    string
	Resource  string
	Params    []string // NAME=VALUE
}

// NoResource is the value of --oauth-resource for an issuer that rejects one.
const NoResource = "none"

// ValidScope reports whether s is one scope, by RFC 6749, section 3.3. Such a
// scope needs no escape in a challenge.
func ValidScope(s string) bool {
	return s != "" && !strings.ContainsFunc(s, func(r rune) bool { return r <= ' ' || r > '~' || r == '"' || r == '\\' })
}

func oauthScope(s string) (string, error) {
	if !ValidScope(s) {
		return "", errors.New("give one scope, with no space or quote, and repeat the setting for more")
	}
	return s, nil
}

func oauthAddress(s string) (string, error) {
	if u, err := url.Parse(s); err != nil || !SecureURL(u) || u.User != nil || strings.ContainsAny(s, "?#") {
		return "", errors.New("give an https URL, or an http URL on this machine, with no query")
	}
	return s, nil
}

func oauthParam(s string) (string, error) {
	own := []string{"response_type", "response_mode", "client_id", "client_secret", "redirect_uri", "scope", "state", "resource", "code_challenge", "code_challenge_method"}
	if name, _, found := strings.Cut(s, "="); !found || name == "" {
		return "", errors.New("give a name and a value, as in access_type=offline")
	} else if slices.Contains(own, name) {
		return "", errors.New("stockade sets that parameter itself")
	}
	return text(s)
}
