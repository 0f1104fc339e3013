package ledger

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"stockade/internal/files"
	"stockade/profiles"
)

// A marker records, outside the ledger, that a server was enrolled. It is what
// tells a lost ledger from a first use.
type marker struct {
	name    string
	Version int    `json:"version"`
	Program string `json:"program"`
}

func (l *Ledger) markerDir() string { return filepath.Join(l.dir, "enrolled") }

// marked lists the servers that have a marker.
func (l *Ledger) marked() ([]string, error) {
	entries, err := os.ReadDir(l.markerDir())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var names []string
	for _, e := range entries {
		if profiles.ValidName(e.Name()) {
			names = append(names, e.Name())
		}
	}
	return names, err
}

// marker takes an unreadable marker for one that names no program: the server
// stays known, and whatever runs under its name needs a review.
func (l *Ledger) marker(name string) (m marker, found bool) {
	raw, err := os.ReadFile(filepath.Join(l.markerDir(), name))
	_ = json.Unmarshal(raw, &m)
	m.name = name
	return m, !errors.Is(err, fs.ErrNotExist)
}

func (l *Ledger) mark(m marker) error {
	raw, _ := json.Marshal(m) // a number and a string always encode
	if err := os.MkdirAll(l.markerDir(), 0o700); err != nil {
		return err
	}
	path := filepath.Join(l.markerDir(), m.name)
	if err := files.Replace(path, raw, 0o600); err != nil {
		return err
	}
	return syncDir(l.markerDir())
}

func (l *Ledger) unmark(name string) error {
	if _, found := l.marker(name); !found {
		return nil
	}
	if err := os.Remove(filepath.Join(l.markerDir(), name)); err != nil {
		return err
	}
	return syncDir(l.markerDir())
}
