package layout

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"stockade/internal/files"
	"stockade/profiles"
)

// maxBesidePackages bounds the mounts that one environment costs.
const maxBesidePackages = 8

// addVenvScratch makes scratch space of the folder around site-packages, if dir is a
// virtual environment or its lib. A Python server that keeps a log at the top of its
// repository finds that by counting folders up from __file__, and once installed
// it ends up there. Nothing is imported from that folder.
func (b *builder) addVenvScratch(dir string) {
	if filepath.Base(dir) == "lib" {
		dir = filepath.Dir(dir)
	}
	if !files.Exists(filepath.Join(dir, "pyvenv.cfg")) {
		return
	}
	sites, _ := fs.Glob(os.DirFS(dir), "lib/python*/site-packages") // only a bad pattern fails
	if len(sites) != 1 {
		return
	}
	around := files.Resolve(dir, filepath.Dir(sites[0]))
	entries, err := os.ReadDir(around.Real)
	if m := b.cover(around.Real); err != nil || len(around.Links) > 0 || !m.Is(Host) || m.Granted || len(entries) > maxBesidePackages ||
		slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Type()&^fs.ModeDir != 0 }) {
		return
	}
	b.mounts[around.Real] = &Mount{Path: around.Real, Kind: Memory, Writable: true}
	for _, entry := range entries {
		// A log from a run outside would be in the way of the new one.
		if info, err := entry.Info(); err == nil && !profiles.IsOwnFile(entry.Name(), false) {
			b.bind(filepath.Join(around.Real, entry.Name()), info, false)
		}
	}
}
