package pathcheck

import (
	"cmp"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/sys/unix"

	"stockade/internal/files"
)

// The bounds keep a long listing as cheap as a short answer.
const (
	maxMentions = 64 // of one folder in one text
	maxTries    = 64 // system calls in all
	maxSpelled  = 512
	maxEndings  = 6 // of one path, which may hold spaces
)

// OpenNamed opens the first few regular files of scratch space and the private HOME
// that the texts name by a full path. For texts that name none it makes no system call.
func (c *Checker) OpenNamed(texts []string, most int) (found []*os.File) {
	c.mu.Lock()
	defer c.mu.Unlock()
	tries := maxTries
	for _, text := range texts {
		for _, rest := range c.mentionsIn(text) {
			for _, spelled := range readings(rest) {
				path := files.Abs(spelled, c.files.Home(), "/")
				at := c.files.MountOf(path)
				i := slices.IndexFunc(c.spaces, func(s *space) bool { return s.mount.Path == at })
				if i < 0 || slices.ContainsFunc(found, func(f *os.File) bool { return f.Name() == path }) {
					break
				}
				if tries--; tries < 0 || len(found) == most {
					return found
				}
				if file := c.spaces[i].open(path); file != nil {
					found = append(found, file)
					break
				}
			}
		}
	}
	return found
}

// mentionsIn returns the text from each place where a path into a space begins.
func (c *Checker) mentionsIn(text string) (mentions []string) {
	if !strings.Contains(text, "/") {
		return nil
	}
	find := func(folder string) {
		for from, n := 0, 0; n < maxMentions; n++ {
			i := strings.Index(text[from:], folder)
			if i < 0 {
				return
			}
			at := from + i
			from = at + len(folder)
			if before := text[:at]; strings.HasSuffix(before, "file://") || strings.HasSuffix(before, `\n`) || at == 0 || endsPath(rune(before[at-1])) {
				mentions = append(mentions, text[at:min(len(text), at+maxSpelled)])
			}
		}
	}
	find("~/")
	for _, s := range c.spaces {
		find(s.mount.Path + "/")
	}
	return mentions
}

func endsPath(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune("\"'`\\()[]<>,;:=*", r) }

// readings returns the paths that a text may begin with, the shortest first.
func readings(text string) (paths []string) {
	line, _, _ := strings.Cut(text, "\n")
	for i, r := range line + "\n" {
		if endsPath(r) && len(paths) < maxEndings {
			path := strings.TrimRight(line[:i], ".!?")
			decoded, _ := url.PathUnescape(path) // as in a file: URL
			paths = append(paths, path, cmp.Or(decoded, path))
			paths = slices.Compact(paths)
		}
	}
	return paths
}

// open follows no link and leaves the space by no mount, so it opens only what the program could.
func (s *space) open(path string) *os.File {
	name, _ := filepath.Rel(s.mount.Path, path) // both are absolute
	file, _ := files.Open(func(_ string, flag int, _ os.FileMode) (*os.File, error) {
		fd, err := unix.Openat2(int(s.top.Fd()), name, &unix.OpenHow{
			Flags:   uint64(flag | unix.O_CLOEXEC), //nolint:gosec // flags are not negative
			Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS | unix.RESOLVE_NO_XDEV,
		})
		if err != nil {
			return nil, err
		}
		return os.NewFile(uintptr(fd), path), nil
	}, path)
	return file
}
