package trees

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
)

// A Lockfile is what it takes to build a tree again on another machine. It names no registry.
type Lockfile struct {
	Tool     string    `json:"tool"`
	Packages []Request `json:"packages"`
	// Files are the package manager's own, by name.
	Files map[string]string `json:"files"`
}

// A Request is a package as a line spelled it, and what that came to.
type Request struct {
	Spec    string `json:"spec"`
	Name    string `json:"name"`
	Version string `json:"version"`
}

// ID tells lockfiles apart.
func (l *Lockfile) ID() string {
	data, _ := json.Marshal(l) // strings always encode
	return fmt.Sprintf("%.8x", sha256.Sum256(data))
}

func (t *Tree) lockfilePath() string { return filepath.Join(t.Files, "../lockfile.json") }

// KeepLockfile stores one beside an unfinished tree's files.
func (t *Tree) KeepLockfile(l Lockfile) error {
	data, _ := json.Marshal(l) // strings always encode
	return os.WriteFile(t.lockfilePath(), data, 0o600)
}

// Lockfile returns nil if the tree has none that can be read.
func (t *Tree) Lockfile() (l *Lockfile) {
	if data, err := os.ReadFile(t.lockfilePath()); err != nil || json.Unmarshal(data, &l) != nil {
		return nil
	}
	return l
}
