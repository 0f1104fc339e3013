package layout

import (
	"maps"
	"path/filepath"
	"slices"
)

// pinFolders keeps a server from moving a mount aside, where the next start would
// not look for it. A folder that is a mount point cannot be renamed, even if
// that mount is covered. So a backend mounts a grant, its pins, and the grant
// again: no file crosses a mount on its way into a pinned folder.
func (b *builder) pinFolders() error {
	for _, m := range b.Mounts() {
		for dir := filepath.Dir(m.Path); b.mounts[dir] == nil; dir = filepath.Dir(dir) {
			if _, writable := b.shows(dir); !writable {
				break
			}
			b.pins[dir] = true
		}
	}
	for _, dir := range slices.Backward(slices.Sorted(maps.Keys(b.pins))) {
		m := b.cover(dir)
		m.Pins = append(m.Pins, dir)
	}
	return nil
}

// IsPinned reports whether a real path is a folder that cannot be renamed, for the sake of a mount in it.
func (l *Layout) IsPinned(path string) bool { return l.pins[path] }
