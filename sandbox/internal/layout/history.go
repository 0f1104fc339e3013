package layout

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"stockade/internal/files"
)

// A history knows every folder and file that a server could ever write to, and
// so where a link or a line may have been planted. On disk it is one link to
// each, which needs neither lock nor parser.
type history struct {
	dir string // empty to remember this sandbox only
	now map[string]bool
}

func (h *history) marker(folder string) string {
	return filepath.Join(h.dir, fmt.Sprintf("v1-%x", sha256.Sum256([]byte(folder))))
}

func (h *history) has(folder string) bool {
	if h.now[folder] || h.dir == "" {
		return h.now[folder]
	}
	_, err := os.Lstat(h.marker(folder))
	return !errors.Is(err, fs.ErrNotExist)
}

func (h *history) add(folder string) error { return h.record(folder, folder) }

func (h *history) record(key, path string) error {
	known := h.has(key)
	h.now[key] = true
	if known || h.dir == "" {
		return nil
	}
	if err := os.MkdirAll(h.dir, 0o700); err != nil {
		return err
	}
	if err := os.Symlink(path, h.marker(key)); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// History lists the paths that a history's directory records.
func History(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var folders []string
	for _, entry := range entries {
		folder, readErr := os.Readlink(filepath.Join(dir, entry.Name()))
		folders, err = append(folders, folder), errors.Join(err, readErr)
	}
	return folders, err
}

// covers reports whether a server could ever write to a real path.
func (h *history) covers(path, home string) bool {
	// A grant above HOME does not write to HOME itself.
	for ; path != "/" && path != home; path = filepath.Dir(path) {
		if h.has(path) {
			return true
		}
	}
	return false
}

// planted returns the first link of the route that a server could have made.
func (h *history) planted(r files.Route, home string) (Link, bool) {
	for _, link := range r.Links {
		if h.covers(filepath.Dir(link.Path), home) {
			return link, true
		}
	}
	return Link{}, false
}

// pair records that a .git file pointed to a folder while that was beyond doubt.
// Its entry lists the file, so to [History] that counts as writable.
func (h *history) pair(dotGit, folder string) error { return h.record(dotGit+"\x00"+folder, dotGit) }

func (h *history) paired(dotGit, folder string) bool { return h.has(dotGit + "\x00" + folder) }
