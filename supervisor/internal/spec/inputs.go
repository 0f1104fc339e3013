package spec

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"stockade/internal/files"
	"stockade/profiles"
	"stockade/supervisor/internal/floor"
)

// Inputs are the sources of one server's settings.
type Inputs struct {
	Account               Account
	Name                  string
	Host                  Variables // the caller's whole environment
	Config, Stored, Flags profiles.Layer
	Policy                floor.Floor
	// Secret reads a value of `stockade secret`. It is nil where nothing is to start.
	Secret func(name string) (string, error)
	Err    error // what could not be read, and is left empty
}

// Read reads the floor and the user's files for a server, or with no name those for all.
func Read(account Account, name string, flags profiles.Layer, environ []string) Inputs {
	in := Inputs{Account: account, Name: name, Host: VariablesOf(environ), Flags: flags}
	var invalid, err error
	in.Policy, invalid = floor.Load()
	if in.Config, err = ReadLayer(account.ConfigFile()); err == nil && name != "" {
		in.Stored, err = ReadLayer(account.ServerFile(name))
	}
	in.Err = cmp.Or(invalid, err)
	return in
}

// ReadLayer reads one settings file, which need not exist.
func ReadLayer(path string) (profiles.Layer, error) {
	file, err := ReadFile(path)
	if err != nil || file == nil {
		return profiles.Layer{}, err
	}
	return profiles.Parse(path, file)
}

// ReadFile returns a settings file's bytes as they are, or nil if there is no such file.
func ReadFile(path string) ([]byte, error) {
	file, err := files.Read(path, 1<<20)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, brokenLink(path, filepath.Dir(path))
	} else if err != nil {
		return nil, fmt.Errorf("cannot read the settings: %w", err)
	}
	return file, nil
}

// brokenLink keeps settings in a dotfiles folder that has moved, or is not
// mounted, from passing for none: they may be what denies a tool.
func brokenLink(paths ...string) error {
	for _, path := range paths {
		if target, err := os.Readlink(path); err == nil && files.Real(path) == path {
			return fmt.Errorf("cannot read the settings: %s is a link to %s, which is missing: restore that, or remove the link", path, target)
		}
	}
	return nil
}

// restrictions returns what a server's own file still says for another program
// under its name: that which cannot widen anything. A setting that is not
// listed here is dropped.
func restrictions(stored profiles.Layer) profiles.Layer {
	kept := []string{
		"secret", "allow-request", "allow-tool", "deny-tool", "scope", "prefix", "revisions", "memory", "cpus", "pids", "open-files",
		"untrusted", "sensitive", "consequential", "log-export", "start", "restart", "idle-stop", "keeps-state",
		"backend=gvisor", "home=ephemeral", "first-use=review", "first-use=signed", "auto-approve=none",
		"arguments=strict", "taint=strict", "require-cgroups=true", "sampling=false", "profile=none",
	}
	narrow := profiles.Layer{Source: stored.Source, Set: map[string][]string{}, Revoke: map[string][]string{}}
	for _, word := range profiles.Vocabulary() {
		for _, value := range stored.Set[word.Name] {
			if slices.ContainsFunc(kept, func(k string) bool {
				name, only, exact := strings.Cut(k, "=")
				return name == word.Name && (!exact || word.Same(value, only))
			}) {
				narrow.Set[word.Name] = append(narrow.Set[word.Name], value)
			}
		}
		if revoked := stored.Revoke[word.Name]; revoked != nil && !slices.Contains(kept, word.Name) {
			narrow.Revoke[word.Name] = revoked
		}
	}
	return narrow
}
