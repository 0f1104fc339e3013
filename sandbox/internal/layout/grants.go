package layout

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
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
	r := resolve(path)
	b.addLinks(r.links)
	switch {
	case !filepath.IsAbs(path):
		return fmt.Errorf("the grant %q is not an absolute path", path)
	case b.redirected(path, r, writable):
		return nil
	case b.disguised(path, r, writable):
		b.req.Skipped(path, fmt.Sprintf("is not shown: a link leads it to %q, which needs a grant by its own path", r.real))
		return nil
	case b.isOwn(r.real):
		return fmt.Errorf("%q is one of stockade's own files, which no server may reach", path)
	case within(r.real, "/proc"), r.real == "/dev", writable && within(r.real, "/sys"):
		return fmt.Errorf("a grant of %q would open the sandbox", path)
	case errors.Is(r.err, fs.ErrNotExist):
		b.req.Skipped(path, "is granted but does not exist; create it and restart the server")
		return nil
	case r.err != nil:
		b.req.Skipped(path, "is granted but cannot be reached: "+errors.Unwrap(r.err).Error())
		return nil
	}
	return b.show(r.real, r.info, access{r.real, writable})
}

// disguised reports whether links take a path that looks harmless to HOME, to a
// secret or to a file that runs later. A cloned project can bring such links.
func (b *builder) disguised(path string, r route, write bool) bool {
	if rest, ok := strings.CutPrefix(path, b.req.Home); ok && within(path, b.req.Home) {
		path = b.home + rest
	}
	return within(b.home, r.real) && !within(b.home, path) && !within(b.req.Home, path) ||
		b.secrets.holds(r.real) && !b.secrets.holds(path) && !namesSecret(path, b.home) ||
		write && runsLater(r.real) && !runsLater(path)
}

// An access is what one grant says. Of two for the same file, that with the
// longer path wins, and of equals the writable one, which comes first.
type access struct {
	grant    string
	writable bool
}

// redirected reports whether the route follows a link that a server could have
// planted. It tells the user, unless the link leads to what is shown anyway.
func (b *builder) redirected(path string, r route, write bool) bool {
	link, planted := b.history.planted(r, b.home)
	if visible, writable := b.shows(r.real); planted && (!visible || write && !writable) {
		b.req.Skipped(path, fmt.Sprintf(
			"is not shown: it leads through the link %q, in a folder that a server could write to; if the link is yours, grant %q",
			link.Path, r.real))
	}
	return planted
}

// show grants a real path.
func (b *builder) show(path string, info fs.FileInfo, a access) error {
	if within(b.home, path) && path != b.home {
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
		b.grantOf[path], m.Granted, m.Database = a.grant, true, isDatabase(route{real: path, info: info})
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
	holdsSecret := func(r route) bool { return within(r.real, path) }
	return (info.IsDir() || info.Mode().IsRegular()) && b.Withheld(path, true) == "" && !strings.Contains(path, "/.") &&
		!slices.ContainsFunc(b.secrets.keys, holdsSecret) && !slices.ContainsFunc(b.req.Read, func(read string) bool { return within(path, resolve(read).real) })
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
		case withinAny(path, "/proc", "/sys", "/dev", "/run"), path == "/tmp", isGenerated(path):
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
		r := resolve(path)
		if !filepath.IsAbs(path) || r.err != nil || !b.mayBeNamed(r) {
			continue
		}
		b.addLinks(r.links)
		if visible, _ := b.shows(r.real); !b.redirected(path, r, false) && !visible {
			if err := b.show(r.real, r.info, access{grant: r.real}); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *builder) mayBeNamed(r route) bool {
	return (r.info.IsDir() || r.info.Mode().IsRegular()) &&
		!tooWide(r.real, b.home) && !b.secrets.holds(r.real) && !b.isOwn(r.real)
}

// tooWide reports whether only the user, in so many words, may grant this real path.
func tooWide(path, home string) bool {
	return within(home, path) || path == "/tmp" || path == "/run" || withinAny(path, "/proc", "/sys", "/dev")
}
