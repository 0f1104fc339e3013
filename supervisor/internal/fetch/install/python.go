package install

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"stockade/supervisor/internal/fetch/launcher"
)

func (in *installer) python(ctx context.Context) (err error) {
	if err := in.makeVenv(ctx); err != nil {
		return err
	}
	if in.tree.Runtime, err = filepath.EvalSymlinks(in.venvPython()); err != nil {
		return err
	}
	if err := errors.Join(in.checkMinAge(ctx), in.keepFromBuilds()); err != nil {
		return err
	}
	wiring := in.venvWiring()
	if len(in.Specs) > 0 || in.Project != nil || slices.ContainsFunc(in.Options, isRequirements) {
		if err := in.fillVenv(ctx); err != nil {
			return in.withFloorHint(err)
		}
	}
	if !maps.Equal(wiring, in.venvWiring()) {
		return Failure("a package changed pyvenv.cfg or the links in its environment's bin folder, so it was discarded")
	}
	in.describePython()
	if err := errors.Join(in.judge(), in.keepLockfile()); err != nil {
		return err
	}
	return in.compile(ctx)
}

func isRequirements(option string) bool { return strings.HasPrefix(option, "--with-requirements=") }

func (in *installer) venvPython() string { return filepath.Join(in.tree.Files, "bin/python") }

// pip lives in an environment of its own, out of reach of what it installs.
func (in *installer) pip(args ...string) []string {
	return append([]string{filepath.Join(in.work, "pip/bin/python"), "-I", "-m", "pip", "--disable-pip-version-check", "--no-input"}, args...)
}

func (in *installer) makeVenv(ctx context.Context) error {
	if in.Tool == launcher.Pip {
		return errors.Join(
			in.run(ctx, step{argv: []string{in.Manager, "-I", "-m", "venv", filepath.Join(in.work, "pip")}}),
			in.run(ctx, step{argv: []string{in.Manager, "-I", "-m", "venv", "--without-pip", in.tree.Files}}))
	}
	argv := []string{in.Manager, "venv", "--quiet", "--no-project", "--no-python-downloads", "--cache-dir=" + in.cache(private), in.tree.Files}
	if in.Python != "" {
		argv = append(argv, "--python="+in.Python)
	}
	argv = append(argv, slices.DeleteFunc(slices.Clone(in.Options), func(o string) bool { return !launcher.ForEveryCommand(o) })...)
	// The user's settings have a say in which Python that is.
	err := in.run(ctx, step{access: private, argv: argv})
	if _, ok := errors.AsType[Failure](err); ok {
		return Failure("uv found no Python that fits; stockade lets it download none, so install one with `uv python install`")
	}
	return err
}

// fillVenv installs wheels with the credentials if there are any. Building from
// source runs the package's code, and so has to do without.
func (in *installer) fillVenv(ctx context.Context) error {
	if err := in.askPython(ctx); err != nil {
		return err
	}
	if in.Registry.Credentials && in.fromRegistry() && !in.setsBuildVariables() {
		err := in.installPython(ctx, private)
		if _, failed := errors.AsType[Failure](err); !failed {
			return err
		}
		in.say("trying again with source builds, and so without the index's credentials")
	}
	err := in.installPython(ctx, public)
	if failure, ok := errors.AsType[Failure](err); ok && in.Project != nil {
		return failure + "; if the project has its own index, a workspace or dynamic metadata, run `uv sync` in it once"
	}
	return err
}

// askPython learns the index's hosts from one wheel. Where the line names no
// package that has one, a build is coming, and that needs setuptools' host.
func (in *installer) askPython(ctx context.Context) (err error) {
	names := []string{"setuptools"}
	if len(in.Specs) > 0 && in.Specs[0].Name != "" {
		names = slices.Insert(names, 0, in.Specs[0].Text)
	}
	// A file of requirements would bring in more than that one wheel.
	options := slices.DeleteFunc(slices.Clone(in.Registry.Private.Options), func(o string) bool {
		return launcher.NamesRequirements(o) || strings.HasPrefix(o, "--no-binary") || strings.HasPrefix(o, "--no-build-package")
	})
	for _, name := range names {
		probe := in.pip("download", "--no-deps", "--only-binary=:all:", "--dest=/tmp/probe", "--cache-dir="+in.cache(private))
		if in.Tool == launcher.UV {
			probe = in.uv(private, "pip", "install", "--no-deps", "--target=/tmp/probe")
		}
		if err = in.learn(ctx, slices.Concat(probe, unique(options, probe), []string{"--", name})); err == nil || fatal(err) != nil {
			return err
		}
	}
	return nil
}

// unique drops the options that argv has already: uv takes a flag only once.
func unique(options, argv []string) []string {
	return slices.DeleteFunc(slices.Clone(options), func(o string) bool { return slices.Contains(argv, o) })
}

func (in *installer) uv(a access, args ...string) []string {
	argv := slices.Concat([]string{in.Manager}, args, []string{"--python=" + in.venvPython(), "--cache-dir=" + in.cache(a), "--link-mode=copy", "--no-python-downloads"})
	if a == private {
		argv = append(argv, "--no-build")
	}
	return argv
}

// forUVPip spells the options of uvx as `uv pip install` does.
func forUVPip(options []string) (spelled []string) {
	names := strings.NewReplacer("--with-requirements=", "--requirements=", "--no-build-package=", "--only-binary=", "--no-binary-package=", "--no-binary=")
	for _, option := range options {
		if option == "--no-binary" {
			option += "=:all:"
		}
		spelled = append(spelled, names.Replace(option))
	}
	return spelled
}

func (in *installer) installPython(ctx context.Context, a access) error {
	requirements := append([]string{"--"}, in.pins()...)
	for i, spec := range in.Specs {
		text, err := in.writableCopy(ctx, spec.Text)
		if err != nil {
			return err
		}
		requirements = append(requirements, text)
		if version, ok := in.lockedVersion(i); ok {
			requirements = append(requirements, spec.Name+"=="+version)
		}
	}
	options := slices.Clone(in.config(a).Options)
	if in.Tool == launcher.Pip {
		return in.installWithPip(ctx, a, options, requirements)
	}
	if a == private { // it builds nothing at all, and uv refuses both flags together
		options = slices.DeleteFunc(options, func(o string) bool { return strings.HasPrefix(o, "--no-build-package=") })
	}
	options, install := forUVPip(options), in.uv(a, "pip", "install", "--no-compile-bytecode")
	if in.Project != nil {
		// Once a wheel is in the environment, starting its Python runs the wheel's
		// code. So the project is only resolved here, and all is installed at once.
		exported, err := in.exportProject(ctx, a)
		if err != nil {
			return err
		}
		options = append(options, "--requirements="+exported)
	}
	if err := in.run(ctx, step{access: a, argv: slices.Concat(install, unique(options, install), requirements)}); err != nil {
		return err
	}
	return in.registerProject()
}

// writableCopy stands in for a requirement that is a folder: setuptools builds in place.
func (in *installer) writableCopy(ctx context.Context, requirement string) (string, error) {
	source, _, _ := strings.Cut(requirement, "[")
	if info, err := os.Stat(source); err != nil || !info.IsDir() || !filepath.IsAbs(source) {
		return requirement, nil
	}
	dir, err := os.MkdirTemp(in.work, "source")
	if err != nil {
		return "", err
	}
	const script = `tar -C "$1" --exclude=./.venv --exclude=./.env --exclude=node_modules -c . | tar -C "$2" -x`
	return dir + requirement[len(source):], in.run(ctx, step{argv: []string{"/bin/sh", "-c", script, "copy", source, dir}})
}

// installWithPip downloads first, because pip runs inside the environment that it fills.
func (in *installer) installWithPip(ctx context.Context, a access, options, requirements []string) error {
	wheels := filepath.Join(in.work, "wheels")
	fetch := in.pip("wheel", "--wheel-dir="+wheels)
	if a == private {
		fetch = in.pip("download", "--only-binary=:all:", "--dest="+wheels)
	}
	if err := in.run(ctx, step{access: a, argv: slices.Concat(fetch, []string{"--progress-bar=off", "--cache-dir=" + in.cache(a)}, options, requirements)}); err != nil {
		return err
	}
	files, _ := fs.Glob(os.DirFS(in.work), "wheels/*.whl") // only a bad pattern fails
	for i, file := range files {
		files[i] = filepath.Join(in.work, file)
	}
	return in.run(ctx, step{access: scripts, argv: append(in.pip("--python="+in.venvPython(), "install", "--no-index", "--no-deps", "--no-compile"), files...)})
}
