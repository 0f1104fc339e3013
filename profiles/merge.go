package profiles

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// A Layer is what one source says: a profile, a file or the flags. Its maps go
// from a setting's flag name to values, written as on a command line.
type Layer struct {
	Source string
	Set    map[string][]string
	Revoke map[string][]string // takes values out of the lists so far
}

// Merge lays the layers over the defaults, in order: a later value wins, and
// lists add up. An error names the layer and the setting.
func Merge(layers ...Layer) (Settings, error) {
	for _, layer := range layers {
		for _, name := range slices.Concat(slices.Sorted(maps.Keys(layer.Set)), slices.Sorted(maps.Keys(layer.Revoke))) {
			if _, err := lookUp(name); err != nil {
				return Settings{}, fmt.Errorf("%s: %w", layer.Source, err)
			}
		}
	}
	s := Settings{values: map[string][]Value{}}
	for _, word := range vocabulary() {
		values, err := word.merge(layers)
		if err != nil {
			return Settings{}, err
		}
		for _, v := range values {
			if err := word.field.store(&s, v.Text); err != nil {
				return Settings{}, fmt.Errorf("%s: %s: %w", v.Source, word.Name, err)
			}
		}
		s.values[word.Name] = values
	}
	return s, nil
}

// Same reports whether two texts are the same value of this setting, as
// "example.com" and "Example.com:443" are of net.
func (s Setting) Same(a, b string) bool {
	keyA, errA := s.field.key(a)
	keyB, errB := s.field.key(b)
	return errA == nil && errB == nil && keyA == keyB
}

func (s Setting) merge(layers []Layer) ([]Value, error) {
	var values []Value // a replaced or revoked one is left as a zero Value
	place := map[string]int{}
	if s.Default != "" {
		values, place[""] = []Value{{s.Default, "default"}}, 0
	}
	for _, layer := range layers {
		set, revoke := layer.Set[s.Name], layer.Revoke[s.Name]
		if len(revoke) > 0 && !s.List {
			return nil, fmt.Errorf("%s: %s is not a list, so it cannot be revoked: set it instead", layer.Source, s.Name)
		}
		// Revoked last, so that a file which says both gets the narrower reading.
		for i, text := range slices.Concat(set, revoke) {
			key, err := s.field.key(text)
			if err != nil {
				return nil, fmt.Errorf("%s: %s: %w", layer.Source, s.Name, err)
			}
			if !s.List {
				key = ""
			}
			if at, ok := place[key]; ok {
				values[at] = Value{}
			}
			if i < len(set) {
				place[key] = len(values)
				values = append(values, Value{text, layer.Source})
			}
		}
	}
	return slices.DeleteFunc(values, func(v Value) bool { return v == Value{} }), nil
}

func lookUp(name string) (Setting, error) {
	words := vocabulary()
	if i := slices.IndexFunc(words, func(word Setting) bool { return word.Name == name }); i >= 0 {
		return words[i], nil
	}
	var names []string
	for _, word := range words {
		names = append(names, strings.ReplaceAll(word.Name, "-", "_"))
	}
	name = strings.ReplaceAll(name, "-", "_")
	if near := Suggest(name, names); near != "" {
		return Setting{}, fmt.Errorf("there is no setting %q; did you mean %s?", name, near)
	}
	return Setting{}, fmt.Errorf("there is no setting %q; `stockade run --help` lists them", name)
}

// Suggest returns the known word that a mistyped one most likely meant, or ""
// if none is close.
func Suggest(word string, known []string) string {
	best, least := "", max(2, len(word)/3)+1
	for _, k := range known {
		if d := levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(k)); d < least && d < len(k) {
			best, least = k, d
		}
	}
	return best
}
