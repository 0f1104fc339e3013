package layout

import (
	"path/filepath"
	"slices"
	"strings"

	"stockade/internal/files"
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
	r := files.Resolve("/", path)
	if slices.ContainsFunc(r.Links, l.lacksLink) {
		r.Real = filepath.Clean(path)
	}
	visible, _ := l.shows(r.Real)
	inHome := filepath.Dir(r.Real) == l.home && !strings.HasPrefix(filepath.Base(r.Real), ".")
	byEntries := slices.Contains(l.byEntries, r.Real) || inHome && slices.Contains(l.byEntries, l.home)
	return Location{r.Real, l.cover(r.Real), r.Err == nil, visible || byEntries}
}

// Home returns the real path of HOME.
func (l *Layout) Home() string { return l.home }

// IsMounted reports whether a real path is a mount point.
func (l *Layout) IsMounted(path string) bool { return l.mounts[path] != nil }

// LeadsToMount reports whether a mount point lies at or below a real path.
func (l *Layout) LeadsToMount(path string) bool {
	for at := range l.mounts {
		if files.Within(at, path) {
			return true
		}
	}
	return false
}

// Is reports whether there is a mount, and of this kind.
func (m *Mount) Is(kind Kind) bool { return m != nil && m.Kind == kind }
