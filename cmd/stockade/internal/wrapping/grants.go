package wrapping

import (
	"cmp"
	"errors"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/joho/godotenv"

	"stockade/cmd/stockade/internal/hostconfig"
	"stockade/internal/files"
	"stockade/profiles"
	"stockade/supervisor"
)

const workspace = "${workspaceFolder}"

// propose adds the flags that an entry implies.
func (m Machine) propose(s *Server) {
	if line := m.imageLine(s); line != nil {
		s.proposeForImage(line)
		return
	}
	e := s.Entry
	variables, err := variablesOf(e)
	if err != nil {
		s.note("its env file %s %v, so add an --env for each variable in it", e.EnvFile, err)
	}
	for _, v := range variables {
		if _, err := profiles.Merge(profiles.Layer{Set: map[string][]string{"env": {v.Name}}}); err != nil || strings.Contains(v.Name, "=") {
			s.note("%q cannot be the name of a variable, so it is not passed", v.Name)
		} else if v.Name == "HOME" {
			s.note("its entry sets HOME, which also moves stockade's own records: take that out, for it gets a private HOME")
		} else {
			s.add("env", v.Name)
		}
	}
	for _, v := range variables {
		if !namesProxy(v) {
			m.proposeFor(s, v.Name, v.Value, false)
			s.proposeHost(v, variables)
		}
	}
	for _, arg := range serverArguments(e.Argv) {
		m.proposeFor(s, arg.name, arg.value, true)
	}
	m.proposeProject(s)
	if e.Confined {
		s.note("set its sandboxEnabled to false: stockade cannot keep its records or build its sandbox inside VS Code's")
	}
}

// namesProxy reports whether a variable needs no grant, as the sandbox's relay sees to it.
func namesProxy(v hostconfig.Variable) bool {
	return strings.HasSuffix(strings.ToLower(v.Name), "_proxy")
}

// serverArguments returns each argument, with the flag that it is the value of, if any.
func serverArguments(argv []string) (all []flag) {
	for i, arg := range argv[1:] {
		label, value, joined := strings.Cut(arg, "=")
		if !joined || strings.Contains(label, "/") {
			label, value = argv[i], arg
		}
		if !strings.HasPrefix(label, "-") {
			label = ""
		}
		// A launcher's registry is for the fetch, not for the server.
		if !hasWord(label, "registry", "index", "from", "with", "package") {
			all = append(all, flag{label, value})
		}
	}
	return all
}

func (s *Server) add(name, value string) {
	if f := (flag{name, value}); !slices.Contains(s.flags, f) {
		s.flags = append(s.flags, f)
	}
}

// grant spells the command that would grant a path.
func (s *Server) grant(setting, path string) string {
	return supervisor.CommandLine("stockade", "grant", s.Name, "--"+setting, path)
}

const maxEnvFile = 64 << 10

// variablesOf returns the variables of an entry's env file, then its own.
func variablesOf(e *hostconfig.Entry) ([]hostconfig.Variable, error) {
	if e.EnvFile == "" {
		return e.Variables, nil
	}
	path := within(e.Project, e.Expand(e.EnvFile))
	if !filepath.IsAbs(path) {
		return e.Variables, errors.New("differs from project to project")
	}
	file, err := files.ReadRegular(os.OpenFile, path, maxEnvFile)
	if err != nil {
		return e.Variables, errors.New("cannot be read, or is over 64 KiB")
	}
	values, err := godotenv.Unmarshal(strings.TrimPrefix(string(file), "\ufeff"))
	if err != nil { // which quotes the file
		return e.Variables, errors.New("is not lines of NAME=VALUE")
	}
	var variables []hostconfig.Variable
	for _, name := range slices.Sorted(maps.Keys(values)) {
		variables = append(variables, hostconfig.Variable{Name: name, Value: values[name]})
	}
	return append(variables, e.Variables...), nil
}

// proposeFor grants the host or the path that a flag's or variable's value names.
func (m Machine) proposeFor(s *Server, label, value string, argument bool) {
	expanded := s.Entry.Expand(value)
	s.addHosts(expanded)
	path := expanded
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		path = filepath.Join(m.Home, rest)
	} else if strings.HasPrefix(path, "./") {
		path = within(s.dir(), path)
	}
	if !filepath.IsAbs(path) || label == "PATH" {
		return
	}
	writes := hasWord(label, "out", "output", "db", "database", "data", "cache", "log", "logs", "save", "store", "storage", "memory", "download", "downloads")
	switch _, err := os.Stat(path); {
	case err != nil && writes && hasWord(label, "dir", "directory", "folder"):
		s.note("%s does not exist, so what it saves there stays in its sandbox; make the folder, then run `%s`", value, s.grant("write", path))
	case err != nil, m.tooWide(path):
	case m.secret(path):
		s.note("it names %s, which holds secrets and is not proposed; if it needs that, run `%s`", value, s.grant("read", path))
	case writes:
		s.add("write", value)
	case !argument: // run shows what an argument names
		s.add("read", value)
	}
}

// proposeHost grants a database that is given as PGHOST and PGPORT, or the like.
func (s *Server) proposeHost(v hostconfig.Variable, all []hostconfig.Variable) {
	stem, ok := strings.CutSuffix(v.Name, "HOST")
	host := s.Entry.File.Expand(v.Value, "")
	// A bare HOST, or one of the server's own, is an address to listen on.
	if !ok || stem == "" || hasWord(stem, "mcp", "bind", "listen") || host == "0.0.0.0" || strings.Contains(host, "/") {
		return
	}
	scheme := map[string]string{"PG": "postgres", "POSTGRES_": "postgres", "MYSQL_": "mysql", "REDIS_": "redis", "MONGO_": "mongodb"}[stem]
	if i := slices.IndexFunc(all, func(v hostconfig.Variable) bool { return v.Name == stem+"PORT" }); i >= 0 {
		host = net.JoinHostPort(host, s.Entry.File.Expand(all[i].Value, ""))
	}
	s.addHosts(cmp.Or(scheme, "https") + "://" + host)
}

// addHosts grants those hosts of a URL that can be told from here.
func (s *Server) addHosts(url string) {
	for _, g := range append(profiles.HostsIn(url), profiles.ClusterOf(url)...) {
		if !strings.Contains(g.Host, hostconfig.Unknown) {
			s.add("net", g.String())
		}
	}
}

// proposeProject lets a server that works on the project read it.
func (m Machine) proposeProject(s *Server) {
	e := s.Entry
	switch {
	case mentionsWorkspace(e):
		s.add("read", workspace)
	case m.unfit(s.dir()):
	case e.Dir != "" || usesProject(e) && (e.File.Host.InProject || s.Project != ""):
		s.add("read", ".")
	case usesProject(e) && knowsWorkspace(e):
		s.add("read", workspace)
	}
}

func knowsWorkspace(e *hostconfig.Entry) bool { return e.File.Expand(workspace, "") == "" }

func mentionsWorkspace(e *hostconfig.Entry) bool {
	return knowsWorkspace(e) &&
		slices.ContainsFunc(append([]string{e.Dir}, e.Argv...), func(word string) bool { return strings.Contains(word, workspace) })
}

// usesProject reports whether an entry names something in the folder that it is
// started in, or is a server that is known to work there unasked.
func usesProject(e *hostconfig.Entry) bool {
	if mentionsWorkspace(e) || e.Dir != "" && !filepath.IsAbs(e.Dir) {
		return true
	}
	words := strings.FieldsFunc(strings.Join(e.Argv, " "), func(r rune) bool { return r == ' ' || r == '=' })
	return slices.ContainsFunc(words, func(word string) bool {
		program, _, _ := strings.Cut(filepath.Base(word), "@")
		return word == "." || strings.HasPrefix(word, "./") ||
			slices.Contains([]string{"gopls", "serena", "cclsp", "nx-mcp", "next-devtools-mcp"}, program) ||
			e.Project != "" && slices.Contains([]string{".js", ".mjs", ".cjs", ".ts", ".py", ".sh"}, filepath.Ext(word)) && filepath.IsLocal(word)
	})
}

// dir is the entry's working folder, which is relative if only its host knows the project.
func (s *Server) dir() string { return within(s.Project, s.Entry.File.Expand(s.Entry.Dir, s.Project)) }

// unfit reports whether a folder must not be proposed as a project.
func (m Machine) unfit(dir string) bool {
	return filepath.IsAbs(dir) && (m.tooWide(dir) || m.secret(dir))
}

// secret reports whether a path is a well-known secret, lies in one or holds one.
func (m Machine) secret(path string) bool {
	in, above := profiles.NearSecret(m.Home, path)
	return in || above
}

// tooWide reports whether a path is more than any one server's business.
func (m Machine) tooWide(path string) bool {
	path = realPath(path)
	top, _, _ := strings.Cut(path[1:], "/")
	return files.Within(realPath(m.Home), path) || !strings.Contains(path[1:], "/") ||
		slices.Contains([]string{"run", "dev", "proc", "sys"}, top)
}

// hasWord reports whether a flag's or variable's name has one of these words.
func hasWord(name string, words ...string) bool {
	return slices.ContainsFunc(strings.Split(slug(name), "-"), func(word string) bool { return slices.Contains(words, word) })
}

func within(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
