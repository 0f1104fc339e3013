package wrapping

import (
	"os"
	"slices"
	"strings"

	"stockade/cmd/stockade/internal/hostconfig"
	"stockade/profiles"
	"stockade/supervisor"
)

// launch returns how the host will start an entry that is about to be wrapped.
// That is a rehearsal if it rests on a project or a value that only the host
// knows. For an entry that serves any project, an empty folder stands in.
func (s *Server) launch(standIn string) supervisor.Options {
	var opts supervisor.Options
	e, project, guessed := s.Entry, s.Project, false
	if e.Kind == hostconfig.Remote {
		e = s.change.After()
	}
	if !isDir(project) {
		project, guessed = standIn, s.Project != "" || usesProject(e)
	}
	expand := func(text string) string {
		text = e.File.Expand(text, project)
		guessed = guessed || strings.Contains(text, hostconfig.Unknown)
		return text
	}
	opts.Flags = profiles.Layer{Source: supervisor.FromFlags, Set: map[string][]string{}}
	for _, f := range s.flags {
		opts.Flags.Set[f.name] = append(opts.Flags.Set[f.name], expand(f.value))
	}
	opts.Command = s.command(expand)
	variables, err := variablesOf(e)
	opts.Environ, guessed = os.Environ(), guessed || err != nil
	for _, v := range variables {
		if !v.Inherited {
			opts.Environ = append(opts.Environ, v.Name+"="+expand(v.Value))
		} else if _, set := os.LookupEnv(v.Name); !set {
			guessed = true
		}
	}
	opts.Dir = within(project, expand(e.Dir))
	opts.Rehearsal = guessed
	return opts
}

// Configured returns the command and the variables in the entry that has this
// name, as far as they can be told from here. They hold the secrets that stockade
// does not store. Both are empty if there is no such entry.
func (m Machine) Configured(name string) (command, variables []string) {
	survey := m.Known()
	i := slices.IndexFunc(survey.Servers, func(s *Server) bool { return s.Name == name && s.Entry.Fault == nil })
	if i < 0 {
		return nil, nil
	}
	s := survey.Servers[i]
	entry := s.Entry
	if command = s.command(entry.Expand); entry.Kind == hostconfig.Remote {
		entry = entry.Localize(nil).After()
	}
	all, _ := variablesOf(entry) // the caller warns of each variable that it lacks
	for _, v := range all {
		if value := s.Entry.Expand(v.Value); !v.Inherited && !strings.Contains(value, hostconfig.Unknown) {
			variables = append(variables, v.Name+"="+value)
		}
	}
	if strings.Contains(strings.Join(command, " "), hostconfig.Unknown) {
		command = nil
	}
	return command, variables
}

const openProject = "(the open project)"

// scrubber masks a launch's secrets in a text, which may quote a server that
// quotes them, and words the folder that stood in for a project.
func scrubber(opts supervisor.Options, standIn string) *strings.Replacer {
	pairs := []string{standIn, openProject}
	for _, secret := range profiles.SecretsIn(slices.Concat(opts.Command, opts.Environ)) { // longest first
		if len(secret) >= 4 {
			pairs = append(pairs, secret, profiles.Masked)
		}
	}
	return strings.NewReplacer(pairs...)
}
