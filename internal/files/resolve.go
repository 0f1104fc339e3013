package files

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// A Link is a symbolic link.
type Link struct {
	Path   string // no parent of it is a link
	Target string // as stored in the link
}

// A Route is how a path resolves.
type Route struct {
	Real  string // without links; from the first missing name on, as spelled
	Links []Link // those followed, in order
	Info  fs.FileInfo
	Err   error
	Stuck string // the folder that could not be searched, if that is the error
}

const maxLinks = 40 // the kernel's limit

// Resolve follows the links in path, from the real folder dir unless path is absolute.
func Resolve(dir, path string) Route {
	r := Route{Real: dir}
	if filepath.IsAbs(path) {
		r.Real = "/"
	}
	for rest := path; ; {
		name, after, more := strings.Cut(rest, "/")
		next := filepath.Join(r.Real, name)
		r.Info, r.Err = os.Lstat(next)
		if r.Err == nil && r.Info.Mode()&fs.ModeSymlink != 0 {
			var target string
			if target, r.Err = os.Readlink(next); len(r.Links) == maxLinks {
				r.Err = &fs.PathError{Op: "resolve", Path: path, Err: syscall.ELOOP}
			}
			if r.Err == nil {
				r.Links = append(r.Links, Link{next, target})
				if filepath.IsAbs(target) {
					r.Real = "/"
				}
				rest = target + "/" + after
				continue
			}
		}
		if errors.Is(r.Err, fs.ErrPermission) {
			r.Stuck = r.Real
		}
		r.Real, rest = next, after
		if r.Err != nil || !more {
			r.Real = filepath.Join(r.Real, rest)
			return r
		}
	}
}
