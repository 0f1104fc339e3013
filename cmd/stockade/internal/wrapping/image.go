package wrapping

import (
	"strings"

	"stockade/cmd/stockade/internal/hostconfig"
	"stockade/profiles"
	"stockade/supervisor"
)

// imageLine returns nil unless the entry, wrapped or not, is a `docker run` line.
func (m Machine) imageLine(s *Server) *supervisor.ImageLine {
	if !supervisor.StartsContainer(s.Entry.Argv[s.front:]) {
		return nil
	}
	return m.Store.ImageLine(s.launch(m.Home))
}

func (m Machine) judgeContainer(s *Server) {
	s.Status, s.Reason = Container, "a container engine starts it, outside stockade's sandbox"
	switch line := m.imageLine(s); {
	case line == nil:
		s.Fix = "To filter its messages all the same, put `stockade run --backend none --` before its command."
	case line.Unfit != nil:
		s.Reason = line.Unfit.Error()
	case s.Entry.Managed:
		s.Fix = leavePlugin(s.Entry.File)
	default:
		s.Fix, s.sandboxable = "`stockade wrap` runs its image in the sandbox, with no engine.", true
	}
}

// takeImage makes a container that stockade can run itself an entry like any other.
func (s *Server) takeImage() {
	if s.Status == Container && s.sandboxable {
		s.Status, s.Fix = Unwrapped, ""
	}
}

// proposeForImage grants the hosts that the line names. Its own flags pass variables and mount folders.
func (s *Server) proposeForImage(line *supervisor.ImageLine) {
	var variables []hostconfig.Variable
	for _, pair := range line.Variables {
		name, value, _ := strings.Cut(pair, "=")
		variables = append(variables, hostconfig.Variable{Name: name, Value: value})
	}
	for _, v := range variables {
		if !namesProxy(v) {
			s.addHosts(v.Value)
			s.proposeHost(v, variables)
		}
	}
	for _, arg := range line.Args {
		if _, value, joined := strings.Cut(arg, "="); joined && strings.HasPrefix(arg, "-") {
			arg = value
		}
		s.addHosts(arg)
	}
	for i, f := range s.flags {
		if f.name == "net" {
			s.flags[i].value = profiles.OutsideContainer(f.value)
		}
	}
	for _, name := range line.Volumes {
		s.note("its volume %s starts anew under stockade: what the engine's volume holds stays there, and docs/images.md says how to copy it", name)
	}
}
