package install

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"stockade/sandbox"
	"stockade/supervisor/internal/fetch/registry"
	"stockade/supervisor/internal/program"
)

// plan returns the sandbox of a step.
func (in *installer) plan(s step) (sandbox.Plan, error) {
	config, env := in.config(s.access), in.environment(s)
	plan := sandbox.Plan{
		Path: "/bin/sh", Dir: in.tree.Files, Home: in.Home, Own: in.Own, RuntimeDir: in.RuntimeDir,
		Read:    slices.Concat(config.Read, slices.Sorted(maps.Values(in.Helpers))),
		Write:   []string{in.tree.Files, in.work},
		Limits:  sandbox.Limits{Memory: 4 << 30, Pids: 2048, Required: in.RequireLimits},
		Blocked: in.reportBlocked(s),
	}
	plan.Args, plan.Env = withFiles(config.Files, s.argv, env)
	if s.access.runsPackageCode() {
		plan.Backend = in.Backend
	}
	if s.access == private {
		plan.Write = append(plan.Write, in.private)
	}
	if s.access.online() {
		plan.Net, plan.NetPrivate = in.hosts, true
	}
	for _, command := range append([]string{s.argv[0]}, in.Runtimes...) {
		if err := in.showProgram(&plan, command, env); err != nil {
			return plan, err
		}
	}
	return plan, in.showNamed(&plan)
}

func (in *installer) environment(s step) []string {
	env := slices.Concat([]string{
		"HOME=" + in.Home, "PATH=" + strings.Join(append(slices.Clone(in.Path), program.SystemPath), ":"),
		"XDG_CONFIG_DIRS=" + filepath.Join(in.Home, registry.SystemDir),
		"LANG=C.UTF-8", "NO_COLOR=1", "COREPACK_ENABLE_NETWORK=0", "npm_config_update_notifier=false", "npm_config_logs_max=0",
		"npm_config_globalconfig=/dev/null", // it is part of the copy
	}, in.config(s.access).Env, s.env)
	for _, name := range slices.Sorted(maps.Keys(in.Helpers)) {
		env = append(env, name+"="+in.Helpers[name])
	}
	if s.access == private {
		// Told to build nothing, pip still builds a URL and uv an editable project. Only
		// they run Python with -I, so with this no build's Python gets as far as starting.
		env = append(env, "PYTHONHOME=/dev/null")
	}
	if s.access.online() {
		env = append(env, in.Registry.Proxy...)
	}
	return env
}

// reportBlocked logs each refused host once, unless the step deals with it.
func (in *installer) reportBlocked(s step) func(sandbox.Blocked) {
	var told sync.Map
	return func(b sandbox.Blocked) {
		if s.stopsAt != nil && s.stopsAt(b.Grant) {
			return
		}
		if _, again := told.LoadOrStore(b.Host, true); !again && !s.quiet {
			in.say("blocked %s:%d: a fetch reaches only the registry, and an install script nothing", b.Host, b.Port)
		}
	}
}

// showProgram leaves out the user's other code that the runtime would import on
// its own: a server may have written that.
func (in *installer) showProgram(plan *sandbox.Plan, command string, env []string) error {
	p, err := program.Resolve(program.Request{Argv: []string{command}, Dir: "/", Home: in.Home, Env: env})
	if err != nil {
		return err
	}
	view, err := p.Essential().View(program.Grants{Visible: plan.Write, Hostile: []string{in.tree.Files, in.work}})
	plan.Program = append(plan.Program, view.Reads...)
	addLinks(plan, view)
	return err
}

// showNamed shows what the line names, but follows no link that a server planted.
func (in *installer) showNamed(plan *sandbox.Plan) error {
	p, err := program.Resolve(program.Request{Argv: append([]string{"/bin/true"}, in.namedPaths()...), Dir: "/", Home: in.Home})
	if err != nil {
		return err
	}
	view, err := p.View(program.Grants{Hostile: in.Hostile})
	plan.Named = view.Arguments
	addLinks(plan, view)
	return err
}

func addLinks(plan *sandbox.Plan, view program.View) {
	for _, link := range view.Links {
		plan.Links = append(plan.Links, sandbox.Link(link))
	}
}

// namedPaths returns the folders, archives and requirements that the line names.
func (in *installer) namedPaths() (paths []string) {
	for _, spec := range in.Specs {
		if _, file, ok := strings.Cut(spec.Text, "file://"); ok {
			spec.Text = file
		}
		path, _, _ := strings.Cut(spec.Text, "[") // extras
		paths = append(paths, path)
	}
	for _, option := range in.Options {
		_, value, _ := strings.Cut(option, "=")
		paths = append(paths, value)
	}
	return slices.DeleteFunc(paths, func(path string) bool { return !filepath.IsAbs(path) })
}

// withFiles has a shell write the files to HOME, which is in memory, and then
// become the command. So a killed fetch leaves no credentials on disk.
func withFiles(files map[string]string, argv, env []string) (args, fullEnv []string) {
	var script strings.Builder
	for i, name := range slices.Sorted(maps.Keys(files)) {
		fmt.Fprintf(&script, `mkdir -p "$HOME/%s"; printf %%s "$FILE%d" >"$HOME/%s"; unset FILE%[2]d; `, filepath.Dir(name), i, name)
		env = append(env, fmt.Sprintf("FILE%d=%s", i, files[name]))
	}
	return append([]string{"sh", "-ec", script.String() + `exec "$@"`, "sh"}, argv...), env
}
