package issuer

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/lestrrat-go/jwx/v3/jwk"

	"stockade/supervisor/internal/wellknown"
)

const fetchTimeout = 5 * time.Second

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
	var misnamed, failure error
	for _, address := range wellknown.Issuer(u) {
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
	client := &http.Client{Transport: secure{i.Network, strings.HasPrefix(i.URL, "http:")}}
	body, err := wellknown.Get(ctx, client, address, "application/json, application/jwk-set+json")
	if refused, ok := errors.AsType[*wellknown.StatusError](err); ok {
		err = fmt.Errorf("%q answered with status %d", address, refused.Code)
	} else if errors.Is(err, wellknown.ErrTooLarge) {
		err = fmt.Errorf("%q is larger than 1 MiB", address)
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
