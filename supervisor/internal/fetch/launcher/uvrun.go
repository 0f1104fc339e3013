package launcher

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"stockade/internal/files"
	"stockade/supervisor/internal/program"
)

// uvRun reads `uv run`. A project's own .venv is used as it is. Without one, its
// dependencies are fetched, and its code is imported from where it lies.
func (l *Line) uvRun(args []string) (bool, error) {
	options, rest, is, err := uvFlags.after(args, "run")
	if !is || err != nil {
		return is, err
	}
	if options, err = l.pythonOptions(uvFlags, options, rest, false); err != nil {
		return true, err
	}
	has := func(name string) bool { return has(options, name) }
	start := l.Request.Dir
	if dir, ok := value(options, "--project"); ok {
		start = l.abs(dir)
	}
	l.Command, l.Args = rest[0], rest[1:]
	l.nameRun(start, has("--module"))

	switch {
	case has("--module"):
		l.Command, l.Args = "python", append([]string{"-m"}, rest...)
	case has("--script") || strings.HasSuffix(rest[0], ".py"):
		l.Command, l.Args = "python", rest
		if inline, err := l.inlineMetadata(l.abs(rest[0])); inline || err != nil {
			l.SettingsDir = filepath.Dir(l.abs(rest[0]))
			return true, err
		}
	}
	// Any other command may be the project's own, and the script only its argument.
	l.placed = l.placed || has("--project") || has("--directory") || !program.IsInterpreter(l.Command) && !listed("mcp fastmcp", l.Command)
	project, inProject := nearest(start, "pyproject.toml")
	if inProject = inProject && !has("--no-project") && !l.foreign(project); inProject {
		l.Source = project
	}
	if l.SettingsDir = start; l.foreign(start) && !inProject {
		l.SettingsDir = filepath.Dir(l.abs(l.script))
	}
	// The .venv may be that of a workspace further up.
	dir, ok := nearest(start, ".venv/pyvenv.cfg")
	venv := ""
	if active := l.Request.Getenv("VIRTUAL_ENV"); active != "" && has("--active") {
		venv = l.abs(active)
	} else if own := l.Request.Getenv("UV_PROJECT_ENVIRONMENT"); own != "" && inProject {
		if own = files.Abs(own, l.Request.Home, project); files.Exists(own + "/pyvenv.cfg") {
			venv = own
		}
	} else if ok && !l.foreign(dir) && (!inProject || dir == project || !files.Exists(project+"/uv.lock") && files.Exists(dir+"/uv.lock")) {
		venv = filepath.Join(dir, ".venv")
	}
	if venv != "" && l.Specs == nil && !has("--isolated") && !has("--with-requirements") {
		l.Local = filepath.Join(venv, "bin")
		return true, nil
	}
	if !inProject {
		return true, nil
	}
	for _, o := range options {
		if o.effect == ofProject {
			l.ProjectOptions = append(l.ProjectOptions, o.String())
		}
	}
	return true, l.unsyncedProject(project)
}

// nameRun goes by the line alone, so that syncing a project changes nothing.
func (l *Line) nameRun(dir string, module bool) {
	what := l.Command
	if i := slices.Index(l.Args, "-m"); program.IsInterpreter(what) && i >= 0 && i+1 < len(l.Args) {
		what, module = l.Args[i+1], true
	}
	if !module && l.aboutScript(".py") {
		return
	}
	l.Identity = "python:" + what + " in " + dir
	l.Name = program.NameOfPath(filepath.Join(dir, strings.ReplaceAll(what, ".", "/")), l.Request.Home)
}

// inlineMetadata reads the dependencies that a script lists, as PEP 723 has it.
func (l *Line) inlineMetadata(script string) (found bool, err error) {
	text, _ := readFile(script) // finding the program reports a missing script
	_, block, found := strings.Cut("\n"+strings.ReplaceAll(text, "\r\n", "\n"), "\n# /// script\n")
	block, _, closed := strings.Cut("\n"+block+"\n", "\n# ///\n")
	if !found || !closed {
		return false, nil
	}
	var metadata struct {
		Python       string   `toml:"requires-python"`
		Dependencies []string `toml:"dependencies"`
		Tool         struct{ UV map[string]any }
	}
	if toml.Unmarshal([]byte(strings.ReplaceAll(block, "\n#", "\n")), &metadata) != nil {
		return true, fmt.Errorf("the script block of %q is not valid TOML", script)
	}
	for key := range metadata.Tool.UV {
		if l.Tool == UV && (key == "sources" || l.origins == nil && l.Sources == nil && listed("index index-url extra-index-url find-links", key)) {
			return true, fmt.Errorf("%q says where its packages come from, which a server could have written: name an index on the line with --index, and move a source to --with", script)
		}
	}
	for _, text := range metadata.Dependencies {
		// A server may have written this, and must not choose a host or a folder.
		spec := l.pythonSpec(text)
		if spec.Name == "" {
			return true, fmt.Errorf("%q depends on a URL or path: move that dependency to --with", script)
		}
		l.Specs = append(l.Specs, spec)
	}
	l.wantPython(metadata.Python)
	return true, nil
}

// wantPython takes a version from a project's file, but never a path.
func (l *Line) wantPython(version string) {
	if version = strings.TrimSpace(version); l.Python == "" && madeOf(version, ".,<>=!~*+@- ") {
		l.Python = version
	}
}

func (l *Line) unsyncedProject(dir string) error {
	l.Project = map[string]string{}
	for _, name := range []string{"pyproject.toml", "uv.lock"} {
		if text, err := readFile(filepath.Join(dir, name)); err == nil {
			l.Project[name] = text
		} else if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	var file struct {
		Project struct {
			Python  string            `toml:"requires-python"`
			Scripts map[string]string `toml:"scripts"`
		} `toml:"project"`
	}
	if toml.Unmarshal([]byte(l.Project["pyproject.toml"]), &file) != nil {
		return fmt.Errorf("the pyproject.toml in %q is not valid TOML", dir)
	}
	pinned, _ := readFile(filepath.Join(dir, ".python-version")) // most projects have none
	l.wantPython(pinned)
	l.wantPython(file.Project.Python)

	// The project is not built: that would write to it.
	l.Set = append(l.Set, "PYTHONPATH="+filepath.Join(dir, "src")+":"+dir)
	if module, function, ok := strings.Cut(file.Project.Scripts[l.Command], ":"); ok && madeOf(module, "_.") && madeOf(function, "_.") {
		code := fmt.Sprintf("import sys, %s as m; del sys.argv[0]; sys.exit(m.%s())", module, function)
		l.Command, l.Args = "python", append([]string{"-c", code, l.Command}, l.Args...)
	}
	return nil
}
