package program

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"stockade/internal/files"
)

// maxShellLine keeps the recursive parser's stack small.
const maxShellLine = 16 << 10

// shellLine resolves every command of `sh -c line` that can be known without
// running anything. The line is about the last one that is not a system tool.
func (r *resolver) shellLine(c command, line string, args []string) (subject, error) {
	if len(line) > maxShellLine {
		return subject{}, fmt.Errorf("the shell line is longer than %d bytes: move it to a script", maxShellLine)
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(line), "")
	if err != nil {
		return subject{}, fmt.Errorf("the shell line cannot be read: %w", err)
	}
	c.env = append(slices.Clip(c.env), "HOME="+r.home)
	for i, arg := range args {
		c.env = append(c.env, strconv.Itoa(i)+"="+arg)
	}
	var last subject
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.DeclClause:
			c.env = assign(c, node.Args)
		case *syntax.CallExpr:
			if len(node.Args) == 0 {
				c.env = assign(c, node.Assigns)
			} else if what := r.shellCall(&c, node); what.identity != "" && (last.identity == "" || !isSystemTool(what)) {
				last = what
			}
		}
		return true
	})
	return last, nil
}

func isSystemTool(s subject) bool {
	return files.WithinAny(strings.TrimPrefix(s.identity, "file:"), system)
}

// shellCall follows one simple command, which may change the state in c. One
// that cannot be found is left for the shell to report: it may never be reached.
func (r *resolver) shellCall(c *command, call *syntax.CallExpr) subject {
	switch argv := c.knownWords(call); {
	case len(argv) == 0 || oneOf(argv[0], "echo printf test [ true false set"):
	case argv[0] == "cd" && len(argv) > 1:
		c.dir = filepath.Clean(c.abs(argv[len(argv)-1]))
		r.needs = append(r.needs, need{place: place{links: c.workingFolder().links}})
	case oneOf(argv[0], ". source") && len(argv) > 1:
		r.arguments(*c, argv[1:2])
		if script := c.abs(argv[1]); filepath.Base(script) == "activate" {
			c.env = append(slices.Clip(c.env), "PATH="+filepath.Dir(script)+":"+c.getenv("PATH"))
		}
	default:
		inner := c.then(argv...)
		inner.env = assign(*c, call.Assigns)
		_, what, _ := r.command(inner)
		return what
	}
	return subject{}
}

func (c command) knownWords(call *syntax.CallExpr) []string {
	var argv []string
	for _, word := range call.Args {
		fields, err := expand.Fields(c.expansion(), word)
		if err != nil {
			break
		}
		argv = append(argv, fields...)
	}
	if len(argv) > 0 && oneOf(argv[0], "exec command") {
		argv = argv[1:]
	}
	return argv
}

func assign(c command, assigns []*syntax.Assign) []string {
	c.env = slices.Clip(c.env)
	for _, a := range assigns {
		if a.Name == nil || a.Value == nil {
			continue
		}
		if value, err := expand.Literal(c.expansion(), a.Value); err == nil {
			c.env = append(c.env, a.Name.Value+"="+value)
		}
	}
	return c.env
}

// expansion knows variables, and fails on whatever would run a command.
func (c command) expansion() *expand.Config {
	return &expand.Config{
		Env: expand.FuncEnviron(func(name string) string {
			if name == "PWD" {
				return c.dir
			}
			return c.getenv(name)
		}),
		ProcSubst: func(*syntax.ProcSubst) (string, error) { return "", errors.ErrUnsupported },
	}
}

// splitWords splits the string of `env -S`, which has quotes and variables.
func splitWords(s string, c command) ([]string, error) {
	var words []string
	for word, err := range syntax.NewParser(syntax.Variant(syntax.LangPOSIX)).WordsSeq(strings.NewReader(s)) {
		if err != nil {
			return nil, err
		}
		value, err := expand.Literal(c.expansion(), word)
		if err != nil {
			return nil, err
		}
		words = append(words, value)
	}
	return words, nil
}

// shellScript records the runtimes that a wrapper script mentions. A script is
// the server's own text, so the paths in it show nothing.
func (r *resolver) shellScript(c command, script place) {
	c.via = script.trail()
	for word := range words(text(script.path)) {
		var candidates []string
		if IsInterpreter(word) && !isShell(word) {
			candidates = []string{word}
		} else if oneOf(word, "venv .venv") {
			candidates = []string{filepath.Join(script.path, "..", word, "bin/python"), filepath.Join(script.path, "../..", word, "bin/python")}
		}
		for _, name := range candidates {
			if r.first("mentioned " + name) {
				_, _ = r.executable(c.then(name)) // a mention need not be a use
			}
		}
	}
}
