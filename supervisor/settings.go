package supervisor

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

// layers are the sources of one server's settings. A later one wins, and the
// floor stands over all of them.
type layers struct {
	implied, profile, config, stored, flags profiles.Layer
	floor                                   floor.Scope
}

func (l layers) merge() (profiles.Settings, error) {
	settings, _, err := l.hold()
	return settings, err
}

// hold returns the settings in force, and where the floor makes them differ.
func (l layers) hold() (profiles.Settings, []floor.Breach, error) {
	wanted, err := profiles.Merge(slices.Concat(
		[]profiles.Layer{l.implied, l.profile}, l.floor.Grants, []profiles.Layer{l.config, l.stored, l.flags})...)
	if err != nil {
		return wanted, nil, err
	}
	return l.floor.Apply(wanted)
}

func (s *Store) configFile() string { return filepath.Join(s.config, "config.toml") }

func (s *Store) serversDir() string { return filepath.Join(s.config, "servers") }

func (s *Store) serverFile(name string) string { return filepath.Join(s.serversDir(), name+".toml") }

// layers reads the floor and the user's files for a server, or with no name
// those for all. What cannot be read is left empty.
func (s *Store) layers(name string, flags profiles.Layer) (l layers, err error) {
	f, invalid := floor.Load()
	l.flags, l.floor = flags, s.scope(f, floor.Program{}, "")
	if l.config, err = readLayer(s.configFile()); err == nil && name != "" {
		l.stored, err = readLayer(s.serverFile(name))
	}
	return l, cmp.Or(invalid, err)
}

func readLayer(path string) (profiles.Layer, error) {
	file, err := readSettings(path)
	if err != nil || file == nil {
		return profiles.Layer{}, err
	}
	return profiles.Parse(path, file)
}

// readSettings returns a file's bytes as they are, or nil if there is no such file.
func readSettings(path string) ([]byte, error) {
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
		if target, err := os.Readlink(path); err == nil && realPath(path) == path {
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
		"allow-tool", "deny-tool", "scope", "prefix", "revisions", "memory", "cpus", "pids", "open-files",
		"untrusted", "sensitive", "consequential", "log-export",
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
