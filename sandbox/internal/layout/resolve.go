package layout

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// A route is how a path resolves on the host.
type route struct {
	real  string // without links; from the first missing name on, as spelled
	links []Link // those followed
	info  fs.FileInfo
	err   error
	// stuck is the folder that could not be searched, if that is the error.
	stuck string
}

const maxLinks = 40 // the kernel's limit

func resolve(path string) route { return resolveFrom("/", path) }

// resolveFrom resolves path, starting at the real folder dir unless it is absolute.
func resolveFrom(dir, path string) route {
	r := route{real: dir}
	if filepath.IsAbs(path) {
		r.real = "/"
	}
	for rest := path; ; {
		name, after, more := strings.Cut(rest, "/")
		next := filepath.Join(r.real, name)
		r.info, r.err = os.Lstat(next)
		if r.err == nil && r.info.Mode()&fs.ModeSymlink != 0 {
			var target string
			if target, r.err = os.Readlink(next); len(r.links) == maxLinks {
				r.err = &fs.PathError{Op: "resolve", Path: path, Err: syscall.ELOOP}
			}
			if r.err == nil {
				r.links = append(r.links, Link{next, target})
				if filepath.IsAbs(target) {
					r.real = "/"
				}
				rest = target + "/" + after
				continue
			}
		}
		if errors.Is(r.err, fs.ErrPermission) {
			r.stuck = r.real
		}
		r.real, rest = next, after
		if r.err != nil || !more {
			r.real = filepath.Join(r.real, rest)
			return r
		}
	}
}
