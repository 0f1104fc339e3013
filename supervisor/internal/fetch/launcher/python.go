package launcher

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"
	"strings"
)

func (l *Line) python(launcher string, args []string) (bool, error) {
	tool, known, subcommand := UV, uvFlags, []string(nil)
	switch launcher {
	case "pipx":
		tool, known, subcommand = Pip, pipxFlags, []string{"run"}
	case "uv":
		subcommand = []string{"tool run"}
	}
	l.Tool = tool
	options, rest, is, err := known.after(args, subcommand...)
	if !is && launcher == "uv" {
		return l.uvRun(args)
	} else if !is || err != nil {
		return is, err
	}
	if options, err = l.pythonOptions(known, options, rest, true); err != nil {
		return true, err
	}
	main := l.pythonSpec(rest[0])
	from, hasFrom := value(options, "--from")
	version, isPython := strings.CutPrefix(rest[0], "python")
	switch version = strings.TrimPrefix(version, "@"); {
	case hasFrom:
		main, l.Command = l.pythonSpec(from), rest[0]
	case strings.HasSuffix(rest[0], ".py") && l.Tool == UV:
		return true, errors.New("it runs packages: start a script with `uv run`")
	case strings.HasSuffix(rest[0], ".py"):
		l.Command, l.Args = "python", rest
		l.nameRun(l.Request.Dir, false)
		_, err := l.inlineMetadata(l.abs(rest[0]))
		return true, err
	case l.Tool == UV && isPython && strings.Trim(version, "0123456789.") == "": // the interpreter, and no package
		l.Command, l.Args = "python", rest[1:]
		l.wantPython(version)
		l.nameRun(l.Request.Dir, false)
		return true, nil
	}
	l.Specs, l.Args = slices.Insert(l.Specs, 0, main), rest[1:]
	l.identify("pypi", main)
	if l.Command == "python" || listed("mcp fastmcp", main.Name) {
		l.aboutScript(".py")
	}
	if l.Tool != UV || has(options, "--isolated") || strings.HasSuffix(cmp.Or(from, rest[0]), "@latest") {
		return true, nil
	}
	return true, l.preferTool(options)
}

// pythonOptions applies what uvx, uv run and pipx share, and returns the options
// with those from variables. Only a tool takes its constraints from there.
func (l *Line) pythonOptions(known flags, options []option, rest []string, tool bool) ([]option, error) {
	if len(rest) == 0 || rest[0] == "" {
		return nil, errors.New("the line names nothing to run")
	}
	options, err := l.withVariables(known, options, func(o option) bool { return o.effect != refused })
	if dir, ok := value(options, "--directory"); ok {
		l.Request.Dir = l.abs(dir)
	}
	for _, o := range options {
		switch {
		case o.name == "--with" || o.name == "--with-editable":
			for _, text := range splitRequirements(o.value) {
				l.Specs = append(l.Specs, l.pythonSpec(text))
			}
		case o.name == "--python":
			if l.Python = o.value; strings.Contains(o.value, "/") {
				l.Python = l.abs(o.value)
			}
		case o.name == "--env-file" && !has(options, "--no-env-file"):
			if l.SkippedEnvFile = o.inherited; !o.inherited {
				err = cmp.Or(err, l.loadEnv(l.abs(o.value)))
			}
		case o.effect == sourceFile && !tool && o.name != "--with-requirements":
		case (o.effect == sourceFile || o.name == "--find-links") && !strings.Contains(o.value, "://"):
			o.inherited = o.inherited && filepath.IsAbs(o.value) // a relative path is a project's
			o.value = l.abs(o.value)
			l.pass(o)
		case o.effect == source, o.effect == sourceFile, o.effect == passed, o.effect == passedAll:
			l.pass(o)
		}
	}
	return options, err
}

// splitRequirements splits "a,b[x,y]>=1,<2" before each name.
func splitRequirements(text string) (requirements []string) {
	for part := range strings.SplitSeq(text, ",") {
		part = strings.TrimSpace(part)
		last := len(requirements) - 1
		if last >= 0 && (strings.IndexAny(part, "<>=!~") == 0 || strings.Count(requirements[last], "[") > strings.Count(requirements[last], "]")) {
			requirements[last] += "," + part
		} else if part != "" {
			requirements = append(requirements, part)
		}
	}
	return requirements
}

// pythonSpec reads a requirement, or uvx's NAME@VERSION.
func (l *Line) pythonSpec(text string) Spec {
	if isPath(text) {
		return Spec{Text: l.abs(text)}
	}
	if base, version, ok := strings.Cut(text, "@"); ok && version == "latest" {
		text = base
	} else if ok && madeOf(version, ".!+-") && version[0] >= '0' && version[0] <= '9' && !strings.Contains(base, ":") && !isArchive(version) {
		text = base + "==" + version
	}
	name, _, _ := splitRequirement(text)
	if !madeOf(name, "-_.") || name[0] == '-' || strings.ContainsAny(text, "@/\\\n") || isArchive(name) {
		return Spec{Text: text}
	}
	return Spec{Text: text, Name: NormalName(name)}
}

func isArchive(name string) bool {
	return isTarball(name) || slices.ContainsFunc([]string{".whl", ".zip", ".bz2", ".xz", ".zst"}, func(ext string) bool { return strings.HasSuffix(name, ext) })
}

// NormalName spells a Python package's name as PEP 503 does.
func NormalName(name string) string {
	return strings.Join(strings.FieldsFunc(strings.ToLower(name), func(c rune) bool { return strings.ContainsRune("-_.", c) }), "-")
}
