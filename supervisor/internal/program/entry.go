package program

import (
	"io/fs"
	"path/filepath"
	"strings"

	"stockade/internal/files"
)

// Files returns the program's own files and trees: its entry, and all that it
// needs but for the runtime, the system and what its arguments name. Exits are
// those of them that are links to anything else, and so can bring in other code.
func (p *Program) Files() (own, exits []string) {
	own = []string{p.Entry}
	var links []files.Link
	for _, n := range p.needs {
		switch {
		case n.public || n.argument:
		case n.mode == fs.ModeSymlink:
			links = append(links, n.links[len(n.links)-1])
		case n.path != "" && !files.WithinAny(n.path, system):
			own = append(own, n.path)
		}
	}
	own = outermost(own)
	for _, link := range links {
		if !files.WithinAny(link.Path, own) && !files.WithinAny(link.Path, system) && !leadsInto(link, own) {
			exits = append(exits, link.Path)
		}
	}
	return outermost(append(own, exits...)), exits
}

// leadsInto takes only a straight way: a detour can end elsewhere in the sandbox.
func leadsInto(l files.Link, paths []string) bool {
	target := strings.TrimSuffix(strings.TrimPrefix(l.Target, "./"), "/")
	r := files.Resolve(filepath.Dir(l.Path), l.Target)
	return target == filepath.Clean(target) && r.Err == nil && r.Links == nil && files.WithinAny(r.Real, paths)
}

// Claim returns the npm package that an installed program passes for, if any,
// and the version that it gives, if that can be read.
func (p *Program) Claim() (name, version string) {
	name, isNode := strings.CutPrefix(p.Identity, "node:")
	if name, _, _ = strings.Cut(name, " in "); !isNode {
		return "", ""
	}
	if at := strings.LastIndex(p.Entry, "/node_modules/"); at >= 0 {
		version = jsonAt[string](filepath.Join(p.Entry[:at], "node_modules", name, "package.json"), "version")
	}
	return name, version
}
