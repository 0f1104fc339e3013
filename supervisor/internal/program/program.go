// Package program finds what a command line would run, and the least of the
// file system that it needs in order to run.
//
// Call [Resolve] first: the result names the program, and the name selects its
// settings. Then call [Program.View] with the grants from those settings.
//
// Nothing here executes anything. Shims, shebangs and shell lines are read, and
// every path remembers which files led to it, so that View can refuse whatever
// a server may have planted.
package program

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"stockade/internal/files"
)

// Request is a command line as the host would have run it.
type Request struct {
	Argv []string
	Dir  string   // working folder, absolute
	Home string   // the user's HOME, absolute
	Env  []string // NAME=VALUE, the last winning; read for PATH and version managers
	// Project, if set, lies in a project whose code the program imports.
	Project string
}

// Getenv returns the value of a variable, or "".
func (r Request) Getenv(name string) string { return command{env: r.Env}.getenv(name) }

// Program is a resolved command line.
type Program struct {
	// Argv is what to execute inside the sandbox. Argv[0] is absolute.
	Argv []string
	// Args are the server's own arguments: those after its script or module.
	Args []string
	// Path holds the folders to put at the front of PATH.
	Path []string
	// Identity names the package, script or executable, and not its
	// interpreter. It is stored, and survives an upgrade of the runtime.
	Identity string
	// Name is the default server name. It comes from the command line alone:
	// a server that could change its name would shed its pins.
	Name string
	// Entry is the real path of its script or executable. It is empty where the
	// line could run other code first, as through a shell or a loader.
	Entry string

	home  string
	needs []need
}

// need is one file or tree that the program must be able to read.
type need struct {
	place
	owner    string // the folder to name in a message, if not the path itself
	public   bool   // part of an installed runtime, which holds nobody's data
	optional bool   // left out, rather than refused, if a server may have led us to it
	argument bool   // named on the command line
}

// maxDepth bounds chains of interpreters, wrappers and linked packages.
const maxDepth = 16

type resolver struct {
	home     string // as the user spells it
	realHome string
	needs    []need
	path     []string
	seen     map[string]bool
}

// command is one step on the way from the typed line to the real executable.
type command struct {
	argv  []string
	dir   string
	env   []string
	via   []string // files whose content produced this command
	depth int
}

// subject is what a command turned out to be about.
type subject struct {
	identity, name string
	args           []string
	entry          string
}

// Resolve finds the program of a command line.
func Resolve(req Request) (*Program, error) {
	if len(req.Argv) == 0 || req.Argv[0] == "" {
		return nil, errors.New("no command was given")
	}
	r := &resolver{home: req.Home, realHome: files.Resolve("/", req.Home).Real, seen: map[string]bool{}}
	argv, what, err := r.command(command{argv: req.Argv, dir: req.Dir, env: req.Env})
	if err != nil {
		return nil, err
	}
	if dir, err := locate(req.Project, nil); err == nil && req.Project != "" {
		if root, ok := r.projectRoot(dir); ok {
			r.project(root, 0)
		}
	}
	return &Program{
		Argv: argv, Args: what.args, Path: r.path, Identity: what.identity, Name: what.name, Entry: what.entry,
		home: r.realHome, needs: r.needs,
	}, nil
}

// command records what c needs, and returns its argv with the executable found.
func (r *resolver) command(c command) ([]string, subject, error) {
	exe, err := r.executable(c)
	if err != nil {
		return nil, subject{}, err
	}
	what, args, err := r.interpreted(c, exe)
	if err != nil {
		return nil, subject{}, err
	}
	if what.identity == "" {
		what = subject{identity: r.identify(exe.place), name: NameOfPath(c.typed(), r.home), args: c.argv[1:]}
		if !IsInterpreter(exe.spelled) {
			what.entry = exe.path
		}
	}
	r.arguments(c, args)
	return slices.Concat(exe.launcher, []string{exe.spelled}, c.argv[1:]), what, nil
}

// typed returns the executable as the command spells it, with no link followed.
func (c command) typed() string {
	if strings.Contains(c.argv[0], "/") {
		return filepath.Clean(c.abs(c.argv[0]))
	}
	return c.argv[0]
}

// abs leaves ".." in place, because it means something else after a link.
func (c command) abs(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return strings.TrimSuffix(c.dir, "/") + "/" + strings.TrimPrefix(path, "./")
}

func (c command) getenv(name string) string {
	for _, entry := range slices.Backward(c.env) {
		if key, value, _ := strings.Cut(entry, "="); key == name {
			return value
		}
	}
	return ""
}

// then returns the command that c goes on to run.
func (c command) then(argv ...string) command {
	c.argv = argv
	c.depth++
	return c
}

// arguments records the existing paths that args name, also as --flag=PATH.
func (r *resolver) arguments(c command, args []string) {
	for _, arg := range args {
		if strings.HasPrefix(arg, "-") {
			_, arg, _ = strings.Cut(arg, "=")
		}
		if arg == "" {
			continue
		}
		if arg == "~" || strings.HasPrefix(arg, "~/") {
			arg = r.home + arg[1:] // no shell runs, so servers expand this themselves
		}
		p, err := locate(c.abs(arg), c.via)
		if err == nil && (p.mode.IsDir() || p.mode.IsRegular()) && !r.tooBroad(p.path) {
			r.needs = append(r.needs, need{place: p, argument: true})
		}
	}
}

// tooBroad reports whether only a grant may show path.
func (r *resolver) tooBroad(path string) bool {
	return files.Within(r.realHome, path) || path == "/tmp" || path == "/var/tmp" || path == "/var" ||
		files.WithinAny(path, []string{"/run", "/proc", "/sys", "/dev"}) && !files.Within(path, r.realHome)
}

func (r *resolver) add(p place) { r.needs = append(r.needs, need{place: p}) }

// first reports whether this is the first time that key is asked about.
func (r *resolver) first(key string) bool {
	was := r.seen[key]
	r.seen[key] = true
	return !was
}

func (r *resolver) addToPath(dir string) {
	if !slices.Contains(r.path, dir) {
		r.path = append(r.path, dir)
	}
}

// NotFoundError reports a command that does not exist.
type NotFoundError struct {
	Command string
	Path    string // the PATH searched, if one was
}

func (e *NotFoundError) Error() string {
	if e.Path == "" {
		return fmt.Sprintf("%q does not exist", e.Command)
	}
	return fmt.Sprintf("%q is not on the PATH that stockade was given (%q): install it, or give its full path", e.Command, e.Path)
}
