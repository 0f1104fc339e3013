package hostconfig

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"stockade/cmd/stockade/internal/document"
)

// Env is the surroundings in which files are found and variables expanded.
type Env struct {
	Home   string
	Lookup func(name string) (string, bool)
}

// Discover returns the user-level configs that exist, each real file once.
func Discover(env Env) []string {
	var paths []string
	seen := map[string]bool{}
	for _, host := range hosts() {
		for _, path := range host.userFiles(env) {
			if real, err := filepath.EvalSymlinks(path); err == nil && !seen[real] {
				seen[real], paths = true, append(paths, path)
			}
		}
	}
	return paths
}

func (h Host) userFiles(env Env) []string {
	var paths []string
	for _, pattern := range h.user {
		root, rest, _ := strings.Cut(pattern, "/")
		for _, dir := range env.roots(root) {
			// The root is a name and no pattern, whatever characters it has.
			literal := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`).Replace(dir)
			matches, _ := filepath.Glob(filepath.Join(literal, rest)) // the table's patterns are valid
			paths = append(paths, matches...)
		}
	}
	return paths
}

func (env Env) roots(name string) []string {
	switch name {
	case "~":
		return []string{env.Home}
	case "$CONFIG":
		return append(env.roots("$XDG_CONFIG_HOME"), filepath.Join(env.Home, ".config"))
	}
	if dir, _ := env.Lookup(name[1:]); filepath.IsAbs(dir) {
		return []string{dir}
	}
	return nil
}

// ownerOf returns the host whose user-level config this is, under any name.
func ownerOf(path string, env Env) (Host, bool) {
	info, err := os.Stat(path)
	for _, h := range hosts() {
		if err == nil && slices.ContainsFunc(h.userFiles(env), func(own string) bool {
			other, err := os.Stat(own)
			return err == nil && os.SameFile(info, other)
		}) {
			return h, true
		}
	}
	return Host{}, false
}

// identify tells another file's host by where the file is, or else by its shape.
// For a file of a project, it also returns the project's folder.
func identify(path string, root *document.Node) (_ Host, project string) {
	for _, h := range hosts() {
		for _, pattern := range h.project {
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
		if h.mark != "" && len(find(root, h.mark)) > 0 {
			return h, ""
		}
	}
	return Host{Name: "unknown host", variables: braced | envColon | editor | curly | secrets}, ""
}
