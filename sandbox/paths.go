package sandbox

import (
	"fmt"
	"os"

	"stockade/sandbox/internal/layout"
	"stockade/sandbox/internal/pathcheck"
)

// Work is something that the program was asked to do, and what it said of that.
type Work = pathcheck.Work

// A PathNote is a place where the sandbox kept the program's work from the user's files.
type PathNote = pathcheck.Note

// The reasons of a [PathNote].
const (
	PathNotSaved   = pathcheck.NotSaved   // it was written to scratch space or the private HOME
	PathHidden     = pathcheck.Hidden     // it is not shown
	PathReadOnly   = pathcheck.ReadOnly   // it is not granted for writing
	PathProtected  = pathcheck.Protected  // it runs later, outside, and so is read-only
	PathMoved      = pathcheck.Moved      // a grant was moved or replaced after the start
	PathNoWorkTree = pathcheck.NoWorkTree // a repository is shown without its files
	PathDatabase   = pathcheck.Database   // a database is shown without the folder of its journal
	PathMounted    = pathcheck.Mounted    // a grant cannot be renamed over, nor into another
)

// CheckPaths returns what went astray in this work, or since the last check. It
// is cheap, and the program cannot see its result. It works until [Process.Close].
func (p *Process) CheckPaths(w Work) []PathNote {
	if p.paths == nil {
		return nil
	}
	return p.paths.Check(w)
}

// OpenNamed opens, up to a number, the files that the texts name and that exist only
// inside: in scratch space or the private HOME. Each has that path as its name.
func (p *Process) OpenNamed(texts []string, most int) []*os.File {
	if p.paths == nil {
		return nil
	}
	return p.paths.OpenNamed(texts, most)
}

// FlawedGrants returns the grants that will mislead whatever the program does.
func (p *Process) FlawedGrants() []PathNote {
	if p.paths == nil {
		return nil
	}
	return p.paths.Flaws()
}

func watchPaths(files *layout.Layout, init int, plan *Plan) *pathcheck.Checker {
	checker, err := pathcheck.New(files, fmt.Sprintf("/proc/%d/root", init), len(plan.Net) > 0)
	if err != nil {
		plan.skipped(files.Dir, "cannot be watched, so work that does not reach your disk will go unnoticed: "+err.Error())
	}
	return checker
}
