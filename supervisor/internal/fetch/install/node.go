package install

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"stockade/profiles"
	"stockade/supervisor/internal/fetch/launcher"
	"stockade/supervisor/internal/fetch/trees"
)

// bookkeeping is what the managers write for themselves. It names the registry,
// which is not the server's business and would make the digest this machine's.
const bookkeeping = "package-lock.json pnpm-lock.yaml pnpm-workspace.yaml bun.lock bun.lockb node_modules/.package-lock.json " +
	"node_modules/.modules.yaml node_modules/.pnpm/lock.yaml node_modules/.pnpm-workspace-state.json node_modules/.pnpm-workspace-state-v1.json"

func (in *installer) node(ctx context.Context) error {
	if err := in.checkMinAge(ctx); err != nil {
		return err
	}
	if err := in.addNode(ctx); err != nil {
		return in.withFloorHint(err)
	}
	if err := errors.Join(in.checkNoCredentials(), in.judge()); err != nil {
		return err
	}
	in.describeNode()
	if err := in.keepLockfile(); err != nil {
		return err
	}
	for name := range strings.FieldsSeq(bookkeeping) {
		if err := in.files.RemoveAll(name); err != nil {
			return err
		}
	}
	if in.Scripts && !in.buildsWhileAdding() {
		if err := in.installScripts(ctx); err != nil {
			return err
		}
	} else if built := in.wantingScripts(); !in.Scripts && len(built) > 0 {
		in.say("the install scripts of %s were not run; if the server needs them, add --install-scripts", strings.Join(built, ", "))
	}
	return errors.Join(in.files.RemoveAll("package.json"), in.files.RemoveAll("node_modules/.package-lock.json"))
}

// addNode installs the packages. Most registries serve their files themselves,
// so we ask about other hosts only when that turns out not to do.
func (in *installer) addNode(ctx context.Context) error {
	var specs []string
	for i, spec := range in.Specs {
		if version, ok := in.lockedVersion(i); ok {
			spec.Text = spec.Name + "@" + version
		}
		specs = append(specs, spec.Text)
	}
	add := step{access: private}
	if !in.fromRegistry() {
		add.access = public
	}
	add.argv = in.nodeCommand(add.access, "add", specs...)
	if in.Lockfile != nil {
		add.argv = in.nodeCommand(add.access, "restore")
	}
	unbuilt := step{access: add.access, argv: slices.Clone(add.argv)}
	if in.buildsWhileAdding() {
		add.argv[slices.Index(add.argv, "--ignore-scripts")] = "--foreground-scripts"
		if err := in.tieToNode(&add); err != nil {
			return err
		}
	}
	if err := errors.Join(in.emptyProject(), in.askRegistry(ctx)); err != nil {
		return err
	}
	if add.access == private {
		if _, blocked, err := in.untilBlocked(ctx, add); !blocked {
			return err
		}
	}
	for i, spec := range specs {
		if in.Specs[i].Name == "" {
			continue
		}
		if err := errors.Join(in.emptyProject(), fatal(in.learn(ctx, in.nodeCommand(private, "download", spec)))); err != nil {
			return err
		}
	}
	if in.buildsWhileAdding() && in.Denied != nil { // first without scripts, to see what would run
		if err := in.run(ctx, unbuilt); err != nil {
			return err
		}
		if err := errors.Join(in.judge(), in.emptyProject()); err != nil {
			return err
		}
	}
	return in.run(ctx, add)
}

// buildsWhileAdding is for a package from git, which npm can build at no later time.
func (in *installer) buildsWhileAdding() bool {
	return in.Scripts && in.Tool == launcher.NPM && !in.fromRegistry()
}

func (in *installer) emptyProject() error {
	if in.Lockfile != nil {
		return errors.Join(in.files.RemoveAll("node_modules"), in.restoreProject())
	}
	return errors.Join(in.files.RemoveAll("node_modules"), in.files.WriteFile("package.json", []byte(`{"private":true}`), 0o644))
}

// askRegistry has the manager say what its default registry is, unless the
// settings do.
func (in *installer) askRegistry(ctx context.Context) error {
	if in.Registry.HasDefault {
		return nil
	}
	if in.Tool == launcher.Bun { // it has no command that prints its settings
		return fatal(in.learn(ctx, in.nodeCommand(private, "download", "bun")))
	}
	var answer strings.Builder
	argv := slices.Concat([]string{in.Manager, "config", "get", "registry"}, in.Registry.Private.Options)
	err := in.run(ctx, step{access: private, argv: argv, out: &answer})
	in.hosts = append(in.hosts, profiles.HostsIn(strings.TrimSpace(answer.String()))...)
	return err
}

// nodeCommand spells "add", "restore" and the probes for each manager.
func (in *installer) nodeCommand(a access, verb string, specs ...string) []string {
	cache := in.cache(a)
	// Versions of each have run a git or folder dependency's "prepare" despite
	// --ignore-scripts, so beside credentials they get no shell and no git either.
	noCode := map[launcher.Tool]string{
		launcher.NPM:  "--script-shell=false --git=false",
		launcher.PNPM: "--config.script-shell=false --config.shell-emulator=false --config.git=false",
	}[in.Tool]
	if a != private {
		noCode = ""
	}
	var words string
	var paths []string
	switch in.Tool {
	case launcher.NPM:
		words = map[string]string{"add": "install", "restore": "ci", "download": "cache add"}[verb] +
			" --ignore-scripts --no-audit --no-fund --fetch-retry-mintimeout=500 --fetch-retry-maxtimeout=3000"
		paths = []string{"--prefix=" + in.tree.Files, "--cache=" + cache}
		if in.Locked != nil {
			words += " --before=" + in.Locked.Fetched.Format(time.RFC3339)
		}
	case launcher.PNPM:
		words = map[string]string{"add": "add", "restore": "install --frozen-lockfile", "download": "store add"}[verb] +
			" --config.ignore-scripts=true --config.ignore-pnpmfile=true --config.node-linker=hoisted --config.package-import-method=copy" +
			" --config.update-notifier=false --config.fetch-retry-mintimeout=1000 --config.fetch-retry-maxtimeout=3000" // version 10 compares them as text
		paths = []string{"--config.store-dir=" + cache}
	default:
		words, paths = map[string]string{"add": "add", "restore": "install --frozen-lockfile", "download": "info"}[verb]+" --ignore-scripts --no-progress --backend=copyfile", []string{"--cache-dir=" + cache}
	}
	if specs != nil {
		specs = append([]string{"--"}, specs...)
	}
	return slices.Concat([]string{in.Manager}, strings.Fields(words+" "+noCode), paths, in.config(a).Options, specs)
}

// describeNode records each package that was asked for, before any script has
// had the chance to change what it says of itself.
func (in *installer) describeNode() {
	others := slices.DeleteFunc(launcher.ParseManifest(in.read("package.json")).Dependencies, func(name string) bool {
		return !launcher.IsNodeName(name) || slices.ContainsFunc(in.Specs, func(s launcher.Spec) bool { return s.Name == name })
	})
	for _, spec := range in.Specs {
		name := spec.Name
		if name == "" && len(others) > 0 {
			name, others = others[0], others[1:]
		}
		dir := "node_modules/" + name
		m := launcher.ParseManifest(in.read(dir + "/package.json"))
		pkg := trees.Package{Name: name, Version: validVersion(m.Version)}
		for _, bin := range slices.Sorted(maps.Keys(m.Bins)) {
			// A dependency may have taken the name.
			linked, err := in.files.Stat("node_modules/.bin/" + bin)
			own, ownErr := in.files.Stat(path.Join(dir, m.Bins[bin]))
			if err == nil && ownErr == nil && os.SameFile(linked, own) {
				pkg.Bins = append(pkg.Bins, bin)
			}
		}
		if bin, _ := m.DefaultBin(); slices.Contains(pkg.Bins, bin) {
			pkg.Default = bin
		}
		in.tree.Packages = append(in.tree.Packages, pkg)
	}
}

// wantingScripts lists the hoisted packages that have an install script.
func (in *installer) wantingScripts() (names []string) {
	for _, pattern := range []string{"*", "@*/*"} {
		for _, dir := range in.glob("node_modules/" + pattern) {
			m := launcher.ParseManifest(in.read(dir + "/package.json"))
			if name := strings.TrimPrefix(dir, "node_modules/"); launcher.IsNodeName(name) && (m.InstallScript || in.read(dir+"/binding.gyp") != "") {
				names = append(names, name)
			}
		}
	}
	return names
}

// tieToNode prepares for an add-on, which is built with one Node's headers, and for it alone.
func (in *installer) tieToNode(s *step) (err error) {
	if len(in.Runtimes) == 0 {
		return Failure("install scripts need Node and npm on PATH")
	}
	in.tree.Runtime, err = filepath.EvalSymlinks(in.Runtimes[0])
	s.env = []string{"npm_config_nodedir=" + filepath.Dir(filepath.Dir(in.tree.Runtime))}
	return err
}

// installScripts runs them with npm, whichever manager fetched: it alone can do
// so with nothing but the tree.
func (in *installer) installScripts(ctx context.Context) error {
	rebuild := step{access: scripts, argv: []string{"npm", "rebuild", "--offline", "--foreground-scripts", "--prefix=" + in.tree.Files, "--cache=" + in.cache(scripts)}}
	if err := in.tieToNode(&rebuild); err != nil {
		return err
	}
	in.say("running install scripts, with no network")
	err := in.run(ctx, rebuild)
	if failure, ok := errors.AsType[Failure](err); ok {
		return Failure(fmt.Sprintf("an install script failed (%s); scripts run with no network, so one that downloads cannot work", failure))
	}
	return err
}
