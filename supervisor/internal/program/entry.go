package program

import (
	"io/fs"
	"path/filepath"
	"strings"

	"stockade/supervisor/internal/fspath"
)

// Files returns the program's own files and trees: its entry, and all that it
// needs but for the runtime, the system and what its arguments name.
func (p *Program) Files() []string {
	files := []string{p.Entry}
	for _, n := range p.needs {
		path := n.path
		if n.mode == fs.ModeSymlink { // where it points decides which code runs
			link := n.links[len(n.links)-1]
			if link.Target == "lib" && filepath.Base(link.Path) == "lib64" {
				continue // only some tools give a virtual environment this one
			}
			path = link.Path
		}
		if path != "" && !n.public && !n.argument && !fspath.WithinAny(path, system) {
			files = append(files, path)
		}
	}
	return outermost(files)
}

// Claim returns the npm package that an installed program passes for, if any,
// and the version that it gives, if that can be read.
func (p *Program) Claim() (name, version string) {
	name, isNode := strings.CutPrefix(p.Identity, "node:")
	if name, _, _ = strings.Cut(name, " in "); !isNode {
		return "", ""
	}
	var manifest struct{ Version string }
	if at := strings.LastIndex(p.Entry, "/node_modules/"); at >= 0 {
		readJSON(filepath.Join(p.Entry[:at], "node_modules", name, "package.json"), &manifest)
	}
	return name, manifest.Version
}
