package floor

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
)

// A Dependency is what a deny rule says of one. It can be sent to the process that fetches.
type Dependency struct {
	Package  string
	Versions []string // as written; none stands for all
}

// Names reports whether a package may be the denied one.
func (d Dependency) Names(m Mention) bool {
	r := rule{pkg: d.Package}
	if !r.namesPackage(m.Package) {
		return false
	}
	for _, text := range d.Versions {
		s, _ := parseSpan(text) // the policy has been checked
		r.versions = append(r.versions, s)
	}
	return r.namesVersion(m.Version, true)
}

// DeniedDependencies returns those that deny rules name, in either mode.
func (f Floor) DeniedDependencies() (all []Dependency) {
	for _, r := range f.deny {
		if r.dependency.Package != "" {
			all = append(all, r.dependency)
		}
	}
	return all
}

// heldBy words the denied package among a program's own and its dependencies, or returns "".
func (d Dependency) heldBy(p Program) string {
	for _, m := range slices.Concat(p.Dependencies, p.Mentions) {
		if p.Unread && m.Version == "" && d.Versions != nil || !d.Names(m) {
			continue
		}
		if strings.Trim(m.Version, "0123456789.") != "" { // the rest of it is a package's own text
			m.Version = ""
		}
		return strings.TrimSpace(d.Package + " " + m.Version)
	}
	return ""
}

func (r *rule) checkDependency() error {
	ecosystem, name, _ := strings.Cut(r.dependency.Package, ":")
	ecosystem = strings.ToLower(ecosystem)
	r.dependency.Package = ecosystem + ":" + name
	_, badPattern := path.Match(name, "")
	switch {
	case r.pkg+r.path+r.digest+r.url != "":
		return errors.New("a dependency is denied in every program, so it takes no package, path, digest or url: write two rules")
	case ecosystem != "npm" && ecosystem != "pypi" || name == "" || badPattern != nil:
		return fmt.Errorf("dependency: %q must be npm:NAME or pypi:NAME", r.dependency.Package)
	case strings.Contains(name[1:], "@") || strings.ContainsAny(name, ":=<> "):
		return fmt.Errorf("dependency: %q must be a name alone; versions go under versions", r.dependency.Package)
	case ecosystem == "pypi" && strings.ContainsAny(name, "*?["):
		return fmt.Errorf("dependency: %q must be a whole name, as no pattern can keep pip or uv from building a package", r.dependency.Package)
	}
	return nil
}
