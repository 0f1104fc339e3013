package layout

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"stockade/internal/files"
	"stockade/profiles"
)

// TrustPath is where a sandbox with secrets has its certificate authorities. No system or image has that name.
const TrustPath = "/.stockade"

// maxTokenFiles bounds the search of one folder, which a server may have filled.
const maxTokenFiles = 1000

// substituteFiles offers to [Request.Substitute] the visible files in which people
// keep tokens: each that is shown by itself and, at the top of each folder that
// is shown, the .env files and the configs of hosts, git and shells.
func (b *builder) substituteFiles() error {
	if b.req.Substitute == nil {
		return nil
	}
	patterns := slices.DeleteFunc(append(profiles.RunLater.Entries(), ".env*", "*.env", ".npmrc", "mcp.json"),
		func(pattern string) bool { return strings.HasSuffix(pattern, "/") })
	roots := slices.Concat([]string{b.Dir}, b.req.Read, b.req.Write, b.req.Named, b.req.Program)
	seen := map[string]bool{}
	for _, root := range slices.Compact(slices.Sorted(slices.Values(roots))) {
		search := tokenSearch{Layout: b.Layout}
		if !slices.Contains(b.req.Program, root) {
			search.found = []string{root}
		}
		if err := search.walk(root, patterns); err != nil {
			return err
		}
		for _, path := range search.found {
			r := files.Resolve("/", path)
			if err := search.checkOpen(r.Stuck); err != nil {
				return err
			}
			if visible, _ := b.shows(r.Real); !visible || r.Err != nil || !r.Info.Mode().IsRegular() || seen[r.Real] {
				continue
			}
			seen[r.Real] = true
			source, err := b.req.Substitute(r.Real)
			if was := b.mounts[r.Real]; err == nil && source != "" {
				err = b.Add(r.Real, source)
				b.mounts[r.Real].Granted = was != nil && was.Granted
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// A tokenSearch fails rather than pass over a file. Or else a server could
// arrange its folder in one start so as to read the real value in the next.
type tokenSearch struct {
	*Layout
	found []string
}

func (s *tokenSearch) walk(dir string, patterns []string) error {
	r := files.Resolve("/", dir)
	if r.Err != nil || !r.Info.IsDir() {
		return s.checkOpen(r.Stuck)
	} else if err := s.checkOpen(r.Real); err != nil {
		return err
	}
	visible, _ := s.shows(r.Real)
	entries, _ := os.ReadDir(dir) // if it is another user's, no server has closed it
	for _, entry := range entries {
		var deeper []string
		path := filepath.Join(dir, entry.Name())
		for _, pattern := range patterns {
			first, rest, more := strings.Cut(pattern, "/")
			switch matches, _ := filepath.Match(first, entry.Name()); { // the patterns are valid
			case matches && more:
				deeper = append(deeper, rest)
			case matches:
				s.found = append(s.found, path)
			}
		}
		if visible && len(s.found) > maxTokenFiles {
			return fmt.Errorf("%q has over %d env files and configs, too many to search for copies of a secret: remove those that you did not make", dir, maxTokenFiles)
		} else if deeper == nil {
			continue
		}
		if err := s.walk(path, deeper); err != nil {
			return err
		}
	}
	return nil
}

// checkOpen fails for a real folder that a server may have closed, and could open again.
func (s *tokenSearch) checkOpen(dir string) error {
	info, err := os.Lstat(dir)
	if err != nil || stat(info).Uid != uint32(os.Getuid()) || unix.Access(dir, unix.R_OK|unix.X_OK) != unix.EACCES {
		return nil
	} else if visible, _ := s.shows(dir); !visible {
		return nil
	}
	return fmt.Errorf("%q is closed, and so cannot be searched for copies of a secret: open it with chmod u+rx", dir)
}
