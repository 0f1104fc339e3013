package supervisor

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"stockade/profiles"
	"stockade/sandbox"
	"stockade/supervisor/internal/fspath"
	"stockade/supervisor/internal/program"
)

// makePlan turns the program and its settings into what the sandbox shows.
func (l *launch) makePlan() error {
	s := l.store
	l.plan = sandbox.Plan{
		Backend:    string(l.settings.Backend),
		Path:       l.program.Argv[0],
		Args:       l.program.Argv,
		Env:        l.environment().list(),
		Dir:        l.workingFolder(),
		Read:       s.granted(l.Dir, l.settings.Read, l.alerted),
		Write:      s.granted(l.Dir, l.settings.Write, l.alerted),
		Home:       s.home,
		RuntimeDir: s.runtimeDir(),
		Limits:     limits(l.settings),
		Packages:   s.cache,
		HistoryDir: s.historyDir(),
		Net:        l.settings.Net,
		Publish:    l.settings.Publish,
		Blocked:    l.blocked,
		Alert:      l.alerted,
	}
	if l.settings.Backend == profiles.BackendNone {
		return nil
	}
	if l.settings.Home == profiles.HomeKeep && !l.stranger {
		l.plan.PrivateHome = s.privateHome(l.name)
	}
	var writable []string
	for _, path := range l.plan.Write {
		writable = append(writable, realPath(path))
	}
	l.plan.Own = s.own(writable)

	hostile, err := sandbox.Writable(l.plan.HistoryDir)
	if err != nil {
		return err
	}
	hostile = append(hostile, writable...)
	if err := l.checkPlanted(hostile); err != nil {
		return err
	}
	view, err := l.program.View(program.Grants{Visible: slices.Concat(l.plan.Read, l.plan.Write), Hostile: append(hostile, l.untrustedTree()...)})
	l.plan.Program = view.Reads
	l.plan.Named = view.Arguments
	for _, link := range view.Links {
		l.plan.Links = append(l.plan.Links, sandbox.Link(link))
	}
	return err
}

// checkPlanted refuses a start in which a server may have chosen the grants, or who gets them.
func (l *launch) checkPlanted(hostile []string) error {
	if file := l.layers.profile.Source; filepath.IsAbs(file) && program.Writable(file, l.store.home, hostile) {
		return fmt.Errorf("a server could rewrite the profile %q, and so grant itself anything: read it, and move it to %s", file, l.store.config)
	}
	// What is installed wins over a locked package, and would get the variables and grants on its line.
	if l.stranger && l.line != nil && l.line.Local != "" && l.program.LiesIn(hostile) {
		return fmt.Errorf("its line now leads to another program, in a folder that a server could write to; ask the user to run `stockade review %s` in a terminal", l.name)
	}
	return nil
}

func (s *Store) runtimeDir() string { return filepath.Join(s.state, "sandboxes") }

func limits(s profiles.Settings) sandbox.Limits {
	return sandbox.Limits{Memory: s.Memory, CPUs: s.CPUs, Pids: int(s.Pids), OpenFiles: int(s.OpenFiles), Required: s.RequireCgroups}
}

// own lists what no grant may reach: our folders, settings and keys that link out
// to a dotfiles folder and, where it lies in a writable grant, our binary.
func (s *Store) own(writable []string) []string {
	own := []string{s.config, s.state, s.cache}
	for _, folder := range []string{".", "servers", "policy.d", "keys", "keys/revoked", "manifests"} {
		dir := filepath.Join(s.config, folder)
		entries, _ := os.ReadDir(dir) // each is absent until it is needed
		for _, e := range entries {
			if path := filepath.Join(dir, e.Name()); e.Type() == fs.ModeSymlink && realPath(path) != path {
				own = append(own, realPath(path))
			}
		}
	}
	binary, _ := os.Executable() // empty if it is gone, which no grant holds
	if slices.ContainsFunc(writable, func(dir string) bool { return fspath.Within(binary, dir) }) {
		own = append(own, binary)
	}
	return own
}
