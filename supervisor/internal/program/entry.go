package program

import (
	"io/fs"
	"path/filepath"
	"strings"

	"stockade/supervisor/internal/fspath"
)

// Files returns the program's own files and trees: its entry, and all that it
// needs but for the runtime, the system and what its arguments name. Exits are
// those of them that are links to anything else, and so can bring in other code.
func (p *Program) Files() (files, exits []string) {
	files = []string{p.Entry}
	var links []Link
	for _, n := range p.needs {
		switch {
		case n.public || n.argument:
		case n.mode == fs.ModeSymlink:
			links = append(links, n.links[len(n.links)-1])
		case n.path != "" && !fspath.WithinAny(n.path, system):
			files = append(files, n.path)
		}
	}
	files = outermost(files)
	for _, link := range links {
		if !fspath.WithinAny(link.Path, files) && !fspath.WithinAny(link.Path, system) && !link.leadsInto(files) {
			exits = append(exits, link.Path)
		}
	}
	return outermost(append(files, exits...)), exits
}

// leadsInto takes only a straight way: a detour can end elsewhere in the sandbox.
func (l Link) leadsInto(files []string) bool {
	target := strings.TrimSuffix(strings.TrimPrefix(l.Target, "./"), "/")
	if target != filepath.Clean(target) {
		return false
	} else if !filepath.IsAbs(l.Target) {
		target = filepath.Join(filepath.Dir(l.Path), target)
	}
	real, err := filepath.EvalSymlinks(l.Path)
	return err == nil && real == target && fspath.WithinAny(real, files)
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
