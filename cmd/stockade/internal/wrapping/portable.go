package wrapping

import (
	"errors"
	"slices"
	"strings"

	"stockade/cmd/stockade/internal/hostconfig"
	"stockade/profiles"
	"stockade/supervisor"
)

// A Portable is an entry as it can stand on every machine: nothing in it comes from this one.
type Portable struct {
	Key       string
	Variables []hostconfig.Variable // one that is Inherited comes from each user's environment
	HasSecret bool

	args []string // of run
}

// PortableOf reads an entry of an administrator's list, wrapped or not. Of wrap's
// flags it proposes those that follow from the text alone, and so no path.
func PortableOf(e *hostconfig.Entry) (p Portable, err error) {
	p.Key = e.Key
	s := &Server{Entry: e, Status: Unwrapped}
	switch {
	case e.Fault != nil:
		return p, e.Fault
	case e.Kind == hostconfig.Supplied:
		return p, errors.New("it has neither a command nor a URL")
	case e.Dir != "" || e.EnvFile != "":
		return p, errors.New("not every host has cwd or envFile: take that out")
	case e.Kind == hostconfig.Remote:
		change := e.Localize(nil)
		if err := change.Err(); err != nil {
			return p, err
		} else if cleartext(e.URL) {
			return p, errors.New("its URL must begin with https://")
		}
		p.args, p.Variables = change.Argv, change.After().Variables
		p.inheritHeaders()
	case len(e.Argv) > 2 && e.Argv[1] == "run" && strings.HasSuffix("/"+e.Argv[0], "/stockade"):
		s.Status, s.front = Protected, slices.Index(e.Argv, "--")+1
		p.args, p.Variables = e.Argv[2:], slices.Clone(e.Variables)
	default:
		p.args, p.Variables = append(s.portableFlags(), e.Argv...), slices.Clone(e.Variables)
	}
	if slices.ContainsFunc(p.args, hostconfig.HasReference) {
		return p, errors.New("its line names a variable, which hosts fill in differently: pass the value in env, or in a header")
	}
	command := s.command(func(word string) string { return word })
	if supervisor.IsRemote(command) {
		command = command[1:2]
	}
	if p.HasSecret = len(profiles.SecretsIn(command)) > 0; s.Wrapped() {
		p.HasSecret = p.HasSecret || len(profiles.SecretsIn(append(s.settings("env"), s.settings("header")...))) > 0
	}
	for i, v := range p.Variables {
		switch {
		case v.Inherited || referred(v.Value) == v.Name:
			p.Variables[i] = hostconfig.Variable{Name: v.Name, Inherited: true}
		case hostconfig.HasReference(v.Value):
			return p, errors.New("not every host can fill in its variable " + v.Name + ": give it a plain value, or ${" + v.Name + "}")
		case len(profiles.SecretsIn([]string{v.Name + "=" + v.Value})) > 0:
			p.HasSecret = true
		}
	}
	return p, nil
}

func (s *Server) portableFlags() (words []string) {
	for _, v := range s.Entry.Variables {
		s.add("env", v.Name)
	}
	for _, v := range s.Entry.Variables {
		if !hostconfig.HasReference(v.Value) && !namesProxy(v) {
			s.addHosts(v.Value)
		}
	}
	for _, arg := range serverArguments(s.Entry.Argv) {
		s.addHosts(arg.value)
	}
	for _, f := range s.flags {
		words = append(words, "--"+f.name, f.value)
	}
	return append(words, "--")
}

// inheritHeaders has stockade itself read the variable in a header such as "Bearer ${TOKEN}".
func (p *Portable) inheritHeaders() {
	for i, v := range p.Variables {
		scheme := v.Value[:strings.LastIndexByte(v.Value, ' ')+1]
		at := slices.IndexFunc(p.args, func(arg string) bool { return strings.HasSuffix(arg, "="+v.Name) })
		if name := referred(v.Value[len(scheme):]); name != "" && at >= 0 {
			p.args[at] = strings.TrimSuffix(p.args[at], v.Name) + scheme + name
			p.Variables[i] = hostconfig.Variable{Name: name, Inherited: true}
		}
	}
}

// referred returns NAME if the whole text is ${NAME}, or another host's way to say that.
func referred(text string) string {
	name := strings.TrimPrefix(strings.Trim(text, "${}"), "env:")
	if !hostconfig.HasReference(text) || strings.ContainsAny(name, "${}:/ ") {
		return ""
	}
	return name
}

// Line returns the command for one host. Its name holds the host, as a name is one entry's.
func (p Portable) Line(binary string, host hostconfig.Host) []string {
	own := &Server{Entry: &hostconfig.Entry{Argv: append([]string{"run"}, p.args...)}}
	own.front = slices.Index(own.Entry.Argv, "--") + 1
	line := []string{binary, "run"}
	for _, f := range []flag{{"name", p.Name(host)}, {"scope", host.ID}, {"collisions", "host"}} {
		if own.setting(f.name) == "" && (f.name != "collisions" || host.Qualifies) {
			line = append(line, "--"+f.name, f.value)
		}
	}
	return append(line, p.args...)
}

// Name is what it is called under a host, unless its own line says otherwise.
func (p Portable) Name(host hostconfig.Host) string { return join(NameOf(p.Key), host.ID) }
