// Package supervisor runs one MCP server's life: it finds the program, starts
// it in a sandbox, connects it to a host through the filter, and ends it. It
// also owns all that stockade stores.
//
// [Open] a user's [Store] first. [Store.Run] serves a host; the other methods
// are what a person does at a terminal. Any number of processes may share one
// store. Call [Init] first in main.
package supervisor

import (
	"fmt"
	"io"
	"os"
	"os/user"
	"path/filepath"
	"strconv"

	"stockade/profiles"
	"stockade/supervisor/internal/audit"
	"stockade/supervisor/internal/launches"
	"stockade/supervisor/internal/ledger"
	"stockade/supervisor/internal/relay"
	"stockade/supervisor/internal/spec"
	"stockade/supervisor/internal/streamable"
)

// A Store is one user's settings, ledger and log.
type Store struct {
	account   spec.Account
	principal string             // the user, or under serve the caller
	caller    *streamable.Caller // nil unless under serve

	ledger   *ledger.Ledger
	audit    *audit.Log
	launches launches.Dir
	stderr   *relay.Relay
}

// Options say which server to start, as a host's entry does.
type Options struct {
	Command []string
	Flags   profiles.Layer
	Dir     string   // the working folder, absolute
	Environ []string // the caller's whole environment
	Trace   bool     // for [Store.Inspect]: collect what the sandbox refuses
	// Rehearsal marks an inspection with stand-ins for what only a host knows. It
	// enrols the server, but does not count as its last start.
	Rehearsal bool
}

// Open returns the store under home, which is the account's own if empty, and
// makes its folders. Warnings and servers' stderr go to stderr.
//
// The folders follow HOME alone: hosts strip the XDG variables, and an IDE and
// a terminal must see one ledger.
func Open(home string, stderr io.Writer) (*Store, error) {
	s, err := locate(home, stderr)
	if err != nil {
		return nil, err
	}
	// All of them, now: a server could otherwise make one inside a grant.
	for _, dir := range []string{s.account.Config, s.account.Cache, filepath.Join(s.account.State, "audit")} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, fmt.Errorf("stockade needs folders of its own under HOME: %w", err)
		}
	}
	if info, err := os.Stat(s.account.State); err != nil || info.Mode().Perm() != 0o700 {
		if err := os.Chmod(s.account.State, 0o700); err != nil {
			return nil, fmt.Errorf("making stockade's state private: %w", err)
		}
	}
	s.ledger = ledger.At(s.account.State)
	return s, nil
}

// OpenToRead is [Open] for a look at an account that may never have used
// stockade. It makes nothing, and its ledger cannot be written.
func OpenToRead(home string) (*Store, error) {
	s, err := locate(home, io.Discard)
	if err == nil {
		s.ledger = ledger.ToRead(s.account.State)
	}
	return s, err
}

// locate returns a store that has all but its ledger.
func locate(home string, stderr io.Writer) (*Store, error) {
	s := &Store{account: spec.Account{Home: filepath.Clean(home), Name: strconv.Itoa(os.Getuid())}, stderr: relay.To(stderr)}
	if account, err := user.Current(); err == nil {
		s.account.Name = account.Username
		if home == "" {
			s.account.Home = filepath.Clean(account.HomeDir)
		}
	}
	if !filepath.IsAbs(s.account.Home) {
		return nil, fmt.Errorf("HOME is %q: set it to the full path of your home folder", home)
	}
	s.account.Config = filepath.Join(s.account.Home, ".config", "stockade")
	s.account.State = filepath.Join(s.account.Home, ".local", "state", "stockade")
	s.account.Cache = filepath.Join(s.account.Home, ".cache", "stockade")
	s.principal, s.account.Homes = s.account.Name, filepath.Join(s.account.State, "homes")
	s.audit = audit.At(filepath.Join(s.account.State, "audit"))
	s.launches = launches.Dir(filepath.Join(s.account.State, "launches"))
	return s, nil
}

// Home returns the user's HOME.
func (s *Store) Home() string { return s.account.Home }

// State returns the private folder of what stockade stores.
func (s *Store) State() string { return s.account.State }

// User returns the principal of every stdio server: the account's name.
func (s *Store) User() string { return s.account.Name }
