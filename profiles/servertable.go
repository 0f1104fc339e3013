package profiles

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"stockade/internal/files"
)

// serverTable is a profile's [server] table: which packages it is for, and the
// grants that follow from how the user starts the server. docs/profiles.md
// says how a place is written.
type serverTable struct {
	Packages []string `toml:"packages"`
	// ProposedFor lists those that get it only if the user agrees, having read Summary.
	ProposedFor []string `toml:"proposed_for"`
	Summary     string   `toml:"summary"`

	Defaults map[string]string `toml:"defaults"` // for variables that the host left unset
	Read     []string          `toml:"read_from"`
	Write    []string          `toml:"write_from"`
	Beside   []string          `toml:"write_beside"` // files that are saved by way of a second file
	Net      []string          `toml:"net_from"`
	// NetDefault is where the server connects if none of those places holds anything.
	NetDefault []string `toml:"net_default"`
	Saves      Saves    `toml:"saves_in_package"`
	Tokens     []token  `toml:"tokens"`
}

// Saves describes a Node server that keeps the user's data in its own package,
// unless a variable gives another place. In a sandbox that is the private HOME.
type Saves struct {
	Variable string   `toml:"variable"`
	Folder   string   `toml:"folder"` // under node_modules; a relative path starts here
	Names    []string `toml:"names"`  // those that its versions have by default
}

// SavesInPackage returns what the profile that [Profile] chooses says of that.
func SavesInPackage(choice string, launch Launch) Saves {
	if p, _ := choose(choice, launch); p != nil { // Profile reports the error
		return p.server.Saves
	}
	return Saves{}
}

// InPackage reports whether a value of the variable means a file in the package.
func (s Saves) InPackage(value string) bool {
	return s.Variable != "" && value != "" && value[0] != '/' && value[0] != '~'
}

func (s *serverTable) read(t table) error {
	text, err := toml.Marshal(t)
	if err != nil {
		return err
	}
	err = toml.NewDecoder(bytes.NewReader(text)).DisallowUnknownFields().Decode(s)
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		return fmt.Errorf("there is no key %q", strings.Join(unknown.Errors[0].Key(), "."))
	}
	return err
}

// HasBuiltin reports whether a built-in profile applies to "npm:NAME" or "pypi:NAME".
func HasBuiltin(pkg string) bool {
	p, _ := forPackage(pkg) // a test parses every one
	return p != nil
}

// layerFor adds the grants that follow from this launch.
func (p *profile) layerFor(l Launch) Layer {
	set, server := p.layer.Set, p.server
	// Paths come first: a default path is in the private HOME, and needs no grant.
	set["read"] = append(set["read"], l.paths(server.Read)...)
	set["write"] = append(set["write"], slices.DeleteFunc(l.paths(server.Write), l.isSecret)...)
	for _, file := range l.at(server.Beside) {
		if !server.Saves.InPackage(file) {
			set["write"] = append(set["write"], l.beside(file)...)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(server.Defaults)) {
		pair := name
		if value := server.Defaults[name]; l.getenv(name) == "" {
			if strings.HasPrefix(value, "~/") {
				value = l.resolve(value)
			}
			pair += "=" + value
			l.Environ = append(slices.Clip(l.Environ), pair)
		}
		set["env"] = append(set["env"], pair)
	}
	for _, place := range server.Net {
		for _, value := range l.at([]string{place}) {
			if place != "*" && !strings.Contains(value, "://") {
				value = "https://" + value
			}
			for _, g := range HostsIn(value) {
				set["net"] = append(set["net"], g.String())
			}
		}
	}
	if len(server.NetDefault) > 0 && len(l.at(server.Net)) == 0 {
		set["net"] = append(set["net"], server.NetDefault...)
	}
	return p.layer
}

// at returns the values that stand at these places.
func (l Launch) at(places []string) []string {
	var values []string
	for _, place := range places {
		switch {
		case strings.Contains(place, "$"):
			unset := false
			value := os.Expand(place, func(name string) string {
				unset = unset || l.getenv(name) == ""
				return l.getenv(name)
			})
			if !unset {
				values = append(values, value)
			}
		case place == "*" || strings.HasPrefix(place, "-"):
			for i, arg := range l.Args {
				if value, ok := strings.CutPrefix(arg, place+"="); ok {
					values = append(values, value)
				} else if place == "*" && !strings.HasPrefix(arg, "-") || i > 0 && l.Args[i-1] == place {
					values = append(values, arg)
				}
			}
		case place == ".":
			// Some hosts start every server in HOME, or in /.
			if in, above := NearSecret(l.Home, l.Dir); !in && !above {
				values = append(values, l.Dir)
			}
		default:
			dir, pattern := filepath.Split(l.resolve(place))
			names, _ := fs.Glob(os.DirFS(dir), pattern) // a bad pattern matches nothing
			for _, name := range names {
				// A cloned project could bring a link of that name, to anywhere.
				if _, err := os.Readlink(dir + name); err != nil || !filepath.IsLocal(place) || place[0] == '~' {
					values = append(values, dir+name)
				}
			}
		}
	}
	return slices.DeleteFunc(values, func(v string) bool { return v == "" })
}

// paths returns the existing paths at these places.
func (l Launch) paths(places []string) []string {
	var paths []string
	for _, value := range l.at(places) {
		paths = append(paths, existing(l.resolve(value))...)
	}
	return paths
}

// beside returns the folder of a file, or the file alone where that folder is
// too much to hand over for its sake, as HOME, ~/.config and ~/.claude are.
func (l Launch) beside(file string) []string {
	file = l.resolve(file)
	dir := filepath.Dir(file)
	if in, above := NearSecret(l.Home, dir); in || above || dir == "/tmp" {
		return slices.DeleteFunc(existing(file), l.isSecret)
	}
	return existing(dir)
}

func (l Launch) isSecret(path string) bool {
	in, _ := NearSecret(l.Home, path)
	return in
}

func existing(path string) []string {
	if _, err := os.Stat(path); err != nil {
		return nil
	}
	return []string{path}
}

func (l Launch) getenv(name string) string {
	for _, pair := range slices.Backward(l.Environ) {
		if value, ok := strings.CutPrefix(pair, name+"="); ok {
			return value
		}
	}
	return ""
}

func (l Launch) resolve(path string) string { return files.Abs(path, l.Home, l.Dir) }
