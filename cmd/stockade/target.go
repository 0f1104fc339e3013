package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"stockade/cmd/stockade/internal/hostconfig"
	"stockade/cmd/stockade/internal/wrapping"
	"stockade/profiles"
	"stockade/supervisor"
)

// target opens the store, and finds the server that the command line gives or names.
func (c *call) target(settings profiles.Layer) (store *supervisor.Store, opts supervisor.Options, err error) {
	if store, err = openStore(); err != nil {
		return nil, opts, err
	}
	if c.command == nil && len(c.args) == 1 {
		opts, err = recall(store, c.args[0], settings)
	} else {
		opts, err = c.options(settings)
	}
	return store, opts, err
}

// recall returns a server's last start, with more settings.
func recall(store *supervisor.Store, name string, settings profiles.Layer) (supervisor.Options, error) {
	if err := checkSettings(settings); err != nil {
		return supervisor.Options{}, err
	}
	command, variables := machineOf(store).Configured(name)
	opts, err := store.Recall(name, append(os.Environ(), variables...), command)
	if err != nil {
		return opts, unknownServer(store, name, err)
	}
	for word, values := range settings.Set {
		opts.Flags.Set[word] = append(opts.Flags.Set[word], values...)
	}
	return opts, nil
}

// allNames lists the servers that the store knows, and those that are wrapped and
// have yet to be started.
func allNames(store *supervisor.Store) ([]string, error) {
	names, err := store.Names()
	for _, s := range machineOf(store).Known().Servers {
		if s.Wrapped() && profiles.ValidName(s.Name) {
			names = append(names, s.Name)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names))), err
}

// unknownServer improves on the store's error for a name that it does not know.
func unknownServer(store *supervisor.Store, name string, err error) error {
	started, _ := store.Names() // err says what fails here
	all, _ := allNames(store)
	switch near := profiles.Suggest(name, all); {
	case near == "" || slices.Contains(started, near):
		return err
	case near == name:
		return fmt.Errorf("%s is wrapped, but has not been started yet: restart its IDE", name)
	default:
		return fmt.Errorf("there is no server %q; did you mean %s?", name, near)
	}
}

func machineOf(store *supervisor.Store) wrapping.Machine {
	return wrapping.Machine{Env: hostconfig.Env{Home: store.Home(), Lookup: os.LookupEnv}, Self: ownPath(), Store: store}
}

// ownPath prefers the path that we were started by, with its links: a package
// manager's link outlives the version that it leads to.
func ownPath() string {
	self, _ := os.Executable() // without /proc no sandbox starts either, as doctor says
	started, err := exec.LookPath(os.Args[0])
	if err == nil {
		started, err = filepath.Abs(started)
	}
	if real, _ := filepath.EvalSymlinks(started); err == nil && real == self {
		return started
	}
	return self
}
