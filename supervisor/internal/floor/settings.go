package floor

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"stockade/profiles"
)

// A bound is a cap or a lock on one setting.
type bound struct {
	rule   string
	values []string
	lock   bool
}

// tightening are the lists in which one more value takes nothing from the floor.
var tightening = []string{"deny-tool", "untrusted", "sensitive", "consequential", "log-export"}

func sourceOf(rule string) string { return "floor " + rule }

// IsLocked reports whether a value is the floor's for every server, and so may not concern this one.
func IsLocked(v profiles.Value) bool { return strings.HasPrefix(v.Source, sourceOf("lock.")) }

// asked reports whether a value's source is the user's own word.
func asked(source string) bool {
	return source == "flags" || source == profiles.FromRun || strings.HasPrefix(source, "/")
}

// A Scope is the floor as it holds for one start of one program.
type Scope struct {
	Floor
	// Grants are what it gives the program, to lay under the user's settings.
	Grants []profiles.Layer

	at Place
}

// For returns the floor of a start.
func (f Floor) For(p Program, at Place) Scope {
	s := Scope{Floor: f, at: at}
	for _, r := range f.grants {
		if r.matches(p) {
			set := map[string][]string{}
			for name, values := range r.settings {
				set[name] = at.expand(name, values)
			}
			s.Grants = append(s.Grants, profiles.Layer{Source: sourceOf(r.name), Set: set})
		}
	}
	return s
}

// Apply returns the settings with all that the floor forbids taken out and all
// that it locks put in, and the differences. In audit mode only the export of
// the log is put in, as that is how the administrator hears of the rest.
func (s Scope) Apply(wanted profiles.Settings) (profiles.Settings, []Breach, error) {
	if len(s.bounds) == 0 {
		return wanted, nil, nil
	}
	var layers []profiles.Layer
	var breaches []Breach
	for _, word := range profiles.Vocabulary() {
		values := wanted.Values(word.Name)
		if b, set := s.boundOf(word.Name); set {
			limit := s.limitOne
			if word.List {
				limit = s.limitList
			}
			limited, found := limit(word, b, values)
			if breaches = append(breaches, found...); !s.Audit || word.Name == "log-export" {
				values = limited
			}
		}
		for _, v := range values {
			layers = append(layers, profiles.Layer{Source: v.Source, Set: map[string][]string{word.Name: {v.Text}}})
		}
	}
	held, err := profiles.Merge(layers...)
	held.AllowByOwnName = !s.Audit && s.bounds["allow-tool"].lock
	return held, breaches, err
}

// Forbids returns the breach in giving a setting this value, or nil.
func (s Scope) Forbids(name string, value profiles.Value) *Breach {
	if b, set := s.boundOf(name); set && !s.permits(wordOf(name), b, value.Text) {
		return new(s.breach(wordOf(name), b, value))
	}
	return nil
}

func wordOf(name string) profiles.Setting {
	words := profiles.Vocabulary()
	return words[slices.IndexFunc(words, func(w profiles.Setting) bool { return w.Name == name })]
}

// boundOf gives writing the bound of reading if it has none, as it includes that.
func (s Scope) boundOf(name string) (bound, bool) {
	b, set := s.bounds[name]
	if !set && name == "write" {
		b, set = s.bounds["read"]
		b.lock = false
	}
	return b, set
}

func (s Scope) limitList(word profiles.Setting, b bound, wanted []profiles.Value) (kept []profiles.Value, breaches []Breach) {
	for _, v := range wanted {
		if s.permits(word, b, v.Text) {
			kept = append(kept, v)
		} else {
			breaches = append(breaches, s.breach(word, b, v))
		}
	}
	if b.lock { // last, so that nothing revokes or replaces them
		for _, text := range s.at.expand(word.Name, b.values) {
			if word.Arg != "PATH" || s.permits(word, b, text) {
				kept = append(kept, profiles.Value{Text: text, Source: sourceOf(b.rule)})
			}
		}
	}
	return kept, breaches
}

func (s Scope) limitOne(word profiles.Setting, b bound, wanted []profiles.Value) ([]profiles.Value, []Breach) {
	var locked []profiles.Value
	if len(b.values) > 0 {
		locked = []profiles.Value{{Text: b.values[0], Source: sourceOf(b.rule)}}
	}
	switch {
	case len(wanted) == 0:
		return locked, nil
	case !s.permits(word, b, wanted[0].Text):
		return locked, []Breach{s.breach(word, b, wanted[0])}
	case b.lock && len(b.values) == 1 && word.Same(b.values[0], wanted[0].Text):
		return locked, nil
	}
	return wanted, nil
}

// permits reports whether a bound, or a grant to this program, covers a value.
func (s Scope) permits(word profiles.Setting, b bound, text string) bool {
	bounded, granted := s.at.expand(word.Name, b.values), []string(nil)
	if b.rule != SelfApproval { // to which there is no exception
		granted = s.granted(word.Name)
	}
	all := slices.Concat(bounded, granted)
	switch name := word.Name; {
	case slices.Contains(tightening, name):
		return true
	case name == "read":
		return s.at.covers(slices.Concat(all, s.at.expand("write", s.bounds["write"].values), s.granted("write")), text)
	case name == "write":
		return s.at.covers(all, text)
	case name == "env":
		return slices.Contains(granted, text) || permitsVariable(b, granted, text)
	}
	value := settingsOf(word.Name, text)
	if len(bounded) > 0 && !slices.ContainsFunc(bounded, func(locked string) bool { return overlap(value, settingsOf(word.Name, locked)) }) {
		return true
	}
	return slices.ContainsFunc(all, func(other string) bool {
		most := settingsOf(word.Name, other)
		switch {
		case word.Name == "net":
			return most.Net[0].Covers(value.Net[0])
		case word.Name == "revisions":
			return !slices.ContainsFunc(value.Revisions, func(r string) bool { return !slices.Contains(most.Revisions, r) })
		case !b.lock && !word.List: // the other limits are at their defaults in both
			return value.Memory <= most.Memory && value.CPUs <= most.CPUs && value.Pids <= most.Pids && value.OpenFiles <= most.OpenFiles
		}
		return word.Same(other, text)
	})
}

// overlap is false only for secrets in different variables, and for rules on
// different hosts. A lock on one of those leaves the others to the user.
func overlap(a, b profiles.Settings) bool {
	switch {
	case len(a.Secrets) > 0:
		return a.Secrets[0].Name == b.Secrets[0].Name
	case len(a.AllowRequest) > 0:
		return b.AllowRequest[0].Binds(a.AllowRequest[0].Host)
	}
	return true
}

// settingsOf parses one value, which has been checked.
func settingsOf(name, text string) profiles.Settings {
	settings, _ := profiles.Merge(profiles.Layer{Set: map[string][]string{name: {text}}})
	return settings
}

func (s Scope) granted(name string) (values []string) {
	for _, layer := range s.Grants {
		values = append(values, layer.Set[name]...)
	}
	return values
}

// permitsVariable lets the user choose a value only where the floor gives none.
func permitsVariable(b bound, granted []string, text string) bool {
	name, _, _ := strings.Cut(text, "=")
	if b.lock || slices.Contains(granted, name) {
		return slices.ContainsFunc(slices.Concat(b.values, granted), func(v string) bool { return v == name || v == text })
	}
	matches := func(prefix string) bool {
		return slices.ContainsFunc(b.values, func(pattern string) bool {
			ok, _ := path.Match(pattern, prefix+name) // the pattern has been checked
			return ok && strings.HasPrefix(pattern, "!") == (prefix == "!")
		})
	}
	return matches("") && !matches("!")
}

func (s Scope) breach(word profiles.Setting, b bound, v profiles.Value) Breach {
	limits := slices.Clone(b.values)
	if word.Name == "env" {
		v.Text, _, _ = strings.Cut(v.Text, "=")
		for i := range limits {
			limits[i], _, _ = strings.Cut(limits[i], "=")
		}
	}
	problem := keyOf(word.Name) + " " + profiles.Mask([]string{"--" + word.Name, v.Text})[1]
	if v.Source != "" {
		problem += " (from " + v.Source + ")"
	}
	const mostShown = 8
	if len(limits) > mostShown {
		limits = append(limits[:mostShown], "...")
	}
	switch {
	case len(limits) == 0:
		problem += " is not permitted, nor is any other"
	case !b.lock && !word.List:
		problem += " is more than the permitted " + limits[0]
	default:
		problem += fmt.Sprintf(" is not permitted, only %s", strings.Join(limits, ", "))
	}
	// Without self-approval these two settings have no say, and so do no harm.
	yields := v.Source != "" && (!asked(v.Source) || b.rule == SelfApproval)
	return Breach{Rule: b.rule, Setting: word.Name, Source: v.Source, Problem: problem, Help: s.Help, Yields: yields}
}

// Signatures returns the rule that requires them of this program, or "".
func (s Scope) Signatures() string {
	trust, review := s.Forbids("first-use", profiles.Value{Text: "trust"}), s.Forbids("first-use", profiles.Value{Text: "review"})
	if trust != nil && review != nil {
		return trust.Rule
	}
	return ""
}
