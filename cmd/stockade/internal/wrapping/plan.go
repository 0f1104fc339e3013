package wrapping

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"stockade/cmd/stockade/internal/hostconfig"
	"stockade/profiles"
	"stockade/supervisor"
)

// A flag is one setting of run, with a value in the host's syntax.
type flag struct{ name, value string }

// PlanWrap chooses a change for each entry that is not wrapped, or whose
// stockade has moved. It gives none of the known names, and writes nothing.
func (s *Survey) PlanWrap(known []string) error {
	names, err := s.newNamer(known)
	if err != nil {
		return err
	}
	records, err := s.machine.records()
	if err != nil {
		return err
	}
	for _, server := range s.Servers {
		if server.notToEdit {
			continue
		}
		switch server.takeImage(); server.Status {
		case Moved:
			server.plan(server.Entry.Repoint(s.machine.Self))
		case Protected, FilterOnly:
			if s.machine.imageLine(server) == nil { // whose own flags pass its variables
				if server.noteUnpassed(); s.machine.outdated(server) {
					server.plan(server.Entry.Repoint(s.machine.Self))
				}
			}
			s.machine.replaceEnv(server, records[server.Name].Secrets)
		case Unwrapped:
			server.Name, server.Scope = names.choose(server), scopeOf(server.Entry)
			server.flags = []flag{{"name", server.Name}, {"scope", server.Scope}}
			if server.Entry.File.Host.Qualifies {
				server.flags = append(server.flags, flag{"collisions", "host"})
			}
			if server.Stdio {
				s.machine.propose(server)
				s.machine.proposeSecrets(server)
				if s.machine.Store.SuitsLazy(server.launch(s.machine.Home)) {
					server.add("start", string(profiles.StartLazy))
				}
			}
			server.planWrap(s.machine.Self)
		}
	}
	return nil
}

// GoesLazy reports whether the plan gives the entry a lazy start.
func (s *Server) GoesLazy() bool {
	return slices.Contains(s.flags, flag{"start", string(profiles.StartLazy)})
}

func (s *Server) planWrap(self string) {
	front := []string{self, "run"}
	for _, f := range s.flags {
		front = append(front, "--"+f.name, f.value)
	}
	if s.Stdio {
		s.plan(s.Entry.Prefix(append(front, "--")))
	} else {
		s.plan(s.Entry.Localize(front))
	}
}

func (s *Server) plan(change hostconfig.Change) {
	if err := change.Err(); err != nil && change.Kind != "" {
		s.skip(err.Error())
		return
	} else if err != nil {
		s.skip("its command line cannot be edited: " + err.Error())
		return
	}
	s.change = &change
	s.Before, s.After = mask(s.Entry.Argv), mask(change.Argv)
	switch change.Kind {
	case hostconfig.Stdio:
		s.Before = mask(supervisor.RemoteCommand(s.Entry.URL))[1:]
	case hostconfig.Remote:
		s.After = mask(supervisor.RemoteCommand(s.setting("url")))[1:]
	}
}

// fallback finds the default in ${NAME:-default}, which may be the secret itself.
var fallback = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(\$\{\w+:-)[^}/~][^}]*`) })

func mask(argv []string) []string {
	masked := profiles.Mask(argv)
	if supervisor.IsRemote(argv) || len(argv) > 1 && argv[1] == "run" {
		maskRemote(argv, masked)
	}
	for i, word := range masked {
		masked[i] = fallback().ReplaceAllString(word, "${1}"+profiles.Masked)
	}
	return masked
}

// skip leaves the entry as it is, for a reason that the user is told.
func (s *Server) skip(reason string) {
	if s.Status == Unwrapped {
		s.Status, s.Name, s.Scope = Unwrappable, "", ""
	}
	s.Reason, s.change, s.flags, s.Before, s.After, s.Secrets = reason, nil, nil, nil, nil, nil
}

// noteUnpassed points out a variable that an entry gained after it was wrapped.
// It is not added: the user may have taken the flag out on purpose.
func (s *Server) noteUnpassed() {
	passed := append(s.settings("env"), s.settings("secret")...)
	if s.front == 0 && s.setting("url") != "" { // stockade itself reads its variables
		return
	}
	for _, v := range s.Entry.Variables {
		if !slices.ContainsFunc(passed, func(p string) bool { return strings.HasPrefix(p+"=", v.Name+"=") }) {
			s.note("its entry sets %s but has no `--env %[1]s`, so the server may not get it", v.Name)
		}
	}
}

func (s *Server) note(format string, args ...any) {
	s.Notes = append(s.Notes, fmt.Sprintf(format, args...))
}

// PlanUnwrap chooses a change for each wrapped entry, and drops the others from
// the survey. It writes nothing.
func (s *Survey) PlanUnwrap() error {
	records, err := s.machine.records()
	if err != nil {
		return err
	}
	s.Servers = slices.DeleteFunc(s.Servers, func(server *Server) bool { return !server.Wrapped() || server.notToEdit })
	s.Faults = slices.DeleteFunc(s.Faults, func(f Fault) bool { return f.notToEdit })
	for _, server := range s.Servers {
		if was := records[server.Name].spellingFor(server); server.front == 0 && server.setting("url") != "" {
			server.plan(server.Entry.Delocalize(server.settings("header-env"), was))
		} else if server.front == 0 || server.front == len(server.Entry.Argv) {
			server.skip("it has no command after a `--`: edit it by hand")
		} else {
			server.plan(server.Entry.Strip(server.front, was))
		}
	}
	return nil
}

// WrappedElsewhere returns the files beyond the user's own configs that wrap
// has edited, and that still have a wrapped entry.
func (s *Survey) WrappedElsewhere() []string {
	var files []string
	for _, server := range s.machine.Known().Servers {
		if server.Wrapped() && !server.notToEdit && (!server.Entry.File.Discovered || server.Plugin != "") {
			files = append(files, server.File)
		}
	}
	return slices.Compact(files)
}

// Planned returns the entries that are to change.
func (s *Survey) Planned() []*Server {
	return slices.DeleteFunc(slices.Clone(s.Servers), func(server *Server) bool { return server.change == nil })
}
