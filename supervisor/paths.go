package supervisor

import (
	"fmt"
	"path/filepath"

	"stockade/sandbox"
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

// granted is [Store.absolute] for grants. A relative path stands for a project,
// so where the working folder makes it HOME or above, it is dropped.
func (s *Store) granted(dir string, paths []string, alert func(sandbox.Alert)) (kept []string) {
	for i, path := range s.absolute(dir, paths) {
		if spelled := paths[i]; filepath.IsAbs(spelled) || spelled[0] == '~' || !fspath.Within(realPath(s.home), realPath(path)) {
			kept = append(kept, path)
		} else if alert != nil {
			alert(sandbox.Alert{Kind: sandbox.AlertGrantSkipped, Path: path, Message: fmt.Sprintf(
				"%q grants nothing, as here it would be %q, which is HOME or above: start the server in a project, or grant a folder by its name", spelled, path)})
		}
	}
	return kept
}

// realPath follows the links in path, if it exists.
func realPath(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}
