package supervisor

import (
	"stockade/profiles"
	"stockade/supervisor/internal/launches"
	"stockade/supervisor/internal/ledger"
	"stockade/supervisor/internal/spec"
)

// A next is what a server's next start would go by: today's files, with the
// program and flags of its last start.
type next struct {
	last   launches.Launch
	entry  ledger.Entry
	inputs spec.Inputs
	facts  spec.Facts
	spec   spec.Spec
	// Either leaves the rest as good as can be had, so that it holds up no review.
	invalid, unread error // the settings; the ledger
}

// next takes the flags of the last start, unless others are given.
func (s *Store) next(name string, flags map[string][]string) (n next) {
	if n.last, _ = s.launches.Last(name); flags == nil {
		flags = n.last.Flags
	}
	n.entry, n.unread = s.ledger.Entry(name)
	n.inputs = spec.Read(s.account, name, profiles.Layer{Source: FromFlags, Set: flags}, nil)
	n.facts = spec.Facts{
		Program: n.last.Facts, Dir: n.last.Dir, Named: n.last.Named,
		Changed: n.entry.Program != "" && n.last.Program != "" && n.last.Program != n.entry.Program,
		Profile: spec.Profile{Choice: n.last.ProfileChoice, Layer: profiles.Layer{Source: n.last.ProfileSource, Set: n.last.Profile}},
	}
	if len(n.last.Run) > 0 {
		n.facts.Run = n.last.Run
	}
	if n.last.Package != nil {
		n.facts.Profile.Package = n.last.Package.Name
	}
	n.spec, n.invalid = spec.Resolve(n.inputs, n.facts)
	return n
}
