package image

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// fromEngine has the engine's own client save the image. That knows its
// contexts and sockets, and rootless Podman has none.
func fromEngine(ctx context.Context, job Job, scratch string) (*source, error) {
	wanted := job.Reference
	if tag, err := name.NewTag(wanted); err == nil && !strings.HasSuffix(wanted, ":"+tag.TagStr()) {
		wanted += ":" + tag.TagStr() // or it saves every tag
	}
	path := filepath.Join(scratch, "image.tar")
	var said strings.Builder
	save := exec.CommandContext(ctx, job.Engine, "image", "save", "--output", path, cmp.Or(job.Digest, wanted))
	if save.Stderr = &said; save.Run() != nil {
		return nil, fmt.Errorf("%q", strings.TrimSpace(said.String()))
	}
	image, err := tarball.Image(func() (io.ReadCloser, error) { return os.Open(path) }, nil)
	if err != nil {
		return nil, err
	}
	id, err := image.ConfigName()
	if err != nil {
		return nil, err
	} else if job.Digest != "" && id.String() != job.Digest {
		return nil, errors.New("it gave another image")
	}
	from := &source{digest: id.String(), local: true}
	if from.config, err = image.ConfigFile(); err != nil {
		return nil, err
	}
	for _, id := range from.config.RootFS.DiffIDs {
		saved, err := image.LayerByDiffID(id)
		if err != nil {
			return nil, err
		}
		from.layers = append(from.layers, layer{digest: id, open: saved.Uncompressed})
	}
	return from, nil
}

// verifySaved reads the engine's layers once, as a download does a registry's.
func (s *source) verifySaved(ctx context.Context) error {
	left := limits.bytes
	for _, l := range s.layers {
		content, err := l.open()
		if err != nil {
			return damaged(err)
		}
		got, size, err := v1.SHA256(io.LimitReader(content, left+1))
		_ = content.Close()
		switch left -= size; {
		case ctx.Err() != nil:
			return ctx.Err()
		case left < 0:
			return tooLarge()
		case err != nil:
			return damaged(err)
		case got != l.digest:
			return damaged(fmt.Errorf("the engine gave %s for the layer %s", got, l.digest))
		}
	}
	return nil
}
