package supervisor

import (
	"path/filepath"
	"strings"
)

// absolute resolves granted paths as a shell in dir would.
func (s *Store) absolute(dir string, paths []string) []string {
	resolved := make([]string, len(paths))
	for i, path := range paths {
		switch {
		case path == "~" || strings.HasPrefix(path, "~/"):
			resolved[i] = filepath.Join(s.home, path[1:])
		case filepath.IsAbs(path):
			resolved[i] = filepath.Clean(path)
		default:
			resolved[i] = filepath.Join(dir, path)
		}
	}
	return resolved
}

// within reports whether path is dir or lies in it.
func within(path, dir string) bool {
	return path == dir || strings.HasPrefix(path, strings.TrimSuffix(dir, "/")+"/")
}

// realPath follows the links in path, if it exists.
func realPath(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}
