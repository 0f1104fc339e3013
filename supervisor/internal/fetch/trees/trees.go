// Package trees stores fetched packages and images, and which of them each server is locked to.
//
//	CACHE/trees/KEY-ID/files          the installation, which never changes
//	CACHE/trees/KEY-ID/record.json    written last: without it the tree does not exist
//	CACHE/trees/KEY-ID/lockfile.json  for a manifest to carry
//	STATE/locks/NAME/KEY.json         a copy of the record of that server's tree
//	STATE/locks/NAME/KEY-ID.json      the same for the tree that it had before
//
// KEY stands for what was asked for. Whoever builds or runs a tree holds a lock
// on its folder, and [Store.Collect] takes only what nobody holds.
package trees

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"stockade/internal/files"
	"stockade/supervisor/internal/filelock"
)

const (
	version = 1
	// fresh is how long a tree stands for "the latest" to a server with no lock.
	fresh = 24 * time.Hour
	// stale is how long a lock outlives the last use of its line, once the
	// server has been started with another.
	stale = 30 * 24 * time.Hour
)

// A Package is one that a line asked for.
type Package struct {
	Name    string   `json:"name"`
	Version string   `json:"version"`
	Bins    []string `json:"bins,omitempty"`
	Default string   `json:"default,omitempty"` // the one of Bins that its name stands for
}

// A Record describes a finished tree.
type Record struct {
	Version  int       `json:"version"`
	ID       string    `json:"id"`
	Key      string    `json:"key"`
	Source   string    `json:"source"` // a digest of the registry settings
	Fetched  time.Time `json:"fetched"`
	Packages []Package `json:"packages"`
	// Dependencies are all that it holds. See [Tree.ListDependencies].
	Dependencies []Dependency `json:"dependencies,omitempty"`
	// Runtime is the interpreter that the tree is tied to, if any.
	Runtime string `json:"runtime,omitempty"`
	Image   *Image `json:"image,omitempty"`
	Digests
}

// An Image is what a tree that holds a container image knows beside its files.
type Image struct {
	Local      bool     `json:"local,omitempty"` // it is from an engine, and no registry vouches for its name
	Layers     []string `json:"layers"`          // their digests, once unpacked
	Entrypoint []string `json:"entrypoint,omitempty"`
	Cmd        []string `json:"cmd,omitempty"`
	Env        []string `json:"env,omitempty"`
	WorkingDir string   `json:"working_dir,omitempty"`
	User       string   `json:"user,omitempty"`
}

// Edition is the same for two fetches of one line that got the same files. It
// is empty for the zero Record.
func (r Record) Edition() string {
	if r.ID == "" {
		return ""
	}
	return r.Key + "-" + r.Digest
}

// A Tree is held until it is closed.
type Tree struct {
	Record
	Files string
	held  *os.File
}

// Close lets the tree be collected.
func (t *Tree) Close() { filelock.Release(t.held) }

// Scratch makes a folder beside the files, which goes when the tree does.
func (t *Tree) Scratch() (string, error) { return os.MkdirTemp(filepath.Dir(t.Files), "scratch") }

// A Store is one user's trees and locks.
type Store struct{ Cache, State string }

// Dir is the folder of all trees.
func (s Store) Dir() string { return filepath.Join(s.Cache, "trees") }

func (s Store) lockDir(server string) string { return filepath.Join(s.State, "locks", server) }

func (s Store) lockFile(server, key string) string {
	return filepath.Join(s.lockDir(server), key+".json")
}

func (s Store) recordFile(id string) string { return filepath.Join(s.Dir(), id, "record.json") }

// hold locks a tree's folder without waiting.
func (s Store) hold(id string, how int) (*Tree, error) {
	dir := filepath.Join(s.Dir(), id)
	f, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(f.Fd()), how); err != nil {
		_ = f.Close()
		return nil, err
	}
	return &Tree{Record: Record{ID: id}, Files: filepath.Join(dir, "files"), held: f}, nil
}

// Begin returns an empty tree, which is collected unless it is committed.
func (s Store) Begin(key, source string) (*Tree, error) {
	if err := os.MkdirAll(s.Dir(), 0o700); err != nil {
		return nil, err
	}
	for {
		dir, err := os.MkdirTemp(s.Dir(), key+"-")
		if err != nil {
			return nil, err
		}
		t, err := s.hold(filepath.Base(dir), unix.LOCK_SH)
		if err == nil {
			t.Key, t.Source = key, source
			if err = os.Mkdir(t.Files, 0o755); err == nil {
				return t, nil
			}
			t.Close()
		}
		if !errors.Is(err, fs.ErrNotExist) { // else it was collected before we held it
			return nil, err
		}
	}
}

// Commit digests the files, and makes the tree exist.
func (t *Tree) Commit() (err error) {
	saved := make(chan error)
	go func() { saved <- unix.Syncfs(int(t.held.Fd())) }()
	t.Digests, err = t.digests()
	if unsaved := <-saved; unsaved != nil {
		return fmt.Errorf("saving the packages: %w", unsaved)
	} else if err != nil {
		return err
	}
	t.Version, t.Fetched = version, time.Now().UTC()
	return write(filepath.Join(t.Files, "../record.json"), t.Record)
}

// Open holds a finished tree. The error is [fs.ErrNotExist] if the tree, or the
// interpreter that it needs, is gone.
func (s Store) Open(id string) (*Tree, error) {
	t, err := s.hold(id, unix.LOCK_SH)
	if err != nil {
		return nil, err
	}
	if t.Record, err = read(filepath.Join(t.Files, "../record.json")); err == nil {
		_, err = os.Stat(t.Files)
	}
	if err == nil && t.Runtime != "" {
		_, err = os.Stat(t.Runtime)
	}
	if err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

// Newest holds the latest tree for key from this source, if it is fresh and was
// finished after since.
func (s Store) Newest(key, source string, since time.Time) (newest *Tree) {
	entries, _ := os.ReadDir(s.Dir()) // absent until the first fetch
	for _, e := range entries {
		if !strings.HasPrefix(e.Name(), key+"-") {
			continue
		}
		t, err := s.Open(e.Name())
		if err != nil {
			continue
		}
		if t.Source == source && t.Fetched.After(since) && time.Since(t.Fetched) < fresh {
			since, newest, t = t.Fetched, t, newest
		}
		if t != nil {
			t.Close()
		}
	}
	return newest
}

// Images holds the trees of all images.
func (s Store) Images() (all []*Tree) {
	entries, _ := os.ReadDir(s.Dir()) // absent until the first fetch
	for _, e := range entries {
		if t, err := s.Open(e.Name()); err == nil && t.Image != nil {
			all = append(all, t)
		} else if err == nil {
			t.Close()
		}
	}
	return all
}

// Unfinished returns how many bytes the fetches for key have written so far.
func (s Store) Unfinished(key string) (size int64) {
	entries, _ := os.ReadDir(s.Dir()) // absent until the first fetch
	for _, e := range entries {
		dir := filepath.Join(s.Dir(), e.Name())
		if _, err := os.Stat(filepath.Join(dir, "record.json")); err == nil || !strings.HasPrefix(e.Name(), key+"-") {
			continue
		}
		_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
			if err == nil { // files come and go
				size += info.Size()
			}
			return nil
		})
	}
	return size
}

// Locked returns the record that a server is locked to, or [fs.ErrNotExist].
func (s Store) Locked(server, key string) (Record, error) {
	file, now := s.lockFile(server, key), time.Now()
	_ = os.Chtimes(file, now, now) // only Collect looks at this
	return read(file)
}

// Lock ties a server to a tree.
func (s Store) Lock(server string, t *Tree) error {
	if err := os.MkdirAll(s.lockDir(server), 0o700); err != nil {
		return err
	}
	if err := write(s.lockFile(server, t.Key), t.Record); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(t.Files, "../claimed"), nil, 0o600)
}

// Forget drops a server's locks, and the trees that only it used.
func (s Store) Forget(server string) error {
	return errors.Join(os.RemoveAll(s.lockDir(server)), s.Collect())
}

func read(file string) (r Record, err error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return r, err
	}
	if err := json.Unmarshal(data, &r); err != nil || r.Version < 1 || !filepath.IsLocal(r.ID) {
		return r, fmt.Errorf("%q is damaged: delete it, and the package is fetched anew", file)
	} else if r.Version > version {
		return r, fmt.Errorf("%q was written by a newer stockade: upgrade this one", file)
	}
	return r, nil
}

func write(file string, r Record) error {
	data, _ := json.Marshal(r) // strings and a time of ours
	return files.Replace(file, append(data, '\n'), 0o600)
}
