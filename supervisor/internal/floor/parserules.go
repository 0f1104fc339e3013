package floor

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

func readRules(kind string, value any) (rules []rule, err error) {
	items, ok := value.([]any)
	if !ok {
		return nil, fmt.Errorf("write each rule under [[%s]], in double brackets", kind)
	}
	for i, item := range items {
		r := rule{name: fmt.Sprintf("%s %d", kind, i+1)}
		if err := r.read(kind, item); err != nil {
			return nil, fmt.Errorf("rule %d: %w", i+1, err)
		}
		rules = append(rules, r)
	}
	return rules, nil
}

func (r *rule) read(kind string, item any) error {
	keys := readers{
		"package":  into(&r.pkg, "a text"),
		"path":     into(&r.path, "a text"),
		"url":      into(&r.url, "a text"),
		"digest":   into(&r.digest, "a text"),
		"versions": r.readVersions,
		"group":    into(&r.group, "a text"),
	}
	if kind == "deny" {
		keys["help"], keys["dependency"] = into(&r.help, "a text"), into(&r.dependency.Package, "a text")
	} else {
		keys["signed"] = into(&r.signed, "true or false")
	}
	if kind == "grant" {
		keys["settings"] = r.readGrant
	}
	if err := keys.read(item); err != nil {
		return err
	}
	r.digest, r.help = strings.ToLower(r.digest), oneLine(r.help)
	if kind == "grant" && len(r.settings) == 0 {
		return errors.New("it grants nothing: add [grant.settings]")
	}
	return r.check()
}

// check refuses a rule that would never apply, or not as its author thinks.
func (r *rule) check() error {
	ecosystem, name, _ := strings.Cut(strings.ToLower(r.pkg), ":")
	hex, prefixed := strings.CutPrefix(r.digest, "sha256:")
	_, badPattern := path.Match(r.pkg, "")
	switch {
	case r.dependency.Package != "":
		return r.checkDependency()
	case r.url != "" && (r.pkg+r.path+r.digest != "" || r.versions != nil):
		return errors.New("a remote server has no package, path, versions or digest: write two rules")
	case r.url != "":
		return checkURL(r.url)
	case r.pkg == "" && r.path == "" && r.digest == "" && !r.signed && r.group == "":
		return errors.New("it names no program: give package, path or digest, or url")
	case r.pkg != "" && (!slices.Contains([]string{"npm", "pypi", "image"}, ecosystem) || name == "" || badPattern != nil):
		return fmt.Errorf("package: %q must be npm:NAME, pypi:NAME or image:NAME", r.pkg)
	case name != "" && (strings.Contains(name[1:], "@") || strings.ContainsAny(path.Base(name), ":=<> ")):
		return fmt.Errorf("package: %q must be a name alone; versions go under versions", r.pkg)
	case r.pkg != "" && r.path != "":
		return errors.New("no program has both a package and a path: write two rules")
	case r.path != "" && (!filepath.IsAbs(r.path) || strings.Contains(r.path, "*")):
		return fmt.Errorf("path: %q must be a file or a folder, beginning with /", r.path)
	case r.digest != "" && (!prefixed || len(hex) != 64 || strings.Trim(hex, "0123456789abcdef") != ""):
		return errors.New("digest: it must be sha256: and 64 hex digits")
	case r.versions != nil && r.pkg == "":
		return errors.New("versions needs a package")
	}
	for _, early := range []string{"backend", "install-scripts"} {
		if r.settings[early] != nil && r.needsFiles() {
			return fmt.Errorf("%s decides how a package is fetched, so its grant can go only by package or path", keyOf(early))
		}
	}
	return nil
}

func (r *rule) readGrant(value any) error {
	r.settings = map[string][]string{}
	err := each(value, func(key string, value any) error {
		word, values, err := readSetting(key, value)
		if err != nil {
			return err
		}
		if !word.List && len(values) != 1 {
			return errors.New("it takes one value")
		}
		r.settings[word.Name] = values
		return checkValues(word, values, true)
	})
	maps.DeleteFunc(r.settings, func(_ string, values []string) bool { return len(values) == 0 })
	return err
}
