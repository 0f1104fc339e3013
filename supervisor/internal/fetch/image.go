package fetch

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"stockade/supervisor/internal/fetch/launcher"
	"stockade/supervisor/internal/fetch/trees"
	"stockade/supervisor/internal/floor"
	"stockade/supervisor/internal/image"
	"stockade/supervisor/internal/program"
)

// pull returns the job for a line's image, and a digest of the settings that could give another.
func (f *Fetcher) pull(line *launcher.Line, like *trees.Record) (job *image.Job, source string, err error) {
	hostile, err := f.Hostile()
	if err != nil {
		return nil, "", err
	}
	// The engine and the credential helpers run outside any sandbox.
	req := withPath(line.Request)
	path := slices.DeleteFunc(filepath.SplitList(req.Getenv("PATH")), func(dir string) bool {
		return !filepath.IsAbs(dir) || program.Writable(dir, req.Home, hostile)
	})
	req.Env = slices.Concat(req.Env, f.Sources.ProxyVariables(), []string{"PATH=" + strings.Join(path, ":")})
	job = &image.Job{Reference: line.Specs[0].Text, NoRegistry: slices.Contains(line.Options, launcher.EngineOnly), Env: req.Env}
	if engine, err := program.Resolve(withArgv(req, req.Argv[0])); err == nil && !engine.LiesIn(hostile) {
		job.Engine = engine.Argv[0]
	}
	if like != nil {
		job.Digest = like.Digest
		job.KeepTo(like.Image)
	}
	settings := []string{filepath.Base(req.Argv[0])}
	for name := range strings.FieldsSeq("HTTPS_PROXY https_proxy SSL_CERT_FILE SSL_CERT_DIR XDG_CONFIG_HOME DOCKER_CONFIG DOCKER_HOST") {
		settings = append(settings, req.Getenv(name))
	}
	repository, tag, err := image.Names(job.Reference)
	if mirror := f.Sources.Registries["image"]; mirror != "" {
		job.Engine, settings = "", append(settings, mirror) // which may have had the image from anywhere
		if name, onHub := strings.CutPrefix(repository, floor.DockerHub); onHub {
			_, digest, _ := strings.Cut(job.Reference, "@")
			job.Reference = strings.TrimSuffix(strings.TrimSuffix(mirror+"/"+name+":"+tag, ":")+"@"+digest, "@")
		}
	}
	return job, fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%q", settings))), err
}

// pull runs in the worker.
func (o order) pull(ctx context.Context, tree *trees.Tree) error {
	for _, variable := range o.Pull.Env {
		name, value, _ := strings.Cut(variable, "=")
		_ = os.Setenv(name, value) // it refuses only what no program could have had
	}
	others := o.Store.Images()
	for _, other := range others {
		defer other.Close()
	}
	repository, _, _ := image.Names(o.Pull.Reference) // the caller has checked it
	fmt.Println("pulling", repository)
	return image.Pull(ctx, *o.Pull, tree, others, os.Stdout)
}

func describeImage(line *launcher.Line, record trees.Record) *Package {
	repository, tag, _ := image.Names(line.Specs[0].Text) // it was pulled by that name
	if record.Image.Local {
		return &Package{Version: tag, Image: line.Specs[0].Text + ", from the local engine", Digest: record.Digest}
	}
	return &Package{Name: "image:" + repository, Version: tag, Image: strings.TrimSuffix(repository+":"+tag, ":"), Digest: record.Digest}
}
