package supervisor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"stockade/supervisor/internal/fetch/trees"
)

// A Belonging is a file or a folder in one of stockade's folders.
type Belonging struct {
	Kind  string `json:"kind"`
	Path  string `json:"path"`
	Bytes int64  `json:"bytes"`
}

// The kinds of [Belonging].
const (
	ServerData = "data" // a private HOME, under its server's name, unless it is empty
	Packages   = "packages"
	Backups    = "backups"
	AuditLog   = "log"
	Records    = "records"
	Keystore   = "secrets" // with the items in the keyring that it names
	Preference = "settings"
	Foreign    = "yours" // keys, manifests, Rego, and all that stockade did not make
)

// Belongings lists all that is in stockade's folders.
func (s *Store) Belongings() []Belonging {
	all := []Belonging{}
	// An entry of the kind "" is listed by its own entries.
	kinds := []struct{ dir, pattern, kind string }{
		{s.account.Cache, "trees fetches", Packages},
		{s.account.State, "homes principals principals/*", ""},
		{s.account.State, "homes/* principals/*/*", ServerData},
		{s.account.State, "backups", Backups},
		{s.account.State, "audit", AuditLog},
		{s.account.State, "keystore", Keystore},
		{s.account.State, "ledger.* settings.lock wrap.lock enrolled launches locks logins outputs sandboxes snapshots wrapped written", Records},
		{s.account.Config, "servers", ""},
		{s.account.Config, "config.toml servers/*.toml", Preference},
	}
	kindOf := func(root, name string) string {
		for _, k := range kinds {
			for pattern := range strings.FieldsSeq(k.pattern) {
				if match, _ := filepath.Match(pattern, name); match && k.dir == root {
					return k.kind
				}
			}
		}
		return Foreign
	}
	var list func(root, dir string)
	list = func(root, dir string) {
		entries, _ := os.ReadDir(filepath.Join(root, dir)) // what cannot be listed keeps its folder from being removed
		for _, e := range entries {
			name := filepath.Join(dir, e.Name())
			path, kind := filepath.Join(root, name), kindOf(root, name)
			if e.Type() == fs.ModeSymlink || kind == "" && !e.IsDir() { // no server can make one here
				kind = Foreign
			}
			if kind == ServerData && isEmpty(path) {
				kind = Records
			}
			if kind == "" {
				list(root, name)
			} else {
				all = append(all, Belonging{kind, path, sizeOf(path)})
			}
		}
	}
	list(s.account.State, "")
	list(s.account.Cache, "")
	if _, err := os.Readlink(s.account.Config); err == nil { // into the user's dotfiles
		return append(all, Belonging{Foreign, s.account.Config, 0})
	}
	list(s.account.Config, "")
	return all
}

func isEmpty(dir string) bool {
	entries, err := os.ReadDir(dir)
	return err == nil && len(entries) == 0
}

// sizeOf follows no link, and leaves out what it may not read.
func sizeOf(top string) (bytes int64) {
	_ = filepath.WalkDir(top, func(_ string, e fs.DirEntry, err error) error {
		if err == nil && e.Type().IsRegular() {
			if info, err := e.Info(); err == nil {
				bytes += info.Size()
			}
		}
		return nil
	})
	return bytes
}

// Idle returns an error that names the servers which hosts are running.
func (s *Store) Idle() error {
	if names := s.launches.RunningNames(); len(names) > 0 {
		return fmt.Errorf("these servers are running: %s; quit their hosts first", strings.Join(names, ", "))
	}
	return nil
}

// Erase deletes all belongings but the [Foreign], and of servers' data only what
// the user has been shown. The store cannot be used afterwards.
func (s *Store) Erase(shown []Belonging) error {
	if err := s.Idle(); err != nil {
		return err
	}
	if err := s.emptyKeyring(); err != nil {
		return err
	}
	var errs []error
	for _, b := range s.Belongings() {
		named := slices.ContainsFunc(shown, func(other Belonging) bool { return other.Path == b.Path && other.Kind == b.Kind })
		if b.Kind != Foreign && (b.Kind != ServerData || named) {
			errs = append(errs, trees.Remove(b.Path))
		}
	}
	folders := []string{s.account.Homes, s.principalsDir(), s.account.State, s.account.Cache, s.account.Servers(), s.account.Config}
	principals, _ := os.ReadDir(s.principalsDir()) // absent unless something was served
	for _, p := range principals {
		folders = slices.Insert(folders, 0, filepath.Join(s.principalsDir(), p.Name()))
	}
	for _, dir := range folders {
		_ = syscall.Rmdir(dir) // it stays if it holds something, or is a link of the user's
	}
	return errors.Join(errs...)
}
