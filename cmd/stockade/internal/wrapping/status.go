package wrapping

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"stockade/cmd/stockade/internal/hostconfig"
	"stockade/profiles"
	"stockade/supervisor"
)

// A Status says whether an entry is protected, and if not, why.
type Status string

// The statuses. Scripts rely on these words.
const (
	Protected   Status = "protected"
	Unwrapped   Status = "unwrapped"
	Moved       Status = "moved"       // wrapped, but that stockade is gone
	FilterOnly  Status = "filter_only" // wrapped, with the backend none
	Container   Status = "container"
	Unwrappable Status = "unwrappable"
	Remote      Status = "remote"
	Supplied    Status = "supplied"
)

// Wrapped reports whether the entry starts stockade.
func (s *Server) Wrapped() bool {
	return s.Status == Protected || s.Status == FilterOnly || s.Status == Moved
}

func (m Machine) judge(e *hostconfig.Entry) *Server {
	s := &Server{File: e.File.Path, Host: e.File.Host.ID, Key: e.Key, Project: e.Project,
		Stdio: e.Kind == hostconfig.Stdio, Disabled: e.Disabled, Entry: e}
	if e.File.Plugin != nil {
		s.Plugin = e.File.Plugin.ID()
	}
	switch {
	case e.Kind == hostconfig.Remote:
		s.Status, s.Reason = Remote, "it is remote, which `stockade wrap --remote` covers"
	case e.Kind == hostconfig.Supplied:
		s.Status, s.Reason = Supplied, "its host supplies it, with no command to wrap"
	case e.Fault != nil:
		s.Status, s.Reason = Unwrappable, e.Fault.Error()
	case m.wraps(e.Argv):
		m.judgeWrapped(s)
	case supervisor.StartsContainer(e.Argv):
		m.judgeContainer(s)
	case strings.HasSuffix(strings.ToLower(e.Argv[0]), ".exe"):
		s.Status, s.Reason = Unwrappable, "it is a Windows program, which a Linux sandbox cannot hold"
	case e.Managed:
		s.Status, s.Reason, s.Fix = Unwrappable, managed, leavePlugin(e.File)
	default:
		s.Status, s.Reason = Unwrapped, "its host starts it directly"
	}
	return s
}

const managed = "it is a plugin's, and its host would undo an edit at the next update"

// leavePlugin says how to make a plugin's server one's own.
func leavePlugin(f *hostconfig.File) string {
	own := strings.Replace(f.Host.User[0], "$CONFIG", "~/.config", 1)
	then := "remove the plugin"
	if f.Host.Overrides {
		then = "keep its name, so that yours counts instead"
	} else if len(f.Host.Disable) > 0 && f.Plugin != nil {
		then = "run `" + f.Host.Disable[0] + " " + supervisor.CommandLine(f.Plugin.ID()) + "`"
	}
	return "Copy the entry into " + own + " with its paths spelled out, " + then + ", and wrap again."
}

func (m Machine) wraps(argv []string) bool {
	if len(argv) < 3 || argv[1] != "run" {
		return false
	}
	// One that is gone may have had any name, and is told by the words that wrap writes.
	if _, err := exec.LookPath(argv[0]); err != nil && filepath.IsAbs(argv[0]) && len(argv) > 4 && argv[2] == "--name" && argv[4] == "--scope" {
		return true
	}
	program := filepath.Base(argv[0]) // a download may be called stockade-1.2
	return argv[0] == m.Self || program == "stockade" || strings.HasPrefix(program, "stockade") && argv[2] == "--name"
}

func (m Machine) judgeWrapped(s *Server) {
	argv := s.Entry.Argv
	s.front = slices.Index(argv, "--") + 1
	s.Name, s.Scope, s.Status = s.setting("name"), s.setting("scope"), Protected
	if _, err := exec.LookPath(s.Entry.File.Expand(argv[0], s.Project)); err != nil {
		s.Status, s.Reason = Moved, "it starts "+argv[0]+", which is not there; `stockade wrap` points it at this one"
	} else if cause := m.unconfinedBy(s); cause != "" {
		s.Status, s.Reason = FilterOnly, cause+": its messages are filtered, but it is not sandboxed"
	}
}

// unconfinedBy says what gives a wrapped entry the backend none, if anything does.
func (m Machine) unconfinedBy(s *Server) string {
	if s.front == 0 && s.setting("url") != "" {
		return ""
	}
	if strings.EqualFold(s.setting("backend"), "none") {
		return "it has --backend none"
	}
	opts := supervisor.Options{Flags: profiles.Layer{Source: supervisor.FromFlags, Set: map[string][]string{}}, Environ: os.Environ()}
	opts.Dir = within(cmp.Or(s.Project, m.Home), s.Entry.Expand(s.Entry.Dir))
	for _, name := range []string{"name", "backend", "profile"} {
		if value := s.setting(name); value != "" {
			opts.Flags.Set[name] = []string{s.Entry.Expand(value)}
		}
	}
	opts.Command = s.command(s.Entry.Expand)
	// Settings that cannot be read start no server at all, as status and doctor say.
	if settings, _ := m.Store.Effective(opts); settings.Backend == profiles.BackendNone {
		return settings.Values("backend")[0].Source + ` sets backend = "none"`
	}
	return ""
}

// settings returns the values that a wrapped entry gives to a flag of run.
func (s *Server) settings(name string) []string {
	var values []string
	ours := s.Entry.Argv
	if s.front > 0 {
		ours = ours[:s.front]
	}
	for i, arg := range ours[1:] {
		if value, ok := strings.CutPrefix(arg, "--"+name+"="); ok {
			values = append(values, value)
		} else if ours[i] == "--"+name {
			values = append(values, arg)
		}
	}
	return values
}

func (s *Server) setting(name string) string {
	if values := s.settings(name); len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}
