package supervisor

import (
	"stockade/profiles"
	"stockade/supervisor/internal/floor"
)

// mayShowRepository implements [sandbox.Plan.Repository]. Nobody granted that
// path, so past the floor it is left out, and the start goes on.
func (l *launch) mayShowRepository(path string, write bool) bool {
	setting := "read"
	if write {
		setting = "write"
	}
	b := l.spec.Floor.Forbids(setting, profiles.Value{Text: path, Source: "a granted git worktree"})
	if b == nil {
		return true
	}
	b.Yields = true
	_ = l.enforce([]floor.Breach{*b}) // what yields refuses nothing
	return l.spec.Floor.Audit
}
