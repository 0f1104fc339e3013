// Package launches remembers how each server was last started, and which are
// running now. It lies outside the ledger because every start writes it, and
// nothing in it is worth waiting for the disk.
package launches

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"stockade/internal/files"
	"stockade/profiles"
	"stockade/sandbox"
	"stockade/supervisor/internal/fetch"
	"stockade/supervisor/internal/floor"
)

const version = 1

// A Launch is one start of a server. What looks like a secret is masked.
type Launch struct {
	Version int       `json:"version"`
	Name    string    `json:"name"`
	Time    time.Time `json:"time"`
	Started time.Time `json:"started,omitzero"` // when a server of this name last ran, which a refused or sleeping launch has not
	PID     int       `json:"pid"`
	Hosted  bool      `json:"hosted"` // started for a host, not for a look

	Program string              `json:"program,omitempty"`
	Package *fetch.Package      `json:"package,omitempty"`
	Facts   floor.Program       `json:"facts,omitzero"` // what the floor went by
	Command []string            `json:"command"`
	Dir     string              `json:"dir"`
	Flags   map[string][]string `json:"flags,omitempty"`
	// Run holds the settings that its `docker run` line stands for.
	Run map[string][]string `json:"run,omitempty"`
	// Named are the paths that it could read because its command names them.
	Named []string `json:"named,omitempty"`
	// Passed names the variables that it got from the caller's environment.
	Passed  []string `json:"passed,omitempty"`
	Secrets []Secret `json:"secrets,omitzero"`
	// Profile is what its profile came to, given these arguments and variables.
	ProfileChoice string              `json:"profile_choice,omitempty"`
	ProfileSource string              `json:"profile_source,omitempty"`
	Profile       map[string][]string `json:"profile,omitempty"`
	Implied       map[string][]string `json:"implied,omitempty"` // no longer written: labels follow from the grants

	Sandbox  *sandbox.Report `json:"sandbox,omitempty"`
	Warnings []string        `json:"warnings,omitempty"`
	Problem  string          `json:"problem,omitempty"` // why it did not start, or how it failed
	Life
}

// A Secret is a credential that a server was started with.
type Secret struct {
	Name     string   `json:"name"`
	Readable bool     `json:"readable"`        // or else the server has a placeholder
	Hosts    []string `json:"hosts,omitempty"` // where that works
}

// The states of a live supervisor's server. One of the first release records none.
const (
	Sleeping = "sleeping"
	Running  = "running"
	Failed   = "failed"
)

// A Life is how a live supervisor's server has fared.
type Life struct {
	State    string `json:"state,omitempty"`
	Restarts int    `json:"restarts,omitempty"`
	Cause    string `json:"cause,omitempty"` // of its latest end
	// NeedsLogin is set if a login would cure the launch's Problem.
	NeedsLogin bool `json:"needs_login,omitempty"`
	// Order is the latest order to restart that it has dealt with, and Refused why that failed.
	Order   string `json:"order,omitempty"`
	Refused string `json:"refused,omitempty"`
}

// A Dir holds NAME.json for each server's last launch, and running/ with one
// locked file for each live supervisor.
type Dir string

func (d Dir) running() string         { return filepath.Join(string(d), "running") }
func (d Dir) last(name string) string { return filepath.Join(string(d), name+".json") }

func (d Dir) order(name string) string { return filepath.Join(string(d), name+".restart") }

// Record stores a launch and, given a listing, shows it there as running.
// A look does not replace what a host started.
func (d Dir) Record(l Launch, listing *Listing) error {
	last, _ := d.Last(l.Name)
	if !l.Hosted && last.Hosted {
		return nil
	}
	l.inherit(last)
	if err := os.MkdirAll(d.running(), 0o700); err != nil {
		return err
	}
	d.Running("") // for its sweep
	draft, err := os.CreateTemp(d.running(), ".*")
	if err != nil {
		return err
	}
	l.Version = version
	if err := errors.Join(json.NewEncoder(draft).Encode(l), draft.Close()); err != nil {
		return err
	}
	if listing != nil && l.Hosted && (l.Problem == "" || l.State != "") {
		err = listing.replace(l.Name, draft.Name())
	}
	return errors.Join(err, os.Rename(draft.Name(), d.last(l.Name)))
}

// inherit keeps the evidence of what last ran, and when, through a refusal or another supervisor's update.
func (l *Launch) inherit(last Launch) {
	if last.Started.IsZero() && last.Sandbox != nil && last.State == "" { // of the first release
		last.Started = last.Time
	}
	if last.Started.After(l.Started) {
		l.Started = last.Started
	}
	if l.Package == nil && l.Sandbox == nil && l.Program == last.Program {
		l.Package = last.Package
	}
}

// Last returns a server's latest launch. One that a crash left unreadable is none.
func (d Dir) Last(name string) (l Launch, found bool) {
	raw, err := os.ReadFile(d.last(name))
	if err != nil || json.Unmarshal(raw, &l) != nil {
		return Launch{}, false
	}
	return l, true
}

// Order returns the id of the latest order to restart a server, or "".
func (d Dir) Order(name string) string {
	id, _ := os.ReadFile(d.order(name)) // absent until the first
	return string(id)
}

// NewOrder tells a server's supervisors to restart it.
func (d Dir) NewOrder(name string) (id string, err error) {
	id = rand.Text()
	return id, files.Replace(d.order(name), []byte(id), 0o600)
}

// Names lists the servers that have been started.
func (d Dir) Names() (names []string) {
	entries, _ := os.ReadDir(string(d)) // absent until the first start
	for _, e := range entries {
		if name, ok := strings.CutSuffix(e.Name(), ".json"); ok && profiles.ValidName(name) {
			names = append(names, name)
		}
	}
	return names
}

// Forget drops a server's last launch.
func (d Dir) Forget(name string) error {
	if err := os.Remove(d.last(name)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
