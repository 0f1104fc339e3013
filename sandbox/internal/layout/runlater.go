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

	gitDirs map[string]bool // those that were matched
	queue   []visit
	walked  map[string]int // the levels of each visit so far
}

func (l *Layout) scan() *scan {
	s := &scan{Layout: l, patterns: map[string][][]string{}, found: map[string]identity{}, gitDirs: map[string]bool{}, walked: map[string]int{}}
	for _, pattern := range profiles.RunLater.Entries() {
		names := strings.Split(pattern, "/")
		s.patterns[names[0]] = append(s.patterns[names[0]], names)
	}
	// A grant may start in the middle of a pattern, as ~/.config or .git do.
	above := map[string]bool{}
	for _, m := range l.Mounts() {
		if m.Checkout != "" && m.Writable {
			s.matchGitDir(m.Path)
			s.walk(m.Path)
		} else if m.Granted && m.Writable && m.IsDir() {
			above[l.home], above[filepath.Dir(m.Path)], above[filepath.Dir(filepath.Dir(m.Path))] = true, true, true
			s.queue = []visit{{m.Path, maxDepth}}
			s.walk(m.Path)
		}
	}
	for _, grant := range l.nested {
		s.queue = []visit{{grant, maxDepth}} // it may lie deeper than the other is searched
		s.walk(grant)
	}
	for dir := range above {
		for name := range s.patterns {
			s.matchEntry(dir, name)
		}
		s.walk(dir)
	}
	return s
}

// A visit is a folder to search, and how many levels below it.
type visit struct {
	dir    string
	levels int
}

// walk makes the visits that are queued for a grant. It goes breadth first, so
// that what a cut loses is the deepest.
func (s *scan) walk(grant string) {
	for budget := MaxFolders; len(s.queue) > 0; {
		v := s.queue[0]
		s.queue = s.queue[1:]
		if levels, seen := s.walked[v.dir]; seen && levels >= v.levels {
			continue
		}
		if budget--; budget < 0 {
			s.cut, s.queue = append(s.cut, grant), nil
			return
		}
		s.walked[v.dir] = v.levels
		for _, dir := range s.matchFolder(v.dir) {
			if v.levels > 0 {
				s.queue = append(s.queue, visit{dir, v.levels - 1})
			}
		}
	}
}

// matchFolder returns the folders in dir that may hold projects.
func (s *scan) matchFolder(dir string) (below []string) {
	bare := false
	for _, entry := range s.list(dir) { // sorted, so HEAD precedes objects
		name := entry.Name()
		if s.matchEntry(dir, name); name == "HEAD" && isRepository(dir) {
			bare = true
			s.matchGitDir(dir)
		}
		if entry.IsDir() && name[0] != '.' && name != "node_modules" && (!bare || name != "objects") {
			below = append(below, filepath.Join(dir, name))
		}
	}
	return below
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
	if name == ".git" {
		s.matchWorkTree(dir)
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
