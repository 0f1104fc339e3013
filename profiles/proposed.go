package profiles

import "slices"

// Proposed returns the built-in profile to offer for a fetched package, given as
// "npm:NAME", or for an executable, as "program:NAME". Such a profile never
// applies unasked: a line that works without it must not gain its grants.
func Proposed(subject string) string {
	for _, name := range Builtins() {
		if p, err := named(name); err == nil && slices.Contains(p.server.ProposedFor, PackageKey(subject)) {
			return name
		}
	}
	return ""
}

// Summary says what a [Proposed] profile grants, in a clause that starts with a verb.
func Summary(name string) string {
	p, err := named(name)
	if err != nil {
		return ""
	}
	return p.server.Summary
}
