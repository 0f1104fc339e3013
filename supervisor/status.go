package supervisor

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"stockade/interpose"
	"stockade/profiles"
	"stockade/sandbox"
	"stockade/supervisor/internal/fetch/trees"
	"stockade/supervisor/internal/launches"
	"stockade/supervisor/internal/ledger"
)

// FromFlags is the source of the settings on a server's command line.
const FromFlags = "flags"

// A Status is where one server stands. docs/json.md describes each member.
type Status struct {
	Name     string   `json:"name"`
	Program  string   `json:"program"`
	Package  *Package `json:"package,omitempty"` // of its last start
	Login    *Login   `json:"login,omitempty"`
	Enrolled bool     `json:"enrolled"`
	Running  bool     `json:"running"`
	// State is stopped or, while a supervisor is Running, running, sleeping or failed.
	State     string    `json:"state"`
	Restarts  int       `json:"restarts"`
	LastCause string    `json:"last_cause,omitempty"`
	PIDs      []int     `json:"pids"`
	LastStart time.Time `json:"last_start,omitzero"`
	// Sandbox is the weakest among its running copies, or else its last.
	Sandbox   *sandbox.Report `json:"sandbox"`
	Sandboxed bool            `json:"sandboxed"`
	Attention bool            `json:"attention"`
	Problems  []string        `json:"problems"`
	Warnings  []string        `json:"warnings"` // of its last start

	// Dependencies are all the packages of its locked tree, and of any other that it still runs from.
	Dependencies []trees.Dependency `json:"dependencies,omitempty"`

	Pinned   map[interpose.Kind]int `json:"pinned"`
	Pending  []Item                 `json:"pending"` // without their bodies
	Yielded  []Yield                `json:"yielded"`
	Consents []interpose.Consent    `json:"consents"`
	Blocked  []Block                `json:"blocked"`
	Paths    []PathNote             `json:"paths"`
	Alerts   []Alert                `json:"alerts"`
	Secrets  []Secret               `json:"secrets"`  // of its last start
	Settings Settings               `json:"settings"` // for its next start
}

// Lack words what a sandbox goes without, as in "no memory or cpu limit".
func (g Gap) Lack() string {
	noun := " limit"
	for _, layer := range g.Layers {
		if !isLimit(layer) {
			noun = " layer"
		}
	}
	return "no " + strings.Join(g.Layers, " or ") + noun
}

// A Yield is a tool name that a review gave to another server.
type Yield = ledger.Yield

// Settings maps each setting that has a value, spelled as in a file, to its
// values and their sources. Variables are named without their values.
type Settings map[string][]profiles.Value

func shown(settings profiles.Settings) Settings {
	out := Settings{}
	for _, word := range profiles.Vocabulary() {
		key := strings.ReplaceAll(word.Name, "-", "_")
		for _, v := range settings.Values(word.Name) {
			if v.Text = withoutValue(word.Name, v.Text); word.Name == "sampling-endpoint" {
				v.Text = profiles.Mask([]string{v.Text})[0]
			}
			out[key] = append(out[key], v)
		}
	}
	return out
}

// Names lists the servers that have been started or have a settings file.
func (s *Store) Names() ([]string, error) {
	names, err := s.ledger.Names()
	entries, _ := os.ReadDir(s.account.Servers()) // absent until the first grant
	for _, f := range entries {
		if name, ok := strings.CutSuffix(f.Name(), ".toml"); ok && profiles.ValidName(name) {
			names = append(names, name)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(append(names, s.launches.Names()...)))), err
}

func (s *Store) mustKnow(name string) error {
	names, err := s.Names()
	if err != nil || slices.Contains(names, name) {
		return err
	}
	if near := profiles.Suggest(name, names); near != "" {
		return fmt.Errorf("there is no server %q; did you mean %s?", name, near)
	}
	return fmt.Errorf("there is no server %q; `stockade status` lists those that have been started", name)
}

// Status fails only for an unknown name: what else is wrong is among the Problems.
func (s *Store) Status(name string) (Status, error) {
	if err := s.mustKnow(name); err != nil {
		return Status{}, err
	}
	return s.status(s.foreseen(name, nil)), nil
}

func (s *Store) status(n next) Status {
	name, last, entry := n.inputs.Name, n.last, n.entry
	st := Status{Name: name, State: "stopped", Program: last.Program, Package: last.Package, LastStart: cmp.Or(last.Started, last.Time), Sandbox: last.Sandbox, PIDs: []int{}, Problems: []string{}}
	running := s.launches.Running(name)
	st.Dependencies = s.dependenciesOf(name, last, running)
	for i, live := range running {
		st.Running, st.PIDs = true, append(st.PIDs, live.PID)
		st.Restarts, st.LastCause = st.Restarts+live.Restarts, cmp.Or(live.Cause, st.LastCause)
		if states := []string{launches.Sleeping, launches.Running, launches.Failed}; slices.Index(states, cmp.Or(live.State, launches.Running)) > slices.Index(states, st.State) {
			st.State = cmp.Or(live.State, launches.Running)
		}
		if i == 0 || len(live.Sandbox.Unenforced()) > len(st.Sandbox.Unenforced()) {
			st.Sandbox = live.Sandbox
		}
	}
	st.Sandboxed = st.Sandbox != nil && st.Sandbox.Backend != sandbox.None && st.Sandbox.Backend != RemoteBackend
	if last.Problem != "" {
		st.Problems = append(st.Problems, last.Problem)
	}
	if err := cmp.Or(n.invalid, n.spec.Refusal()); err != nil && !strings.Contains(last.Problem, err.Error()) {
		st.Problems = append(st.Problems, "it will not start: "+err.Error())
	}
	if n.unread != nil {
		st.Problems = append(st.Problems, n.unread.Error())
	}
	var unread error
	if st.Login, unread = s.shownLogin(name, last.Program); unread != nil {
		st.Problems = append(st.Problems, unread.Error())
	}
	if st.Enrolled = !entry.Enrolled.IsZero(); st.Enrolled {
		st.Program = entry.Program
	}
	st.Settings, st.Blocked, st.Paths = shown(n.spec.Settings), blocksOf(n.spec, entry.Blocks), s.pathsOf(n)
	st.Warnings, st.Alerts = append([]string{}, last.Warnings...), alertsOf(entry)
	st.Secrets = secretsOf(last)
	st.Consents = append([]interpose.Consent{}, entry.Consents...)
	st.Pinned, st.Yielded, st.Pending = entry.Pinned, append([]Yield{}, entry.Yielded...), []Item{}
	for _, item := range approvable(n.spec, entry.Pending) {
		item.Body, item.Approved = nil, nil
		st.Pending = append(st.Pending, item)
	}
	st.Attention = len(st.Problems)+len(st.Pending)+len(st.Alerts) > 0 ||
		slices.ContainsFunc(st.Blocked, func(b Block) bool { return !b.Ignored }) || slices.ContainsFunc(st.Paths, func(n PathNote) bool { return !n.Ignored })
	return st
}
