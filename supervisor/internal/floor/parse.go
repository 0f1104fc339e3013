package floor

import (
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"stockade/profiles"
)

const version = 1

func parse(text []byte) (Floor, error) {
	top, err := profiles.ParseTable(text)
	if err != nil {
		return Floor{}, err
	}
	f := Floor{Present: true, bounds: map[string]bound{}}
	mode, selfApproval := "enforce", true
	var written int64
	err = readers{
		"version":    into(&written, "a number"),
		"mode":       into(&mode, `"enforce" or "audit"`),
		"help":       into(&f.Help, "a text"),
		SelfApproval: into(&selfApproval, "true or false"),
		"allow":      func(v any) (err error) { f.allowListed = true; f.allow, err = readRules("allow", v); return err },
		"deny":       func(v any) (err error) { f.deny, err = readRules("deny", v); return err },
		"grant":      func(v any) (err error) { f.grants, err = readRules("grant", v); return err },
		"cap":        func(v any) error { return each(v, f.readCap) },
		"fetch":      f.sources.readFetch,
		"proxy":      f.sources.readProxy,
		"lock":       func(v any) error { return each(v, f.readLock) },
	}.read(top)
	f.Audit, f.ManifestsOnly, f.Help = strings.EqualFold(mode, "audit"), !selfApproval, oneLine(f.Help)
	switch {
	case err != nil:
		return Floor{}, err
	case written > version:
		return Floor{}, fmt.Errorf("version %d is for a newer stockade: upgrade this one", written)
	case written != version: // which also catches a file that was cut down to nothing
		return Floor{}, fmt.Errorf("it must begin with version = %d", version)
	case !f.Audit && !strings.EqualFold(mode, "enforce"):
		return Floor{}, errors.New(`mode: it must be "enforce" or "audit"`)
	}
	return f, f.imply()
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// imply adds the bounds without which the written ones could be walked round.
func (f *Floor) imply() error {
	if f.ManifestsOnly {
		for name, value := range map[string]string{"first-use": "signed", "auto-approve": "none"} {
			if b, set := f.bounds[name]; set && !strings.EqualFold(strings.Join(b.values, " "), value) {
				return fmt.Errorf("%s contradicts %s = false: remove it", b.rule, SelfApproval)
			}
			f.bounds[name] = bound{rule: SelfApproval, values: []string{value}, lock: true}
		}
	}
	if _, set := f.bounds["backend"]; set {
		return nil
	}
	if rule := f.sources.rule(); rule != "" {
		f.bounds["backend"] = bound{rule: rule, values: []string{"native", "gvisor"}, lock: true}
	}
	for _, name := range slices.Concat(cappable, []string{"secret", "allow-request", "home", "require-cgroups", "install-scripts"}) {
		if b, set := f.bounds[name]; set { // only a sandbox can hold it
			f.bounds["backend"] = bound{rule: b.rule, values: []string{"native", "gvisor"}, lock: true}
			break
		}
	}
	return nil
}

var cappable = []string{"read", "write", "net", "publish", "env", "memory", "cpus", "pids", "open-files"}

func (f *Floor) readCap(key string, value any) error {
	word, values, err := readSetting(key, value)
	switch {
	case err != nil:
		return err
	case !slices.Contains(cappable, word.Name):
		return errors.New("it has no more or less, so it cannot be capped: put it under [lock]")
	case !word.List && len(values) != 1:
		return errors.New("it takes one value")
	case word.Name == "env":
		err = checkPatterns(values)
	default:
		err = checkValues(word, values, false)
	}
	f.bounds[word.Name] = bound{rule: "cap." + key, values: values}
	return err
}

func (f *Floor) readLock(key string, value any) error {
	word, values, err := readSetting(key, value)
	if err != nil {
		return err
	}
	if b, set := f.bounds[word.Name]; set {
		return fmt.Errorf("%s is set too: keep one of the two", b.rule)
	}
	if len(values) == 0 && word.Default != "" {
		return errors.New("it needs a value")
	}
	f.bounds[word.Name] = bound{rule: "lock." + key, values: values, lock: true}
	return checkValues(word, values, false)
}

func readSetting(key string, value any) (profiles.Setting, []string, error) {
	var known []string
	for _, word := range profiles.Vocabulary() {
		if word.Name == "name" { // the user's own label, on which nothing here depends
			continue
		}
		if known = append(known, keyOf(word.Name)); keyOf(word.Name) != key {
			continue
		}
		values, err := textsOf(value)
		if word.Name == "revisions" {
			values = []string{strings.Join(values, ",")}
		}
		return word, values, err
	}
	return profiles.Setting{}, nil, unknownKey(key, known)
}

func keyOf(flag string) string { return strings.ReplaceAll(flag, "-", "_") }

// checkValues also refuses a path that would depend on where the user stands.
func checkValues(word profiles.Setting, values []string, orWorkingFolder bool) error {
	for _, value := range values {
		fixed := filepath.IsAbs(value) || value == "~" || strings.HasPrefix(value, "~/")
		isFile := word.Name == "profile" && (strings.Contains(value, "/") || strings.HasSuffix(strings.ToLower(value), ".toml"))
		switch {
		case isFile && !filepath.IsAbs(value):
			return fmt.Errorf("%q must begin with /", value)
		case word.Arg == "PATH" && strings.ContainsAny(value, "*$"):
			return fmt.Errorf("%q: a path stands for all that is in it, and takes no pattern or variable; ~ is the user's home", value)
		case word.Arg == "PATH" && !fixed && (value != "." || !orWorkingFolder):
			return fmt.Errorf("%q must begin with / or ~/", value)
		}
	}
	if _, err := profiles.Merge(profiles.Layer{Set: map[string][]string{word.Name: values}}); err != nil {
		return errors.Unwrap(err)
	}
	return nil
}

func checkPatterns(patterns []string) error {
	for _, pattern := range patterns {
		if _, err := path.Match(pattern, ""); err != nil || strings.Contains(pattern, "=") || strings.TrimPrefix(pattern, "!") == "" {
			return errors.New(`write names or patterns, such as "GITHUB_*", and "!NAME" for an exception`)
		}
	}
	return nil
}
