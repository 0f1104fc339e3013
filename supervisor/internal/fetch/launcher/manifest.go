package launcher

import (
	"cmp"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// A Manifest is what we use of a package.json.
type Manifest struct {
	Name, Version string
	Bins          map[string]string // executables, each with its file
	Dependencies  []string
	InstallScript bool
}

// ParseManifest reads a package.json. One that is damaged has no executables.
func ParseManifest(text string) Manifest {
	file := gjson.Parse(strings.TrimPrefix(text, "\ufeff"))
	m := Manifest{Name: file.Get("name").Str, Version: file.Get("version").Str, Bins: map[string]string{}}
	m.Dependencies = slices.Sorted(maps.Keys(file.Get("dependencies").Map()))
	m.InstallScript = file.Get("scripts.preinstall").Str+file.Get("scripts.install").Str+file.Get("scripts.postinstall").Str != ""
	for name, bin := range file.Get("bin").ForEach { // a lone string comes once, with no name
		if bin.Str != "" {
			m.Bins[path.Base(cmp.Or(name.Str, m.Name))] = path.Clean(bin.Str)
		}
	}
	return m
}

// DefaultBin picks the executable as npx does: the only file there is, or else
// the one named like the package.
func (m Manifest) DefaultBin() (string, bool) {
	if _, ok := m.Bins[path.Base(m.Name)]; ok {
		return path.Base(m.Name), true
	}
	var chosen string
	for name, file := range m.Bins {
		if chosen != "" && m.Bins[chosen] != file {
			return "", false
		}
		chosen = max(chosen, name)
	}
	return chosen, chosen != ""
}

func manifestIn(dir string) Manifest {
	text, _ := readFile(filepath.Join(dir, "package.json")) // an unreadable package is not installed
	return ParseManifest(text)
}
