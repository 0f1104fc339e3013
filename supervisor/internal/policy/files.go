package policy

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"stockade/internal/files"
)

const maxFile = 1 << 20

// A Source is the Rego of one author, by path. Its files share their rules.
type Source map[string]string

// Read returns the Rego in a folder, without tests, or that of one file. Vet
// may refuse each path, and says fs.ErrNotExist of a folder that is not there.
func Read(path string, vet func(path string) error) (Source, error) {
	if err := vet(path); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	paths := []string{path}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		entries, err := os.ReadDir(path)
		if err != nil {
			return nil, fmt.Errorf("cannot read the policy: %w", err)
		}
		paths = nil
		for _, e := range entries {
			// Editors leave hidden files, such as .#a.rego, beside an open one.
			if name := strings.ToLower(e.Name()); strings.HasSuffix(name, ".rego") && !strings.HasSuffix(name, "_test.rego") && name[0] != '.' {
				paths = append(paths, filepath.Join(path, e.Name()))
			}
		}
	}
	source := Source{}
	for _, path := range paths {
		if err := vet(path); err != nil {
			return nil, err
		}
		text, err := files.ReadText(path, maxFile)
		if err != nil {
			return nil, fmt.Errorf("cannot read the policy: %w", err)
		}
		source[path] = string(text)
	}
	return source, nil
}
