package launcher

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"syscall"

	"stockade/internal/files"
	"stockade/supervisor/internal/program"
)

// abs resolves a path on the line. The fetch runs in another folder.
func (l *Line) abs(path string) string { return files.Abs(path, l.Request.Home, l.Request.Dir) }

// foreign reports whether dir has nothing to do with the line's script, but for the
// host having started there. What lies in it must not run with that script's grants.
func (l *Line) foreign(dir string) bool {
	if l.placed || !filepath.IsAbs(l.script) && !strings.HasPrefix(l.script, "~/") {
		return false
	}
	return !files.Within(files.Real(filepath.Dir(l.abs(l.script))), files.Real(dir))
}

func isPath(text string) bool {
	return strings.HasPrefix(text, ".") || strings.HasPrefix(text, "/") || strings.HasPrefix(text, "~/")
}

// nearest returns the first folder, from dir upwards, that holds name.
func nearest(dir, name string) (string, bool) {
	for _, dir := range program.Ancestors(dir) {
		if files.Exists(filepath.Join(dir, name)) {
			return dir, true
		}
	}
	return "", false
}

const maxFile = 16 << 20

// readFile reads a project's file, which a server may have replaced with a FIFO
// or a link to a secret.
func readFile(path string) (string, error) {
	data, err := files.ReadRegular(files.NoFollow, path, maxFile)
	if errors.Is(err, syscall.ELOOP) {
		return "", fmt.Errorf("%q is a link, which a server could have planted: name the file itself, or copy it there", path)
	} else if err != nil {
		return "", err
	}
	return strings.TrimPrefix(string(data), "\ufeff"), nil
}
