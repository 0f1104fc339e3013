// Stockade runs a local MCP server in a sandbox, and checks every message on
// its pipes. This package holds flags and what a person sees, a file for each
// command; package supervisor does the work.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/pflag"

	"stockade/cmd/stockade/internal/accounts"
	_ "stockade/cmd/stockade/internal/boot"
	"stockade/profiles"
	"stockade/supervisor"
)

// commands lists the commands in the order that help shows them.
func commands() []command {
	return []command{
		wrapCommand,
		unwrapCommand,
		statusCommand,
		reviewCommand,
		approveCommand,
		grantCommand,
		revokeCommand,
		restartCommand,
		updateCommand,
		loginCommand,
		logoutCommand,
		secretCommand,
		forgetCommand,
		uninstallCommand,

		runCommand,
		inspectCommand,
		serveCommand,

		doctorCommand,
		logCommand,
		reportCommand,
		inventoryCommand,
		managedCommand,
		policyCommand,

		keygenCommand,
		signCommand,
		verifyCommand,

		completionCommand(),
	}
}

// A command is one row of [commands].
type command struct {
	name    string
	usage   []string // each form, after "stockade NAME"
	summary string   // one short line
	about   string   // paragraphs; an indented line is kept as it is
	example string   // help ends with it, and it must work
	// servers is set where the first argument is a server's name.
	servers bool
	// setup declares the flags, and returns what to do once they are parsed.
	setup func(*pflag.FlagSet) func(*call) error
}

// A call is one invocation of a command.
type call struct {
	args    []string // before "--"
	command []string // after it; nil if there is none
	out     *terminal
	err     *terminal
}

// Exit statuses, beside 0. Run has its own too.
const (
	exitFailed = 1 // or found something
	exitUsage  = 2
)

// An exitStatus ends a command that has said all that there is to say.
type exitStatus int

func (e exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

// A usageError is a mistake in the command line.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func main() {
	supervisor.Init()
	accounts.Init()
	hideArguments()
	os.Exit(dispatch(os.Args[1:], newTerminal(os.Stdout), newTerminal(os.Stderr)))
}

func dispatch(args []string, stdout, stderr *terminal) int {
	if len(args) == 0 {
		overview(stderr)
		return exitUsage
	}
	switch args[0] {
	case "--version", "-V", "version":
		stdout.printf("stockade %s\n", buildVersion())
		return 0
	case "--help", "-h", "help":
		if len(args) == 3 && args[1] == "--man" {
			return writeManual(args[2], stderr)
		}
		if len(args) == 1 || args[1] == "help" || strings.HasPrefix(args[1], "-") {
			overview(stdout)
			return 0
		}
		args = []string{args[1], "--help"}
	}
	cmd, err := lookUp(args[0])
	if err != nil {
		stderr.errorf("%v", err)
		return exitUsage
	}
	if err = cmd.invoke(&call{out: stdout, err: stderr}, args[1:]); err == nil {
		err = stdout.failed
	}
	if status, ok := errors.AsType[exitStatus](err); ok || err == nil {
		return int(status)
	}
	for _, fault := range unjoin(err) {
		stderr.errorf("%v", fault)
	}
	if _, ok := errors.AsType[usageError](err); !ok {
		return exitFailed
	}
	stderr.printf("Try `stockade %s --help`.\n", cmd.name)
	if cmd.name == runCommand.name { // its caller is a host, which shows no stderr
		tellHost(err)
	}
	return exitUsage
}

// unjoin undoes [errors.Join], so that each error gets a line. A line break in a text is never printed.
func unjoin(err error) (all []error) {
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok || errors.Join(joined.Unwrap()...).Error() != err.Error() { // or it has words of its own
		return []error{err}
	}
	for _, part := range joined.Unwrap() {
		all = append(all, unjoin(part)...)
	}
	return all
}

func lookUp(name string) (command, error) {
	var names []string
	for _, cmd := range commands() {
		if cmd.name == name {
			return cmd, nil
		}
		names = append(names, cmd.name)
	}
	if near := profiles.Suggest(name, names); near != "" {
		return command{}, fmt.Errorf("there is no command %q; did you mean %s?", name, near)
	}
	return command{}, fmt.Errorf("there is no command %q; `stockade --help` lists them", name)
}

// flags returns the command's flags, and what to do once they are parsed.
func (cmd command) flags() (*pflag.FlagSet, func(*call) error) {
	flags := pflag.NewFlagSet(cmd.name, pflag.ContinueOnError)
	flags.SortFlags, flags.Usage = false, func() {}
	if cmd.takesURL() {
		declareURL(flags)
	}
	return flags, cmd.setup(flags)
}

func (cmd command) invoke(c *call, args []string) (err error) {
	flags, action := cmd.flags()
	if err := flags.Parse(args); errors.Is(err, pflag.ErrHelp) {
		cmd.help(c.out, flags)
		return nil
	} else if err != nil {
		return usageError{explainFlags(err, flags, cmd.takesCommand() && !slices.Contains(args, "--"))}
	}
	c.args = flags.Args()
	if dash := flags.ArgsLenAtDash(); dash >= 0 && cmd.takesCommand() {
		c.args, c.command = c.args[:dash], append([]string{}, c.args[dash:]...)
	}
	if cmd.takesURL() {
		if c.command, err = commandOf(flags, c.command); err != nil {
			return err
		}
	}
	return action(c)
}

func (cmd command) takesURL() bool {
	return slices.ContainsFunc(cmd.usage, func(form string) bool { return strings.Contains(form, "--url URL") })
}

func (cmd command) takesCommand() bool {
	return slices.ContainsFunc(cmd.usage, func(form string) bool { return strings.Contains(form, "-- COMMAND") })
}

// withStore returns an action that opens the store for work. That makes folders,
// so check, if there is one, first looks for mistakes in the command line.
func withStore(check func(*call) error, work func(*call, *supervisor.Store) error) func(*call) error {
	return func(c *call) error {
		if check != nil {
			if err := check(c); err != nil {
				return err
			}
		}
		store, err := openStore()
		if err != nil {
			return err
		}
		return work(c, store)
	}
}

func oneServer(c *call) error {
	if len(c.args) != 1 {
		return usagef("name one server; `stockade status` lists them")
	}
	return nil
}

// servers returns the one server that is named, or else all.
func (c *call) servers(store *supervisor.Store) ([]string, error) {
	if len(c.args) > 1 {
		return nil, usagef("name one server, or none for all")
	} else if len(c.args) == 1 {
		return c.args, nil
	}
	return store.Names()
}

func noArguments(c *call) error {
	if len(c.args) > 0 {
		return usagef("%q is not expected here", c.args[0])
	}
	return nil
}

func openStore() (*supervisor.Store, error) { return supervisor.Open(os.Getenv("HOME"), os.Stderr) }

// untilSignal returns a context that ends when we are asked to.
func untilSignal() (context.Context, context.CancelFunc) {
	return signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
}
