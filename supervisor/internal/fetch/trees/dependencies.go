package trees

import (
	"cmp"
	"encoding/json"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"stockade/internal/files"
	"stockade/profiles"
)

// A Dependency is a package in a tree, be it one that the line asked for.
type Dependency struct {
	Name    string `json:"name"`    // "npm:NAME" or "pypi:NAME"
	Version string `json:"version"` // empty if it is unknown
}

// ListDependencies reads the files of a tree whose record has no list, as the first release's have not.
func (t *Tree) ListDependencies() ([]Dependency, error) {
	if t.Dependencies != nil || t.Image != nil {
		return t.Dependencies, nil
	}
	root, err := os.OpenRoot(t.Files)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	return ReadDependencies(root)
}

// ReadDependencies finds every installed package, however deep: nested, bundled and vendored ones too.
func ReadDependencies(root *os.Root) (all []Dependency, _ error) {
	node := nodeTree{root: root, aliases: map[string][]string{}}
	node.read(".")
	err := fs.WalkDir(root.FS(), ".", func(name string, d fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if stem, ext := strings.TrimSuffix(d.Name(), path.Ext(name)), path.Ext(name); ext == ".dist-info" || ext == ".egg-info" {
			parts := append(strings.Split(stem, "-"), "")
			all = append(all, Dependency{profiles.PackageKey("pypi:" + parts[0]), parts[1]})
		} else if folder := nodeFolder(name); folder != "" && !d.Type().IsRegular() {
			node.add(name, folder)
		}
		return nil
	})
	all = slices.DeleteFunc(append(all, node.dependencies()...), func(d Dependency) bool { return !plain(d.Name, 224, "@/:._-~") })
	for i, d := range all {
		if !plain(d.Version, 64, ".+-!_") {
			all[i].Version = ""
		}
	}
	return sorted(all), err
}

// sorted orders a list, and drops its repeats.
func sorted(all []Dependency) []Dependency {
	slices.SortFunc(all, func(a, b Dependency) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Version, b.Version))
	})
	return slices.Compact(all)
}

// plain reports whether a package's text is fit to show anywhere.
func plain(text string, most int, extra string) bool {
	return len(text) <= most && strings.Trim(strings.ToLower(text), "0123456789abcdefghijklmnopqrstuvwxyz"+extra) == ""
}

// nodeFolder returns the name under which Node would find a path, if it would.
func nodeFolder(name string) string {
	dir, folder := path.Dir(name), path.Base(name)
	if scope := path.Base(dir); scope[0] == '@' {
		dir, folder = path.Dir(dir), scope+"/"+folder
	} else if folder[0] == '@' {
		return ""
	}
	if path.Base(dir) != "node_modules" || folder[0] == '.' {
		return ""
	}
	return folder
}

// A nodeTree gathers what npm packages say of themselves and of each other.
type nodeTree struct {
	root      *os.Root
	installed []nodePackage
	aliases   map[string][]string // by folder, the packages that were asked for under that name
}

type nodePackage struct{ dir, folder, name, version string }

const maxManifest = 16 << 20

func (n *nodeTree) decode(file string, into any) bool {
	data, err := files.ReadRegular(n.root.OpenFile, file, maxManifest)
	_ = json.Unmarshal([]byte(strings.TrimPrefix(string(data), "\ufeff")), into) // a damaged one has no name or version
	return err == nil
}

func (n *nodeTree) read(dir string) (name, version string, found bool) {
	var manifest map[string]json.RawMessage // a struct would also take "Version", which npm does not
	found = n.decode(path.Join(dir, "package.json"), &manifest)
	_, _ = json.Unmarshal(manifest["name"], &name), json.Unmarshal(manifest["version"], &version)
	for _, kind := range []string{"dependencies", "optionalDependencies", "peerDependencies"} {
		var wanted map[string]string
		_ = json.Unmarshal(manifest[kind], &wanted)
		for alias, spec := range wanted {
			if real, isAlias := strings.CutPrefix(spec, "npm:"); isAlias && real != "" {
				rest, _, _ := strings.Cut(real[1:], "@")
				n.aliases[alias] = append(n.aliases[alias], real[:1]+rest)
			}
		}
	}
	return name, version, found
}

func (n *nodeTree) add(dir, folder string) {
	if name, version, found := n.read(dir); found {
		n.installed = append(n.installed, nodePackage{dir, folder, name, version})
	}
}

// dependencies does not take a package's word alone: its archive can say other than the registry.
func (n *nodeTree) dependencies() (all []Dependency) {
	var lock struct {
		Packages map[string]struct{ Name, Version string }
	}
	n.decode("package-lock.json", &lock) // npm's, which is there until the fetch ends
	for _, p := range n.installed {
		names := slices.Concat([]string{p.name, p.folder}, n.aliases[p.folder])
		if slices.Contains(n.aliases[p.folder], p.name) {
			names = names[:1] // a package that has the alias as its name is another
		}
		for _, name := range slices.DeleteFunc(names, func(name string) bool { return name == "" }) {
			all = append(all, Dependency{"npm:" + name, p.version})
		}
		if locked := lock.Packages[p.dir]; locked.Version != "" {
			all = append(all, Dependency{"npm:" + cmp.Or(locked.Name, p.folder), locked.Version})
		}
	}
	return all
}

// DependenciesOf lists the tree that a server was last locked to, and those with these
// digests. It writes nothing, and leaves out what cannot be read.
func (s Store) DependenciesOf(server string, digests []string) (all []Dependency) {
	var records []Record
	var used time.Time
	for _, l := range s.ties(server) {
		if l.Err == nil && !l.previous && l.key == l.Key && l.used.After(used) {
			records, used = []Record{l.Record}, l.used
		}
	}
	for _, digest := range digests {
		if len(records) == 0 || records[0].Digest != digest {
			records = append(records, slices.DeleteFunc(s.records(), func(r Record) bool { return r.Digest != digest })...)
		}
	}
	for _, r := range records {
		listed, _ := (&Tree{Record: r, Files: filepath.Join(s.Dir(), r.ID, "files")}).ListDependencies()
		all = append(all, listed...)
	}
	return sorted(all)
}
