package profiles

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"stockade/internal/files"
)

//go:embed builtin/*.toml
var builtin embed.FS

// A Launch is one start of a server, as far as a profile depends on it.
type Launch struct {
	// Package is "npm:NAME", "pypi:NAME" or "image:NAME", and is set only for what
	// stockade fetched itself: any other program can claim any name.
	Package string
	Args    []string // the server's own arguments, without launcher and program
	Environ []string // NAME=VALUE, as the host gave them; a later one wins
	Home    string
	Dir     string // the working folder
	// Image is set for a server in an image, and Offline if its line also has --network none.
	Image, Offline bool
}

// Builtins returns the names of the built-in profiles, sorted.
func Builtins() []string {
	entries, _ := builtin.ReadDir("builtin") // embedded, so it is there
	names := make([]string, len(entries))
	for i, f := range entries {
		names[i] = strings.TrimSuffix(f.Name(), ".toml")
	}
	slices.Sort(names)
	return names
}

// Profile returns the layer that goes first in a [Merge]. Choice is the value
// of --profile: a built-in name, a file, "none", or "" to go by the package.
// Where no profile applies, the layer is empty and has no Source.
func Profile(choice string, launch Launch) (Layer, error) {
	p, err := choose(choice, launch)
	if p == nil {
		return Layer{}, err
	}
	if launch.Image {
		return p.layerForImage(launch), nil
	}
	return p.layerFor(launch), nil
}

// A profile is a settings file with one more table, [server].
type profile struct {
	layer  Layer
	server serverTable
}

func choose(choice string, launch Launch) (*profile, error) {
	switch name := strings.ToLower(choice); {
	case name == "none":
		return nil, nil
	case name == "":
		return forPackage(launch.Package)
	case strings.Contains(name, "/") || strings.HasSuffix(name, ".toml"):
		path := launch.resolve(choice)
		file, err := files.Read(path, maxFile)
		if err != nil {
			return nil, fmt.Errorf("cannot read the profile: %w", err)
		}
		return parseProfile(path, file)
	default:
		return named(name)
	}
}

func named(name string) (*profile, error) {
	file, err := builtin.ReadFile("builtin/" + name + ".toml")
	if !errors.Is(err, fs.ErrNotExist) {
		return parseProfile("profile "+name, file)
	}
	if near := Suggest(name, Builtins()); near != "" {
		return nil, fmt.Errorf("there is no built-in profile %q; did you mean %s?", name, near)
	}
	return nil, fmt.Errorf("there is no built-in profile %q: give a file as ./%s, none, or one of %s", name, name, strings.Join(Builtins(), ", "))
}

// PackageKey returns the one spelling of "npm:NAME" or "pypi:NAME".
func PackageKey(pkg string) string {
	if name, ok := strings.CutPrefix(strings.ToLower(pkg), "pypi:"); ok {
		// PEP 503: an index tells neither case nor these separators apart.
		parts := strings.FieldsFunc(name, func(r rune) bool { return strings.ContainsRune("-_.", r) })
		return "pypi:" + strings.Join(parts, "-")
	}
	return pkg
}

// forPackage parses only a profile that holds the package's name in quotes.
func forPackage(pkg string) (*profile, error) {
	if pkg = PackageKey(pkg); pkg == "" {
		return nil, nil
	}
	for _, name := range Builtins() {
		if file, _ := builtin.ReadFile("builtin/" + name + ".toml"); !bytes.Contains(file, []byte(`"`+pkg+`"`)) {
			continue
		}
		if p, err := named(name); err != nil || slices.Contains(p.server.Packages, pkg) {
			return p, err
		}
	}
	return nil, nil
}

func parseProfile(source string, file []byte) (*profile, error) {
	t, err := ParseTable(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", source, err)
	}
	var p profile
	if server, ok := t["server"].(table); ok {
		delete(t, "server")
		if err := p.server.read(server); err != nil {
			return nil, fmt.Errorf("%s: [server]: %w", source, err)
		}
	}
	if p.layer, err = layerOf(source, t); err != nil {
		return nil, err
	}
	if _, ok := p.layer.Set["profile"]; ok {
		return nil, fmt.Errorf("%s: a profile cannot name another profile", source)
	}
	return &p, nil
}
