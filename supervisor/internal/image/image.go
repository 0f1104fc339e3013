// Package image pulls a container image and unpacks it, without root or an engine.
//
// An image is hostile input. Each layer is saved and checked against its digest
// before any of it is unpacked, and vetted entry by entry while it is.
package image

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"stockade/supervisor/internal/fetch/trees"
)

// A Job is one pull.
type Job struct {
	Reference string
	// Digest, if set, is the one image to take: a registry's digest, or else an engine's id.
	Digest string
	// Engine is the docker or podman to ask for an image that no registry has, if any.
	Engine     string
	NoRegistry bool
	NoEngine   bool
	// Env is what the engine and credential helpers would have had.
	Env []string
}

// KeepTo has the job ask only where a locked image came from.
func (j *Job) KeepTo(locked *trees.Image) { j.NoRegistry, j.NoEngine = locked.Local, !locked.Local }

// A Failure is a cause in our own words. What it wraps may quote an image or a registry.
type Failure struct {
	Cause string
	Err   error
}

func (f *Failure) Error() string { return fmt.Sprintf("%s: %v", f.Cause, f.Err) }

func (f *Failure) Unwrap() error { return f.Err }

// Names returns a reference's repository in full, as in docker.io/library/node, and its tag.
func Names(reference string) (repository, tag string, err error) {
	tagged, _, pinned := strings.Cut(reference, "@")
	_, err = name.ParseReference(reference)
	ref, tagErr := name.NewTag(tagged)
	if err != nil || tagErr != nil {
		return "", "", fmt.Errorf("%q is not the name of an image", reference)
	}
	if repository, tag = ref.Context().Name(), ref.TagStr(); pinned && !strings.HasSuffix(tagged, ":"+tag) {
		tag = ""
	}
	if rest, onHub := strings.CutPrefix(repository, name.DefaultRegistry+"/"); onHub {
		repository = "docker.io/" + rest
	}
	return repository, tag, nil
}

// A source is an image that has been found.
type source struct {
	digest string
	config *v1.ConfigFile
	layers []layer
	local  bool
}

type layer struct {
	digest v1.Hash // of the bytes that open gives
	size   int64
	open   func() (io.ReadCloser, error)
}

// Pull fills an empty tree. It takes the layers and files that it can from other trees.
// It reads the environment, so the caller makes [Job.Env] its own.
func Pull(ctx context.Context, job Job, tree *trees.Tree, others []*trees.Tree, log io.Writer) error {
	scratch, err := tree.Scratch()
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	from, err := find(ctx, job, scratch, log)
	if err == nil {
		err = from.check()
	}
	if err == nil && from.local {
		err = from.verifySaved(ctx)
	}
	if err != nil {
		return err
	}
	c := from.config.Config
	tree.Digest, tree.Image = from.digest, &trees.Image{
		Local: from.local, Entrypoint: c.Entrypoint, Cmd: c.Cmd, Env: c.Env, WorkingDir: c.WorkingDir, User: c.User,
	}
	for _, id := range from.config.RootFS.DiffIDs {
		tree.Image.Layers = append(tree.Image.Layers, id.String())
	}
	if err := from.unpack(ctx, tree, others, log); err != nil {
		return err
	}
	for _, other := range others {
		if slices.ContainsFunc(other.Image.Layers, func(id string) bool { return slices.Contains(tree.Image.Layers, id) }) {
			share(tree.Files, other.Files)
		}
	}
	return nil
}

func find(ctx context.Context, job Job, scratch string, log io.Writer) (*source, error) {
	absent := &Failure{Cause: "no registry is asked for this image", Err: errors.New("its line or its lock says so")}
	if !job.NoRegistry {
		from, err := fromRegistry(ctx, job)
		if failure, ok := errors.AsType[*Failure](err); !ok || ctx.Err() != nil {
			return from, err
		} else if absent = failure; job.NoEngine || strings.Contains(job.Reference, "@") {
			return nil, err // an engine cannot show that it has a registry's digest
		}
	}
	if job.Engine == "" {
		return nil, &Failure{absent.Cause + ", and there is no local engine to read it from", absent.Err}
	}
	engine := filepath.Base(job.Engine)
	fmt.Fprintf(log, "%s; asking %s for it\n", absent.Cause, engine)
	from, err := fromEngine(ctx, job, scratch)
	if err != nil {
		return nil, &Failure{absent.Cause + ", and the local engine did not give it", fmt.Errorf("%w; %s: %w", absent.Err, engine, err)}
	}
	return from, nil
}

// check refuses what the manifest and the configuration already show.
func (s *source) check() error {
	var size int64
	for _, l := range s.layers {
		if size += min(l.size, limits.bytes+1); l.size < 0 || size > limits.bytes {
			return tooLarge()
		}
	}
	switch c := s.config; {
	case len(s.layers) > limits.layers:
		return &Failure{fmt.Sprintf("the image has over %d layers", limits.layers), fmt.Errorf("it has %d", len(s.layers))}
	case len(s.layers) != len(c.RootFS.DiffIDs):
		return damaged(errors.New("its manifest and its configuration list different layers"))
	case cmp.Or(c.OS, "linux") != "linux" || cmp.Or(c.Architecture, runtime.GOARCH) != runtime.GOARCH:
		return &Failure{"the image is not built for linux/" + runtime.GOARCH, fmt.Errorf("it is for %q", c.OS+"/"+c.Architecture)}
	}
	return nil
}

func damaged(err error) error { return &Failure{"the image is damaged, or unsafe to unpack", err} }
