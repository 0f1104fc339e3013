package main

import (
	"cmp"
	"slices"
	"strings"

	"stockade/cmd/stockade/internal/wrapping"
	"stockade/profiles"
)

// askProfiles proposes built-in profiles, and reports whether a server is to be tried again with one.
func (e *editing) askProfiles() (again bool) {
	for _, s := range e.survey.Servers {
		if s.Need == nil || s.Need.Profile == "" {
			continue
		}
		e.out.say("", "%s (%s) has a built-in profile, %s, with which it %s.", e.out.paint(bold, "%s", cmp.Or(s.Name, s.Key)), s.Entry.File.Host.Name,
			s.Need.Profile, strings.TrimSuffix(profiles.Summary(s.Need.Profile), "."))
		answer, answered := e.out.choose("Use it?", []string{"yes", "no"})
		if !answered {
			break
		}
		if answer == "no" {
			s.Need.Profile = ""
		} else if err := e.survey.UseProfile(s); err != nil {
			e.err.errorf("%s was granted nothing: %v", s.Key, err)
		} else {
			again = true
		}
		e.out.printf("\n")
	}
	return again
}

// askProjects asks what each server may do in the project, where that is open.
func (e *editing) askProjects() {
	for _, s := range e.survey.Planned() {
		n := s.Need
		if n == nil || n.Folder == "" && !n.Workspace {
			continue
		}
		where := "the open project"
		if n.Folder != "." && !n.Workspace {
			where = tilde(n.Folder)
		}
		e.out.say("", "%s (%s) %s.", e.out.paint(bold, "%s", s.Name), s.Entry.File.Host.Name, map[wrapping.Access]string{
			wrapping.None: "does not seem to work on your files", wrapping.Read: "has tools that read files", wrapping.Write: "has tools that change files or run commands",
		}[n.Likely])
		choices := []string{string(n.Likely)}
		for _, access := range []wrapping.Access{n.Has, wrapping.Read, wrapping.Write} {
			if !slices.Contains(choices, string(access)) {
				choices = append(choices, string(access))
			}
		}
		answer, answered := e.out.choose(sprintf("Its access to %s?", where), choices)
		if !answered {
			return
		}
		if err := e.survey.Grant(s, wrapping.Access(answer)); err != nil {
			e.err.errorf("%s was granted nothing: %v", s.Name, err)
		}
		e.out.printf("\n")
	}
}

// showLacking lists the servers that probably need a grant which nobody has given.
func showLacking(t *terminal, servers []*wrapping.Server) {
	servers = slices.DeleteFunc(slices.Clone(servers), func(s *wrapping.Server) bool { return !s.Need.Lacking() })
	if len(servers) == 0 {
		return
	}
	t.printf("\n")
	t.say("", "%s To grant it:", t.paint(yellow, "%s will probably need your project.", count(len(servers), "server")))
	for _, s := range servers {
		t.printf("  %s\n", s.Need.Command)
	}
	if slices.ContainsFunc(servers, func(s *wrapping.Server) bool { return !s.Wrapped() }) {
		t.printf("Then wrap again.\n")
	}
	if slices.ContainsFunc(servers, func(s *wrapping.Server) bool { return s.Need.AsksFolder }) {
		t.say("", "Put the project's path for FOLDER: that server's host may start it elsewhere.")
	}
}
