package oauth

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"stockade/supervisor/internal/remote"
	"stockade/supervisor/internal/wellknown"
)

// An issuer is an authorization server's metadata. The SDK's own lookup refuses
// intranet addresses, and drops the device endpoint.
type issuer struct {
	oauthex.AuthServerMeta
	DeviceEndpoint string `json:"device_authorization_endpoint"`

	guessed bool // it has no metadata
}

// probe asks the server for a challenge, with requests that change nothing. The
// second is for HTTP+SSE.
func (g *guard) probe(ctx context.Context) (challenge, error) {
	for _, r := range []struct{ method, body string }{{http.MethodPost, `{"jsonrpc":"2.0","id":0,"method":"tools/list"}`}, {http.MethodGet, ""}} {
		req, _ := http.NewRequestWithContext(ctx, r.method, g.server.URL.String(), strings.NewReader(r.body)) // the URL has been parsed
		req.Header.Set("Accept", "application/json, text/event-stream")
		req.Header.Set("Content-Type", "application/json")
		res, err := g.reader().Do(req)
		if err != nil {
			return challenge{}, fmt.Errorf("the server cannot be reached: %w", plain(err))
		}
		_ = res.Body.Close()
		if res.StatusCode == http.StatusUnauthorized {
			return challengeOf(res), nil
		} else if res.StatusCode != http.StatusNotFound && res.StatusCode != http.StatusMethodNotAllowed {
			break
		}
	}
	return challenge{}, nil
}

// document reads the first of the addresses whose JSON is accepted. Many
// sites answer any path with a page, or with an error of their own.
func document[T any](ctx context.Context, g *guard, addresses []string, accept func(*T) bool) (*T, error) {
	var failed error
	for _, address := range slices.Compact(addresses) {
		var doc T
		body, err := wellknown.Get(ctx, g.reader(), address, "application/json")
		switch refused, answered := errors.AsType[*wellknown.StatusError](err); {
		case answered && (refused.Code >= 500 || refused.Code == http.StatusTooManyRequests):
			failed = fmt.Errorf("%w; try again later", err)
		case answered:
		case errors.Is(err, wellknown.ErrTooLarge):
			failed = err
		case err != nil:
			return nil, plain(err)
		case json.Unmarshal(body, &doc) == nil && accept(&doc):
			return &doc, nil
		}
	}
	return nil, failed
}

func origin(u *url.URL) string { return u.Scheme + "://" + u.Host }

func trimmedPath(u *url.URL) string { return strings.TrimSuffix(u.EscapedPath(), "/") }

// resource reads the server's metadata (RFC 9728). A server of revision
// 2025-03-26 has none, and names no issuer.
func (g *guard) resource(ctx context.Context, c challenge) (*oauthex.ProtectedResourceMetadata, error) {
	at := g.server.URL
	root := origin(at) + "/.well-known/oauth-protected-resource"
	addresses := []string{root + trimmedPath(at), root}
	if c.Metadata != "" {
		addresses = slices.Insert(addresses, 0, c.Metadata)
	}
	doc, err := document(ctx, g, addresses, func(m *oauthex.ProtectedResourceMetadata) bool { return m.Resource != "" })
	switch {
	case err != nil:
		return nil, fmt.Errorf("reading the server's OAuth metadata: %w", err)
	case doc == nil:
		return &oauthex.ProtectedResourceMetadata{Resource: origin(at) + trimmedPath(at)}, nil
	}
	return doc, nil
}

// covers reports whether a resource is the endpoint, or lies above it at its origin.
func covers(resource string, e *remote.Endpoint) bool {
	u, err := url.Parse(resource)
	return err == nil && len(resource) <= maxURL && e.SameOrigin(u) && strings.HasPrefix(trimmedPath(e.URL)+"/", trimmedPath(u)+"/")
}

// issuer reads an issuer's metadata (RFC 8414, or OpenID's), and returns nil if there is none.
func (g *guard) issuer(ctx context.Context, name string) (*issuer, error) {
	u, err := url.Parse(name)
	if err != nil || len(name) > maxURL || u.User != nil { // a person would take the user for the host
		return nil, errors.New("the server names an issuer whose address is not valid")
	}
	var impostor string
	doc, err := document(ctx, g, wellknown.Issuer(u), func(m *issuer) bool {
		if sameIssuer(m.Issuer, name) {
			return true
		}
		impostor = cmp.Or(impostor, m.Issuer)
		return false
	})
	if err != nil {
		return nil, fmt.Errorf("reading the issuer's metadata: %w", err)
	} else if doc == nil && impostor != "" {
		return nil, fmt.Errorf("the issuer %.200q calls itself %.200q; if you trust that one, name it with --oauth-issuer", name, impostor)
	}
	return doc, nil
}

// sameIssuer forgives a final slash, in which Google's two documents differ.
// Both spellings have their metadata at one address.
func sameIssuer(a, b string) bool { return strings.TrimSuffix(a, "/") == strings.TrimSuffix(b, "/") }

// guessIssuer has the addresses that revision 2025-03-26 gives a server with no metadata.
func guessIssuer(at string) *issuer {
	return &issuer{guessed: true, AuthServerMeta: oauthex.AuthServerMeta{
		Issuer: at, AuthorizationEndpoint: at + "/authorize", TokenEndpoint: at + "/token", RegistrationEndpoint: at + "/register",
		CodeChallengeMethodsSupported: []string{"S256"},
	}}
}
