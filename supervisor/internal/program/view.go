package program

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"stockade/internal/files"
)

// system lists the folders that every sandbox shows.
var system = []string{"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc/alternatives"}

// Grants says, in absolute paths, what servers can reach besides their programs.
type Grants struct {
	// Visible is what this server is granted, to read or to write.
	Visible []string
	// Hostile is what this server or any other has been able to write.
	Hostile []string
}

// View is what a sandbox must show for a program to run.
type View struct {
	// Reads are the program's own files and trees. They hold no link, and none
	// lies in another, in a system folder or in a grant.
	Reads []string
	// Arguments are the existing paths that the command line names, links
	// resolved, whether or not something else shows them already.
	Arguments []string
	// Links lead to both, and lie outside everything shown.
	Links []files.Link
}

// PlantedError reports that a file which a server could have written leads out
// of the folder it lies in.
type PlantedError struct {
	File   string // a link, script or manifest
	Target string // what following it would have shown
}

func (e *PlantedError) Error() string {
	return fmt.Sprintf("%q, which a server could have written, leads to %q, which is not granted: if you made it so, grant reading that path",
		e.File, e.Target)
}

// View returns what to show, or a [*PlantedError].
func (p *Program) View(g Grants) (View, error) {
	visible, hostile := realPaths(g.Visible), append(realPaths(g.Hostile), g.Hostile...)
	shown := func(path string) bool { return files.WithinAny(path, system) || p.anyCovers(visible, path) }
	var v View
	var links []files.Link
	for _, n := range p.needs {
		links = append(links, n.links...)
		if n.path == "" {
			continue
		}
		if file := p.planted(n, hostile); file != "" {
			if n.optional || shown(n.path) {
				continue
			}
			return View{}, &PlantedError{File: file, Target: cmp.Or(n.owner, n.path)}
		}
		switch {
		case n.argument && !slices.Contains(v.Arguments, n.path):
			v.Arguments = append(v.Arguments, n.path)
		case !n.argument && !shown(n.path):
			v.Reads = append(v.Reads, n.path)
		}
	}
	v.Reads = outermost(v.Reads)
	slices.SortFunc(links, func(a, b files.Link) int { return strings.Compare(a.Path, b.Path) })
	v.Links = slices.DeleteFunc(slices.Compact(links), func(l files.Link) bool {
		return shown(l.Path) || files.WithinAny(l.Path, v.Reads) || files.WithinAny(l.Path, v.Arguments)
	})
	return v, nil
}

// Essential returns the program without what it merely could import: the user's
// editable installs, and node_modules folders further up.
func (p *Program) Essential() *Program {
	essential := *p
	essential.needs = slices.DeleteFunc(slices.Clone(p.needs), func(n need) bool { return n.optional })
	return &essential
}

// LiesIn reports whether a server could have written any [Program.Essential] file.
func (p *Program) LiesIn(hostile []string) bool {
	return slices.ContainsFunc(p.needs, func(n need) bool {
		return !n.optional && !n.argument && p.anyCovers(hostile, n.path)
	})
}

// Writable reports whether a server could have written an existing path, or a link on the way to it.
func Writable(path, home string, hostile []string) bool {
	at, err := locate(path, nil)
	p := Program{home: files.Resolve("/", home).Real}
	return err == nil && slices.ContainsFunc(at.trail(), func(file string) bool { return p.anyCovers(hostile, file) })
}

// planted returns the file by which a server could have steered us to n. It may
// steer us within its own folder, which it could have copied anyway, and to an
// installed runtime, as every virtual environment does.
func (p *Program) planted(n need, hostile []string) string {
	if n.public {
		return ""
	}
	for _, file := range n.via {
		for _, root := range hostile {
			if p.covers(root, file) && !p.covers(root, n.path) {
				return file
			}
		}
	}
	return ""
}

// covers reports whether a grant of root shows path: a grant of HOME or above
// leaves out HOME's dotted entries.
func (p *Program) covers(root, path string) bool {
	return files.Within(path, root) && (!files.Within(p.home, root) || !strings.HasPrefix(path, p.home+"/."))
}

func (p *Program) anyCovers(roots []string, path string) bool {
	return slices.ContainsFunc(roots, func(root string) bool { return p.covers(root, path) })
}

// realPaths resolves the links of grants. One that a server turned into a link
// is the sandbox's to refuse.
func realPaths(paths []string) (resolved []string) {
	for _, path := range paths {
		resolved = append(resolved, files.Resolve("/", path).Real)
	}
	return resolved
}

// outermost sorts paths and drops those that lie in another.
func outermost(paths []string) []string {
	slices.SortFunc(paths, func(a, b string) int { return strings.Compare(a+"/", b+"/") })
	var kept []string
	for _, path := range paths {
		if len(kept) == 0 || !files.Within(path, kept[len(kept)-1]) {
			kept = append(kept, path)
		}
	}
	return kept
}
