package install

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/semver"

	"stockade/profiles"
	"stockade/supervisor/internal/fetch/launcher"
	"stockade/supervisor/internal/fetch/trees"
	"stockade/supervisor/internal/floor"
)

// A DeniedError is a package that the floor denies. It has run no code, and its tree is discarded.
type DeniedError floor.Mention

func (e DeniedError) Error() string {
	return "the administrator's policy denies one of its dependencies"
}

// judge records all that the tree holds, before any script can change what that says of itself.
func (in *installer) judge() (err error) {
	if in.tree.Dependencies, err = trees.ReadDependencies(in.files); err != nil {
		return err
	}
	for _, d := range in.tree.Dependencies {
		held := floor.Mention{Package: d.Name, Version: d.Version}
		if slices.ContainsFunc(in.Denied, func(denied floor.Dependency) bool { return denied.Names(held) }) {
			return DeniedError(held)
		}
	}
	return nil
}

// keepFromBuilds sees that no denied Python package runs. A resolver builds one from source before
// anything can be judged, and installs what a build needs where no tree shows it.
func (in *installer) keepFromBuilds() error {
	var constraints strings.Builder
	for _, denied := range in.Denied {
		name, isPython := strings.CutPrefix(profiles.PackageKey(denied.Package), "pypi:")
		if !isPython {
			continue
		}
		option := "--only-binary=" + name
		if in.Tool == launcher.UV {
			option = "--no-build-package=" + name
		}
		if in.unbuilt = append(in.unbuilt, name); !slices.Contains(in.Registry.Public.Options, "--no-build") {
			in.Registry.Public.Options = append(in.Registry.Public.Options, option)
		}
		if denied.Versions == nil || strings.ContainsAny(strings.Join(denied.Versions, ""), "<>,") {
			fmt.Fprintf(&constraints, "%s<0\n", name)
		} else {
			fmt.Fprintf(&constraints, "%s!=%s\n", name, strings.Join(denied.Versions, ",!="))
		}
	}
	if in.unbuilt == nil {
		return nil
	}
	file := filepath.Join(in.work, "denied.txt")
	public := &in.Registry.Public
	public.Env = append(public.Env, "PIP_BUILD_CONSTRAINT="+file, "UV_BUILD_CONSTRAINT="+file)
	if slices.ContainsFunc(public.Options, func(o string) bool { return strings.HasPrefix(o, "--build-constraint") }) { // which replace the variable
		public.Options = append(public.Options, "--build-constraints="+file)
	}
	return os.WriteFile(file, []byte(constraints.String()), 0o644)
}

// checkMinAge refuses a manager that would pass over the option in silence, or not know it.
func (in *installer) checkMinAge(ctx context.Context) error {
	least := map[launcher.Tool]string{launcher.PNPM: "10.16", launcher.Bun: "1.3", launcher.Pip: "26.0"}[in.Tool]
	if in.Fixed.Before.IsZero() || least == "" {
		return nil
	}
	var answer strings.Builder
	ask := step{argv: []string{in.Manager, "--version"}, out: &answer}
	if in.Tool == launcher.Pip {
		ask.argv = in.pip("--version")
	}
	if err := in.run(ctx, ask); err != nil {
		return err
	}
	if version, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimSpace(answer.String()), "pip "), " "); semver.Compare("v"+version, "v"+least) < 0 {
		return Failure(fmt.Sprintf("the administrator's policy sets a minimum age, which needs %s %s or later; npx and uvx can keep to it too", in.Tool, least))
	}
	return nil
}

// withFloorHint adds to a step's failure the rules that may have caused it.
func (in *installer) withFloorHint(err error) error {
	failure, ok := errors.AsType[Failure](err)
	if !ok {
		return err
	}
	if in.Fixed.Registry != "" {
		failure += Failure("; under the administrator's policy, packages come only from " + in.Fixed.Registry)
	}
	if !in.Fixed.Before.IsZero() {
		failure += Failure("; the administrator's policy takes only versions that are known to date from before " + in.Fixed.Before.Format("2006-01-02 15:04 MST"))
	}
	if in.unbuilt != nil {
		failure += Failure("; the administrator's policy lets no build make or use " + strings.Join(in.unbuilt[:min(len(in.unbuilt), 5)], ", "))
	}
	return failure
}
