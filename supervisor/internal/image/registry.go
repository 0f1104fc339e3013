package image

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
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
	puller, err := remote.NewPuller(remote.WithTransport(client), remote.WithAuthFromKeychain(keychain{}),
		remote.WithPlatform(v1.Platform{OS: "linux", Architecture: runtime.GOARCH}), remote.WithUserAgent("stockade"))
	if err != nil {
		return nil, err
	}
	found, err := puller.Get(ctx, ref)
	if err != nil {
		return nil, &Failure{whyNot(err), err}
	}
	image, err := found.Image()
	if err != nil {
		return nil, fmt.Errorf("finding the image for linux/%s: %w", runtime.GOARCH, err)
	}
	manifest, err := image.Manifest()
	if err != nil {
		return nil, err
	} else if size := manifest.Config.Size; size < 0 || size > limits.config {
		return nil, fmt.Errorf("the image's configuration is over %d MiB", limits.config>>20)
	}
	config, err := image.RawConfigFile() // which checks its digest
	if err != nil {
		return nil, err
	}
	from := &source{digest: found.Digest.String()}
	for _, l := range manifest.Layers {
		// By digest alone: the addresses that a manifest can add are not followed.
		from.layers = append(from.layers, layer{l.Digest, l.Size, func() (io.ReadCloser, error) {
			blob, err := puller.Layer(ctx, ref.Context().Digest(l.Digest.String()))
			if err != nil {
				return nil, err
			}
			return blob.Compressed()
		}})
	}
	from.config, err = v1.ParseConfigFile(bytes.NewReader(config))
	return from, err
}

func whyNot(err error) string {
	answer, answered := errors.AsType[*transport.Error](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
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

// secure refuses plain HTTP but on loopback. The library would also use it for
// private addresses, and wherever a registry redirects.
type secure struct{ http.RoundTripper }

func (s secure) RoundTrip(r *http.Request) (*http.Response, error) {
	if !profiles.SecureURL(r.URL) {
		return nil, errors.New("only a registry on loopback may use plain HTTP")
	}
	return s.RoundTripper.RoundTrip(r)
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
	return secure{t}, nil
}
