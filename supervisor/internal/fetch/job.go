package fetch

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"time"

	"stockade/internal/files"
	"stockade/supervisor/internal/fetch/install"
	"stockade/supervisor/internal/fetch/launcher"
	"stockade/supervisor/internal/fetch/registry"
	"stockade/supervisor/internal/fetch/trees"
	"stockade/supervisor/internal/program"
)

// job finds the package manager that the line would have used, and its settings.
func (f *Fetcher) job(line *launcher.Line, fixed registry.Fixed) (job install.Job, err error) {
	req := withPath(line.Request, ownNode(line, nil)...)
	job = install.Job{Want: line.Want, Home: req.Home, Own: f.Own, RuntimeDir: f.RuntimeDir, RequireLimits: f.RequireLimits, Backend: f.Backend, Fixed: fixed, Denied: f.Denied}
	if job.Hostile, err = f.Hostile(); err != nil {
		return job, err
	}
	hostile, trusted := job.Hostile, true
	find := func(command string) (string, error) {
		p, err := program.Resolve(withArgv(req, command))
		if err != nil {
			return "", err
		}
		if _, err := p.View(program.Grants{Hostile: hostile}); err != nil {
			return "", err
		}
		trusted = trusted && !p.LiesIn(hostile)
		job.Path = append(job.Path, p.Path...)
		return p.Argv[0], nil
	}

	manager, runtimes := line.Manager(), []string{"node"}
	if line.Tool.Python() {
		runtimes = pythons(line.Python)
	}
	if line.Tool == launcher.Pip { // pipx is a venv and pip
		manager, runtimes = cmp.Or(req.Getenv("PIPX_DEFAULT_PYTHON"), "python3"), nil
		if line.Python != "" {
			manager = pythons(line.Python)[0]
		}
	}
	for _, runtime := range runtimes {
		if path, err := find(runtime); err == nil { // bun and uv can do without
			job.Runtimes = append(job.Runtimes, path)
		}
	}
	if job.Manager, err = find(manager); err != nil {
		return job, err
	}
	job.Helpers = helpers(line)
	for _, dir := range job.Helpers {
		trusted = trusted && !program.Writable(dir, req.Home, hostile)
	}

	prefix := "/usr"
	if len(job.Runtimes) > 0 {
		prefix = filepath.Dir(filepath.Dir(files.Real(job.Runtimes[0])))
	}
	if job.Registry, err = registry.Load(line, prefix, fixed); err != nil {
		return job, err
	}
	if !trusted {
		job.Registry.Source += "-untrusted" // no other server is to share what it fetches
	}
	if job.Registry.Credentials && !trusted {
		f.Say(job.Manager + " or its runtime lies in a folder that a server could write to, so it does not get the registry's credentials")
		job.Registry.Private, job.Registry.Credentials = job.Registry.Public, false
	}
	for _, file := range job.Registry.Unused {
		f.Say("the registries in " + file + " are a project's, and are not used")
	}
	return job, nil
}

// fixed returns the floor's part in a fetch. What is signed needs no minimum age.
func (f *Fetcher) fixed(line *launcher.Line, like *trees.Record, lock *trees.Lockfile) registry.Fixed {
	fixed := registry.Fixed{Registry: f.Sources.Registries["npm"], Proxy: f.Sources.ProxyVariables(), MinAge: f.Sources.MinAge}
	if line.Tool.Python() {
		fixed.Registry = f.Sources.Registries["pypi"]
	}
	if fixed.MinAge > 0 && lock == nil {
		if fixed.Before = time.Now().UTC().Add(-fixed.MinAge); like != nil && like.Fetched.Before(fixed.Before) {
			fixed.Before = like.Fetched
		}
	}
	return fixed
}

// pythons returns the commands that may stand for the interpreter asked for.
func pythons(request string) []string {
	switch {
	case request == "":
		return []string{"python3"}
	case strings.Trim(request, "0123456789.") == "":
		parts := strings.Split(request, ".")
		return []string{"python" + strings.Join(parts[:min(2, len(parts))], "."), "python3"}
	}
	return []string{request, "python3"}
}

// helpers finds the folders under HOME that hold a manager's own software.
func helpers(line *launcher.Line) map[string]string {
	req := line.Request
	name, dir := "UV_PYTHON_INSTALL_DIR", filepath.Join(cmp.Or(req.Getenv("XDG_DATA_HOME"), req.Home+"/.local/share"), "uv/python")
	if !line.Tool.Python() {
		name, dir = "COREPACK_HOME", filepath.Join(cmp.Or(req.Getenv("XDG_CACHE_HOME"), req.Home+"/.cache"), "node/corepack")
	}
	dir = cmp.Or(req.Getenv(name), dir)
	if _, err := os.Stat(dir); err != nil || !filepath.IsAbs(dir) {
		return nil
	}
	return map[string]string{name: dir}
}
