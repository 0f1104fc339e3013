package program

import (
	"path/filepath"
	"slices"
	"strings"

	"stockade/internal/files"
)

// runtimeParts are the folders of an installation that hold software. Its etc
// and dotfiles, and conda's other environments, may hold tokens and are left out.
const runtimeParts = "bin lib lib64 libexec include share ssl conf pkg src host shared pyvenv.cfg go.env VERSION"

// storeParts returns the software folders of the package store that holds path.
// Its packages refer to each other by absolute path.
func storeParts(path string) []string {
	for _, store := range []string{"/nix/store", "/gnu/store"} {
		if files.Within(path, store) {
			return []string{store}
		}
	}
	if brew, _, ok := strings.Cut(path, "/.linuxbrew/Cellar/"); ok {
		brew += "/.linuxbrew/"
		return []string{brew + "Cellar", brew + "opt", brew + "lib", brew + "bin", brew + "share"}
	}
	return nil
}

// runtime shows the installation that a file belongs to, and reports whether
// there is one. Installations are known by their shape, whoever manages them.
func (r *resolver) runtime(file place) bool {
	if files.WithinAny(file.path, system) {
		return true
	}
	if parts := storeParts(file.path); parts != nil {
		for _, part := range parts {
			r.addParts(file.at(filepath.Dir(part)), filepath.Base(part))
		}
		return true
	}
	bin := file.parent()
	if family(file.path) == "dotnet" && bin.has("host/fxr") {
		r.addParts(bin, "host", "shared")
		return true
	}
	prefix := bin.parent()
	if filepath.Base(bin.path) != "bin" {
		return false
	}
	if r.tooBroad(prefix.path) || prefix.path == r.realHome+"/.local" {
		// Installed straight into HOME, among the user's own files.
		if isPython(file.path) && prefix.has("lib/"+filepath.Base(file.path)+"/os.py") {
			r.addParts(prefix, "lib/"+filepath.Base(file.path))
		}
		return IsInterpreter(file.path) && isELF(file.path)
	}
	if !isInstallation(prefix) {
		return IsInterpreter(file.path) && isELF(file.path) // bun and deno are one file
	}
	if r.first("runtime " + prefix.path) {
		r.addParts(prefix, strings.Fields(runtimeParts)...)
	}
	return true
}

func (r *resolver) addParts(prefix place, names ...string) {
	for _, name := range names {
		// Only the last element is kept from following a link.
		if dir, err := prefix.join(filepath.Dir(name)); err == nil && files.Within(dir.path, prefix.path) {
			if p, ok := dir.entry(filepath.Base(name)); ok {
				r.needs = append(r.needs, need{place: p, public: true})
			}
		}
	}
}

func isInstallation(prefix place) bool {
	if slices.ContainsFunc([]string{"conda-meta/history", "lib/node_modules/npm", "include/node", "lib/ruby", "lib/jvm.cfg", "pkg/tool"}, prefix.has) {
		return true
	}
	return slices.ContainsFunc(pythonLibs(prefix), func(lib string) bool { return prefix.has(lib + "/os.py") })
}
