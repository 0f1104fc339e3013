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
	Folder string `json:"folder,omitempty"`
	// Command grants what is likely. It has FOLDER for an empty Folder.
	Command string `json:"command,omitempty"`

	// Workspace is set if the host can put the open project into the entry.
	Workspace bool `json:"-"`
}

// Lacking reports whether the server probably cannot do its job yet.
func (n *Need) Lacking() bool { return n != nil && n.Granted == "" && n.Command != "" }

// need returns nil where a profile, the entry or the user has settled the matter.
func (m Machine) need(s *Server, result outcome) *Need {
	n := &Need{Has: None}
	n.Folder, n.Workspace = m.projectOf(s)
	isProject := func(v profiles.Value) bool {
		return v.Text == "." || v.Text == openProject || v.Text == s.Project || v.Text == n.Folder
	}
	reads, writes := result.Settings["read"], result.Settings["write"]
	if slices.ContainsFunc(reads, isProject) {
		n.Has = Read
	}
	n.Likely = guessAccess(result.Offers, slices.ContainsFunc(result.Arguments, func(path string) bool {
		return s.Project != "" && strings.HasPrefix(path+"/", s.Project+"/")
	}))
	enough := n.Likely == None || n.Likely == n.Has
	switch {
	case len(result.Offers) == 0, result.Sandbox.Backend == sandbox.None, slices.ContainsFunc(writes, isProject), enough && n.Has == Read:
		return nil
	case m.profiled(s, result) && (enough || len(reads)+len(writes) > 0):
		return nil
	case !enough:
		n.Command = s.grant(string(n.Likely), cmp.Or(n.Folder, "FOLDER"))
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
	unfit := func(dir string) bool { return filepath.IsAbs(dir) && (m.tooWide(dir) || m.secret(dir)) }
	if (e.Dir != "" || e.File.Host.InProject) && !unfit(within(s.Project, e.File.Expand(e.Dir, s.Project))) {
		return ".", false
	}
	if s.Project != "" && !unfit(s.Project) {
		return s.Project, false
	}
	here, _ := os.Getwd()
	if _, err := os.Stat(filepath.Join(here, ".git")); err != nil || unfit(here) {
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
		here, _ := os.Getwd() // a floor judges "." again at each start
		grant := profiles.Layer{Source: supervisor.FromFlags, Set: map[string][]string{string(access): {n.Folder}}}
		if _, err := s.machine.Store.Grant(server.Name, cmp.Or(server.Project, here), grant); err != nil {
			return err
		}
	}
	n.Granted = access
	return nil
}
