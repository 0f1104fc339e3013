package launcher

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// An effect is what stockade does with a launcher's flag.
type effect int

const (
	applied    effect = iota // the code that reads the line acts on it
	ignored                  // it is about output, caches or updates, of which a locked tree has its own
	refused                  // it cannot be honoured
	passed                   // the package manager gets it, to pick packages by
	passedAll                // so does each of its commands, as it is about none of the packages
	source                   // passed, and chooses where packages come from
	sourceFile               // a source that is a file of requirements, which can name an index
	ofProject                // passed, and picks among a project's dependencies
)

// flags lists a launcher's flags by effect, separated by spaces. An entry is
// a flag's spellings, such as "VARIABLE/-s/--long", with "=" if it takes a value.
type flags map[effect]string

// An option is one flag of a line, under its last spelling.
type option struct {
	name, value string
	effect      effect
	inherited   bool // from a variable that the server's entry does not name
}

func (o option) String() string { return strings.TrimSuffix(o.name+"="+o.value, "=") }

func (f flags) lookup(spelling string) (o option, valued, ok bool) {
	for effect, list := range f {
		for entry := range strings.FieldsSeq(list) {
			entry, valued := strings.CutSuffix(entry, "=")
			if spellings := strings.Split(entry, "/"); slices.Contains(spellings, spelling) {
				return option{name: spellings[len(spellings)-1], effect: effect}, valued, true
			}
		}
	}
	scope := strings.HasPrefix(spelling, "--@") && strings.HasSuffix(spelling, ":registry")
	return option{name: spelling, effect: source}, true, scope && strings.Contains(f[source], "--registry=")
}

const installInstead = "remove it, or install the package and give its executable as the command"

// read returns the options before the first other argument, and all from it on.
// A flag that we do not know is an error: we could not tell where the package is.
func (f flags) read(args []string) (options []option, rest []string, err error) {
	return f.readOr(args, errors.New(installInstead))
}

// readOr is read, with the way out that a refusal names.
func (f flags) readOr(args []string, instead error) (options []option, rest []string, err error) {
	for len(args) > 0 && strings.HasPrefix(args[0], "-") {
		arg := args[0]
		if args = args[1:]; arg == "--" {
			break
		}
		name, value, attached := strings.Cut(arg, "=")
		if len(name) > 2 && name[1] != '-' { // -p3.12, or -qU
			name, value, attached = arg[:2], arg[2:], true
			if _, valued, _ := f.lookup(name); !valued {
				args, value = append([]string{"-" + value}, args...), ""
			}
		}
		o, valued, ok := f.lookup(name)
		switch {
		case !ok:
			return nil, nil, fmt.Errorf("stockade does not know the flag %q: %w", name, instead)
		case o.effect == refused:
			return nil, nil, fmt.Errorf("stockade cannot honour %s: %w", o.name, instead)
		case valued && !attached && len(args) == 0:
			return nil, nil, fmt.Errorf("%s needs a value", name)
		case valued && !attached:
			value, args = args[0], args[1:]
		}
		o.value = value
		options = append(options, o)
	}
	return options, args, nil
}

// withVariables adds the options that variables stand for, unless the line has
// that flag itself. It leaves out the inherited ones that keep does not accept.
func (l *Line) withVariables(f flags, options []option, keep func(option) bool) ([]option, error) {
	typed := options
	for _, name := range variableNames(l.Request.Env) {
		o, valued, ok := f.lookup(strings.ToUpper(name))
		text := l.Request.Getenv(name)
		if !ok || !isManagers(name) || text == "" || has(typed, o.name) || !valued && !listed("1 true t yes y on", strings.ToLower(text)) {
			continue
		}
		switch o.inherited = !slices.Contains(l.named, name); {
		case o.inherited && !keep(o):
		case o.effect == refused:
			return nil, fmt.Errorf("stockade cannot honour %s: %s", name, installInstead)
		case !valued:
			options = append(options, o)
		case listed("--directory --project --call", o.name):
			o.value = text
			options = append(options, o)
		default: // a list
			for o.value = range strings.FieldsSeq(text) {
				options = append(options, o)
			}
		}
	}
	return options, nil
}

// after reads options on both sides of a subcommand, such as "tool run", if the
// launcher has any. It reports false if the line has another one.
func (f flags) after(args []string, subcommands ...string) (options []option, rest []string, is bool, err error) {
	before, rest, err := f.read(args)
	if len(subcommands) == 0 {
		return before, rest, true, err
	}
	for _, subcommand := range subcommands {
		words := strings.Fields(subcommand)
		if err != nil && slices.Contains(args, words[0]) {
			return nil, nil, true, err
		}
		if len(rest) >= len(words) && slices.Equal(rest[:len(words)], words) {
			options, rest, err = f.read(rest[len(words):])
			return append(before, options...), rest, true, err
		}
	}
	return nil, nil, false, nil
}

func listed(list, word string) bool { return slices.Contains(strings.Fields(list), word) }

func has(options []option, name string) bool {
	_, ok := value(options, name)
	return ok
}

func value(options []option, name string) (string, bool) {
	for _, o := range slices.Backward(options) {
		if o.name == name {
			return o.value, true
		}
	}
	return "", false
}
