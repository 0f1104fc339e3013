package program

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"stockade/internal/files"
)

// place is a path with its links resolved, and the record of how it was found.
type place struct {
	path  string
	mode  fs.FileMode
	links []files.Link
	via   []string // links, files and folders whose content led here
}

// locate resolves an absolute path as the kernel would.
func locate(path string, via []string) (place, error) {
	return place{path: "/", via: via}.join(path)
}

// join resolves rest from the folder p.
func (p place) join(rest string) (place, error) {
	r := files.Resolve(p.path, "./"+rest) // a leading slash does not start over
	if r.Err != nil {
		return place{}, r.Err
	}
	p.path, p.mode, p.links, p.via = r.Real, r.Info.Mode(), slices.Concat(p.links, r.Links), slices.Clip(p.via)
	for _, link := range r.Links {
		p.via = append(p.via, link.Path)
	}
	return p, nil
}

// at returns the folder dir, which lies on p's own link-free path.
func (p place) at(dir string) place {
	p.path, p.mode = dir, fs.ModeDir
	return p
}

func (p place) parent() place { return p.at(filepath.Dir(p.path)) }

// trail is the via of whatever the content of p leads to.
func (p place) trail() []string { return append(slices.Clip(p.via), p.path) }

func (p place) has(name string) bool { return files.Exists(filepath.Join(p.path, name)) }

// entry returns what the folder p holds under name. A link is kept as a link: it
// has no path, comes last in links, and leads only to what is visible for another reason.
func (p place) entry(name string) (place, bool) {
	path := filepath.Join(p.path, name)
	info, err := os.Lstat(path)
	if err != nil {
		return place{}, false
	}
	if info.Mode()&fs.ModeSymlink != 0 {
		target, err := os.Readlink(path)
		return place{mode: fs.ModeSymlink, links: append(slices.Clip(p.links), files.Link{Path: path, Target: target})}, err == nil
	}
	p.path, p.mode = path, info.Mode()
	return p, p.mode.IsDir() || p.mode.IsRegular()
}

// list returns the entries of a folder, and none if it cannot be read.
func list(dir string) []fs.DirEntry {
	entries, _ := os.ReadDir(dir)
	return entries
}

// maxText is how much of a script or manifest is looked at.
const maxText = 1 << 20

// head returns up to limit bytes of a file, and none if it cannot be read.
func head(path string, limit int64) string {
	data, _ := files.ReadRegular(os.OpenFile, path, limit)
	return string(data)
}

// text returns a small text file without its byte order mark.
func text(path string) string { return strings.TrimPrefix(head(path, maxText), "\ufeff") }

// jsonAt returns what a JSON file holds at a dotted path, if that is a T.
func jsonAt[T any](file, path string) T {
	var value any
	_ = json.Unmarshal([]byte(text(file)), &value) // a damaged file holds nothing
	for key := range strings.SplitSeq(path, ".") {
		object, _ := value.(map[string]any)
		value = object[key]
	}
	found, _ := value.(T)
	return found
}

// Ancestors returns dir and the folders above it, nearest first.
func Ancestors(dir string) []string {
	dirs := []string{dir}
	for parent := filepath.Dir(dir); parent != dir; dir, parent = parent, filepath.Dir(parent) {
		dirs = append(dirs, parent)
	}
	return dirs
}
