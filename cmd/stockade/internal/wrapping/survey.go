// Package wrapping puts the servers of host configs behind `stockade run`, and
// takes them out again. [Machine.Survey] says how each entry stands, the
// survey's PlanWrap or PlanUnwrap chooses the changes, and Write makes them.
package wrapping

import (
	"os"
	"path/filepath"
	"slices"

	"stockade/cmd/stockade/internal/hostconfig"
	"stockade/internal/files"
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
	File     string              `json:"file"`
	Host     string              `json:"host"` // empty if unknown
	Key      string              `json:"entry"`
	Project  string              `json:"project,omitempty"`
	Plugin   string              `json:"plugin,omitempty"`
	Stdio    bool                `json:"stdio"`
	Disabled bool                `json:"disabled"`
	Status   Status              `json:"status"`
	Reason   string              `json:"reason,omitempty"`
	Fix      string              `json:"fix,omitempty"`
	Name     string              `json:"name,omitempty"`
	Scope    string              `json:"scope,omitempty"`
	Before   []string            `json:"before,omitempty"` // its command line, where that is to change
	After    []string            `json:"after,omitempty"`
	Notes    []string            `json:"notes,omitempty"`
	Stderr   []string            `json:"stderr,omitempty"`  // its last words, if it did not start
	Secrets  []supervisor.Secret `json:"secrets,omitempty"` // once it is as planned
	Trial    *Trial              `json:"enrolment,omitempty"`
	Need     *Need               `json:"project_access,omitempty"`

	Entry *hostconfig.Entry `json:"-"`

	id          entryID
	front       int    // how many words of its command line are stockade's
	flags       []flag // that a planned wrap gives to run
	change      *hostconfig.Change
	notToEdit   bool // it was found, but is not this command's to edit
	sandboxable bool // it is a container that stockade can run itself
	tried       bool // with its present settings
}

// An entryID tells an entry from every other, from one day to the next.
type entryID struct{ realFile, project, key string }

// A Fault is a file that could not be read or written, and is as it was.
type Fault struct {
	File  string `json:"file"`
	Error string `json:"error"`

	notToEdit bool // as of a [Server]
}

// A Survey is the entries of some files, in order.
type Survey struct {
	Servers []*Server `json:"servers"`
	Faults  []Fault   `json:"faults"`

	machine Machine
	files   []*hostconfig.File
	remote  bool // entries that are URLs count too
}

// Survey reads these files. With none, it reads all that the hosts start servers from.
func (m Machine) Survey(paths ...string) *Survey { return m.survey(len(paths) == 0, paths) }

func (m Machine) survey(all bool, paths []string) *Survey {
	s := &Survey{Servers: []*Server{}, Faults: []Fault{}, machine: m}
	named, seen := map[string]bool{}, map[string]bool{}
	for _, path := range paths {
		named[realPath(path)] = true
	}
	for _, file := range hostconfig.Discover(m.Env) {
		real := realPath(file.Path)
		id := real
		if file.Plugin != nil && file.Discovered { // a marketplace's list is the file of many
			id += "\x00" + file.Plugin.ID()
		}
		if !seen[id] && (all || named[real] && file.Plugin != nil) {
			seen[id], seen[real] = true, true
			s.add(file, named[real])
		}
	}
	for _, path := range paths {
		if real := realPath(path); !seen[real] {
			seen[real] = true
			s.add(hostconfig.Open(path, m.Env), true)
		}
	}
	return s
}

func (s *Survey) add(file hostconfig.Found, named bool) {
	notToEdit := !named && (!file.Discovered || file.Plugin != nil)
	if file.Err != nil {
		s.Faults = append(s.Faults, Fault{file.Path, file.Err.Error(), notToEdit})
		return
	}
	s.files = append(s.files, file.File)
	real := realPath(file.Path)
	for _, e := range file.Entries {
		server := s.machine.judge(e)
		if e.Shadowed && !server.Wrapped() {
			continue
		}
		server.id, server.notToEdit = entryID{real, e.Project, e.Key}, notToEdit || !named && e.Managed && !server.Wrapped()
		if notToEdit && (server.Status == Unwrapped || server.Status == Moved) {
			server.Fix = "Others may share its file, so that is edited only when named: `" + supervisor.CommandLine("stockade", "wrap", file.Path) + "`"
		}
		s.Servers = append(s.Servers, server)
	}
}

// Unfinished reports whether wrap has had to leave an entry that it was to edit.
func (s *Survey) Unfinished() bool {
	return slices.ContainsFunc(s.Servers, func(s *Server) bool { return !s.notToEdit && (s.Status == Unwrappable || s.Status == Moved) })
}

// Failed reports whether a file that was to be edited could not be.
func (s *Survey) Failed() bool {
	return slices.ContainsFunc(s.Faults, func(f Fault) bool { return !f.notToEdit })
}

// Known reads all that the hosts start servers from, every other file that was ever
// wrapped, and more. An entry that is not wrapped has the name that wrap last gave it, if any.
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
	s := m.survey(true, slices.Concat(others, more))
	for _, server := range s.Servers {
		if !server.Wrapped() {
			server.Name = names[server.id]
		}
	}
	if err != nil {
		s.Faults = append(s.Faults, Fault{File: m.recordDir(), Error: err.Error()})
	}
	return s
}

func realPath(path string) string {
	path, _ = filepath.Abs(path) // Open reports a working folder that is gone
	return files.Real(path)
}

// Exposed counts the stdio entries that no sandbox of ours confines, and any remote ones that are included and not filtered.
func (s *Survey) Exposed() int {
	n := 0
	for _, server := range s.Servers {
		if (server.Stdio || s.remote && server.Entry.Kind == hostconfig.Remote) && server.Status != Protected {
			n++
		}
	}
	return n
}

// Files returns the files of its entries and of its faults.
func (s *Survey) Files() (paths []string) {
	for _, server := range s.Servers {
		paths = append(paths, server.File)
	}
	for _, fault := range s.Faults {
		paths = append(paths, fault.File)
	}
	return paths
}
