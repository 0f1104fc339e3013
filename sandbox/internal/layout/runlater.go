package layout

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"stockade/internal/files"
	"stockade/profiles"
)

// How far a writable grant is searched for projects.
const (
	maxDepth   = 4
	MaxFolders = 5000
)

// An identity changes when a file is replaced, or a link on the way to it, and
// when a file that no mount protects is written to.
type identity struct {
	real    string
	inode   uint64
	changed int64
	closed  bool // a folder that could not be searched
}

// A scan finds the files that run later, in every writable grant.
type scan struct {
	*Layout
	patterns map[string][][]string // by first name; a last name of "" admits a folder
	found    map[string]identity
	cut      []string // grants with over MaxFolders
}

func (l *Layout) scan() *scan {
	s := &scan{Layout: l, patterns: map[string][][]string{}, found: map[string]identity{}}
	for _, pattern := range profiles.RunLater.Entries() {
		names := strings.Split(pattern, "/")
		s.patterns[names[0]] = append(s.patterns[names[0]], names)
	}
	// A grant may start in the middle of a pattern, as ~/.config or .git do.
	above := map[string]bool{}
	for _, m := range l.Mounts() {
		if m.Checkout != "" && m.Writable {
			s.matchGitDir(m.Path)
		} else if m.Granted && m.Writable && m.IsDir() {
			above[l.home], above[filepath.Dir(m.Path)], above[filepath.Dir(filepath.Dir(m.Path))] = true, true, true
			s.walk(m.Path)
		}
	}
	for _, grant := range l.nested {
		s.walk(grant) // it may lie deeper than the other is searched
	}
	for dir := range above {
		for name := range s.patterns {
			s.matchEntry(dir, name)
		}
	}
	return s
}

// walk goes breadth first, so that what a cut loses is the deepest.
func (s *scan) walk(root string) {
	level, budget := []string{root}, MaxFolders
	for range maxDepth + 1 {
		var next []string
		for _, dir := range level {
			if budget--; budget < 0 {
				s.cut = append(s.cut, root)
				return
			}
			for _, entry := range s.list(dir) {
				name := entry.Name()
				s.matchEntry(dir, name)
				if entry.IsDir() && name[0] != '.' && name != "node_modules" {
					next = append(next, filepath.Join(dir, name))
				}
			}
		}
		level = next
	}
}

func (s *scan) list(dir string) []fs.DirEntry {
	if !s.searchable(dir) {
		return nil
	}
	entries, _ := os.ReadDir(dir) // it may have just been removed
	return entries
}

func (s *scan) searchable(dir string) bool {
	err := unix.Access(dir, unix.R_OK|unix.X_OK)
	if err == unix.EACCES {
		if r := files.Resolve("/", dir); r.Err == nil && r.Info.IsDir() && stat(r.Info).Uid == uint32(os.Getuid()) {
			s.record(dir, r, true)
		}
	}
	return err == nil
}

func (s *scan) matchEntry(dir, name string) {
	for _, names := range s.patterns[name] {
		s.match(filepath.Join(dir, name), names[1:])
	}
	if name != ".git" {
		return
	}
	if elsewhere, ok := GitDir(dir); ok {
		s.matchGitDir(elsewhere)
	}
}

// matchGitDir takes a folder for a .git, whatever its name.
func (s *scan) matchGitDir(dir string) {
	for _, names := range s.patterns[".git"] {
		if len(names) > 1 {
			s.match(dir, names[1:])
		}
	}
}

func (s *scan) match(path string, rest []string) {
	switch {
	case len(rest) == 0 || rest[0] == "":
		if info, err := os.Lstat(path); err == nil && (len(rest) > 0 || !info.IsDir()) {
			s.record(path, files.Resolve("/", path), false)
			if len(rest) > 0 {
				s.recordLinks(path)
			}
		}
	case rest[0] == "*":
		for _, entry := range s.list(path) {
			s.match(filepath.Join(path, entry.Name()), rest[1:])
		}
	case s.searchable(path):
		s.match(filepath.Join(path, rest[0]), rest[1:])
	}
}

// recordLinks follows the links in a folder: a hook is often one, to a script of the project's.
func (s *scan) recordLinks(dir string) {
	if _, protected := s.found[dir]; !protected && s.inWritableGrant(files.Resolve("/", dir).Real) {
		return // the user granted it by its own path
	}
	for _, entry := range s.list(dir) {
		if entry.Type() == fs.ModeSymlink {
			path := filepath.Join(dir, entry.Name())
			s.record(path, files.Resolve("/", path), false)
		}
	}
}

// record keeps a match if the server could, but for us, write to it or to a link on the way.
func (s *scan) record(path string, r files.Route, closed bool) {
	if m := s.mounts[r.Real]; m != nil && m.Granted && !closed && len(r.Links) == 0 {
		return // the user granted it by its own path
	}
	if s.inWritableGrant(r.Real) || slices.ContainsFunc(r.Links, func(l Link) bool { return s.inWritableGrant(l.Path) }) {
		id := identity{real: r.Real, closed: closed}
		if r.Err == nil {
			id.inode = stat(r.Info).Ino
			if m := s.cover(r.Real); s.runLater != nil && m != nil && (m.Writable || m.Path == r.Real && !os.SameFile(m.Info, r.Info)) {
				id.changed = stat(r.Info).Ctim.Nano()
			}
		}
		s.found[path] = id
	}
}

func (s *scan) inWritableGrant(path string) bool {
	for ; path != "/"; path = filepath.Dir(path) {
		if m := s.mounts[path]; m != nil && (m.Granted || m.Kind != Host) {
			return m.Granted && m.Writable
		}
	}
	return false
}

func stat(info fs.FileInfo) *syscall.Stat_t { return info.Sys().(*syscall.Stat_t) }

func (b *builder) protectRunLater() error {
	s := b.scan()
	b.runLater, b.cut = s.found, s.cut
	for _, root := range s.cut {
		b.req.Skipped(root, fmt.Sprintf("has over %d folders, and git hooks and MCP configs in the deepest stay writable; grant less", MaxFolders))
	}
	for _, path := range slices.Sorted(maps.Keys(s.found)) {
		if id := s.found[path]; id.inode != 0 {
			if err := b.protect(id.real); err != nil {
				return err
			}
		}
	}
	if self := files.Resolve("/", b.req.Self); self.Err == nil && !self.Info.IsDir() {
		return b.freeze(self.Real)
	}
	return nil
}

// protect freezes a real path that something outside obeys.
func (b *builder) protect(path string) error {
	err := b.freeze(path)
	if m := b.mounts[path]; m.Is(Host) && !m.Writable {
		m.RunsLater = true
	}
	return err
}

// HasWritableFolder reports whether [Layout.NewRunLater] can ever find anything.
func (l *Layout) HasWritableFolder() bool {
	return slices.ContainsFunc(l.Mounts(), func(m *Mount) bool { return m.Granted && m.Writable && m.IsDir() })
}

// NewRunLater scans again, and returns the files that run later and have
// appeared or changed since the last scan. No mount protects those: even
// one replaced from outside, as git does its config, has lost its mount.
// It also returns the grants that have just grown too large to search whole.
func (l *Layout) NewRunLater() (paths, outgrown []string) {
	s := l.scan()
	for path, id := range s.found {
		if l.runLater[path] != id {
			paths = append(paths, path)
		}
	}
	for _, root := range s.cut {
		if !slices.Contains(l.cut, root) {
			outgrown = append(outgrown, root)
		}
	}
	l.runLater, l.cut = s.found, s.cut
	slices.Sort(paths)
	return paths, outgrown
}

// MountOf returns the mount point at or above path, which no server can remove.
func (l *Layout) MountOf(path string) string {
	if m := l.cover(path); m != nil {
		return m.Path
	}
	return "/"
}
