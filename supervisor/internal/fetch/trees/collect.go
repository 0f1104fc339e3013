package trees

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// A Lock is a server's tie to a tree.
type Lock struct {
	Server string
	Record
	Err error // set if the lock cannot be read

	file, key string
	previous  bool // it only keeps the tree for a rollback
	used      time.Time
}

// Locks lists the locks of all servers.
func (s Store) Locks() (locks []Lock) {
	servers, _ := os.ReadDir(s.lockDir("")) // absent until the first fetch
	for _, server := range servers {
		locks = append(locks, s.ties(server.Name())...)
	}
	return slices.DeleteFunc(locks, func(l Lock) bool { return l.previous })
}

// ties lists a server's locks and previous trees.
func (s Store) ties(server string) (locks []Lock) {
	entries, _ := os.ReadDir(s.lockDir(server)) // it may just have been forgotten
	for _, e := range entries {
		name, isRecord := strings.CutSuffix(e.Name(), ".json")
		if info, err := e.Info(); err == nil && isRecord {
			l := Lock{Server: server, file: s.lockFile(server, name), used: info.ModTime()}
			l.key, _, l.previous = strings.Cut(name, "-")
			l.Record, l.Err = read(l.file)
			locks = append(locks, l)
		}
	}
	return locks
}

// Collect deletes what a killed fetch left, and the trees that no server is
// locked to, runs from or can roll back to. One that waits for its first server
// gets a day.
func (s Store) Collect() error {
	entries, _ := os.ReadDir(s.Dir()) // absent until the first fetch
	wanted := s.wanted()
	var errs []error
	for _, e := range entries {
		if wanted[e.Name()] {
			continue
		}
		t, err := s.hold(e.Name(), unix.LOCK_EX|unix.LOCK_NB)
		if err != nil {
			continue // it is in use
		}
		dir := filepath.Dir(t.Files)
		r, _ := read(filepath.Join(dir, "record.json")) // an unfinished tree is as old as can be
		_, unclaimed := os.Stat(filepath.Join(dir, "claimed"))
		// A server may have been locked to it since we looked.
		if (unclaimed == nil || time.Since(r.Fetched) > fresh) && !s.wanted()[e.Name()] {
			_ = os.Remove(filepath.Join(dir, "record.json")) // first, so that half a tree is none
			errs = append(errs, Remove(dir))
		}
		t.Close()
	}
	return errors.Join(errs...)
}

// wanted returns the trees that are locked or previous, and drops the locks of
// lines that their servers have long stopped using.
func (s Store) wanted() map[string]bool {
	locks := s.Locks()
	latest := map[string]time.Time{}
	for _, l := range locks {
		if l.used.After(latest[l.Server]) {
			latest[l.Server] = l.used
		}
	}
	ids := map[string]bool{}
	for _, l := range locks {
		inUse := l.used.Equal(latest[l.Server]) || time.Since(l.used) < stale
		for _, tie := range append(s.previous(l.Server, l.key), l) {
			if inUse || os.Remove(tie.file) != nil {
				ids[tie.ID] = true
			}
		}
	}
	return ids
}

// Remove deletes a tree that a server or a package wrote, following none of its links.
func Remove(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	// Some folders are read-only, as in Go's module cache.
	root, err := os.OpenRoot(filepath.Dir(dir))
	if err != nil {
		return err
	}
	defer root.Close()
	_ = fs.WalkDir(root.FS(), filepath.Base(dir), func(path string, d fs.DirEntry, _ error) error {
		if d != nil && d.IsDir() {
			_ = root.Chmod(path, 0o700) // RemoveAll reports what is still in its way
		}
		return nil
	})
	return os.RemoveAll(dir)
}
