package layout

import (
	"path/filepath"
	"slices"
	"strings"

	"stockade/internal/files"
	"stockade/profiles"
)

// A Place is what the host has at a path, and what the sandbox makes of it.
type Place struct {
	Exists   bool // on the host
	Shown    bool // the program has the host's own
	Hidden   bool
	Writable bool // inside, though maybe not to the host's file
}

// Locate looks at a path, following the host's links.
func (l *Layout) Locate(path string) Place {
	r := files.Resolve("/", path)
	m := l.cover(r.Real)
	return Place{Exists: r.Err == nil, Shown: m.Is(Host), Hidden: m.Is(Hidden), Writable: m != nil && m.Writable}
}

// Reaches reports whether a path, as it is spelled, leads to the host's file inside too.
func (l *Layout) Reaches(path string) bool {
	r := files.Resolve("/", path)
	visible, _ := l.shows(r.Real)
	return visible && !slices.ContainsFunc(r.Links, l.lacksLink)
}

func (l *Layout) lacksLink(link Link) bool {
	visible, _ := l.shows(link.Path)
	return !visible && l.links[link.Path] == ""
}

// Tilde spells a real path in HOME with "~".
func (l *Layout) Tilde(path string) string {
	if files.Within(path, l.home) {
		return "~" + path[len(l.home):]
	}
	return path
}

// Why no grant is proposed for a path.
const (
	WhySecret   = "secret"
	WhyOwn      = "stockade"
	WhyRunLater = "runs_later"
	WhyTooWide  = "too_wide"
	WhySystem   = "system"
	WhyCache    = "cache"
)

// withheld says why a path is kept from servers on purpose, or returns "".
func (l *Layout) withheld(path string, write bool) string {
	real := files.Resolve("/", path).Real
	switch {
	case l.isOwn(real):
		return WhyOwn
	case l.secrets.holds(real), !write && isEnvFile(real):
		return WhySecret
	case write && (runsLater(path) || runsLater(real)):
		return WhyRunLater
	}
	return ""
}

// unwise says why a path should not be proposed as a grant, or returns "".
func (l *Layout) unwise(path string, write bool) string {
	real := files.Resolve("/", path).Real
	switch {
	case tooWide(real, l.home):
		return WhyTooWide
	case write && files.WithinAny(real, []string{"/usr", "/etc", "/bin", "/sbin", "/lib"}):
		return WhySystem
	}
	return ""
}

// isEnvFile knows the one kind of secret that has a usual name but no usual place.
func isEnvFile(path string) bool { return strings.HasPrefix(filepath.Base(path)+".", ".env.") }

func runsLater(path string) bool {
	for _, pattern := range profiles.RunLater.Entries() {
		pattern, folder := strings.CutSuffix(pattern, "/")
		depth := strings.Count(pattern, "/") + 1
		for names := strings.Split(path, "/"); len(names) > depth; names = names[:len(names)-1] {
			if matches, _ := filepath.Match(pattern, filepath.Join(names[len(names)-depth:]...)); matches {
				return true
			}
			if !folder {
				break
			}
		}
	}
	return false
}
