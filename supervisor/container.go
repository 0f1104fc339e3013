package supervisor

import (
	"path/filepath"
	"slices"
	"strings"

	"stockade/supervisor/internal/fetch/launcher"
	"stockade/supervisor/internal/program"
)

// StartsContainer reports whether a command, or a shell line in it, runs a container engine.
func StartsContainer(command []string) bool {
	req, _ := program.Unwrap(program.Request{Argv: command})
	return slices.ContainsFunc(append(program.ShellCommands(req), req.Argv), func(argv []string) bool {
		for _, word := range argv {
			if launcher.IsEngine(filepath.Base(strings.TrimSpace(word))) {
				return true
			} else if !slices.Contains([]string{"sudo", "env", "exec"}, filepath.Base(argv[0])) {
				break
			}
		}
		return false
	})
}
