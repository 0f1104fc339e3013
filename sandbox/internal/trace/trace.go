package trace

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"stockade/internal/files"
	"stockade/profiles"
	"stockade/sandbox/internal/layout"
)

// maxEntries bounds each list of a trace; later entries are dropped.
const maxEntries = 1000

// A Denial is one path that was withheld; sandbox.Denial explains the fields.
type Denial struct {
	Path  string
	Write bool
	Grant string
	Why   string
}

// Programs is the code that a program ran or looked for; sandbox.Traced explains the fields.
type Programs struct{ Ran, Missed, AddOns []string }

// A Trace collects denials.
type Trace struct {
	layout  *layout.Layout
	project string
	noise   []string
	// pythons are the processes that have listed their working folder for modules.
	pythons map[string]bool

	mu       sync.Mutex
	denials  map[string]Denial
	programs Programs
}

// New returns a trace of a sandbox with this layout.
func New(l *layout.Layout) *Trace {
	return &Trace{
		layout: l, project: l.Project(), noise: profiles.TraceNoise.Entries(),
		pythons: map[string]bool{}, denials: map[string]Denial{},
	}
}

// note records an access, by the process at proc, that would have succeeded outside.
func (t *Trace) note(proc, path string, want intent) {
	place := t.layout.Locate(path)
	if !want.changes() {
		t.noteProgram(path, want, place.Exists)
	}
	if t.isNoise(path, want) {
		return
	}
	var refused, unsaved bool
	if want.changes() {
		refused, unsaved = t.writing(proc, path, want, place)
	} else {
		refused = t.reading(proc, path, want, place)
	}
	if !refused && !unsaved {
		return
	}
	denial := Denial{Path: path, Write: want.changes()}
	if denial.Grant, denial.Why = t.layout.Propose(path, denial.Write); denial.Grant == path && (want == makes || want == removes) {
		denial.Grant, denial.Why = t.layout.Propose(filepath.Dir(path), true) // a name is its folder's
	}
	switch {
	case unsaved && denial.Grant == "":
	case denial.Why == layout.WhyCache && (!denial.Write || place.Writable): // it makes its own
	case denial.Why == layout.WhyRunLater && strings.HasSuffix(path, "lock"): // toolchains read their stores without one
	case denial.Why == layout.WhyTooWide && !denial.Write && want != lists: // passed on the way to something else
	default:
		t.add(denial)
	}
}

// reading reports whether the program finds nothing, or an empty folder, where the user has something.
func (t *Trace) reading(proc, path string, want intent, place layout.Place) bool {
	if !place.Exists {
		return false
	}
	if place.Hidden || !existsInside(proc+"/root", path) {
		return true
	}
	return want == lists && !place.Shown && files.Within(path, t.project) && !t.seeksModules(proc)
}

// writing reports whether a change fails, or else is made only in the sandbox
// though it was meant for a folder of the user's.
func (t *Trace) writing(proc, path string, want intent, place layout.Place) (refused, unsaved bool) {
	parent := filepath.Dir(path)
	_, err := os.Stat(parent)
	inside := existsInside(proc+"/root", path)
	switch {
	case err != nil && !files.Within(path, t.project), want == removes && !place.Exists, want == makes && inside:
		return false, false
	case place.Writable && existsInside(proc+"/root", parent) && (want != removes || inside):
		return false, !place.Shown && files.Within(path, t.project) && !t.isLog(path)
	}
	return err == nil, false
}

// isLog knows what a server writes for itself in its working folder.
func (t *Trace) isLog(path string) bool {
	top, _, _ := strings.Cut(strings.TrimPrefix(path, t.layout.Dir+"/"), "/")
	return slices.Contains([]string{"log", "logs", ".cache", "tmp"}, top) || filepath.Ext(path) == ".log"
}

// seeksModules knows the one listing of the working folder with which
// `python -m` and `python -c` begin.
func (t *Trace) seeksModules(proc string) bool {
	line, _ := os.ReadFile(proc + "/cmdline") // empty if it has ended
	argv := strings.Split(string(line), "\x00")
	if t.pythons[proc] || !strings.HasPrefix(filepath.Base(argv[0]), "python") || !slices.Contains(argv, "-m") && !slices.Contains(argv, "-c") {
		return false
	}
	t.pythons[proc] = true
	return true
}

func (t *Trace) add(denial Denial) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if old, seen := t.denials[denial.Path]; seen && !old.Write || !seen && len(t.denials) < maxEntries {
		t.denials[denial.Path] = denial
	}
}

func (t *Trace) noteProgram(path string, want intent, exists bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	add := func(list *[]string, entry string) {
		if len(*list) < maxEntries && !slices.Contains(*list, entry) {
			*list = append(*list, entry)
		}
	}
	switch dir, name := filepath.Split(path); {
	case exists && want == runs:
		add(&t.programs.Ran, name)
	case !exists && dir == "/usr/bin/": // which every PATH holds
		add(&t.programs.Missed, name)
	case !exists && filepath.Ext(name) == ".node":
		add(&t.programs.AddOns, path)
	}
}

func (t *Trace) isNoise(path string, want intent) bool {
	if path == filepath.Join(t.layout.Dir, "package.json") {
		return false // not passed on the way up from a module: it is the project's
	}
	return slices.ContainsFunc(t.noise, func(entry string) bool {
		pattern, anyIntent := strings.CutSuffix(entry, " !")
		if want.changes() && !anyIntent {
			return false
		}
		for dir := path; dir != "/"; dir = filepath.Dir(dir) {
			subject := dir
			if pattern[0] == '~' {
				subject = t.layout.Tilde(dir)
			} else if !filepath.IsAbs(pattern) {
				subject = filepath.Base(dir)
			}
			if matches, _ := filepath.Match(pattern, subject); matches {
				return true
			}
		}
		return false
	})
}

// Denials returns what was withheld so far, by path. Where one grant would
// cover several, they all name it.
func (t *Trace) Denials() []Denial {
	t.mu.Lock()
	defer t.mu.Unlock()
	denials := slices.SortedFunc(maps.Values(t.denials), func(a, b Denial) int { return cmp.Compare(a.Path, b.Path) })
	for i := range denials {
		for _, other := range denials {
			if d := &denials[i]; other.Grant != "" && other.Write == d.Write && strings.HasPrefix(d.Grant, other.Grant+"/") {
				d.Grant = other.Grant
			}
		}
	}
	return denials
}

// Programs returns the code that was run or looked for so far.
func (t *Trace) Programs() Programs {
	t.mu.Lock()
	defer t.mu.Unlock()
	return Programs{slices.Clone(t.programs.Ran), slices.Clone(t.programs.Missed), slices.Clone(t.programs.AddOns)}
}

// Project returns the project that the program was started in, or "".
func (t *Trace) Project() string { return t.project }

// Reading returns the denial that reading an existing path would meet, if any.
func (t *Trace) Reading(path string) (denial Denial, denied bool) {
	denial.Path = path
	denial.Grant, denial.Why = t.layout.Propose(path, false)
	return denial, !t.layout.Reaches(path)
}
