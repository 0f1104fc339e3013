package supervisor

import (
	"fmt"
	"net/http"
	"net/url"

	"stockade/supervisor/internal/remote"
	"stockade/supervisor/internal/spec"
)

// A sampler sends the key to the configured endpoint, and nothing anywhere else.
type sampler struct {
	endpoint, key string
	route         http.RoundTripper
}

func (l *launch) sampler() sampler {
	s := sampler{l.spec.Settings.SamplingURL, l.inputs.Host[l.spec.Settings.SamplingKey], http.DefaultTransport}
	if proxy := l.spec.Floor.Sources().ProxyVariables(); proxy != nil && s.endpoint != "" {
		s.route, _ = remote.NewTransport(spec.VariablesOf(proxy)) // only CA files can fail it
	}
	return s
}

func (s sampler) RoundTrip(req *http.Request) (*http.Response, error) {
	if u, err := url.Parse(s.endpoint); err != nil || u.Scheme != req.URL.Scheme || u.Host != req.URL.Host {
		return nil, fmt.Errorf("%s is not the sampling endpoint", req.URL.Host)
	}
	if s.key != "" {
		req = req.Clone(req.Context())
		req.Header.Set("Authorization", "Bearer "+s.key)
	}
	return s.route.RoundTrip(req)
}
