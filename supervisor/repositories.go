package supervisor

import (
	"stockade/profiles"
	"stockade/supervisor/internal/floor"
)

// A repository is that of a granted worktree, to be shown with one of the settings read and write.
type repository struct{ setting, path string }

func (l *launch) barsRepository(r repository) *floor.Breach {
	return l.spec.Floor.Forbids(r.setting, profiles.Value{Text: r.path, Source: "a granted git worktree"})
}

// mayShowRepository implements [sandbox.Plan.Repository]. Nobody granted that
// path, so past the floor it is left out, and the start goes on.
func (l *launch) mayShowRepository(path string, write bool) bool {
	r := repository{"read", path}
	if write {
		r.setting = "write"
	}
	b := l.barsRepository(r)
	if b != nil {
		b.Yields = true
		_ = l.enforce([]floor.Breach{*b}) // what yields refuses nothing
	}
	shown := b == nil || l.spec.Floor.Audit
	l.ruleState.repositories.Store(r, shown)
	return shown
}
