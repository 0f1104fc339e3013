package wrapping

import (
	"cmp"
	"slices"

	"stockade/cmd/stockade/internal/hostconfig"
	"stockade/profiles"
	"stockade/supervisor"
)

// proposeSecrets gives an entry that is about to be wrapped --secret in place of
// --env, for each token that is known to work so.
func (m Machine) proposeSecrets(s *Server) {
	_, grants := m.Store.ForecastSecrets(s.launch(m.Home))
	for _, grant := range grants {
		i := slices.Index(s.flags, flag{"env", grant.Name})
		if secret := (flag{"secret", grant.String()}); i >= 0 {
			s.flags[i] = secret
		} else if grant.Set { // the profile passes it on from the host's environment
			s.flags = append(s.flags, secret)
		}
	}
	s.Secrets, _ = m.Store.ForecastSecrets(s.launch(m.Home))
}

// replaceEnv does the same for an entry that is wrapped, but for the variables
// that it has had a --secret for: the user has gone back to --env on purpose.
func (m Machine) replaceEnv(s *Server, had []string) {
	if s.front == 0 {
		return
	}
	secrets, grants := m.Store.ForecastSecrets(s.asWrapped().launch(m.Home))
	argv, words := s.Entry.Argv[:s.front], map[int]string{}
	for _, grant := range slices.DeleteFunc(grants, func(g supervisor.ProposedSecret) bool { return slices.Contains(had, g.Name) }) {
		before := len(words)
		for i, word := range argv {
			if word == "--env="+grant.Name {
				words[i] = "--secret=" + grant.String()
			} else if word == "--env" && argv[i+1] == grant.Name {
				words[i], words[i+1] = "--secret", grant.String()
			}
		}
		if len(words) == before && grant.Set {
			s.note("to keep %s from it, add `--secret %s` to its entry", grant.Name, grant)
		}
	}
	if s.Secrets = secrets; len(words) == 0 {
		return
	}
	change := cmp.Or(s.change, &hostconfig.Change{Entry: s.Entry, Argv: s.Entry.Argv}).Replace(words)
	if err := change.Err(); err != nil {
		s.note("its --env cannot be changed to --secret: %v", err)
		return
	}
	s.plan(change)
	after := &Server{Entry: change.After(), Status: s.Status, Project: s.Project, front: s.front}
	s.Secrets, _ = m.Store.ForecastSecrets(after.asWrapped().launch(m.Home))
	s.note("it has held the real token until now, so consider making a new one")
}

// asWrapped returns a copy that has the flags in its entry.
func (s *Server) asWrapped() *Server {
	wrapped := *s
	for _, word := range profiles.Vocabulary() {
		for _, value := range s.settings(word.Name) {
			if word.Arg != "" { // no switch bears on secrets
				wrapped.flags = append(wrapped.flags, flag{word.Name, value})
			}
		}
	}
	return &wrapped
}

// recordSecrets notes which variables have a --secret in an entry that has just been written.
func (m Machine) recordSecrets(s, now *Server) error {
	if !now.Wrapped() || !profiles.ValidName(now.Name) {
		return nil
	}
	settings, _ := profiles.Merge(profiles.Layer{Set: map[string][]string{"secret": now.settings("secret")}}) // a start reports a bad one
	if len(settings.Secrets) == 0 {
		return nil
	}
	records, err := m.records()
	if err != nil {
		return err
	}
	r, known := records[now.Name]
	if !known {
		r = record{Version: recordVersion, File: realPath(s.File), Project: s.Project, Key: s.Key}
	}
	for _, grant := range settings.Secrets {
		if !slices.Contains(r.Secrets, grant.Name) {
			r.Secrets = append(r.Secrets, grant.Name)
		}
	}
	return m.writeRecord(now.Name, r)
}
