package program

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"stockade/internal/files"
	"stockade/profiles"
)

// manifests mark the top of a project.
const manifests = "package.json pyproject.toml setup.py requirements.txt deno.json deno.jsonc Gemfile composer.json"

// script records the code around a script or a folder given as one.
func (r *resolver) script(c command, script place, interpreter executable) {
	g, _ := grammarOf(interpreter.spelled)
	dir := script.parent()
	if script.mode.IsDir() {
		dir = script
	} else {
		r.add(script)
	}
	if files.WithinAny(script.path, system) || !r.first("script "+script.path) {
		return
	}
	if isShell(interpreter.spelled) {
		r.shellScript(c, script)
	}
	switch {
	case strings.Contains(dir.path+"/", "/node_modules/"):
		// The package with the dependencies beside it, and nothing of the project that installed them.
		top, _, _ := strings.Cut(dir.path+"/", "/node_modules/")
		r.nodeModules(dir.at(filepath.Join("/", top)))
	case filepath.Base(dir.path) == "bin" && dir.parent().has("pyvenv.cfg"):
		// Where a path has a space, pip hides the interpreter behind /bin/sh.
		c.via = script.via
		_, _ = r.executable(c.then(filepath.Join(dir.path, "python")))
	case r.runtime(script) || g.extensions == "":
	default:
		if root, ok := r.projectRoot(dir); ok {
			r.project(root, 0)
		} else if script.mode.IsDir() {
			r.project(script, 0)
		} else {
			r.imports(script, g.extensions)
		}
		if !isPython(interpreter.spelled) {
			r.nodeModules(dir)
		}
	}
}

// nodeModules shows the folders in which Node looks for a package from dir.
func (r *resolver) nodeModules(dir place) {
	for _, folder := range Ancestors(dir.path) {
		if modules, err := dir.at(folder).join("node_modules"); err == nil && filepath.Base(modules.path) == "node_modules" {
			// One further up, such as a stray one in HOME, is no reason to refuse.
			r.needs = append(r.needs, need{place: modules, optional: folder != dir.path})
		}
	}
}

// projectRoot finds the nearest folder with a manifest.
func (r *resolver) projectRoot(dir place) (place, bool) {
	var found place
	for _, folder := range Ancestors(dir.path) {
		if r.tooBroad(folder) || r.holdsSettings(folder) {
			break
		}
		dir = dir.at(folder)
		if slices.ContainsFunc(strings.Fields(manifests), dir.has) {
			// A build folder has a package.json only to set the module type.
			if found = dir; !oneOf(filepath.Base(folder), "dist build out esm cjs") {
				break
			}
		} else if found.path != "" && !oneOf(filepath.Base(folder), "dist build out") {
			break
		}
		dir.via = dir.trail() // removing a manifest here would move the root up
	}
	return found, found.path != ""
}

// holdsSettings reports a folder that is no project, whatever manifest lies in it.
func (r *resolver) holdsSettings(folder string) bool {
	name, ok := strings.CutPrefix(folder, r.realHome+"/")
	return ok && (oneOf(name, ".local .config") || slices.Contains(profiles.IDEFolders.Entries(), name))
}

// project shows a project's entries, except those with a leading dot: .env,
// .npmrc and .git hold its secrets.
func (r *resolver) project(root place, depth int) {
	if r.tooBroad(root.path) || depth > maxDepth || !r.first("project "+root.path) {
		return
	}
	for _, e := range list(root.path) {
		if strings.HasPrefix(e.Name(), ".") {
			continue
		}
		if p, ok := root.entry(e.Name()); ok {
			r.needs = append(r.needs, need{place: p, owner: root.path})
		}
	}
	r.linkedDependencies(root, depth)
}

// linkedDependencies follows workspaces and `npm link` to the projects they name.
func (r *resolver) linkedDependencies(root place, depth int) {
	file := filepath.Join(root.path, "package.json")
	var folders []place
	for _, folder := range Ancestors(root.path) {
		if modules, err := root.at(folder).join("node_modules"); err == nil {
			modules.via = append(slices.Clip(modules.via), file)
			folders = append(folders, modules)
		}
	}
	names := func(kind string) []string { return slices.Sorted(maps.Keys(jsonAt[map[string]any](file, kind))) }
	for _, name := range append(names("dependencies"), names("optionalDependencies")...) {
		if !filepath.IsLocal(name) {
			continue
		}
		for _, modules := range folders {
			dep, err := modules.join(name)
			if err != nil {
				continue
			}
			if !strings.Contains(dep.path, "/node_modules/") && dep.has("package.json") {
				r.project(dep, depth+1)
				r.nodeModules(dep)
			}
			break
		}
	}
}
