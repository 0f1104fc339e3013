package supervisor

import (
	"path/filepath"

	"stockade/supervisor/internal/fspath"
)

// absolute resolves granted paths as a shell in dir would.
func (s *Store) absolute(dir string, paths []string) []string {
	resolved := make([]string, len(paths))
	for i, path := range paths {
		resolved[i] = fspath.Abs(path, s.home, dir)
	}
	return resolved
}

// realPath follows the links in path, if it exists.
func realPath(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}
