package wrapping

import (
	"net/url"
	"strings"

	"stockade/cmd/stockade/internal/hostconfig"
	"stockade/profiles"
	"stockade/supervisor"
)

// IncludeRemote has the survey count remote entries, and wrap them.
func (s *Survey) IncludeRemote() {
	s.remote = true
	for _, server := range s.Servers {
		switch {
		case server.Status != Remote:
		case server.Entry.Managed:
			server.Status, server.Reason, server.Fix = Unwrappable, managed, leavePlugin(server.Entry.File)
		case cleartext(server.Entry.Expand(server.Entry.URL)):
			server.Status, server.Reason = Unwrappable, "its URL does not begin with https://, and is not on this machine"
		default:
			server.Status, server.Reason = Unwrapped, "its host connects to it directly"
		}
	}
}

func cleartext(address string) bool {
	u, err := url.Parse(address)
	return err == nil && !strings.Contains(u.Scheme+u.Host, hostconfig.Unknown) && u.Host != "" && !profiles.SecureURL(u)
}

// Noun is what [Survey.Exposed] counts.
func (s *Survey) Noun() string {
	if s.remote {
		return "server"
	}
	return "local server"
}

// HeaderFromVariable turns a value of --header-env into one of --header. Some
// hosts would fill in a ${NAME} among the arguments themselves.
func HeaderFromVariable(text string) string {
	name, value, _ := strings.Cut(text, "=")
	scheme := value[:strings.LastIndexByte(value, ' ')+1]
	return name + ": " + scheme + "${" + value[len(scheme):] + "}"
}

// command returns the server's own command, of an entry that is wrapped or about
// to be, with the host's references filled in by expand.
func (s *Server) command(expand func(string) string) (words []string) {
	switch {
	case s.Entry.Kind == hostconfig.Remote:
		return (&Server{Entry: s.Entry.Localize([]string{"stockade"}).After(), Status: Protected}).command(expand)
	case !s.Wrapped() || s.front > 0:
		for _, word := range s.Entry.Argv[s.front:] {
			words = append(words, expand(word))
		}
		return words
	case s.setting("url") == "":
		return nil
	}
	for _, header := range s.settings("header") {
		words = append(words, expand(header))
	}
	for _, text := range s.settings("header-env") {
		words = append(words, HeaderFromVariable(text))
	}
	return supervisor.RemoteCommand(expand(s.setting("url")), words...)
}

// maskRemote masks the URL and the headers in stockade's own arguments.
func maskRemote(argv, masked []string) {
	for i := 1; i < len(argv) && argv[i-1] != "--"; i++ {
		switch argv[i-1] {
		case "--url":
			masked[i] = supervisor.MaskCommand(supervisor.RemoteCommand(argv[i]))[1]
		case "--header":
			masked[i] = supervisor.MaskCommand(supervisor.RemoteCommand("", argv[i]))[3]
		case "--header-env": // it has only names
			masked[i] = argv[i]
		}
	}
}
