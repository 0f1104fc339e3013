package pathcheck

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"stockade/internal/files"
	"stockade/profiles"
	"stockade/sandbox/internal/layout"
)

const (
	// maxWatched bounds what one check costs. Polling this many is cheap, and
	// inotify would take one of the few instances that the IDE needs too.
	maxWatched = 64
	maxListed  = 4096
	maxNames   = 256 << 10 // bytes of paths in one scan
	// tick is the most by which a file's times lag behind the clock.
	tick = 10 * time.Millisecond
)

// A space is a writable mount that is not the user's: the private HOME, the
// stand-in for the working folder, or /tmp.
type space struct {
	layout *layout.Layout
	mount  *layout.Mount
	root   *os.Root
	top    *os.File

	watched []entry // the top first; empty for /tmp, which is known to be temporary
	settled bool    // any change from now on will show in watched
	cut     bool    // it holds more than is watched
	last    string  // the latest file that was written
}

// An entry is a file or folder of a space, as it was at the last scan.
type entry struct {
	name     string
	size     int64
	modified unix.Timespec
}

func openSpace(l *layout.Layout, root string, m *layout.Mount) (s *space, err error) {
	s = &space{layout: l, mount: m}
	if s.root, err = os.OpenRoot(root + m.Path); err != nil {
		return nil, err
	}
	if s.top, err = s.root.Open("."); err != nil {
		return nil, errors.Join(err, s.root.Close())
	}
	if m.Path == l.Dir {
		s.spareFromImports()
	}
	if m.Path != "/tmp" {
		s.scan()
		s.last = ""
		s.forgetListing()
	}
	return s, nil
}

// spareFromImports keeps Python from listing a folder that has no module, which
// it does at its first import after -m or -c, and which would pass for a look at
// the user's files. It lists one only if its time is not the last that it saw, at first -1.
func (s *space) spareFromImports() {
	entries, _ := s.top.ReadDir(maxListed)
	if !slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name()[0] != '.' }) {
		_ = unix.UtimesNanoAt(int(s.top.Fd()), ".", []unix.Timespec{{Nsec: unix.UTIME_OMIT}, {Sec: -1}}, 0) // or else a note too many
	}
}

func (s *space) stat(name string) (st unix.Stat_t, ok bool) {
	return st, unix.Fstatat(int(s.top.Fd()), name, &st, unix.AT_SYMLINK_NOFOLLOW) == nil
}

// checkSpaces costs a system call for each watched entry: two, as a rule.
func (c *Checker) checkSpaces(since time.Time) (notes []Note) {
	for _, s := range c.spaces {
		if len(s.watched) == 0 {
			continue
		}
		top, _ := s.stat(".")
		changed := !s.settled || top.Mtim != s.watched[0].modified || slices.ContainsFunc(s.watched[1:], func(e entry) bool {
			st, _ := s.stat(e.name)
			return st.Mtim != e.modified || st.Size != e.size
		})
		// Past the bound a write could go unseen, so the note stays.
		if changed && s.scan() || s.cut && s.last != "" {
			notes = append(notes, c.note(NotSaved, filepath.Join(s.mount.Path, s.last), "", true))
		}
		if s.mount.Path == c.files.Dir && top.Atim.Sec != 0 {
			s.forgetListing()
			if at := c.files.Find(c.files.Dir); !at.Shown && time.Unix(top.Atim.Unix()).After(since.Add(-tick)) {
				notes = append(notes, c.hidden(at, ""))
			}
		}
	}
	return notes
}

// forgetListing sets back the time of access, so that the next listing sets it.
func (s *space) forgetListing() {
	_ = unix.UtimesNanoAt(int(s.top.Fd()), ".", []unix.Timespec{{}, {Nsec: unix.UTIME_OMIT}}, 0) // fails only if the server has locked itself out
}

// scan reads the space again, breadth first, and reports whether a file was written.
func (s *space) scan() (written bool) {
	before, began := s.watched, time.Now()
	s.watched, s.settled, s.cut = nil, true, false
	room := maxNames
	for queue := []string{"."}; len(queue) > 0; queue = queue[1:] {
		if s.cut = len(s.watched) == maxWatched; s.cut {
			break
		}
		st, _ := s.stat(queue[0])
		e := entry{queue[0], st.Size, st.Mtim}
		s.watched = append(s.watched, e)
		s.settled = s.settled && began.Sub(time.Unix(st.Mtim.Unix())).Abs() > tick
		if st.Mode&unix.S_IFMT == unix.S_IFDIR {
			queue = append(queue, s.list(e.name, &room)...)
		} else if !slices.Contains(before, e) && (e.size > 0 || s.mount.Path != s.layout.Home()) { // in HOME, an empty one is another copy's mount point
			written, s.last = true, e.name
		}
	}
	if s.cut = s.cut || room < 0; s.cut && !written && !slices.Equal(before, s.watched) {
		written, s.last = true, "."
	}
	return written
}

// list returns the files and folders in dir that may be the user's work, while there is room.
func (s *space) list(dir string, room *int) (names []string) {
	if *room < 0 {
		return nil
	}
	f, err := s.root.OpenFile(dir, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOATIME, 0)
	if err != nil {
		return nil
	}
	defer f.Close()
	entries, _ := f.ReadDir(maxListed) // the server may be removing it
	for _, e := range entries {
		if *room -= len(dir) + len(e.Name()); *room < 0 {
			break
		}
		if name := filepath.Join(dir, e.Name()); e.Type()&^fs.ModeDir == 0 && !s.isOwn(name) && !s.layout.IsMounted(filepath.Join(s.mount.Path, name)) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// isOwn reports whether a name in the space is the server's own cache, log or state.
func (s *space) isOwn(name string) bool {
	for i, part := range strings.Split(name, "/") {
		if name != "." && profiles.IsOwnFile(part, i == 0 && s.mount.Path == s.layout.Home()) {
			// But for the way to the working folder, which is the user's whatever it is called.
			return !files.Within(s.layout.Dir, filepath.Join(s.mount.Path, name))
		}
	}
	return false
}

// A content is what a space has at a path.
type content struct {
	file, folder bool
	written      bool // during the work at hand
	own          bool
}

func (c *Checker) lookInside(at layout.Location, since time.Time) content {
	i := slices.IndexFunc(c.spaces, func(s *space) bool { return s.mount == at.Mount })
	if i < 0 {
		return content{}
	}
	s := c.spaces[i]
	name, _ := filepath.Rel(s.mount.Path, at.Path) // both are absolute
	info, err := s.root.Lstat(name)
	if err != nil {
		return content{}
	}
	// A folder on the way to a mount is one that we made.
	written := info.ModTime().After(since.Add(-tick)) && !c.files.LeadsToMount(at.Path)
	return content{info.Mode().IsRegular(), info.IsDir(), written, s.isOwn(name)}
}
