package launches

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"stockade/supervisor/internal/filelock"
)

// A Listing shows one supervisor as running, from its first [Dir.Record] until End or
// the process's death. It keeps one path, so that a reader finds it exactly once.
type Listing struct {
	path string
	kept *os.File
}

// replace locks the new record before it takes the path, and unlocks the old one after.
func (l *Listing) replace(name, draft string) error {
	if l.path == "" {
		l.path = filepath.Join(filepath.Dir(draft), name+"."+rand.Text())
	}
	f, err := os.OpenFile(draft, os.O_RDWR, 0) // NFS locks only what is open for writing
	if err != nil {
		return err
	}
	link := draft + ".live"
	if err = errors.Join(filelock.Keep(f), os.Link(draft, link)); err == nil {
		err = os.Rename(link, l.path)
	}
	if err == nil {
		f, l.kept = l.kept, f
	}
	if f != nil {
		filelock.Release(f)
	}
	return err
}

// End takes the supervisor off the list.
func (l *Listing) End() {
	if l.kept != nil {
		_ = os.Remove(l.path) // or the next start sweeps it
		filelock.Release(l.kept)
		l.kept = nil
	}
}

// Running returns a server's live launches, and sweeps away all dead ones.
func (d Dir) Running(name string) (live []Launch) {
	entries, _ := os.ReadDir(d.running()) // absent until the first start
	for _, e := range entries {
		path := filepath.Join(d.running(), e.Name())
		of, _, _ := strings.Cut(e.Name(), ".")
		if of == "" { // a draft, which its writer may be about to lock
			if info, err := e.Info(); err == nil && time.Since(info.ModTime()) > time.Minute {
				_ = os.Remove(path)
			}
			continue
		}
		f := openKept(path)
		if f == nil {
			continue
		}
		var l Launch
		if of == name && json.NewDecoder(f).Decode(&l) == nil {
			live = append(live, l)
		}
		filelock.Release(f)
	}
	return live
}

// openKept opens the record of a live supervisor, and removes that of a dead one.
func openKept(path string) *os.File {
	for range 100 { // each turn takes an update between the open and the look at the lock
		f, err := os.Open(path)
		if err != nil {
			return nil // it has just ended
		}
		if filelock.Kept(f) {
			return f
		}
		opened, _ := f.Stat() // after a failure they differ, and we look again
		current, _ := os.Stat(path)
		filelock.Release(f)
		if os.SameFile(opened, current) {
			_ = os.Remove(path)
			break
		}
	}
	return nil
}

// RunningNames lists the servers that have a live launch, forgotten or not.
func (d Dir) RunningNames() (names []string) {
	d.Running("")                         // for its sweep
	entries, _ := os.ReadDir(d.running()) // absent until the first start
	for _, e := range entries {
		if name, _, _ := strings.Cut(e.Name(), "."); name != "" {
			names = append(names, name)
		}
	}
	return slices.Compact(names)
}
