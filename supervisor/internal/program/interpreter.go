package program

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// grammar is enough of an interpreter's command line to find its script.
type grammar struct {
	valued     string // options whose value is the next argument
	inline     string // options whose value is the code itself
	inert      string // options and subcommands that bring no other code into play
	subcommand string // a word that may come before the script
	tasks      bool   // it also runs a class, a project's task or a URL
	extensions string // those of its source files, in the order it tries them
}

const (
	javaScript = ".js .mjs .cjs .ts .mts .cts .json .node"
	nodeInert  = "--enable-source-maps --no-warnings --no-deprecation"
	nodeInline = "-e --eval -p --print"
	nodeValued = "-r --require --import --loader --experimental-loader -C --conditions --env-file --env-file-if-exists " +
		"--input-type --title --disable-warning --dns-result-order --unhandled-rejections --tsconfig -P --project --watch-path --run"
)

// grammarOf knows interpreters by file name, with any version cut off.
func grammarOf(path string) (grammar, bool) {
	switch family(path) {
	case "node", "nodejs", "ts-node":
		return grammar{valued: nodeValued, inline: nodeInline, inert: nodeInert, extensions: javaScript}, true
	case "tsx":
		return grammar{valued: nodeValued + " --include --exclude --ignore", inline: nodeInline, inert: nodeInert, subcommand: "watch", extensions: javaScript}, true
	case "bun", "deno":
		return grammar{
			valued: "-r --preload -c --config --import-map --cert", inline: "-e --eval",
			inert: "run " + nodeInert, subcommand: "run", tasks: true, extensions: javaScript,
		}, true
	case "python", "pypy":
		return grammar{valued: "-W -X --check-hash-based-pycs", inline: "-c", inert: "-u -B -E -I -O -s", extensions: ".py .so"}, true
	case "sh", "bash", "dash", "zsh", "ash", "ksh":
		return grammar{valued: "-o +o -O +O --rcfile", inline: "-c", inert: "-e -u -x -B -E", extensions: ".sh .bash .py " + javaScript}, true
	case "ruby":
		return grammar{valued: "-I -r", inline: "-e", extensions: ".rb"}, true
	case "perl":
		return grammar{valued: "-I", inline: "-e -E", extensions: ".pl .pm"}, true
	case "php":
		return grammar{valued: "-c -d", inline: "-r", extensions: ".php"}, true
	case "java":
		return grammar{valued: "-cp -classpath --class-path -p --module-path --add-opens --add-modules", tasks: true}, true
	case "dotnet":
		return grammar{subcommand: "exec", tasks: true}, true
	}
	return grammar{}, false
}

// family turns /usr/bin/python3.13t into python.
func family(path string) string {
	name := filepath.Base(path)
	if i := strings.IndexAny(name, "0123456789"); i > 0 && strings.Trim(name[i:], "0123456789.td") == "" {
		return name[:i]
	}
	return name
}

// IsInterpreter reports whether an executable only runs what its arguments name.
func IsInterpreter(path string) bool {
	_, ok := grammarOf(path)
	return ok
}

func isPython(path string) bool { return oneOf(family(path), "python pypy") }

func isShell(path string) bool { return oneOf(family(path), "sh bash dash zsh ash ksh") }

func oneOf(word, words string) bool { return slices.Contains(strings.Fields(words), word) }

// interpreted finds what an interpreter or wrapper is asked to run, and returns
// it with the arguments that remain. Any other program has no subject but itself.
func (r *resolver) interpreted(c command, exe executable) (subject, []string, error) {
	if filepath.Base(exe.spelled) == "env" {
		inner, err := c.underEnv()
		if err != nil {
			return subject{}, nil, err
		}
		_, what, err := r.command(inner)
		what.entry = ""
		return what, nil, err
	}
	g, ok := grammarOf(exe.spelled)
	if !ok {
		r.packageScript(c)
		r.toolchain(c)
		return subject{}, c.argv[1:], nil
	}
	python := isPython(exe.spelled)
	var options []string // which may name paths
	plain := true        // nothing runs before the script
	for args := c.argv[1:]; len(args) > 0; args = args[1:] {
		arg, rest := args[0], args[1:]
		if python || isShell(exe.spelled) {
			arg, rest = lastOfCluster(arg, rest, python)
		}
		switch {
		case python && arg == "-m" && len(rest) > 0:
			what := r.module(c, exe.venv, rest[0])
			what.args = rest[1:]
			return what, append(options, rest[1:]...), nil
		case oneOf(arg, g.inline) && len(rest) > 0:
			what, err := r.inline(c, exe, rest[0], rest[1:])
			what.entry = ""
			return what, append(options, rest[1:]...), err
		case oneOf(arg, g.valued) && len(rest) > 0:
			options, args, plain = append(options, rest[0]), rest, false
			if oneOf(arg, "-r --require --import --loader") {
				r.nodeModules(c.workingFolder())
			} else if arg == "--run" {
				r.workingProject(c)
			}
		case strings.HasPrefix(arg, "-") || arg == g.subcommand:
			options, plain = append(options, arg), plain && g.isInert(args[0])
		default:
			what, err := r.namedScript(c, exe, g, arg)
			if what.args = rest; !plain {
				what.entry = ""
			}
			return what, append(options, rest...), err
		}
	}
	return subject{}, options, nil
}

// isInert takes a cluster such as "-eu" letter by letter.
func (g grammar) isInert(option string) bool {
	letters, short := strings.CutPrefix(option, "-")
	if !short || letters == "" || letters[0] == '-' {
		return oneOf(option, g.inert)
	}
	return !strings.ContainsFunc(letters, func(letter rune) bool { return !oneOf("-"+string(letter), g.inert) })
}

// lastOfCluster reads "-lc" as "-c", and Python's "-umpkg" as "-m pkg".
func lastOfCluster(arg string, rest []string, python bool) (string, []string) {
	if len(arg) < 3 || arg[0] != '-' || arg[1] == '-' {
		return arg, rest
	}
	if !python {
		if strings.Contains(arg, "c") {
			return "-c", rest
		}
		return "-" + arg[len(arg)-1:], rest
	}
	i := strings.IndexAny(arg, "cmWX")
	if i < 0 || arg[i] == 'W' || arg[i] == 'X' {
		return arg, rest
	}
	if value := arg[i+1:]; value != "" {
		rest = append([]string{value}, rest...)
	}
	return "-" + arg[i:i+1], rest
}

func (r *resolver) namedScript(c command, exe executable, g grammar, arg string) (subject, error) {
	typed := c.abs(arg)
	suffixes := []string{""}
	if g.extensions == javaScript {
		suffixes = append(suffixes, strings.Fields(javaScript)...)
	}
	for _, suffix := range suffixes {
		if p, err := locate(typed+suffix, c.via); err == nil {
			r.script(c, p, exe)
			return subject{identity: r.identify(p), name: NameOfPath(filepath.Clean(typed), r.home), entry: p.path}, nil
		}
	}
	if g.tasks {
		if runner := family(exe.spelled); runner == "bun" || runner == "deno" && arg == "task" {
			r.workingProject(c)
		}
		return subject{identity: family(exe.spelled) + ":" + arg + " in " + c.dir, name: Name(arg)}, nil
	}
	return subject{}, &NotFoundError{Command: typed}
}

// inline handles code given on the command line.
func (r *resolver) inline(c command, exe executable, code string, args []string) (subject, error) {
	if isShell(exe.spelled) {
		if what, err := r.shellLine(c, code, args); err != nil || what.identity != "" {
			return what, err
		}
	} else if !isPython(exe.spelled) {
		r.nodeModules(c.workingFolder())
	}
	sum := sha256.Sum256([]byte(code))
	return subject{identity: fmt.Sprintf("code:%x", sum), name: Name(fmt.Sprintf("%s-%x", family(exe.spelled), sum[:4])), args: args}, nil
}

func (c command) workingFolder() place {
	p, err := locate(c.dir, c.via)
	if err != nil {
		return place{path: "/"}
	}
	return p
}
