package hostconfig

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"stockade/cmd/stockade/internal/document"
	"stockade/internal/files"
)

// Env is the surroundings in which files are found and variables expanded.
type Env struct {
	Home   string
	Lookup func(name string) (string, bool)
}

// A Found is a file from which a host starts servers.
type Found struct {
	*File
	Err error // why it has no entries, though it may have servers
}

// Discover reads the user's own configs, then the administrator's and those of the
// projects that the user's list, then the files of plugins. A file can come more than once.
func Discover(env Env) []Found {
	var own, shared, plugged []Found
	for _, host := range hosts() {
		var projects []string
		var entries []*Entry
		for _, path := range env.glob(host.User, nil) {
			found := load(&File{Path: path, Host: host, Discovered: true, env: env})
			own, entries = append(own, found), append(entries, found.Entries...)
			if found.Err == nil && host.listsProjects {
				for _, project := range found.doc.Root.Get("projects").All("*") {
					projects = append(projects, project.Key)
				}
			}
		}
		for _, path := range env.glob(host.System, nil) {
			shared = append(shared, load(&File{Path: path, Host: host, env: env}))
		}
		projects = slices.DeleteFunc(projects, func(dir string) bool { return !filepath.IsAbs(dir) })
		for _, project := range projects {
			for _, path := range env.glob(host.Project, []string{project}) {
				shared = append(shared, load(&File{Path: path, Host: host, project: filepath.Clean(project), env: env}))
			}
		}
		plugged = append(plugged, host.pluginFiles(env, projects, entries)...)
	}
	return slices.Concat(own, shared, plugged)
}

// glob returns what exists at the paths of a host's table.
func (env Env) glob(patterns, projects []string) []string {
	var paths []string
	for _, pattern := range patterns {
		roots, rest := projects, pattern
		if root, under, _ := strings.Cut(pattern, "/"); root == "" || root == "~" || root[0] == '$' {
			roots, rest = env.roots(root), under
		}
		for _, dir := range roots {
			// The root is a name and no pattern, whatever characters it has.
			literal := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`).Replace(dir)
			matches, _ := filepath.Glob(filepath.Join(literal, rest)) // the table's patterns are valid
			paths = append(paths, slices.DeleteFunc(matches, func(path string) bool { return !exists(path) })...)
		}
	}
	return paths
}

// exists is false for a link that leads nowhere.
func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func (env Env) roots(name string) []string {
	switch name {
	case "":
		return []string{"/"}
	case "~":
		return []string{env.Home}
	case "$CONFIG":
		return append(env.roots("$XDG_CONFIG_HOME"), filepath.Join(env.Home, ".config"))
	}
	if dir, set := env.Lookup(name[1:]); set && filepath.IsAbs(dir) {
		return []string{dir}
	}
	return nil
}

// ownerOf returns the host whose user-level or system-wide config this is, under any name.
func ownerOf(path string, env Env) (_ Host, users bool) {
	for _, h := range hosts() {
		if users = env.among(h.User, path); users || env.among(h.System, path) {
			return h, users
		}
	}
	return Host{}, false
}

func (env Env) among(patterns []string, path string) bool {
	return slices.ContainsFunc(env.glob(patterns, nil), func(other string) bool { return files.Same(path, other) })
}

// SystemFiles returns the paths of the administrator's configs, as the tables spell them.
func SystemFiles() (paths []string) {
	for _, h := range hosts() {
		paths = append(paths, h.System...)
	}
	return paths
}

// identify tells another file's host by where the file is, or else by its shape.
// For a file of a project, it also returns the project's folder.
func identify(path string, root *document.Node) (_ Host, project string) {
	for _, h := range hosts() {
		for _, pattern := range h.Project {
			dir := path
			for range strings.Count(pattern, "/") + 1 {
				dir = filepath.Dir(dir)
			}
			rel, _ := filepath.Rel(dir, path) // dir is above path
			if ok, _ := filepath.Match(pattern, rel); ok {
				return h, dir
			}
		}
	}
	for _, h := range hosts() {
		if slices.ContainsFunc(h.Mark, func(mark string) bool { return len(find(root, mark)) > 0 }) {
			return h, ""
		}
	}
	return unknownHost(), ""
}
