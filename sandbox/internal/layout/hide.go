package layout

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"stockade/internal/files"
	"stockade/profiles"
)

// secrets are the well-known secrets of one HOME, wherever its links put them.
type secrets struct{ keys, ideFolders []files.Route }

// findSecrets resolves the well-known secrets from the real path of HOME.
func findSecrets(home string) secrets {
	find := func(table profiles.Table) (routes []files.Route) {
		for _, path := range table.Entries() {
			routes = append(routes, files.Resolve(home, path))
		}
		return routes
	}
	return secrets{find(profiles.Secrets), find(profiles.IDEFolders)}
}

// holds reports whether a real path is a secret or lies in one.
func (s secrets) holds(path string) bool { return inside(path, s.keys) || inside(path, s.ideFolders) }

// namesSecret is [secrets.holds] for a path as it is spelled, whatever its links.
func namesSecret(path, home string) bool {
	return slices.ContainsFunc(append(profiles.Secrets.Entries(), profiles.IDEFolders.Entries()...), func(secret string) bool {
		return files.Within(path, secret) || files.Within(path, filepath.Join(home, secret))
	})
}

func (s secrets) barsProgram(path string) bool {
	return inside(path, s.keys) || slices.ContainsFunc(s.ideFolders, func(r files.Route) bool { return r.Real == path })
}

func inside(path string, routes []files.Route) bool {
	return slices.ContainsFunc(routes, func(r files.Route) bool { return files.Within(path, r.Real) })
}

func (l *Layout) isOwn(path string) bool { return inside(path, l.own) }

func (b *builder) hideSecrets() error {
	// Folders first: what lies in a hidden one needs no mount.
	for _, r := range slices.Concat(b.secrets.ideFolders, b.secrets.keys) {
		if err := b.hide(r); err != nil {
			return err
		}
	}
	return nil
}

func (b *builder) hideOwn() error {
	for _, r := range b.own {
		for _, link := range r.Links {
			if _, writable := b.shows(link.Path); writable {
				return fmt.Errorf("a writable grant holds the link %q, which leads to stockade's own files", link.Path)
			}
		}
		// Were it absent, the server could make it, with settings of its choice.
		if visible, _ := b.shows(r.Real); visible && errors.Is(r.Err, fs.ErrNotExist) {
			err := os.MkdirAll(r.Real, 0o700)
			if _, writable := b.shows(r.Real); err != nil && writable {
				return err
			}
			r = files.Resolve("/", r.Real)
		}
		if err := b.hide(r); err != nil {
			return err
		}
	}
	return nil
}

// hide covers the end of a route, unless it was granted by its own path.
func (b *builder) hide(r files.Route) error {
	if r.Stuck != "" {
		return b.freeze(r.Stuck)
	}
	if visible, _ := b.shows(r.Real); visible && r.Err == nil && b.mounts[r.Real] == nil {
		b.mounts[r.Real] = &Mount{Path: r.Real, Kind: Hidden, Info: r.Info}
	}
	return nil
}

// freeze makes a real path read-only, if it is writable. Done to a folder that
// we cannot search, it keeps a server from closing the folder before a start
// and opening it after.
func (b *builder) freeze(path string) error {
	if _, writable := b.shows(path); !writable {
		return nil
	}
	info, err := os.Lstat(path)
	if err != nil {
		return err
	}
	b.bind(path, info, false)
	return nil
}
