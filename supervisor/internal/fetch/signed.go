package fetch

import (
	"context"
	"slices"
	"strings"
	"time"

	"stockade/supervisor/internal/fetch/launcher"
	"stockade/supervisor/internal/fetch/trees"
)

// A Signed is what a valid manifest says of a program's tree.
type Signed struct {
	Digest   string
	Lockfile *trees.Lockfile // nil if it carries none
	// Binding is set for the administrator's, to which servers are moved. A user's decides only a first fetch.
	Binding bool
}

// lockfileFor returns the one to build the line's tree from, if any. For a server that
// is locked, that is the lockfile of its own tree if that is signed.
func (f *Fetcher) lockfileFor(line *launcher.Line, locked *trees.Record) (lock *trees.Lockfile, moves bool) {
	for _, s := range f.Signed {
		if locked != nil && s.Digest == locked.Digest && (s.Binding || !slices.ContainsFunc(f.Signed, func(s Signed) bool { return s.Binding })) {
			if !fits(s.Lockfile, line) {
				return nil, false
			}
			return s.Lockfile, false
		}
	}
	for _, s := range f.Signed {
		if fits(s.Lockfile, line) && (locked == nil || s.Binding) {
			// On another architecture or Python, it builds other files than were signed.
			return s.Lockfile, locked != nil && !strings.HasSuffix(locked.Source, s.Lockfile.ID())
		}
	}
	return nil, false
}

// bindingLockfile returns the administrator's newest, beyond which no update goes.
func (f *Fetcher) bindingLockfile(line *launcher.Line) *trees.Lockfile {
	for _, s := range f.Signed {
		if s.Binding && fits(s.Lockfile, line) {
			return s.Lockfile
		}
	}
	return nil
}

// moveToSigned locks a server whose tree the administrator has not signed to one that they have.
// If it returns nil, the server keeps its tree, for the floor to judge.
func (f *Fetcher) moveToSigned(ctx context.Context, server string, line *launcher.Line, locked trees.Record) *trees.Tree {
	lock, moves := f.lockfileFor(line, &locked)
	if !moves {
		return nil
	}
	var tree *trees.Tree
	o, err := f.order(line, nil, lock)
	if err == nil {
		tree, err = f.obtain(ctx, o, time.Time{})
	}
	if err == nil {
		if err = f.Switch(server, tree); err == nil {
			return tree
		}
		tree.Close()
	}
	f.Say("it cannot move to the tree that the administrator has signed: " + err.Error())
	return nil
}

// fits reports whether a line asks for the packages of a lockfile, and leaves room for their versions.
func fits(lock *trees.Lockfile, line *launcher.Line) bool {
	return lock != nil && lock.Tool == string(line.Tool) && line.Project == nil &&
		slices.EqualFunc(lock.Packages, line.Specs, func(signed trees.Request, spec launcher.Spec) bool {
			rest := spec.Text[min(len(spec.Name), len(spec.Text)):]
			return spec.Name == signed.Name &&
				(spec.Text == signed.Spec || slices.Contains([]string{"", "@latest", "@" + signed.Version, "==" + signed.Version}, rest))
		})
}
