package program

import (
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// Link is a symbolic link to recreate inside the sandbox.
type Link struct {
	Path   string // no parent of it is a link
	Target string // as stored in the link
}

// place is a path with its links resolved, and the record of how it was found.
type place struct {
	path  string
	mode  fs.FileMode
	links []Link
	via   []string // links, files and folders whose content led here
}

const maxLinks = 40 // the kernel's own limit

// locate resolves an absolute path as the kernel would.
func locate(path string, via []string) (place, error) {
	return place{path: "/", mode: fs.ModeDir, via: via}.join(path)
}

// join resolves rest from the folder p.
func (p place) join(rest string) (place, error) {
	p.links, p.via = slices.Clip(p.links), slices.Clip(p.via)
	for followed := 0; rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		next := filepath.Join(p.path, name)
		if next == p.path {
			continue
		}
		info, err := os.Lstat(next)
		if err != nil {
			return place{}, err
		}
		if info.Mode()&fs.ModeSymlink == 0 {
			p.path, p.mode = next, info.Mode()
			continue
		}
		target, err := os.Readlink(next)
		if err != nil {
			return place{}, err
		}
		if followed++; followed > maxLinks {
			return place{}, &fs.PathError{Op: "resolve", Path: next, Err: syscall.ELOOP}
		}
		p.links, p.via = append(p.links, Link{next, target}), append(p.via, next)
		if filepath.IsAbs(target) {
			p.path = "/"
		}
		rest = target + "/" + rest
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

func (p place) has(name string) bool {
	_, err := os.Lstat(filepath.Join(p.path, name))
	return err == nil
}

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
		return place{mode: fs.ModeSymlink, links: append(slices.Clip(p.links), Link{path, target})}, err == nil
	}
	p.path, p.mode = path, info.Mode()
	return p, p.mode.IsDir() || p.mode.IsRegular()
}

// list returns the entries of a folder, and none if it cannot be read.
func list(dir string) []fs.DirEntry {
	entries, _ := os.ReadDir(dir)
	return entries
}

// open opens a regular file. A FIFO planted in its place must not block us.
func open(path string) (*os.File, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, err
	}
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		_ = f.Close()
		return nil, fmt.Errorf("%q is not a regular file", path)
	}
	return f, nil
}

// maxText is how much of a script or manifest is looked at.
const maxText = 1 << 20

// head returns up to limit bytes of a file, and none if it cannot be read.
func head(path string, limit int64) string {
	f, err := open(path)
	if err != nil {
		return ""
	}
	defer f.Close()
	data, _ := io.ReadAll(io.LimitReader(f, limit))
	return string(data)
}

// text returns a small text file without its byte order mark.
func text(path string) string { return strings.TrimPrefix(head(path, maxText), "\ufeff") }

func readJSON(file string, into any) bool { return json.Unmarshal([]byte(text(file)), into) == nil }

// ancestors returns dir and the folders above it, nearest first.
func ancestors(dir string) []string {
	dirs := []string{dir}
	for parent := filepath.Dir(dir); parent != dir; dir, parent = parent, filepath.Dir(parent) {
		dirs = append(dirs, parent)
	}
	return dirs
}
