package supervisor

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"stockade/profiles"
	"stockade/supervisor/internal/program"
	"stockade/supervisor/internal/spec"
)

// missingCommand returns a note for the model if a server's output says that it
// did not find a toolchain which the user has. The name in it is from our own list.
func (l *launch) missingCommand(output []string) []string {
	for _, text := range output {
		if profiles.Backend(l.plan.Backend) == profiles.BackendNone || l.plan.Image != nil || !strings.Contains(text, "not found") && !strings.Contains(text, "ENOENT") {
			continue
		}
		for _, language := range profiles.Languages() {
			for _, name := range language.Commands {
				if saysNotFound(text, name) && l.lacksCommand(name) {
					return []string{fmt.Sprintf("stockade: %q is not on the PATH in the sandbox of server %q. If that matters, ask the user to repeat this call "+
						"in a terminal, with `stockade inspect %s --trace --call TOOL --args JSON`.", name, l.name, l.name)}
				}
			}
		}
	}
	return nil
}

// saysNotFound knows the words of dash, bash, zsh, Node and Go.
func saysNotFound(text, name string) bool {
	return slices.ContainsFunc([]string{" %s: not found", " %s: command not found", "command not found: %s\n", "spawn %s ENOENT", `"%s": executable file not found`},
		func(words string) bool { return strings.Contains(text+"\n", fmt.Sprintf(words, name)) })
}

// lacksCommand reports whether the user's PATH finds a command in a folder that the server's does not list.
func (l *launch) lacksCommand(name string) bool {
	p, err := l.usersCommand(name)
	return err == nil && !slices.Contains(l.serversPath(), filepath.Dir(p.Argv[0]))
}

func (l *launch) usersCommand(name string) (*program.Program, error) {
	req := l.target.Request
	req.Argv = []string{name}
	return program.Resolve(req)
}

func (l *launch) serversPath() []string {
	return filepath.SplitList(spec.VariablesOf(l.plan.Env)["PATH"])
}
