package pathcheck

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"stockade/internal/files"
	"stockade/profiles"
	"stockade/sandbox/internal/layout"
)

// A failure is an error that a program reported, with the paths that stand beside it.
type failure struct {
	paths []layout.Location
	Work
}

// messages are the errors that a sandbox can cause, as libc, git and SQLite
// word them. Runtimes differ in the first letter, so that is left out.
var messages = []struct {
	text    string
	explain func(*Checker, failure) []Note
}{
	{"ead-only file system", (*Checker).explainReadOnly},
	{"o such file or directory, mkdir", (*Checker).explainReadOnly}, // so Node's recursive mkdir reports it
	{"esource busy", (*Checker).explainBusy},
	{"ross-device link", (*Checker).explainCrossDevice},
	{"o such file or directory", (*Checker).explainMissing},
	{"ermission denied", (*Checker).explainMissing},
	{"ot a git repository", (*Checker).explainNoRepository},
	{"readonly database", (*Checker).explainDatabase},
	{"nable to open database", (*Checker).explainDatabase},
}

const (
	maxRepeats = 4   // of one message in one text
	reach      = 600 // how far from a message its path may stand
)

func (c *Checker) checkErrors(w Work) (notes []Note) {
	for _, text := range w.Output {
		for _, message := range messages {
			rest := text
			for range maxRepeats {
				before, after, found := strings.Cut(rest, message.text)
				if !found {
					break
				}
				f := failure{Work: w}
				for _, spelled := range pathsBeside(before[max(0, len(before)-reach):], after[:min(len(after), reach)]) {
					f.paths = append(f.paths, c.locate(spelled))
				}
				notes, rest = append(notes, message.explain(c, f)...), after
			}
		}
	}
	return notes
}

// Node and Python quote the paths after a message. C, Go and Java put them before it.
var (
	pathsAfter  = lazyPattern(`^[ a-z,]*:? ['"]([^'"\n]+)['"](?: -> ['"]([^'"\n]+)['"])?`)
	pathsBefore = lazyPattern(`(?:['"‘]([^'"’\n]+)['"’](?: to ['"‘]([^'"’\n]+)['"’])?|(?:(/[^\s:]+) )?([^\s'"]+))(?:; unable to remove target)?(?:: | \()(?:\w+ ){0,2}\w$`)
)

func lazyPattern(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

func pathsBeside(before, after string) []string {
	unescape := strings.NewReplacer(`\n`, "\n", `\"`, `"`).Replace // a result may be JSON inside text
	match := pathsAfter().FindStringSubmatch(unescape(after))
	if match == nil {
		match = pathsBefore().FindStringSubmatch(unescape(before))
	}
	return slices.DeleteFunc(match[min(1, len(match)):], func(path string) bool { return path == "" })
}

// locate is find for a path in an error, which git gives from whatever repository it was in.
func (c *Checker) locate(spelled string) layout.Location {
	at := c.find(spelled)
	for _, m := range c.protected {
		if !at.Shown && strings.HasSuffix(m.Path, "/"+spelled) {
			return c.files.Find(m.Path)
		}
	}
	return at
}

// spelling returns the words by which the work named a path, or "".
func (c *Checker) spelling(w Work, at layout.Location) string {
	for _, spelled := range slices.Concat(w.Paths, w.Words) {
		if filepath.Base(spelled) == filepath.Base(at.Path) && c.find(spelled).Path == at.Path {
			return spelled
		}
	}
	return ""
}

func (c *Checker) explainReadOnly(f failure) (notes []Note) {
	if len(f.paths) == 0 && f.Failed { // Rust, for one, names none
		f.paths = append(f.paths, c.find(append(slices.Clone(f.Paths), ".")[0]))
	}
	for _, at := range f.paths {
		// Elsewhere, it may be another machine's error, or a page that quotes one.
		here := filepath.Dir(at.Path) == c.files.Dir || at.Shown && c.isUsers(at.Path) || f.Failed && !c.online
		switch m := at.Mount; {
		case m != nil && m.RunsLater:
			notes = append(notes, protected(at))
		case m != nil && m.Writable:
		case m != nil && m.Granted, here:
			notes = append(notes, c.note(ReadOnly, at.Path, c.spelling(f.Work, at), true))
		}
	}
	return notes
}

func protected(at layout.Location) Note {
	n := Note{Path: at.Path, Reason: Protected, Write: true, Why: layout.WhyRunLater}
	for _, entry := range profiles.RunLater.Entries() {
		if len(entry) > len(n.Named) && strings.Contains(at.Path+"/", filepath.Clean("/"+entry)+"/") {
			n.Named = entry
		}
	}
	return n
}

// explainBusy is for the removal or replacement of a mount point.
func (c *Checker) explainBusy(f failure) (notes []Note) {
	for _, at := range f.paths {
		switch {
		case c.files.IsPinned(at.Path): // it holds what runs later
			notes = append(notes, protected(at))
		case at.Mount == nil || at.Mount.Path != at.Path:
		case at.Mount.Granted:
			notes = append(notes, c.mounted(at, filepath.Dir(at.Path), f.Work))
		case at.Mount.Kind == layout.Host:
			notes = append(notes, protected(at))
		}
	}
	return notes
}

// explainCrossDevice is for a rename from one mount to another.
func (c *Checker) explainCrossDevice(f failure) []Note {
	if len(f.paths) != 2 && len(f.Paths) == 2 { // Rust names none, and Go does not quote them
		f.paths = []layout.Location{c.find(f.Paths[0]), c.find(f.Paths[1])}
	}
	if len(f.paths) != 2 || f.paths[0].Mount == f.paths[1].Mount || !f.paths[0].Shown && !f.paths[1].Shown {
		return nil
	}
	both := filepath.Dir(f.paths[1].Path)
	for !files.Within(f.paths[0].Path, both) {
		both = filepath.Dir(both)
	}
	return []Note{c.mounted(f.paths[1], both, f.Work)}
}

func (c *Checker) mounted(at layout.Location, folder string, w Work) Note {
	n := c.note(Mounted, folder, c.spelling(w, at), true)
	n.Path = at.Path
	return n
}

func (c *Checker) explainMissing(f failure) (notes []Note) {
	for _, at := range f.paths {
		if at.Shown || c.lookInside(at, f.Since) != (content{}) {
			continue
		}
		if named := c.spelling(f.Work, at); named != "" && (c.isUsers(at.Path) || !c.online && filepath.Dir(at.Path) != "/tmp") {
			notes = append(notes, c.hidden(at, named))
		} else if f.Failed && at.Mount.Is(layout.Memory) && at.Mount.Path == c.files.Dir {
			notes = append(notes, c.hidden(at, ""))
		}
	}
	return notes
}

func (c *Checker) explainNoRepository(f failure) []Note {
	if at := c.files.Find(c.files.Dir); !at.Shown && (f.Failed || slices.Contains(f.Words, "git")) && !slices.ContainsFunc(f.Paths, func(path string) bool {
		return c.find(path).Path != at.Path
	}) {
		return []Note{c.hidden(at, "")}
	}
	return nil
}

// explainDatabase names the databases that cannot have a journal beside them.
func (c *Checker) explainDatabase(failure) (notes []Note) {
	for _, m := range c.grants {
		if beside := c.files.Find(m.Path + "-wal").Mount; m.Database && (!m.Writable || beside == nil || !beside.Writable) {
			notes = append(notes, c.note(Database, m.Path, "", true))
		}
	}
	return notes
}
