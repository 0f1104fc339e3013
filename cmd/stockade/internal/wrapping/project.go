package wrapping

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"stockade/profiles"
	"stockade/sandbox"
	"stockade/supervisor"
)

// A Need is the open question of what a server may do in the user's project.
type Need struct {
	Has     Access `json:"has"`
	Likely  Access `json:"likely"`
	Granted Access `json:"granted,omitempty"` // by a person, just now
	// Folder is what a grant would name: "." for wherever the host starts the
	// server, or a path. It is empty if only the user can say.
	Folder  string `json:"folder,omitempty"`
	Profile string `json:"profile,omitempty"` // a built-in one that suits it
	// Command grants what is likely. It has FOLDER for an empty Folder.
	Command string `json:"command,omitempty"`

	// Workspace is set if the host can put the open project into the entry.
	Workspace bool `json:"-"`

	// AsksFolder is set if Command has FOLDER.
	AsksFolder bool `json:"-"`

	untried Server // for another trial, with Profile
}

// Lacking reports whether the server probably cannot do its job yet.
func (n *Need) Lacking() bool { return n != nil && n.Granted == "" && n.Command != "" }

// need returns nil where a profile, the entry or the user has settled the matter.
func (m Machine) need(s *Server, result outcome) *Need {
	n := &Need{Has: None, Profile: result.ProposedProfile, untried: *s}
	n.Folder, n.Workspace = m.projectOf(s)
	// A grant of the working folder is of no use where the host starts the server elsewhere.
	misses := func(v profiles.Value) bool {
		return n.Folder != "." && (v.Text == "." || v.Text == openProject && v.Source != supervisor.FromFlags)
	}
	isProject := func(v profiles.Value) bool {
		return !misses(v) && (v.Text == openProject || v.Text == s.Project || v.Text == n.Folder)
	}
	reads, writes := result.Settings["read"], result.Settings["write"]
	if slices.ContainsFunc(reads, isProject) {
		n.Has = Read
	}
	n.Likely = guessAccess(result.Offers, slices.ContainsFunc(result.Arguments, func(path string) bool {
		return s.Project != "" && strings.HasPrefix(path+"/", s.Project+"/")
	}))
	enough := n.Likely == None || n.Likely == n.Has
	paths := slices.Concat(reads, writes)
	switch {
	case n.Profile != "":
		n.Command = supervisor.CommandLine("stockade", "grant", s.Name, "--profile", n.Profile)
		if n.Folder != "." && !enough {
			n.Command += " " + supervisor.CommandLine("--"+string(n.Likely), cmp.Or(n.Folder, "FOLDER"))
			n.AsksFolder = n.Folder == ""
		}
	case !s.Stdio, result.failure != "", len(result.Offers) == 0, result.Sandbox.Backend == sandbox.None, slices.ContainsFunc(writes, isProject), enough && n.Has == Read:
		return nil
	case m.profiled(s, result) && (enough || len(paths) > 0 && !slices.ContainsFunc(paths, misses)):
		return nil
	case !enough:
		n.Command = s.grant(string(n.Likely), cmp.Or(n.Folder, "FOLDER"))
		n.AsksFolder = n.Folder == ""
	}
	return n
}

func (m Machine) profiled(s *Server, result outcome) bool {
	if choice := result.Settings["profile"]; len(choice) > 0 && choice[0].Text != "" {
		return !strings.EqualFold(choice[0].Text, "none")
	}
	if result.Package == nil {
		return false
	}
	profile, _ := profiles.Profile("", profiles.Launch{Package: result.Package.Name, Home: m.Home, Dir: s.Project}) // it has just started with it
	return profile.Source != ""
}

// projectOf says how to name a server's project. "." will not do for a host that
// may start it in HOME or /; there, the repository that wrap runs in is the best guess.
func (m Machine) projectOf(s *Server) (folder string, byHost bool) {
	e := s.Entry
	if (e.Dir != "" || e.File.Host.InProject) && !m.unfit(s.dir()) {
		return ".", false
	}
	if s.Project != "" && !m.unfit(s.Project) {
		return s.Project, false
	}
	here, _ := os.Getwd()
	if _, err := os.Stat(filepath.Join(here, ".git")); err != nil || m.unfit(here) {
		here = ""
	}
	return here, s.Project == "" && knowsWorkspace(e)
}

// Grant answers a server's [Need]. The grant goes into the user's own settings,
// and not into a config that others may share, unless only the host can name the folder.
func (s *Survey) Grant(server *Server, access Access) error {
	n := server.Need
	if n.Workspace && access != n.Has {
		server.add(string(access), workspace)
		server.planWrap(s.machine.Self)
	} else if access != n.Has {
		if err := s.machine.save(server, string(access), n.Folder); err != nil {
			return err
		}
	}
	n.Granted = access
	return nil
}

// UseProfile grants the profile of a server's [Need]. The next Enrol tries the server again.
func (s *Survey) UseProfile(server *Server) error {
	n := server.Need
	err := s.machine.save(&n.untried, "profile", n.Profile)
	if n.Profile = ""; err == nil {
		*server = n.untried
		s.machine.proposeSecrets(server)
		server.planWrap(s.machine.Self)
	}
	return err
}

func (m Machine) save(s *Server, setting, value string) error {
	here, _ := os.Getwd() // a floor judges "." again at each start
	_, err := m.Store.Grant(s.Name, cmp.Or(s.Project, here), profiles.Layer{Source: supervisor.FromFlags, Set: map[string][]string{setting: {value}}})
	return err
}
