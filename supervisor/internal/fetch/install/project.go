package install

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"stockade/supervisor/internal/fetch/launcher"
)

// setsBuildVariables reports a project that could undo what stops a build in a private step.
func (in *installer) setsBuildVariables() bool {
	var file struct {
		Tool map[string]map[string]any `toml:"tool"`
	}
	return toml.Unmarshal([]byte(in.Project["pyproject.toml"]), &file) != nil || file.Tool["uv"]["extra-build-variables"] != nil
}

// exportProject turns a copy of the project's manifest and lock into requirements.
// Their hashes keep a namesake from standing in for a package of the project's own index.
func (in *installer) exportProject(ctx context.Context, a access) (string, error) {
	dir, err := os.MkdirTemp(in.work, "project")
	if err != nil {
		return "", err
	}
	for name, text := range in.Project {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
			return "", err
		}
	}
	file := filepath.Join(dir, "requirements.txt")
	export := in.uv(a, "export", "--quiet", "--project="+dir, "--no-emit-project", "--no-header", "--output-file="+file)
	options := slices.DeleteFunc(unique(in.config(a).Options, export), func(o string) bool { // only the installation takes these
		return launcher.NamesRequirements(o) || strings.HasPrefix(o, "--torch-backend=") || strings.HasPrefix(o, "--python-platform=")
	})
	return file, in.run(ctx, step{access: a, argv: slices.Concat(export, options, in.ProjectOptions)})
}

// registerProject lets a project that is imported from its folder look its own version up.
func (in *installer) registerProject() error {
	var file struct {
		Project struct{ Name, Version string }
	}
	_ = toml.Unmarshal([]byte(in.Project["pyproject.toml"]), &file) // uv has accepted it
	sites := in.glob("lib/*/site-packages")
	name, version := launcher.NormalName(file.Project.Name), validVersion(file.Project.Version)
	if len(sites) == 0 || name == "" || version == "" {
		return nil
	}
	dir := fmt.Sprintf("%s/%s-%s.dist-info", sites[0], strings.ReplaceAll(name, "-", "_"), version)
	if err := in.files.Mkdir(dir, 0o755); err != nil {
		return err
	}
	return in.files.WriteFile(dir+"/METADATA", fmt.Appendf(nil, "Metadata-Version: 2.1\nName: %s\nVersion: %s\n", name, version), 0o644)
}
