package report

import (
	"slices"
	"strings"

	"stockade/cmd/stockade/internal/wrapping"
	"stockade/interpose"
	"stockade/profiles"
	"stockade/supervisor"
)

// A server is a row of the report, with all that was read about it.
type server struct {
	Server
	entry *wrapping.Server    // nil if no config has it
	known *supervisor.Dossier // nil unless its messages pass the filter
	tools []Route
	// remote is set if it is filtered here, and runs elsewhere.
	remote bool
}

func (s *server) confined() bool { return s.Status == wrapping.Protected }

func (s *server) local() bool { return !s.remote && (s.entry == nil || s.entry.Stdio) }

func (s *server) has(label interpose.Label) bool { return slices.Contains(s.Labels, label) }

func (s *server) public() bool {
	return s.known != nil && slices.ContainsFunc(s.known.Settings["net"], func(v profiles.Value) bool { return strings.EqualFold(v.Text, "public") })
}

// carrying returns the qualified names of the callable tools with a label.
func (s *server) carrying(label interpose.Label) (names []string) {
	for _, r := range s.tools {
		if r.callable() && slices.Contains(r.Labels, label) {
			names = append(names, r.Qualified)
		}
	}
	if names == nil && s.Assumed && s.has(label) {
		return []string{s.Name + "__*"}
	}
	return names
}

func (s *server) heldLabels() []interpose.Label {
	return slices.DeleteFunc([]interpose.Label{interpose.Untrusted, interpose.Sensitive, interpose.Consequential}, func(label interpose.Label) bool {
		return s.has(label) || !slices.ContainsFunc(s.tools, func(r Route) bool { return r.awaitsReview() && slices.Contains(r.Labels, label) })
	})
}

func (r Route) awaitsReview() bool {
	return slices.Contains([]string{"pin_new", "pin_changed", "poisoned", "name_collision", "name_builtin"}, r.State)
}

func (s *server) values(key string) (texts []string) {
	for _, v := range s.known.Settings[key] {
		texts = append(texts, v.Text)
	}
	return texts
}

func (s *server) holdings() Text {
	if s.remote {
		return "whatever its operator keeps for the user"
	}
	var parts []Text
	write := s.values("write")
	read := slices.DeleteFunc(append(s.values("read"), s.known.Named...), func(path string) bool { return slices.Contains(write, path) })
	for i, names := range [][]string{read, write, s.values("env")} {
		if len(names) > 0 {
			parts = append(parts, say([]string{"read access to %s", "write access to %s", "the variables %s"}[i], names))
		}
	}
	return join(parts, "; ", "no path or variable")
}

func (s *server) hosts() Text {
	if s.remote {
		return "a network of its own, as it runs elsewhere"
	} else if hosts := s.values("net"); hosts != nil {
		return say("network access to %s", hosts)
	}
	return "no network"
}

func (s *server) grants() Text {
	switch {
	case s.remote:
		return "whatever its operator allows the user; nothing on this machine"
	case s.Status == wrapping.Container, s.entry != nil && s.entry.Entry.Confined && s.known == nil:
		return "whatever its container or its host's sandbox allows"
	case s.known == nil, s.known.Effective.Backend == profiles.BackendNone:
		return "all that the user can reach"
	}
	return s.holdings() + "; " + s.hosts()
}

// listed is the evidence that a config has the server.
func (s *server) listed() []Evidence {
	if s.entry.Project != "" {
		return from("config", "%s, entry %s of the project %s", s.File, s.entry.Key, s.entry.Project)
	}
	return from("config", "%s, entry %s", s.File, s.entry.Key)
}

// setting is the evidence for a value of a setting, with its source.
func (s *server) setting(key string, only ...string) []Evidence {
	var all []Evidence
	for _, v := range s.known.Settings[key] {
		switch {
		case only != nil && !slices.Contains(only, v.Text):
		case v.Source == supervisor.FromFlags && s.entry != nil:
			all = append(all, from("config", "%s gives %s the flag %s", s.File, s.Name, "--"+strings.ReplaceAll(key, "_", "-")+"="+v.Text)...)
		default:
			all = append(all, from("settings", "%s has %s, from %s", s.Name, key+" = "+v.Text, v.Source)...)
		}
	}
	return all
}
