package registry

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"go.yaml.in/yaml/v3"

	"stockade/internal/files"
	"stockade/profiles"
	"stockade/supervisor/internal/fetch/launcher"
	"stockade/supervisor/internal/program"
)

// checkProject refuses to fetch a package that a project's settings would take from
// another registry: ours could hold somebody else's of that name. Nor can we follow
// them, since a server that may write the project could have forged them.
func (r *reader) checkProject(line *launcher.Line) {
	switch {
	case line.SettingsDir == "" || len(line.Specs)+len(line.Project)+len(line.Options) == 0:
	case !line.Tool.Python():
		r.checkNodeProject(line)
	case !slices.Contains(line.Options, "--no-config") && r.env["UV_NO_CONFIG"]+r.env["UV_CONFIG_FILE"] == "":
		r.checkUVProject(line)
	}
}

func (r *reader) checkUVProject(line *launcher.Line) {
	for _, dir := range program.Ancestors(line.SettingsDir) {
		var own uvIndexes
		var project struct{ Tool struct{ UV uvIndexes } }
		file := filepath.Join(dir, "uv.toml")
		if text := projectFile(file); text != "" {
			_ = toml.Unmarshal([]byte(text), &own) // uv would not have run at all
		} else if dir != line.Source || len(line.Specs) > 0 { // its own dependencies are held to their hashes
			file = filepath.Join(dir, "pyproject.toml")
			_ = toml.Unmarshal([]byte(projectFile(file)), &project)
			own = project.Tool.UV
		}
		if slices.ContainsFunc(own.list(), func(index string) bool {
			return !isBuiltIn(index) && !slices.ContainsFunc(r.sources, func(ours string) bool { return sameURL(index, ours) })
		}) {
			r.err = cmp.Or(r.err, fmt.Errorf("%q names an index of its own, which a server could have written there: add that index to the line with --index, or to your own uv.toml, or run `uv sync` in the project once", file))
		}
	}
}

type uvIndexes struct {
	Index   []struct{ URL string }
	Default string   `toml:"index-url"`
	Extra   []string `toml:"extra-index-url"`
	Links   []string `toml:"find-links"`
}

func (u uvIndexes) list() []string {
	all := slices.Concat(u.Extra, u.Links, strings.Fields(u.Default))
	for _, index := range u.Index {
		all = append(all, index.URL)
	}
	return all
}

func (r *reader) checkNodeProject(line *launcher.Line) {
	parsers := map[string]func(string) map[string]string{".npmrc": npmRegistries}
	switch line.Tool {
	case launcher.Bun:
		parsers["bunfig.toml"] = bunRegistries
	case launcher.PNPM:
		parsers["pnpm-workspace.yaml"] = pnpmRegistries
	}
	for _, dir := range nodeProjects(line.SettingsDir) {
		for _, name := range slices.Sorted(maps.Keys(parsers)) {
			if file := filepath.Join(dir, name); dir != r.home {
				r.checkNodeFile(line, file, parsers[name](r.substitute(projectFile(file))))
			}
		}
	}
}

func (r *reader) checkNodeFile(line *launcher.Line, file string, theirs map[string]string) {
	differs := func(key string) bool {
		ours := cmp.Or(r.registries[key], r.registries["registry"])
		return theirs[key] != "" && !slices.Contains(r.forced, key) && !sameURL(theirs[key], ours) && (ours != "" || !isBuiltIn(theirs[key]))
	}
	for _, spec := range line.Specs {
		scope, _, _ := strings.Cut(spec.Name, "/")
		key := scope + ":registry"
		if theirs[key] == "" && r.registries[key] == "" && !slices.Contains(r.forced, key) {
			key = "registry"
		}
		// A package with a profile is known to be public, so the project's registry is only a mirror of it.
		if spec.Name != "" && differs(key) && !profiles.HasBuiltin("npm:"+spec.Name) {
			r.err = cmp.Or(r.err, fmt.Errorf("%q takes %s from another registry, which a server could have written there: if it is right, copy its %s setting and token to ~/.npmrc; or choose one on the line with --%[3]s=URL", file, spec.Name, key))
		}
	}
	if slices.ContainsFunc(slices.Collect(maps.Keys(theirs)), differs) {
		r.Unused = append(r.Unused, file)
	}
}

// nodeProjects returns the nearest package's folder, or else dir, and the workspaces above it.
func nodeProjects(dir string) (dirs []string) {
	for _, dir := range program.Ancestors(dir) {
		manifest := projectFile(dir + "/package.json")
		_, noModules := os.Stat(dir + "/node_modules")
		if dirs == nil && (manifest != "" || noModules == nil) || launcher.ParseManifest(manifest).Workspaces || projectFile(dir+"/pnpm-workspace.yaml") != "" {
			dirs = append(dirs, dir)
		}
	}
	if dirs == nil {
		return []string{dir}
	}
	return dirs
}

func projectFile(path string) string {
	data, _ := files.ReadRegular(os.OpenFile, path, maxFile) // what we cannot read sets nothing for the launcher either
	return string(files.UTF8(data))
}

func npmRegistries(text string) map[string]string {
	registries := map[string]string{}
	for line := range strings.Lines(text) {
		line, _, _ = strings.Cut(withoutComment(line), " ;")
		if key, value := setting(line); !isComment(line) && (key == "registry" || strings.HasSuffix(key, ":registry")) {
			registries[key] = value
		}
	}
	return registries
}

func bunRegistries(text string) map[string]string {
	var file struct {
		Install struct {
			Registry any // a URL, or a table with one
			Scopes   map[string]any
		}
	}
	_ = toml.Unmarshal([]byte(text), &file) // Bun reports a bad file
	return byKey(file.Install.Registry, file.Install.Scopes)
}

func pnpmRegistries(text string) map[string]string {
	var file struct {
		Registry   any
		Registries map[string]any
	}
	_ = yaml.Unmarshal([]byte(text), &file) // pnpm reports a bad file
	if main, ok := file.Registries["default"]; ok {
		file.Registry = main
	}
	return byKey(file.Registry, file.Registries)
}

// byKey names a default registry and those of scopes as npm does.
func byKey(main any, scopes map[string]any) map[string]string {
	registries := map[string]string{}
	add := func(key string, value any) {
		if table, ok := value.(map[string]any); ok {
			value = table["url"]
		}
		if url, ok := value.(string); ok {
			registries[key] = url
		}
	}
	add("registry", main)
	for scope, value := range scopes {
		add("@"+strings.TrimPrefix(scope, "@")+":registry", value)
	}
	return registries
}

func sameURL(a, b string) bool {
	plain := func(url string) string { return strings.TrimRight(userInfo().ReplaceAllString(url, "://"), "/") }
	return plain(a) == plain(b)
}

// isBuiltIn knows the public registries, which many projects spell out.
func isBuiltIn(url string) bool {
	return slices.ContainsFunc(profiles.HostsIn(url), func(h profiles.HostGrant) bool {
		return h.Host == "pypi.org" || strings.HasSuffix(h.Host, ".npmjs.org")
	})
}
