package issuer

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/lestrrat-go/jwx/v3/jwk"
)

const (
	fetchTimeout = 5 * time.Second
	maxDocument  = 1 << 20
)

// ErrMisnamed means that the issuer goes by another identifier, which its
// tokens will have too.
var ErrMisnamed = errors.New("its metadata names another issuer")

func (i *Issuer) fetchKeys(ctx context.Context) (jwk.Set, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	address, err := i.discover(ctx)
	if err != nil {
		return nil, err
	}
	body, err := i.get(ctx, address)
	if err != nil {
		return nil, err
	}
	set, err := jwk.Parse(body, jwk.WithIgnoreParseError(true)) // one odd key spoils no other
	if err != nil {
		return nil, fmt.Errorf("%q is not a set of keys", address)
	}
	return set, nil
}

// discover returns the address of the keys, from the metadata of RFC 8414 or of OpenID.
func (i *Issuer) discover(ctx context.Context) (string, error) {
	u, _ := url.Parse(i.URL) // New has checked it
	origin, path := u.Scheme+"://"+u.Host, strings.TrimSuffix(u.EscapedPath(), "/")
	var misnamed, failure error
	for _, address := range slices.Compact([]string{
		origin + "/.well-known/oauth-authorization-server" + path,
		origin + "/.well-known/openid-configuration" + path,
		origin + path + "/.well-known/openid-configuration",
	}) {
		var metadata struct {
			Issuer string `json:"issuer"`
			Keys   string `json:"jwks_uri"`
		}
		switch body, err := i.get(ctx, address); {
		case err != nil:
			failure = err
		case json.Unmarshal(body, &metadata) != nil || metadata.Issuer == "" || metadata.Keys == "":
			failure = fmt.Errorf("%q is not metadata with an issuer and a jwks_uri", address)
		case metadata.Issuer != i.URL:
			misnamed = fmt.Errorf("%w, %.200q; --issuer must be the same to the letter", ErrMisnamed, metadata.Issuer)
		default:
			return metadata.Keys, nil
		}
	}
	return "", cmp.Or(misnamed, failure)
}

func (i *Issuer) get(ctx context.Context, address string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", "application/json, application/jwk-set+json")
	client := http.Client{Transport: secure{i.Network, strings.HasPrefix(i.URL, "http:")}}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%q answered with status %d", address, response.StatusCode)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxDocument+1))
	if len(body) > maxDocument {
		return nil, fmt.Errorf("%q is larger than 1 MiB", address)
	}
	return body, err
}

// secure keeps every request on HTTPS, redirects included. Only an issuer that
// is itself plain may use plain HTTP, and only on loopback.
type secure struct {
	next  http.RoundTripper
	plain bool
}

func (s secure) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Scheme == "https" || s.plain && isLoopbackHTTP(r.URL) {
		return s.next.RoundTrip(r)
	}
	return nil, errors.New("keys and metadata must come over https")
}
