// Package wrapping puts the servers of host configs behind `stockade run`, and
// takes them out again. [Machine.Survey] says how each entry stands, the
// survey's PlanWrap or PlanUnwrap chooses the changes, and Write makes them.
package wrapping

import (
	"os"
	"path/filepath"
	"slices"

	"stockade/cmd/stockade/internal/hostconfig"
	"stockade/supervisor"
)

// A Machine is what wrapping needs to know of its surroundings.
type Machine struct {
	hostconfig.Env
	Self  string // the absolute path of stockade
	Store *supervisor.Store
}

// A Server is an entry as the user is shown it. It holds no secret.
type Server struct {
	File     string   `json:"file"`
	Host     string   `json:"host"` // empty if unknown
	Key      string   `json:"entry"`
	Project  string   `json:"project,omitempty"`
	Stdio    bool     `json:"stdio"`
	Disabled bool     `json:"disabled"`
	Status   Status   `json:"status"`
	Reason   string   `json:"reason,omitempty"`
	Fix      string   `json:"fix,omitempty"`
	Name     string   `json:"name,omitempty"`
	Scope    string   `json:"scope,omitempty"`
	Before   []string `json:"before,omitempty"` // its command line, where that is to change
	After    []string `json:"after,omitempty"`
	Notes    []string `json:"notes,omitempty"`
	Stderr   []string `json:"stderr,omitempty"` // its last words, if it did not start
	Trial    *Trial   `json:"enrolment,omitempty"`
	Need     *Need    `json:"project_access,omitempty"`

	Entry *hostconfig.Entry `json:"-"`

	id     entryID
	front  int    // how many words of its command line are stockade's
	flags  []flag // that a planned wrap gives to run
	change *hostconfig.Change
	tried  bool // with its present settings
}

// An entryID tells an entry from every other, from one day to the next.
type entryID struct{ realFile, project, key string }

// A Fault is a file that could not be read or written, and is as it was.
type Fault struct {
	File  string `json:"file"`
	Error string `json:"error"`
}

// A Survey is the entries of some files, in order.
type Survey struct {
	Servers []*Server `json:"servers"`
	Faults  []Fault   `json:"faults"`

	machine Machine
	files   []*hostconfig.File
}

// Survey reads these files. With none, it reads the user's own configs.
func (m Machine) Survey(paths ...string) *Survey {
	if len(paths) == 0 {
		paths = hostconfig.Discover(m.Env)
	}
	s := &Survey{Servers: []*Server{}, Faults: []Fault{}, machine: m}
	seen := map[string]bool{}
	for _, path := range paths {
		real := realPath(path)
		if seen[real] {
			continue
		}
		seen[real] = true
		file, err := hostconfig.Open(path, m.Env)
		if err != nil {
			s.Faults = append(s.Faults, Fault{path, err.Error()})
			continue
		}
		s.files = append(s.files, file)
		for _, e := range file.Entries {
			server := m.judge(e)
			server.id = entryID{real, e.Project, e.Key}
			s.Servers = append(s.Servers, server)
		}
	}
	return s
}

// Known reads the user's own configs, every other that was ever wrapped, and more. An
// entry that is not wrapped has the name that wrap last gave it, if any.
func (m Machine) Known(more ...string) *Survey {
	records, err := m.records()
	names := map[entryID]string{}
	var others []string
	for name, r := range records {
		if _, err := os.Stat(r.File); err == nil {
			others, names[r.id()] = append(others, r.File), name
		}
	}
	slices.Sort(others)
	s := m.Survey(slices.Concat(hostconfig.Discover(m.Env), others, more)...)
	for _, server := range s.Servers {
		if !server.Wrapped() {
			server.Name = names[server.id]
		}
	}
	if err != nil {
		s.Faults = append(s.Faults, Fault{m.recordDir(), err.Error()})
	}
	return s
}

func realPath(path string) string {
	path, _ = filepath.Abs(path) // Open reports a working folder that is gone
	if real, err := filepath.EvalSymlinks(path); err == nil {
		return real
	}
	return path
}

// Exposed counts the stdio entries that no sandbox of ours confines.
func (s *Survey) Exposed() int {
	n := 0
	for _, server := range s.Servers {
		if server.Stdio && server.Status != Protected {
			n++
		}
	}
	return n
}
