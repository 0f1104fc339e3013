package oauth

import (
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"stockade/internal/files"
	"stockade/profiles"
)

// Bounds on what a server can have us store and show.
const (
	maxScopes    = 200
	maxScope     = 200
	maxURL       = 2048
	maxChallenge = 32 << 10
)

// A challenge is what a server demands in WWW-Authenticate. Supervisors store
// it, because a server may demand nothing until one of its tools is called.
type challenge struct {
	Version  int      `json:"version"`
	Endpoint string   `json:"endpoint"`
	Metadata string   `json:"resource_metadata,omitempty"`
	Scopes   []string `json:"scopes,omitempty"`

	lacksScope bool
	why        string // in the server's words
}

func challengeOf(res *http.Response) challenge {
	for _, header := range res.Header.Values("WWW-Authenticate") {
		// The parser refuses an empty value, as in realm="", which servers do send.
		header = strings.ReplaceAll(header[:min(len(header), maxChallenge)], `=""`, `=" "`)
		all, _ := oauthex.ParseWWWAuthenticate([]string{header}) // without one, the well-known addresses are tried
		for _, c := range all {
			if metadata := strings.TrimSpace(c.Params["resource_metadata"]); c.Scheme == "bearer" && len(metadata) <= maxURL {
				return challenge{
					Metadata: metadata, Scopes: union(strings.Fields(c.Params["scope"])),
					lacksScope: c.Params["error"] == "insufficient_scope", why: c.Params["error_description"],
				}
			}
		}
	}
	return challenge{}
}

// withoutSecrets is what may be stored and shown: the address of a server's metadata repeats any key in its own.
func (c challenge) withoutSecrets(secrets []string) challenge {
	holdsOne := func(text string) bool { return mask(text, secrets) != text }
	if holdsOne(c.Metadata) {
		c.Metadata = ""
	}
	c.Scopes = slices.DeleteFunc(slices.Clone(c.Scopes), holdsOne)
	return c
}

// union keeps the order, and only what RFC 6749 allows as a scope.
func union(lists ...[]string) []string {
	all := []string{}
	for _, scope := range slices.Concat(lists...) {
		if profiles.ValidScope(scope) && len(scope) <= maxScope && len(all) < maxScopes && !slices.Contains(all, scope) {
			all = append(all, scope)
		}
	}
	return all
}

func without(scopes, others []string) []string {
	return slices.DeleteFunc(slices.Clone(scopes), func(s string) bool { return slices.Contains(others, s) })
}

func (a *Account) challengePath() string { return filepath.Join(a.dir, a.name+".json") }

// challenge returns what the endpoint has demanded since the last login. One
// that is lost or damaged comes again with the next request.
func (a *Account) challenge(endpoint string) challenge {
	var c challenge
	data, _ := files.ReadRegular(os.OpenFile, a.challengePath(), 1<<20)
	if json.Unmarshal(data, &c) != nil || c.Version != version || c.Endpoint != endpoint {
		return challenge{}
	}
	return c
}

func (a *Account) note(endpoint string, c challenge) error {
	old := a.challenge(endpoint)
	c = challenge{Version: version, Endpoint: endpoint, Metadata: cmp.Or(c.Metadata, old.Metadata), Scopes: union(old.Scopes, c.Scopes)}
	if old.Version != 0 && c.Metadata == old.Metadata && slices.Equal(c.Scopes, old.Scopes) {
		return nil
	}
	if err := os.MkdirAll(a.dir, 0o700); err != nil {
		return err
	}
	data, _ := json.Marshal(c) // it has only strings
	return files.Replace(a.challengePath(), data, 0o600)
}

func (a *Account) dropChallenge() error {
	if err := os.Remove(a.challengePath()); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
