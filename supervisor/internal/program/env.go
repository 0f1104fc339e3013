package program

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// underEnv returns the command that env(1) runs when given c's arguments.
func (c command) underEnv() (command, error) {
	args := c.argv[1:]
	c.env = slices.Clip(c.env)
	for len(args) > 0 {
		arg := args[0]
		args = args[1:]
		option, value, attached := envOption(arg)
		if option != 0 && !attached && len(args) > 0 {
			value, args = args[0], args[1:]
		}
		switch {
		case option == 'S':
			words, err := splitWords(value, c)
			if err != nil {
				return c, fmt.Errorf("env -S %q: %w", value, err)
			}
			if c.depth++; c.depth > maxDepth {
				return c, errors.New("env -S is nested too deeply")
			}
			args = append(words, args...)
		case option == 'C':
			c.dir = c.abs(value)
		case option == 'u':
			c.env = append(c.env, value+"=")
		case arg == "-i" || arg == "-" || arg == "--ignore-environment":
			c.env = nil
		case strings.HasPrefix(arg, "-"):
		case strings.Contains(arg, "="):
			c.env = append(c.env, arg)
		default:
			return c.then(append([]string{arg}, args...)...), nil
		}
	}
	return c, errors.New("env is given no command to run")
}

// envOption recognises the options of env(1) that take a value.
func envOption(arg string) (option byte, value string, attached bool) {
	for short, long := range map[byte]string{'S': "--split-string", 'C': "--chdir", 'u': "--unset"} {
		if name, value, attached := strings.Cut(arg, "="); name == long {
			return short, value, attached
		}
		if len(arg) > 1 && arg[0] == '-' && arg[1] == short {
			return short, arg[2:], len(arg) > 2
		}
	}
	return 0, "", false
}
