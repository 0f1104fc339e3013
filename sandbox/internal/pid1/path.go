package pid1

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// findExecutable looks a bare name up on the program's PATH, which in an image can be done only from inside.
func (cfg *Config) findExecutable() error {
	if strings.Contains(cfg.Path, "/") {
		return nil
	}
	if i := slices.IndexFunc(cfg.Env, func(variable string) bool { return strings.HasPrefix(variable, "PATH=") }); i >= 0 {
		for _, dir := range filepath.SplitList(cfg.Env[i][len("PATH="):]) {
			path := filepath.Join(dir, cfg.Path)
			if info, err := os.Stat(path); err == nil && filepath.IsAbs(path) && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
				cfg.Path = path
				return nil
			}
		}
	}
	return errors.New("it is not on its PATH")
}
