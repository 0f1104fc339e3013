package launcher

import (
	"errors"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"stockade/supervisor/internal/program"
)

// nodeWords splits a line into the launcher's options and what it is to run. It
// reports false for another subcommand, such as `npm start`.
func nodeWords(launcher string, args []string) (options []option, rest []string, is bool, err error) {
	options, rest, is, err = nodeFlags.after(args, map[string][]string{"npm": {"exec", "x"}, "pnpm": {"dlx"}, "bun": {"x"}}[launcher]...)
	if i := slices.Index(rest, "--"); launcher == "npm" && i > 0 && !slices.Contains(args[:len(args)-len(rest)], "--") {
		// Unlike npx, npm exec takes flags for its own until "--".
		more, between, err := nodeFlags.read(rest[1:i])
		return append(options, more...), slices.Concat(rest[:1], between, rest[i+1:]), true, err
	}
	return options, rest, is, err
}

// nodeOptions applies the options that say what is fetched, and how it runs.
func (l *Line) nodeOptions(options []option) {
	for _, o := range options {
		switch {
		case o.name == "--package":
			l.Specs = append(l.Specs, l.nodeSpec(o.value))
		case o.name == "--bun":
			l.UnderBun = true
		case o.name == "--node-options":
			l.Set = append(l.Set, "NODE_OPTIONS="+o.value)
		case o.effect == source, o.effect == passed && l.Tool == NPM:
			l.pass(o)
		}
	}
}

func (l *Line) node(launcher string, args []string) (bool, error) {
	options, rest, is, err := nodeWords(launcher, args)
	if !is || err != nil {
		return is, err
	}
	l.Tool = map[string]Tool{"npx": NPM, "npm": NPM, "pnpx": PNPM, "pnpm": PNPM, "bunx": Bun, "bun": Bun}[launcher]
	// A host that was itself started by npx inherits that line's variables.
	if options, err = l.withVariables(nodeFlags, options, func(option) bool { return false }); err != nil {
		return true, err
	}
	l.nodeOptions(options)
	project := l.Request.Dir
	if dir, ok := value(options, "--prefix"); ok {
		project, l.placed = l.abs(dir), true
	}
	if call, ok := value(options, "--call"); ok {
		rest = []string{"sh", "-c", call}
	}
	if len(rest) == 0 || rest[0] == "" {
		return true, errors.New("the line names nothing to run")
	}
	if l.Args = rest[1:]; l.Specs == nil && rest[0] != "sh" {
		l.Specs = []Spec{l.nodeSpec(rest[0])}
	} else {
		l.Command = rest[0]
	}
	if l.Specs == nil {
		l.Local = filepath.Join(project, "node_modules/.bin")
		return true, nil
	}
	main := l.Specs[max(0, slices.IndexFunc(l.Specs, func(s Spec) bool { return path.Base(s.Name) == l.Command }))]
	l.identify("npm", main)
	if program.IsInterpreter(main.Name) || program.IsInterpreter(l.Command) {
		l.aboutScript(".js .mjs .cjs .ts .mts .cts") // npx tsx server.ts
	}
	if l.foreign(project) {
		project = filepath.Dir(l.abs(l.script))
	}
	if l.SettingsDir = project; l.Tool != PNPM {
		l.preferInstalled(project)
	}
	if yes, _ := value(options, "--yes"); l.Local == "" && (yes == "false" || has(options, "--no")) {
		return true, errors.New("the package is not installed, and the line forbids fetching it: install it, or remove --no or --no-install")
	}
	return true, nil
}

func (l *Line) nodeSpec(text string) Spec {
	if file := strings.TrimPrefix(text, "file:"); isPath(file) {
		return Spec{Text: l.abs(file)}
	}
	name, version := splitNodeSpec(text)
	if isTarball(text) && !strings.Contains(text, ":") && version == "" {
		return Spec{Text: l.abs(text)}
	}
	if !IsNodeName(name) || strings.ContainsAny(version, ":/\\") || isPath(version) || isTarball(text) {
		return Spec{Text: text}
	}
	return Spec{Text: text, Name: name}
}

func isTarball(text string) bool {
	text = strings.ToLower(text)
	return strings.HasSuffix(text, ".tgz") || strings.HasSuffix(text, ".tar.gz") || strings.HasSuffix(text, ".tar")
}

func splitNodeSpec(text string) (name, version string) {
	if i := strings.Index(text[min(1, len(text)):], "@"); i >= 0 {
		return text[:i+1], text[i+2:]
	}
	return text, ""
}

// IsNodeName reports whether name can be an npm package's.
func IsNodeName(name string) bool {
	if scoped, ok := strings.CutPrefix(name, "@"); ok {
		var scope string
		if scope, name, _ = strings.Cut(scoped, "/"); !madeOf(scope, "-_.~") {
			return false
		}
	}
	return madeOf(name, "-_.~") && name[0] != '.' && name[0] != '-'
}
