// Package issuer verifies the JWT access tokens of one OAuth authorization
// server, and keeps up with its keys.
package issuer

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lestrrat-go/jwx/v3/jwk"
	"golang.org/x/time/rate"
)

const (
	// Keys are fetched every refreshEvery, so that a withdrawn one stops working.
	// They last through an outage, until they are maxKeyAge old.
	refreshEvery = 5 * time.Minute
	maxKeyAge    = time.Hour
	// Anybody can send a token that names an unknown key, and so cause a fetch.
	refetchBurst, RefetchEvery = 3, 10 * time.Second
)

// ErrUnavailable means that a token could not be judged, for want of keys.
var ErrUnavailable = errors.New("the issuer's keys cannot be fetched")

// An Issuer is an authorization server that the user trusts.
type Issuer struct {
	URL string
	// Network is the way to it. Set it before the first fetch.
	Network http.RoundTripper

	keys atomic.Pointer[keys]

	fetching  sync.Mutex
	refetches *rate.Limiter
	failure   error // of the latest fetch
}

type keys struct {
	set     jwk.Set
	fetched time.Time // by the wall clock, which goes on while a laptop sleeps
}

func (k *keys) usable() bool { return k != nil && time.Since(k.fetched) < maxKeyAge }

// New checks an issuer's identifier, and fetches nothing.
func New(identifier string) (*Issuer, error) {
	u, err := url.Parse(identifier)
	switch {
	case err != nil || u.Host == "" || u.User != nil || strings.ContainsAny(identifier, "?# ") || len(identifier) > 1024:
		return nil, errors.New("--issuer is a URL with no user, query or fragment, such as https://login.example.com")
	case u.Scheme != "https" && !isLoopbackHTTP(u):
		return nil, errors.New("--issuer must be https, unless it is on this machine's loopback")
	}
	return &Issuer{URL: identifier, Network: http.DefaultTransport, refetches: rate.NewLimiter(rate.Every(RefetchEvery), refetchBurst)}, nil
}

func isLoopbackHTTP(u *url.URL) bool {
	ip, err := netip.ParseAddr(u.Hostname())
	return u.Scheme == "http" && (err == nil && ip.IsLoopback() || u.Hostname() == "localhost")
}

// Refresh fetches the keys now. If that fails, the earlier ones stay.
func (i *Issuer) Refresh(ctx context.Context) error {
	i.fetching.Lock()
	defer i.fetching.Unlock()
	return i.refresh(ctx)
}

func (i *Issuer) refresh(ctx context.Context) error {
	var set jwk.Set
	if set, i.failure = i.fetchKeys(ctx); i.failure == nil {
		i.keys.Store(&keys{set, time.Now().Round(0)})
	}
	return i.failure
}

// Follow keeps the keys fresh until ctx ends.
func (i *Issuer) Follow(ctx context.Context, warn func(error)) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(refreshEvery):
		}
		if err := i.Refresh(ctx); err != nil && ctx.Err() == nil {
			warn(err)
		}
	}
}

// newerThan fetches the keys, unless another request just has or the limit is reached.
func (i *Issuer) newerThan(tried *keys) (*keys, error) {
	i.fetching.Lock()
	defer i.fetching.Unlock()
	if i.keys.Load() == tried && i.refetches.Allow() {
		_ = i.refresh(context.Background()) // others wait for it too, so no one client can cancel it
	}
	current := i.keys.Load()
	switch {
	case i.failure != nil:
		return nil, fmt.Errorf("%w: %w", ErrUnavailable, i.failure)
	case !current.usable():
		return nil, ErrUnavailable
	}
	return current, nil
}
