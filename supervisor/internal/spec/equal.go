package spec

import (
	"slices"

	"stockade/profiles"
)

// Equal reports whether a server runs the same under both. Where a value came
// from does not matter, nor where the log goes, which needs no restart.
func (s Spec) Equal(other Spec) bool {
	for _, word := range profiles.Vocabulary() {
		a, b := texts(s.Settings.Values(word.Name)), texts(other.Settings.Values(word.Name))
		switch {
		case word.Name == "log-export", word.Name == "read", word.Name == "write":
		case word.List && !sameSet(a, b), !word.List && !slices.EqualFunc(a, b, word.Same):
			return false
		}
	}
	if (s.Plan == nil) != (other.Plan == nil) || s.Plan != nil && (!sameSet(s.Plan.Named, other.Plan.Named) || !sameSet(s.Plan.Env, other.Plan.Env)) {
		return false
	}
	return sameSet(s.Read, other.Read) && sameSet(s.Write, other.Write) && s.Settings.AllowByOwnName == other.Settings.AllowByOwnName
}

func texts(values []profiles.Value) (all []string) {
	for _, v := range values {
		all = append(all, v.Text)
	}
	return all
}

func sameSet(a, b []string) bool {
	return slices.Equal(slices.Compact(slices.Sorted(slices.Values(a))), slices.Compact(slices.Sorted(slices.Values(b))))
}
