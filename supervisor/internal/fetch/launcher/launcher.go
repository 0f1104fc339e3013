// Package launcher reads the command lines of npx, uvx and their kin: which
// packages they would fetch, and what they would then run.
package launcher

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"stockade/internal/files"
	"stockade/supervisor/internal/program"
)

// A Tool is the package manager that does a launcher's fetching.
type Tool string

// The tools.
const (
	NPM  Tool = "npm"
	PNPM Tool = "pnpm"
	Bun  Tool = "bun"
	UV   Tool = "uv"
	Pip  Tool = "pip"
	// Images is stockade itself, for docker and podman.
	Images Tool = "image"
)

// Python reports whether the tool installs Python packages.
func (t Tool) Python() bool { return t == UV || t == Pip }

// A Spec is one package as a command line asks for it.
type Spec struct {
	Text string `json:"text"`
	// Name is set only if Text asks the registry for a package by its name: an
	// alias, a URL or a path can hold a package that calls itself anything.
	Name string `json:"name,omitempty"`
}

// A Want is everything on a line that decides what is installed. Its encoding is
// hashed to find a server's lock, so a new field must be left out when empty.
type Want struct {
	Tool    Tool     `json:"tool"`
	Specs   []Spec   `json:"specs,omitempty"`
	Options []string `json:"options,omitempty"` // for the tool, each as --name or --name=value
	// Sources are the variables on the line that choose a registry.
	Sources []string `json:"sources,omitempty"`
	Python  string   `json:"python,omitempty"` // the interpreter asked for
	// Project holds pyproject.toml and uv.lock, whose dependencies are wanted too.
	Project        map[string]string `json:"project,omitempty"`
	ProjectOptions []string          `json:"project_options,omitempty"`
	Scripts        bool              `json:"scripts,omitempty"` // run npm's install scripts
}

// A Line is a launcher's command line.
type Line struct {
	Want
	// Request is the launcher's own command, without any env or sh around it.
	Request program.Request
	// Set holds the variables that the line sets for the server.
	Set []string
	// Loaded holds those from --env-file, which a server may have written.
	Loaded []string

	// Command is the executable to run, from the packages or else from PATH. If
	// it is empty, the first package's own is meant.
	Command string
	Args    []string
	// UnderBun has Bun run Command, whatever its shebang says.
	UnderBun bool
	// Local is the folder of executables of an installation that the project
	// already has. Nothing is fetched then.
	Local string
	// Source is the project whose code the server imports.
	Source string

	// Name and Identity are as in [program.Program]. An empty one is the program's own.
	Name, Identity string
	// Package is "npm:NAME" or "pypi:NAME" if the package whose executable should
	// run comes from the registry of the user's own settings.
	Package string
	// Container is set for a container engine's line, and Run too if it is one that we could run ourselves.
	Container bool
	Run       *Run

	// SettingsDir is where the launcher would start to look for a project's settings, if it does.
	SettingsDir string
	// SkippedEnvFile reports a UV_ENV_FILE that the entry does not name, and so has not granted.
	SkippedEnvFile bool

	named   []string // the variables that the server's entry names
	origins []string // where its flags say that packages come from
	script  string   // as spelled, if the line is about one
	placed  bool     // the line itself says which folder or project it runs in
}

// Parse returns nil for a command that is no launcher. Of the variables in req,
// granted are those that the server's entry names, with or without a value. An
// entry can be a project's, so a registry that it chooses is not the user's own.
func Parse(req program.Request, granted []string) (*Line, error) {
	inner, set := program.Unwrap(req)
	if len(inner.Argv) == 0 {
		return nil, nil
	}
	l := &Line{Request: inner, Set: set, placed: inner.Dir != req.Dir, named: variableNames(slices.Concat(granted, set))}
	l.Sources = sources(l.named, inner.Getenv)
	name, args := filepath.Base(inner.Argv[0]), inner.Argv[1:]
	var is bool
	var err error
	switch name {
	case "npx", "npm", "pnpx", "pnpm", "bunx", "bun":
		is, err = l.node(name, args)
	case "uvx", "uv", "pipx":
		is, err = l.python(name, args)
	case "docker", "podman", "nerdctl":
		is = true
		l.container(name, args)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	} else if !is {
		return nil, nil
	}
	return l, nil
}

// Buried returns the launcher that would fetch inside a shell line which [Parse]
// cannot see through, or "".
func Buried(req program.Request) string {
	req, _ = program.Unwrap(req)
	for _, argv := range program.ShellCommands(req) {
		req.Argv = argv
		if l, _ := Parse(req, nil); l != nil && l.Local == "" && len(l.Specs) > 0 {
			return filepath.Base(l.Request.Argv[0])
		}
	}
	return ""
}

// Key stands for what is wanted. It leaves passwords out, so that a new one
// does not move a server to a new version.
func (w Want) Key() string {
	w.Specs, w.Options = slices.Clone(w.Specs), slices.Clone(w.Options)
	for i, spec := range w.Specs {
		w.Specs[i].Text = withoutUser(spec.Text)
	}
	for i, option := range w.Options {
		w.Options[i] = withoutUser(option)
	}
	data, _ := json.Marshal(w) // strings always encode
	return fmt.Sprintf("%x", sha256.Sum256(data))[:20]
}

// Manager returns the command of the package manager: the one beside the
// launcher, if the line gives that by its path.
func (l *Line) Manager() string {
	dir, _ := filepath.Split(l.Request.Argv[0])
	return dir + string(l.Tool)
}

// CheckLauncher refuses a launcher's path that is gone, as nvm's is after an
// upgrade. The package would run on whichever runtime PATH has instead.
func (l *Line) CheckLauncher() error {
	path := l.Request.Argv[0]
	if !filepath.IsAbs(path) || files.Exists(path) {
		return nil
	}
	return fmt.Errorf("%w: correct that path in the server's entry", &program.NotFoundError{Command: path})
}

// identify names a line that runs a package. Versions are no part of that.
func (l *Line) identify(ecosystem string, main Spec) {
	label := func(s Spec) string { return cmp.Or(s.Name, withoutUser(s.Text)) }
	l.Name, l.Identity = program.Name(main.Name), ecosystem+":"+label(main)
	if main.Name == "" {
		l.Name = program.NameOfPath(strings.TrimSuffix(strings.TrimRight(label(main), "/"), ".git"), l.Request.Home)
	}
	if l.Command != "" && l.Command != filepath.Base(main.Name) {
		l.Identity += " as " + l.Command
	}
	for _, s := range l.Specs {
		if s != main {
			l.Identity += " with " + label(s)
		}
	}
	if l.origins == nil && l.Sources == nil && main.Name != "" && !slices.Contains(l.Options, "--no-config") {
		l.Package = ecosystem + ":" + main.Name
	}
	for _, origin := range slices.Concat(l.Sources, l.origins) {
		l.Identity += " from " + origin
	}
}

// pass hands an option to the package manager.
func (l *Line) pass(o option) {
	l.Options = append(l.Options, o.String())
	if (o.effect == source || o.effect == sourceFile) && !o.inherited {
		l.origins = append(l.origins, withoutUser(o.value))
	}
}

// aboutScript names the line after the script among its words, if it has one.
func (l *Line) aboutScript(extensions string) bool {
	for _, word := range append([]string{l.Command}, l.Args...) {
		word, _, _ = strings.Cut(word, ":") // fastmcp run server.py:app
		if listed(extensions, filepath.Ext(word)) && !strings.HasPrefix(word, "-") {
			l.Name, l.Identity, l.Package = program.NameOfPath(l.abs(word), l.Request.Home), "file:"+l.abs(word), ""
			l.script = word
			return true
		}
	}
	return false
}

// madeOf reports whether s is not empty and holds only letters, digits and extra.
func madeOf(s, extra string) bool {
	return s != "" && !strings.ContainsFunc(s, func(c rune) bool {
		return (c < 'a' || c > 'z') && (c < 'A' || c > 'Z') && (c < '0' || c > '9') && !strings.ContainsRune(extra, c)
	})
}
