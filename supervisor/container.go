package supervisor

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"stockade/profiles"
	"stockade/supervisor/internal/fetch/launcher"
	"stockade/supervisor/internal/program"
	"stockade/supervisor/internal/spec"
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

// An ImageLine is what a `docker run` line hands to its server.
type ImageLine struct {
	Variables []string // NAME=VALUE
	Args      []string
	Volumes   []string // the named ones
	// Unfit names what it asks for that no sandbox gives, if anything.
	Unfit error
}

// ImageLine returns nil unless stockade could pull the command's image and run it itself.
func (s *Store) ImageLine(opts Options) *ImageLine {
	line, _ := launcher.Parse(program.Request{Argv: opts.Command, Dir: opts.Dir, Home: s.account.Home, Env: opts.Environ}, nil)
	if line == nil || line.Run == nil {
		return nil
	}
	found := &ImageLine{Variables: slices.Clone(line.Loaded), Args: line.Args}
	if errors.Is(line.Run.Refusal, launcher.ErrNeedsEngine) {
		found.Unfit = line.Run.Refusal
	}
	for _, variable := range line.Run.Settings["env"] {
		if !strings.Contains(variable, "=") {
			variable += "=" + line.Request.Getenv(variable)
		}
		found.Variables = append(found.Variables, variable)
	}
	for _, b := range line.Run.Binds {
		if b.Volume != "" {
			found.Volumes = append(found.Volumes, b.Volume)
		}
	}
	return found
}

// nameAsContainer takes the line's --name for a server that has none of ours. Under
// the backend none it keeps its image's name, under which its pins are stored.
func (l *launch) nameAsContainer() {
	run := l.target.Run()
	if l.name != "" || run == nil || run.Name == "" {
		return
	}
	inputs := spec.Read(l.store.account, l.target.Program.Name, l.Flags, l.Environ)
	if s, _ := spec.Resolve(inputs, spec.Facts{Dir: l.Dir, Program: l.target.Facts}); s.Settings.Backend != profiles.BackendNone {
		l.name = program.Name(run.Name)
	}
}
