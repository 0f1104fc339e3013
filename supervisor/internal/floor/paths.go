package floor

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"stockade/internal/files"
)

// A Place is what the paths of one start are relative to.
type Place struct {
	// Account is the home folder in the user database, and so the floor's "~".
	// It is empty if there is none.
	Account string
	// Home is what the user's own "~" stands for: HOME, which the user can set.
	Home string
	Dir  string
}

// expand writes out the "~" in the floor's values of a setting.
func (at Place) expand(name string, values []string) (expanded []string) {
	if name != "read" && name != "write" {
		return values
	}
	for _, value := range values {
		if rest, isHome := strings.CutPrefix(value, "~"); !isHome {
			expanded = append(expanded, value)
		} else if at.Account != "" {
			expanded = append(expanded, filepath.Join(at.Account, rest))
		}
	}
	return expanded
}

// covers reports whether all that a grant of path shows lies in one of roots.
// As in a grant, a root at or above the home folder leaves out its dotted entries.
func (at Place) covers(roots []string, path string) bool {
	path, home := followed(files.Abs(path, at.Home, at.Dir)), followed(at.Account)
	// The sandbox hides the dotted entries of HOME, wherever that points.
	dotted := at.Account != "" && (strings.HasPrefix(path, home+"/.") || files.Within(home, path) && followed(at.Home) != home)
	return slices.ContainsFunc(roots, func(root string) bool {
		if !filepath.IsAbs(root) {
			return false
		}
		root = anchored(filepath.Clean(root))
		return files.Within(path, root) && (!dotted || !files.Within(home, root))
	})
}

// followed resolves the links in as much of an absolute path as exists.
func followed(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil || !filepath.IsAbs(path) {
		return resolved
	}
	return filepath.Join(followed(filepath.Dir(path)), filepath.Base(path))
}

// anchored follows only root's links: with one of their own, users could make
// ~/src stand for anything.
func anchored(path string) string {
	if path == "/" {
		return path
	}
	path = filepath.Join(anchored(filepath.Dir(path)), filepath.Base(path))
	if info, err := os.Lstat(path); err == nil && info.Mode()&os.ModeSymlink != 0 && info.Sys().(*syscall.Stat_t).Uid == 0 {
		return followed(path)
	}
	return path
}
