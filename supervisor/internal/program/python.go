package program

import (
	"path/filepath"
	"slices"
	"strings"

	"stockade/internal/files"
)

// python shows the virtual environment, user packages and editable installs of
// an interpreter, and returns the first. Its own installation is shown already.
func (r *resolver) python(c command, exe executable) (venvPath string) {
	shared := true
	if bin, err := locate(filepath.Dir(exe.spelled), exe.via); err == nil && bin.parent().has("pyvenv.cfg") {
		venv := bin.parent()
		venvPath = venv.path
		shared = strings.EqualFold(r.venv(c, venv)["include-system-site-packages"], "true")
		for _, site := range sitePackages(venv) {
			r.editables(site)
		}
	}
	if shared {
		r.sharedPackages(exe.place)
	}
	return venvPath
}

// sharedPackages shows what is installed for every program of an interpreter.
func (r *resolver) sharedPackages(python place) {
	var sites []place
	if !files.WithinAny(python.path, system) {
		sites = sitePackages(python.parent().parent())
	}
	if user, err := locate(r.home+"/.local/lib/"+filepath.Base(python.path)+"/site-packages", nil); err == nil {
		r.add(user)
		user.via = append(user.via, python.via...)
		sites = append(sites, user)
	}
	first := len(r.needs)
	for _, site := range sites {
		r.editables(site)
	}
	// The user's other projects are no reason to refuse this one.
	for i := first; i < len(r.needs); i++ {
		r.needs[i].optional = true
	}
}

// venv shows a virtual environment and returns its settings. It may have been
// made in a project's own folder, so only its parts are shown.
func (r *resolver) venv(c command, venv place) map[string]string {
	// pyenv keeps named environments among its runtimes.
	public := filepath.Base(filepath.Dir(venv.path)) == "envs" && isInstallation(venv.parent().parent())
	for _, name := range []string{"pyvenv.cfg", "bin", "lib", "lib64", "share"} {
		if p, ok := venv.entry(name); ok {
			r.needs = append(r.needs, need{place: p, owner: venv.path, public: public})
		}
	}
	file := filepath.Join(venv.path, "pyvenv.cfg")
	config := map[string]string{}
	for line := range strings.Lines(text(file)) {
		key, value, _ := strings.Cut(line, "=")
		config[strings.ToLower(strings.TrimSpace(key))] = strings.TrimSpace(value)
	}
	// An environment made with --copies has no link to its base.
	if home := config["home"]; filepath.IsAbs(home) && r.first("venv "+venv.path) {
		c.via = append(slices.Clip(venv.via), file)
		if base, err := runnable(filepath.Join(home, "python3"), c.via); err == nil && r.runtime(base.place) {
			r.needs = append(r.needs, need{place: base.place, public: true})
		}
	}
	return config
}

// pythonLibs returns the lib/pythonX.Y folders of a prefix, relative to it.
func pythonLibs(prefix place) (libs []string) {
	for _, e := range list(filepath.Join(prefix.path, "lib")) {
		if e.IsDir() && isPython(e.Name()) {
			libs = append(libs, "lib/"+e.Name())
		}
	}
	return libs
}

func sitePackages(prefix place) (sites []place) {
	for _, lib := range pythonLibs(prefix) {
		if site, err := prefix.join(lib + "/site-packages"); err == nil {
			sites = append(sites, site)
		}
	}
	return sites
}

// editables shows the source of packages installed with `pip install -e`, which
// a .pth file lists or a setuptools finder maps.
func (r *resolver) editables(site place) {
	if !r.first("site " + site.path) {
		return
	}
	for _, e := range list(site.path) {
		file := filepath.Join(site.path, e.Name())
		var paths []string
		switch name := e.Name(); {
		case strings.HasSuffix(name, ".pth"):
			for line := range strings.Lines(text(file)) {
				paths = append(paths, strings.TrimSpace(line))
			}
		case strings.HasPrefix(name, "__editable__") && strings.HasSuffix(name, "_finder.py"):
			_, mapping, _ := strings.Cut(text(file), "\nMAPPING")
			mapping, _, _ = strings.Cut(mapping, "\n")
			paths = strings.Split(mapping, "'")
		}
		for _, path := range paths {
			if filepath.IsAbs(path) {
				r.editable(path, append(slices.Clip(site.via), file))
			}
		}
	}
}

// editable shows path only if it is in a Python project: any package can ship a
// .pth file that names the user's documents.
func (r *resolver) editable(path string, via []string) {
	source, err := locate(path, via)
	if err != nil {
		if source, err = locate(path+".py", via); err != nil {
			return
		}
	}
	root, ok := r.projectRoot(source)
	switch {
	case !ok || !root.has("pyproject.toml") && !root.has("setup.py"):
	case root.path == source.path:
		r.project(root, 0)
	case !strings.Contains(strings.TrimPrefix(source.path, root.path), "/."):
		r.add(source)
	}
}

// module handles `python -m name`, which looks in the working folder and
// PYTHONPATH before what is installed.
func (r *resolver) module(c command, venv, name string) subject {
	top, _, _ := strings.Cut(name, ".")
	what := subject{identity: "python:" + name, name: NameOfPath(strings.ReplaceAll(name, ".", "/"), "")}
	if venv != "" {
		what.identity += " in " + venv
	}
	if top == "" || strings.Contains(top, "/") {
		return what
	}
	for _, dir := range append([]string{"."}, filepath.SplitList(c.getenv("PYTHONPATH"))...) {
		if p, err := locate(filepath.Join(c.abs(dir), top+".py"), c.via); err == nil {
			r.add(p)
			r.imports(p, ".py .so")
			what.identity = "python:" + name + " in " + filepath.Dir(p.path)
			break
		}
		if p, err := locate(filepath.Join(c.abs(dir), top), c.via); err == nil && p.mode.IsDir() && holdsModule(p, name) {
			if root, ok := r.projectRoot(p.parent()); ok {
				r.project(root, 0)
			}
			r.add(p)
			what.identity = "python:" + name + " in " + filepath.Dir(p.path)
			break
		}
	}
	return what
}

// holdsModule tells a package from a folder that only shares its name.
func holdsModule(pkg place, name string) bool {
	_, rest, _ := strings.Cut(name, ".")
	rest = strings.ReplaceAll(rest, ".", "/")
	return pkg.has(filepath.Join(rest, "__main__.py")) || rest != "" && pkg.has(rest+".py")
}
