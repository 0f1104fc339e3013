package image

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"golang.org/x/net/http/httpproxy"

	"stockade/profiles"
)

// fromRegistry returns a [Failure] only if the registry did not give a manifest.
func fromRegistry(ctx context.Context, job Job) (*source, error) {
	ref, err := name.ParseReference(job.Reference)
	if err != nil {
		return nil, err
	} else if job.Digest != "" {
		ref = ref.Context().Digest(job.Digest)
	}
	client, err := transportTo(ref.Context().RegistryStr())
	if err != nil {
		return nil, err
	}
	puller, err := remote.NewPuller(remote.WithTransport(client), remote.WithAuthFromKeychain(keychain{}), remote.WithUserAgent("stockade"))
	if err != nil {
		return nil, err
	}
	found, err := puller.Get(ctx, ref)
	if err != nil {
		return nil, &Failure{whyNot(err), err}
	}
	from, repo := &source{digest: sha256Of(found.Manifest)}, repository{ref.Context(), puller}
	if pinned, ok := ref.(name.Digest); ok {
		from.digest = pinned.DigestStr()
	}
	manifest, err := repo.manifest(ctx, from.digest, found.Manifest)
	if err != nil {
		return nil, err
	}
	for _, l := range manifest.Layers {
		from.layers = append(from.layers, repo.blob(ctx, l))
	}
	from.config, err = repo.config(ctx, manifest.Config)
	return from, err
}

func whyNot(err error) string {
	answer, answered := errors.AsType[*transport.Error](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, large := errors.AsType[*http.MaxBytesError](err)
	switch {
	case large:
		return fmt.Sprintf("the image's manifest is over %d MiB", limits.config>>20)
	case untrusted:
		return "the registry's certificate is not trusted"
	case !answered:
		return "the registry could not be asked"
	case answer.StatusCode == http.StatusNotFound:
		return "the registry has no such image"
	case answer.StatusCode == http.StatusUnauthorized, answer.StatusCode == http.StatusForbidden:
		return "the registry has no such image, or wants a `docker login` or `podman login`"
	}
	return fmt.Sprintf("the registry answered with status %d", answer.StatusCode)
}

const maxRedirects = 10

// A guard bounds what a registry can have us do. The library would use plain HTTP for private
// addresses and wherever it is redirected, follow redirects without end, and parse 100 MiB of JSON.
type guard struct {
	http.RoundTripper
	onLoopback bool // the registry is
}

// ofKnownSize marks the context of a request whose reader has its own limit.
type ofKnownSize struct{}

func (g guard) RoundTrip(r *http.Request) (*http.Response, error) {
	redirects := 0
	for via := r; via.Response != nil; via = via.Response.Request {
		redirects++
	}
	if redirects > maxRedirects {
		return nil, fmt.Errorf("over %d redirects", maxRedirects)
	} else if !profiles.SecureURL(r.URL) || r.URL.Scheme != "https" && !g.onLoopback {
		return nil, errors.New("only a registry on loopback may use plain HTTP")
	}
	answer, err := g.RoundTripper.RoundTrip(r)
	if err == nil && r.Context().Value(ofKnownSize{}) == nil {
		answer.Body = http.MaxBytesReader(nil, answer.Body, limits.config)
	}
	return answer, err
}

// transportTo adds to the system's CAs those that Docker and Podman keep for a registry.
func transportTo(registry string) (http.RoundTripper, error) {
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, err
	}
	config, _ := os.UserConfigDir() // HOME is set
	for _, dir := range []string{"/etc/docker", "/etc/containers", config + "/docker", config + "/containers"} {
		dir = filepath.Join(dir, "certs.d", registry)
		entries, _ := os.ReadDir(dir) // few registries have one
		for _, e := range entries {
			if filepath.Ext(e.Name()) != ".crt" {
				continue
			}
			if pem, err := os.ReadFile(filepath.Join(dir, e.Name())); err == nil {
				roots.AppendCertsFromPEM(pem)
			}
		}
	}
	t := remote.DefaultTransport.(*http.Transport).Clone()
	t.TLSClientConfig, t.ResponseHeaderTimeout = &tls.Config{RootCAs: roots}, time.Minute
	proxy := httpproxy.FromEnvironment().ProxyFunc() // net/http keeps what it read first, before the job's variables were ours
	t.Proxy = func(r *http.Request) (*url.URL, error) { return proxy(r.URL) }
	return guard{t, profiles.SecureURL(&url.URL{Scheme: "http", Host: registry})}, nil
}
