// Package outputs keeps copies of files that lie inside a sandbox, where the user can open them.
package outputs

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"stockade/internal/files"
)

// A folder holds the latest copies, within these bounds.
const (
	maxSize  = 32 << 20 // of one
	maxCount = 32
	maxTotal = 128 << 20
)

// ErrTooLarge is for a file that is not copied for its size.
var ErrTooLarge = fmt.Errorf("it is larger than %d MiB", maxSize>>20)

// Name returns a file's name if that is plain enough to show to a model, or else "".
func Name(file *os.File) string { return plain(filepath.Base(file.Name()), 64) }

func plain(name string, longest int) string {
	if len(name) > longest || strings.Trim(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._-") != "" {
		return ""
	}
	return name
}

// Keep copies a file into dir and returns the copy's path. Its name starts with
// a digest, so it replaces no other, and is none that a host obeys, such as AGENTS.md.
func Keep(dir string, file *os.File) (string, error) {
	if info, err := file.Stat(); err == nil && info.Size() > maxSize {
		return "", ErrTooLarge
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	part, err := os.CreateTemp(dir, ".part")
	if err != nil {
		return "", err
	}
	defer os.Remove(part.Name())
	digest := sha256.New()
	size, err := io.Copy(io.MultiWriter(part, digest), io.LimitReader(file, maxSize+1))
	if err := errors.Join(err, part.Close()); err != nil {
		return "", err
	}
	if size > maxSize { // it grew
		return "", ErrTooLarge
	}
	name := Name(file)
	if name == "" {
		name = "file" + plain(filepath.Ext(file.Name()), 8)
	}
	path := filepath.Join(dir, fmt.Sprintf("%.6x-%s", digest.Sum(nil), name))
	defer files.Prune(dir, maxCount, maxTotal)
	return path, os.Rename(part.Name(), path)
}
