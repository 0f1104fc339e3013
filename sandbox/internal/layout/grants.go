package layout

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"stockade/internal/files"
)

func (b *builder) addGrants() error {
	// A folder sorts before what is in it, so it enters the history first.
	for _, path := range slices.Sorted(slices.Values(b.req.Write)) {
		if err := b.grant(path, true); err != nil {
			return err
		}
	}
	for _, path := range b.req.Read {
		if err := b.grant(path, false); err != nil {
			return err
		}
	}
	return nil
}

func (b *builder) grant(path string, writable bool) error {
	r := files.Resolve("/", path)
	b.addLinks(r.Links)
	switch {
	case !filepath.IsAbs(path):
		return fmt.Errorf("the grant %q is not an absolute path", path)
	case b.redirected(path, r, writable):
		return nil
	case b.disguised(path, r, writable):
		b.req.Skipped(path, fmt.Sprintf("is not shown: a link leads it to %q, which needs a grant by its own path", r.Real))
		return nil
	case b.isOwn(r.Real):
		return fmt.Errorf("%q is one of stockade's own files, which no server may reach", path)
	case files.Within(r.Real, "/proc"), r.Real == "/dev", writable && files.Within(r.Real, "/sys"):
		return fmt.Errorf("a grant of %q would open the sandbox", path)
	case errors.Is(r.Err, fs.ErrNotExist):
		b.req.Skipped(path, "is granted but does not exist; create it and restart the server")
		return nil
	case r.Err != nil:
		b.req.Skipped(path, "is granted but cannot be reached: "+errors.Unwrap(r.Err).Error())
		return nil
	}
	return b.show(r.Real, r.Info, access{r.Real, writable})
}

// disguised reports whether links take a path that looks harmless to HOME, to a
// secret or to a file that runs later. A cloned project can bring such links.
func (b *builder) disguised(path string, r files.Route, write bool) bool {
	if rest, ok := strings.CutPrefix(path, b.req.Home); ok && files.Within(path, b.req.Home) {
		path = b.home + rest
	}
	return files.Within(b.home, r.Real) && !files.Within(b.home, path) && !files.Within(b.req.Home, path) ||
		b.secrets.holds(r.Real) && !b.secrets.holds(path) && !namesSecret(path, b.home) ||
		write && runsLater(r.Real) && !runsLater(path)
}

// An access is what one grant says. Of two for the same file, that with the
// longer path wins, and of equals the writable one, which comes first.
type access struct {
	grant    string
	writable bool
}

// redirected reports whether the route follows a link that a server could have
// planted. It tells the user, unless the link leads to what is shown anyway.
func (b *builder) redirected(path string, r files.Route, write bool) bool {
	link, planted := b.history.planted(r, b.home)
	if visible, writable := b.shows(r.Real); planted && (!visible || write && !writable) {
		b.req.Skipped(path, fmt.Sprintf(
			"is not shown: it leads through the link %q, in a folder that a server could write to; if the link is yours, grant %q",
			link.Path, r.Real))
	}
	return planted
}

// show grants a real path.
func (b *builder) show(path string, info fs.FileInfo, a access) error {
	if files.Within(b.home, path) && path != b.home {
		if err := b.showEntries(b.home, a); err != nil {
			return err
		}
	}
	if path == "/" || path == "/etc" || path == b.home {
		return b.showEntries(path, a)
	}
	// A mount of its own would only keep it from being renamed.
	around := b.cover(filepath.Dir(path))
	if around != nil && around.Granted && around.Writable && a.writable && b.mounts[path] == nil && b.isOrdinary(path, info) {
		b.nested = append(b.nested, path)
	} else if len(a.grant) > len(b.grantOf[path]) {
		m := b.bind(path, info, a.writable)
		b.grantOf[path], m.Granted, m.Database = a.grant, true, isDatabase(files.Route{Real: path, Info: info})
	}
	if a.writable && (info.IsDir() || info.Mode().IsRegular()) {
		if err := b.history.add(path); err != nil {
			return fmt.Errorf("recording a writable grant: %w", err)
		}
	}
	return nil
}

// isOrdinary reports whether a writable grant of the folder around a path gives
// as much as one of the path itself.
func (b *builder) isOrdinary(path string, info fs.FileInfo) bool {
	holdsSecret := func(r files.Route) bool { return files.Within(r.Real, path) }
	return (info.IsDir() || info.Mode().IsRegular()) && b.withheld(path, true) == "" && !strings.Contains(path, "/.") &&
		!slices.ContainsFunc(b.secrets.keys, holdsSecret) && !slices.ContainsFunc(b.req.Read, func(read string) bool { return files.Within(path, files.Resolve("/", read).Real) })
}

// showEntries grants a folder that is partly the sandbox's own, entry by entry.
func (b *builder) showEntries(dir string, a access) error {
	b.byEntries = append(b.byEntries, dir)
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		info, err := entry.Info()
		switch {
		case err != nil, dir == b.home && strings.HasPrefix(entry.Name(), "."):
		case files.WithinAny(path, []string{"/proc", "/sys", "/dev", "/run"}), path == "/tmp", isGenerated(path):
		case b.secrets.holds(path), b.isOwn(path):
		case info.Mode()&fs.ModeSymlink != 0:
			if target, err := os.Readlink(path); err == nil {
				b.links[path] = target
			}
		case info.IsDir(), info.Mode().IsRegular():
			if err := b.show(path, info, a); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *builder) addNamed() error {
	for _, path := range b.req.Named {
		r := files.Resolve("/", path)
		if !filepath.IsAbs(path) || r.Err != nil || !b.mayBeNamed(r) {
			continue
		}
		b.addLinks(r.Links)
		if visible, _ := b.shows(r.Real); !b.redirected(path, r, false) && !visible {
			if err := b.show(r.Real, r.Info, access{grant: r.Real}); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *builder) mayBeNamed(r files.Route) bool {
	return (r.Info.IsDir() || r.Info.Mode().IsRegular()) &&
		!tooWide(r.Real, b.home) && !b.secrets.holds(r.Real) && !b.isOwn(r.Real)
}

// tooWide reports whether only the user, in so many words, may grant this real path.
func tooWide(path, home string) bool {
	return files.Within(home, path) || path == "/tmp" || path == "/run" || files.WithinAny(path, []string{"/proc", "/sys", "/dev"})
}
