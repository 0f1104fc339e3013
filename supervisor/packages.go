package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"stockade/profiles"
	"stockade/sandbox"
	"stockade/supervisor/internal/audit"
	"stockade/supervisor/internal/fetch"
	"stockade/supervisor/internal/fetch/launcher"
	"stockade/supervisor/internal/fetch/trees"
	"stockade/supervisor/internal/program"
)

// Init must come first in main. It does not return in the process that
// stockade starts from its own binary to fetch a package.
func Init() { fetch.Init() }

// A Package is what stockade fetched for a server.
type Package = fetch.Package

// launched is the part of a launch that comes from npx, uvx or their kin.
type launched struct {
	line *launcher.Line // nil for any other command
	tree *trees.Tree    // nil unless the program runs from a fetched tree
	// pkg is nil unless tree is set. Profiles and policy go by it.
	pkg *Package
}

func (s *Store) packages() trees.Store { return trees.Store{Cache: s.cache, State: s.state} }

func (s *Store) historyDir() string { return filepath.Join(s.state, "written") }

func (l *launch) fetcher() *fetch.Fetcher {
	s := l.store
	return &fetch.Fetcher{
		Store: s.packages(), Own: []string{s.config, s.state}, RuntimeDir: s.runtimeDir(),
		RequireLimits: l.settings.RequireCgroups, Backend: string(l.settings.Backend),
		Hostile: func() ([]string, error) { return sandbox.Writable(s.historyDir()) },
		Say:     func(text string) { s.stderr.Say(l.name + ": " + text) },
	}
}

func (l *launch) request() program.Request {
	return program.Request{Argv: l.Command, Dir: l.Dir, Home: l.store.home, Env: variablesOf(l.Environ, l.Flags.Set["env"]).list()}
}

// findProgram resolves the command. Of a package that may have to be fetched it
// learns only the name and identity, which select the settings that say how.
func (l *launch) findProgram() (err error) {
	switch l.line, err = launcher.Parse(l.request(), l.Flags.Set["env"]); {
	case err != nil:
	case l.line != nil && l.line.Local != "":
		l.program, err = fetch.Resolve(l.line, nil)
	case l.line != nil && l.line.Identity != "":
		l.program = &program.Program{Name: l.line.Name, Identity: l.line.Identity, Args: l.line.Args}
	default:
		l.program, err = program.Resolve(l.request())
	}
	return err
}

// packageName is what built-in profiles are matched by.
func (l *launch) packageName() string {
	switch {
	case l.pkg != nil:
		return l.pkg.Name
	case l.line == nil || l.settings.Backend == profiles.BackendNone:
		return ""
	}
	return l.line.Package // for the settings that the fetch itself needs
}

// proposedProfile returns the built-in profile to offer to a server that has none.
func (l *launch) proposedProfile() string {
	switch {
	case l.settings.Profile != "" || l.layers.profile.Source != "":
		return ""
	case l.pkg != nil:
		return profiles.Proposed(l.pkg.Name)
	}
	return profiles.Proposed("program:" + filepath.Base(l.program.Argv[0]))
}

// unbuilt returns the fetched packages that lack their native add-on for want of --install-scripts.
func (l *launch) unbuilt() []string {
	if l.tree == nil || l.settings.InstallScripts {
		return nil
	}
	return fetch.Unbuilt(l.tree)
}

// likelyCure ends the sentence that tells a person of a server's death.
func (l *launch) likelyCure() string {
	names := l.unbuilt()
	if len(names) == 0 || l.layers.bars("install-scripts", "true") {
		return ""
	}
	return fmt.Sprintf("; the native add-on of %s is not built, and if it needs that, run `stockade grant %s --install-scripts`",
		strings.Join(names[:min(len(names), 3)], ", "), l.name)
}

// workingFolder is the server's, which a line can move with cd or --directory.
func (l *launch) workingFolder() string {
	if l.line == nil {
		return l.Dir
	}
	return l.line.Request.Dir
}

// obtain completes the program, by fetching it if need be.
func (l *launch) obtain(ctx context.Context) error {
	switch {
	case l.line == nil:
		return l.checkNoLauncher()
	case l.settings.Backend == profiles.BackendNone: // the line runs as it was typed
		typed, err := program.Resolve(l.request())
		if l.line = nil; err == nil {
			l.program.Argv, l.program.Path = typed.Argv, typed.Path
		}
		return err
	case l.line.Container:
		return fmt.Errorf("%s starts the server outside any sandbox that stockade can make; to have its messages filtered, with no confinement but the container's own, the user can set --backend none",
			filepath.Base(l.line.Request.Argv[0]))
	}
	if err := l.line.CheckLauncher(); err != nil || l.line.Local != "" {
		return err
	}
	tree, locked, err := l.fetcher().Ensure(ctx, l.name, l.wanted())
	if err != nil {
		return err
	}
	if err = l.runFrom(tree); err == nil && locked {
		l.journal.add(l.packageRecord(audit.Fetched))
		l.store.stderr.Say(fmt.Sprintf("%s: locked to %s", l.name, l.pkg))
		if l.pkg.Name == "" && l.line.Command == "" && l.settings.Profile == "" {
			l.store.stderr.Say(l.name + ": its entry chooses where the package comes from, so it gets no built-in profile unless --profile names one")
		}
	}
	return err
}

// checkNoLauncher spares the host the minute in which npx retries with no network.
func (l *launch) checkNoLauncher() error {
	if l.settings.Backend == profiles.BackendNone || len(l.settings.Net) > 0 {
		return nil
	}
	if name := launcher.Buried(l.request()); name != "" {
		return fmt.Errorf("its shell line does more than stockade can follow before it runs %s, so the package cannot be fetched for it: make the full path of %[1]s the command, and pass its variables with --env", name)
	}
	return nil
}

func (l *launch) wanted() *launcher.Line {
	l.line.Scripts = l.settings.InstallScripts && !l.line.Tool.Python()
	return l.line
}

// runFrom takes over a held tree, and finds the program in it.
func (l *launch) runFrom(tree *trees.Tree) error {
	l.tree = tree
	p, err := fetch.Resolve(l.line, tree)
	if err != nil {
		return err
	}
	l.program, l.pkg = p, fetch.Describe(l.line, tree.Record)
	if l.pkg.Name != l.line.Package { // the executable is another package's
		return l.configure()
	}
	return nil
}

func (l *launch) packageRecord(event string) audit.Record {
	return audit.Record{Event: event, Subject: l.program.Identity, Message: l.pkg.String(), Digest: l.pkg.Digest}
}

// untrustedTree lists the fetched tree, whose links and shebangs are the server's own work.
func (l *launch) untrustedTree() []string {
	if l.tree == nil {
		return nil
	}
	return []string{l.tree.Files}
}

func (l *launch) releaseTree() {
	if l.tree != nil {
		l.fetcher().Release(l.name, l.tree)
	}
}

// checkPackages reads every locked tree, and compares it with its digest.
func (s *Store) checkPackages() Check {
	var sound int
	var faults []string
	for lock, err := range s.verifyPackages {
		if err == nil {
			sound++
		} else if !errors.Is(err, fs.ErrNotExist) { // a cache may be emptied
			faults = append(faults, lock.Server+": "+err.Error())
		}
	}
	if faults != nil {
		return Check{"packages", Broken, strings.Join(faults, "; "), "package_altered",
			"Have the same version fetched again at the server's next start:\n  stockade doctor --repair"}
	}
	return Check{Name: "packages", Status: Healthy, Detail: fmt.Sprintf("each matches its digest (locked: %d)", sound)}
}

func (s *Store) verifyPackages(yield func(trees.Lock, error) bool) {
	for _, lock := range s.packages().Locks() {
		if !yield(lock, cmp.Or(lock.Err, s.packages().Verify(lock.Record))) {
			return
		}
	}
}

// repairPackages discards the trees that fail their check, and keeps their locks.
func (s *Store) repairPackages() error {
	for lock, err := range s.verifyPackages {
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			if err := s.packages().Discard(lock); err != nil {
				return err
			}
		}
	}
	return s.packages().Collect()
}
