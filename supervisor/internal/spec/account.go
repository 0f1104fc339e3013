package spec

import (
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"sync"

	"stockade/internal/files"
)

// An Account is a user, and the folders that stockade keeps for them.
type Account struct {
	Name                       string
	Home, Config, State, Cache string
	Homes                      string // holds the private HOMEs
}

// ConfigFile has the settings for every server.
func (a Account) ConfigFile() string { return filepath.Join(a.Config, "config.toml") }

// Servers is the folder of each server's own settings.
func (a Account) Servers() string { return filepath.Join(a.Config, "servers") }

// ServerFile has one server's own settings.
func (a Account) ServerFile(name string) string { return filepath.Join(a.Servers(), name+".toml") }

// PrivateHome is the folder that a server sees as HOME.
func (a Account) PrivateHome(name string) string { return filepath.Join(a.Homes, name) }

// Sandboxes is [sandbox.Plan.RuntimeDir].
func (a Account) Sandboxes() string { return filepath.Join(a.State, "sandboxes") }

// History is [sandbox.Plan.HistoryDir].
func (a Account) History() string { return filepath.Join(a.State, "written") }

// Own lists what no grant may reach: our folders, settings and keys that link out
// to a dotfiles folder and, where it lies in a writable grant, our binary.
func (a Account) Own(writable []string) []string {
	own := []string{a.Config, a.State, a.Cache}
	for _, folder := range []string{".", "servers", "policy.d", "keys", "keys/revoked", "manifests"} {
		dir := filepath.Join(a.Config, folder)
		entries, _ := os.ReadDir(dir) // each is absent until it is needed
		for _, e := range entries {
			if path := filepath.Join(dir, e.Name()); e.Type() == fs.ModeSymlink && files.Real(path) != path {
				own = append(own, files.Real(path))
			}
		}
	}
	binary, _ := os.Executable() // empty if it is gone, which no grant holds
	if slices.ContainsFunc(writable, func(dir string) bool { return files.Within(binary, dir) }) {
		own = append(own, binary)
	}
	return own
}

// accountHome is not os/user's Current, which can fall back on HOME.
var accountHome = sync.OnceValue(func() string {
	if account, err := user.LookupId(strconv.Itoa(os.Getuid())); err == nil && filepath.IsAbs(account.HomeDir) {
		return filepath.Clean(account.HomeDir)
	}
	return ""
})
