// Package wellknown fetches OAuth's metadata. Whom to ask, and what to believe, is its caller's to say.
package wellknown

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// MaxSize bounds a document.
const MaxSize = 1 << 20

// ErrTooLarge is for one past that.
var ErrTooLarge = errors.New("more than 1 MiB")

// Issuer returns where an issuer's metadata may be, by RFC 8414 and by OpenID, in the order to try.
func Issuer(u *url.URL) []string {
	const rfc8414, openID = "/.well-known/oauth-authorization-server", "/.well-known/openid-configuration"
	origin, path := u.Scheme+"://"+u.Host, strings.TrimSuffix(u.EscapedPath(), "/")
	return slices.Compact([]string{origin + rfc8414 + path, origin + openID + path, origin + path + openID})
}

// A StatusError is any answer but 200.
type StatusError struct {
	Host string
	Code int
}

func (e *StatusError) Error() string { return fmt.Sprintf("%s answered %d", e.Host, e.Code) }

// Get returns a document of the media types to accept.
func Get(ctx context.Context, client *http.Client, address, accept string) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil { // which quotes it, and it can hold a key
		return nil, errors.New("its address is not valid")
	}
	req.Header.Set("Accept", accept)
	res, err := client.Do(req)
	if err != nil {
		return nil, err
	}
	defer res.Body.Close()
	if res.StatusCode != http.StatusOK {
		return nil, &StatusError{req.URL.Host, res.StatusCode}
	}
	body, err := io.ReadAll(io.LimitReader(res.Body, MaxSize+1))
	if len(body) > MaxSize {
		return nil, fmt.Errorf("%s sent %w", req.URL.Host, ErrTooLarge)
	}
	return body, err
}
