package supervisor

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"stockade/internal/files"
	"stockade/profiles"
	"stockade/supervisor/internal/audit"
	"stockade/supervisor/internal/filelock"
	"stockade/supervisor/internal/spec"
	"stockade/supervisor/internal/tomledit"
)

const revokeTable = "revoke"

// An Edit is the outcome of [Store.Grant] or [Store.Revoke].
type Edit struct {
	File    string   `json:"file"`
	Changes []Change `json:"changes"`
	Running bool     `json:"running"` // and so needs a restart
}

// A Change is one value that was granted or revoked.
type Change struct {
	Setting string `json:"setting"`
	Value   string `json:"value"`   // a variable's name only
	Changed bool   `json:"changed"` // the file did not say so already
	// Overruled is the source that makes the change count for nothing.
	Overruled string `json:"overruled,omitempty"`
}

// Grant writes settings into a server's own file, which it makes if need be.
// A relative path is taken from dir, except that "." stays as it is, to mean
// the working folder of each start.
func (s *Store) Grant(name, dir string, flags profiles.Layer) (Edit, error) {
	return s.edit(name, dir, flags, audit.Granted, addValue)
}

// Revoke takes settings out of a server's own file. A value of a list that can
// come from elsewhere, as from a profile, goes into its [revoke] table.
func (s *Store) Revoke(name, dir string, flags profiles.Layer) (Edit, error) {
	return s.edit(name, dir, flags, audit.Revoked, removeValue)
}

// A changeFunc grants or revokes one value in a file.
type changeFunc func(file *tomledit.File, before *settingsDraft, v spelled)

func addValue(file *tomledit.File, before *settingsDraft, v spelled) {
	key := v.word.Name
	file.Remove(revokeTable, key, v.same)
	if !v.word.List {
		file.Set("", key, v.text)
	} else if !slices.ContainsFunc(before.inputs.Stored.Set[key], func(old string) bool { return old == v.text || v.same(old) && key != "env" }) {
		file.Remove("", key, v.same) // a variable with another value
		file.Add("", key, v.text)
	}
}

func removeValue(file *tomledit.File, before *settingsDraft, v spelled) {
	key := v.word.Name
	wasOwn := file.Remove("", key, v.same)
	inherited := slices.Concat(before.spec.Profile.Set[key], before.inputs.Config.Set[key])
	for _, granted := range before.spec.Floor.Grants {
		inherited = append(inherited, granted.Set[key]...)
	}
	i := slices.IndexFunc(inherited, v.same)
	if !v.word.List || wasOwn && i < 0 || slices.ContainsFunc(before.inputs.Stored.Revoke[key], v.same) {
		return
	}
	if i >= 0 {
		v.text = inherited[i] // as it is spelled there
	}
	file.Add(revokeTable, key, withoutValue(key, v.text))
}

func (s *Store) edit(name, dir string, flags profiles.Layer, event string, change changeFunc) (Edit, error) {
	if _, err := profiles.Merge(flags, profiles.Layer{Source: "NAME", Set: map[string][]string{"name": {name}}}); err != nil {
		return Edit{}, err
	}
	result := Edit{File: s.account.ServerFile(name), Changes: []Change{}, Running: len(s.launches.Running(name)) > 0}
	err := filelock.New(filepath.Join(s.account.State, "settings.lock"), 5*time.Second).Exclusive(func(*os.File) error {
		n := s.next(name, nil)
		if n.inputs.Err != nil {
			return n.inputs.Err
		}
		n.facts.Dir, n.facts.Changed = dir, false // "." is judged again at each start
		draft := &settingsDraft{path: result.File, inputs: n.inputs, facts: n.facts}
		draft.spec, _ = spec.Resolve(draft.inputs, draft.facts) // a flag of the last start that is no longer valid is left out
		var err error
		if draft.content, err = spec.ReadFile(draft.path); err != nil {
			return err
		}
		if !utf8.Valid(draft.content) {
			return fmt.Errorf("%s is not in UTF-8, the only encoding that stockade can edit: save it so, or make the change by hand", draft.path)
		}
		for _, word := range profiles.Vocabulary() {
			for _, typed := range flags.Set[word.Name] {
				v := s.spell(word, dir, typed)
				if event == audit.Granted {
					if err := s.permit(name, draft.spec.Floor, word.Name, v.text); err != nil {
						return err
					}
				}
				changed, err := draft.apply(v, change)
				if err != nil {
					return err
				}
				result.Changes = append(result.Changes, Change{word.Name, withoutValue(word.Name, v.text), changed, draft.overruled(v, event)})
			}
		}
		if !slices.ContainsFunc(result.Changes, func(c Change) bool { return c.Changed }) {
			return nil
		}
		return draft.save()
	})
	if err != nil {
		return Edit{}, err
	}
	var records []audit.Record
	for _, c := range result.Changes {
		if c.Changed {
			records = append(records, audit.Record{Event: event, Reason: "person", Subject: subjectOf(c)})
		}
	}
	return result, s.record(name, records...)
}

func subjectOf(c Change) string {
	if c.Setting == "secret" { // it is valid, and so only looks like one
		return c.Setting + " " + c.Value
	}
	return profiles.Mask([]string{c.Setting + " " + c.Value})[0]
}

// A spelled is a value as the file should hold it, with a test for its equals.
type spelled struct {
	word profiles.Setting
	text string
	same func(other string) bool
}

func (s *Store) spell(word profiles.Setting, dir, value string) spelled {
	isFile := word.Name == "profile" && (strings.Contains(value, "/") || strings.HasSuffix(value, ".toml"))
	if word.Arg != "PATH" && !isFile || value == "." {
		return spelled{word, value, func(other string) bool { return word.Same(other, value) }}
	}
	path := files.Abs(value, s.account.Home, dir)
	if !strings.HasPrefix(value, "~") {
		value = path
	}
	return spelled{word, value, func(other string) bool { return other != "." && files.Abs(other, s.account.Home, dir) == path }}
}

// A settingsDraft is a server's file with the changes so far.
type settingsDraft struct {
	path    string
	content []byte
	inputs  spec.Inputs
	facts   spec.Facts
	spec    spec.Spec
}

// apply makes a change, and checks that the result is valid settings.
func (d *settingsDraft) apply(v spelled, change changeFunc) (changed bool, err error) {
	file := tomledit.New(d.content)
	change(file, d, v)
	edited, err := file.Bytes()
	if err != nil {
		return false, fmt.Errorf("%s: %w", d.path, err)
	}
	changed, d.content = !slices.Equal(edited, d.content), edited
	d.inputs.Stored, err = profiles.Parse(d.path, edited)
	d.spec, _ = spec.Resolve(d.inputs, d.facts) // each file has been checked
	return changed, err
}

// overruled names the source that keeps a value in force after it was revoked,
// or out of force after it was granted.
func (d *settingsDraft) overruled(v spelled, event string) string {
	for _, inForce := range d.spec.Settings.Values(v.word.Name) {
		if same := v.same(inForce.Text); event == audit.Revoked && same || event == audit.Granted && !v.word.List && !same {
			return inForce.Source
		}
	}
	return ""
}

// save replaces the file atomically, and keeps its mode and a link to it.
func (d *settingsDraft) save() error {
	if err := os.MkdirAll(filepath.Dir(d.path), 0o700); err != nil {
		return err
	}
	return files.Replace(files.Real(d.path), d.content, 0o600)
}
