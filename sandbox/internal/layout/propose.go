package layout

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"stockade/internal/files"
	"stockade/profiles"
)

// Propose returns the one folder or file that a person would grant for an
// absolute path that a server wanted, and which need not exist. If there is
// none, it returns "" and one of the Why constants.
func (l *Layout) Propose(path string, write bool) (grant, why string) {
	r := files.Resolve("/", path)
	if filepath.Base(r.Real) == ".git" && r.Err == nil && r.Info.IsDir() {
		return l.Propose(filepath.Dir(path), write)
	}
	if why := l.withheld(path, write); why != "" {
		return "", why
	}
	if m := l.cover(r.Real); m != nil && m.Checkout != "" {
		if _, writable := l.shows(m.Checkout); writable {
			return "", WhyRunLater // the records of other worktrees
		}
		return l.vet(m.Checkout, write)
	}
	project := l.Project()
	if files.Within(r.Real, project) {
		return l.vet(project, write)
	}
	grant, why = l.proposeElsewhere(r, write)
	// A grant brings the links on the way to it, such as those into a folder of
	// dotfiles. A project's links may be anyone's, and must not disguise where they lead.
	if grant == "" || !slices.ContainsFunc(r.Links, func(link Link) bool { return l.lacksLink(link) && !files.Within(link.Path, project) }) {
		return grant, why
	}
	for dir := path; dir != "/"; dir = filepath.Dir(dir) {
		if files.Resolve("/", dir).Real == grant {
			return dir, ""
		}
	}
	return grant, ""
}

func (l *Layout) proposeElsewhere(r files.Route, write bool) (grant, why string) {
	if root := l.rootIn(profiles.Toolchains, r.Real); root != "" && write {
		return "", cmp.Or(l.unwise(root, write), WhyRunLater)
	} else if root != "" {
		return l.vet(root, write)
	}
	if l.rootIn(profiles.Caches, r.Real) != "" {
		return "", WhyCache
	}

	grant = r.Real
	if tree, _, ok := strings.Cut(grant+"/", "/.git/"); ok {
		grant = cmp.Or(tree, "/") // without its files, git would commit their deletion
	} else if folder := filepath.Dir(grant); isDatabase(r) && (write || !l.isShared(folder)) {
		grant = folder // its journal lies beside it
	}
	for !files.Exists(grant) {
		grant = filepath.Dir(grant)
	}
	if l.isShared(grant) || l.holdsToolchain(grant) {
		return "", cmp.Or(l.unwise(grant, write), WhyTooWide)
	}
	return l.vet(grant, write)
}

func (l *Layout) vet(path string, write bool) (grant, why string) {
	if why := cmp.Or(l.withheld(path, write), l.unwise(path, write)); why != "" {
		return "", why
	}
	return path, ""
}

// Project returns the git work tree around the working folder, or else that
// folder. It returns "" for a server that was started in no project, as in HOME.
func (l *Layout) Project() string {
	if l.isShared(l.Dir) || l.withheld(l.Dir, false) != "" {
		return ""
	}
	for dir := l.Dir; !l.isShared(dir); dir = filepath.Dir(dir) {
		if files.Exists(filepath.Join(dir, ".git")) {
			return dir
		}
	}
	return l.Dir
}

// isShared reports whether a real path is a folder that unrelated programs keep
// their files in. That goes for any with a place for a secret, such as ~/.config.
func (l *Layout) isShared(path string) bool {
	below := func(r files.Route) bool { return files.Within(r.Real, path) && r.Real != path }
	return tooWide(path, l.home) || slices.ContainsFunc(l.secrets.keys, below) || slices.Contains([]string{
		"/home", "/media", "/mnt", "/opt", "/srv", "/var", "/var/cache", "/var/lib", "/var/log", "/var/tmp",
		filepath.Join(l.home, ".local/state"),
	}, path)
}

// holdsToolchain knows a folder such as ~/go, of which only a part is ever needed.
func (l *Layout) holdsToolchain(path string) bool {
	return slices.ContainsFunc(append(profiles.Toolchains.Entries(), profiles.Caches.Entries()...), func(entry string) bool {
		return strings.HasPrefix("~/"+entry, l.Tilde(path)+"/")
	})
}

// rootIn returns the outermost folder at or above a real path that the table lists, or "".
func (l *Layout) rootIn(table profiles.Table, path string) (root string) {
	entries := table.Entries()
	for dir := path; !l.isShared(dir); dir = filepath.Dir(dir) {
		if slices.ContainsFunc(entries, func(entry string) bool { return l.describes(entry, dir) }) {
			root = dir
		}
	}
	return root
}

func (l *Layout) describes(entry, dir string) bool {
	if name, ok := strings.CutPrefix(entry, "has "); ok {
		return files.Exists(filepath.Join(dir, name))
	}
	if !filepath.IsAbs(entry) {
		entry, dir = "~/"+entry, l.Tilde(dir)
	}
	matches, _ := filepath.Match(entry, dir)
	return matches
}

// isDatabase knows SQLite's and DuckDB's files by name, and SQLite's by content too.
func isDatabase(r files.Route) bool {
	if r.Err == nil && !r.Info.Mode().IsRegular() {
		return false
	}
	extension, _, _ := strings.Cut(strings.ToLower(filepath.Ext(r.Real)), "-") // as in app.db-wal
	if slices.Contains([]string{".db", ".db3", ".duckdb", ".sqlite", ".sqlite3"}, extension) {
		return true
	}
	const magic = "SQLite format 3\x00"
	start, _ := files.ReadRegular(files.NoFollow, r.Real, int64(len(magic)))
	return string(start) == magic
}
