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
)

// Init must come first in main. It does not return in the process that
// stockade starts from its own binary to fetch a package.
func Init() { fetch.Init() }

// A Package is what stockade fetched for a server.
type Package = fetch.Package

func (s *Store) packages() trees.Store {
	return trees.Store{Cache: s.account.Cache, State: s.account.State}
}

func (l *launch) fetcher() *fetch.Fetcher {
	s := l.store
	return &fetch.Fetcher{
		Store: s.packages(), Own: []string{s.account.Config, s.account.State}, RuntimeDir: s.account.Sandboxes(),
		RequireLimits: l.spec.Settings.RequireCgroups, Backend: string(l.spec.Settings.Backend),
		Hostile: func() ([]string, error) { return sandbox.Writable(s.account.History()) },
		Say:     func(text string) { s.stderr.Say(l.name + ": " + text) },
	}
}

// proposedProfile returns the built-in profile to offer to a server that has none.
func (l *launch) proposedProfile() string {
	switch {
	case l.spec.Settings.Profile != "" || l.spec.Profile.Source != "" || l.remote != nil:
		return ""
	case l.target.Package != nil:
		return profiles.Proposed(l.target.Package.Name)
	}
	return profiles.Proposed("program:" + filepath.Base(l.target.Program.Argv[0]))
}

// unbuilt returns the fetched packages that lack their native add-on for want of --install-scripts.
func (l *launch) unbuilt() []string {
	if l.target.Tree == nil || l.target.Process != nil || l.spec.Settings.InstallScripts {
		return nil
	}
	return fetch.Unbuilt(l.target.Tree)
}

// likelyCure ends the sentence that tells a person of a server's death.
func (l *launch) likelyCure() string {
	names := l.unbuilt()
	if len(names) == 0 || l.spec.Bars("install-scripts", "true") {
		return ""
	}
	return fmt.Sprintf("; the native add-on of %s is not built, and if it needs that, run `stockade grant %s --install-scripts`",
		strings.Join(names[:min(len(names), 3)], ", "), l.name)
}

// obtain completes the program, by fetching it if need be.
func (l *launch) obtain(ctx context.Context) error {
	t, settings := l.target, l.spec.Settings
	if settings.Backend == profiles.BackendNone {
		if t.Line == nil {
			return nil
		}
		return t.RunAsTyped()
	}
	if err := t.CheckConfinable(len(settings.Net) > 0); err != nil || !t.Fetchable() {
		return err
	}
	tree, locked, err := l.fetcherUnderFloor().Ensure(ctx, l.name, l.wanted())
	if err != nil {
		return l.refusalOf(err)
	}
	if err = t.RunFrom(tree); err == nil && locked {
		l.journal.add(l.packageRecord(audit.Fetched))
		l.store.stderr.Say(fmt.Sprintf("%s: locked to %s", l.name, t.Package))
		if t.Package.Name == "" && t.Line.Command == "" && t.Process == nil && settings.Profile == "" {
			l.store.stderr.Say(l.name + ": its entry chooses where the package comes from, so it gets no built-in profile unless --profile names one")
		}
	}
	return err
}

func (l *launch) wanted() *launcher.Line {
	l.target.Line.Scripts = l.spec.Settings.InstallScripts && !l.target.Line.Tool.Python() && l.target.Run() == nil
	return l.target.Line
}

func (l *launch) packageRecord(event string) audit.Record {
	return audit.Record{Event: event, Subject: l.target.Program.Identity, Message: l.target.Package.String(), Digest: l.target.Package.Digest}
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

// Fetch does what a start would do before it runs the server: it finds the
// program, and downloads it if need be. The time of a start that follows is
// then the server's own.
func (s *Store) Fetch(ctx context.Context, opts Options) error {
	l := s.newLaunch(opts, false)
	defer l.close()
	err := l.prepare(ctx)
	if err != nil {
		l.failed(err)
	}
	return err
}
