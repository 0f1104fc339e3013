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

func (h *history) add(folder string) error {
	known := h.has(folder)
	h.now[folder] = true
	if known || h.dir == "" {
		return nil
	}
	if err := os.MkdirAll(h.dir, 0o700); err != nil {
		return err
	}
	if err := os.Symlink(folder, h.marker(folder)); !errors.Is(err, fs.ErrExist) {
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

// planted returns the first link of the route that a server could have made.
func (h *history) planted(r files.Route, home string) (Link, bool) {
	for _, link := range r.Links {
		// A grant above HOME does not write to HOME itself.
		for dir := filepath.Dir(link.Path); dir != "/" && dir != home; dir = filepath.Dir(dir) {
			if h.has(dir) {
				return link, true
			}
		}
	}
	return Link{}, false
}
