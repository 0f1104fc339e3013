package supervisor

import (
	"fmt"
	"net/http"
	"net/url"
)

// A sampler sends the key to the configured endpoint, and nothing anywhere else.
type sampler struct{ endpoint, key string }

func (s sampler) RoundTrip(req *http.Request) (*http.Response, error) {
	if u, err := url.Parse(s.endpoint); err != nil || u.Scheme != req.URL.Scheme || u.Host != req.URL.Host {
		return nil, fmt.Errorf("%s is not the sampling endpoint", req.URL.Host)
	}
	if s.key != "" {
		req = req.Clone(req.Context())
		req.Header.Set("Authorization", "Bearer "+s.key)
	}
	return http.DefaultTransport.RoundTrip(req)
}
