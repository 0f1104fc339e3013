package launcher

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"stockade/supervisor/internal/fspath"
)

// abs resolves a path on the line. The fetch runs in another folder.
func (l *Line) abs(path string) string { return fspath.Abs(path, l.Request.Home, l.Request.Dir) }

// foreign reports whether dir has nothing to do with the line's script, but for the
// host having started there. What lies in it must not run with that script's grants.
func (l *Line) foreign(dir string) bool {
	if l.placed || !filepath.IsAbs(l.script) && !strings.HasPrefix(l.script, "~/") {
		return false
	}
	real := func(dir string) string {
		resolved, _ := filepath.EvalSymlinks(dir) // finding the program reports a missing one
		return resolved
	}
	rest, err := filepath.Rel(real(dir), real(filepath.Dir(l.abs(l.script))))
	return err != nil || !filepath.IsLocal(rest)
}

func isPath(text string) bool {
	return strings.HasPrefix(text, ".") || strings.HasPrefix(text, "/") || strings.HasPrefix(text, "~/")
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// nearest returns the first folder, from dir upwards, that holds name.
func nearest(dir, name string) (string, bool) {
	for ; !exists(filepath.Join(dir, name)); dir = filepath.Dir(dir) {
		if dir == filepath.Dir(dir) {
			return "", false
		}
	}
	return dir, true
}

const maxFile = 16 << 20

// readFile reads a project's file, which a server may have replaced with a FIFO
// or a link to a secret.
func readFile(path string) (string, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if errors.Is(err, syscall.ELOOP) {
		return "", fmt.Errorf("%q is a link, which a server could have planted: name the file itself, or copy it there", path)
	} else if err != nil {
		return "", err
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() || info.Size() > maxFile {
		return "", fmt.Errorf("%q is not a regular file of at most %d MiB", path, maxFile>>20)
	}
	data, err := io.ReadAll(io.LimitReader(f, maxFile))
	return strings.TrimPrefix(string(data), "\ufeff"), err
}
