package layout

import (
	"path/filepath"
	"slices"
	"strings"
)

// A Location is where a path leads, and what the sandbox has there.
type Location struct {
	Path   string // without the host's links
	Mount  *Mount // nil for the sandbox's own root
	Exists bool   // on the host
	Shown  bool   // what the host has there is visible inside
}

// Find looks a path up. It follows only the links that the sandbox has too, so
// all but Exists could be learned from inside.
func (l *Layout) Find(path string) Location {
	r := resolve(path)
	for _, link := range r.links {
		if visible, _ := l.shows(link.Path); !visible && l.links[link.Path] == "" {
			r.real = filepath.Clean(path)
		}
	}
	visible, _ := l.shows(r.real)
	inHome := filepath.Dir(r.real) == l.home && !strings.HasPrefix(filepath.Base(r.real), ".")
	byEntries := slices.Contains(l.byEntries, r.real) || inHome && slices.Contains(l.byEntries, l.home)
	return Location{r.real, l.cover(r.real), r.err == nil, visible || byEntries}
}

// Home returns the real path of HOME.
func (l *Layout) Home() string { return l.home }

// IsMounted reports whether a real path is a mount point.
func (l *Layout) IsMounted(path string) bool { return l.mounts[path] != nil }

// LeadsToMount reports whether a mount point lies at or below a real path.
func (l *Layout) LeadsToMount(path string) bool {
	for at := range l.mounts {
		if within(at, path) {
			return true
		}
	}
	return false
}

// Is reports whether there is a mount, and of this kind.
func (m *Mount) Is(kind Kind) bool { return m != nil && m.Kind == kind }
