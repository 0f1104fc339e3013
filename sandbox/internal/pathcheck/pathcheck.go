// Package pathcheck finds where a sandbox has kept a program's work from the
// user's files. What is hidden looks like an empty folder inside, and scratch
// space like a disk, so the program itself cannot tell.
//
// It looks from outside, once a piece of work is done, and so works under any
// backend. Whether it makes a note never depends on what is hidden.
package pathcheck

import (
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"stockade/internal/files"
	"stockade/sandbox/internal/layout"
)

// The reasons of a [Note]; sandbox/paths.go explains them.
const (
	NotSaved   = "not_saved"
	Hidden     = "hidden"
	ReadOnly   = "read_only"
	Protected  = "protected"
	Moved      = "moved"
	NoWorkTree = "no_work_tree"
	Database   = "database"
	Mounted    = "mounted"
)

// Work is something that the program was asked to do, and what it said of that.
type Work struct {
	Since time.Time
	// Paths were given to it as such, and Words may be paths, as those of a
	// command are. Both can be relative, and neither holds an empty string.
	Paths, Words []string
	Output       []string
	Failed       bool
}

// A Note is a place where the sandbox kept the program's work from the user's files.
type Note struct {
	Path   string // may have been chosen by the server
	Reason string // one of those above
	// Needs is the folder or file to grant. Without one, Why may hold one of layout's Why constants.
	Needs, Why string
	Write      bool
	// Named is a name for Path that the server did not choose, if there is one:
	// as the work, a grant or our list of files that run later spells it.
	Named string
	Minor bool // no grant is called for, as with a file in /tmp
}

// A Checker watches one sandbox.
type Checker struct {
	files             *layout.Layout
	online            bool // so a path in its work may be another machine's
	grants, protected []*layout.Mount
	flaws             []Note

	mu      sync.Mutex
	spaces  []*space
	told    map[string]bool // grants, by path
	tracked func() []*workTree
}

// New begins to watch the sandbox whose root shows at this path. The program
// must not have started yet.
func New(files *layout.Layout, root string, online bool) (*Checker, error) {
	c := &Checker{files: files, online: online, told: map[string]bool{}}
	for _, m := range files.Mounts() {
		if m.Granted {
			c.grants = append(c.grants, m)
		} else if m.RunsLater {
			c.protected = append(c.protected, m)
		} else if m.Writable && (m.Kind == layout.Memory || m.Kind == layout.PrivateHome) && m.Path != "/dev/shm" {
			s, err := openSpace(files, root, m)
			if err != nil {
				c.Close()
				return nil, err
			}
			c.spaces = append(c.spaces, s)
		}
	}
	c.flaws = c.findFlaws()
	c.tracked = sync.OnceValue(c.findWorkTrees)
	go c.tracked()
	return c, nil
}

// Close lets go of the sandbox's scratch space.
func (c *Checker) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, s := range c.spaces {
		_, _ = s.top.Close(), s.root.Close() // they were only read
	}
	c.spaces = nil
}

// Flaws returns the grants that will mislead whatever the program does.
func (c *Checker) Flaws() []Note { return c.flaws }

// Check returns what went astray in this work, or since the last check.
func (c *Checker) Check(w Work) []Note {
	c.mu.Lock()
	defer c.mu.Unlock()
	var notes []Note
	for _, n := range slices.Concat(c.checkGrants(), c.checkMainTrees(w), c.checkNamed(w), c.checkErrors(w), c.checkSpaces(w.Since), c.checkWorkTrees()) {
		// Named ones come first. A file that is not saved is hidden too.
		if !slices.ContainsFunc(notes, func(old Note) bool {
			sameCause := old.Reason == n.Reason || old.Reason == NotSaved && n.Reason == Hidden
			return sameCause && (old.Path == n.Path || n.Named == "" && old.Needs == n.Needs)
		}) {
			notes = append(notes, n)
		}
	}
	return notes
}

func (c *Checker) note(reason, path, named string, write bool) Note {
	n := Note{Path: path, Reason: reason, Named: named, Write: write}
	n.Needs, n.Why = c.files.Propose(path, write)
	return n
}

// hidden makes a note that is minor if the user has nothing there either,
// unless a grant would let the named file be made.
func (c *Checker) hidden(at layout.Location, named string) Note {
	n := c.note(Hidden, at.Path, named, false)
	n.Minor = !at.Exists && (n.Needs == "" || named == "") || n.Why == layout.WhyCache
	return n
}

// find locates a path as the program would take it.
func (c *Checker) find(spelled string) layout.Location {
	return c.files.Find(files.Abs(spelled, c.files.Home(), c.files.Dir))
}

// isUsers reports whether a path lies where a person keeps their work.
func (c *Checker) isUsers(path string) bool {
	return files.Within(path, c.files.Home()) || c.files.Dir != "/" && files.Within(path, c.files.Dir)
}

// isPlainlyAFile tells src/main.go from a word, and from a name such as acme/shop.
func isPlainlyAFile(spelled string) bool {
	return strings.Contains(spelled, "/") && filepath.Ext(spelled) != ""
}

// checkNamed looks at the paths that the program was given.
func (c *Checker) checkNamed(w Work) (notes []Note) {
	for i, spelled := range slices.Concat(w.Paths, w.Words) {
		sure, rooted := i < len(w.Paths), strings.ContainsAny(spelled[:1], "/~")
		if !sure && !rooted {
			continue // checkSpaces sees to the working folder
		}
		at := c.find(spelled)
		if at.Mount != nil && at.Mount.Kind == layout.Host {
			continue
		}
		inside := c.lookInside(at, w.Since)
		switch {
		case inside.written && (sure || !inside.own), inside.file && sure && !inside.own:
			n := c.note(NotSaved, at.Path, spelled, true)
			n.Minor = n.Needs == "" && (at.Mount.Path == "/tmp" || inside.own && !at.Exists)
			notes = append(notes, n)
		case at.Shown, inside.file, inside.folder && inside.own:
		case rooted && c.isUsers(at.Path) && (sure || inside.folder),
			// With no grant and no network, there is nothing else that it could mean.
			sure && !c.online && len(c.grants) == 0 && (w.Failed || c.isUsers(at.Path) && (inside.folder || isPlainlyAFile(spelled))):
			notes = append(notes, c.hidden(at, spelled))
		}
	}
	return notes
}
