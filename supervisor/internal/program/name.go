package program

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"stockade/internal/files"
)

const maxName = 32

// Name turns any text, such as an npm package name, into a valid server name.
func Name(s string) string {
	s = strings.TrimPrefix(s, "@modelcontextprotocol/")
	name := strings.Join(strings.FieldsFunc(strings.ToLower(s), func(c rune) bool {
		return (c < 'a' || c > 'z') && (c < '0' || c > '9')
	}), "-")
	if name != "" && len(name) <= maxName && !strings.ContainsFunc(s, func(c rune) bool { return c > '~' }) {
		return name
	}
	// What is cut or dropped may be all that tells two programs apart.
	sum := sha256.Sum256([]byte(s))
	suffix := fmt.Sprintf("-%x", sum[:3])
	return strings.TrimPrefix(strings.TrimSuffix(name[:min(len(name), maxName-len(suffix))], "-")+suffix, "-")
}

// NameOfPath names a program by the last telling element of its path, and by
// what follows if that says more than dist/index.js does.
func NameOfPath(path, home string) string {
	if _, pkg := npmPackage(path); pkg != "" {
		return Name(pkg)
	}
	if ext := filepath.Ext(path); oneOf(ext, javaScript+" .py .sh .rb .pl .php .jar .dll") {
		path = strings.TrimSuffix(path, ext)
	}
	if home != "" {
		path = strings.TrimPrefix(path, home+"/")
	}
	var kept []string
	for _, element := range slices.Backward(strings.Split(path, "/")) {
		word := strings.ToLower(element)
		if word == "" || oneOf(word, "index main __main__ cli run start dist build out src lib bin esm cjs target release debug .venv venv") {
			continue
		}
		kept = slices.Insert(kept, 0, element)
		if !oneOf(word, "server mcp mcp-server mcp_server app stdio") {
			break
		}
	}
	if kept == nil {
		return Name(filepath.Base(path))
	}
	return Name(strings.Join(kept, "-"))
}

// npmPackage splits a path inside node_modules into the folder that installed
// the package and the package's name.
func npmPackage(path string) (installer, name string) {
	const marker = "/node_modules/"
	last := strings.LastIndex(path, marker)
	if last < 0 {
		return "", ""
	}
	elements := strings.Split(path[last+len(marker):], "/")
	if name = elements[0]; len(elements) > 1 && name == ".bin" {
		name = elements[1]
	} else if len(elements) > 1 && strings.HasPrefix(name, "@") {
		name += "/" + elements[1]
	}
	installer, _, _ = strings.Cut(path, marker)
	return installer, name
}

// identify names a script or executable by where it is, leaving out whatever an
// upgrade of its runtime changes. Its content plays no part: that is a claim.
func (r *resolver) identify(p place) string {
	if installer, pkg := npmPackage(p.path); pkg != "" {
		if filepath.Base(installer) == "lib" && (files.WithinAny(installer, system) || isInstallation(p.at(filepath.Dir(installer)))) {
			return "node:" + pkg
		}
		return "node:" + pkg + " in " + installer
	}
	if storeParts(p.path) != nil {
		return "installed:" + filepath.Base(p.path)
	}
	if bin := p.parent(); filepath.Base(bin.path) == "bin" && !files.WithinAny(p.path, system) &&
		!r.tooBroad(filepath.Dir(bin.path)) && isInstallation(bin.parent()) {
		return "installed:" + filepath.Base(p.path)
	}
	return "file:" + p.path
}
