package image

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

// The way from a digest to an image is ours, and goes by content alone. The library's
// lets a registry's Content-Type decide what a document is, and whether its digest is checked.

const maxNesting = 4 // documents: three indexes, and a manifest

// A repository fetches by digest.
type repository struct {
	name   name.Repository
	puller *remote.Puller
}

func sha256Of(content []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(content)) }

// manifest follows a document, and the indexes that it leads to, to the manifest for this machine.
func (r repository) manifest(ctx context.Context, digest string, content []byte) (*v1.Manifest, error) {
	for range maxNesting {
		var document struct {
			v1.Manifest
			Manifests []v1.Descriptor `json:"manifests"`
		}
		if got := sha256Of(content); got != digest {
			return nil, fmt.Errorf("%s came for %s", got, digest)
		} else if err := json.Unmarshal(content, &document); err != nil {
			return nil, err
		} else if document.Manifests == nil {
			return &document.Manifest, nil
		}
		ours := slices.IndexFunc(document.Manifests, func(d v1.Descriptor) bool {
			return d.Platform == nil || d.Platform.OS == "linux" && d.Platform.Architecture == runtime.GOARCH
		})
		if ours < 0 {
			return nil, errors.New("the image is not built for linux/" + runtime.GOARCH)
		}
		digest = document.Manifests[ours].Digest.String()
		found, err := r.puller.Get(ctx, r.name.Digest(digest))
		if err != nil {
			return nil, err
		}
		content = found.Manifest
	}
	return nil, errors.New("the image's indexes are nested too deeply")
}

func (r repository) config(ctx context.Context, d v1.Descriptor) (*v1.ConfigFile, error) {
	if d.Size <= 0 {
		return nil, errors.New("it has no configuration, and so is neither an OCI image nor one of Docker's schema 2")
	} else if d.Size > limits.config {
		return nil, fmt.Errorf("the image's configuration is over %d MiB", limits.config>>20)
	}
	blob := r.blob(ctx, d)
	content, err := blob.open()
	if err != nil {
		return nil, err
	}
	defer content.Close()
	var checked bytes.Buffer
	if err := blob.copy(&checked, content); err != nil {
		return nil, err
	}
	return v1.ParseConfigFile(&checked)
}

// blob goes by the digest alone: the addresses that a manifest can add are not followed.
func (r repository) blob(ctx context.Context, d v1.Descriptor) layer {
	return layer{d.Digest, d.Size, func() (io.ReadCloser, error) {
		blob, err := r.puller.Layer(context.WithValue(ctx, ofKnownSize{}, true), r.name.Digest(d.Digest.String()))
		if err != nil {
			return nil, err
		}
		return blob.Compressed()
	}}
}
