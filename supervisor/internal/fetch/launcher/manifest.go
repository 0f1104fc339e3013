package launcher

import (
	"encoding/json"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// A Manifest is what we use of a package.json.
type Manifest struct {
	Name, Version string
	Bins          map[string]string // executables, each with its file
	Dependencies  []string
	InstallScript bool
	Workspaces    bool
}

// ParseManifest reads a package.json. One that is damaged has no executables.
func ParseManifest(text string) Manifest {
	var file struct {
		Name, Version string
		Bin           any // one file, or several by name
		Dependencies  map[string]string
		Scripts       struct{ Preinstall, Install, Postinstall string }
		Workspaces    any
	}
	_ = json.Unmarshal([]byte(strings.TrimPrefix(text, "\ufeff")), &file)
	m := Manifest{Name: file.Name, Version: file.Version, Bins: map[string]string{}, Dependencies: slices.Sorted(maps.Keys(file.Dependencies))}
	m.InstallScript, m.Workspaces = file.Scripts.Preinstall+file.Scripts.Install+file.Scripts.Postinstall != "", file.Workspaces != nil
	bins, several := file.Bin.(map[string]any)
	if !several {
		bins = map[string]any{m.Name: file.Bin}
	}
	for name, bin := range bins {
		if bin, _ := bin.(string); bin != "" {
			m.Bins[path.Base(name)] = path.Clean(bin)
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
