package program

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// A shim picks a version from files in HOME and the project, and may run hooks
// from either. We read the same files instead of running it.

// unshim returns the executable that a shim would run, or exe if it is no shim.
func (r *resolver) unshim(c command, exe executable) (executable, error) {
	dir, name := filepath.Split(exe.spelled)
	root := filepath.Dir(filepath.Clean(dir))
	if filepath.Base(exe.path) == "volta-shim" {
		return r.volta(c, root, name)
	}
	if filepath.Base(dir) != "shims" {
		if filepath.Base(filepath.Dir(exe.path)) != "shims" {
			return exe, nil
		}
		root, name = filepath.Dir(filepath.Dir(exe.path)), filepath.Base(exe.path) // a link to a shim
	}
	c.via = exe.via
	if filepath.Base(exe.path) == "mise" {
		return r.mise(c, root, name)
	}
	script := head(exe.path, 4096)
	for _, m := range [][2]string{{"PYENV", "python"}, {"NODENV", "node"}, {"RBENV", "ruby"}} {
		if strings.Contains(script, m[0]+"_ROOT=") {
			chosen := firstChoice(
				choice{versions: strings.FieldsFunc(c.getenv(m[0]+"_VERSION"), func(c rune) bool { return c == ':' })},
				nearest(c.dir, func(dir string) choice { return versionFile(filepath.Join(dir, "."+m[1]+"-version")) }),
				versionFile(filepath.Join(root, "version")))
			return installed(c, filepath.Join(root, "versions"), chosen, name)
		}
	}
	if strings.Contains(script, "# asdf-plugin: ") {
		return r.asdf(c, root, name, script)
	}
	return exe, nil
}

func (r *resolver) asdf(c command, root, name, script string) (executable, error) {
	for line := range strings.Lines(script) {
		fields := strings.Fields(line)
		if len(fields) < 3 || fields[1] != "asdf-plugin:" || !filepath.IsLocal(fields[2]) || strings.Contains(fields[2], "/") {
			continue
		}
		tool := fields[2]
		chosen := firstChoice(
			choice{versions: strings.Fields(c.getenv("ASDF_" + strings.ToUpper(strings.ReplaceAll(tool, "-", "_")) + "_VERSION"))},
			nearest(c.dir, func(dir string) choice { return toolVersions(dir, tool) }),
			toolVersions(r.home, tool))
		if exe, err := installed(c, filepath.Join(root, "installs", tool), chosen, name); !errors.Is(err, errSystemVersion) {
			return exe, err
		}
	}
	return executable{}, errSystemVersion
}

func (r *resolver) mise(c command, root, name string) (executable, error) {
	for _, e := range list(filepath.Join(root, "installs")) {
		tool, versions := e.Name(), filepath.Join(root, "installs", e.Name())
		if !slices.ContainsFunc(list(versions), func(v fs.DirEntry) bool { return place{path: versions}.has(v.Name() + "/bin/" + name) }) {
			continue
		}
		inFolder := func(dir string) choice {
			for _, file := range strings.Fields("mise.local.toml .mise.local.toml mise.toml .mise.toml mise/config.toml .mise/config.toml .config/mise.toml .config/mise/config.toml") {
				if chosen := miseConfig(filepath.Join(dir, file), tool); chosen.versions != nil {
					return chosen
				}
			}
			return toolVersions(dir, tool, strings.Replace(tool, "node", "nodejs", 1))
		}
		chosen := firstChoice(
			choice{versions: strings.Fields(c.getenv("MISE_" + strings.ToUpper(tool) + "_VERSION"))},
			nearest(c.dir, inFolder), inFolder(r.home))
		if exe, err := installed(c, versions, chosen, name); !errors.Is(err, errSystemVersion) {
			return exe, err
		}
	}
	return executable{}, errSystemVersion
}

func miseConfig(file, tool string) choice {
	var config struct {
		Tools map[string]any `toml:"tools"` // a string, a table with a version, or a list of either
	}
	if toml.Unmarshal([]byte(text(file)), &config) != nil {
		return choice{}
	}
	entries, ok := config.Tools[tool].([]any)
	if !ok {
		entries = []any{config.Tools[tool]}
	}
	chosen := choice{file: file}
	for _, entry := range entries {
		if table, ok := entry.(map[string]any); ok {
			entry = table["version"]
		}
		if version, ok := entry.(string); ok {
			chosen.versions = append(chosen.versions, version)
		}
	}
	return chosen
}

func (r *resolver) volta(c command, root, name string) (executable, error) {
	images := filepath.Join(root, "tools/image")
	global := filepath.Join(root, "tools/user/bins", name+".json")
	if pkg := jsonAt[string](global, "package"); filepath.IsLocal(pkg) {
		// A global package runs on the Node it was installed with.
		if node, err := installed(c, filepath.Join(images, "node"), jsonChoice(global, "platform.node"), "node"); err == nil {
			r.runtime(node.place)
			r.addToPath(filepath.Dir(node.spelled))
		}
		return runnable(filepath.Join(images, "packages", pkg, "bin", name), c.via)
	}
	chosen := nearest(c.dir, func(dir string) choice { return jsonChoice(filepath.Join(dir, "package.json"), "volta.node") })
	return installed(c, filepath.Join(images, "node"), firstChoice(chosen, jsonChoice(filepath.Join(root, "tools/user/platform.json"), "node.runtime")), name)
}

func jsonChoice(file, path string) choice {
	return choice{strings.Fields(jsonAt[string](file, path)), file}
}
