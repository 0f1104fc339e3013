package launcher

import (
	"errors"
	"slices"
	"strings"
)

// pythonSources choose where packages come from (a file of requirements can name
// an index too), and pythonPassed how they are picked.
const (
	pythonFiles   = "--with-requirements -c/--constraints --overrides"
	pythonSources = pythonFiles + " --index --default-index -i/--index-url --extra-index-url -f/--find-links"
	pythonPassed  = "--prerelease --resolution --exclude-newer --index-strategy --allow-insecure-host --torch-backend"
	pythonSwitch  = "--no-index --native-tls --system-certs --no-build --no-config"
	projectPassed = "--extra --no-extra --group --no-group --only-group"
	projectSwitch = "--all-extras --no-dev --only-dev --no-default-groups --all-groups"
)

var (
	uvFlags = flags{
		valued: pythonSources + " " + pythonPassed + " " + projectPassed + " --from -w/--with --with-editable -p/--python --env-file " +
			"--directory --project --package --cache-dir --color --link-mode --python-preference --refresh-package --reinstall-package -P/--upgrade-package",
		plain: pythonSwitch + " " + projectSwitch + " -q/--quiet -qq -v/--verbose -vv --isolated --refresh --reinstall -U/--upgrade -n/--no-cache --offline " +
			"--no-progress --compile-bytecode --managed-python --no-managed-python --no-python-downloads --no-env-file " +
			"--frozen --locked --no-sync --exact --active --no-editable --all-packages --no-project -m/--module -s/--script",
	}
	pipxFlags = flags{valued: "--spec/--from --with --python -i/--index-url", plain: "-q/--quiet -v/--verbose --no-cache"}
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
	ownRegistry, err := l.pythonOptions(options, rest)
	if err != nil {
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
	l.identify("pypi", main, ownRegistry)
	if l.Command == "python" || listed("mcp fastmcp", main.Name) {
		l.aboutScript(".py")
	}
	return true, nil
}

// pythonOptions applies what uvx, uv run and pipx share.
func (l *Line) pythonOptions(options []option, rest []string) (ownRegistry bool, err error) {
	if len(rest) == 0 || rest[0] == "" {
		return false, errors.New("the line names nothing to run")
	}
	if dir, ok := value(options, "--directory"); ok {
		l.Request.Dir = l.abs(dir)
	}
	ownRegistry = true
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
		case o.name == "--env-file":
			if err := l.loadEnv(l.abs(o.value)); err != nil {
				return false, err
			}
		case listed(pythonSources, o.name):
			if listed(pythonFiles+" --find-links", o.name) && !strings.Contains(o.value, "://") {
				o.value = l.abs(o.value)
			}
			l.Options, ownRegistry = append(l.Options, o.String()), false
		case listed(pythonPassed+" "+pythonSwitch, o.name):
			l.Options, ownRegistry = append(l.Options, o.String()), ownRegistry && o.name != "--no-config"
		}
	}
	return ownRegistry, nil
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
	name := text[:strings.IndexAny(text+" ", " [<>=!~;(")]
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
